"""evalserve against its peers, timed in turn in one run, with fresh data in every round.

    python -m benchmarks.speed [CASE ...]

A figure is the median over the rounds, after one that warms up. HTTP cases include the transfer and storing the run.
"""

import io
import json
import operator
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import rapidstats
from scipy.special import expit, softmax
from sklearn import datasets, metrics, model_selection
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evalserve
from benchmarks.peer_service import seven_calls
from evalserve_service.runs.processes.allocator import keep_freed_memory
from harness import servers
from harness.engine import evaluate

MILLION = 10**6
COLUMNS = {"labels": "label", "scores": "score"}
EIGHT_SCORERS = [
    *("accuracy", "balanced_accuracy", "f1", "matthews_corrcoef"),
    *("roc_auc", "average_precision", "neg_brier_score", "neg_log_loss"),
]
OF_CLASSES = [
    *(metrics.confusion_matrix, metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.recall_score),
    *(metrics.precision_score, metrics.f1_score, metrics.matthews_corrcoef, metrics.cohen_kappa_score),
    metrics.class_likelihood_ratios,
]
FIVE_CALLS = [
    *(metrics.roc_curve, metrics.roc_auc_score, metrics.average_precision_score),
    *(metrics.brier_score_loss, metrics.log_loss),
]


def scored(n, seed):
    rng = np.random.default_rng(seed)
    scores = expit(rng.normal(-1.2, 1.3, n))
    return pl.DataFrame({"label": rng.binomial(1, scores), "score": scores})


def arrays(table):
    return table["label"].to_numpy(), table["score"].to_numpy()


def parquet(table):
    table.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def succeed(client, route, headers=(), **content):
    answer = client.post(f"/v1/{route}", headers={"Prefer": "wait=300", **dict(headers)}, timeout=300, **content)
    assert answer.status_code == 201, answer.text[:500]
    assert b'"status":"failed"' not in answer.content[:200], answer.text[:500]
    return answer


def as_json(client, table, **options):
    body = json.dumps({"labels": table["label"].to_list(), "scores": table["score"].to_list(), **options})
    return partial(succeed, client, "evaluations", {"Content-Type": "application/json"}, content=body.encode())


def as_file(client, table, request=COLUMNS):
    form = {"files": {"file": ("scores.parquet", parquet(table))}, "data": {"request": json.dumps(request)}}
    return partial(succeed, client, "evaluations/file", **form)


def small(api, peer, seed, n=1000):
    table = scored(n, seed)
    return as_json(api, table), {"the plain service": [as_json(peer, table)]}


def library(api, peer, seed):
    """The full report, against the same metrics and curves without intervals, as far as scikit-learn has them."""
    labels, scores = arrays(scored(1000, seed))

    def same_metrics():
        called = scores >= 0.5
        for call in OF_CLASSES:
            call(labels, called)
        for call in (*FIVE_CALLS, metrics.precision_recall_curve, partial(calibration_curve, n_bins=10)):
            call(labels, scores)

    return partial(evalserve.evaluate, labels, scores), {"scikit-learn's same metrics": [same_metrics]}


def first_run(api, peer, seed):
    """A new process with no compiled loop in its cache."""

    def python(code):
        with tempfile.TemporaryDirectory() as cache:
            rows = "y, p = [0, 1] * 500, [i / 1000 for i in range(1000)]"
            subprocess.run(
                [sys.executable, "-c", f"{rows}; {code}"], check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache}
            )

    theirs = partial(python, "from sklearn.metrics import roc_auc_score; roc_auc_score(y, p)")
    return partial(python, "import evalserve; evalserve.evaluate(y, p)"), {"scikit-learn's roc_auc_score": [theirs]}


def million_json(api, peer, seed):
    return small(api, peer, seed, MILLION)


def million_parquet(api, peer, seed):
    table = scored(MILLION, seed)
    return as_file(api, table), {"the plain service, given JSON": [as_json(peer, table)]}


