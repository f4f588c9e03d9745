"""Each job of the README, with a browser and files alone. The library on the same data is the judge."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy import special

import evalserve
from harness import servers
from tests import in_process
from tests.pages.steps import choose_file, draw_all_plots, field, fill, get_report, note, press

pytestmark = pytest.mark.browser

N = 600
_rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"id": [f"c{i}" for i in range(N)], "label": (_rng.random(N) < 0.4).astype(int)})
ROWS["age"], ROWS["region"] = _rng.integers(18, 80, N), _rng.choice(["north", "south"], N)
ROWS["score"] = special.expit(np.where(ROWS.region == "north", 3, 0.3) * (2 * ROWS.label - 1) + _rng.normal(size=N))
NOISE = _rng.normal(size=(4, N))


def csv(table):
    return table.to_csv(index=False)


def metric(run, name, model=0):
    return run["result"]["models"][model]["metrics"][name]


def test_a_gate_a_cut_slices_and_a_date(page, sqlite_api):
    choose_file(page, csv(ROWS))
    fill(page, cut="precision_at_least", share="95%", gate="roc_auc", gate__bound="0,7", as_of="2026-03-01")
    fill(page, slice="age", slice__edges="30, 50", slice_2="region", contrast="recall", find_slices=["age", "region"])
    run = get_report(page, sqlite_api)
    model = run["result"]["models"][0]
    assert (run["as_of"][:10], len(model["slices"]), len(model["contrasts"])) == ("2026-03-01", 5, 5)
    assert model["weak_slices"][0]["where"] == {"region": ["south"]}
    expect(page.locator("#verdict")).to_contain_text("Verdict: pass")
    expect(page.locator("#verdict")).to_contain_text(
        f"Cut at {model['confusion_matrix']['threshold']:.3f}: precision 0.9"
    )
    expect(page.locator("#about")).to_contain_text("as of 2026-03-01,")


def test_late_labels_are_joined_and_rows_added(page, sqlite_api):
    choose_file(page, csv(ROWS[["id", "score"]][:400]))
    page.get_by_text("Add rows", exact=True).click()
    more = {"name": "more.csv", "mimeType": "text/csv", "buffer": csv(ROWS[["id", "score"]][400:]).encode()}
    page.get_by_label("A file of further rows").set_input_files(more)
    press(page, "Add the rows")
    expect(page.locator("main")).to_contain_text("600 rows")
    fill(page, join__file=("labels.csv", csv(ROWS[["id", "label"]][::-1])))
    expect(field(page, "labels")).to_have_value("label")
    expected = evalserve.evaluate(ROWS.label, ROWS.score).metric("roc_auc").ci
    assert metric(get_report(page, sqlite_api), "roc_auc")["ci"] == pytest.approx(expected)


def test_two_files_in_different_orders_are_paired(page, sqlite_api):
    worse = ROWS.assign(score=special.expit(special.logit(ROWS.score) + 3 * NOISE[0]))
    choose_file(page, csv(ROWS), "new.csv")
    fill(page, other__file=("old.csv", csv(worse.sample(frac=1, random_state=0))))
    expect(field(page, "row_ids")).to_have_value("id")
    fill(page, gate="roc_auc", gate__bound="-0.02", gate__on="versus:old.csv")
    run = get_report(page, sqlite_api)
    own = evalserve.evaluate(ROWS.label, models={"new": ROWS.score, "old": worse.score}).result["comparisons"][0]
    assert run["result"]["comparisons"][0]["ci"] == pytest.approx(own["ci"])
    assert (run["result"]["verdict"], run["name"]) == ("pass", "Comparison of new.csv and old.csv")


def test_graded_answers_of_two_systems_in_one_file(page, sqlite_api):
    words = np.where(NOISE[0] + np.repeat([0, 1], 300) > 0, "pass", np.where(NOISE[1] > 0, "fail", "meh"))
    table = pd.DataFrame({"system": np.repeat(["a", "b"], 300), "question": np.arange(N) % 100, "grade": words})
    choose_file(page, csv(table))
    expect(note(page, "systems")).to_contain_text("It names 2 systems")
    fill(page, grade__meh="0,5", numbered_metrics="pass@3")
    run = get_report(page, sqlite_api)
    passes = (table.grade == "pass").groupby([table.system, table.question]).any()
    assert metric(run, "pass@3", 1)["value"] == pytest.approx(passes["b"].mean())
    assert run["result"]["comparisons"][0]["p_value"] < 0.01


def test_two_search_runs_and_their_judgements(page, sqlite_api):
    def trec(order):
        return "".join(f"{q} Q0 d{d} {r} {9 - r}.5 sys\n" for q in range(1, 9) for r, d in enumerate(order, 1))

    choose_file(page, trec([1, 2, 3]), "first.run")
    judgements = "".join(f"{query} 0 d2 1\n" for query in range(1, 9))
    fill(page, join__file=("qrels.txt", judgements), other__file=("second.run", trec([3, 1, 2])))
    run = get_report(page, sqlite_api)
    assert [metric(run, "mrr", model)["value"] for model in (0, 1)] == pytest.approx([1 / 2, 1 / 3])


def test_two_quantile_forecasts_in_one_file(page, sqlite_api):
    ends = {"new_q10": -1.28, "new_q90": 1.28, "old_q10": -0.3, "old_q90": 0.3}
    choose_file(page, csv(pd.DataFrame({"actual": NOISE[0], **ends})))
    run = get_report(page, sqlite_api)
    assert [model["name"] for model in run["result"]["models"]] == ["new", "old"]
    assert metric(run, "coverage@0.8", 1)["value"] == pytest.approx(np.mean(abs(NOISE[0]) <= 0.3))


def test_time_to_an_event(page, sqlite_api):
    table = pd.DataFrame(
        {"months": np.exp(2 + NOISE[0] - ROWS.score), "event": np.where(ROWS.label, "Yes", "No"), "risk": ROWS.score}
    )
    choose_file(page, csv(table))
    fill(page, positive_label="Yes", horizon="6")
    own = evalserve.evaluate(ROWS.label, table.risk, task="survival", times=table.months, horizon=6)
    assert metric(get_report(page, sqlite_api), "roc_auc")["ci"] == pytest.approx(own.metric("roc_auc").ci)
    draw_all_plots(page)


def test_cheap_labels(page, sqlite_api):
    table = ROWS.assign(
        judge=np.where(NOISE[0] > 1.5, 1 - ROWS.label, ROWS.label), label=ROWS.label.where(NOISE[1] > 0.5)
    )
    choose_file(page, csv(table))
    fill(page, proxy_labels="judge")
    result = get_report(page, sqlite_api)["result"]
    assert (result["n"], result["n_labelled"]) == (N, table.label.count())


def test_drift_from_another_file(page, sqlite_api):
    choose_file(page, csv(ROWS.assign(age=ROWS.age + 30)))
    fill(page, goal="change", reference__file=("before.csv", csv(ROWS)))
    found = {each["name"]: each["verdict"] for each in get_report(page, sqlite_api)["result"]["columns"]}
    assert (found["age"], "id" in found) == ("fail", False)


def test_drift_between_two_periods(page, sqlite_api):
    choose_file(page, csv(pd.DataFrame({"day": pd.date_range("2025-01-01", periods=N), "x": NOISE[0]})))
    fill(page, goal="change", where="day", where__from="2026-01-01")
    fill(page, reference__where="day", reference__where__before="2026-01-01")
    assert get_report(page, sqlite_api)["result"]["n_reference"] == 365


@pytest.mark.parametrize("kind", ["validation_curve", "learning_curve", "bias_variance"])
def test_a_curve_over_complexity(page, sqlite_api, kind):
    page.goto("/datasets/iris")
    fill(page, goal="curve", curve=kind, model="knn", **({} if kind == "learning_curve" else {"values": "15, 5, 1"}))
    run = get_report(page, sqlite_api)
    assert (run["kind"], len(run["result"]["points"])) == (kind, 5 if kind == "learning_curve" else 3)


def test_parquet_in_a_source(visit, tmp_path):
    (lake := tmp_path / "lake").mkdir()
    ROWS.to_parquet(lake / "scores.parquet")
    with in_process.serve(servers.sqlite_url(tmp_path), sources={"lake": str(lake)}) as api, visit(api) as page:
        page.goto("/")
        fill(page, path="scores.parquet")
        press(page, "Register")
        assert get_report(page, api)["result"]["n"] == N


def test_a_gate_on_an_error_is_an_upper_bound(page, sqlite_api):
    choose_file(page, csv(ROWS.rename(columns={"label": "is_fraud"})))
    fill(page, gate="brier", gate__bound="0.01")
    (gate,) = get_report(page, sqlite_api)["result"]["gates"]
    assert (gate["at_most"], gate["verdict"]) == (0.01, "fail")


def test_tags_between_bars(page, sqlite_api):
    choose_file(page, "ticket,true_tags,predicted_tags\nt1,bug|login,bug\nt2,login,login\nt3,,bug\nt4,bug,bug\n")
    assert metric(get_report(page, sqlite_api), "f1_micro")["value"] == pytest.approx(2 * 3 / (4 + 4))
