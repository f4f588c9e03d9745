"""Values that differ stay apart, and values that may be the same are one or are refused."""

import io
import json

import numpy as np
import polars as pl
import pytest

from evalserve_service.schemas.errors import ServiceError
from tests.evaluation.calls import calibrated, evaluate, file_refusal, from_file, refusal, table_of, values

VERSIONS = pl.DataFrame({"y": ["3.1", "3.10", "3.2"] * 4, "p": ["3.10", "3.1", "3.2"] * 4})
Y, P = calibrated(400)


def saved(frame, form):
    if form in ("csv", "ndjson", "json"):
        return getattr(frame, f"write_{form}")().encode()
    getattr(frame, f"write_{form}")(file := io.BytesIO())
    return file.getvalue()


def first(result):
    return values(result.models[0])


@pytest.mark.parametrize("form", ["csv", "ndjson", "json", "parquet", "ipc", "excel"])
def test_3_1_and_3_10_are_two_classes(form):
    result = from_file(saved(VERSIONS, form), labels="y", predictions="p", task="multiclass")
    assert (len(result.classes), first(result)["accuracy"]) == (3, pytest.approx(1 / 3))


@pytest.mark.parametrize("form", ["csv", "ndjson"])
def test_3_1_and_3_10_are_two_slices_groups_and_queries(form):
    content = saved(pl.DataFrame({"y": Y, "p": P, "v": ["3.1", "3.10", "3.2", "3.20"] * 100}), form)
    result = from_file(content, labels="y", scores="p", slices={"v": "v"}, groups="v")
    assert {each.value: each.n for each in result.models[0].slices} == dict.fromkeys(
        ["3.1", "3.10", "3.2", "3.20"], 100
    )
    assert result.n_units == 4
    assert from_file(content, task="ranking", labels="y", scores="p", queries="v").n_units == 4
    assert from_file(content, labels="y", scores="p", where={"v": ["3.10"]}).n == 100


def test_a_number_is_one_value_however_it_is_written():
    assert first(evaluate(labels=[1, 1.0, "1", 0], predictions=["1", 1, 1.0, 0.0]))["accuracy"] == 1
    assert first(from_file(b"y,p\n1,1.0\n0,0.0\n2,2.00\n", labels="y", predictions="p"))["accuracy"] == 1


@pytest.mark.parametrize("other", [0.5, -1, 2**63 + 1])
def test_whole_numbers_keep_every_digit(other):
    ids = [2**53, 2**53 + 1, 2**53 + 2, other] * 100
    assert evaluate(labels=Y, scores=P, groups=ids).n_units == 4
    rows = [{"y": int(y), "p": p, "id": each} for y, p, each in zip(Y, P, ids, strict=True)]
    lines = "\n".join(f"{row['y']},{row['p']},{row['id']}" for row in rows)
    for text in (f"y,p,id\n{lines}", "\n".join(map(json.dumps, rows))):
        assert from_file(text.encode(), labels="y", scores="p", groups="id").n_units == 4


@pytest.mark.parametrize("twin", ["low.", "Low", "LOW"])
def test_two_spellings_of_a_label_need_classes(twin):
    given = {"labels": ["low", "high", "low", "high"], "predictions": [twin, "high", "low", "high"]}
    assert "classes" in refusal(**given).detail
    assert first(evaluate(**given, classes=["low", twin, "high"]))["accuracy"] == 0.75


def test_two_spellings_of_a_slice_value_are_refused_unless_meant():
    given = {"labels": Y, "scores": P, "slices": {"sex": ["f", "F", "m", "m"] * 100}}
    assert "exact_slices" in refusal(**given).detail
    assert len(evaluate(**given, exact_slices=["sex"]).models[0].slices) == 3


def test_labels_of_plus_and_minus_1_beside_predictions_of_0_and_1():
    given = {"labels": 2 * Y - 1, "predictions": (P > 0.5).astype(int)}
    assert "classes" in refusal(**given).detail
    assert len(evaluate(**given, classes=[-1, 0, 1]).classes) == 3


