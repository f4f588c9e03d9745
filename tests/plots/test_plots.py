import json
from xml.etree import ElementTree

import numpy as np
import pytest
import vl_convert
from sklearn import metrics

from harness import servers
from tests import in_process
from tests.plots.cases import CASES, EVALUATIONS, LABELS, MARKUP, finished_run

pytestmark = pytest.mark.slow

RANKING = {"roc", "roc_log", "pr", "gain", "lift", "confusion_matrix", "score_distribution"}
PROBABILITIES = RANKING | {"calibration", "net_benefit"}
EXPECTED = {
    "binary": PROBABILITIES | {"pr_at_prevalence", "models", "comparisons", "slices", "confusion_matrix_2"},
    "many_models": {"roc", "calibration", "comparisons", "confusion_matrix_16"},
    "many_classes": {"confusion_matrix", "classes", "roc_by_class", "pr_by_class"},
    "regression": {"predicted_vs_actual", "residuals", "residual_distribution"},
    "binary_folds": {"roc", "pr", "models", "comparisons", "folds", "overtraining", "coefficients"},
    "explained": {"importance", "relevances", "prototypes", "coefficients_2", "overtraining"},
    "one_fails": {"roc", "models", "confusion_matrix_2"},
    "sweep": {"validation_curve"},
    "learning": {"learning_curve"},
    "synthetic": {"bias_variance", "fits_1", "fits_3"},
}


def marks(spec, rows=()):
    """Each mark's type and encoding, with the rows that it draws."""
    rows = spec.get("data", {}).get("values", rows)
    if "mark" in spec:
        yield spec["mark"]["type"], spec["encoding"], rows
    for layer in spec.get("layer", ()):
        yield from marks(layer, rows)


def rows_of(spec, mark, channel="color"):
    return next(rows for kind, encoding, rows in marks(spec) if kind == mark and channel in encoding)


def columns(rows, *fields, series=""):
    return np.array([[row[field] for field in fields] for row in rows if row.get("series", "").startswith(series)]).T


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize("case", CASES)
def test_every_plot_draws_with_titled_axes_and_tooltips(sqlite_api, plots_path, case):
    items = sqlite_api.get(plots_path(case)).json()["items"]
    names = [item["name"] for item in items]
    assert len(names) == len(set(names)) > 0
    assert set(names) >= EXPECTED.get(case, set())
    for item in [item for item in items if item["name"] in EXPECTED.get(case, names)]:
        spec = sqlite_api.get(f"{plots_path(case)}/{item['name']}").json()
        encodings = [encoding for _, encoding, _ in marks(spec)]
        titles = {axis["title"] for e in encodings for key in "xy" if "field" in (axis := e.get(key, {}))}
        svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
        assert len(titles) == 2, item["name"]
        assert titles <= set(texts(svg)), item["name"]
        assert any("tooltip" in encoding for encoding in encodings), item["name"]
        assert "NaN" not in svg, item["name"]


def test_a_run_without_positives_offers_no_ranking_plots(sqlite_api, plots_path):
    names = {item["name"] for item in sqlite_api.get(plots_path("no_positives")).json()["items"]}
    assert names & RANKING == {"confusion_matrix", "score_distribution"}


def test_curves_enclose_the_areas_that_scikit_learn_gives(sqlite_api):
    scores = np.round(EVALUATIONS["binary"]["models"][0]["scores"], 1)
    run = finished_run(sqlite_api, "evaluations", {"labels": LABELS.tolist(), "scores": scores.tolist()})
    roc, log_roc, pr, lift = (
        sqlite_api.get(f"/v1/runs/{run['id']}/plots/{name}").json() for name in ("roc", "roc_log", "pr", "lift")
    )
    fpr, tpr = columns(rows_of(roc, "line"), "fpr", "recall")
    assert np.trapezoid(tpr, fpr) == pytest.approx(metrics.roc_auc_score(LABELS, scores))
    recall, precision = columns(rows_of(pr, "line"), "recall", "precision")
    assert np.diff(recall) @ precision[1:] == pytest.approx(metrics.average_precision_score(LABELS, scores))
    assert rows_of(pr, "rule", "y") == [{"precision": pytest.approx(LABELS.mean())}]

    # Between tied scores, the added points lie on the true curve.
    log_fpr, log_tpr = columns(rows_of(log_roc, "line"), "fpr", "recall")
    inside = log_fpr > log_fpr.min()
    assert log_tpr[inside] == pytest.approx(np.interp(log_fpr[inside], fpr, tpr))
    flagged, lifts = columns(rows_of(lift, "line"), "flagged", "lift")
    share = tpr * LABELS.mean() + fpr * (1 - LABELS.mean())
    assert lifts == pytest.approx(np.interp(flagged, share, tpr) / flagged)


def test_working_points_stand_where_their_thresholds_put_them(sqlite_api, plots_path):
    points = rows_of(sqlite_api.get(f"{plots_path('binary')}/roc").json(), "point")
    assert len(points) == 6
    scores = {model["name"]: np.array(model["scores"]) for model in EVALUATIONS["binary"]["models"]}
    for point in points:
        called = scores[point["series"][:3]] >= point["threshold"]
        assert (point["fpr"], point["recall"]) == pytest.approx([called[side == LABELS].mean() for side in (0, 1)])


