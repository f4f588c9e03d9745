"""The default binary report on Parquet files that do not fit in memory.

    python -m benchmarks.scale [MILLIONS ...]     beside DuckDB's bare AUC by rank, each given 2 GB; 200 by default
    python -m benchmarks.scale --dask [MILLIONS]  on one Dask worker and on two
    python -m benchmarks.scale --memory           awkward files and heavy requests, given 300 MB

Each hundred million rows take 0.8 GB in files, and up to 2.7 GB of scratch. Exits 1 if a target is missed.
"""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import psutil
import pyarrow.parquet as pq

from harness import servers

FILE_ROWS, MEMORY_MB = 10_000_000, 2000
PLAIN = {"labels": "label", "scores": "score"}
MOST_FOR_DUCKDB = 200
AGAINST_DUCKDB, TWO_WORKERS, MOST_SLOWDOWN = 1.5, 1.6, 1.2
AUC_BY_RANK = """
    SELECT (sum(rank * y) - sum(y) * (sum(y) + 1) / 2) / sum(y) / sum(1 - y)
    FROM (SELECT label::INT AS y, row_number() OVER (ORDER BY score) AS rank FROM read_parquet(?))"""


def fill(lake, millions):
    for number in range(len(list(lake.iterdir())), millions * 10**6 // FILE_ROWS):
        rng = np.random.default_rng(number)
        scores = 1 / (1 + np.exp(rng.normal(1, 1.3, FILE_ROWS)))
        rows = pl.DataFrame({"label": rng.random(FILE_ROWS) < scores**1.1, "score": scores})
        rows.write_parquet(lake / f"{number}.parquet", compression="snappy")


def resident_mb(processes):
    total = 0
    for process in (psutil.Process(each.pid) for each in processes):
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += each.memory_info().rss
    return total / 2**20


def size_gb(folder):
    total = 0
    for file in folder.rglob("*"):
        with suppress(OSError):
            total += file.stat().st_size
    return total / 1e9


def evaluated(api, path, scratch, workers=(), request=PLAIN):
    """The run, its seconds from the registering on, and the most memory and scratch that it took."""
    processes = [api.process, *workers]
    idle, start, most_mb, most_gb = resident_mb(processes), time.perf_counter(), 0, 0
    dataset = api.post("/v1/datasets", json={"source": "lake", "path": path}).raise_for_status().json()["id"]
    run = api.post(f"/v1/datasets/{dataset}/evaluations", json=request).json()
    while not run["finished_at"]:
        run = api.get(f"/v1/runs/{run['id']}", headers={"Prefer": "wait=1"}).json()
        with suppress(OSError):
            most_mb, most_gb = max(most_mb, resident_mb(processes) - idle), max(most_gb, size_gb(scratch))
    assert run["status"] == "succeeded", run["error"]
    seconds = time.perf_counter() - start
    servers.eventually(lambda: not any(scratch.glob("*/*")))
    return run, seconds, most_mb, most_gb


def serving(folder, **settings):
    sources = json.dumps({"lake": str(folder / "lake")})
    return servers.serve(
        folder, sources=sources, scratch=folder / "scratch", **{"evaluation_memory_mb": MEMORY_MB} | settings
    )


def warm_up(api):
    request = {"dataset": "iris", "target": "target", "models": [{"type": "lda"}]}
    api.post("/v1/cross-validations", json=request, headers=servers.WAIT)


def on_one_machine(folder, sizes):
    is_met, first = True, None
    with serving(folder) as api:
        warm_up(api)
        for millions in sizes:
            fill(folder / "lake", millions)
            run, seconds, most_mb, most_gb = evaluated(api, "", folder / "scratch")
            first = first or seconds / millions
            print(f"{millions}M rows: {seconds:.1f} s, {most_mb:.0f} MB, {most_gb:.1f} GB of scratch", flush=True)
            print(f"  {seconds / millions / first:.2f}x the first size's time for each row")
            is_met &= most_mb <= MEMORY_MB and seconds / millions <= MOST_SLOWDOWN * first
            if millions <= MOST_FOR_DUCKDB:
                start, settings = time.perf_counter(), {"memory_limit": "2GB", "temp_directory": f"{folder}/spill"}
                with duckdb.connect(config=settings) as peer:
                    (auc,) = peer.execute(AUC_BY_RANK, [f"{folder}/lake/*.parquet"]).fetchone()
                ratio = (time.perf_counter() - start) / seconds
                error = abs(run["result"]["models"][0]["metrics"]["roc_auc"]["value"] - auc)
                print(f"  {ratio:.2f}x as fast as DuckDB; the AUCs differ by {error:.0e}", flush=True)
                is_met &= ratio >= AGAINST_DUCKDB and error < 1e-9
    return is_met


def on_dask(folder, millions):
    fill(folder / "lake", millions)
    with servers.DaskCluster(folder) as cluster:
        cluster.start_scheduler()
        with serving(folder, dask_scheduler=cluster.address) as api:
            workers, times = [], []
            for _ in range(2):
                workers.append(cluster.start_worker())
                evaluated(api, "", folder / "scratch")  # in which the worker joins and starts its child
                times.append(evaluated(api, "", folder / "scratch", workers)[1])
    print(f"{millions}M rows: {times[0]:.1f} s on one worker, {times[1]:.1f} s on two: {times[0] / times[1]:.2f}x")
    return times[0] / times[1] >= TWO_WORKERS


def in_little_memory(folder, n=20_000_000, memory_mb=300):
    rng, is_met = np.random.default_rng(0), True
    scores, shares = rng.random(n), rng.dirichlet(np.ones(4), n).T
    rows = pl.DataFrame({"label": rng.random(n) < scores, "score": scores, "tied": scores * (scores > 0.5)})
    rows = rows.with_columns(
        w=rng.lognormal(size=n), k=rng.integers(4, size=n), **dict(zip("abcd", shares, strict=True))
    )
    rows = rows.with_columns(site=pl.format("a site's long name, {}", pl.col("k")))
    rows.sort("label", "score").write_parquet(folder / "lake/sorted.parquet")
    pq.write_table(rows.to_arrow(), folder / "lake/one.parquet", row_group_size=n)
    pair = {"labels": "label", "weights": "w", "models": [{"scores": "score"}, {"scores": "tied"}]}
    cases = {
        "sorted by class and score": ("sorted.parquet", PLAIN),
        "most parts left empty": ("sorted.parquet", PLAIN | {"where": {"score": {"from": 0.9}}}),
        "one row group": ("one.parquet", PLAIN),
        "half of the scores tied": ("one.parquet", PLAIN | {"scores": "tied", "weights": "w", "max_fpr": 0.1}),
        "two weighted models, sliced": ("one.parquet", pair | {"slices": {"site": "site"}}),
        "four classes": ("one.parquet", {"labels": "k", "class_scores": [*"abcd"]}),
        "regression": ("one.parquet", {"labels": "w", "predictions": "score"}),
    }
    for name, (path, request) in cases.items():
        with serving(folder, evaluation_memory_mb=memory_mb) as api:
            warm_up(api)
            _, seconds, most_mb, most_gb = evaluated(api, path, folder / "scratch", request=request)
        print(f"{name}: {most_mb:.0f} MB, {seconds:.0f} s, {most_gb * 1e9 / n:.0f} bytes of scratch a row", flush=True)
        is_met &= most_mb <= memory_mb
    return is_met


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[1:] if each.isdigit()] or [200]
    with tempfile.TemporaryDirectory() as name:
        ((top := Path(name)) / "lake").mkdir()
        if "--memory" in sys.argv:
            sys.exit(not in_little_memory(top))
        sys.exit(not (on_dask(top, sizes[0]) if "--dask" in sys.argv else on_one_machine(top, sizes)))