def bootstrap(api, _, seed):
    table = scored(100_000, seed)
    labels, scores = arrays(table)
    auc_alone = partial(rapidstats.Bootstrap(1000, seed=seed).roc_auc, labels == 1, scores)
    return as_json(api, table, bootstrap=1000, seed=seed), {"rapidstats, AUC alone": [auc_alone]}


def cross_validation(api, _, seed):
    request = {"dataset": "breast_cancer", "target": "target", "positive_label": "malignant", "seed": seed}
    request |= {"models": [{"type": "logistic_regression"}], "cv": {"folds": 10, "repeats": 5}}
    theirs = partial(
        model_selection.cross_validate,
        make_pipeline(StandardScaler(), LogisticRegression()),
        *datasets.load_breast_cancer(return_X_y=True),
        cv=model_selection.RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=seed),
        scoring=EIGHT_SCORERS,
        return_train_score=True,
    )
    peers = {"cross_validate at its best n_jobs": [partial(theirs, n_jobs=jobs) for jobs in (1, -1)]}
    return partial(succeed, api, "cross-validations", json=request), peers


def knn_sweep(api, _, seed):
    features, target = datasets.make_classification(3000, 20, n_informative=8, random_state=seed)
    file = "features.parquet", parquet(pl.DataFrame(features).with_columns(target=target))
    neighbours = list(range(30, 0, -1))
    request = {"dataset": succeed(api, "datasets", files={"file": file}).json()["id"], "target": "target"}
    request |= {"model": {"type": "knn", "scale": "none"}, "param": "n_neighbors", "values": neighbours}
    sweep = {"param_name": "n_neighbors", "param_range": neighbours, "scoring": "roc_auc", "n_jobs": -1}
    theirs = partial(model_selection.validation_curve, KNeighborsClassifier(), features, target, **sweep)
    return partial(succeed, api, "validation-curves", json=request), {"validation_curve on all cores": [theirs]}


def in_process(_, __, seed):
    table = scored(MILLION, seed)
    labels, scores = arrays(table)
    positive, theirs = labels == 1, rapidstats.metrics

    def four_calls():
        for metric in (theirs.roc_auc, theirs.average_precision, theirs.brier_loss):
            metric(positive, scores)
        theirs.confusion_matrix(positive, scores >= 0.5)

    return lambda: evaluate(table.to_dict(), COLUMNS), {
        "scikit-learn's seven calls": [partial(seven_calls, labels, scores)],
        "rapidstats' four calls": [four_calls],
        "one np.sort": [partial(np.sort, scores)],
    }


def stored(api, table, request):
    dataset = succeed(api, "datasets", files={"file": ("scores.parquet", parquet(table))}).json()["id"]
    return partial(succeed, api, f"datasets/{dataset}/evaluations", json=request)


def weighted_pair(api, _, seed):
    rng, table = np.random.default_rng(seed + 1), scored(MILLION, seed)
    labels, scores = arrays(table)
    old, weights = scores * rng.uniform(0.5, 1, MILLION), rng.gamma(4, size=MILLION)
    request = {"labels": "label", "weights": "weight", "models": [{"scores": "score"}, {"scores": "old"}]}

    def five_calls_each():
        for metric, model in product(FIVE_CALLS, (scores, old)):
            metric(labels, model, sample_weight=weights)

    return stored(api, table.with_columns(old=old, weight=weights), request), {"scikit-learn": [five_calls_each]}


def ten_slices(api, _, seed):
    table = scored(MILLION, seed).with_columns(region=np.random.default_rng(seed).integers(10, size=MILLION))
    return stored(api, table, COLUMNS | {"slices": {"region": "region"}}), {"no slices": [stored(api, table, COLUMNS)]}


def many_classes(api, _, seed, n=20_000, n_classes=500):
    rng = np.random.default_rng(seed)
    is_actual = (labels := rng.permutation(n) % n_classes)[:, None] == np.arange(n_classes)
    scores = softmax(rng.gumbel(size=is_actual.shape) + 5 * is_actual, axis=1)
    request = {"labels": "label", "class_scores": (table := pl.DataFrame(scores)).columns}

    def four_calls():
        for metric in (metrics.roc_auc_score, metrics.average_precision_score):
            metric(is_actual, scores)
        metrics.log_loss(labels, scores)
        metrics.precision_recall_fscore_support(labels, scores.argmax(1), zero_division=0)

    return stored(api, table.with_columns(label=labels), request), {"scikit-learn": [four_calls]}


