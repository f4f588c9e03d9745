"""Graded answers: words, questions with several samples, and the logs that Inspect itself writes."""

import json
import subprocess
import sys
import zipfile
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import stats

import evalserve
from evalserve_client import Client
from evalserve_client._command import main
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.reading import read_table

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
GRADED = {"task": "per_row", "scores": "match", "queries": "id"}
_WRITE_LOGS = """
import shutil
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import generate, solver

@solver
def answer(wrong_every):
    async def solve(state, generate):
        number = int(state.sample_id)
        if (number, state.epoch) in ((wrong_every, 2), (wrong_every + 1, 1)):
            raise RuntimeError("The model timed out.")
        state = await generate(state)
        state.output.completion = "no" if (number + state.epoch) % wrong_every == 0 else "yes"
        return state
    return solve

def reply(*_):
    return ModelOutput.from_content("mockllm", "yes").model_copy(update={"usage": ModelUsage()})

samples = [Sample("Well?", target="yes", id=f"{n:03}", metadata={"topic": "ab"[n % 2]}) for n in range(30)]
for name, wrong_every in (("old.eval", 2), ("new.eval", 20), ("new.json", 20)):
    task = Task(samples, solver=answer(wrong_every), scorer=match(), epochs=3, fail_on_error=False)
    model = get_model("mockllm/model", custom_outputs=reply)
    (log,) = eval(task, model, log_format=name[4:], log_dir="logs", display="none", log_realtime=False)
    shutil.copy(log.location, name)
"""


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    subprocess.run([sys.executable, "-c", _WRITE_LOGS], cwd=folder, check=True, env={"HOME": str(folder)})
    return folder


def read(content, **limits):
    return read_table(content, "log", ReadOptions(), Limits(**limits))[0]


def test_both_kinds_of_log_give_a_row_for_each_sample_and_epoch(logs):
    expected = [
        (f"{n:03}", epoch, None if (n, epoch) in ((20, 2), (21, 1)) else "CI"[(n + epoch) % 20 == 0], "ab"[n % 2])
        for n in range(30)
        for epoch in (1, 2, 3)
    ]
    for name in ("new.eval", "new.json"):
        table = read((logs / name).read_bytes())
        assert (table.columns, table.rows()) == (["id", "epoch", "match", "metadata.topic"], expected)


def test_two_logs_are_compared_by_one_call_or_command(logs, sqlite_api, capsys):
    old, new, url = logs / "old.eval", logs / "new.json", str(sqlite_api.base_url)
    result = evalserve.compare(old, new, **GRADED, margin=0.02, slices={"topic": "metadata.topic"})
    means = [
        read(each.read_bytes()).group_by("id", maintain_order=True).agg(pl.col("match").eq("C").mean())
        for each in (new, old)
    ]
    (pair,), test = result.result["comparisons"], stats.ttest_rel(*(each["match"] for each in means))
    assert (result.verdict, result.result["n_units"], result.result["n_dropped"]) == ("pass", 30, 4)
    assert (pair["p_value"], pair["ci"]) == (
        pytest.approx(test.pvalue),
        pytest.approx(list(test.confidence_interval())),
    )
    flags = ["--task", "per_row", "--scores", "match", "--queries", "id", "--margin", "0.02", "--url", url]
    assert [main(["compare", *map(str, files), *flags]) for files in ((old, new), (new, old))] == [0, 1]
    assert "new has the best mean grade" in " ".join(capsys.readouterr().out.split())


def test_epochs_are_not_taken_for_independent_rows(logs, sqlite_api):
    with Client(str(sqlite_api.base_url)) as client:
        for each in (evalserve, client):
            with pytest.raises(Exception, match='queries: "id"'):
                each.evaluate(data=logs / "new.eval", task="per_row", scores="match", on_missing="drop")


