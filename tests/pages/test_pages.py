import html
import re

import pytest

from evalserve_api.pages.examples import EXAMPLES
from evalserve_api.pages.forms import typed
from evalserve_service.schemas.wording import rounded
from harness.servers import WAIT, eventually
from tests.plots.cases import CASES, MARKUP, finished_run

pytestmark = pytest.mark.slow


def report(api, route, request):
    answer = api.get(f"/runs/{finished_run(api, route, request)['id']}")
    assert answer.status_code == 200
    return answer.text


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_result_has_a_report(sqlite_api, case):
    page = report(sqlite_api, *CASES[case])
    assert page.index("<figure") < page.index('id="metrics"')
    assert "<img src=x" not in page
    assert not re.search(r"\b(None|nan)\b", words(page))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.question)
def test_every_example_succeeds(sqlite_api, example):
    assert example.question in words(report(sqlite_api, example.route.removeprefix("/v1/"), example.request))


def test_a_report_leads_with_its_verdict_and_explains_what_is_undefined(sqlite_api):
    page = report(sqlite_api, *CASES["mixed_outputs"])
    places = [page.index(f'id="{part}"') for part in ("verdict", "warnings", "metrics", "plots")]
    assert places == sorted(places)
    assert "inconclusive hard: precision at least 0.5 undefined No row is predicted positive." in words(page)


@pytest.mark.parametrize(
    ("other", "claim"),
    [("lda", "It ties with b."), ("qda", "may be chance."), ("baseline", "over b is more than chance")],
)
def test_the_best_model_is_no_winner_unless_the_test_says_so(sqlite_api, other, claim):
    models = [{"name": "a", "type": "lda"}, {"name": "b", "type": other}]
    request = {"dataset": "iris", "target": "target", "models": models}
    assert claim in words(report(sqlite_api, "cross-validations", request))


def test_operating_points_show_the_deployment_that_their_caption_names(sqlite_api):
    run = finished_run(sqlite_api, *CASES["binary"])
    point = run["result"]["models"][0]["operating_points"][0]
    table = words(sqlite_api.get(f"/runs/{run['id']}").text).split("Operating points")[1].split("In deployment")[0]
    assert rounded(point["metrics_at_prevalence"]["precision"]["value"]) in table
    assert rounded(point["metrics"]["precision"]["value"]) not in table


def test_the_list_shows_the_best_model_wherever_it_stands(sqlite_api):
    models = [{"name": f"m{place}", "scores": [0.5, 0.4 + 0.2 * (place == 4)]} for place in range(5)]
    finished_run(sqlite_api, "evaluations", {"name": "five of them", "labels": [0, 1], "models": models})
    assert "m4 · area under the ROC curve 1.000" in words(sqlite_api.get("/", params={"tag": "five of"}).text)


def test_a_scatter_keeps_the_gross_errors_and_says_that_it_is_a_sample(sqlite_api):
    labels = [place / 100 for place in range(5000)]
    request = {"labels": labels, "predictions": [each + 900 * (place % 250 == 7) for place, each in enumerate(labels)]}
    spec = sqlite_api.get(f"/v1/runs/{finished_run(sqlite_api, 'evaluations', request)['id']}/plots/residuals").json()
    assert sum(abs(row["residual"]) > 800 for row in spec["layer"][-1]["data"]["values"]) == 20
    assert "of the 5,000 rows" in " ".join(spec["title"]["subtitle"])


def test_a_failed_run_tells_why(sqlite_api):
    request = {"dataset": "digits", "target": "target", "models": [{"type": "mlp"}], "timeout_seconds": 0.01}
    run = sqlite_api.post("/v1/cross-validations", json=request, headers=WAIT).json()
    error = eventually(lambda: sqlite_api.get(f"/v1/runs/{run['id']}").json()["error"])
    assert error["detail"] in words(sqlite_api.get(f"/runs/{run['id']}").text)


def test_the_list_is_filtered_and_paged(sqlite_api):
    request = {"labels": [0, 1], "scores": [0.2, 0.7], "tags": {"team": "a&b c"}}
    made = [finished_run(sqlite_api, "evaluations", request)["id"] for _ in range(22)]
    first = sqlite_api.get("/", params={"name": "", "tag": "team:a&b c", "kind": "evaluation", "status": ""}).text
    second = sqlite_api.get(html.unescape(re.search(r'href="([^"#]+)#runs">Older runs', first)[1])).text
    assert re.findall(r'href="/runs/(\w+)"', first + second) == made[::-1]
    assert "No run matches" in sqlite_api.get("/", params={"tag": "team:a&b c", "status": "failed"}).text


