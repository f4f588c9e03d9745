import io
import json
import pickle
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

from evalserve_client import ApiError, Client, RunFailed, WaitTimeout, connection
from evalserve_client._encoding import to_file

pytestmark = pytest.mark.slow

_random = np.random.default_rng(0)
LABELS = _random.integers(0, 2, 80)
SCORES = (LABELS + 2 * _random.random(80)) / 3
AUC = pytest.approx(metrics.roc_auc_score(LABELS, SCORES))
COLUMNS = {"y": LABELS, "p": SCORES}
SLOW = {"models": [{"type": "mlp", "params": {"max_iter": 100_000}}], "dataset": "digits", "target": "target"}


@pytest.fixture
def client(sqlite_api):
    with Client(str(sqlite_api.base_url), trust_env=False) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(connection, "sleep", taken.append)
    return taken


class LosesAnswers(httpx.HTTPTransport):
    """Delivers every request, and loses the answers to the first two that use this method."""

    def __init__(self, method):
        super().__init__()
        self.method, self.lost = method, 0

    def handle_request(self, request):
        response = super().handle_request(request)
        if request.method == self.method and self.lost < 2:
            self.lost += 1
            response.close()
            raise httpx.ReadError("reset")
        return response


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pl.Series, lambda values: list(np.array(values))])
def test_arrays_of_every_kind_with_gaps(client, kind):
    run = client.evaluate(kind([*LABELS.tolist(), 1]), kind([*SCORES.tolist(), np.nan]), on_missing="drop")
    assert (run.metric("roc_auc").value, run.result["n_dropped"]) == (AUC, 1)


def test_pandas_types(client):
    run = client.evaluate(
        pd.Series(["a", "b", None, "c"], dtype="category"),
        class_scores=pd.DataFrame(np.eye(3, dtype=np.float32)[[0, 1, 1, 1]]),
        classes=np.array(["a", "b", "c"]),
        weights=pd.Series([1, 1, pd.NA, 2], dtype="Int64"),
        slices={
            "day": np.array(["2024-01-31"] * 4, "datetime64[ns]"),
            "same": pd.Series(pd.to_datetime(["2024-01-31"] * 4)),
        },
        on_missing="drop",
    )
    assert run.metric("accuracy").value == 0.5
    assert [part["value"] for part in run.model()["slices"]] == ["2024-01-31T00:00:00"] * 2


@pytest.mark.parametrize("fields", [{"scores": [0.1, np.inf]}, {"scores": [0.1, 0.9], "threshold": np.nan}])
def test_a_number_that_json_lacks_is_never_taken_for_a_default(client, fields):
    with pytest.raises(ApiError, match=list(fields)[-1]):
        client.evaluate([0, 1], **fields)


@pytest.mark.parametrize(
    ("data", "sent_as"),
    [
        (pl.DataFrame(COLUMNS), "data.parquet"),
        (pd.DataFrame(COLUMNS).set_index("y"), "data.parquet"),
        (pd.DataFrame(COLUMNS | {0: ["a", 1] * 40}), "data.csv"),
        (COLUMNS, "data.json"),
    ],
)
def test_frames_go_as_parquet_if_they_can(client, data, sent_as):
    assert to_file(data).name == sent_as
    assert client.evaluate("y", "p", data=data).metric("roc_auc").value == AUC


def test_a_file_with_read_options_and_a_stored_dataset(client, tmp_path):
    (path := tmp_path / "scores.csv").write_text(pl.DataFrame(COLUMNS).write_csv() + "?,-9\n")
    options = {"labels": "y", "scores": "p", "on_missing": "drop"}
    assert client.evaluate(data=path, read_options={"missing": ["?", "-9"]}, **options).metric("roc_auc").value == AUC
    dataset = client.upload(str(path), skip_footer=1, day_first=True)
    assert client.evaluate(dataset=dataset, **options).metric("roc_auc").value == AUC
    assert client.dataset(dataset["id"])["name"] == "scores.csv"
    assert client.rows(dataset) == pl.DataFrame(COLUMNS).to_dicts()
    assert client.profile(dataset, "y")["target"]["separation"][0]["value"] == AUC
    client.delete_dataset(dataset)
    assert dataset["id"] not in [each["id"] for each in client.datasets()]


