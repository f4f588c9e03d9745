"""Further questions on a report, comparisons of runs, and the history."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from tests.pages.steps import draw_all_plots, field, press, shown_run
from tests.plots.cases import CASES, EVALUATIONS, LABELS, finished_run

NEW, OLD = (np.array(model["scores"]) for model in EVALUATIONS["binary"]["models"])
AGES = np.arange(len(LABELS)) % 60 + 20


@pytest.fixture(scope="module")
def run(sqlite_api):
    """Its first rows are filtered out, so that its rows are not the dataset's."""
    table = pd.DataFrame({"y": LABELS, "p": NEW, "age": AGES, "place": range(len(LABELS))})
    dataset = sqlite_api.post("/v1/datasets", files={"file": ("a.csv", table.to_csv(index=False))}).json()
    request = {"labels": "y", "scores": "p", "threshold": 0.3, "where": {"place": {"from": 7}}}
    return finished_run(sqlite_api, f"datasets/{dataset['id']}/evaluations", request)


@pytest.mark.browser
def test_the_threshold_is_moved_by_keyboard_and_by_rule(page, sqlite_api, run):
    labels, scores, answer = LABELS[7:], NEW[7:], page.locator("#answer")
    page.goto(f"/runs/{run['id']}")
    field(page, "cut").select_option("threshold")
    page.get_by_label("Move it").press("ArrowRight")
    expect(answer).to_contain_text("At a threshold of 0.31.")
    counts = metrics.confusion_matrix(labels, scores >= 0.31).ravel()
    expect(answer.locator("figure").first.locator(".role-mark text")).to_have_text(list(map(str, counts)))

    field(page, "cut").select_option("precision_at_least")
    precision, _, thresholds = metrics.precision_recall_curve(labels, scores)
    lowest = thresholds[precision[:-1] >= 0.95].min()
    expect(answer).to_contain_text(f"threshold {lowest}")
    press(page, "Keep as a run")
    expect(page.get_by_role("heading", level=1)).to_contain_text("A question on")
    assert shown_run(page, sqlite_api)["result"]["models"][0]["confusion_matrix"]["threshold"] == lowest


@pytest.mark.browser
def test_a_slice_a_contrast_and_a_gate_are_added(page, sqlite_api, run):
    page.goto(f"/runs/{run['id']}")
    field(page, "slice").select_option("age")
    field(page, "edges").fill("50")
    field(page, "contrast").select_option("recall")
    field(page, "gate").select_option("recall")
    field(page, "bound").fill("0.999")
    field(page, "on").select_option("slice")
    expect(page.locator("#answer-verdict li")).to_have_count(2)
    expect(page.locator("#answer-verdict")).to_contain_text("Verdict: fail")
    kept = np.arange(len(LABELS)) >= 7
    young, old = (metrics.recall_score(LABELS[kept & own], NEW[kept & own] >= 0.3) for own in (AGES < 50, AGES >= 50))
    expect(page.locator("#answer-verdict li").first).to_contain_text(f"{young:.3f}")
    expect(page.locator("#answer-contrasts")).to_contain_text(f"{young - old:.3f}")
    draw_all_plots(page)


@pytest.mark.parametrize("case", ["binary", "many_classes", "mixed_outputs", "regression", "binary_folds", "holdout"])
@pytest.mark.parametrize("query", ["cut=youden", "cut=nothing", "slice=none&contrast=mae", "gate=mae&bound=1", ""])
def test_any_question_is_answered_or_refused(sqlite_api, case, query):
    answer = sqlite_api.get(f"/runs/{finished_run(sqlite_api, *CASES[case])['id']}/questions?{query}")
    assert ('id="answer-metrics"' if answer.status_code == 200 else '<p class="notice fail">') in answer.text
    assert answer.status_code == 200 or (query and answer.status_code == 422)


@pytest.mark.browser
@pytest.mark.parametrize("button", ["Different models, same rows", "Same model, different rows"])
def test_ticked_runs_are_compared_at_their_own_thresholds(page, sqlite_api, button):
    for name, scores in (("first", NEW), ("second", OLD)):
        request = {"name": name, "labels": LABELS.tolist(), "scores": scores.tolist(), "threshold": 0.3}
        finished_run(sqlite_api, "evaluations", request)
    page.goto("/")
    press(page, button)
    expect(page.get_by_role("alert")).to_have_text("Tick at least two runs.")
    for box in page.locator("[name=run]").all()[:2]:
        box.check()
    press(page, button)
    models = shown_run(page, sqlite_api)["result"]["models"]
    recalls = [each["metrics"]["recall"]["value"] for each in models[0]["slices"] or models]
    assert recalls == pytest.approx([metrics.recall_score(LABELS, scores >= 0.3) for scores in (NEW, OLD)])


@pytest.mark.browser
def test_the_history_marks_a_drop(page, sqlite_api):
    rng = np.random.default_rng(0)
    for day in range(1, 13):
        scores = LABELS * (2 if day < 12 else 0) + rng.normal(size=len(LABELS))
        request = {"name": "Daily", "as_of": f"2026-03-{day:02}T00:00:00Z", "labels": LABELS.tolist()}
        run = finished_run(sqlite_api, "evaluations", request | {"scores": scores.tolist()})
    page.goto(f"/runs/{run['id']}")
    page.get_by_role("link", name="Runs of this name over time").click()
    expect(page.locator("tbody tr")).to_have_count(12)
    field(page, "reference_until").fill("2026-03-10T12:00")
    press(page, "Show")
    expect(page.locator(".banner")).to_contain_text("worse than usual")
    draw_all_plots(page)
