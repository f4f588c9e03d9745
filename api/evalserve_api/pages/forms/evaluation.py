"""The form for predictions that a file holds."""

from collections.abc import Sequence

from evalserve_api.pages.forms import guesses, plans, rows, typed
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import MAIN, MORE, NO_GUESS, Form, Guess
from evalserve_api.pages.forms.outputs import Outputs, outputs
from evalserve_api.pages.forms.plans import Order
from evalserve_api.pages.forms.rows import Fields
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.schemas.wording import capitalized, in_a_row, words
from evalserve_service.service import Project
from evalserve_service.tasks.task import Task

_COMPARE = "Compare with another file or system"
_OF_THE_PAIR = ("gates", "contrasts", "name", "tags")
_OF_BOTH = ("find_slices", "as_of", "on_missing")
_SCORE_TYPES = {
    "probability": "probabilities",
    "percent": "percentages",
    "logit": "logits",
    "score": "raw scores",
    "confidence": "the confidence in a class",
}


def _own_columns(form: Form, columns: Columns, task: Task, taken: Sequence[str]) -> Fields:
    """Those that only some tasks have."""
    form.part(MAIN)
    hints, found = {"queries": "The query or question that a row belongs to.", **task.columns}, {}
    for role in (role for role in (*task.needs, *task.takes) if role in hints):
        names = [
            name for name in (columns.names("number") if role in task.columns else columns.names()) if name not in taken
        ]
        guess = guesses.by_name(names, task.usual_names.get(role))
        about: Fields = {"guess": guess, "hint": hints[role], "is_needed": role in task.needs}
        found[role] = form.select(role, capitalized(words(role)), names, **about)
    return found


def _own_options(form: Form, task: Task) -> Fields:
    """A task's option that is one number needs no code here."""
    form.part(MAIN)
    found: Fields = {}
    for name, schema in task.options.model_json_schema()["properties"].items() if task.options else ():
        if schema["anyOf"][0]["type"] == "number":
            hint = schema["description"].replace("`", "")
            found[name] = form.typed(name, capitalized(words(name)), typed.number, hint=hint)
    if "better" in task.takes:
        found["better"] = form.one_of("better", "Better is", ["higher", "lower"])
    return found


def _scales(form: Form, task: Task, found: Outputs) -> Fields:
    form.part(MORE)
    fields: Fields = {}
    if found.are_scores and "score_type" in task.takes:
        fields["score_type"] = form.select(
            "score_type", "The scores are", _SCORE_TYPES, empty="as their range suggests"
        )
    if found.are_scores and "direction" in task.takes:
        hint, sides = "Lower, for ranks, distances and survival times.", ["higher", "lower"]
        fields["direction"] = form.select("direction", "Positive rows score", sides, empty="as usual", hint=hint)
    return fields


def _cheap_labels(form: Form, task: Task, found: Outputs, free: Sequence[str]) -> Fields:
    form.part("Few true labels, many cheap ones")
    hint = "Such as a model's judgement of every row. The true ones are empty outside a random sample."
    for place, model in enumerate(found.models) if "proxy_scores" in task.takes else ():
        label, fills = f"Cheap grades for {model['name']}", [f"/models/{place}/proxy_scores"]
        model["proxy_scores"] = form.select(f"proxy_scores:{place}", label, free, hint=hint, fills=fills)
    if "proxy_labels" not in task.takes:
        return {}
    return {"proxy_labels": form.select("proxy_labels", "Cheap labels", free, hint=hint)}


def _sides(form: Form, project: Project, columns: Columns) -> dict[str, tuple[str, Fields]]:
    """For each system that is evaluated apart: its dataset, and the `where` that picks its rows."""
    form.part(_COMPARE)
    own, hint = columns.dataset, "It has the same columns, for the same cases."
    if other := rows.other_dataset(form, project, columns, "other", "The other model's file", hint=hint):
        first, second = ((each.name or "No name")[:180] for each in (own, other.dataset))
        return {first: (own.id, {}), second + " (the other)" * (first == second): (other.dataset.id, {})}
    hint, names = "If this file has a row for each case and system.", columns.names("text", "number")
    column = form.select("systems", "Or the column of systems", names, guess=guesses.systems(columns), hint=hint)
    if column is None:
        return {}
    values = list(columns.counts(column))[:50]
    chosen = form.ticks("systems:values", "Compare these", values, guess=Guess(values[:10]), is_needed=True)
    return {value[:200]: (own.id, {column: [value]}) for value in chosen}


def _row_ids(form: Form, columns: Columns, free: Sequence[str], is_paired: bool) -> str | None:
    form.part(_COMPARE if is_paired else MORE)
    named = guesses.by_name(free, "id", "(.* )?(id|key)").values if is_paired else ()
    guess = Guess(named, "Guessed from its name.") if named else NO_GUESS
    hint = "The column that tells which rows of two runs are the same case."
    return form.select("row_ids", "Pair the rows by", columns.names(), guess=guess, hint=hint, empty="their order")


def evaluation(form: Form, project: Project, columns: Columns) -> Order:
    join, columns = rows.join(form, project, columns)
    sides = _sides(form, project, columns)
    form.part(rows.SOME_ROWS)
    where, columns = rows.where(form, columns)
    outcome = rows.outcome(form, columns, is_fitted=False)
    task = outcome.task
    own = _own_columns(form, columns, task, outcome.columns)
    taken = [*outcome.columns, *filter(None, own.values()), *columns.keys, *(c for _, w in sides.values() for c in w)]
    found = outputs(form, columns, outcome, taken)
    options = _own_options(form, task) | found.fields
    free = [name for name in columns.names() if name not in (*taken, *found.columns)]
    if sides and len(found.models) > 1:
        form.need("other", "Tick only one model above, as each file or system is one.")
    usual = task.defaults(TableEvaluationRequest.model_construct(**options))
    usual = [name for name in usual if found.are_scores or task.metric(name).needs in ("labels", "values")]
    request = outcome.fields | own | options
    request |= plans.asked(form, columns, task, free, list(sides) or [each["name"] for each in found.models], usual)
    cheap = _cheap_labels(form, task, found, free)
    has_cheap = any(cheap.values()) or any(model.get("proxy_scores") for model in found.models)
    with_gaps = [] if task.takes_gaps or has_cheap else [*outcome.columns, *found.columns]
    with_gaps = [name for name in with_gaps if not (task.has_label_sets and columns.type(name) == "text")]
    request |= cheap | rows.record(form, columns) | rows.sampling(form, columns) | _scales(form, task, found)
    request |= {
        "labels": outcome.labels,
        "models": found.models,
        "where": where,
        "join": rows.fill(form, join, outcome.labels),
        "on_missing": rows.gaps(form, columns, with_gaps, bool(join or sides) and not task.takes_gaps),
        "row_ids": None if own.get("queries") else _row_ids(form, columns, free, bool(sides)),
    }
    request |= plans.other_fields(form)
    if len(sides) < 2:
        return Order(EVALUATION.name, request | {"where": where | next(iter(sides.values()), ("", {}))[1]})
    each = {name: value for name, value in request.items() if name not in _OF_THE_PAIR}
    paired = {name: request[name] for name in (*_OF_THE_PAIR, *_OF_BOTH)}
    if "name" not in form.chosen:
        paired["name"] = f"Comparison of {in_a_row(list(sides))}"[:200]
    apart = {name: (dataset, each | {"name": name, "where": where | rest}) for name, (dataset, rest) in sides.items()}
    return Order(EVALUATION.name, paired, apart)
