"""The named tasks' metrics against scikit-learn, trec_eval, SciPy, and the mean over all orders of ties."""

from itertools import permutations

import numpy as np
import pytest
import pytrec_eval
from scipy import stats
from sklearn import metrics as sk

from evalserve_service.statistics.catalogue import METRICS
from evalserve_service.tasks.catalogue import TASKS
from harness import task_cases as cases
from tests.evaluation.calls import codes, evaluate, values

seeds = pytest.mark.parametrize("seed", range(4))


def assert_covers(task, expected):
    own = {metric.name for metric in METRICS if issubclass(TASKS[task].predictions, metric.predictions)}
    assert {name.partition("@")[0] for name in expected} == own


@seeds
@pytest.mark.parametrize("weighted", [False, True])
def test_multilabel(seed, weighted):
    rng = np.random.default_rng(seed)
    truth, (model, _), _ = cases.multilabel(150, rng, shares=(0.9, 0.5, 0.3, 0.12))
    labels, scores = truth["labels"], model["class_scores"].round(1 if seed % 2 else 12)
    called, weights = scores >= 0.4, {"sample_weight": rng.integers(0, 4, 150) if weighted else None}
    counts = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
    areas = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
    expected = {
        "subset_accuracy": sk.accuracy_score(labels, called, **weights),
        "hamming_loss": sk.hamming_loss(labels, called, **weights),
        "f1_samples": sk.f1_score(labels, called, average="samples", zero_division=0, **weights),
        "label_ranking_average_precision": sk.label_ranking_average_precision_score(labels, scores, **weights),
    }
    for mean in ("micro", "macro"):
        expected |= {f"{name}_{mean}": each(labels, called, average=mean, **weights) for name, each in counts.items()}
        expected |= {f"{name}_{mean}": each(labels, scores, average=mean, **weights) for name, each in areas.items()}
    found = evaluate(
        task="multilabel", labels=labels, class_scores=scores, threshold=0.4, weights=weights["sample_weight"]
    )
    assert_covers("multilabel", expected)
    assert values(found.models[0]) == pytest.approx(expected)
    per_class = found.models[0].per_class
    assert [each.metrics["f1"].value for each in per_class] == pytest.approx(
        sk.f1_score(labels, called, average=None, **weights)
    )
    assert [each.support for each in per_class] == pytest.approx(
        (weights["sample_weight"] if weighted else np.ones(150)) @ labels
    )


def test_a_label_that_no_row_has_counts_only_if_it_is_predicted():
    truth, (model, _), _ = cases.multilabel(200, np.random.default_rng(0))
    labels, scores = np.column_stack([truth["labels"], np.zeros(200)]), model["class_scores"]
    without = values(evaluate(task="multilabel", labels=truth["labels"], class_scores=scores).models[0])
    for score, share in ((0.1, 1), (0.9, 4 / 5)):
        result = evaluate(task="multilabel", labels=labels, class_scores=np.column_stack([scores, np.full(200, score)]))
        found = values(result.models[0])
        assert found["f1_macro"] == pytest.approx(without["f1_macro"] * share)
        assert [found[f"{name}_macro"] for name in ("roc_auc", "average_precision")] == pytest.approx(
            [without[f"{name}_macro"] for name in ("roc_auc", "average_precision")]
        )
        assert ("undefined_class_metric" in codes(result)) == (share < 1)
        assert result.models[0].per_class[4].metrics["roc_auc"].value is None


def trec_eval(queries, gains, scores, cut):
    judged, ranked = {}, {}
    for item, (query, gain, score) in enumerate(zip(map(str, queries), gains, scores, strict=True)):
        judged.setdefault(query, {})[str(item)] = int(gain)
        ranked.setdefault(query, {}).update({} if score is None else {str(item): float(score)})
    names = {"ndcg": "ndcg_cut", "precision": "P", "recall": "recall", "hit_rate": "success"}
    names = {f"{ours}@{cut}": f"{theirs}.{cut}" for ours, theirs in names.items()} | {"mrr": "recip_rank", "map": "map"}
    judged = {query: own for query, own in judged.items() if any(own.values())}
    found = pytrec_eval.RelevanceEvaluator(judged, set(names.values())).evaluate(
        {q: own for q, own in ranked.items() if own}
    )
    return {
        ours: sum(one[theirs.replace(".", "_")] for one in found.values()) / len(judged)
        for ours, theirs in names.items()
    }


@pytest.mark.parametrize("cut", [1, 3, 10, 100])
def test_ranking(cut):
    truth, (model, _), queries = cases.ranking(80, rng := np.random.default_rng(cut))
    is_retrieved = (rng.random(len(queries)) < 0.8) & (queries != 0)
    scores, order = (
        np.where(is_retrieved, model["scores"].astype(np.float32).astype(float), None),
        rng.permutation(len(queries)),
    )
    expected = trec_eval(queries, truth["labels"], scores, cut)
    expected[f"ndcg_exp@{cut}"] = trec_eval(queries, 2 ** truth["labels"] - 1, scores, cut)[f"ndcg@{cut}"]
    rows = {"queries": queries[order], "labels": truth["labels"][order], "scores": scores[order]}
    found = evaluate(task="ranking", metrics=list(expected), **rows)
    assert_covers("ranking", expected)
    assert values(found.models[0]) == pytest.approx(expected)
    assert found.n_units == len(set(queries[truth["labels"] > 0]))
    curve = found.models[0].curves.by_k
    assert curve.ndcg[curve.k.index(min(cut, max(curve.k)))] == pytest.approx(expected[f"ndcg@{cut}"])


