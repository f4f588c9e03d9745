"""Each two features together, on each task: the answer is a whole run or a refusal, and everything can show it."""

import io
from itertools import combinations

import numpy as np
import polars as pl
import pytest

from evalserve_service.tasks.catalogue import TASKS
from harness.servers import WAIT

pytestmark = pytest.mark.slow

N = 240
_rng = np.random.default_rng(0)
_risk = _rng.random(N)
_ill = (_rng.random(N) < _risk).astype(int)
_question = np.arange(N) // 4
_is_checked = _rng.random(N // 4).repeat(4) < 0.5
TABLE = pl.DataFrame(
    {
        "ill": _ill,
        "checked": np.where(_is_checked, _ill, np.nan),
        "new": _risk,
        "sampled": np.where(_is_checked, _risk, np.nan),
        "old": (_risk + _rng.normal(0, 0.2, N)).clip(0.01, 0.99),
        "gappy": np.where(np.arange(N) % 50 == 7, np.nan, _risk),
        "amount": _risk + _rng.normal(0, 0.1, N),
        "months": _rng.exponential(12 - 10 * _risk),
        "question": _question,
        "w": 1.0 + _question % 3,
        "site": _question // 5,
        "age": 20 + _question % 50,
    },
    nan_to_null=True,
)
REQUESTS = {
    "binary": {"labels": "ill", "threshold": 0.5},
    "regression": {"labels": "amount"},
    "ranking": {"labels": "ill", "queries": "question"},
    "per_row": {"queries": "question"},
    "survival": {"labels": "ill", "times": "months", "horizon": 5},
}
FEATURES = ("weights", "groups", "bins", "weak slices", "gaps", "cheap labels", "versus", "contrast", "bootstrap")


def request_with(task, features):
    role, metric = "predictions" if task == "regression" else "scores", TASKS[task].main_metrics[0]
    gate = {"metric": metric, "at_least": 0.1}
    models = [{"name": "new", role: "gappy" if "gaps" in features else "new"}]
    fields = {
        "weights": {"weights": "w"},
        "groups": {"groups": "site"},
        "bins": {"slices": {"age": {"column": "age", "quantiles": 3}}},
        "weak slices": {"find_slices": {"columns": ["age", "site"]}},
        "gaps": {"on_missing": "drop"},
        "cheap labels": {"labels": "checked", "proxy_labels": "ill"},
        "versus": {"models": [*models, {"name": "old", role: "old"}], "gates": [gate | {"versus": "old"}]},
        "contrast": {"slices": {"w": "w"}, "contrasts": [{"by": "w", "metric": metric}]},
        "bootstrap": {"bootstrap": 100},
    }
    if task == "per_row":
        fields["cheap labels"] = {"models": [{"name": "new", "scores": "sampled", "proxy_scores": "old"}]}
    request = REQUESTS[task] | {"task": task, "models": models, "gates": [gate]}
    for name in features:
        request |= fields[name]
    return request


@pytest.mark.parametrize("task", REQUESTS)
def test_each_two_features_are_answered_and_shown_or_refused(sqlite_api, task):
    TABLE.write_parquet(file := io.BytesIO())
    dataset = sqlite_api.post("/v1/datasets", files={"file": ("a.parquet", file.getvalue())}).json()["id"]
    for features in combinations(FEATURES, 2):
        answer = sqlite_api.post(f"/v1/datasets/{dataset}/evaluations", json=request_with(task, features), headers=WAIT)
        if answer.status_code == 422 and "cheap labels" in features:
            continue
        assert answer.json().get("status") == "succeeded", (features, answer.text[:400])
        run = answer.json()
        again = sqlite_api.post("/v1/evaluations", json={"runs": [run["id"]], "bootstrap": run["request"]["bootstrap"]})
        for first, second in zip(run["result"]["models"], again.json()["result"]["models"], strict=True):
            values = [{name: each["value"] for name, each in model["metrics"].items()} for model in (first, second)]
            assert values[0] == pytest.approx(values[1]), features
        plots = [each["name"] for each in sqlite_api.get(f"/v1/runs/{run['id']}/plots").json()["items"]]
        for path in ("/runs/{}", "/v1/runs/{}/report?format=markdown", *(f"/v1/runs/{{}}/plots/{n}" for n in plots)):
            assert sqlite_api.get(path.format(run["id"])).status_code == 200, (features, path)
