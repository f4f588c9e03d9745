"""Projects keep apart, on every route that there is or will be."""

import json
import re

import pytest

from evalserve_api import pages
from evalserve_service.settings import Settings
from harness.runs import QUICK, SMALL, examples_of, problem
from tests import in_process

PROJECTS = {"risk": {"keys": ["risk"], "read_keys": ["risk-reader"]}, "ads": {"keys": ["ads"]}}
TABLE = "y,s\n" + "\n".join(f"{i % 2},{i / 20}" for i in range(20))


def key(name):
    return {"Authorization": f"Bearer {name}"}


@pytest.fixture
def shared(database_url):
    with in_process.serve(database_url, projects=PROJECTS, api_keys="first") as api:
        api.headers.update(key("risk"))
        named = {"name": "secret", "tags": {"of": "secret"}}
        api.dataset = api.post("/v1/datasets", files={"file": ("secret.csv", TABLE)}).json()["id"]
        api.run = api.post("/v1/evaluations", json=SMALL | named, headers={"Idempotency-Key": "k"}).json()["id"]
        api.waiting = api.post("/v1/cross-validations", json=QUICK | named).json()["id"]
        yield api


def requests_naming(api, run_id, dataset_id):
    """For every route: its path with these ids and, if it takes JSON, each field that can hold one."""
    schema = api.get("/openapi.json").json()
    operations = [(method, path, each) for path, item in schema["paths"].items() for method, each in item.items()]
    operations += [(min(route.methods), route.path, {}) for route in pages.router.routes if "/sign-" not in route.path]
    fields = {"runs": [run_id], "dataset": dataset_id, "join": {"dataset": dataset_id, "on": "target"}}
    for method, template, operation in operations:
        path = template.format(run_id=run_id, dataset_id=dataset_id, name="roc")
        content = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if content is None:
            yield method, path, None, path != template
            continue
        forms = [each["$ref"].rpartition("/")[2] for each in content["schema"].get("anyOf", [content["schema"]])]
        known = {name for form in forms for name in schema["components"]["schemas"][form]["properties"]}
        if path != template:
            yield method, path, examples_of(content)[0], True
        for name in known & fields.keys():
            example = {} if name == "runs" else dict(examples_of(content)[0])
            if "target" in known:
                example |= {"dataset": "iris", "target": "target"}
            example.pop("synthetic", None)
            yield method, template.format(dataset_id="iris"), example | {name: fields[name]}, True


@pytest.mark.parametrize("stranger", ["ads", "first"])
def test_another_projects_id_is_as_unknown_as_any(shared, stranger):
    def state():
        paths = ("/v1/runs", "/v1/datasets", f"/v1/runs/{shared.run}/predictions")
        return [shared.get(path).json() for path in paths]

    def answers(run_id, dataset_id):
        for method, path, body, names_one in requests_naming(shared, run_id, dataset_id):
            answer = shared.request(method, path, json=body, headers=key(stranger))
            assert "secret" not in answer.text, path
            if names_one and "/assets/" not in path:
                assert answer.status_code in (404, 422), path
                assert "There is no" in answer.text, path
                yield answer.status_code, re.sub("[0-9a-f]{32}", "ID", answer.text)
            else:
                assert run_id not in answer.text
                assert dataset_id not in answer.text

    before, unknown = state(), list(answers("0" * 32, "1" * 32))
    assert len(unknown) >= 26
    assert list(answers(shared.run, shared.dataset)) == list(answers(shared.waiting, shared.dataset)) == unknown
    lists = [f"runs?{query}" for query in ("name=secret", "tag=of:secret", "status=queued", "kind=evaluation", "q=sec")]
    for path in (*lists, "history?metric=roc_auc"):
        assert shared.get(f"/v1/{path}").json()["items"]
        assert shared.get(f"/v1/{path}", headers=key(stranger)).json()["items"] == []
    assert state() == before


def test_each_project_has_its_own_idempotency_keys_and_all_have_the_built_in_data(shared):
    headers = key("ads") | {"Idempotency-Key": "k"}
    first, again = (shared.post("/v1/cross-validations", json=QUICK, headers=headers) for _ in range(2))
    assert first.status_code == 202
    assert first.json()["id"] == again.json()["id"] != shared.run


def test_a_read_key_reads_its_project(shared):
    assert shared.get(f"/v1/runs/{shared.run}", headers=key("risk-reader")).status_code == 200
    problem(shared.delete(f"/v1/runs/{shared.run}", headers=key("risk-reader")), 403)
    del shared.headers["Authorization"]
    problem(shared.get("/v1/runs"), 401)


@pytest.mark.parametrize(
    ("projects", "says"),
    [
        ('{"a": {"keys": ["hunter2"]', "not valid JSON"),
        ({"a": {}}, "needs keys"),
        ({"a": {"keys": [""]}}, "needs keys"),
        ({"a": {"key": ["hunter2"]}}, "a.key"),
        ({"a": {"keys": "hunter2"}}, "a.keys"),
        ({"": {"keys": ["hunter2"]}}, "name"),
        ({"a": {"keys": ["hunter2"]}, "b": {"read_keys": ["hunter2"]}}, "'a' and 'b' share a key"),
        ({"a": {"keys": ["first"]}}, "'a' and 'default' share a key"),
    ],
)
def test_projects_that_could_mix_or_open_the_service_are_refused(monkeypatch, projects, says):
    monkeypatch.setenv("EVALSERVE_PROJECTS", projects if isinstance(projects, str) else json.dumps(projects))
    with pytest.raises(ValueError, match=says) as caught:
        Settings(api_keys="first")
    assert "hunter2" not in str(caught.value)
