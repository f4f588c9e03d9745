"""Record a database as this release writes it, for all later releases to read.

    python -m tests.storage.record_release

Run it once for each new schema. The file of a schema that has been released is never written again.
"""

import json
import lzma
import random
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from harness import servers
from harness.runs import ENDLESS, ended, queued, succeeded

RELEASED = Path(__file__).with_name("released")


def _requests(dataset):
    table = {"dataset": dataset, "target": "y", "features": ["a", "site"], "cv": {"folds": 3}, "curve_points": 10}
    questions = {
        "slices": {"site": "site"},
        "operating_points": [{"rule": "youden"}],
        "prevalence": 0.1,
        "gates": [{"metric": "roc_auc", "at_least": 0.6}],
        "models": [{"name": "a", "scores": "a"}, {"name": "b", "scores": "b"}],
    }
    chosen = questions | {"threshold": {"rule": "best_f1"}, "metrics": ["default", "fbeta@2"]}
    synthetic = {"synthetic": {"coefficients": [0, 1]}, "model": {"type": "polynomial"}, "rounds": 3}
    inline = {
        "kind": list("abc") * 10,
        "amount": [i % 7 + 0.5 for i in range(30)],
        "x": [i % 3 + i / 20 for i in range(30)],
    }
    inline |= {"w": [1, 2] * 15, "g": [i // 2 + 0.5 for i in range(30)]}
    tied = {"data": inline, "features": ["x"], "weights": "w", "groups": "g", "cv": {"folds": 3}, "curve_points": 10}
    gates = [{"metric": "accuracy", "at_least": 0.2}]
    fair = {
        "labels": "y",
        "scores": "a",
        "curve_points": 10,
        "as_of": "2026-11-02",
        "where": {"b": {"from": 0.1}},
        "slices": {"b": {"column": "b", "edges": [0.5]}},
        "contrasts": [{"by": "b", "metric": "roc_auc"}],
        "gates": [{"metric": "brier", "slice": {"by": "b"}, "contrast": "ratio", "at_most": 2}],
    }
    skipped = {
        "labels": [0, 1] * 60,
        "scores": [None if i % 29 == 3 else 70 - 40 * (i % 2) + i % 7 * 4 for i in range(120)],
        "score_type": "percent",
        "direction": "lower",
        "threshold": 55,
        "on_missing": "drop",
        "curve_points": 10,
        "slices": {"site": ["N", "S", None] * 40},
        "gates": [{"metric": "accuracy", "at_least": bound} for bound in (0.5, 0.95)],
    }
    return [
        (f"datasets/{dataset}/evaluations", {"labels": "y", "curve_points": 10, "bootstrap": 30_000, **chosen}),
        ("cross-validations", tied | {"target": "kind", "models": [{"type": "svm"}, {"type": "lda"}], "gates": gates}),
        ("cross-validations", tied | {"target": "amount", "models": [{"type": "ridge"}]}),
        (f"datasets/{dataset}/evaluations", {"labels": "y", "curve_points": 10, **questions}),
        ("evaluations", {"labels": [0, 1, 2], "class_scores": [[0.6, 0.2, 0.2], [0.1, 0.8, 0.1], [0.5, 0.1, 0.4]]}),
        ("evaluations", {"labels": [1.5, 2, 4], "predictions": [1, 2.5, 3], "weights": [1, 2, 1]}),
        ("cross-validations", table | {"models": [{"type": "lda"}, {"type": "knn"}], "importance": True}),
        ("cross-validations", table | questions | {"models": [{"type": "lda"}], "threshold": {"rule": "youden"}}),
        ("validation-curves", table | {"model": {"type": "knn"}, "param": "n_neighbors", "values": [9, 3]}),
        ("learning-curves", table | {"model": {"type": "lda"}, "sizes": [0.5, 1]}),
        (f"datasets/{dataset}/evaluations", fair | {"bootstrap": 30_000, "timeout_seconds": 3000}),
        ("evaluations", skipped),
        ("bias-variance", synthetic | {"param": "degree", "values": [1, 2]}),
    ]


def _fill(folder):
    """A run of each kind that has succeeded, and then its twin that is still queued."""
    rng = random.Random(0)
    lines = [f"{i % 2},{rng.random() / 2 + i % 2 / 4:.2f},{rng.random():.2f},{rng.choice('NS')}" for i in range(60)]
    downloads = {}
    with servers.serve(folder) as api:
        dataset = api.post("/v1/datasets", files={"file": ("risks.csv", "\n".join(["y,a,b,site", *lines[:40]]))}).json()
        api.post(f"/v1/datasets/{dataset['id']}/rows", files={"file": "\n".join(["y,a,b,site", *lines[40:]])})
        requests = _requests(dataset["id"])
        for number, (route, request) in enumerate(requests):
            run = succeeded(api, route, request | {"name": str(number), "tags": {"team": "risk"}})
            if (response := api.get(f"/v1/runs/{run['id']}/predictions")).is_success:
                downloads[run["id"]] = response.json()
        ended(api, queued(api, ENDLESS | {"timeout_seconds": 0.1}))
        api.post(f"/v1/runs/{queued(api, ENDLESS)}/cancel")
    with servers.serve(folder, "--no-worker") as api:
        for number, (route, request) in enumerate(requests):
            response = api.post(f"/v1/{route}", json=request | {"name": str(number), "tags": {"was": "queued"}})
            if response.status_code != 202:
                api.delete(response.headers["location"])
    return downloads


def main():
    with tempfile.TemporaryDirectory() as folder:
        downloads = _fill(folder)
        with closing(sqlite3.connect(Path(folder, "evalserve.db"))) as connection:
            (schema,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
            connection.execute("VACUUM INTO ?", [str(copy := Path(folder, "copy.db"))])
        (RELEASED / f"{schema}.sqlite.xz").write_bytes(lzma.compress(copy.read_bytes()))
        (RELEASED / f"{schema}.downloads.json.xz").write_bytes(lzma.compress(json.dumps(downloads).encode()))


if __name__ == "__main__":
    main()
