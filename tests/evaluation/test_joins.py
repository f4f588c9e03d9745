"""Labels and outputs from two tables."""

import numpy as np
import pytest
from sklearn import metrics

from tests.evaluation.calls import calibrated, evaluate, file_refusal, from_file, values

Y, P = calibrated(300)
IDS = np.arange(300)
LOG, LABELS = {"id": IDS[:270], "p": P[:270]}, {"id": IDS, "y": Y, "site": ["a", "b"] * 150}


def request(**join):
    return {"labels": "y", "scores": "p", "threshold": 0.5, "join": {"dataset": "other", "on": "id", **join}}


def test_labels_without_a_prediction_are_rows_without_output():
    low = evaluate(labels=Y[:270], scores=P[:270]).models[0].metrics["accuracy"].ci[0]
    gates = [{"metric": "accuracy", "at_least": low - 0.01}]
    for first, second, fields in ((LOG, LABELS, {}), (LABELS, LOG, {"on_missing": "drop"})):
        result = from_file(first, second, **request(), **fields, gates=gates)
        assert (result.n, result.n_dropped, result.verdict) == (270, 30, "inconclusive")
    result = from_file(LOG, LABELS, **request(how="left"), gates=gates)
    assert (result.n_dropped, result.verdict) == (0, "pass")


def test_where_applies_to_the_labels_without_a_prediction():
    result = from_file(LOG, LABELS, **request(), where={"site": ["a"]})
    assert (result.n, result.n_dropped) == (135, 15)


def test_fill_gives_a_label_to_the_rows_that_are_not_listed():
    frauds = {"id": IDS[Y == 1], "y": Y[Y == 1]}
    assert file_refusal({"id": IDS, "p": P}, frauds, **request(), on_missing="drop").pointer == "/join/fill"
    result = from_file({"id": IDS, "p": P}, frauds, **request(fill={"y": 0}))
    assert values(result.models[0])["roc_auc"] == pytest.approx(metrics.roc_auc_score(Y, P))


def test_rows_that_share_a_key_are_one_group():
    log = {"id": np.repeat(IDS, 3), "p": np.repeat(P, 3), "own": np.arange(900)}
    expected = evaluate(labels=np.repeat(Y, 3), scores=log["p"], groups=log["id"]).models[0].metrics["roc_auc"]
    assert from_file(log, LABELS, **request()).models[0].metrics["roc_auc"].ci == pytest.approx(expected.ci)
    assert from_file(log, LABELS, **request(), groups="own").n_units == 900


def test_keys_3_1_and_3_10_do_not_match():
    result = from_file(b"id,p\n3.1,0.9\n3.10,0.1\n", b"id,y\n3.10,0\n3.1,1\n", **request())
    assert values(result.models[0])["accuracy"] == 1


def searched(seed):
    """A run and its judgements. Some judged queries have no results, and some queries no judgements."""
    rng = np.random.default_rng(seed)
    run = {(query, item): rng.random() for query in range(2, 25) for item in rng.choice(30, 8, replace=False)}
    judged = {(query, item): rng.integers(0, 3) for query in range(22) for item in rng.choice(30, 12, replace=False)}
    return run, judged


def as_table(rows, name):
    return {"query": [key[0] for key in rows], "item": [key[1] for key in rows], name: list(rows.values())}


def by_definition(run, judged):
    found = []
    for query in {query for (query, _), grade in judged.items() if grade}:
        grades = [judged.get(key, 0) for key in sorted(run, key=run.get, reverse=True) if key[0] == query]
        best = sorted((grade for key, grade in judged.items() if key[0] == query and grade), reverse=True)
        hits = [rank for rank, grade in enumerate(grades, 1) if grade]
        gain, ideal = (sum(grade / np.log2(rank + 2) for rank, grade in enumerate(each)) for each in (grades, best))
        precisions = sum(count / rank for count, rank in enumerate(hits, 1))
        found.append([precisions / len(best), 1 / hits[0] if hits else 0, gain / ideal, len(hits) / len(best)])
    return dict(zip(["map", "mrr", "ndcg@20", "recall@10"], np.mean(found, 0), strict=True))


SEARCH = {
    "task": "ranking",
    "labels": "grade",
    "scores": "score",
    "queries": "query",
    "join": {"dataset": "x", "on": ["query", "item"]},
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", [1, -1])
def test_a_search_run_meets_its_judgements_from_either_side(seed, order):
    run, judged = searched(seed)
    expected = by_definition(run, judged)
    tables = [as_table(run, "score"), as_table(judged, "grade")][::order]
    assert values(from_file(*tables, **SEARCH, metrics=list(expected)).models[0]) == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, -1])
def test_an_item_twice_in_a_query_is_refused(order):
    run, judged = searched(0)
    twice = {name: [*column, column[0]] for name, column in as_table(run, "score").items()}
    assert "more than once" in file_refusal(*[twice, as_table(judged, "grade")][::order], **SEARCH).detail
