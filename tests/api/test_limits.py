"""No request, however large or slow, keeps the service from others."""

import gzip
import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from evalserve_api.middleware import pace
from evalserve_db.chunks import Parts
from evalserve_service.runs.store import packed_tables
from harness.runs import QUICK, SMALL, fetch, problem, queued, succeeded
from harness.servers import eventually, sqlite_url
from tests import in_process

pytestmark = pytest.mark.slow

LARGE = b" " * 9 * 2**20


def uploaded(api, frame):
    frame.write_parquet(file := io.BytesIO())
    return api.post("/v1/datasets", files={"file": ("x.parquet", file.getvalue())}).json()["id"]


@contextmanager
def caller(api, opening):
    with socket.create_connection(("127.0.0.1", api.base_url.port), timeout=60) as connection:
        connection.sendall(opening.replace(b"\n", b" HTTP/1.1\r\nHost: localhost\r\n", 1))
        yield connection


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


def test_large_requests_in_flight(tmp_path, monkeypatch):
    monkeypatch.setattr(pace, "_SLACK_SECONDS", 600)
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
    monkeypatch.setattr(pace, "_STALL_SECONDS", 0.1)
    with (
        in_process.serve(sqlite_url(tmp_path)) as api,
        caller(api, b"POST /v1/evaluations\nContent-Length: 9\r\n\r\n{") as slow,
    ):
        assert slow.recv(100).startswith(b"HTTP/1.1 408")


def test_a_slow_upload_gives_way(tmp_path, monkeypatch):
    monkeypatch.setattr(pace, "_SLACK_SECONDS", 0.3)
    with (
        in_process.serve(sqlite_url(tmp_path), max_large_requests=1) as api,
        caller(api, b"POST /v1/evaluations\nContent-Length: 99000000\r\n\r\n" + 5 * LARGE) as slow,
    ):

        def gets_through():
            slow.sendall(b" ")  # so it never stalls
            return api.post("/v1/evaluations", content=LARGE).status_code == 400

        eventually(gets_through, seconds=30)
        assert slow.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_stalled_download_gives_way_and_is_seen_to_be_cut_short(tmp_path, monkeypatch, format):
    monkeypatch.setattr(pace, "_SLACK_SECONDS", 0.3)
    with in_process.serve(sqlite_url(tmp_path), max_large_requests=1) as api:
        dataset = uploaded(api, pl.DataFrame({"x": np.random.default_rng(0).random(3_000_000)}))
        assert api.get("/readyz").status_code == 200  # on the same connection, so the upload has let go
        with caller(api, f"GET /v1/datasets/{dataset}/rows?format={format}\n\r\n".encode()) as slow:
            assert slow.recv(12) == b"HTTP/1.1 200"
            eventually(lambda: api.post("/v1/evaluations", content=LARGE).status_code == 400, seconds=30)
            assert not b"".join(iter(lambda: slow.recv(2**20), b"")).endswith(b"0\r\n\r\n")


def test_a_table_counts_by_its_unpacked_size_and_a_crowded_evaluation_is_queued(tmp_path, monkeypatch):
    monkeypatch.setattr(pace, "_SLACK_SECONDS", 600)
    with in_process.serve(sqlite_url(tmp_path), max_large_requests=1) as api:
        zeros = uploaded(api, pl.DataFrame({"x": np.zeros(2_000_000)}))
        assert api.get("/readyz").status_code == 200
        with caller(api, b"POST /v1/evaluations\nContent-Length: 99000000\r\n\r\n" + 9 * LARGE):
            problem(api.get(f"/v1/datasets/{zeros}/profile"), 429, "too_many_large_requests")
            many_classes = {"labels": [0, 1, 2], "predictions": [0, 1, 2], "classes": list(range(1000))}
            assert api.post("/v1/evaluations", json=many_classes).status_code == 202


