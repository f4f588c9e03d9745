"""Slices by bins, by time and crossed, and the ranges of `where`."""

from datetime import date, datetime

import numpy as np
import pytest
from sklearn import metrics

from evalserve import InvalidInput
from harness.engine import evaluate

TABLE = {
    "y": [0, 1, 0, 1, 1, 0],
    "s": [0.1, 0.8, 0.6, 0.4, 0.9, 0.2],
    "age": [29.9, 30, 49, 50, None, 9],
    "sex": ["f", "m", "f", None, "f", "m"],
    "region": ["north", "north", "south", "south", "north", "north"],
    "at": [datetime(2026, 11, day, hour) for day, hour in ((1, 23), (2, 0), (2, 13), (8, 23), (9, 0))] + [None],
    "day": [date(2026, 10, 31), *[date(2026, 11, 2)] * 4, date(2026, 12, 1)],
    "id": [2**60 + i for i in range(6)],
}
ROLES = {"labels": "y", "scores": "s"}


def sizes(slicing, table=TABLE):
    result = evaluate(table, ROLES | {"slices": {"by": slicing}})
    assert result.n_dropped == 0
    return [(each.value, each.n) for each in result.models[0].slices]


@pytest.mark.parametrize(
    ("slicing", "expected"),
    [
        ({"column": "sex"}, [("f", 3), ("m", 2), ("(missing)", 1)]),
        ({"columns": ["sex", "region"]}, [("f, north", 2), ("f, south", 1), ("m, north", 2), ("(missing), south", 1)]),
        ({"column": "age", "edges": [30, 50]}, [("< 30", 2), ("30 to < 50", 2), (">= 50", 1), ("(missing)", 1)]),
        (
            {"column": "at", "every": "week"},
            [("2026-10-26", 1), ("2026-11-02", 3), ("2026-11-09", 1), ("(missing)", 1)],
        ),
        ({"column": "day", "every": "month"}, [("2026-10-01", 1), ("2026-11-01", 4), ("2026-12-01", 1)]),
    ],
)
def test_values_and_their_order(slicing, expected):
    assert sizes(slicing) == expected


def test_times_as_text_are_sliced_in_utc():
    times = ["2026-11-02T13:59:59Z", "2026-11-02T15:30:00+02:00", "2026-11-02T14:00:00Z"] * 2
    hours = sizes({"column": "at", "every": "hour"}, TABLE | {"at": times})
    assert hours == [("2026-11-02T13:00", 4), ("2026-11-02T14:00", 2)]


def test_a_bins_metrics_are_those_of_its_rows():
    rng = np.random.default_rng(0)
    table = {"y": rng.integers(0, 2, 500), "s": rng.random(500), "age": rng.integers(18, 80, 500)}
    middle = evaluate(table, ROLES | {"slices": {"age": {"column": "age", "edges": [30, 50]}}}).models[0].slices[1]
    rows = (table["age"] >= 30) & (table["age"] < 50)
    assert middle.metrics["roc_auc"].value == pytest.approx(metrics.roc_auc_score(table["y"][rows], table["s"][rows]))


@pytest.mark.parametrize(
    ("where", "n"),
    [
        ({"age": {"from": 30, "before": 50}}, 2),
        ({"age": {"before": "30"}}, 2),
        ({"at": {"from": "2026-11-02", "before": "2026-11-09"}}, 3),
        ({"at": {"from": "2026-11-02T14:00:00+01:00"}}, 3),
        ({"at": ["2026-11-02"]}, 2),
        ({"at": ["2026-11-02T13:00", None]}, 2),
        ({"day": ["2026-11-02"], "region": ["south"]}, 2),
        ({"id": {"from": 2**60 + 1}}, 5),
    ],
)
def test_where(where, n):
    assert evaluate(TABLE, ROLES | {"where": where}).n == n


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"slices": {"a": {"column": "age", "edges": [50, 30]}}}, "must rise"),
        ({"slices": {"a": {"column": "age", "edges": [1], "every": "day"}}}, "only one of"),
        ({"slices": {"a": {"column": "age", "every": "day"}}}, "give edges"),
        ({"slices": {"a": {"column": "sex", "edges": [1]}}}, "'f'"),
        ({"slices": {"a": {"columns": ["sex", "regoin"]}}}, "Did you mean 'region'"),
        ({"where": {"age": {}}}, "from, before or both"),
        ({"where": {"age": {"from": "2026-01-01"}}}, "holds numbers"),
        ({"where": {"at": {"from": "soon"}}}, "holds times"),
        ({"where": {"at": ["2026-11"]}}, "is not a time"),
        ({"where": {"age": {"from": 99}}}, "runs from 9.0 to 50.0"),
    ],
)
def test_refusals(fields, says):
    with pytest.raises(InvalidInput, match=says):
        evaluate(TABLE, ROLES | fields)
