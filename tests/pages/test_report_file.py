import base64
import re

import pytest

from tests.plots.cases import CASES, EVALUATIONS, MARKUP, finished_run

pytestmark = pytest.mark.slow


def report(api, run, **options):
    answer = api.get(f"/v1/runs/{run['id']}/report", params=options)
    assert answer.status_code == 200, answer.text
    return answer.text


@pytest.mark.parametrize("case", ["binary", "markup", "no_positives", "explained", "one_fails", "sweep", "synthetic"])
def test_the_file_holds_every_plot_and_warning_and_loads_nothing(sqlite_api, case):
    run = finished_run(sqlite_api, *CASES[case])
    page = report(sqlite_api, run)
    sources = re.findall(r'(?:src|href)="([^"]*)', page)
    assert len(sources) == len(sqlite_api.get(f"/v1/runs/{run['id']}/plots").json()["items"])
    assert all(base64.b64decode(each.removeprefix("data:image/svg+xml;base64,"))[:4] == b"<svg" for each in sources)
    assert page.count('class="notice warning"') == len(run["result"]["warnings"])
    assert run["provenance"]["versions"]["numpy"] in page
    for unwanted in ("<script", "<img src=x", '<td class="prose"></td>'):
        assert unwanted not in page


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_result_has_markdown_with_whole_tables(sqlite_api, case):
    text = report(sqlite_api, finished_run(sqlite_api, *CASES[case]), format="markdown")
    tables = [block.splitlines() for block in text.split("\n\n") if block.startswith("|")]
    assert tables
    assert all(len({row.count(" | ") for row in table}) == 1 for table in tables)
    assert "<" not in text


def test_users_text_stays_text_in_markdown(sqlite_api):
    name = "a|b\n# [x](y) @team #1 *c* `d`"
    request = {"name": MARKUP, "labels": [0, 1], "models": [{"name": name.replace("\n", " "), "scores": [0.2, 0.7]}]}
    text = report(sqlite_api, finished_run(sqlite_api, "evaluations", request), format="markdown")
    assert r"| a\|b # \[x\](y) @team #1 \*c\* \`d\` |" in text.replace("\N{WORD JOINER}", "")
    assert not re.search(r"@team|#1", text)


def test_the_file_describes_the_data_also_once_the_dataset_is_gone(sqlite_api):
    dataset = sqlite_api.post(
        "/v1/datasets", files={"file": ("loans.csv", "y,p,other\n0,0.1,1\n1,,2\n1,0.8,3\n")}
    ).json()
    request = {"labels": "y", "scores": "p", "on_missing": "drop"}
    run = finished_run(sqlite_api, f"datasets/{dataset['id']}/evaluations", request)
    assert "before any row was filtered out" in report(sqlite_api, run)
    sqlite_api.delete(f"/v1/datasets/{dataset['id']}")
    page = report(sqlite_api, run)
    assert all(text in page for text in ("loans.csv", "The stored predictions", "dropped 1 for missing values"))
    assert f"/datasets/{dataset['id']}" not in sqlite_api.get(f"/runs/{run['id']}").text
    sqlite_api.delete(f"/v1/runs/{run['id']}/predictions")
    assert "The rows are not stored" in report(sqlite_api, run)


def test_a_picture_names_its_run(sqlite_api):
    run = finished_run(sqlite_api, *CASES["binary"])
    assert EVALUATIONS["binary"]["name"] in sqlite_api.get(f"/v1/runs/{run['id']}/plots/roc?format=svg").text


def test_a_run_without_a_result_has_no_report(sqlite_api):
    request = {"dataset": "iris", "target": "target", "models": [{"type": "random_forest"}], "cv": {"repeats": 500}}
    run = sqlite_api.post("/v1/cross-validations", json=request).json()
    sqlite_api.post(f"/v1/runs/{run['id']}/cancel")
    assert sqlite_api.get(f"/v1/runs/{run['id']}/report").status_code == 409