def test_a_log_that_is_cut_off_too_large_or_of_another_version_is_refused(logs):
    packed, plain = (logs / "new.eval").read_bytes(), (logs / "new.json").read_bytes()
    for content, words in [
        (packed[: len(packed) // 2], "cut short"),
        (plain[:-100], "cut short"),
        (plain.replace(b'"version": 2', b'"version": 3', 1), "version 3"),
    ]:
        with pytest.raises(InvalidRequest, match=f"Inspect log.*{words}"):
            read(content)
    with zipfile.ZipFile(bomb := logs / "bomb.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", b" " * 20_000_000)
    with pytest.raises(Exception, match="unpacks to more"):
        read(bomb.read_bytes(), max_body_mb=1)


def test_samples_that_a_stopped_evaluation_never_ran_are_gaps(logs):
    log = json.loads((logs / "new.json").read_text())
    table = read(json.dumps(log | {"status": "cancelled", "samples": log["samples"][:10]}).encode())
    assert (table.height, table["match"].count()) == (90, 10)


@pytest.mark.parametrize(
    ("words", "grades", "mean"),
    [
        (["PASS", "fail", "Correct", "yes"], None, 0.75),
        (["C", "P", "I", "N"], None, 0.375),
        (["True", 0, "0.5", True], None, 0.625),
        (["pass", "Partly"], {"partly": 0.5}, 0.75),
        (["A", "B", "C"], {"A": 4, "B": 3, "C": 2}, 3),
        ([1, 2, 2], {"1": 0, "2": 1}, 2 / 3),
    ],
)
def test_words_are_grades(words, grades, mean):
    for fields in ({"scores": words}, {"scores": "grade", "data": {"grade": words}}):
        assert evalserve.evaluate(task="per_row", grades=grades, **fields).metric("mean").value == pytest.approx(mean)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"scores": ["good", "poor"]}, "'good', 'poor' in grades"),
        ({"scores": ["A", "B", "C"], "grades": {"A": 4, "B": 3}}, "'C' in grades"),
        ({"scores": ["P", "F"], "grades": {"F": 0}}, "'P' in grades"),
        ({"scores": [1, 0], "metrics": "pass@2"}, "needs queries"),
        (
            {"scores": [1, 0, 1], "queries": [1, 1, 2], "gates": [{"metric": "pass@2", "at_least": 0.5}]},
            "only 1 of '2'",
        ),
        ({"scores": [5, 1], "metrics": "pass@1"}, "from 0 to 1"),
        ({"scores": [1, 0], "queries": [1, 1], "weights": [1, 2]}, "same value"),
    ],
)
def test_refusals(fields, words):
    with pytest.raises(evalserve.InvalidInput, match=words):
        evalserve.evaluate(task="per_row", **fields)


def answers(n_questions, skill):
    counts = RNG.integers(5, 9, n_questions)
    passes = RNG.random(counts.sum()) < np.repeat(np.linspace(0.1, skill, n_questions), counts)
    table = pl.DataFrame({"id": np.repeat(np.arange(n_questions), counts), "match": np.where(passes, "pass", "fail")})
    return table.sample(fraction=1, shuffle=True, seed=0)


def by_question(table, holds, k):
    passes = table.sort("id").group_by("id", maintain_order=True).agg(pl.col("match") == "pass")["match"]
    return [np.mean([holds(drawn) for drawn in combinations(each, k)]) for each in passes]


def test_passes_are_means_over_all_draws_and_pair_by_question(tmp_path):
    old, new = answers(40, 0.6), answers(40, 0.9)
    old.write_ndjson(tmp_path / "old.jsonl"), new.write_ndjson(tmp_path / "new.jsonl")
    asked = {"pass@1": (any, 1), "pass@5": (any, 5), "pass_all@3": (all, 3)}
    result = evalserve.compare(tmp_path / "old.jsonl", tmp_path / "new.jsonl", **GRADED, metrics=list(asked))
    again = evalserve.evaluate(runs=[result], bootstrap=200)
    for pair in result.result["comparisons"]:
        ours, theirs = (by_question(each, *asked[pair["metric"]]) for each in (new, old))
        assert [each.metric(pair["metric"], "new").value for each in (result, again)] == pytest.approx(
            [np.mean(ours)] * 2
        )
        assert pair["p_value"] == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    assert len(result.result["comparisons"]) == 3


