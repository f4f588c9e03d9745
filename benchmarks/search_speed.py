"""A TREC run of 7,000 queries by 1,000 items, from its file to nDCG@10, MAP and MRR, beside pytrec_eval.

python -m benchmarks.search_speed
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytrec_eval

import evalserve
from evalserve_client import Client
from harness import servers

QUERIES, ITEMS = 7000, 1000
REQUEST = {"task": "ranking", "queries": "query", "labels": "relevance", "scores": "score"}


def write_files(folder):
    rng, n = np.random.default_rng(0), QUERIES * ITEMS
    items = (np.tile(np.arange(ITEMS), QUERIES) * 8000 + rng.integers(0, 8000, n)).astype(np.int64)
    run = pl.DataFrame({"query": np.arange(n) // ITEMS, "q0": "Q0", "item": items, "rank": np.arange(n) % ITEMS + 1})
    run = run.with_columns(score=(30 - pl.col("rank") / 50 + rng.random(n) / 100).round(6), system=pl.lit("bm25"))
    run.write_csv(folder / "run.txt", separator=" ", include_header=False)
    judged = run.filter((pl.col("rank") == 7) | (pl.Series(rng.random(n)) < 0.5 / pl.col("rank")))
    judged = judged.select("query", pl.lit(0), "item", relevance=rng.integers(1, 4, judged.height))
    judged.write_csv(folder / "qrels.txt", separator=" ", include_header=False)


def peer(folder):
    with (folder / "qrels.txt").open() as qrels, (folder / "run.txt").open() as run:
        evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"ndcg_cut_10", "map", "recip_rank"})
        return np.mean([each["map"] for each in evaluator.evaluate(pytrec_eval.parse_run(run)).values()])


def ours(caller, folder):
    join = {"dataset": folder / "qrels.txt", "on": ["query", "item"]}
    result = caller.evaluate(data=folder / "run.txt", join=join, metrics=["ndcg@10", "map", "mrr"], **REQUEST)
    return result.metric("map").value


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as name, servers.serve(folder := Path(name)) as api:
        write_files(folder)
        expected, seconds = timed(peer, folder)
        for way, caller in {"the library": evalserve, "the service": Client(str(api.base_url))}.items():
            value, own = min((timed(ours, caller, folder) for _ in range(2)), key=lambda each: each[1])
            np.testing.assert_allclose(value, expected)
            print(f"{way}: {own:.1f} s, {own / seconds:.2f} of pytrec_eval's {seconds:.1f} s")


if __name__ == "__main__":
    main()
