import json
from datetime import date
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

from evalserve_service.profiling.profile import SAMPLE_ROWS, profile
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.tables.builtin import BUILT_IN, load_builtin


def separation(table, target="target"):
    return {entry.feature: entry.value for entry in profile(table, target).target.separation}


def test_built_in_datasets():
    tables = {name: load_builtin(name) for name in BUILT_IN}
    assert [table.shape for table in tables.values()] == [(150, 5), (178, 14), (569, 31), (1797, 65), (442, 11)]
    assert (tables["breast_cancer"]["target"] == "malignant").sum() == 212


def test_distributions_equal_numpys():
    table = load_builtin("wine")
    for described in profile(table).columns[:-1]:
        values, found = table[described.name].to_numpy(), described.distribution
        assert [found.min, found.q1, found.median, found.q3, found.max] == pytest.approx(
            np.quantile(values, np.linspace(0, 1, 5))
        )
        assert (found.mean, found.std) == pytest.approx((values.mean(), values.std(ddof=1)))
        assert found.counts == np.histogram(values, found.edges)[0].tolist()


def test_correlations_with_gaps_equal_pandas():
    values = load_builtin("wine").drop("target").to_numpy().copy()
    values[np.random.default_rng(0).random(values.shape) < 0.2] = np.nan
    table = pl.DataFrame(values, nan_to_null=True)
    expected = pd.DataFrame(values, columns=table.columns).corr()
    pairs = sorted(combinations(table.columns, 2), key=lambda pair: -abs(expected.loc[pair]))[:20]
    assert [(c.a, c.b, c.pearson) for c in profile(table).correlations] == [
        (*p, pytest.approx(expected.loc[p])) for p in pairs
    ]


def test_components_and_clusters():
    rng = np.random.default_rng(0)
    blob = np.arange(300) % 3
    values = 10 * np.eye(3)[blob] + rng.normal(size=(300, 3))
    pca = profile(pl.DataFrame(values * [1, 100, 0.01])).pca
    assert pca.explained_variance == pytest.approx(np.linalg.eigvalsh(np.corrcoef(values.T))[:0:-1] / 3)
    assert (pca.n_clusters, metrics.adjusted_rand_score(blob, pca.cluster)) == (3, 1)


@pytest.mark.parametrize("name", ["breast_cancer", "iris"])
def test_separation_is_the_mean_auc_of_pairs_of_classes(name):
    table = load_builtin(name)
    for feature, value in separation(table).items():
        pairs = [table.filter(pl.col("target").is_in(pair)) for pair in combinations(set(table["target"]), 2)]
        aucs = [metrics.roc_auc_score(pair["target"], pair[feature]) for pair in pairs]
        assert value == pytest.approx(np.mean([max(auc, 1 - auc) for auc in aucs]))


def test_separation_of_a_regression_is_r2():
    table = load_builtin("diabetes")
    assert separation(table)["bmi"] == pytest.approx(stats.pearsonr(table["bmi"], table["target"]).statistic ** 2)


@pytest.mark.parametrize(("levels", "chance"), [(2, 0.5), (3, 0.5), (30, 0)])
def test_text_that_tells_the_target_ranks_first_and_an_id_earns_nothing(levels, chance):
    target = np.arange(600) % levels
    table = pl.DataFrame({"id": [f"r{i}" for i in range(600)], "leak": [f"c{t}" for t in target], "target": target})
    assert list(separation(table).items()) == [
        ("leak", pytest.approx(1, abs=0.01)),
        ("id", pytest.approx(chance, abs=1e-9)),
    ]


def test_a_large_table_is_sampled_without_losing_a_rare_class():
    rng = np.random.default_rng(0)
    target = np.arange(100_000) % 2_000 == 0
    found = profile(
        pl.DataFrame({"x": rng.normal(size=100_000) + 9 * target, "z": rng.random(100_000), "y": target}), "Y"
    )
    assert (found.n_sampled, len(found.pca.x), sum(found.columns[0].distribution.counts)) == (
        SAMPLE_ROWS,
        SAMPLE_ROWS,
        100_000,
    )
    assert [(c.value, c.count) for c in found.target.class_balance] == [("false", 99_950), ("true", 50)]
    assert (found.target.separation[0].feature, found.target.separation[0].value) == ("x", 1)


@pytest.mark.parametrize("rows", [2, 3, 4])
@pytest.mark.parametrize("target", [None, "flag", "huge", "word"])
def test_odd_columns_give_finite_answers(rows, target):
    table = pl.DataFrame(
        {
            "huge": [1.7e308, -1.7e308, 0.5, float("inf")],
            "tiny": [5e-324, 0.0, 0.0, 0.0],
            "close": [1.0, 1.0 + 2**-52, 1.0, 1.0],
            "constant": [3] * 4,
            "empty": pl.Series([None] * 4, dtype=pl.Float64),
            "day": [date(2024, 2, 1), date(2023, 1, 1), None, None],
            "flag": [True, False, None, True],
            "word": ["a", "b", "c", None],
            "list": [[1], [], None, [2]],
        }
    )
    found = profile(table.head(rows), target)
    assert (found.columns[5].earliest, found.columns[5].latest) == ("2023-01-01", "2024-02-01")
    json.dumps(found.model_dump(), allow_nan=False)


def test_a_target_with_one_value_is_refused():
    with pytest.raises(InvalidRequest, match="1 distinct"):
        profile(pl.DataFrame({"x": [1, 2], "y": ["a", "a"]}), "y")


def test_whole_weights_give_the_profile_of_repeated_rows():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=400), rng.integers(0, 4, 400)
    table = pl.DataFrame({"x": x, "z": x + rng.normal(size=400), "y": np.where(x + rng.normal(size=400) > 0, "s", "b")})
    weighted, repeated = (
        profile(table.with_columns(w=weights), "y", "w"),
        profile(table[np.arange(400).repeat(weights)], "y"),
    )
    for field in ("mean", "std", "median"):
        ours, theirs = (getattr(each.columns[0].distribution, field) for each in (weighted, repeated))
        assert ours == pytest.approx(theirs, abs=0.01)
    assert sum(weighted.columns[0].distribution.weights) == weights.sum()
    assert weighted.correlations[0].pearson == pytest.approx(repeated.correlations[0].pearson)
    assert [each.weight for each in weighted.target.class_balance] == [
        each.count for each in repeated.target.class_balance
    ]
    assert [each.value for each in weighted.target.separation] == pytest.approx(
        [each.value for each in repeated.target.separation]
    )
