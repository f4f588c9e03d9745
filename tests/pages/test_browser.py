import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from evalserve_api.pages.examples import EXAMPLES
from harness import servers
from tests import in_process
from tests.pages.steps import PHONE, choose_file, draw_all_plots, fill, get_report, press, wait_for_plots
from tests.plots.cases import CASES, EVALUATIONS, LABELS, MARKUP, finished_run

pytestmark = pytest.mark.browser

NEW, OLD = (model["scores"] for model in EVALUATIONS["binary"]["models"])


def test_upload_pick_columns_and_read_the_report(page, sqlite_api):
    table = pd.DataFrame({"outcome": np.where(LABELS, "ill", "well"), "p_new": NEW, "p_old": OLD})
    choose_file(page, table.to_csv(index=False, sep=";", decimal=","))
    expect(page.get_by_label("True outcome")).to_have_value("outcome")
    expect(page.get_by_label("Positive class")).to_have_value("")
    fill(page, positive_label="ill")
    get_report(page, sqlite_api)

    for name, scores in (("p_new", NEW), ("p_old", OLD)):
        row = page.locator("#metrics tr", has_text=name).first
        expect(row).to_contain_text(f"{metrics.roc_auc_score(LABELS, scores):.3f}")
    draw_all_plots(page)

    models = page.locator("figure[data-plot$='/models']")
    models.get_by_label("Metric").select_option("brier")
    expect(models).to_contain_text("Brier score (lower is better)")
    models.locator(".mark-symbol path").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("p_new")
    assert "Brier" in sqlite_api.get(models.get_by_role("link", name="SVG").get_attribute("href")).text


def test_a_column_per_class_is_matched_by_name(page, sqlite_api):
    choose_file(page, "truth,p_c,p_a,p_b\na,0.1,0.8,0.1\nb,0.1,0.2,0.7\nc,0.6,0.2,0.2\nc,0.1,0.7,0.2\n")
    run = get_report(page, sqlite_api)
    assert run["result"]["models"][0]["confusion_matrix"]["counts"] == [[1, 0, 0], [0, 1, 0], [1, 0, 1]]


@pytest.mark.parametrize(
    ("text", "metric", "value"),
    [
        ("actual,predicted\n1.5,1\n2.5,2\n4,5\n", "mse", 0.5),
        ("y_true,y_pred\na,a\nb,c\nc,c\nb,b\n", "accuracy", 0.75),
        ("label,pred,score\n0,0,0.1\n0,1,0.6\n1,1,0.7\n", "roc_auc", 1),
    ],
    ids=["amounts", "classes", "scores beside classes"],
)
def test_a_usual_file_needs_no_choices(page, sqlite_api, text, metric, value):
    choose_file(page, text)
    (model,) = get_report(page, sqlite_api)["result"]["models"]
    assert model["metrics"][metric]["value"] == pytest.approx(value)


def test_a_run_on_another_worker_shows_its_progress_and_can_be_cancelled_and_run_again(visit, database_url):
    request = {"dataset": "iris", "target": "target", "models": [{"type": "random_forest"}], "cv": {"repeats": 500}}
    with in_process.serve(database_url) as api, in_process.running(database_url), visit(api) as page:
        run = api.post("/v1/cross-validations", json=request).json()
        page.goto(f"/runs/{run['id']}")
        expect(page.locator("#progress")).to_contain_text("Fitting random forest on 5 folds, 500 times over.")
        at_first = page.get_by_role("progressbar").get_attribute("value")
        expect(page.get_by_role("progressbar")).not_to_have_attribute("value", at_first)
        expect(page.locator("#elapsed")).to_have_text(re.compile(r"\d+ s"))
        press(page, "Cancel")
        expect(page.get_by_role("link", name="Open its dataset, iris")).to_be_visible()
        press(page, "Run again")
        expect(page.locator("#progress")).to_be_visible()
        assert api.get("/v1/runs").json()["items"][0]["request"] == run["request"]
        page.wait_for_load_state()
        press(page, "Cancel")
        expect(page.get_by_role("heading", name="Cancelled")).to_be_visible()

        page.wait_for_load_state()
        page.once("dialog", lambda dialog: dialog.accept())
        press(page, "Delete run")
        expect(page.locator("#upload")).to_be_visible()
        assert [each["id"] for each in api.get("/v1/runs").json()["items"]] == [run["id"]]


def test_the_answer_comes_first_and_a_download_says_that_it_has_begun(page, sqlite_api):
    request = EVALUATIONS["binary"] | {"gates": [{"metric": "roc_auc", "at_least": 0.5}]}
    page.goto(f"/runs/{finished_run(sqlite_api, 'evaluations', request)['id']}")
    parts = ("#verdict", "figure[data-plot$='/confusion_matrix']", "#metrics")
    tops = [page.locator(part).bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)
    expect(page.locator("#metrics abbr").first).to_have_attribute("title", re.compile(r"^\w+: "))
    with page.expect_download():
        page.get_by_role("link", name="Predictions as CSV").click()
    expect(page.get_by_role("status").last).to_contain_text("The download has begun")


