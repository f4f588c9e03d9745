"""A ranking and a multilabel report over HTTP from a stored dataset, beside their peers in process.

    python -m benchmarks.task_speed

Exits 1 if a target is missed.
"""

import io
import sys
import tempfile
import time

import numpy as np
import polars as pl
import pytrec_eval
from sklearn import metrics as sk

from harness import servers
from harness.runs import succeeded

MOST_GROWTH = 13


def best_seconds(work, rounds):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def ranking(n_queries):
    rng = np.random.default_rng(0)
    gains = rng.choice(4, (n_queries, 100), p=[0.7, 0.15, 0.1, 0.05])
    scores, names = rng.normal(gains / 2), [f"q{query}" for query in range(n_queries)]
    frame = pl.DataFrame({"q": np.repeat(names, 100), "y": gains.ravel(), "s": scores.ravel()})
    items = [f"d{item}" for item in range(100)]
    judged, ranked = (
        {name: dict(zip(items, row, strict=True)) for name, row in zip(names, each.tolist(), strict=True)}
        for each in (gains, scores)
    )

    def peer():
        measures = {"ndcg_cut.10", "P.10", "recall.10", "success.10", "recip_rank", "map"}
        pytrec_eval.RelevanceEvaluator(judged, measures).evaluate(ranked)

    return frame, {"task": "ranking", "queries": "q", "labels": "y", "scores": "s"}, peer


def multilabel(n):
    rng = np.random.default_rng(0)
    labels = (rng.random((n, 100)) < rng.uniform(0.02, 0.3, 100)).astype(np.int8)
    scores = 1 / (1 + np.exp(-rng.normal(2 * labels - 1.5)))
    request = {role: [f"{role}{i}" for i in range(100)] for role in ("labels", "class_scores")}
    frame = pl.DataFrame(labels, request["labels"]).hstack(pl.DataFrame(scores, request["class_scores"]))

    def peer():
        called = scores >= 0.5
        sk.accuracy_score(labels, called), sk.hamming_loss(labels, called)
        sk.f1_score(labels, called, average="samples", zero_division=0)
        sk.label_ranking_average_precision_score(labels, scores)
        for mean in ("micro", "macro"):
            sk.precision_recall_fscore_support(labels, called, average=mean)
            sk.roc_auc_score(labels, scores, average=mean), sk.average_precision_score(labels, scores, average=mean)

    return frame, {"task": "multilabel", **request}, peer


def over_http(api, frame, request):
    frame.write_parquet(file := io.BytesIO())
    dataset = api.post("/v1/datasets", files={"file": file.getvalue()}).raise_for_status().json()["id"]
    return best_seconds(lambda: succeeded(api, f"datasets/{dataset}/evaluations", request), 3)


def main():
    is_met = True
    with tempfile.TemporaryDirectory() as folder, servers.serve(folder) as api:
        for case, size, target in ((ranking, 10_000, 1), (multilabel, 100_000, 4)):
            frame, request, peer = case(size)
            ours, tenth = over_http(api, frame, request), over_http(api, *case(size // 10)[:2])
            theirs = best_seconds(peer, 3 if ours < 1 else 1)
            print(
                f"{case.__name__}: {theirs / ours:.1f}x ({ours:.2f} s against {theirs:.2f} s), target {target}x; ",
                end="",
            )
            print(f"{ours / tenth:.1f} times as long as a tenth of the rows")
            is_met &= theirs / ours >= target and ours / tenth <= MOST_GROWTH
    return is_met


if __name__ == "__main__":
    sys.exit(not main())
