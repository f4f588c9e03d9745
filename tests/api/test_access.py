"""Keys, origins and hosts."""

import pytest
from typer.testing import CliRunner

from evalserve_api.cli import app
from evalserve_service.settings import Settings
from harness.runs import SMALL, problem
from harness.servers import sqlite_url
from tests import in_process

FRIEND = "https://dashboard.example"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    settings = {"api_keys": "first, second", "read_keys": "reader", "cors_origins": f"{FRIEND}/"}
    with in_process.serve(sqlite_url(tmp_path_factory.mktemp("locked")), **settings) as api:
        yield api


@pytest.mark.parametrize("path", ["/", "/v1/runs", "/v1/metrics", "/metrics", "/nope"])
def test_a_key_is_needed(locked, path):
    for headers in (
        {},
        bearer("firs"),
        bearer("first,second"),
        {"Authorization": "Basic !"},
        {"Authorization": "first"},
    ):
        response = locked.get(path, headers=headers)
        problem(response, 401)
        assert "Basic" in response.headers["www-authenticate"]


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/docs", "/docs/assets/swagger-ui.css", "/openapi.json"])
def test_probes_and_docs_are_open(locked, path):
    assert locked.head(path).status_code == locked.get(path).status_code == 200


def test_what_each_key_may_do(locked):
    path = locked.post("/v1/evaluations", json=SMALL, headers=bearer("second")).headers["location"]
    assert locked.get(path, headers=bearer("reader")).status_code == 200
    assert locked.get(path, auth=("anyone", "reader"), headers={"Host": "models.example"}).status_code == 200
    problem(locked.post("/v1/evaluations", json=SMALL, headers=bearer("reader")), 403, "read_only_key")
    problem(locked.delete(path, headers=bearer("reader")), 403, "read_only_key")
    assert locked.delete(path, auth=("", "first")).status_code == 204


def test_only_listed_origins_get_cors(locked):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization, prefer"}
    preflight = locked.options("/v1/evaluations", headers={"Origin": FRIEND, **asking})
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (200, FRIEND)
    answer = locked.post("/v1/evaluations", json=SMALL, headers={"Origin": FRIEND, **bearer("first")})
    assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (201, FRIEND)
    assert "Location" in answer.headers["access-control-expose-headers"]
    stranger = {"Origin": "https://other.example"}
    problem(locked.options("/v1/evaluations", headers=stranger | asking), 403, "origin_not_allowed")
    problem(locked.post("/v1/evaluations", json=SMALL, headers=stranger | bearer("first")), 403, "origin_not_allowed")


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1"])
def test_another_sites_page_cannot_post_to_an_open_service(sqlite_api, origin):
    problem(sqlite_api.post("/v1/evaluations", json=SMALL, headers={"Origin": origin}), 403, "origin_not_allowed")


def test_its_own_page_can(sqlite_api):
    origin = str(sqlite_api.base_url).rstrip("/")
    assert sqlite_api.post("/v1/evaluations", json=SMALL, headers={"Origin": origin}).status_code == 201


def test_an_open_service_answers_only_to_known_hosts(tmp_path):
    with in_process.serve(sqlite_url(tmp_path), allowed_hosts="API") as api:
        for host in ("localhost:8000", "[::1]:8000", "[::1]", "api:8000"):
            assert api.get("/v1/runs", headers={"Host": host}).status_code == 200
        for host in ("other.example", "127.0.0.1.other.example:8000"):
            problem(api.get("/v1/runs", headers={"Host": host}), 403, "host_not_allowed")
            assert api.get("/healthz", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    ("arguments", "environment", "says"),
    [
        (["--host", "0.0.0.0"], {}, "EVALSERVE_ALLOW_NO_KEYS"),
        ([], {"EVALSERVE_CORES": "0"}, "EVALSERVE_CORES"),
        ([], {"EVALSERVE_CORS_ORIGINS": "dashboard.example"}, "EVALSERVE_CORS_ORIGINS"),
        ([], {"EVALSERVE_DATABASE_URL": "mysql://me:hunter2@127.0.0.1/runs"}, "EVALSERVE_DATABASE_URL"),
        ([], {"EVALSERVE_DATABASE_URL": "sqlite://"}, "sqlite:///FILE"),
    ],
)
def test_the_command_refuses_before_it_starts_anything(monkeypatch, arguments, environment, says):
    monkeypatch.setattr("evalserve_api.cli._running", None)  # so that a broken check starts no server
    outcome = CliRunner().invoke(app, ["serve", "--no-worker", *arguments], env=environment)
    assert outcome.exit_code == 1
    assert says in outcome.output
    assert "hunter2" not in outcome.output


@pytest.mark.parametrize("name", ["API_KEYS", "READ_KEYS"])
@pytest.mark.parametrize("text", [",", " "])
def test_a_list_of_keys_that_holds_none_is_refused(monkeypatch, name, text):
    monkeypatch.setenv(f"EVALSERVE_{name}", text)
    with pytest.raises(ValueError, match="holds no key"):
        Settings()