def test_a_few_rows_load_only_their_part(tmp_path, monkeypatch):
    frame = pl.DataFrame({"y": np.arange(5_000_000) % 2, "s": np.arange(5_000_000) / 5e6})
    with in_process.serve(sqlite_url(tmp_path)) as api:
        path, read, loaded = f"/v1/datasets/{uploaded(api, frame)}/rows", Parts.read_several, []
        monkeypatch.setattr(Parts, "read_several", lambda *given: loaded.extend(given[-1]) or read(*given))
        assert api.get(path, params={"offset": 4_999_999}).json() == frame[-1].to_dicts()
        assert [name for name in loaded if name != "table.index"] == ["table.2"]
        assert_frame_equal(pl.read_parquet(api.get(path, params={"format": "parquet"}).content), frame)


def test_predictions_in_parts_download_as_one_table_and_are_all_deleted(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    models = [{"name": "a", "predictions": [1] * 1300}, {"name": "b", "scores": rng.random(1300).tolist()}]
    request = {"labels": rng.integers(2, size=1300).tolist(), "models": models, "slices": {"s": ["x", "y"] * 650}}
    with in_process.serve(sqlite_url(tmp_path)) as api:
        whole = api.get(f"/v1/runs/{succeeded(api, 'evaluations', request)['id']}/predictions").json()
        monkeypatch.setattr(packed_tables, "_PART_BYTES", 100)
        run = succeeded(api, "evaluations", request)
        path = f"/v1/runs/{run['id']}/predictions"
        assert [row["row"] for row in whole] == [*range(1300)] * 2
        for offset, limit in ((0, 2600), (499, 2), (1299, 600), (2600, 5), (7, 0)):
            assert api.get(path, params={"offset": offset, "limit": limit}).json() == whole[offset : offset + limit]
        assert pl.read_parquet(api.get(path, params={"format": "parquet"}).content).to_dicts() == whole
        assert succeeded(api, "evaluations", {"runs": [run["id"]]})["result"]["models"] == run["result"]["models"]
        api.delete(path)
        with api.service.database.read() as connection:
            left = connection.exec_driver_sql("SELECT part FROM run_chunks WHERE owner_id = ?", (run["id"],)).scalars()
            assert set(left) == {"result", "layout", "summary"}


def test_a_long_field_is_in_the_run_but_not_in_lists(api):
    where = {"target": ["setosa", "virginica", "versicolor", *map(str, range(30_000))]}
    run_id = queued(api, QUICK | {"where": where, "name": "long where"})
    (listed,) = api.get("/v1/runs", params={"name": "long where"}).json()["items"]
    assert fetch(api, run_id)["request"]["where"] == where
    assert (listed["request"]["where"], listed["request"]["abridged"]) == (None, ["where"])
    assert listed["request"]["dataset"] == "iris"


def _zeros_in_arrow():
    sink, batch = io.BytesIO(), pa.record_batch({"x": np.zeros(10_000_000)})
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        for _ in range(4):
            writer.write_batch(batch)
    return sink.getvalue()


@pytest.mark.parametrize("bomb", [_zeros_in_arrow, lambda: gzip.compress(b"a,b\n" * 2**20) * 40], ids=["arrow", "gzip"])
def test_a_file_that_takes_too_much_memory_is_refused_as_that(tmp_path, bomb):
    with in_process.serve(sqlite_url(tmp_path), max_read_memory_mb=100) as api:
        refusal = problem(api.post("/v1/datasets", files={"file": ("x", bomb())}), 413, "too_large")
        assert "EVALSERVE_MAX_READ_MEMORY_MB" in refusal["detail"]
        assert api.post("/v1/datasets", files={"file": ("x", b"a,b\n1,2\n")}).status_code == 201


def test_pictures_hold_up_nothing_else(tmp_path, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr("evalserve_api.routes.plots.render", lambda *_: release.wait(60) and b"picture")
    with in_process.serve(sqlite_url(tmp_path)) as api, ThreadPoolExecutor(70) as pool:
        path = f"/v1/runs/{succeeded(api, 'evaluations', SMALL)['id']}"
        asked = [pool.submit(api.get, f"{path}/plots/roc?format=png") for _ in range(70)]
        try:
            eventually(lambda: sum(each.done() for each in asked) == 8)
            assert api.get(path).status_code == api.get(f"{path}/plots/roc").status_code == 200
            succeeded(api, "evaluations", SMALL)
        finally:
            release.set()
        assert sorted(each.result().status_code for each in asked) == [200] * 62 + [429] * 8
