"""Search runs from TREC's files, against trec_eval."""

import json
from itertools import permutations

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from scipy import stats
from sklearn.metrics import ndcg_score

import evalserve
from evalserve_client._command import main
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.reading import read_table

RNG = np.random.default_rng(0)
ITEMS = ["007", "7", "1e5", "100000", *map(str, range(200, 260))]
JUDGED = {
    f"{q:03}": {str(d): int(RNG.integers(i == 0, 4)) for i, d in enumerate(RNG.choice(ITEMS, 15, False))}
    for q in range(40)
}
RANKING = {"task": "ranking", "queries": "query", "labels": "relevance", "scores": "score"}
NAMES = {"ndcg@10": "ndcg_cut_10", "map": "map", "map@10": "map_cut_10", "mrr@10": "recip_rank"}


def search(skill, skipped):
    return {
        query: {
            str(d): skill * JUDGED[query].get(d, 0) + RNG.normal()
            for d in RNG.choice(ITEMS, RNG.integers(20, 40), False)
        }
        for query in list(JUDGED)[skipped:]
    }


def as_run(found, between=" "):
    lines = ([q, "Q0", d, str(rank), repr(s), "mine"] for q in found for rank, (d, s) in enumerate(found[q].items(), 1))
    return "".join(between.join(line) + "\n" for line in lines)


QRELS = "".join(f"{query} 0 {item} {grade}\n" for query in JUDGED for item, grade in JUDGED[query].items())


def trec_eval(found, name):
    """For each judged query, as with -c. Its reciprocal rank is cut by cutting the run."""
    if name == "recip_rank":
        found = {query: dict(sorted(items.items(), key=lambda each: -each[1])[:10]) for query, items in found.items()}
    values = pytrec_eval.RelevanceEvaluator(JUDGED, {name.removesuffix("_10")}).evaluate(found)
    return [values.get(query, {name: 0})[name] for query in JUDGED]


