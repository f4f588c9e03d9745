"""From a file to its report, in a browser."""

import os

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from tests.pages.steps import choose_file, draw_all_plots, field, fill, get_report, note, press, send_file

pytestmark = pytest.mark.browser

SCORES = "label,score\n0,0.1\n1,0.7\n0,0.4\n1,0.3\n"


def value(run, metric):
    return run["result"]["models"][0]["metrics"][metric]["value"]


def test_read_options_belong_to_one_file(page, sqlite_api):
    page.goto("/")
    page.get_by_text("Read options").click()
    field(page, "decimal").select_option(",")
    expect(page.locator("#upload summary")).to_contain_text("In force: decimal ,")
    send_file(page, "actual;predicted\n1,250;2,5\n3;4\n")
    expect(page.locator("main")).to_contain_text("Decimal mark,")
    page.go_back()
    expect(page.locator("#upload summary")).not_to_contain_text("In force")
    send_file(page, "actual,predicted\n1.250,1.565\n2.500,2.815\n3.125,3.440\n", "other.csv")
    page.wait_for_url("**/datasets/*")
    assert value(get_report(page, sqlite_api), "rmse") == pytest.approx(0.315)


def test_a_refusal_shows_its_reason_and_an_option_fixes_it(visit, sqlite_api):
    with visit(sqlite_api, refusals=1) as page:
        page.goto("/")
        page.get_by_text("Read options").click()
        field(page, "encoding").fill("ascii")
        send_file(page, "größe,y\n1,0\nnil,1\nvoid,1\n")
        expect(page.get_by_role("alert")).to_contain_text("encoding")
        field(page, "encoding").fill("utf-8")
        field(page, "missing").fill("nil\nvoid")
        press(page, "Upload with these options")
        expect(page.get_by_label("True outcome")).to_contain_text("größe")
        dataset = sqlite_api.get(f"/v1/datasets/{page.url.rpartition('/')[2]}").json()
        assert dataset["columns"][0]["type"] == "number"


def test_a_file_that_is_fixed_on_disk_can_be_sent_again(visit, sqlite_api, tmp_path):
    (path := tmp_path / "scores.csv").write_text("%PDF-1.7\n1 0 obj\n")
    with visit(sqlite_api, refusals=1) as page:
        page.goto("/")
        page.get_by_label("File", exact=True).set_input_files(path)
        expect(page.get_by_role("alert")).to_contain_text("PDF")
        path.write_text(SCORES)
        os.utime(path, (0, 0))
        page.get_by_text("Read options").click()
        press(page, "Upload with these options")
        expect(page.get_by_text("has changed since").or_(page.locator("#columns"))).to_be_visible()
        if "/datasets/" not in page.url:
            page.get_by_label("File", exact=True).set_input_files(path)
        expect(page.get_by_label("True outcome")).to_have_value("label")


@pytest.mark.parametrize(("content", "cause"), [("<!DOCTYPE html>\n<p>a,b</p>\n", "HTML"), ("[1, 2]", "not an object")])
def test_what_is_no_table_is_refused_in_words(visit, sqlite_api, content, cause):
    with visit(sqlite_api, refusals=1) as page:
        page.goto("/")
        send_file(page, content, "saved.json")
        expect(page.get_by_role("alert")).to_contain_text(cause)


def test_the_guesses_are_sound_and_the_report_names_what_it_used(page, sqlite_api):
    rows = "".join(f"{i},{i % 3},{i % 2},{0.8 - 0.6 * (i % 2):.1f},{0.2 + 0.6 * (i % 2):.1f}\n" for i in range(12))
    choose_file(page, f"row,ticket_class,outcome,proba_0,proba_1\n{rows}", "fares.csv")
    expect(note(page, "outputs")).to_contain_text("named for the other class: 'proba_0'")
    assert value(get_report(page, sqlite_api), "roc_auc") == 1
    for text in ("The dataset fares.csv", "outcome", "scores in proba_1; threshold 0.5"):
        expect(page.locator("#basis")).to_contain_text(text)
    expect(page.locator("#basis")).not_to_contain_text("proba_0")


def test_an_unclear_outcome_is_not_guessed(page):
    choose_file(page, "churned,renewed,score\n0,1,0.1\n1,0,0.7\n")
    expect(page.get_by_label("True outcome")).to_have_value("")


def test_gaps_are_in_view_and_back_keeps_the_choices(page, sqlite_api):
    choose_file(page, f"{SCORES}1,\n")
    expect(note(page, "on_missing")).to_contain_text("There are gaps: 1 in 'score'.")
    fill(page, positive_label="0")
    assert get_report(page, sqlite_api)["result"]["n_dropped"] == 1
    page.go_back()
    expect(field(page, "positive_label")).to_have_value("0")


