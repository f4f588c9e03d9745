"""Keys, origins, hosts and limits."""

import io
import socket

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from evalserve_api.cli import app
from evalserve_service.settings import Settings
from tests import in_process
from tests.runs import QUICK, SMALL, problem, queued
from tests.servers import eventually, sqlite_url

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


def test_body_size(tmp_path):
    with in_process.serve(sqlite_url(tmp_path), max_body_mb=1) as api:
        whole = api.post("/v1/evaluations", content=b" " * (2**20 + 1))
        chunked = api.post("/v1/evaluations", content=(b" " * 2**16 for _ in range(17)))
        upload = api.post("/v1/datasets", files={"file": ("a.csv", b"a\n" * 2**20)})
        for response in (whole, chunked, upload):
            assert "EVALSERVE_MAX_BODY_MB" in problem(response, 413)["detail"]
        problem(api.post("/v1/evaluations", content=b" " * 2**20), 400)


def test_queue_length(database_url):
    with in_process.serve(database_url, max_queued_runs=2) as api:
        first, _ = queued(api, QUICK), queued(api, QUICK)
        refused = api.post("/v1/cross-validations", json=QUICK)
        assert "EVALSERVE_MAX_QUEUED_RUNS" in problem(refused, 429)["detail"]
        assert "retry-after" in refused.headers
        assert 'evalserve_queue_depth{status="queued"} 2.0' in api.get("/metrics").text
        assert api.post("/v1/evaluations", json=SMALL).status_code == 201
        api.post(f"/v1/runs/{first}/cancel")
        queued(api, QUICK)


def test_large_requests_in_flight(tmp_path):
    large = b" " * 9 * 2**20
    with in_process.serve(sqlite_url(tmp_path), max_large_requests=1) as api:
        pl.DataFrame({"x": np.random.default_rng(0).random(1_200_000)}).write_parquet(file := io.BytesIO())
        dataset = api.post("/v1/datasets", files={"file": ("x.parquet", file.getvalue())}).json()["id"]
        with socket.create_connection(("127.0.0.1", api.base_url.port)) as slow:
            head = f"POST /v1/evaluations HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10 * len(large)}\r\n"
            slow.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in slow.recv(100)
            assert api.post("/v1/evaluations", content=large).status_code == 400  # an idle upload holds no place
            assert api.get("/readyz").status_code == 200  # on the same connection, so that request has let go
            slow.sendall(9 * large)  # far more than the sockets buffer, so the server has read a large part
            refused = api.post("/v1/evaluations", content=large)
            assert "EVALSERVE_MAX_LARGE_REQUESTS" in problem(refused, 429)["detail"]
            problem(api.get(f"/v1/datasets/{dataset}/rows"), 429, "too_many_large_requests")
            assert api.post("/v1/evaluations", json=SMALL).status_code == 201
        eventually(lambda: api.post("/v1/evaluations", content=large).status_code == 400)


def test_a_stalled_upload_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr("evalserve_api.bodies._STALL_SECONDS", 0.1)
    with (
        in_process.serve(sqlite_url(tmp_path)) as api,
        socket.create_connection(("127.0.0.1", api.base_url.port)) as slow,
    ):
        slow.sendall(b"POST /v1/evaluations HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        assert slow.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("name", ["API_KEYS", "READ_KEYS"])
@pytest.mark.parametrize("text", [",", " "])
def test_a_list_of_keys_that_holds_none_is_refused(monkeypatch, name, text):
    monkeypatch.setenv(f"EVALSERVE_{name}", text)
    with pytest.raises(ValueError, match="holds no key"):
        Settings()