def thousand_classes(api, peer, seed):
    return many_classes(api, peer, seed, 50_000, 1000)


def eight_clients(api, peer, seed):
    def crowd(client, n_callers):
        calls = [as_json(client, scored(1000, [seed, number])) for number in range(160)]

        def send_all():
            with ThreadPoolExecutor(n_callers) as callers:
                list(callers.map(operator.call, calls))

        return send_all

    return crowd(api, 8), {"the plain service": [crowd(peer, 8)], "one client": [crowd(api, 1)]}


def ten_million(api, _, seed):
    return as_file(api, scored(10 * MILLION, seed)), {"one million rows": [as_file(api, scored(MILLION, seed))]}


ROUNDS = {
    small: 200,
    million_json: 5,
    library: 200,
    first_run: 3,
    million_parquet: 5,
    bootstrap: 2,
    cross_validation: 5,
    knn_sweep: 3,
    in_process: 5,
    weighted_pair: 5,
    ten_slices: 5,
    many_classes: 2,
    thousand_classes: 1,
    eight_clients: 4,
    ten_million: 3,
}


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def race(case, api, peer):
    rounds = []
    for seed in range(ROUNDS[case] + 1):
        ours, peers = case(api, peer, seed)
        rounds.append([seconds(ours), *(min(map(seconds, calls)) for calls in peers.values())])
    ours, *theirs = 1000 * np.median(rounds[1:], axis=0)
    for name, time_taken in zip(peers, theirs, strict=True):
        print(f"| {case.__name__} | {ours:,.1f} | {name} | {time_taken:,.1f} | {time_taken / ours:.3g} |", flush=True)


def resident_bytes(server):
    total = 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def watch_memory(name, table, request):
    """The peak of a fresh server and its children over their idle size."""
    with tempfile.TemporaryDirectory() as folder, servers.serve(folder) as api:
        succeed(api, "cross-validations", json={"dataset": "iris", "target": "target", "models": [{"type": "lda"}]})
        call, server, done = as_file(api, table, request), psutil.Process(api.process.pid), threading.Event()
        sizes = [resident_bytes(server)]

        def watch():
            while not done.wait(0.02):
                sizes.append(resident_bytes(server))

        threading.Thread(target=watch, daemon=True).start()
        taken = seconds(call)
        done.set()
        print(f"{name}: {taken:.1f} s, {(max(sizes) - sizes[0]) / 1e9:.2f} GB over idle", flush=True)


def memory():
    watch_memory("Ten million rows", scored(10 * MILLION, 0), COLUMNS)
    noise = np.random.default_rng(1).uniform(0.5, 1, 20 * MILLION)
    request = {"labels": "label", "models": [{"name": name, "scores": name} for name in ("score", "old")]}
    request["gates"] = [{"metric": "roc_auc", "versus": "old", "at_least": 0}]
    table = scored(20 * MILLION, 0).with_columns(old=pl.col("score") * noise)
    watch_memory("Twenty million rows, two models and a gate", table, request)


def main(names):
    keep_freed_memory()  # as the service does; the peers in this process gain from it too
    with ExitStack() as stack:
        folder, port = stack.enter_context(tempfile.TemporaryDirectory()), servers.free_port()
        command = "uvicorn", "benchmarks.peer_service:app", "--port", port
        stack.enter_context(servers.Process(folder, *command, PYTHONPATH=Path(__file__).parents[1]))
        api, peer = stack.enter_context(servers.serve(folder)), stack.enter_context(servers.client_of(port))
        servers.eventually(lambda: servers.is_ready(peer))
        print("| Case | evalserve, ms | Peer | Peer, ms | Ratio |\n|---|---|---|---|---|")
        for case in ROUNDS:
            if case.__name__ in names or not names:
                race(case, api, peer)
    if "memory" in names or not names:
        memory()


if __name__ == "__main__":
    main(sys.argv[1:])
