"""Further questions on a report, comparisons of runs, and the history."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from tests.pages.steps import PHONE, draw_all_plots, field, fill, note, press, shown_run
from tests.plots.cases import CASES, EVALUATIONS, LABELS, finished_run

pytestmark = pytest.mark.slow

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
    fill(page, cut="threshold")
    page.get_by_label("Move it").press("ArrowRight")
    expect(answer).to_contain_text("At a threshold of 0.31.")
    counts = metrics.confusion_matrix(labels, scores >= 0.31).ravel()
    expect(answer.locator("figure").first.locator(".role-mark text")).to_have_text(list(map(str, counts)))

    fill(page, cut="precision_at_least")
    precision, _, thresholds = metrics.precision_recall_curve(labels, scores)
    lowest = thresholds[precision[:-1] >= 0.95].min()
    expect(answer.locator(".summary")).to_contain_text(f"Cut at {lowest:.3f}: precision")
    press(page, "Keep as a run")
    expect(page.get_by_role("heading", level=1)).to_contain_text("A question on")
    assert shown_run(page, sqlite_api)["result"]["models"][0]["confusion_matrix"]["threshold"] == lowest


@pytest.mark.browser
def test_a_slice_a_contrast_and_a_gate_are_added(page, sqlite_api, run):
    page.goto(f"/runs/{run['id']}")
    fill(page, slice="age", slice__edges="50", contrast="recall", gate="recall", gate__bound="0.999", gate__on="slice")
    expect(page.locator("#answer-verdict li")).to_have_count(2)
    expect(page.locator("#answer-verdict")).to_contain_text("Verdict: fail")
    kept = np.arange(len(LABELS)) >= 7
    young, old = (metrics.recall_score(LABELS[kept & own], NEW[kept & own] >= 0.3) for own in (AGES < 50, AGES >= 50))
    expect(page.locator("#answer-verdict li").first).to_contain_text(f"{young:.3f}")
    expect(page.locator("#answer-contrasts")).to_contain_text(f"{young - old:.3f}")
    draw_all_plots(page)


@pytest.mark.browser
def test_what_cannot_be_asked_is_said_at_its_field_or_not_offered(page, run):
    page.goto(f"/runs/{run['id']}")
    fill(page, cut="precision_at_least", share="95", slice="age", slice__edges="30,50")
    expect(note(page, "share")).to_contain_text("Write it as 0.95 or 95%")
    expect(note(page, "slice:edges")).to_contain_text("Write 30, 50 for two numbers")
    expect(field(page, "gate").locator("[value=brier], [value=ece]")).to_have_text(["Brier score"])


def test_a_rule_that_no_cut_meets_comes_first_and_gives_no_threshold(sqlite_api):
    request = {
        "labels": [0, 1, 0, 1, 0],
        "scores": [0.1, 0.3, 0.5, 0.7, 0.875],
        "gates": [{"metric": "mcc", "at_least": 0}],
    }
    run = finished_run(sqlite_api, "evaluations", request | {"threshold": {"rule": "precision_at_least", "value": 0.9}})
    assert run["result"]["summary"].startswith("No cut meets the rule precision at least 0.9.")
    for path in ("/runs/{}", "/v1/runs/{}/report?format=markdown", "/v1/runs/{}/plots/confusion_matrix"):
        assert "0.875" not in sqlite_api.get(path.format(run["id"])).text
    assert "Matthews correlation (mcc)" in sqlite_api.get(f"/v1/runs/{run['id']}/report?format=markdown").text


@pytest.mark.parametrize("case", ["binary", "many_classes", "mixed_outputs", "regression", "binary_folds", "holdout"])
@pytest.mark.parametrize("query", ["cut=youden", "cut=nothing", "slice=none&contrast=mae", "gate=mae&gate:bound=1"])
def test_any_question_is_answered_or_refused(sqlite_api, case, query):
    answer = sqlite_api.get(f"/runs/{finished_run(sqlite_api, *CASES[case])['id']}/questions?{query}")
    assert answer.status_code == 200
    assert (
        ("selected>for the best" not in answer.text) or 'id="answer-metrics"' in answer.text or "problem" in answer.text
    )


@pytest.mark.browser
@pytest.mark.parametrize("way", ["Different models, same rows", "Same model, different rows"])
def test_runs_are_ticked_across_pages_and_compared_by_name_and_date(page, sqlite_api, way):
    def made(name, **more):
        request = {"name": name, "labels": LABELS.tolist(), "scores": NEW.tolist(), "threshold": 0.3}
        return finished_run(sqlite_api, "evaluations", request | more)["id"]

    first = made("bin.csv", as_of="2026-01-01")
    second, unstored = made("bin.csv", as_of="2026-02-01", scores=OLD.tolist()), made("x", store_predictions=False)
    other = finished_run(sqlite_api, *CASES["regression"])["id"]
    page.goto(f"/?cursor={second}")
    page.locator(f"[name=run][value='{first}']").check()
    page.goto("/")
    expect(page.locator(f"[name=run][value='{other}']")).to_be_disabled()
    expect(page.locator(f"[name=run][value='{unstored}']")).to_have_count(0)
    page.locator(f"[name=run][value='{second}']").check()
    press(page, "Compare the ticked runs")
    page.get_by_role("button", name=way).click()
    models = shown_run(page, sqlite_api)["result"]["models"]
    sides = models[0]["slices"] or models
    assert [each.get("name") or each["value"] for each in sides] == ["bin.csv · 2026-01-01", "bin.csv · 2026-02-01"]
    recalls = [each["metrics"]["recall"]["value"] for each in sides]
    assert recalls == pytest.approx([metrics.recall_score(LABELS, scores >= 0.3) for scores in (NEW, OLD)])
    expect(page.locator("#sources li")).to_have_count(2)


@pytest.mark.browser
def test_a_comparison_starts_from_a_runs_page_and_offers_only_what_works(page, sqlite_api, run):
    of_another_task = finished_run(sqlite_api, *CASES["regression"])["id"]
    finished_run(
        sqlite_api, "evaluations", {"name": "shorter", "labels": [0, 1, 1], "scores": [0.1, 0.4, 0.8], "threshold": 0.3}
    )
    page.goto(f"/runs/{run['id']}")
    page.get_by_role("link", name="Compare with another run").click()
    expect(page.get_by_role("link", name="Add shorter")).to_be_visible()
    assert of_another_task not in page.content()
    page.get_by_role("link", name="Add shorter").click()
    expect(page.locator(".examples button b")).to_have_text(["Same model, different rows"])


@pytest.mark.browser
def test_the_history_says_since_when_a_model_is_worse(visit, sqlite_api):
    rng = np.random.default_rng(0)
    for day in range(1, 13):
        request = {"as_of": f"2026-03-{day:02}T00:00:00Z", "labels": LABELS.tolist(), "metrics": ["roc_auc", "gini"]}
        for name, shift in (("Daily other", 0), (f"Daily 2026-03-{day:02}", 2 * (day < 10))):
            scores = (LABELS * shift + rng.normal(size=len(LABELS))).tolist()
            run = finished_run(sqlite_api, "evaluations", request | {"name": name, "scores": scores})
    with visit(sqlite_api, viewport=PHONE, timezone_id="America/Los_Angeles") as page:
        page.goto("/history?q=daily")
        expect(page.locator("main li a")).to_have_count(2)
        page.goto(f"/runs/{run['id']}")
        expect(page.locator("#about")).to_contain_text("as of 2026-03-12,")
        page.get_by_role("link", name="See it over time").click()
        expect(page.locator("tbody tr")).to_have_count(12)
        expect(field(page, "metric").locator("option")).to_have_text(["Area under the ROC curve", "Gini coefficient"])
        expect(page.locator(".banner")).to_contain_text("worse than usual since 2026-03-10")
        expect(page.locator(".banner")).to_be_in_viewport(ratio=1)
        page.locator(".mark-symbol.role-mark path").last.hover(force=True)
        expect(tooltip := page.locator("#vg-tooltip-element")).to_contain_text("Daily 2026-03-12")
        expect(tooltip).to_be_in_viewport(ratio=1)
        field(page, "reference_until").fill("2026-03-11")
        press(page, "Show")
        expect(page.locator("main")).to_contain_text("up to 2026-03-11")
        for box in page.locator("[name=run]").all()[:2]:
            box.check()
        press(page, "Compare the ticked runs")
        expect(page.get_by_role("button", name="Different models")).to_be_visible()