def test_long_names_stay_distinct_on_a_phone_and_no_title_is_cut(visit, sqlite_api):
    names = [
        f"Customer complaint about {topic} on the invoice of a business account" for topic in ("tax", "fees", "fuel")
    ]
    run = finished_run(sqlite_api, "evaluations", {"labels": names * 9, "predictions": names[::-1] * 9})
    with visit(sqlite_api, viewport=PHONE) as page:
        page.goto(f"/runs/{run['id']}")
        draw_all_plots(page)
        labels = page.locator("figure[data-plot$='/confusion_matrix'] .role-axis-label text").all_text_contents()
        assert len(set(labels)) == 3
        assert "…" not in "".join(page.locator(".role-axis-title text").all_text_contents())
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_queued_run_turns_into_its_report(visit, tmp_path):
    database = servers.sqlite_url(tmp_path)
    with in_process.serve(database) as api, visit(api) as page:
        page.goto("/")
        page.get_by_role("link", name="iris").click()
        fill(page, models=["logistic_regression"])
        page.locator("[name=features]").first.uncheck()
        page.get_by_role("button", name="Get the report").click()
        expect(page.get_by_role("heading", name="Waiting for a worker")).to_be_visible()
        with in_process.running(database):
            expect(page.locator("#metrics")).to_be_visible()
        expect(page.locator("figure svg").first).to_be_attached()
        request = api.get("/v1/runs").json()["items"][0]["request"]
        assert (len(request["features"]), len(request["models"])) == (3, 1)


def test_an_example_takes_one_click(page):
    page.goto("/")
    page.get_by_role("button", name=EXAMPLES[0].question).click()
    expect(page.get_by_role("heading", name="Verdict: pass")).to_be_visible()


def test_names_stay_text_and_pages_fit_a_phone(visit, sqlite_api):
    run = finished_run(sqlite_api, *CASES["markup"])
    table = pd.DataFrame({MARKUP: [MARKUP, "b", "b"], "x": [1, 2, 4], "constructor": [3, 1, 2]})
    upload = {"files": {"file": ("a.csv", table.to_csv(index=False))}, "data": {"name": MARKUP}}
    dataset = sqlite_api.post("/v1/datasets", **upload).json()
    with visit(sqlite_api, viewport=PHONE) as page:
        for path in ("/", f"/datasets/{dataset['id']}", f"/runs/{run['id']}"):
            page.goto(path)
            if path != "/":
                draw_all_plots(page)
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("main img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_list_is_searched_and_a_run_renamed_and_deleted(page, sqlite_api):
    request = EVALUATIONS["mixed_outputs"] | {"name": "Quarterly fraud check", "tags": {"desk": "Lending", "old": "1"}}
    run = finished_run(sqlite_api, "evaluations", request)
    listed = page.locator("#runs li")
    for text in ("FRAUD quarterly", "fraud desk: Lending", "Lending evaluation"):
        page.goto("/")
        page.get_by_label("Search runs and datasets").fill(text)
        page.keyboard.press("Enter")
        page.wait_for_url("**/?q=*")
        expect(listed).to_have_count(1)
    page.get_by_role("link", name="Quarterly fraud check").click()
    page.get_by_text("Rename, date or tag").click()
    page.locator("#rename [name=name]").fill("Yearly")
    page.locator("#rename [name=tags]").fill("desk: Lending\nlink: a:b")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Yearly")
    assert sqlite_api.get(f"/v1/runs/{run['id']}").json()["tags"] == {"desk": "Lending", "link": "a:b"}

    wait_for_plots(page)
    sqlite_api.delete(f"/v1/runs/{run['id']}")
    page.go_back()
    expect(page.get_by_text("No run matches.")).to_be_visible()


def test_a_matrix_keeps_its_digits_on_a_phone_and_a_tap_shows_a_tooltip(visit, sqlite_api):
    labels = np.repeat(np.arange(14), 1200).tolist()
    run = finished_run(sqlite_api, "evaluations", {"labels": labels, "predictions": labels})
    with visit(sqlite_api, viewport=PHONE, has_touch=True) as page:
        page.goto(f"/runs/{run['id']}")
        matrix = page.locator("figure[data-plot$='/confusion_matrix']")
        counts = matrix.locator(".role-mark text")
        expect(counts).to_have_text(["1,200"] * 14)
        assert counts.first.bounding_box()["width"] < matrix.locator(".mark-rect path").first.bounding_box()["width"]
        expect(matrix).to_contain_text("Scroll sideways")
        counts.first.scroll_into_view_if_needed()
        box = counts.first.bounding_box()
        matrix.locator(".drawing").dispatch_event("click", {"clientX": box["x"], "clientY": box["y"]})
        expect(page.locator("#vg-tooltip-element")).to_contain_text("1,200")


def test_a_tooltip_does_not_round_up_to_perfect(page, sqlite_api):
    labels = [0, 1] * 1250
    models = [{"name": "a", "predictions": [1, *labels[1:]]}, {"name": "b", "predictions": [0] * 2500}]
    run = finished_run(sqlite_api, "evaluations", {"labels": labels, "models": models, "metrics": ["accuracy"]})
    page.goto(f"/runs/{run['id']}")
    page.locator("figure[data-plot$='/models'] .mark-symbol path").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("0.9996")


def test_plots_are_there_for_printing_without_scrolling_to_them(page, sqlite_api):
    page.goto(f"/runs/{finished_run(sqlite_api, *CASES['binary'])['id']}")
    expect(page.locator("figure svg")).to_have_count(page.locator("figure").count())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0


def test_the_pages_work_under_a_sub_path(visit, tmp_path):
    with in_process.serve(servers.sqlite_url(tmp_path), root_path="/tools/eval") as api, visit(api) as page:
        paths = []
        page.goto("/tools/eval/")
        page.on(
            "request", lambda request: request.url.startswith("http") and paths.append(request.url.split("/", 3)[3])
        )
        file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"label,score\n0,0.1\n1,0.7\n0,0.4\n1,0.3\n"}
        page.get_by_label("File", exact=True).set_input_files(file)
        get_report(page, api)
        draw_all_plots(page)
        wait_for_plots(page)
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Delete run").click()
        page.wait_for_url("**/tools/eval/")
        assert [path for path in paths if not path.startswith("tools/eval/")] == []
