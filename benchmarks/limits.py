"""Try each limit just past its default, and small requests that ask for much, under a cap on memory and time.

    python -m benchmarks.limits [WORD ...]

It prints each answer, its time, and what the server's processes grew by. Exits 1 if an answer is not the expected one.
"""

import gzip
import io
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import polars as pl
import psutil

from harness import servers
from harness.runs import QUICK, SMALL

CAP_MB, CAP_SECONDS, RUN_SECONDS = 4000, 30, 140
MB = 2**20
THOUSAND = list(range(1000))
THREE_ROWS = {"labels": [0, 1, 2], "predictions": [0, 1, 2], "classes": THOUSAND}


def parquet(**columns):
    pl.select(**columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def upload(make):
    return lambda api: {"url": "/v1/datasets", "files": {"file": ("file", make())}}


def evaluation(**request):
    return lambda api: {"url": "/v1/evaluations", "json": request}


def fitting(rows, **request):
    def prepare(api):
        row = pl.int_range(rows)
        content = parquet(y=row % 2, x=row.hash() % 1000, g=row // 2)
        dataset = api.post("/v1/datasets", files={"file": ("file", content)}).json()["id"]
        return {"url": "/v1/cross-validations", "json": QUICK | {"dataset": dataset, "target": "y"} | request}

    return prepare


def stored_runs(count, **request):
    def prepare(api):
        run = api.post("/v1/evaluations", json=request, headers=servers.WAIT).json()
        return {"url": "/v1/evaluations", "json": {"runs": [run["id"]] * count}}

    return prepare


def many(count, **model):
    return [{"name": str(number), **model} for number in range(count)]


ROWS = np.arange(100_001)
SCORED = {"labels": (ROWS % 2).tolist(), "scores": ROWS.tolist()}
PAST_A_LIMIT = {
    "body": (413, lambda api: {"url": "/v1/evaluations", "content": (b" " * MB for _ in range(513))}),
    "unpacked size": (413, upload(lambda: gzip.compress(b"1,2\n" * 2**21) * 1025)),
    "rows of Parquet": (422, upload(lambda: parquet(x=pl.repeat(0, 50_000_001)))),
    "rows of CSV": (422, upload(lambda: gzip.compress(b"x\n" + b"1\n" * 50_000_001))),
    "columns": (422, upload(lambda: "\n".join([",".join(f"c{i}" for i in range(20_001)), "1," * 20_000 + "1"]))),
    "classes": (422, evaluation(**THREE_ROWS | {"classes": list(range(1001))})),
    "models": (422, evaluation(labels=[0, 1], models=many(51, scores=[0, 1]))),
    "models of runs": (422, stored_runs(50, labels=SCORED["labels"], models=many(50, scores=SCORED["scores"]))),
    "slice values": (422, evaluation(**SCORED, slices={"s": (ROWS % 1001).tolist()})),
    "resamples": (422, evaluation(**SMALL, bootstrap=100_001)),
    "curve points": (
        422,
        evaluation(labels=SCORED["labels"], models=many(20, scores=SCORED["scores"]), full_curves=True),
    ),
    "fits": (422, fitting(50_001, cv={"scheme": "leave_one_out"})),
    "a long wrong list": (422, evaluation(**SMALL, classes=[[]] * 500_000)),
}
SMALL_BUT_COSTLY = {
    "1,000 classes": (201, evaluation(**THREE_ROWS)),
    "1,000 classes in 50 runs": (201, stored_runs(50, **THREE_ROWS)),
    "1,000 classes in 1,000 slices": (
        201,
        evaluation(**dict.fromkeys(THREE_ROWS, THOUSAND), slices={"s": THOUSAND}, timeout_seconds=5),
    ),
    "many random splits": (
        201,
        fitting(50_000, cv={"scheme": "random_splits", "repeats": 9000, "test_size": 0.01}, timeout_seconds=5),
    ),
    "many groups": (201, fitting(1_000_000, groups="g", timeout_seconds=5)),
    "the longest bootstrap": (201, evaluation(**SCORED, bootstrap=100_000, timeout_seconds=5)),
}


def resident_mb(process):
    total = 0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / MB


@contextmanager
def capped(server):
    """Yields a list whose one item is the growth so far. Past the cap, the server is killed."""
    process, done = psutil.Process(server.pid), threading.Event()
    before, growth = resident_mb(process), [0.0]

    def watch():
        while not done.wait(0.02):
            growth[0] = max(growth[0], resident_mb(process) - before)
            if growth[0] > CAP_MB:
                return server.signal_group()
        return None

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield growth
    finally:
        done.set()
        watcher.join()


def attempt(name, status, prepare):
    with tempfile.TemporaryDirectory() as folder, servers.serve(folder) as api:
        request = prepare(api)
        built, began = api.build_request("POST", **request, timeout=CAP_SECONDS), time.monotonic()
        try:
            with capped(api.process) as growth:
                answer = api.send(built)
                seconds = time.monotonic() - began
                if answer.status_code == 202:
                    answer = api.get(answer.headers["location"], headers={"Prefer": f"wait={RUN_SECONDS}"})
        except httpx.TransportError as error:
            print(f"{name}: no answer ({error!r}); {growth[0]:.0f} MB", flush=True)
            return False
    found = answer.json()
    outcome = (found.get("error") or found).get("code", found["status"])
    print(f"{name}: {outcome}, answered in {seconds:.1f} s; {growth[0]:.0f} MB", flush=True)
    return outcome in ("succeeded", "timeout") if status == 201 else answer.status_code == status


def main():
    cases = {
        name: case for name, case in (PAST_A_LIMIT | SMALL_BUT_COSTLY).items() if all(w in name for w in sys.argv[1:])
    }
    return sum(not attempt(name, *case) for name, case in cases.items()) > 0


if __name__ == "__main__":
    sys.exit(main())
