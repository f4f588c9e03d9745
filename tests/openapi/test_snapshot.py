import json

import pytest

from tests.openapi.snapshot import SNAPSHOT, broken_promises


def recorded():
    return json.loads(SNAPSHOT.read_text())


def schema(document, name):
    return document["components"]["schemas"][name]


def fields(document, name):
    return schema(document, name)["properties"]


def test_no_route_or_field_is_removed_or_retyped(sqlite_api):
    broken = broken_promises(recorded(), sqlite_api.get("/openapi.json").json())
    assert broken == [], "Callers rely on these. If the change is meant, `make openapi` records it."


BREAKS = {
    "DELETE /v1/runs/{run_id}:": lambda d: d["paths"]["/v1/runs/{run_id}"].pop("delete"),
    "GET /v1/runs query": lambda d: d["paths"]["/v1/runs"]["get"]["parameters"].pop(),
    "GET /v1/runs: was list_runs": lambda d: d["paths"]["/v1/runs"]["get"].update(operationId="runs"),
    "EvaluationRequest.seed: is now required": lambda d: schema(d, "EvaluationRequest").update(required=["seed"]),
    "Gate.new: is now required": lambda d: schema(d, "Gate")["required"].append("new"),
    "GET /v1/runs.limit: is now required": lambda d: d["paths"]["/v1/runs"]["get"]["parameters"].append(
        {"name": "limit", "in": "query", "required": True, "schema": {}}
    ),
    "Metric.value: was always there": lambda d: schema(d, "Metric")["required"].remove("value"),
    "Metric.ci:": lambda d: fields(d, "Metric").pop("ci"),
    "Progress.done: was integer, is string": lambda d: fields(d, "Progress")["done"].update(type="string"),
    "Progress.total:": lambda d: fields(d, "Progress").update(total={"anyOf": [{"type": "integer"}, {"type": "null"}]}),
    "RocCurve.fpr[]:": lambda d: fields(d, "RocCurve")["fpr"].update(items={"type": "string"}),
    "ModelResult.metrics{}:": lambda d: fields(d, "ModelResult")["metrics"].update(additionalProperties={}),
    'RunSummary.status = "queued"': lambda d: fields(d, "RunSummary")["status"]["enum"].remove("queued"),
}


@pytest.mark.parametrize("complaint", BREAKS)
def test_a_break_is_named(complaint):
    changed = recorded()
    BREAKS[complaint](changed)
    assert any(line.startswith(complaint) for line in broken_promises(recorded(), changed))


def test_additions_and_new_wording_pass():
    changed = recorded()
    changed["paths"]["/v1/new"] = {"get": {"operationId": "new", "responses": {}}}
    fields(changed, "Metric")["new"] = {"type": "string"}
    fields(changed, "Metric")["reason"]["description"] = "Other words."
    fields(changed, "RunSummary")["status"]["enum"].append("paused")
    assert broken_promises(recorded(), changed) == []


def test_request_fields_give_their_defaults_in_words_only(sqlite_api):
    """Client generators make a field with a `default` required, or give up on its route."""
    schemas = sqlite_api.get("/openapi.json").json()["components"]["schemas"]
    requests = {name: each for name, each in schemas.items() if each.get("additionalProperties") is False}
    assert "0.95" in requests["EvaluationRequest"]["properties"]["confidence"]["description"]
    assert [name for name, each in requests.items() if any("default" in f for f in each["properties"].values())] == []
