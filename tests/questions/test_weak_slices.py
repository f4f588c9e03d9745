from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import evalserve
from harness.runs import succeeded
from simulations import question_coverage

pytestmark = pytest.mark.slow

RNG, N = np.random.default_rng(0), 6000
PEOPLE = pl.DataFrame(question_coverage.people(RNG, N)).with_columns(
    day=pl.Series([date(2026, 1, 1) + timedelta(int(each)) for each in RNG.integers(0, 300, N)]),
    note=pl.Series(RNG.choice(["Ok", "ok", "late", None], N).tolist()),
    gappy=pl.Series(np.where(RNG.random(N) < 0.1, np.nan, RNG.normal(size=N)), nan_to_null=True),
    member=RNG.random(N) < 0.3,
)
GRADES, FIND = {"task": "per_row", "scores": "right"}, {"find_slices": {"columns": PEOPLE.columns}}


def graded(*weak):
    errors = np.where(PEOPLE.select(pl.any_horizontal(weak).fill_null(False)).to_series(), 0.5, 0.1)
    return PEOPLE.with_columns(right=np.random.default_rng(1).random(N) > errors)


@pytest.mark.parametrize(
    "weak",
    [
        pl.col("day") >= date(2026, 9, 5),
        pl.col("gappy").is_null(),
        pl.col("note").is_null() & pl.col("member"),
        pl.col("note").is_in(["ok", "Ok"]) & (pl.col("region") == "b"),
        pl.col("age").is_between(40, 55),
        (pl.col("gappy") < -0.5) & (pl.col("app") == "web"),
    ],
    ids=str,
)
def test_a_planted_slice_is_listed_once_and_its_where_picks_its_rows(weak):
    data = graded(weak)
    (found,) = evalserve.evaluate(data=data, **GRADES, **FIND).model()["weak_slices"]
    again = evalserve.evaluate(data=data, **GRADES, where=found["where"])
    assert set(found["where"]) == set(weak.meta.root_names())
    assert (again.result["n"], found["n"]) == (found["n"], pytest.approx(data.filter(weak).height, rel=0.3))
    assert again.metric("mean").value == pytest.approx(found["value"], abs=0.06)


def test_two_slices_and_the_direction_of_better():
    data = graded(pl.col("region") == "a", pl.col("gappy").is_null())
    found = evalserve.evaluate(data=data, **GRADES, **FIND).model()["weak_slices"]
    assert sorted(each["description"] for each in found) == ["gappy is missing", "region is a"]
    errors = evalserve.evaluate(data=data.with_columns(~pl.col("right")), **GRADES, **FIND, better="lower")
    assert [each["where"] for each in errors.model()["weak_slices"]] == [each["where"] for each in found]


def test_arrays_a_stored_run_and_the_service_give_the_same_slices(api):
    data, names = graded(pl.col("region") == "a"), ["region", "age"]
    expected = evalserve.evaluate(data=data, **GRADES, find_slices={"columns": names}).model()["weak_slices"]
    arrays = {"scores": data["right"].to_list(), "find_slices": {"columns": data[names].to_dict(as_series=False)}}
    run = succeeded(api, "evaluations", GRADES | arrays)
    again = succeeded(api, "evaluations", {"runs": [run["id"]], "find_slices": {"columns": names}})
    assert [each["result"]["models"][0]["weak_slices"] for each in (run, again)] == [expected] * 2
    assert run["request"]["find_slices"] == {"columns": names, "metric": "mean"}
    assert "region is a" in api.get(f"/runs/{run['id']}").text
    assert api.get(f"/v1/runs/{run['id']}/plots/weak_slices?format=svg").status_code == 200


def test_a_cross_validation_and_a_ranking_are_searched():
    x = RNG.normal(size=N)
    data = PEOPLE.with_columns(x=x, y=x + RNG.normal(0, np.where(PEOPLE["region"] == "d", 2, 0.5)))
    fit = evalserve.cross_validate("ridge", data=data, target="y", features=["x"], **FIND)
    assert [(each["where"], each["metric"]) for each in fit.model()["weak_slices"]] == [({"region": ["d"]}, "mae")]
    queries, relevant = np.arange(N) // 10, RNG.random(N) < 0.3
    scores, kinds = RNG.normal(2 * relevant * (queries % 4 > 0)), {"kind": np.char.add("k", (queries % 4).astype(str))}
    ranked = evalserve.evaluate(relevant * 1, scores, task="ranking", queries=queries, find_slices={"columns": kinds})
    assert [each["where"] for each in ranked.model()["weak_slices"]] == [{"kind": ["k0"]}]


@pytest.mark.parametrize("name", ["noise: 100 sites", "noise: long tails"])
def test_noise_has_none(name):
    assert question_coverage.weak_slices(name, trials=100)[0] <= 5


@pytest.mark.parametrize("n", [1, 2, 5, 30])
def test_few_rows_have_none(n):
    assert evalserve.evaluate(data=graded(pl.col("member")).head(n), **GRADES, **FIND).model()["weak_slices"] == []


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"columns": ["age", "member"]}, "outcome itself"),
        ({"columns": ["status"]}, "outcome itself"),
        ({"columns": ["agee"]}, "Did you mean 'age'"),
        ({"columns": {"age": [1]}}, "list the names"),
        ({"columns": []}, "at least 1"),
        ({"columns": ["age"], "metric": "ece"}, "with an interval"),
    ],
)
def test_refusals(fields, words):
    data = PEOPLE.with_columns(p=RNG.random(N), status=pl.col("member").replace_strict({True: "in", False: "out"}))
    with pytest.raises(evalserve.InvalidInput, match=words):
        evalserve.evaluate("member", "p", data=data, find_slices=fields)


@pytest.mark.parametrize("column", ["income", "member", "gappy"])
def test_a_slice_by_quantiles_has_bins_of_equal_size(column):
    data = graded(pl.col("member")).with_columns(pl.col("member").cast(pl.Int8))
    parts = evalserve.evaluate(data=data, **GRADES, slices={"by": {"column": column, "quantiles": 4}}).model()["slices"]
    known, gaps = data[column].drop_nulls(), data[column].null_count()
    expected = [len(known) / 4] * 4 + [gaps] * bool(gaps) if known.n_unique() > 2 else [N - known.sum(), known.sum()]
    assert [each["n"] for each in parts] == pytest.approx(expected, abs=1)
