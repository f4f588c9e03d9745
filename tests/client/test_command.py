import json
import re
from xml.etree import ElementTree

import pytest

from evalserve_client import Client
from evalserve_client._command import main

ROWS = "y,s,sex\n" + "\n".join(f"{i % 2},{(i % 2 + i % 7) / 7:.3f},{'<f>' if i % 3 else 'm'}" for i in range(300))
EVALUATE = ("evaluate", "scores.csv", "--labels", "y", "--scores", "s")


@pytest.fixture(autouse=True)
def _at_a_desk(sqlite_api, tmp_path, monkeypatch):
    monkeypatch.setenv("EVALSERVE_URL", str(sqlite_api.base_url))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scores.csv").write_text(ROWS)


def gated(bound, **more):
    return "--request", json.dumps(
        {"gates": [{"metric": "roc_auc", "at_least": bound, **more}], "slices": {"sex": "sex"}}
    )


@pytest.mark.parametrize(
    ("bound", "status", "elements"), [(0.5, 0, []), (0.9, 1, ["failure"]), (0.63, 2, ["error"]), ("high", 3, ["error"])]
)
def test_the_exit_status_and_the_junit_file_tell_the_verdict(bound, status, elements):
    assert main([*EVALUATE, *gated(bound), "--junit", "out/junit.xml"]) == status
    (case,) = ElementTree.parse("out/junit.xml").iter("testcase")
    assert [each.tag for each in case] == elements


def test_it_prints_a_table_and_names_each_gate(capsys, tmp_path):
    (tmp_path / "request.json").write_text(gated(0.4, slice={"by": "sex"})[1])
    assert main([*EVALUATE, "--request", "@request.json", "--junit", "junit.xml"]) == 0
    printed = capsys.readouterr().out
    assert "300 rows" in printed
    assert printed.endswith("Verdict: pass\n")
    names = [case.get("name") for case in ElementTree.parse("junit.xml").iter("testcase")]
    assert names == ["roc_auc where sex is <f> >= 0.4", "roc_auc where sex is m >= 0.4"]


@pytest.mark.parametrize(("name", "start"), [("out/report.html", "<!doctype html>"), ("report.md", "## Evaluation")])
def test_a_report_is_saved_also_when_a_gate_fails(tmp_path, name, start):
    assert main([*EVALUATE, *gated(0.9), "--report", name]) == 1
    assert (tmp_path / name).read_text().lstrip().startswith(start)


@pytest.mark.parametrize("arguments", [["evaluate", "--lables", "y"], ["evaluate", "--request", "{"], ["history"], []])
def test_a_wrong_flag_is_an_error_and_not_inconclusive(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 3


def test_a_missing_file_is_named(capsys):
    assert main(["evaluate", "none.csv", "--labels", "y", "--scores", "s"]) == 3
    assert "none.csv" in capsys.readouterr().err


def test_cross_validate_and_runs(capsys):
    assert main(["cross-validate", "scores.csv", "--target", "y", "--model", "lda", "--tag", "by:command"]) == 0
    assert "lda" in capsys.readouterr().out
    assert main(["runs", "--tag", "by:command", "--json"]) == 0
    assert [run["kind"] for run in json.loads(capsys.readouterr().out)] == ["cross_validation"]


def test_history_fails_if_the_latest_run_is_worse(tmp_path):
    arguments = ["history", "--metric", "accuracy", "--name", "nightly", "--reference-until", "2026-11-05"]
    assert main(arguments) == 2
    with Client() as client:
        for number, (wrong, status) in enumerate([*[(20, 2)] * 5, (22, 0), (190, 1)], 1):
            called = [int(i >= wrong) for i in range(200)]
            client.evaluate([1] * 200, predictions=called, name="nightly", as_of=f"2026-11-0{number}")
            assert main(arguments) == status
    main([*arguments, "--plot", "history.svg"])
    assert (tmp_path / "history.svg").read_text().startswith("<svg")


def test_it_prints_the_slices_and_the_cut_of_a_gate(capsys):
    rule = {"rule": "precision_at_least", "value": 0.6}
    main([*EVALUATE, *gated(0.1, metric="recall", operating_point=rule)])
    printed = capsys.readouterr().out
    assert re.search(r"^roc_auc by slice .*\nsex = <f> +200 +0\.6", printed, re.MULTILINE)
    assert re.search(r"recall \(cut by precision_at_least 0.6\) >= 0.1 .* The threshold is 0\.\d", printed)


def test_history_judges_each_model_of_the_latest_day_and_no_older_run():
    def send(day, model, wrong=20, **more):
        called = [i % 2 if i >= wrong else 1 - i % 2 for i in range(200)]
        models = {model: {"predictions": called}}
        client.evaluate([0, 1] * 100, models=models, name="two models", as_of=f"2026-11-{day:02}", **more)

    arguments = ["history", "--metric", "accuracy", "--name", "two models", "--reference-until", "2026-11-05"]
    with Client() as client:
        for day in range(1, 7):
            send(day, "a", 190 if day == 6 else 20)
            send(day, "b")
        assert [main(arguments), main([*arguments, "--model", "b"])] == [1, 0]
        for day in (6, 7):
            send(day, "c", metrics=["f1"])
            assert main([*arguments, "--model", "b"]) == 0
            send(day, "b", metrics=["f1"])
            assert main([*arguments, "--model", "b"]) == 2
            send(day, "b")


def test_history_takes_the_first_day_of_the_calendar():
    with Client() as client:
        client.evaluate([0, 1], predictions=[0, 1], name="no date", as_of="0001-01-01T00:00:00Z")
    assert main(["history", "--metric", "accuracy", "--name", "no date", "--reference-until", "2026-11-05"]) == 2