@pytest.mark.parametrize("seed", range(12))
def test_tied_items_give_the_mean_over_their_orders(seed):
    rng = np.random.default_rng(seed)
    gains, scores, cut = np.append(rng.choice([0, 0, 1, 3], 5), 2), rng.integers(0, 1 + seed % 3, 6), 1 + seed % 4
    orders = list(permutations(range(6)))
    untied = np.concatenate([scores + np.array(order) / 8 for order in orders])
    expected = trec_eval(np.repeat(np.arange(len(orders)), 6), np.tile(gains, len(orders)), untied, cut)
    found = evaluate(task="ranking", queries=["q"] * 6, labels=gains, scores=scores, metrics=list(expected))
    assert values(found.models[0]) == pytest.approx(expected)


@seeds
def test_quantile_forecasts(seed):
    truth, (model, _), _ = cases.quantile(300, rng := np.random.default_rng(seed))
    actual, forecasts = (each.round(0 if seed % 2 else 12) for each in (truth["labels"], model["quantile_predictions"]))
    weights, order = rng.uniform(0.5, 2, 300) if seed > 1 else None, rng.permutation(5)
    expected = {
        f"pinball@{level}": sk.mean_pinball_loss(actual, forecasts[:, place], alpha=level, sample_weight=weights)
        for place, level in enumerate(cases.LEVELS)
    }
    expected["pinball"] = np.mean(list(expected.values()))
    for share, (low, high) in ((0.9, forecasts.T[[0, 4]]), (0.5, forecasts.T[[1, 3]])):
        expected[f"coverage@{share}"] = np.average((low <= actual) & (actual <= high), weights=weights)
        expected[f"width@{share}"] = np.average(high - low, weights=weights)
    shuffled = {"quantiles": np.array(cases.LEVELS)[order], "quantile_predictions": forecasts[:, order]}
    found = evaluate(task="quantile", labels=actual, weights=weights, **shuffled)
    assert_covers("quantile", expected)
    assert values(found.models[0]) == pytest.approx(expected)
    assert seed % 2 or not codes(found)
    assert found.models[0].curves.by_level.observed == pytest.approx(
        np.average(actual[:, None] <= forecasts, 0, weights)
    )


def test_crossing_quantiles_are_warned_of():
    found = evaluate(task="quantile", labels=[1, 2], quantiles=[0.1, 0.9], quantile_predictions=[[0, 3], [3, 1]])
    assert "quantiles_cross" in codes(found)
    assert (values(found.models[0])["coverage@0.8"], values(found.models[0])["width@0.8"]) == (0.5, 1.5)


@seeds
def test_grades(seed):
    request, _ = cases.request_for("per_row", 400, seed)
    a, b = (model["scores"] for model in request["models"])
    found = evaluate(**request, metrics=["mean", "quantile@0.9", "quantile@0.5"])
    expected = {"mean": a.mean(), "quantile@0.9": np.quantile(a, 0.9), "quantile@0.5": np.median(a)}
    assert_covers("per_row", [*expected, "pass", "pass_all"])  # test_answers has those two
    assert values(found.models[0]) == pytest.approx(expected)
    assert found.models[0].metrics["mean"].std_error == pytest.approx(stats.sem(a))
    assert found.models[0].metrics["quantile@0.9"].ci == pytest.approx(
        stats.quantile_test(a, p=0.9).confidence_interval(), abs=0.15
    )
    pair = found.comparisons[0]
    assert (pair.test, pair.p_value) == ("paired_t", pytest.approx(stats.ttest_rel(a, b).pvalue))
    assert (pair.differences.above, sum(pair.differences.counts)) == ((a > b).sum(), 400)


def test_pass_or_fail_gets_wilson_and_mcnemar():
    request, _ = cases.request_for("per_row", 300)
    graded, b = (model["scores"] for model in request["models"])
    a, b = graded > 0, b > 0.3
    found = evaluate(task="per_row", models=[{"scores": each} for each in (a, b, graded)])
    assert found.models[0].metrics["mean"].ci == pytest.approx(
        stats.binomtest(a.sum(), 300).proportion_ci(method="wilson")
    )
    assert [(pair.test, pair.p_value) for pair in found.comparisons[:2]] == [
        ("mcnemar", pytest.approx(stats.binomtest((a > b).sum(), (a != b).sum()).pvalue)),
        ("paired_t", pytest.approx(stats.ttest_rel(1.0 * a, graded).pvalue)),
    ]


@pytest.mark.parametrize("is_binary", [False, True])
def test_samples_of_one_question_do_not_narrow_the_interval(is_binary):
    grades = np.random.default_rng(0).random(400).round(0 if is_binary else 9)
    once, often = (evaluate(task="per_row", scores=grades.repeat(k), groups=np.arange(400).repeat(k)) for k in (1, 8))
    assert often.models[0].metrics["mean"].ci == pytest.approx(once.models[0].metrics["mean"].ci, abs=1e-3)


def test_no_interval_for_a_quantile_beyond_the_rows():
    metric = (
        evaluate(task="per_row", scores=np.arange(100), metrics=["quantile@0.99"]).models[0].metrics["quantile@0.99"]
    )
    assert (metric.value, metric.ci) == (pytest.approx(98.01), None)
