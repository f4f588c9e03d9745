"""The forms that fit models: a cross-validation, and the three curves over complexity."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from evalserve_api.pages.forms import guesses, plans, rows, typed
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import MAIN, MORE, Form, Guess
from evalserve_api.pages.forms.plans import Order
from evalserve_api.pages.forms.rows import Fields
from evalserve_service.models.catalogue import model_types
from evalserve_service.schemas.wording import value_text, words
from evalserve_service.service import Project
from evalserve_service.tasks.task import Task

_USUAL_MODELS = ("logistic_regression", "ridge", "random_forest")
_USUAL_PARAMETERS = ("max_depth", "n_neighbors", "alpha", "C", "degree")
_SCHEMES = {
    "holdout": "once, into training and test",
    "time_series": "by time, testing on later rows",
    "predefined": "by a column's values",
    "leave_one_out": "leaving out one row at a time",
}
_CURVES = {
    "validation_curve": "the error as a parameter varies",
    "learning_curve": "the error as the rows grow",
    "bias_variance": "bias and variance",
}


def _value(text: str) -> Any:
    with suppress(ValueError):
        return typed.number(text)
    return {"true": True, "false": False}.get(text, text)


def _values(text: str) -> list[Any]:
    return list(map(_value, typed.items(text)))


def _parameters(form: Form, entry: Any, task: Task, pointer: str, but_for: str | None = None) -> Fields:
    """A model of a request. A parameter with several values is tuned within each training fold."""
    form.part(f"Parameters of {words(entry.type)}")
    params, grid = {}, {}
    for name, schema in entry.params["properties"].items():
        if name == but_for:
            continue
        default, is_list = schema.get("default"), schema.get("type") == "array"
        hint = schema.get("description", "").replace("`", "") + " Give several to try each." * (not is_list)
        about: Fields = {"hint": hint, "placeholder": "" if default is None else value_text(default).strip("[]")}
        about["fills"] = [f"{pointer}/params/{name}", f"{pointer}/search/grid/{name}"]
        if values := form.typed(f"{entry.type}.{name}", name, lambda text: _values(text.strip("[]")), **about):
            if is_list or len(values) == 1:
                params[name] = values if is_list else values[0]
            else:
                grid[name] = values
    model = {"type": entry.type, "params": params, "search": {"grid": grid} if grid else None}
    if task.fit and task.fit.classify:
        about = {"empty": "no", "hint": "It turns the scores into probabilities.", "fills": [f"{pointer}/calibrate"]}
        model["calibrate"] = form.select(f"{entry.type}.calibrate", "Calibrate", ["sigmoid", "isotonic"], **about)
    return model


def _splits(form: Form, columns: Columns) -> Fields:
    form.part("How the rows are split")

    def number(name: str, label: str, usual: str, read: Callable[[str], float] = typed.number) -> Fields:
        return {name: form.typed(name, label, read, placeholder=usual, fills=[f"/cv/{name}"])}

    def column(name: str, label: str, **more: Any) -> Fields:
        return {name: form.select(name, label, columns.names(), fills=[f"/cv/{name}"], **more)}

    cv = {"scheme": form.select("scheme", "Split the rows", _SCHEMES, empty="into folds", fills=["/cv"])}
    match cv["scheme"]:
        case None:
            return cv | number("folds", "Folds", "5") | number("repeats", "Repeats", "1")
        case "holdout":
            return cv | number("test_size", "Share to test on", "0.25", typed.share)
        case "time_series":
            return cv | number("folds", "Folds", "5") | column("order_by", "Time", empty="the rows' order")
        case "predefined":
            return cv | column("column", "Column of the folds", is_needed=True)
    return cv


def _features(form: Form, columns: Columns, taken: Sequence[str | None]) -> tuple[Fields, list[str]]:
    """`features` vouches for a column that gives the outcome away, so it is sent only where nothing else will do."""
    form.part(MAIN)
    free = [name for name in columns.names() if name not in (*taken, *columns.keys)]
    guess, hint = guesses.features(columns, free), "Leave out all that is known only after the outcome."
    about: Fields = {"hint": hint, "is_needed": True, "fills": ["/features", "/dataset"]}
    ticked = form.ticks("features", "Columns to learn from", free, guess=guess, **about)
    form.part(MORE)
    hint = "For a column that tells the outcome suspiciously well. Without it, no gate passes then."
    is_named = form.switch("vouch", "All these columns are known beforehand", hint=hint)
    numbers = [name for name in ticked if columns.type(name) != "date"]
    fields = {"categorical": form.ticks("categorical", "Columns of codes, and not of amounts", numbers)}
    if is_named or set(ticked) - set(guess.values):
        return fields | {"features": ticked}, free
    return fields | {"exclude": [name for name in free if name not in ticked]}, free


def _models(form: Form, task: Task) -> Fields:
    entries = _types(task)
    about: Fields = {"guess": Guess(_USUAL_MODELS), "is_needed": True}
    ticked = form.ticks("models", "Models", {name: words(name) for name in entries}, **about)
    return {"models": [_parameters(form, entries[name], task, f"/models/{i}") for i, name in enumerate(ticked)]}


def _types(task: Task) -> dict[str, Any]:
    """Every report has a baseline anyway."""
    return {entry.type: entry for entry in model_types() if task.name in entry.tasks and entry.type != "baseline"}


def _curve(kind: str, form: Form, task: Task) -> Fields:
    entries = _types(task)
    texts = {name: words(name) for name in entries}
    entry = entries[form.one_of("model", "Model", texts, guess=Guess(["decision_tree"]))]
    params, fields = entry.params["properties"], Fields()
    if kind == "learning_curve":
        hint, usual = "Shares of the training rows.", "0.1, 0.325, 0.55, 0.775, 1"
        fields["sizes"] = form.typed("sizes", "Sizes", typed.numbers, hint=hint, placeholder=usual)
    else:
        amounts = [name for name, schema in params.items() if "minimum" in str(schema).lower()]
        guess = Guess([*(name for name in amounts if name in _USUAL_PARAMETERS), *amounts][:1])
        fields["param"] = form.select("param", "Parameter to vary", list(params), guess=guess, is_needed=True)
        schema = params.get(fields["param"], {})
        examples = ", ".join(map(str, schema.get("enum", [1, 2, 4, 8])))
        hint = f"{schema.get('description', '').replace('`', '')} Such as {examples}."
        fields["values"] = form.typed("values", "Its values", _values, hint=hint, is_needed=True)
    return fields | {"model": _parameters(form, entry, task, "/model", but_for=fields.get("param"))}


def _fit(kind: str, form: Form, project: Project, columns: Columns) -> Order:
    dataset = columns.dataset.id
    join, columns = rows.join(form, project, columns)
    form.part(rows.SOME_ROWS)
    where, columns = rows.where(form, columns)
    outcome = rows.outcome(form, columns, is_fitted=True)
    request = outcome.fields | (_curve(kind, form, outcome.task) if kind in _CURVES else _models(form, outcome.task))
    request |= {"dataset": dataset, "target": outcome.labels, "where": where}
    request |= {
        "join": rows.fill(form, join, outcome.labels),
        "cv": None if kind == "bias_variance" else _splits(form, columns),
    }
    request |= rows.sampling(form, columns)
    cv = request["cv"] or {}
    taken = [*outcome.columns, request["groups"], request["weights"], cv.get("column"), cv.get("order_by")]
    features, free = _features(form, columns, taken)
    request |= features | {"on_missing": rows.gaps(form, columns, outcome.columns, may_have_more=bool(join))}
    if kind not in _CURVES:
        names = [model["type"] for model in request["models"]]
        request |= plans.asked(form, columns, outcome.task, free, names, outcome.task.default_metrics)
        request["importance"] = form.switch("importance", "Estimate each column's importance")
    return Order(kind, request | rows.record(form, columns) | plans.other_fields(form))


def cross_validation(form: Form, project: Project, columns: Columns) -> Order:
    return _fit("cross_validation", form, project, columns)


def curve(form: Form, project: Project, columns: Columns) -> Order:
    return _fit(form.one_of("curve", "Show", _CURVES), form, project, columns)
