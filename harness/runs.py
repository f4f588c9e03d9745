"""Requests, and checks of answers, that the tests of the API, storage and jobs share."""

from harness.servers import WAIT, eventually

SMALL = {"labels": [0, 1, 0, 1], "scores": [0.1, 0.8, 0.5, 0.4]}
QUICK = {"dataset": "iris", "target": "target", "models": [{"type": "lda"}]}
# Twenty fits of about a tenth of a second each.
LONG = {
    "dataset": "digits",
    "target": "target",
    "cv": {"folds": 10, "repeats": 2},
    "models": [{"type": "random_forest", "params": {"n_estimators": 15}}],
}
ENDLESS_MODEL = {"type": "mlp", "params": {"hidden_layer_sizes": [300, 300], "max_iter": 10_000}}
ENDLESS = {"dataset": "digits", "target": "target", "models": [ENDLESS_MODEL]}
# One split, with thousands of fits in it.
_GRID = {"n_estimators": list(range(10, 40)), "max_depth": list(range(5, 30))}
ENDLESS_SEARCH = ENDLESS | {
    "models": [{"type": "random_forest", "search": {"grid": _GRID}}],
    "cv": {"scheme": "holdout"},
}


def succeeded(api, route, request):
    response = api.post(f"/v1/{route}", json=request, headers=WAIT)
    assert response.status_code == 201, response.text[:500]
    assert response.json()["status"] == "succeeded", response.json()["error"]
    return response.json()


def queued(api, request):
    """The id of a new cross-validation."""
    response = api.post("/v1/cross-validations", json=request)
    assert response.status_code == 202, response.text[:500]
    return response.json()["id"]


def fetch(api, run_id):
    return api.get(f"/v1/runs/{run_id}").json()


def ended(api, run_id):
    return api.get(f"/v1/runs/{run_id}", headers=WAIT).json()


def once_running(api, run_id, fits_done=0):
    def look():
        run = fetch(api, run_id)
        assert run["status"] in ("queued", "running"), run["error"]
        return run["status"] == "running" and run["progress"]["done"] >= fits_done and run

    return eventually(look)


def problem(response, status, code=None):
    assert response.status_code == status, response.text[:500]
    assert response.headers["content-type"] == "application/problem+json"
    assert len(response.content) < 8192
    found = response.json()
    assert found["status"] == status
    assert code in (None, found["code"])
    return found


def without_times(value):
    """A result, less the part that differs between two runs of the same request."""
    if isinstance(value, dict):
        return {key: without_times(member) for key, member in value.items() if key != "fit_seconds"}
    return [without_times(item) for item in value] if isinstance(value, list) else value


def examples_of(content):
    """Those of a request's body in the OpenAPI schema."""
    return [content["example"]] if "example" in content else [each["value"] for each in content["examples"].values()]