def test_the_second_model_has_its_own_confusion_matrix(sqlite_api, plots_path):
    cells = rows_of(sqlite_api.get(f"{plots_path('binary')}/confusion_matrix_2").json(), "rect")
    expected = metrics.confusion_matrix(LABELS, np.array(EVALUATIONS["binary"]["models"][1]["scores"]) >= 0.5)
    assert {(int(c["actual"]), int(c["predicted"])): c["count"] for c in cells} == dict(np.ndenumerate(expected))


def test_the_mean_roc_has_the_fold_band(sqlite_api, plots_path):
    band = rows_of(sqlite_api.get(f"{plots_path('binary_folds')}/roc").json(), "area")
    lower, mean, upper = columns(band, "lower", "recall", "upper")
    assert (lower <= mean).all()
    assert (mean <= upper).all()
    assert (lower < upper).any()


def test_a_full_curve_is_thinned_and_keeps_its_shape(sqlite_api):
    random = np.random.default_rng(1)
    labels = random.integers(2, size=20_000)
    scores = random.normal(labels)
    request = {"labels": labels.tolist(), "scores": scores.tolist(), "full_curves": True}
    spec = sqlite_api.get(f"/v1/runs/{finished_run(sqlite_api, 'evaluations', request)['id']}/plots/roc").json()
    fpr, tpr = columns(rows_of(spec, "line"), "fpr", "recall")
    assert len(fpr) <= 1000
    assert np.trapezoid(tpr, fpr) == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-4)


def test_a_plot_that_leaves_some_out_says_so_and_keeps_the_worst(sqlite_api, plots_path):
    matrix = sqlite_api.get(f"{plots_path('many_classes')}/confusion_matrix").json()
    assert "The 30 of 45 classes with the most mistakes." in matrix["title"]["subtitle"]
    slices = sqlite_api.get(f"{plots_path('weighted')}/slices", params={"metric": "brier"}).json()
    assert "The 60 of 80 that are most surely high." in slices["title"]["subtitle"]
    model = sqlite_api.get(plots_path("weighted").removesuffix("/plots")).json()["result"]["models"][0]
    briers = [part["metrics"]["brier"] for part in model["slices"]]
    surest = max((brier for brier in briers if brier["ci"]), key=lambda brier: brier["ci"][0])
    assert rows_of(slices, "circle")[0]["value"] == surest["value"]


def test_metric_picks_what_the_intervals_show(sqlite_api, plots_path):
    spec = sqlite_api.get(f"{plots_path('binary')}/models", params={"metric": "sensitivity"}).json()
    models = sqlite_api.get(plots_path("binary").removesuffix("/plots")).json()["result"]["models"]
    drawn = [[row["value"], row["lower"], row["upper"]] for row in rows_of(spec, "rule")]
    assert drawn == [[model["metrics"]["recall"]["value"], *model["metrics"]["recall"]["ci"]] for model in models]


def test_pictures_hold_names_as_text(sqlite_api):
    names = ["<b>&\"'\\", "bell\x07\n\u2028\uffff", MARKUP]
    run = finished_run(sqlite_api, "evaluations", {"labels": names, "predictions": names})
    path = f"/v1/runs/{run['id']}/plots/confusion_matrix"
    svg, png = (sqlite_api.get(path, params={"format": picture}) for picture in ("svg", "png"))
    assert (svg.headers["content-type"], png.headers["content-type"]) == ("image/svg+xml", "image/png")
    assert {names[0], "bell\u2407\u240a\ufffd\ufffd"} <= set(texts(svg.text))
    assert not ElementTree.fromstring(svg.text).findall(".//{*}img")
    assert png.content.startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("asked", "status", "mend"),
    [
        ("residuals", 404, "'roc'"),
        ("roc?format=gif", 422, "svg"),
        ("roc?metric=f1", 422, "Leave out metric"),
        ("models?metric=rmse", 422, "'roc_auc'"),
    ],
)
def test_refusals_name_the_mend(sqlite_api, plots_path, asked, status, mend):
    answer = sqlite_api.get(f"{plots_path('binary')}/{asked}")
    assert answer.status_code == status
    assert mend in answer.json()["detail"]


def test_an_unfinished_run_has_no_plots(tmp_path):
    with in_process.serve(servers.sqlite_url(tmp_path)) as api:
        path = api.post("/v1/cross-validations", json=CASES["holdout"][1]).headers["location"]
        assert api.get(f"{path}/plots").json() == {"items": []}
        assert api.get(f"{path}/plots/models").status_code == 409


@pytest.mark.parametrize("scale", [1e-300, 1e100])
def test_extreme_numbers_give_plain_json(sqlite_api, scale):
    request = {"labels": [0, 1, 0, 1], "scores": [-scale, scale, 0, -scale], "weights": [1e-9, 1, 1e9, 1]}
    path = f"/v1/runs/{finished_run(sqlite_api, 'evaluations', request)['id']}/plots"
    for item in sqlite_api.get(path).json()["items"]:
        spec = json.loads(sqlite_api.get(f"{path}/{item['name']}").text, parse_constant=pytest.fail)
        assert "NaN" not in vl_convert.vegalite_to_svg(spec), item["name"]


def test_a_plot_that_a_page_must_scroll_has_its_axis_at_the_top(sqlite_api, plots_path):
    tall, short = (sqlite_api.get(f"{plots_path(case)}/classes").text for case in ("many_classes", "markup"))
    assert '"orient":"top"' in tall.replace(" ", "")
    assert '"orient":"top"' not in short.replace(" ", "")
