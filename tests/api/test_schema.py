"""What the service says of itself: OpenAPI, catalogues, Prometheus and the log."""

import json
import re

import jsonschema_rs
import pytest
from prometheus_client.parser import text_string_to_metric_families

from evalserve_service.kinds import KINDS
from evalserve_service.statistics.catalogue import METRICS
from harness.runs import SMALL, examples_of, succeeded
from harness.servers import WAIT, eventually


@pytest.fixture(scope="module")
def schema(sqlite_api):
    return sqlite_api.get("/openapi.json").json()


def operations(schema):
    return [(path, method, operation) for path, item in schema["paths"].items() for method, operation in item.items()]


def check(schema, operation, response):
    content = operation["responses"][str(response.status_code)]["content"][response.headers["content-type"]]
    jsonschema_rs.validate(content["schema"] | {"components": schema["components"]}, response.json())


def test_operations_have_names_and_summaries(schema):
    names = [operation["operationId"] for _, _, operation in operations(schema)]
    assert len(set(names)) == len(names)
    for path, _, operation in operations(schema):
        assert re.fullmatch(r"[a-z]+(_[a-z]+){0,2}", operation["operationId"]), path
        assert len(operation["summary"].split()) > 2, path


def test_references_resolve_and_errors_are_problems(schema):
    assert set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(schema))) == set(schema["components"]["schemas"])
    for path, _, operation in operations(schema):
        for status, response in operation["responses"].items():
            assert int(status) < 400 or list(response["content"]) == ["application/problem+json"], (path, status)


def test_a_runs_type_is_told_by_kind(schema):
    run = schema["paths"]["/v1/runs/{run_id}"]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    assert run["discriminator"]["propertyName"] == "kind"
    assert len(run["discriminator"]["mapping"]) == len(run["oneOf"]) == len(KINDS)


def test_every_example_succeeds_and_fits_the_schema(sqlite_api, schema):
    sent, made = [], {}
    for path, method, operation in operations(schema):
        if content := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            examples = {
                each["name"]: each["examples"]["built in"]["value"]
                for each in operation["parameters"]
                if "built in" in each.get("examples", ())
            }
            for body in examples_of(content):
                response = sqlite_api.request(method, path.format(**made | examples), json=body, headers=WAIT)
                assert response.is_success, response.text[:500]
                assert response.json().get("status", "succeeded") == "succeeded"
                check(schema, operation, response)
            made["run_id" if "status" in response.json() else "dataset_id"] = response.json()["id"]
            sent.append(path)
    assert len(sent) == 10
    check(schema, schema["paths"]["/v1/history"]["get"], sqlite_api.get("/v1/history?metric=roc_auc"))
    for path in ("/v1/runs", "/v1/datasets", "/v1/metrics", "/v1/model-types", "/healthz"):
        check(schema, schema["paths"][path]["get"], sqlite_api.get(path))


def test_docs_load_nothing_from_elsewhere(sqlite_api):
    assets = re.findall(r'<(?:script|link|img)[^>]* (?:src|href)="([^"]+)"', sqlite_api.get("/docs").text)
    assert len(assets) == 7
    assert all(
        asset.startswith(("/docs/", "/assets/")) and sqlite_api.get(asset).status_code == 200 for asset in assets
    )


def test_the_metrics_are_listed(sqlite_api):
    items = {item["name"]: item for item in sqlite_api.get("/v1/metrics").json()["items"]}
    assert set(items) == {metric.name for metric in METRICS} | {"precision@K", "recall@K", "mrr@K", "map@K"}
    assert (items["precision"]["tasks"], items["precision@K"]["default_for"]) == (["binary"], ["ranking"])
    assert items["f1_macro"]["tasks"] == ["multiclass", "multilabel"]
    assert (items["r2"]["range"], items["mse"]["direction"]) == ([None, 1], "lower")
    assert "sensitivity" in items["recall"]["aliases"]
    assert (items["fbeta"]["parameter"]["example"], items["f1"]["parameter"]) == ("fbeta@2", None)
    assert (items["ece"]["tasks"], items["ece"]["default_for"]) == (["binary", "multiclass"], ["binary"])


def test_prometheus_counts_by_route(sqlite_api):
    def value(name, **labels):
        families = text_string_to_metric_families(sqlite_api.get("/metrics").text)
        return sum(s.value for family in families for s in family.samples if (s.name, s.labels) == (name, labels))

    def counts():
        return (
            value("evalserve_http_requests_total", method="GET", route="/v1/runs/{run_id}", status="200"),
            value("evalserve_run_seconds_count", kind="evaluation", status="succeeded"),
        )

    requests, runs = counts()
    sqlite_api.get(f"/v1/runs/{succeeded(sqlite_api, 'evaluations', SMALL)['id']}")
    assert counts() == (requests + 1, runs + 1)


def test_the_log_has_ids_but_no_data(sqlite_api):
    request = {"labels": ["secret-a", "secret-b"], "predictions": ["secret-a"] * 2, "positive_label": "secret-b"}
    headers = {"X-Request-ID": "trace-1", "Authorization": "Bearer secret-key"}
    sqlite_api.get("/v1/runs/secret-path", params={"q": "secret-query"})
    run_id = sqlite_api.post("/v1/evaluations", json=request | {"name": "secret-name"}, headers=headers).json()["id"]
    log = eventually(lambda: "trace-1" in (text := sqlite_api.process.log.read_text()) and text)
    run, request = (json.loads(line) for line in log.splitlines() if run_id in line)
    assert (run["event"], run["status"]) == ("run", "succeeded")
    assert (request["request_id"], request["route"], request["status"]) == ("trace-1", "/v1/evaluations", 201)
    assert "secret" not in log
