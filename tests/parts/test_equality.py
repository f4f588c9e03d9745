"""In parts, the whole result is that of the same rows in memory, which other tests hold against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from evalserve_service.runs.parts import ranges
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.statistics.catalogue import METRICS, metrics_of
from evalserve_service.tasks.catalogue import TASKS
from tests.parts.calls import PLAIN, assert_same, in_memory, in_parts, rows, write_days

pytestmark = pytest.mark.slow

ROWS = rows(6000)
PAIR = {"labels": "y", "models": [{"name": "a", "scores": "s"}, {"name": "b", "scores": "tied"}]}
CLASSES = {"labels": "k", "class_scores": ["p0", "p1", "p2", "p3"]}
LOGITS = {"class_scores": ["z0", "z1", "z2", "z3"], "score_type": "logit"}
AMOUNTS = {"labels": "amount", "predictions": "guess"}
RULES = [
    *({"rule": rule} for rule in ("youden", "closest_to_corner", "equal_error", "best_f1", "best_significance")),
    *({"rule": f"{name}_at_least", "value": 0.7} for name in ("precision", "recall", "specificity")),
    {"rule": "precision_at_least", "value": 0.9999, "bound": "lower_ci"},
    {"rule": "flag_at_most", "value": 0.1},
    {"rule": "lowest_cost", "cost_fp": 1, "cost_fn": 3},
]
SITES = {"slices": {"site": "site"}}


def every_metric(task):
    own = (each for each in METRICS if issubclass(TASKS[task].predictions, each.predictions))
    names = (each.at(each.parameter.example) if each.parameter else each for each in own)
    return [metric.name for metric in names if metric.merges]


REQUESTS = {
    "binary": PLAIN | {"metrics": every_metric("binary"), "max_fpr": 0.2, "operating_points": RULES},
    "ties and weights": PLAIN | {"scores": "tied", "weights": "w", "max_fpr": 0.8, "operating_points": RULES},
    "negative weights": PLAIN | {"weights": "signed", "max_fpr": 0.3, "operating_points": RULES},
    "saturated logits": PLAIN | {"scores": "logit", "score_type": "logit", "operating_points": RULES},
    "raw scores": {"labels": "word", "positive_label": "sick", "scores": "logit", "full_curves": True},
    "prevalence": PAIR | {"weights": "w", "prevalence": 0.02, "operating_points": RULES[:2] + RULES[5:6]},
    "slices at a prevalence": PLAIN
    | SITES
    | {
        "threshold": 0.4,
        "prevalence": 0.02,
        "metrics": ["roc_auc"],
        "curves": [],
        "gates": [
            {"metric": "average_precision", "at_least": 0.5, "slice": {"by": "site"}},
            {"metric": "precision", "contrast": "ratio", "at_least": 0.8, "slice": {"by": "site", "value": "b"}},
        ],
    },
    "predictions": {"labels": "y", "predictions": "called"} | SITES,
    "a rule for a threshold": PLAIN | SITES | {"threshold": {"rule": "recall_at_least", "value": 0.8}},
    "pairs": PAIR | {"weights": "w", "metrics": every_metric("binary"), "max_fpr": 0.5},
    "twins": {"labels": "y", "models": [{"name": "a", "scores": "s"}, {"name": "b", "scores": "logit"}]},
    "slices": PAIR
    | {
        "weights": "w",
        "where": {"site": ["a", "b", "rare"], "day": {"from": 1}},
        "slices": {"both": {"columns": ["day", "site"]}, "size": {"column": "amount", "edges": [1, 1e9]}},
    },
    "gates and contrasts": PAIR
    | SITES
    | {
        "threshold": 0.4,
        "metrics": ["roc_auc", "recall"],
        "contrasts": [{"by": "site", "metric": "roc_auc"}, {"by": "site", "metric": "brier", "reference": ["a", "b"]}],
        "gates": [
            {"metric": "roc_auc", "model": "a", "versus": "b", "at_least": 0},
            {"metric": "roc_auc", "model": "a", "versus": "b", "at_least": 0, "slice": {"by": "site"}},
            {"metric": "average_precision", "class": 0, "at_least": 0.95, "slice": {"by": "site"}},
            {"metric": "recall", "contrast": "ratio", "at_least": 0.8, "slice": {"by": "site", "value": "b"}},
        ],
    },
    "gaps": PLAIN | SITES | {"scores": "gappy", "on_missing": "drop", "weights": "w"},
    "gaps and gates": SITES
    | {
        "labels": "y",
        "models": [{"name": "a", "scores": "gappy"}, {"name": "b", "scores": "tied"}],
        "threshold": 0.4,
        "metrics": ["accuracy"],
        "curves": [],
        "on_missing": "drop",
        "gates": [
            *({"metric": "roc_auc", "model": "a", "at_least": bound} for bound in (0.5, 0.72)),
            {"metric": "accuracy", "model": "a", "at_least": 0.65, "slice": {"by": "site"}},
            {"metric": "roc_auc", "model": "a", "versus": "b", "at_least": 0},
            {"metric": "recall", "contrast": "difference", "at_least": -0.1, "slice": {"by": "site", "value": "b"}},
        ],
    },
    "lower scores": PLAIN | {"direction": "lower", "threshold": 0.3, "operating_points": RULES[:2]},
    "two raw columns": {"labels": "y", "class_scores": ["z0", "z1"], "score_type": "score"},
    "columns in another order": {"labels": "k", "class_scores": ["p2", "p0", "p3", "p1"]},
    "multiclass": CLASSES | {"metrics": ["default", *every_metric("multiclass")]},
    "multiclass pairs": SITES
    | {
        "labels": "k",
        "weights": "w",
        "models": [{"name": "a", "class_scores": CLASSES["class_scores"]}, {"name": "b", **LOGITS}],
        "metrics": ["roc_auc_ovo", "average_precision_macro", "f1_macro", "ece"],
        "gates": [{"metric": "roc_auc", "class": 2, "at_least": 0.7, "slice": {"by": "site", "value": "a"}}],
    },
    "regression": AMOUNTS | {"metrics": every_metric("regression")},
    "regression pairs": SITES
    | {
        "labels": "amount",
        "weights": "w",
        "models": [{"name": "a", "predictions": "guess"}, {"name": "b", "predictions": "steps"}],
        "metrics": ["default", "pearson"],
    },
}


@pytest.mark.parametrize("order", [None, "s", "y", "site"], ids=lambda by: f"by {by}")
@pytest.mark.parametrize("name", REQUESTS)
def test_the_result_and_the_request_are_those_in_memory(name, order, tmp_path):
    lake, request = write_days(tmp_path / "lake", ROWS.sort(order) if order else ROWS), REQUESTS[name]
    assert_same(in_parts(lake, tmp_path / "scratch", 1500, **request), in_memory(lake, **request))


def test_scikit_learn_agrees_on_rows_that_take_the_quick_ways(tmp_path):
    frame = rows(60_000, seed=1).with_columns(pl.col("y") == 1)
    lake = write_days(tmp_path / "lake", frame, days=1, row_group_size=10**6)
    found = in_parts(lake, tmp_path / "scratch", 7000, **PLAIN)
    assert_same(found, in_memory(lake, **PLAIN))
    values = {name: metric["value"] for name, metric in found[0]["models"][0]["metrics"].items()}
    assert values["roc_auc"] == pytest.approx(metrics.roc_auc_score(frame["y"], frame["s"]), abs=1e-12)
    assert values["average_precision"] == pytest.approx(metrics.average_precision_score(frame["y"], frame["s"]))


ODD = {
    "one score": pl.lit(0.5).alias("s"),
    "one class": pl.lit(0).alias("y"),
    "perfect": (pl.col("y") / 2 + pl.col("s") / 3).alias("s"),
    "one positive row at the end": (pl.int_range(pl.len()) == pl.len() - 1).cast(int).alias("y"),
    "one score beyond 1": pl.when(pl.int_range(pl.len()) == 4321).then(1.5).otherwise("s").alias("s"),
    "log-probabilities": pl.col("s").log(),
    "percentages": pl.col("s") * 100,
    "a slice without weight": pl.col("w") * (pl.col("site") != "b"),
    "equal weights in a slice": pl.when(pl.col("site") == "a").then(3.0).otherwise("w").alias("w"),
    "tiny weights": pl.col("w") * 1e-200,
    "a day of gaps": pl.when(pl.int_range(pl.len()) >= 2000).then("s"),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_rows_too(name, tmp_path):
    lake = write_days(tmp_path / "lake", ROWS.with_columns(ODD[name]))
    request = PLAIN | SITES | {"weights": "w", "on_missing": "drop", "operating_points": RULES[:1], "task": "binary"}
    request |= {"score_type": "percent"} if name == "percentages" else {}
    assert_same(in_parts(lake, tmp_path / "scratch", 700, **request), in_memory(lake, **request))


def test_one_late_label_or_fraction_decides_the_task(tmp_path):
    for task, last in (("multiclass", 2), ("regression", 0.5)):
        frame = ROWS.with_columns(pl.col("called").cast(float).shift(-1, fill_value=last))
        lake, request = (
            write_days(tmp_path / task, frame),
            {"labels": "k" if last < 1 else "y", "predictions": "called"},
        )
        found = in_parts(lake, tmp_path / f"scratch of {task}", 500, **request)
        assert_same(found, in_memory(lake, **request))
        assert found[0]["task"] == task


@pytest.mark.parametrize(
    ("request_", "pointer", "words"),
    [
        (PLAIN | {"scores": "gappy"}, "/scores", "of 'day=2/0.parquet'"),
        (PLAIN | {"labels": "k"}, "/scores", "two classes"),
        (PLAIN | {"scores": "absent"}, "/scores", "no column"),
        (PLAIN | {"weights": "logit"}, "/weights", "must sum above 0"),
        (PLAIN | {"where": {"site": ["nowhere"]}}, "/where", "No row"),
        (PLAIN | {"where": {"day": [7]}}, "/where/day", "No row"),
        (PLAIN | {"slices": {"each": "s"}}, "/slices/each", "MAX_SLICE_VALUES"),
        (PLAIN | {"metrics": ["rocauc"]}, "/metrics", "Did you mean"),
        (PLAIN | {"bootstrap": 100}, "/bootstrap", "in parts"),
        (PLAIN | {"groups": "site"}, "/groups", "in parts"),
        (PLAIN | {"threshold": {"rule": "youden"}}, "/threshold", "resampling"),
        (PLAIN | {"row_ids": "site"}, "/row_ids", "more than once"),
        (AMOUNTS | {"metrics": ["spearman"]}, "/metrics", "in parts"),
    ],
)
def test_refusal(request_, pointer, words, tmp_path):
    with pytest.raises(InvalidRequest, match=words) as caught:
        in_parts(write_days(tmp_path / "lake", ROWS), tmp_path / "scratch", 1500, **request_)
    assert caught.value.pointer == pointer


@pytest.mark.parametrize("shape", ["sorted", "half tied", "tied in every other part", "constant"])
def test_no_range_grows_much_beyond_a_part(shape):
    size, rng = 5000, np.random.default_rng(0)
    parts = np.sort(rng.random(40 * size)).reshape(40, size) if shape == "sorted" else rng.random((40, size))
    parts[{"half tied": parts < 0.5, "tied in every other part": np.s_[::2], "constant": np.s_[:]}.get(shape, [])] = (
        0.25
    )
    edges = ranges.edges_of(np.vstack([ranges.sample_of(part, place, size) for place, part in enumerate(parts)]))
    found = ranges.Ranges(None, "s", edges, len(parts))
    sizes = sum(np.diff(found.order_of(part, place)[1]) for place, part in enumerate(parts))
    assert sizes.sum() == parts.size
    assert sizes.max() <= 2 * size


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_every_metric_but_spearmans_goes_in_parts(task):
    held = {metric.name for metric in metrics_of(TASKS[task].predictions).values() if not metric.merges}
    assert held <= {"spearman"}


def test_gates_heed_rows_without_a_weight_and_slice_values_without_a_label(tmp_path):
    is_hard = (pl.col("y") == 1) & (pl.col("s") < 0.5)
    gaps = pl.when(pl.col("site") != "b").then("y"), pl.when(~is_hard).then("w")
    lake = write_days(tmp_path / "lake", ROWS.with_columns(gaps))
    gates = [{"metric": "recall", "at_least": 0.99}, {"metric": "roc_auc", "at_least": 0.5, "slice": {"by": "site"}}]
    request = PLAIN | SITES | {"weights": "w", "on_missing": "drop", "threshold": 0.5, "gates": gates}
    assert_same(found := in_parts(lake, tmp_path / "scratch", 700, **request), in_memory(lake, **request))
    assert [found[0]["gates"][place]["verdict"] for place in (0, -1)] == ["inconclusive"] * 2
