"""The controls that say which columns hold what each model gave."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evalserve_api.pages.forms import guesses, typed
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import MAIN, MORE, NO_GUESS, Form, Guess
from evalserve_api.pages.forms.rows import Fields, Outcome
from evalserve_service.schemas.datasets import ColumnType
from evalserve_service.schemas.labels import as_number
from evalserve_service.tasks.names import without_level
from evalserve_service.tasks.per_row.words import usual_grade
from evalserve_service.tasks.task import FormOutput

_TYPES: dict[str, tuple[ColumnType, ...]] = {
    "numbers": ("number", "boolean"),
    "classes": ("number", "boolean", "text"),
    "grades": ("number", "boolean", "text"),
    "lists": ("other", "text"),
}
_MOST_WORDS, _MOST_IN_SELECTS = 30, 20_000


@dataclass(frozen=True)
class Outputs:
    are_scores: bool
    columns: list[str]
    models: list[Fields]
    fields: Fields = field(default_factory=dict)  # of the request


def _per_class(form: Form, output: FormOutput, free: Sequence[str], classes: Sequence[str]) -> list[list[str]]:
    """Each model's columns."""
    guessed = guesses.class_columns(free, classes)
    n_models = 1
    if (most := min(len(free) // max(len(classes), 1), 5)) > 1:
        counts, guess = list(map(str, range(1, most + 1))), Guess([str(min(max(len(guessed), 1), most))])
        n_models = int(form.one_of("n_models", "Models in this file", counts, guess=guess))
    found = []
    for model in range(n_models):
        own = []
        for place, label in enumerate(classes):
            guess = Guess([guessed[model][place]], "Its name holds the class.") if model < len(guessed) else NO_GUESS
            name, text = (
                f"class:{model}:{label}",
                f"{f'Model {model + 1}: c' if n_models > 1 else 'C'}olumn for {label}",
            )
            about: Fields = {"guess": guess, "is_needed": True, "fills": [f"/models/{model}/{output.role}/{place}"]}
            about["fills"] += [f"/models/{model}/{output.role}"] * (place == 0)
            is_short = len(free) * len(classes) <= _MOST_IN_SELECTS
            own.append(form.select(name, text, free, **about) if is_short else form.typed(name, text, str, **about))
        found.append([name for name in own if name and name in free])
    return found


def _per_level(form: Form, output: FormOutput, ticked: Sequence[str]) -> tuple[list[Fields], list[float]]:
    """The models, and the levels that all of them have."""
    known = {name: level for own in guesses.forecasts(ticked).values() for name, level in own.items()}
    levels = {}
    for name in ticked:
        guess = Guess([repr(known[name])], "Read from its name.") if name in known else NO_GUESS
        about: Fields = {"guess": guess, "is_needed": True, "fills": ["/quantiles"], "hint": "0.5 is the median."}
        levels[name] = form.typed(f"level:{name}", f"Level of {name}", typed.share, **about)
    given = [level for level in levels.values() if level is not None]
    by_model: dict[str, list[str]] = {}
    for name in ticked:
        model = None
        if len(set(given)) < len(given):
            guess = Guess([without_level(name)], "Read from its name.")
            model = form.typed(f"model:{name}", f"Model of {name}", str, guess=guess, is_needed=True)
        by_model.setdefault(model or "forecast", []).append(name)
    wanted = sorted(set(given))
    for model, own in by_model.items():
        own.sort(key=lambda name: levels[name] or 0)
        if None not in levels.values() and [levels[name] for name in own] != wanted:
            form.need("outputs", f"Each model needs one column for each of the levels {wanted}, unlike {model!r}.")
    return [{"name": model[:200], output.role: own} for model, own in by_model.items()], wanted


def _grades(form: Form, columns: Columns, ticked: Sequence[str]) -> dict[str, float | None] | None:
    """Each word's number is in view, also where the service knows it."""
    found = dict.fromkeys(word for name in ticked if columns.type(name) == "text" for word in columns.counts(name))
    grades = {}
    for word in [word for word in found if as_number(word) is None][:_MOST_WORDS]:
        guess = NO_GUESS if (usual := usual_grade(word)) is None else Guess([f"{usual:g}"], "As is usual.")
        about: Fields = {"guess": guess, "is_needed": True, "fills": ["/grades"]}
        grades[word] = form.typed(f"grade:{word}", f"Grade for {word}", typed.number, **about)
    return grades or None


def outputs(form: Form, columns: Columns, outcome: Outcome, taken: Sequence[str]) -> Outputs:
    form.part(MAIN)
    task, classes = outcome.task, outcome.classes
    output, kinds = task.form[0], {each.text: each for each in task.form}
    if len(kinds) > 1:
        every = [name for name in columns.names() + columns.names("other") if name not in taken]
        guess = guesses.kind_of_output(columns, task, every, classes)
        output = kinds[form.one_of("output", "The model gives", kinds.keys(), guess=guess)]
    free = [name for name in columns.names(*_TYPES[output.holds]) if name not in taken]
    are_scores = output.role != "predictions"
    is_ordered = classes and (output.layout == "per-class" or output.holds == "lists") and not task.has_label_sets
    fields: Fields = {"classes": classes} if is_ordered else {}
    models: list[Fields]
    if output.layout == "per-class":
        found = _per_class(form, output, free, classes)
        models = [{"name": f"model {n}" if found[1:] else "model", output.role: own} for n, own in enumerate(found, 1)]
        return Outputs(are_scores, [name for own in found for name in own], models, fields)
    guess = guesses.models(columns, task, output, free, classes, outcome.positive)
    hint = "One for each level." if output.layout == "per-level" else "One for each model."
    fills = [f"/{output.role}", "/models"]
    ticked = form.ticks("outputs", "The model's columns", free, guess=guess, hint=hint, is_needed=True, fills=fills)
    models = [{"name": name[:200], output.role: name} for name in ticked]
    if output.layout == "per-level":
        models, fields["quantiles"] = _per_level(form, output, ticked)
    if output.holds == "grades":
        fields["grades"] = _grades(form, columns, ticked)
    if are_scores and len(models) == 1 and "predictions" in task.takes and output.holds == "numbers":
        form.part(MORE)
        others = [name for name in columns.names() if name not in (*taken, *ticked)]
        hint = "If the model also says which class it chose."
        models[0]["predictions"] = form.select("predictions", "Predicted classes", others, hint=hint)
    return Outputs(are_scores, ticked, models, fields)