def test_two_runs_equal_trec_eval_and_have_a_paired_test(tmp_path, sqlite_api, capsys):
    old, new = search(0.2, 2), search(1, 0)
    files = {"old.run": as_run(old, "\t"), "new.run": as_run(new), "qrels.txt": QRELS}
    old_file, new_file, qrels = [(path := tmp_path / name, path.write_text(text))[0] for name, text in files.items()]
    join = {"dataset": qrels, "on": ["query", "item"]}
    result = evalserve.compare(old_file, new_file, **RANKING, join=join, metrics=list(NAMES), margin=0)
    assert (result.verdict, len(result.result["comparisons"])) == ("pass", 4)
    for pair in result.result["comparisons"]:
        expected = [trec_eval(each, NAMES[pair["metric"]]) for each in (new, old)]
        assert [result.metric(pair["metric"], name).value for name in ("new", "old")] == pytest.approx(
            np.mean(expected, 1)
        )
        assert pair["p_value"] == pytest.approx(stats.ttest_rel(*expected).pvalue)
    flags = ["--request", json.dumps(RANKING), "--url", str(sqlite_api.base_url), "--json", "--margin", "0"]
    assert (
        main(
            [
                "compare",
                str(old_file),
                str(new_file),
                *flags,
                "--join",
                str(qrels),
                "--on",
                "query",
                "item",
                "--metrics",
                *NAMES,
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["result"] == result.result


def test_runs_with_their_own_judgements_keep_their_own_values():
    runs = [
        evalserve.evaluate(
            RNG.integers(0, 3, n) + (np.arange(n) < 20),
            RNG.random(n),
            task="ranking",
            queries=np.arange(n) % 20,
            name=f"of {n}",
        )
        for n in (200, 300)
    ]
    both = evalserve.evaluate(runs=runs)
    assert [both.model(each["name"])["metrics"] for each in runs] == [each.model()["metrics"] for each in runs]
    assert "judgements_differ" in [each["code"] for each in both.warnings]


@pytest.mark.parametrize("name", ["mrr@3", "map@3", "ndcg_exp@3"])
def test_a_tie_at_the_cut_gives_the_mean_over_its_orders(name):
    def value(scores):
        return (
            evalserve.evaluate([0, 2, 0, 1, 0, 3], scores, task="ranking", queries=[1] * 6, metrics=name)
            .metric(name)
            .value
        )

    orders = [[9.1, *order, 0.1] for order in permutations([4.1, 3.1, 2.1, 1.1])]
    assert value([9.1, 4.1, 4.1, 4.1, 4.1, 0.1]) == pytest.approx(np.mean(list(map(value, orders))))
    if name == "ndcg_exp@3":
        assert value(orders[5]) == pytest.approx(ndcg_score([[0, 3, 0, 1, 0, 7]], [orders[5]], k=3))


def read(text, name="file.txt"):
    return read_table(text.encode(), name, ReadOptions(), Limits())[0]


@pytest.mark.parametrize(
    ("text", "name", "rows"),
    [
        ("1 0 007 1\r\n1 0 1e5 -1\r\n", "a", [("1", "007", 1), ("1", "1e5", -1)]),
        ("\ufeff01  Q0  7   2 \n\n02\t0\t8\t0", "a", [("01", "7", 2), ("02", "8", 0)]),
        ("1 4.5 abc 2\n1 0.5 def 0\n", "qrels-covid.txt", [("1", "abc", 2), ("1", "def", 0)]),
        ('1 Q0 "a 1 2.5 x\n1 Q0 NA 2 -1e-3 x\n', "a", [("1", '"a', 1, 2.5, "x"), ("1", "NA", 2, -0.001, "x")]),
        ('{"01": {"007": 1, "7": 0}, "1": {"8": 2}}', "a", [("01", "007", 1), ("01", "7", 0), ("1", "8", 2)]),
    ],
)
def test_ids_stay_text(text, name, rows):
    assert read(text, name).rows() == rows


@pytest.mark.parametrize("text", [as_run(search(1, 0))[:-12], QRELS[:-4]])
def test_a_file_that_is_cut_off_is_refused(text):
    with pytest.raises(InvalidRequest, match=r"TREC file is damaged, cut short"):
        read(text)


def of_items(queries, items):
    rows = [(f"q{query}", f"d{item}", 0.9**item, ("en", "de")[query % 2]) for query in range(queries) for item in items]
    return pl.DataFrame(rows, ["query", "item", "score", "lang"], orient="row")


FOUR_RELEVANT = of_items(400, range(4)).select("query", "item", relevance=1)


def recall(run, judgements=FOUR_RELEVANT, how="full", **fields):
    join = {"dataset": judgements, "on": ["query", "item"], "how": how}
    return evalserve.evaluate(data=run, join=join, metrics=["recall@10", "mrr"], **RANKING, **fields)


def test_a_left_join_leaves_out_whole_queries_and_no_item():
    run = of_items(200, [0, 7, 8]).with_columns(-pl.col("score"))
    for tables, share in (((run, FOUR_RELEVANT), 1), ((FOUR_RELEVANT, run), 0.5)):
        result = recall(*tables, how="left")
        assert [result.metric(name).value for name in ("recall@10", "mrr")] == pytest.approx([share / 4, share / 3])


@pytest.mark.parametrize(("answered", "verdict"), [(200, "inconclusive"), (398, "pass")])
def test_queries_without_results_count_against_a_gate_on_any_slice(answered, verdict):
    gate = {"metric": "recall@10", "at_least": 0.9, "slice": {"by": "lang", "value": "en"}}
    assert recall(of_items(answered, range(4)), slices={"lang": "lang"}, gates=[gate]).verdict == verdict


def test_weak_slices_are_found_by_a_column_of_the_run():
    run = of_items(400, range(4)).filter((pl.col("lang") == "en") | (pl.col("item") == "d0"))
    weak = recall(run, find_slices={"columns": ["lang"], "metric": "recall@10"}).model()["weak_slices"]
    assert [each["where"] for each in weak] == [{"lang": ["de"]}]


@pytest.mark.parametrize(("items", "verdict"), [(range(3), "inconclusive"), (range(4), "pass")])
def test_a_baseline_that_was_cut_short_makes_no_gate_pass(items, verdict):
    join = {"dataset": FOUR_RELEVANT, "on": ["query", "item"]}
    old, new = of_items(200, range(4)), of_items(400, items)
    turned = {"metric": "recall@10", "model": "old", "versus": "new", "at_most": 0.05}
    result = evalserve.compare(old, new, join=join, metrics=["recall@10"], margin=0.05, gates=[turned], **RANKING)
    assert [(each["value"] > 0, each["verdict"]) for each in result.result["gates"]] == [
        (False, verdict),
        (True, verdict),
    ]
