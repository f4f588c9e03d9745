"""Features in combination, under a project's key and with the fits on Dask."""

import io
import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from evalserve_service.tasks.catalogue import TASKS
from harness import servers
from harness.runs import problem, succeeded
from harness.task_cases import CASES, as_table, request_for
from tests.parts.calls import rows

pytest.importorskip("distributed")
pytestmark = pytest.mark.dask

ROWS = rows(600).with_row_index("id")
USUAL = {
    "binary": {"labels": "y", "models": [{"name": "a", "scores": "s"}, {"name": "b", "scores": "tied"}]},
    "multiclass": {"labels": "k", "models": [{"name": "a", "class_scores": ["p0", "p1", "p2", "p3"]}]},
    "regression": {"labels": "amount", "models": [{"name": "a", "predictions": "guess"}]},
}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    (lake := tmp_path_factory.mktemp("together") / "lake").mkdir()
    settings = {
        "sources": json.dumps({"lake": str(lake)}),
        "projects": json.dumps({"risk": {"keys": ["ours"], "sources": ["lake"]}, "ads": {"keys": ["theirs"]}}),
    }
    with servers.DaskCluster(lake.parent) as cluster:
        cluster.start_scheduler()
        cluster.start_worker()
        with servers.serve(lake.parent, dask_scheduler=cluster.address, **settings) as api:
            api.headers["Authorization"], api.lake = "Bearer ours", lake
            yield api


def registered(api, frame, name):
    frame.write_parquet(api.lake / f"{name}.parquet")
    return api.post("/v1/datasets", json={"source": "lake", "path": f"{name}.parquet"}).json()["id"]


def uploaded(api, frame):
    frame.write_parquet(file := io.BytesIO())
    return api.post("/v1/datasets", files={"file": file.getvalue()}).json()["id"]


def table_for(task):
    """With a slice, weights and groups that are the same throughout a query."""
    frame, request, units = ROWS, USUAL.get(task), np.arange(len(ROWS))
    if task in CASES:
        arrays, units = request_for(task, 150)
        columns, request = as_table(arrays)
        frame = pl.DataFrame(columns)
    return frame.with_columns(shop=units % 2, weight=1 + units % 3, owner=units // 3), request


@pytest.mark.parametrize("task", TASKS)
def test_each_task_on_a_source_meets_each_question(team, task):
    (frame, request), metric = table_for(task), TASKS[task].main_metrics[0]
    request = request | {"weights": "weight", "groups": "owner", "slices": {"shop": "shop"}, "name": task}
    request |= {"contrasts": [{"by": "shop", "metric": metric}], "bootstrap": 50}
    request |= {"threshold": 0.5} if task == "multilabel" else {}
    request |= {"gates": [{"metric": metric, "slice": {"by": "shop"}, "contrast": "difference", "at_most": 0.99}]}
    first, second = (
        succeeded(team, f"datasets/{dataset}/evaluations", request)
        for dataset in (registered(team, frame, task), uploaded(team, frame))
    )
    assert first["result"] == second["result"]
    model = first["result"]["models"][0]
    one, other = (each["metrics"][metric]["value"] for each in model["slices"])
    assert model["contrasts"][0]["difference"] == pytest.approx(one - other)

    value, asked = model["metrics"][metric]["value"], {"metric": metric, "name": task, "model": "a"}
    assert [point["value"] for point in team.get("/v1/history", params=asked).json()["items"]] == [value] * 2
    assert team.get("/v1/history", params=asked, headers={"Authorization": "Bearer theirs"}).json()["items"] == []
    halves = [
        succeeded(team, f"datasets/{uploaded(team, half)}/evaluations", request | {"name": "half"})
        for half in (frame.filter(pl.col("owner") % 2 == side) for side in (0, 1))
    ]
    for combine, runs in (("paired", [first, second]), ("stacked", halves)):
        again = succeeded(team, "evaluations", {"runs": [run["id"] for run in runs], "combine": combine})
        assert again["result"]["models"][0]["metrics"][metric]["value"] == pytest.approx(value)
    page = f"/runs/{first['id']}"
    for path in (f"/v1{page}/report?format=markdown", f"{page}/questions?slice=weight", f"/history?name={task}"):
        assert f"{value:.3f}" in team.get(path).text, path


@pytest.mark.parametrize("booster", ["xgboost", "lightgbm"])
def test_a_booster_is_cross_validated_on_a_source_joined_with_late_labels(team, booster):
    pytest.importorskip(booster)
    labels = uploaded(team, ROWS.select("id", "y").reverse().head(300))
    team.post(f"/v1/datasets/{labels}/rows", files={"file": ROWS.select("id", "y").head(290).write_csv()})
    request = {"dataset": registered(team, ROWS.select("id", "s", "gappy", "site"), booster), "target": "y"}
    request |= {"join": {"dataset": labels, "on": "id"}, "on_missing": "drop", "cv": {"folds": 2}}
    request |= {"slices": {"site": "site"}, "contrasts": [{"by": "site", "metric": "brier"}]}
    run = succeeded(team, "cross-validations", request | {"models": [{"type": booster, "calibrate": "sigmoid"}]})
    assert (run["result"]["n"], run["result"]["n_dropped"]) == (590, 10)
    found = pl.DataFrame(team.get(f"/v1/runs/{run['id']}/predictions").json())
    assert found["label"].cast(int).to_list() == ROWS["y"].gather(found["row"]).to_list()
    areas = [metrics.roc_auc_score(fold["label"], fold["score"]) for fold in found.partition_by("fold")]
    assert run["result"]["models"][0]["metrics"]["roc_auc"]["value"] == pytest.approx(np.mean(areas))
    theirs = {"Authorization": "Bearer theirs"}
    problem(team.post("/v1/cross-validations", json=request | {"models": [{"type": "lda"}]}, headers=theirs), 422)
