"""Today's code on the databases that each released schema wrote."""

import lzma
from typing import get_args

import pytest
from pydantic import TypeAdapter

from evalserve_service.schemas.runs import Kind, Run
from tests import in_process
from tests.runs import ended, succeeded
from tests.servers import sqlite_url
from tests.storage.record_release import RELEASED


@pytest.fixture(scope="module", params=["0001"])
def old(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "evalserve.db").write_bytes(lzma.decompress((RELEASED / f"{request.param}.sqlite.xz").read_bytes()))
    with in_process.serve(sqlite_url(folder), with_worker=True) as api:
        api.runs = [ended(api, item["id"]) for item in api.get("/v1/runs").json()["items"]]
        yield api


def values(result):
    return [{name: metric["value"] for name, metric in model["metrics"].items()} for model in result["models"]]


def test_every_kind_of_run_is_read_and_the_queued_one_is_finished(old):
    runs = [TypeAdapter(Run).validate_python(run) for run in old.runs]
    assert [run.status for run in runs] == ["succeeded", "cancelled", "failed"] + ["succeeded"] * 7
    assert {run.kind for run in runs} == set(get_args(Kind))
    assert len(old.get("/v1/runs", params={"tag": "team:risk"}).json()["items"]) == 7


def test_every_run_has_its_page_and_plots(old):
    for run in old.runs:
        assert old.get(f"/runs/{run['id']}").status_code == 200
        if run["status"] == "succeeded":
            first = old.get(f"/v1/runs/{run['id']}/plots").json()["items"][0]["name"]
            assert old.get(f"/v1/runs/{run['id']}/plots/{first}").status_code == 200


def test_stored_predictions_answer_new_questions(old):
    holders = [run for run in old.runs if run["result"] and "models" in run["result"]]
    assert len(holders) == 5
    for run in holders:
        result, again = run["result"], succeeded(old, "evaluations", {"runs": [run["id"]]})["result"]
        assert len(old.get(f"/v1/runs/{run['id']}/predictions").json()) == result["n"] * len(result["models"])
        if run["kind"] == "evaluation":
            assert values(again) == [pytest.approx(model) for model in values(result)]
        else:
            counts = [[model["confusion_matrix"]["counts"] for model in r["models"]] for r in (again, result)]
            assert counts[0] == counts[1]


def test_the_dataset_is_read(old):
    dataset = old.get("/v1/datasets").json()["items"][0]
    rows = old.get(f"/v1/datasets/{dataset['id']}/rows").json()
    assert (dataset["name"], len(rows), list(rows[0])) == ("risks.csv", 60, ["y", "a", "b", "site"])