def test_a_question_that_the_new_model_skipped_counts_against_it():
    old = answers(200, 0.9)
    new = old.filter(pl.col("id") >= 30)
    assert [evalserve.compare(old, each, **GRADED, margin=0.04).verdict for each in (old, new)] == [
        "pass",
        "inconclusive",
    ]
    with pytest.raises(evalserve.InvalidInput, match="30 queries are not in every run"):
        evalserve.compare(old, new, **GRADED, on_missing="error")


def test_files_in_other_orders_pair_by_id_and_a_loss_may_rise_by_the_margin():
    old = pl.DataFrame({"id": np.arange(300), "y": RNG.normal(size=300)}).with_columns(
        p=pl.col("y") + RNG.normal(size=300)
    )
    new = old.with_columns(p=pl.col("p") + RNG.normal(0, 0.3, 300)).reverse()
    results = [evalserve.compare(old, new, labels="y", predictions="p", row_ids="id", margin=at) for at in (0.2, 0)]
    assert (results[0].result["gates"][0]["at_most"], results[0].verdict, results[1].verdict != "pass") == (
        0.2,
        "pass",
        True,
    )


def test_grades_give_true_and_false_their_numbers_in_an_array_too():
    toxic, fields = np.arange(100) < 95, {"task": "per_row", "grades": {"true": 0, "false": 1}}
    assert evalserve.evaluate(scores=toxic, **fields).metric("mean").value == pytest.approx(0.05)
    assert evalserve.evaluate(scores=toxic, task="per_row").metric("mean").value == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("grades", "gate", "is_refused"),
    [
        ([0, 1], {"versus": "old", "at_least": -2}, True),
        ([0.2, 0.9], {"versus": "old", "at_least": -1}, True),
        ([0, 1], {"at_most": 5}, True),
        ([0, 1], {"versus": "old", "at_least": -0.02}, False),
        ([1, 5], {"versus": "old", "at_least": -2}, False),
        ([0.2, 0.9], {"at_most": 2}, False),
        ([0, 0], {"at_most": 1}, False),
    ],
)
def test_a_bound_in_points_on_grades_from_0_to_1_is_refused(grades, gate, is_refused):
    request = {"models": dict.fromkeys(("old", "new"), grades * 500), "gates": [{"metric": "mean", **gate}]}
    if is_refused:
        with pytest.raises(evalserve.InvalidInput, match="could not fail"):
            evalserve.evaluate(task="per_row", **request)
        assert evalserve.evaluate(task="per_row", grades={"5": 5}, **request).verdict == "pass"
    else:
        assert evalserve.evaluate(task="per_row", **request).verdict == "pass"


@pytest.mark.parametrize(
    ("old", "new"), [([0, 1], [1, 5]), ([0, 1], [0, 100]), ([0.2, 0.9], [10, 80]), ([0.7, 1], [1, 5])]
)
def test_grades_on_two_scales_are_refused_but_costs_are_not(old, new):
    request = {"task": "per_row", "models": {"old": old * 20, "new": new * 20}}
    with pytest.raises(evalserve.InvalidInput, match="one scale"):
        evalserve.evaluate(**request)
    for settled in ({"better": "lower"}, {"grades": {"100": 100}}):
        assert evalserve.evaluate(**request, **settled).metric("mean", "new").value == np.mean(new)


def test_a_row_without_a_question_is_refused_and_so_is_a_stack_with_a_run_without_any():
    with pytest.raises(evalserve.InvalidInput, match="no question"):
        evalserve.evaluate(task="per_row", scores=[1, 0, None], queries=["a", "b", None], on_missing="drop")
    runs = [evalserve.evaluate(task="per_row", scores=[1, 0], **more) for more in ({"queries": [1, 2]}, {})]
    with pytest.raises(evalserve.InvalidInput, match="Only some of the runs have queries"):
        evalserve.evaluate(runs=runs, combine="stacked")
