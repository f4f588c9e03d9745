"""A source and the scratch folder in a real S3 store."""

import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from harness import servers
from harness.runs import ended, once_running, problem, succeeded
from harness.servers import S3Store, eventually
from tests.parts.calls import PLAIN, assert_same, in_memory, register, registered, rows, started, write_days
from tests.proxy import proxy

pytestmark = [pytest.mark.s3, pytest.mark.skipif(not S3Store.PROGRAM, reason="SeaweedFS's weed is not on the PATH")]

ROWS = rows(22_000).select("y", "s", "tied", "w")
PAIR = {"scores": None, "models": [{"name": "a", "scores": "s"}, {"name": "b", "scores": "tied"}], "weights": "w"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with S3Store(tmp_path_factory.mktemp("s3")) as store, pytest.MonkeyPatch.context() as patch:
        for name, value in store.environment.items():
            patch.setenv(name, value)
        store.files = fs.S3FileSystem(endpoint_override=store.address, allow_bucket_creation=True)

        def takes_files():
            with suppress(OSError):
                store.files.create_dir("bucket")
                pq.write_table(ROWS.to_arrow(), "bucket/lake-private/a.parquet", filesystem=store.files)
                return True

        eventually(takes_files, 120)
        pq.write_table(ROWS.to_arrow(), "bucket/lake/one.parquet", filesystem=store.files)
        yield store


@contextmanager
def serving(folder):
    sources = json.dumps({"lake": "s3://bucket/lake/"})
    with servers.serve(folder, sources=sources, scratch="s3://bucket/scratch", evaluation_memory_mb=4, cores=2) as api:
        yield api


@pytest.fixture(scope="module")
def api(store, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("service")) as client:
        yield client


def scratch_files(store):
    found = store.files.get_file_info(fs.FileSelector("bucket/scratch", allow_not_found=True, recursive=True))
    return [info for info in found if info.is_file]


def test_over_a_thousand_files_give_the_result_in_memory(api, store, tmp_path):
    def upload(number):
        part = ROWS.slice(20 * number, 20).to_arrow()
        pq.write_table(part, f"bucket/lake/many/day={number // 100}/{number}.parquet", filesystem=store.files)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(upload, range(1100)))
    request = PLAIN | PAIR | {"where": {"day": {"before": 10}}}
    run = succeeded(api, f"datasets/{registered(api, 'many')}/evaluations", request)
    assert run["progress"]["total"] > 10
    assert_same(run["result"], in_memory(write_days(tmp_path, ROWS, days=11), **request)[0])
    eventually(lambda: not scratch_files(store), 30)


def test_the_prefix_is_a_fence_and_a_change_is_seen(api, store):
    for path in ("../lake-private", "absent", "on"):
        problem(register(api, path), 422)
    pq.write_table(ROWS.to_arrow(), "bucket/lake/changing.parquet", filesystem=store.files)
    dataset = registered(api, "changing.parquet")
    pq.write_table(ROWS.reverse().to_arrow(), "bucket/lake/changing.parquet", filesystem=store.files)
    problem(api.post(f"/v1/datasets/{dataset}/evaluations", json=PLAIN), 422, "source_changed")


def test_wrong_credentials_are_named_and_not_shown(store, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    with serving(tmp_path) as api:
        details = [problem(register(api, path), 422, "source_unavailable")["detail"] for path in ("", "one.parquet")]
        assert all("denied access" in detail for detail in details)
        said = "".join(details) + api.process.log.read_text()
    assert not any(word in said for word in ("a-wrong-secret", store.KEY, store.address))


def test_milliseconds_in_a_listing_and_an_outage_do_no_harm(store, tmp_path, monkeypatch):
    def with_milliseconds(content):
        return re.sub(rb"(<LastModified>[-\dT:]{19})[.\d]*Z", rb"\1.437Z", content)

    pq.write_table(ROWS.to_arrow(), "bucket/lake/proxied/a.parquet", filesystem=store.files)
    with proxy(int(store.address.rpartition(":")[2]), with_milliseconds) as between:

        def fail_for(seconds):
            until = time.monotonic() + seconds
            between.is_down = lambda: time.monotonic() < until

        monkeypatch.setenv("AWS_ENDPOINT_URL", between.url)
        with serving(tmp_path) as api:
            fail_for(1)
            run_id = started(api, registered(api, "proxied"), **PAIR)
            once_running(api, run_id, fits_done=2)
            fail_for(18)  # longer than the library's own tries can take
            run = ended(api, run_id)
    assert run["error"] is None
    assert_same(run["result"], in_memory(write_days(tmp_path / "days", ROWS), **PLAIN | PAIR)[0])


def test_a_store_that_dies_fails_the_run_and_later_requests(api, store):
    dataset = registered(api, "one.parquet")
    run_id = started(api, dataset, **PAIR)
    store.send_signal(signal.SIGKILL)
    assert "does not answer" in ended(api, run_id)["error"]["detail"]
    assert "does not answer" in problem(api.get(f"/v1/datasets/{dataset}/rows"), 422, "source_unavailable")["detail"]