@pytest.mark.parametrize(("path", "status"), [("/runs/<b>", 404), ("/datasets/<b>", 404), ("/?kind=<b>", 422)])
def test_a_refusal_is_a_page(sqlite_api, path, status):
    answer = sqlite_api.get(path)
    assert (answer.status_code, answer.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert "<b>" not in answer.text


@pytest.mark.parametrize(
    "content",
    ["only\n1\n", f"a,b,when,flag\n,x,2024-01-02,true\n,{MARKUP[:8]},2024-01-03,false\n", "a,b\ninf,1\n2,1\n3,1\n"],
)
def test_an_odd_dataset_has_a_page(sqlite_api, content):
    dataset = sqlite_api.post("/v1/datasets", files={"file": ("odd.csv", content)}).json()
    assert "Get the report" in sqlite_api.get(f"/datasets/{dataset['id']}").text


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.8765, "0.876"), (0.99996, "0.99996"), (1, "1.000"), (-0.0, "0.000"), (4e-5, "4e-05"), (12345.6, "12,346")],
)
def test_rounding_never_makes_a_value_perfect(value, text):
    assert rounded(value) == text


@pytest.mark.parametrize(
    ("path", "headers"), [("/nowhere", {"Accept": "text/html"}), ("/v1/runs/x", {"Sec-Fetch-Mode": "navigate"})]
)
def test_a_browser_gets_a_page_for_a_wrong_address_and_a_program_json(sqlite_api, path, headers):
    assert sqlite_api.get(path, headers=headers).headers["content-type"].startswith("text/html")
    assert sqlite_api.get(path).json()["status"] == 404


def test_a_search_finds_datasets_and_kinds(sqlite_api):
    sqlite_api.post("/v1/datasets", json={"name": "March loans", "data": {"a": [1]}})
    finished_run(sqlite_api, "cross-validations", CASES["holdout"][1] | {"name": "Loans, March"})
    finished_run(sqlite_api, "evaluations", {"name": "March loans too", "labels": [0, 1], "scores": [0.2, 0.7]})
    found = sqlite_api.get("/", params={"q": "loans march"}).text
    assert (found.count('href="/runs/'), found.count('href="/datasets/')) == (2, 1)
    assert sqlite_api.get("/", params={"q": "loans cross-validation"}).text.count('href="/runs/') == 1


def test_of_many_slices_the_surely_weak_one_comes_first(sqlite_api):
    slices = [f"tiny {place // 2}" for place in range(140)] + ["weak"] * 300
    calls = [place % 7 > 1 for place in range(140)] + [place % 2 for place in range(300)]
    request = {
        "labels": [1] * 440,
        "predictions": list(map(int, calls)),
        "slices": {"s": slices},
        "metrics": ["accuracy"],
    }
    page = report(sqlite_api, "evaluations", request)
    assert re.search(r"s = (\w+)", page.partition('id="slices"')[2])[1] == "weak"


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (typed.number, "0,5", 0.5),
        (typed.share, "95 %", 0.95),
        (typed.numbers, "30, 50", [30, 50]),
        (typed.numbers, "0,5; 0,75", [0.5, 0.75]),
        (typed.numbers, "1,2,4", [1, 2, 4]),
    ],
)
def test_numbers_are_read_as_people_type_them(read, text, value):
    assert read(text) == value


@pytest.mark.parametrize("text", ["1,000", "nan", "1e999", "1_0", "ten"])
def test_a_doubtful_number_is_refused(text):
    with pytest.raises(ValueError, match="Write"):
        typed.number(text)


@pytest.mark.parametrize(
    ("fields", "shape"),
    [
        ({"gates": {"metric": "f1"}}, '[{"metric": "roc_auc", "at_least": 0.8}]'),
        ({"models": ["a"]}, '{"name": "new", "scores": [0.1, 0.8]}'),
        ({"tags": ["a"]}, '{"name": "..."}'),
    ],
)
def test_an_error_about_a_shape_shows_the_shape(sqlite_api, fields, shape):
    assert sqlite_api.post("/v1/evaluations", json={"labels": [0, 1]} | fields).json()["detail"].endswith(shape)


def test_bad_json_in_a_form_names_its_field(sqlite_api):
    answer = sqlite_api.post("/v1/evaluations/file", files={"file": ("a.csv", "a\n1\n")}, data={"request": "{labels"})
    assert answer.json()["detail"].startswith("The form's field request is not valid JSON")
