"""Predictions as other tools write them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError
from sklearn import metrics

from evalserve_service.schemas.errors import InvalidRequest
from harness.sample_files import written
from tests.evaluation.calls import evaluate, from_file, refusal, values

RANDOM = np.random.default_rng(0)
Y = np.arange(60) % 3
P = RANDOM.dirichlet([1, 1, 1], 60).round(3)
P[::7] = [0, 1, 0]
B, S = Y % 2, P[:, 0]
ANIMALS = np.array(["cat", "dog", "hen"])


def as_csv(cells):
    return pd.DataFrame({"y": Y, "p": cells}).to_csv(index=False)


def as_parquet(cells, **more):
    return written(pl.DataFrame({"y": Y, "p": cells, **more}).write_parquet)


def spark(row):
    if (held := np.flatnonzero(row).tolist()) == [1]:
        return {"type": 0, "size": 3, "indices": held, "values": [1.0]}
    return {"type": 1, "size": None, "indices": None, "values": row.tolist()}


LISTS = {
    "Python": as_csv(P.tolist()),
    "NumPy": as_csv(list(map(str, P))),
    "NumPy's repr": as_csv([repr(row.astype(np.float32)) for row in P]),
    "NumPy's scalars": as_csv([str(list(row)) for row in P]),
    "tuples": as_csv(list(map(tuple, P.tolist()))),
    "Postgres": as_csv([f"{{{a},{b},{c}}}" for a, b, c in P]),
    "Spark's text": as_csv(["(3,[1],[1.0])" if row[1] == 1 else f"DenseVector({row.tolist()})" for row in P]),
    "Parquet lists": as_parquet(P.tolist()),
    "Parquet arrays": as_parquet(P.astype(np.float32)),
    "Parquet vectors": as_parquet(list(map(spark, P))),
    "JSON lists": json.dumps({"y": Y.tolist(), "p": P.tolist()}),
    "JSON vectors": json.dumps(
        [{"y": int(y), "p": {"type": 1, "values": p}} for y, p in zip(Y, P.tolist(), strict=True)]
    ),
    "records": as_parquet([dict(zip("012", row, strict=True)) for row in P.tolist()]),
}


@pytest.mark.parametrize("form", LISTS)
def test_class_scores_in_one_column(form):
    assert from_file(LISTS[form], labels="y", class_scores="P") == evaluate(labels=Y, class_scores=P)


@pytest.mark.parametrize(
    ("cell", "says"),
    [("[0.5, 0.5]", "first row has 3"), ("[0.5, x, 1]", "finite numbers"), ("[]", "empty"), ("(3,[3],[1])", "indices")],
)
def test_a_bad_list_is_refused_with_its_row(cell, says):
    with pytest.raises(InvalidRequest, match=f"data row 60 .*{says}"):
        from_file(as_csv([*P.tolist()[:-1], cell]), labels="y", class_scores="p", where={"y": [0, 2]})


def test_a_missing_list_is_a_gap():
    content = as_parquet([None, *P.tolist()[1:]])
    assert from_file(content, labels="y", class_scores="p", on_missing="drop").n == 59


def test_the_way_out_of_a_wrong_role():
    with pytest.raises(InvalidRequest, match="as class_scores"):
        from_file(LISTS["Python"], labels="y", scores="p")
    with pytest.raises(InvalidRequest, match="as scores"):
        from_file(as_csv(S), labels="y", class_scores="p")
    with pytest.raises(ValidationError, match="as class_scores"):
        evaluate(labels=Y, scores=P)
    assert refusal(labels=[0, 2], class_scores=P[:2]).pointer == "/class_scores"


def test_n_by_1_is_flat():
    flat = evaluate(labels=B, scores=S, weights=Y + 1)
    assert evaluate(labels=B[:, None], scores=S[:, None], weights=(Y + 1)[:, None]) == flat
    content = as_parquet(S[:, None], b=B[:, None], w=Y + 1)
    assert from_file(content, labels="b", scores="p", weights="w") == flat


@pytest.mark.parametrize("kind", [int, float, bool])
def test_one_hot_labels_are_classes(kind):
    hot, plain = np.eye(3, dtype=kind)[Y], evaluate(labels=Y, class_scores=P)
    assert evaluate(labels=hot, class_scores=P) == plain
    assert from_file(as_parquet(P, hot=hot), labels="hot", class_scores="p") == plain
    named = evaluate(labels=hot[Y < 2], class_scores=P[Y < 2], classes=ANIMALS[::-1])
    assert [(each.label, each.support) for each in named.models[0].per_class] == [("hen", 20), ("dog", 20), ("cat", 0)]


def test_what_is_not_one_hot_is_refused():
    assert "Position 1" in refusal(labels=[[1, 0], [1, 1]], class_scores=[[0.5, 0.5]] * 2).detail
    assert "class_scores" in refusal(labels=Y, predictions=P).detail


def test_plus_one_is_positive():
    result = evaluate(labels=np.where(B, "+1", "-1"), scores=S, predictions=np.where(S > 0.3, 1, -1))
    assert result.positive_label == "+1"
    assert values(result.models[0])["f1"] == pytest.approx(metrics.f1_score(B, S > 0.3))


def test_neither_an_accountants_minus_nor_a_dotted_name_is_a_list():
    with pytest.raises(InvalidRequest, match=r"\(2\.4\)"):
        from_file("y,p\n1,1.4\n0,(2.4)\n", labels="y", scores="p")
    with pytest.raises(InvalidRequest, match="no column 'p'"):
        from_file("y,p.old,q\n1,.9,.1\n0,.2,.8\n", labels="y", scores="p")


@pytest.mark.parametrize("classes", [None, ["dog", "hen", "cat"]])
def test_a_records_keys_name_its_classes(classes):
    records = [
        {"y": y, "p": {"hen": c, "cat": a, "dog": b}} for y, (a, b, c) in zip(ANIMALS[Y], P.tolist(), strict=True)
    ]
    result = from_file(json.dumps(records), labels="y", class_scores="p", classes=classes)
    assert values(result.models[0])["accuracy"] == pytest.approx((P.argmax(1) == Y).mean())


def test_n_by_1_and_one_hot_in_text_and_json():
    assert from_file("y,p\n1.5,[1.4]\n2.5,[2.]\n", labels="y", predictions="p").task == "regression"
    table = {
        "name": ANIMALS[Y, None].tolist(),
        "called": ANIMALS[Y, None].tolist(),
        "hot": np.eye(3, dtype=bool)[Y].tolist(),
        "p": P.tolist(),
    }
    assert from_file(json.dumps(table), labels="name", predictions="called").classes == ANIMALS.tolist()
    assert from_file(json.dumps(table), labels="hot", class_scores="p") == evaluate(labels=Y, class_scores=P)
    assert from_file(as_csv(["NA", *P.tolist()[1:]]), labels="y", class_scores="p", on_missing="drop").n == 59


def test_wide_rows_are_refused_before_they_become_columns():
    assert refusal(labels=[[1] + [0] * 1000], predictions=[0]).pointer == "/labels"
    assert refusal(labels=[0], class_scores=[[0] * 1001]).pointer == "/class_scores"