@pytest.mark.parametrize("fields", [{}, {"on_missing": "drop"}])
def test_a_gap_in_a_slice_costs_no_row(fields):
    site = ["a", None, "b", "a"] * 100
    data = {"y": Y, "p": P, "site": site, "age": [20, None, 60, 70] * 100}
    slices = {"site": "site", "age": {"column": "age", "edges": [50]}, "both": {"columns": ["site", "age"]}}
    for result in (
        evaluate(labels=Y, scores=P, slices={"site": site}, **fields),
        from_file(data, labels="y", scores="p", slices=slices, **fields),
    ):
        gaps = [each.n for each in result.models[0].slices if "(missing)" in each.value]
        assert (result.n, set(gaps)) == (400, {100})


def test_padding_is_no_class():
    labels, predictions = [0, 1, 2, -100] * 5, [0, 1, 1, 0] * 5
    assert "where" in refusal(labels=labels, predictions=predictions).detail
    assert len(evaluate(labels=labels, predictions=predictions, classes=[-100, 0, 1, 2]).classes) == 4
    result = from_file({"y": labels, "p": predictions}, labels="y", predictions="p", where={"y": {"from": 0}})
    assert first(result)["accuracy"] == pytest.approx(2 / 3)


def test_ties_coded_as_a_half_are_named():
    assert "tie" in refusal(labels=[0, 1, 0.5, 1] * 100, scores=P).detail


@pytest.mark.parametrize(
    "printed", [str, json.dumps, lambda names: str(np.array(names)), lambda names: str(set(names) or ""), "|".join]
)
def test_lists_of_labels_as_programs_print_them(printed):
    truth = [["red wine", "b"], [], ["b"], ["c", "b"]] * 3
    guessed = [["red wine"], ["c"], ["b"], []] * 3
    request = {"task": "multilabel", "classes": ["red wine", "b", "c"]}
    content = saved(pl.DataFrame({"y": list(map(printed, truth)), "p": list(map(printed, guessed))}), "csv")
    result = from_file(content, labels="y", predictions="p", **request)
    assert (result.n, first(result)) == (12, first(evaluate(labels=truth, predictions=guessed, **request)))


def test_a_sequence_of_tags_is_no_set_of_labels():
    tags = [["O", "O", "B-PER"], ["O", "B-LOC"]]
    assert "a name twice" in refusal(labels=tags, predictions=tags[::-1], task="multilabel").detail


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"0,1\n" + b"0,1\n1,1\n0,0\n" * 5, "header"),
        (b"$FL2@(#) SPSS DATA FILE" + bytes(200), "SPSS"),
        (b"<stata_dta><header><release>118</release>" + bytes(200), "Stata"),
        (bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011") + bytes(200), "SAS"),
    ],
)
def test_a_file_is_refused_for_its_real_cause(content, says):
    with pytest.raises(ServiceError, match=says):
        table_of(content)


def test_a_column_that_is_there_twice_is_named():
    assert "2 columns are named" in file_refusal(b"y,p,p\n1,0.9,0.1\n0,0.2,0.8\n", labels="y", scores="p").detail


@pytest.mark.parametrize("count", [2, 5])
def test_labels_that_count_from_1_beside_predictions_that_count_from_0(count):
    codes = np.arange(50) % count
    assert "classes" in refusal(labels=codes + 1, predictions=codes).detail
    assert first(evaluate(labels=codes + 1, predictions=codes, classes=list(range(count + 1))))["accuracy"] == 0


def test_names_with_separators_in_an_array():
    given = {"task": "multilabel", "classes": ["a", "b"], "predictions": [["a", "b"], ["b"], []]}
    assert first(evaluate(**given, labels=["a|b", "b", ""]))["subset_accuracy"] == 1
