from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import evalserve
from evalserve_client import Client
from evalserve_client._command import main
from simulations import question_coverage

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
BEFORE, AFTER = (pl.DataFrame(question_coverage.people(RNG, n)) for n in (5000, 3000))
AFTER = AFTER.with_columns(pl.col("age") + 12, region=pl.col("region").replace("e", "f"))


def by_name(result):
    return {each["name"]: each for each in result.result["columns"]}


def test_distances_tests_and_psi_equal_scipys():
    found = by_name(evalserve.drift(AFTER, BEFORE))
    assert [(name, each["verdict"]) for name, each in found.items()][:2] == [("region", "fail"), ("age", "fail")]
    for name in ("age", "income"):
        assert found[name]["distance"] == pytest.approx(stats.ks_2samp(AFTER[name], BEFORE[name]).statistic)
    (income,), (app,) = (by_name(evalserve.drift(AFTER, BEFORE, columns=[name])).values() for name in ("income", "app"))
    assert income["p_adjusted"] == pytest.approx(stats.ks_2samp(AFTER["income"], BEFORE["income"]).pvalue, rel=0.05)
    table = np.array([each["app"].value_counts().sort("app")["count"] for each in (AFTER, BEFORE)])
    ours, theirs = table / table.sum(1, keepdims=True)
    assert app["distance"] == pytest.approx(abs(ours - theirs)[0])
    assert app["p_adjusted"] == pytest.approx(stats.chi2_contingency(table, correction=False).pvalue)
    assert app["psi"] == pytest.approx(stats.entropy(ours, theirs) + stats.entropy(theirs, ours))


@pytest.mark.parametrize("name", question_coverage.DRIFTS)
def test_a_distance_at_the_tolerance_is_covered_and_seldom_decided(name):
    coverage, passes, failures, _ = question_coverage.drift(name, trials=60)
    assert (coverage >= 93, passes <= 5, failures <= 5) == (True, True, True)


def test_text_that_is_all_different_does_not_fail_and_ids_are_left_out():
    ours, theirs = (
        {"id": np.arange(n) + n, "text": RNG.random(n).astype(str) + "x", "x": RNG.random(n)} for n in (300, 5000)
    )
    assert list(by_name(evalserve.drift(ours, theirs))) == ["x"]
    assert evalserve.drift(ours, theirs, columns=["text"]).verdict == "inconclusive"


def test_gaps_times_and_flags():
    day = pl.Series([date(2026, 1, 1) + timedelta(each) for each in range(1000)])
    theirs = pl.DataFrame({"day": day, "flag": [True, False] * 500, "x": RNG.random(1000)})
    found = by_name(evalserve.drift(theirs.with_columns(pl.col("day") + timedelta(300), flag=True, x=None), theirs))
    assert {name: each["distance"] for name, each in found.items()} == pytest.approx({"x": 1, "flag": 0.5, "day": 0.3})


def test_time_ranges_of_a_stored_dataset_the_client_and_the_command(sqlite_api, tmp_path, capsys):
    both = pl.concat([BEFORE.with_columns(day=date(2026, 1, 5)), AFTER.with_columns(day=date(2026, 2, 5))])
    expected = evalserve.drift(AFTER, BEFORE).result
    with Client(url := str(sqlite_api.base_url)) as client:
        ranges = {"where": {"day": {"from": "2026-02-01"}}, "reference": {"where": {"day": {"before": "2026-02-01"}}}}
        run = client.drift(dataset=client.upload(both), **ranges)
        assert run.result == expected == client.drift(AFTER, BEFORE).result == evalserve.drift(both, **ranges).result
    pages = [f"/runs/{run.id}", "/", *(f"/v1/runs/{run.id}/{each}" for each in ("report", "report?format=markdown"))]
    assert ["region" in sqlite_api.get(each).raise_for_status().text for each in pages] == [True, False, True, True]
    AFTER.write_csv(after := tmp_path / "after.csv"), BEFORE.write_csv(before := tmp_path / "before.csv")
    statuses = [
        main(["drift", str(after), "--reference", str(before), "--url", url, "--tolerance", at])
        for at in ("0.1", "0.4")
    ]
    assert (statuses, "region and age moved" in capsys.readouterr().out) == ([1, 0], True)


@pytest.mark.parametrize(
    ("reference", "fields", "words"),
    [
        ({"b": [1, 2]}, {}, "no column in common"),
        ({"a": ["low", "high"]}, {}, "must hold numbers"),
        ({"a": [1, 2]}, {"columns": ["b"]}, "no column 'b'"),
        ({"where": {"a": [9]}}, {}, "In the reference: No row is left"),
        (None, {}, "same rows"),
    ],
)
def test_refusals(reference, fields, words):
    with pytest.raises(evalserve.InvalidInput, match=words):
        evalserve.drift({"a": [1, 2, 3]}, reference, **fields)


def test_codes_are_compared_as_categories(sqlite_api):
    odd = pd.DataFrame({"store": np.arange(2000) % 20 * 2 + 1})
    even = odd + 1
    assert by_name(evalserve.drift(even, odd))["store"]["distance"] == pytest.approx(0.05)
    assert by_name(evalserve.drift(even, odd, categorical=["store"]))["store"]["distance"] == pytest.approx(1)
    with Client(str(sqlite_api.base_url), trust_env=False) as client:
        for drift in (evalserve.drift, client.drift):
            assert drift(even.astype("category"), odd.astype("category")).verdict == "fail"


def test_a_column_does_not_pass_for_an_id_because_one_cell_is_a_word():
    broken = AFTER.with_columns(pl.col("income").cast(pl.String).replace(str(AFTER["income"][0]), "unknown"))
    for tables in ((broken, BEFORE), (BEFORE, broken)):
        with pytest.raises(evalserve.InvalidInput, match="'income' must hold numbers"):
            evalserve.drift(*tables)


def test_an_id_that_repeats_in_the_reference_is_still_left_out():
    result = evalserve.drift(BEFORE.with_row_index("user_id", 9000), BEFORE.with_columns(user_id=np.arange(5000) // 5))
    assert (result.verdict, "user_id" in by_name(result)) == ("pass", False)
