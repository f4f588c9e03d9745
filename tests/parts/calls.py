"""Files in a source, and an evaluation of them in this process: in memory, or in parts of a given size."""

import os

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from evalserve_service.evaluation.accept import accept_columns
from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.runs.parts.accept import accept_in_parts
from evalserve_service.runs.parts.job import EvaluationInParts
from evalserve_service.runs.parts.passes import Workspace
from evalserve_service.runs.parts.scratch import Scratch
from evalserve_service.runs.sources.listing import list_path
from evalserve_service.runs.sources.roots import Root
from evalserve_service.runs.sources.table import SourceTable
from evalserve_service.schemas.limits import Limits

PLAIN = {"labels": "y", "scores": "s"}


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    risk, classes = rng.beta(1.2, 2.2, n), rng.integers(0, 4, n)
    labels, logits = rng.random(n) < risk**1.2, rng.normal(size=(n, 4)) + np.eye(4)[classes]
    amount = rng.lognormal(0, 1, n)
    columns = {
        "y": labels.astype(int),
        "word": np.where(labels, "sick", "well"),
        "s": risk,
        "tied": np.where(risk < 0.33, 0, risk.round(2)),
        "logit": 25 * np.log(risk / (1 - risk)),
        "called": (risk + rng.normal(0, 0.1, n) > 0.5).astype(int),
        "w": rng.lognormal(0, 1, n) * (rng.random(n) < 0.9),
        "signed": rng.normal(1, 0.7, n),
        "site": rng.choice(["a", "b", "c", "rare"], n, p=[0.5, 0.3, 0.198, 0.002]),
        "k": classes,
        "amount": amount,
        "guess": amount * rng.lognormal(0, 0.4, n),
        "steps": amount.round() + 0.5,
        **{f"p{i}": column for i, column in enumerate(softmax(logits, axis=1).T)},
        **{f"z{i}": column for i, column in enumerate(logits.round(1).T)},
    }
    return pl.DataFrame(columns).with_columns(gappy=pl.when(pl.Series(rng.random(n) < 0.9)).then("s"))


def write_days(folder, frame, days=3, **options):
    for day, part in enumerate(frame.iter_slices(-(-len(frame) // days))):
        (folder / f"day={day}").mkdir(parents=True)
        part.write_parquet(folder / f"day={day}" / "0.parquet", **options)
    return folder


def table_at(folder, limits=None):
    root, limits = Root("lake", str(folder)), limits or Limits()
    return SourceTable.listed(root, list_path(root, "", limits)[0], limits)


def in_memory(folder, **fields):
    request = TableEvaluationRequest.model_validate(fields | {"store_predictions": False})
    accepted = accept_columns(request, table_at(folder).narrowed(request.where), Limits())
    return EvaluationJob(accepted.plan, accepted.table).result().model_dump(mode="json"), accepted.request


def jobs_in_parts(folder, scratch, part_rows, **fields):
    """Makes a new job for each call, as another process would."""
    request, limits = TableEvaluationRequest.model_validate(fields), Limits(max_rows=100)
    accepted = accept_in_parts(request, table_at(folder).narrowed(request.where), limits)
    workspace = Workspace(
        Scratch(str(scratch)), {"lake": str(folder)}, part_rows * accepted.plan.bytes_per_row * 3 // 2
    )
    return lambda: EvaluationInParts(accepted.plan.model_dump_json().encode(), accepted.listing, workspace)


def in_parts(folder, scratch, part_rows, **fields):
    new_job = jobs_in_parts(folder, scratch, part_rows, **fields)
    planner, worker = new_job(), new_job()
    while steps := planner.next_pass().steps:
        for step in reversed(steps):
            worker.run_step(step)
    finished = new_job().finish(())
    return finished.result.model_dump(mode="json"), finished.request


def leaves(value, path=""):
    if isinstance(value, dict | list | tuple):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{path}/{key}")
    else:
        yield path, value


def assert_same(found, expected):
    """Every field, the curves and the messages too. A p value is a tail, which magnifies rounding."""
    found, expected = dict(leaves(found)), dict(leaves(expected))
    assert found.keys() == expected.keys()
    tolerance = {path: 1e-5 if "/p_" in path else 1e-9 for path in found}
    unequal = [path for path in found if found[path] != expected[path]]
    differing = {
        path: (found[path], expected[path])
        for path in unequal
        if found[path] != pytest.approx(expected[path], rel=tolerance[path], abs=1e-9)
    }
    assert not differing, differing


def register(api, path, source="lake", **options):
    return api.post("/v1/datasets", json={"source": source, "path": path}, **options)


def registered(api, path):
    response = register(api, path)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def started(api, dataset, **request):
    response = api.post(f"/v1/datasets/{dataset}/evaluations", json=PLAIN | request)
    assert response.status_code == 202, response.text[:500]
    return response.json()["id"]


def files_in(folder):
    return [name for _, _, names in os.walk(folder) for name in names]
