"""Checks that the operating points, slices and gates of a request can be answered, within the limits."""

import polars as pl

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.evaluation.gates import gated_models
from evalserve_service.evaluation.plan import ModelPlan, Plan
from evalserve_service.limits import Limits
from evalserve_service.metrics.bootstrap import fewest_resamples
from evalserve_service.metrics.measures import metrics_for
from evalserve_service.metrics.paired import CLOSED_FORM_TESTS
from evalserve_service.metrics.ranking import PARTIAL_AREAS
from evalserve_service.metrics.registry import METRICS
from evalserve_service.schemas.questions import Gate, SliceChoice
from evalserve_service.tables.labels import label_text, sorted_labels

RESAMPLES_FOR_GATES = 1000


def check_questions(plan: Plan, table: pl.DataFrame, limits: Limits) -> None:
    """Also turns the bootstrap on if a gate needs it."""
    options = plan.options
    has_ranking = plan.target.task == "binary" and any(model.scores for model in plan.models)
    for name in ("threshold", "max_fpr", "operating_points"):
        if getattr(options, name) not in (None, []) and not has_ranking:
            raise InvalidRequest(f"{name} needs scores and a binary task.", f"/{name}")
    if options.prevalence:
        _check_prevalence(plan, table)
    for number, gate in enumerate(options.gates):
        _check_gate(gate, plan, table, f"/gates/{number}")
        if gate.operating_point or (gate.versus and gate.metric not in CLOSED_FORM_TESTS):
            options.bootstrap = options.bootstrap or min(RESAMPLES_FOR_GATES, limits.max_resamples)
    if options.gates and 0 < options.bootstrap < (fewest := fewest_resamples(options.confidence)):
        raise InvalidRequest(
            f"{options.bootstrap:,} resamples cannot decide a gate at this confidence. Ask for {fewest:,} or more.",
            "/bootstrap",
        )
    limits.check("max_resamples", options.bootstrap, "resamples", "/bootstrap")
    points = min(table.height, table.height if options.full_curves else options.curve_points)
    curves = sum(max(1, len(model.scores)) for model in plan.models if model.scores or not plan.target.classes)
    limits.check(
        "max_curve_points", points * curves, "curve points", "/full_curves" if options.full_curves else "/curve_points"
    )


def _check_prevalence(plan: Plan, table: pl.DataFrame) -> None:
    if plan.target.task != "binary":
        raise InvalidRequest("prevalence needs a binary task.", "/prevalence")
    if table["label"].min() == table["label"].max():
        raise InvalidRequest("prevalence reweights the two classes, but the rows hold only one.", "/prevalence")


def _check_gate(gate: Gate, plan: Plan, table: pl.DataFrame, pointer: str) -> None:
    models = {model.name: model for model in plan.models}
    if gate.operating_point and (METRICS[gate.metric].needs != "labels" or plan.target.task != "binary"):
        raise InvalidRequest(
            "An operating point suits a binary task and a measure from counts, such as recall.",
            f"{pointer}/operating_point",
        )
    for name in filter(None, (*gated_models(gate, list(models), pointer), gate.versus)):
        _check_gated_model(gate, models[name], plan, pointer)
    if gate.slice:
        _check_slice(gate.slice, plan, table, f"{pointer}/slice")


def _check_gated_model(gate: Gate, model: ModelPlan, plan: Plan, pointer: str) -> None:
    task = plan.target.task
    if gate.metric not in metrics_for(task, bool(model.scores), model.is_probability, plan.options.max_fpr):
        entry = METRICS[gate.metric]
        needs: str = "max_fpr" if gate.metric in PARTIAL_AREAS and model.scores else entry.needs
        needs = needs if task in entry.tasks else f"a {' or '.join(entry.tasks)} task, and this one is {task}"
        raise InvalidRequest(f"{quoted(model.name)} has no {gate.metric}: it needs {needs}.", f"{pointer}/metric")
    if gate.operating_point:
        if not model.scores:
            raise InvalidRequest(f"{quoted(model.name)} has no scores to cut.", f"{pointer}/operating_point")
    elif (
        task == "binary"
        and METRICS[gate.metric].needs == "labels"
        and model.threshold is None
        and model.predictions is None
    ):
        raise InvalidRequest(
            f"A gate on {gate.metric} must not rest on the default cut. "
            f"Give {quoted(model.name)} a threshold or predictions, or the gate an operating_point.",
            pointer,
        )


def _check_slice(choice: SliceChoice, plan: Plan, table: pl.DataFrame, pointer: str) -> None:
    if choice.by not in plan.slices:
        known = f"The slices are {listed(plan.slices)}." if plan.slices else "Add it to slices."
        raise InvalidRequest(f"There is no slice named {quoted(choice.by)}. {known}", f"{pointer}/by")
    values = table[plan.slices[choice.by]].unique()
    if label_text(choice.value) not in values:
        raise InvalidRequest(
            f"No row has {quoted(choice.value)} for {quoted(choice.by)}. It holds {listed(sorted_labels(values))}.",
            f"{pointer}/value",
        )