def test_every_kind_of_fit_and_no_upload_left_behind(client):
    before = list(client.datasets())
    validated = client.cross_validate(["lda", {"type": "baseline"}], data=pd.DataFrame(COLUMNS), target="y")
    assert validated.metric("roc_auc", "baseline").value == 0.5
    assert len(client.predictions(validated)) == 160
    swept = client.validation_curve("knn", "n_neighbors", np.array([9, 1]), data=COLUMNS, target="y")
    learned = client.learning_curve("lda", dataset="iris", target="target", sizes=[0.5, 1])
    split = client.bias_variance("polynomial", "degree", range(1, 3), synthetic={"coefficients": [0, 1]}, rounds=5)
    assert [len(run.result["points"]) for run in (swept, learned, split)] == [2, 2, 2]
    with pytest.raises(ApiError, match="nonesuch"):
        client.cross_validate("nonesuch", data=pl.DataFrame(COLUMNS), target="y")
    assert list(client.datasets()) == before


def test_stored_runs(client, tmp_path):
    start = datetime.now(UTC).replace(microsecond=0)
    made = [client.evaluate(LABELS, SCORES, name=f"m{i}", tags={"suite": "paging"}) for i in range(5)]
    found = list(client.runs(tags={"suite": "paging"}, created_after=start, page_size=2))
    assert [run.id for run in found] == [run.id for run in reversed(made)]
    assert client.wait(found[0]).metric("roc_auc").value == AUC
    assert client.evaluate(runs=made[:2]).result["comparisons"][0]["difference"] == 0
    assert pl.read_parquet(io.BytesIO(client.predictions(made[0], "parquet")))["score"].to_list() == SCORES.tolist()
    assert "roc" in [plot["name"] for plot in client.plots(made[0])]
    assert "vega-lite" in json.loads(client.save_plot(made[0], "roc", tmp_path / "new/roc.json").read_text())["$schema"]
    client.delete_predictions(made[0])
    client.delete(made[0])
    with pytest.raises(ApiError) as refusal:
        client.run(made[0].id)
    assert refusal.value.status == 404


def test_the_catalogues(client):
    assert "roc_auc" in [metric["name"] for metric in client.metrics()]
    assert "gmlvq" in [model["type"] for model in client.model_types()]


def test_an_error_carries_the_problem(client):
    with pytest.raises(ApiError, match=r"422 .*positive_label") as refusal:
        client.evaluate(["a", "b"], [0.1, 0.9])
    assert pickle.loads(pickle.dumps(refusal.value)).errors[0]["pointer"] == "/positive_label"


def test_waiting_shows_progress_times_out_and_tells_of_a_cancel(sqlite_api, capsys):
    with Client(str(sqlite_api.base_url), progress=True, trust_env=False) as client:
        run = client.cross_validate(**SLOW, name="slow", wait=False)
        try:
            with pytest.raises(WaitTimeout):
                client.wait(run, timeout=0.5)
        finally:
            client.cancel(run)
        with pytest.raises(RunFailed, match="cancelled"):
            client.wait(run.id)
    assert f"0/{run['progress']['total']}" in capsys.readouterr().err