def test_the_features_are_guessed_by_the_rule_of_the_service(page, sqlite_api):
    rng = np.random.default_rng(0)
    table = {"customer_no": rng.permutation(90_000)[:60], "salary": rng.permutation(90_000)[:60], "y": [0, 1] * 30}
    choose_file(page, pd.DataFrame(table).to_csv(index=False))
    expect(note(page, "features")).to_contain_text(
        "Left out, as ids with another value in nearly every row: 'customer_no'"
    )
    fill(page, models=["logistic_regression"])
    assert get_report(page, sqlite_api)["request"]["features"] == ["salary"]


def test_one_odd_label_is_named_and_can_be_left_out(page, sqlite_api):
    choose_file(page, "label,score\n" + "no,0.2\nyes,0.7\n" * 30 + "yse,0.6\n")
    expect(note(page, "task")).to_contain_text("Only 1 of the rows hold 'yse'")
    fill(page, where="label", where__values=["no", "yes"], positive_label="yes")
    expect(field(page, "task")).to_have_value("binary")
    assert get_report(page, sqlite_api)["result"]["n"] == 60


def test_a_file_is_read_again_with_another_encoding(page, sqlite_api):
    content = "label,score,city\n0,0.1,Łódź\n1,0.7,Łódź\n".encode("cp1250")
    choose_file(page, content)
    expect(page.locator("#reading dl")).to_contain_text("Encoding")
    first = page.url
    page.get_by_text("Read it again with other options").click()
    page.locator("#reading [name=encoding]").fill("cp1250")
    page.get_by_label("The file again").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
    press(page, "Read it again")
    page.wait_for_url(lambda url: url != first)
    expect(page.locator("main")).to_contain_text("Łódź")


@pytest.mark.parametrize(
    ("content", "chosen", "name", "words"),
    [
        (SCORES, {"prevalence": "7"}, "prevalence", "Write it as 0.07 or 7%"),
        (SCORES, {"confidence": "0,2"}, "confidence", "This must be at least 0.5."),
        (SCORES, {"gate": "recall", "gate__bound": "0,5"}, "cut", "choose where to cut"),
        (SCORES, {"gate": "roc_auc", "gate__bound": "-3"}, "gate:bound", "lies between 0 and 1"),
        ("label,score\n" + "0,12.5\n1,88.5\n0,3\n1,97\n" * 9, {}, "score_type", "“The scores are”"),
    ],
)
def test_a_refusal_stands_at_its_field_in_the_forms_words(visit, sqlite_api, content, chosen, name, words):
    with visit(sqlite_api, refusals=1) as page:
        choose_file(page, content)
        fill(page, **chosen)
        press(page, "Get the report")
        expect(note(page, name).get_by_role("alert")).to_contain_text(words)
        expect(field(page, name)).to_be_focused()
        assert "_" not in note(page, name).get_by_role("alert").text_content()


def test_thirty_classes_need_no_choices(page, sqlite_api):
    table = pd.DataFrame(np.eye(30), columns=[f"p_{place}" for place in range(30)]).assign(label=range(30))
    choose_file(page, table.to_csv(index=False))
    assert value(get_report(page, sqlite_api), "accuracy") == 1


def test_models_take_parameters_and_show_their_explanations(page, sqlite_api):
    page.goto("/datasets/breast_cancer")
    fill(page, positive_label="malignant", models=["knn", "rulefit"], folds="2", **{"knn.n_neighbors": "9"})
    note(page, "features").get_by_role("button", name="None").click()
    fill(page, features=["mean radius", "mean texture"])
    request = get_report(page, sqlite_api)["request"]
    assert (len(request["features"]), request["models"][0]["params"]["n_neighbors"]) == (2, 9)
    expect(page.locator("figure[data-plot*='/rules'] svg")).to_be_attached()


def test_the_form_of_multilabel(page, sqlite_api):
    choose_file(page, "cat,dog,p_dog,p_cat\n1,0,0.2,0.9\n0,1,0.4,0.3\n1,1,0.8,0.6\n0,0,0.1,0.7\n")
    fill(page, task="multilabel", label_columns=["cat", "dog"])
    expected = metrics.f1_score([[1, 0], [0, 1], [1, 1], [0, 0]], [[1, 0], [0, 0], [1, 1], [1, 0]], average="macro")
    assert value(get_report(page, sqlite_api), "f1_macro") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "content", "metric", "expected"),
    [
        ("ranking", "query,relevance,score\na,1,0.9\na,0,0.1\nb,1,0.2\nb,0,0.6\n", "mrr", 0.75),
        ("quantile", "actual,q0_1,q0_9\n1.5,1,2\n5.5,2,4\n3.5,3,4\n2.5,1,3\n", "pinball", (0.15 + 0.375) / 2),
        ("per_row", "question,score_a,score_b\nx,1,0\ny,0.5,1\nz,0,0\n", "mean", 0.5),
    ],
    ids=["ranking", "quantile", "per_row"],
)
def test_the_form_of_a_task_that_must_be_named(page, sqlite_api, task, content, metric, expected):
    choose_file(page, content)
    fill(page, task=task)
    assert value(get_report(page, sqlite_api), metric) == pytest.approx(expected)
    draw_all_plots(page)