def test_an_interrupt_cancels_the_run(client, monkeypatch):
    def interrupt(run):
        raise KeyboardInterrupt

    monkeypatch.setattr(client, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        client.cross_validate(**SLOW, name="interrupted")
    assert [run.status for run in client.runs(name="interrupted")] == ["cancelled"]


@pytest.mark.parametrize(
    "source", [{"labels": LABELS, "scores": SCORES}, {"labels": "y", "scores": "p", "data": COLUMNS}]
)
def test_a_lost_answer_makes_no_second_run(sqlite_api, pauses, source):
    name = f"retried {len(source)}"
    with Client(str(sqlite_api.base_url), transport=LosesAnswers("POST")) as client:
        run = client.evaluate(**source, name=name)
        assert ([each.id for each in client.runs(name=name)], len(pauses)) == ([run.id], 2)


def test_a_lost_answer_to_a_delete_is_no_error(sqlite_api, pauses):
    with Client(str(sqlite_api.base_url), transport=LosesAnswers("DELETE")) as client:
        client.delete(client.evaluate(LABELS, SCORES, name="deleted"))
        assert list(client.runs(name="deleted")) == []


def test_a_lost_answer_makes_no_second_dataset_and_adds_no_rows_twice(sqlite_api, pauses):
    with Client(str(sqlite_api.base_url), transport=LosesAnswers("POST")) as client:
        dataset = client.upload(COLUMNS, "once")
        assert [each["name"] for each in client.datasets()].count("once") == 1
    with Client(str(sqlite_api.base_url), transport=LosesAnswers("POST")) as client:
        assert client.append(dataset, COLUMNS)["n_rows"] == client.dataset(dataset)["n_rows"] == 2 * len(LABELS)
    assert len(pauses) == 4


def test_a_busy_service_is_given_the_time_it_asks_for(pauses, monkeypatch):
    seen = []

    def busy(request):
        seen.append(request.headers["authorization"])
        return httpx.Response(503, headers={"Retry-After": "3"}, text="<h1>Down</h1>")

    monkeypatch.setenv("EVALSERVE_API_KEY", "key")
    with Client(retries=2, transport=httpx.MockTransport(busy)) as client, pytest.raises(ApiError, match=r"503 .*Down"):
        client.metrics()
    assert (seen, pauses) == (["Bearer key"] * 3, [3, 3])


def test_the_client_imports_none_of_the_servers_packages():
    code = "import sys, evalserve_client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "polars", "pydantic", "evalserve_service"} & set(loaded)


def test_the_code_in_the_manual_runs(sqlite_api, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/client.md").read_text()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVALSERVE_URL", str(sqlite_api.base_url))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    exec("\n".join([*re.findall(r"```python\n(.*?)```", page, re.DOTALL), "client.close()"]), {})
    assert capsys.readouterr().out.startswith("0.75 [")
    assert [name for name in vars(Client) if not name.startswith("_") and not re.search(rf"[`.]{name}\b", page)] == []


@pytest.mark.parametrize("single", [np.float32, lambda values: pl.Series(values, dtype=pl.Float32)])
def test_single_precision_meets_its_threshold(client, single):
    assert client.evaluate([0, 1], single([0.1, 0.7]), threshold=0.7).metric("recall").value == 1


@pytest.mark.parametrize("classes", [None, [1, 0, 2]])
def test_a_frames_columns_pair_with_the_classes_by_name(client, classes):
    frame = pd.DataFrame(np.eye(3)[:, [2, 0, 1]], columns=[2, 0, 1])
    run = client.evaluate([0, 1, 2], models=[{"class_scores": frame}], classes=classes)
    assert run.metric("accuracy").value == 1


def test_periods_keep_their_names(client):
    frame = pd.DataFrame({**COLUMNS, "month": pd.PeriodIndex(["2024-01", "2024-02"] * 40, freq="M")})
    slices = client.evaluate("y", "p", data=frame, slices={"month": "month"}).model()["slices"]
    assert [part["value"] for part in slices] == ["2024-01", "2024-02"]


def test_a_frame_of_class_scores_keeps_its_names(client):
    labels, risk = [0, 0, 1, 1, 0], np.array([0.1, 0.4, 0.35, 0.8, 0.2])
    for frame in (pd.DataFrame, pl.DataFrame):
        run = client.evaluate(labels, class_scores=frame({"p_1": risk, "p_0": 1 - risk}))
        assert run.metric("roc_auc").value == pytest.approx(metrics.roc_auc_score(labels, risk))


def test_an_ordered_category_gives_its_order(client):
    labels, guessed, order = [0, 1, 2, 2, 0, 1], [0, 2, 2, 1, 1, 1], ["low", "medium", "high"]
    words = [pd.Series(pd.Categorical.from_codes(each, order, ordered=True)) for each in (labels, guessed)]
    run = client.evaluate(words[0], predictions=words[1], metrics=["kappa_linear"])
    assert run.metric("kappa_linear").value == pytest.approx(
        metrics.cohen_kappa_score(labels, guessed, weights="linear")
    )


def test_a_wait_pauses_if_the_server_answers_at_once(monkeypatch):
    run, pauses = {"id": "1", "name": "a", "kind": "evaluation", "progress": {"done": 0, "total": 1}}, []
    statuses = iter(["running"] * 4 + ["succeeded"])
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=run | {"status": next(statuses)}))
    monkeypatch.setattr("time.sleep", pauses.append)
    with Client("http://127.0.0.1:1", transport=transport) as client:
        client.wait("1")
    assert len(pauses) == 3
    assert min(pauses) > 0
