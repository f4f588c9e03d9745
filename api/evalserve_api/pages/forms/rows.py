"""The controls that say which rows a run takes, and what their outcome is."""

from dataclasses import dataclass
from typing import Any

from evalserve_api.pages.forms import guesses, typed
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import MAIN, MORE, NO_GUESS, Form, Guess
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.rows import Range
from evalserve_service.schemas.wording import moment
from evalserve_service.service import Project
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import Task

Fields = dict[str, Any]  # of a request, in which None stands for the default

SECOND_FILE, SOME_ROWS = "True outcomes from a second file", "Only some rows"
_MOST_DATASETS, _MOST_TICKS = 100, 60


def columns_of(project: Project, dataset_id: str) -> Columns:
    return Columns.of(project.datasets.get(dataset_id), project.datasets.table(dataset_id)[0])


def other_dataset(form: Form, project: Project, own: Columns, name: str, label: str, **more: Any) -> Columns | None:
    """One of the latest, or a file that is uploaded here."""
    others = [each for each in project.datasets.page(_MOST_DATASETS, None).items if each.id != own.dataset.id]
    texts = {each.id: f"{each.name or 'No name'}, {moment(each.created_at)}" for each in others if each.created_at}
    chosen = form.select(name, label, texts, **more)
    form.upload(name, "Or upload it")
    return columns_of(project, chosen) if chosen else None


def join(form: Form, project: Project, columns: Columns) -> tuple[Fields | None, Columns]:
    form.part(SECOND_FILE)
    hint = "Such as labels that came later, or the judgements of a search run."
    if (other := other_dataset(form, project, columns, "join", "The second file", hint=hint)) is None:
        return None, columns
    shared = [name for name in columns.names() if name in other.names()]
    keys = [name for name in shared if name not in guesses.outputs_among(shared) and name != "value"]
    lack = "The key must have the same name in both files. Rename it in one, and upload that again."
    guess = Guess(keys, "Both files have them." if keys else lack, not keys)
    keys = form.ticks("on", "Match the rows by", shared, guess=guess, is_needed=True, fills=["/join/on"])
    if not shared:
        form.need("on", lack)
    lone = {"full": "count against the model", "left": "are left out"}
    asked = {
        "dataset": other.dataset.id,
        "on": keys,
        "how": form.one_of("how", "Outcomes that match no row", lone, fills=["/join/how"]),
        "keep": form.select(
            "keep", "A key that comes twice", {"last": "takes its last row"}, empty="is refused", fills=["/join/keep"]
        ),
    }
    return asked, columns.joined(other, keys)


def fill(form: Form, joined: Fields | None, outcome: Any) -> Fields | None:
    if not (joined and isinstance(outcome, str)):
        return joined
    form.part(SECOND_FILE)
    hint = "For a file that lists only the positives."
    value = form.typed("fill", "Outcome of rows without a match", str, hint=hint, fills=["/join/fill"])
    return joined | {"fill": value and {outcome: value}}


def where(form: Form, columns: Columns, name: str = "where", label: str = "Keep rows by") -> tuple[Fields, Columns]:
    """Also the columns with those rows alone."""
    pointer = "/" + name.replace(":", "/")
    if (column := form.select(name, label, columns.names(), empty="all rows", fills=[pointer])) is None:
        return {}, columns
    wanted: Any
    if 0 < len(counts := columns.counts(column)) <= _MOST_TICKS:
        wanted = form.ticks(f"{name}:values", "Keep these values", counts, is_needed=True)
    elif columns.type(column) == "text":
        wanted = form.typed(f"{name}:values", "Keep these values", typed.lines, kind="lines", hint="One a line.")
    else:
        is_date = columns.type(column) == "date"
        read, kind = (str, "date") if is_date else (typed.number, "text")
        ends = {end: form.typed(f"{name}:{end}", end.capitalize(), read, kind=kind) for end in ("from", "before")}
        wanted = ends if set(ends.values()) != {None} else None
    if not wanted:
        form.need(name, "Say which of its values to keep.")
        return {}, columns
    try:
        return {column: wanted}, columns.where(column, Range(**wanted) if isinstance(wanted, dict) else wanted)
    except InvalidRequest as error:
        form.controls[name].problem = error.detail
        return {}, columns


@dataclass(frozen=True)
class Outcome:
    task: Task
    labels: str | list[str] | None  # the column, or one for each label
    classes: list[str]
    positive: str | None
    fields: Fields

    @property
    def columns(self) -> list[str]:
        return [self.labels] if isinstance(self.labels, str) else self.labels or []


def outcome(form: Form, columns: Columns, is_fitted: bool) -> Outcome:
    """The task follows from the outcome, and yet some tasks have none."""
    form.part(MAIN)
    tasks = {name: task for name, task in TASKS.items() if task.fit or not is_fitted}
    special = guesses.special_task(columns, tasks)
    guess = guesses.outcome(columns, tasks.get(form.peek("task", tasks, special) or ""))
    labels: Any = form.peek("labels", columns.names(), guess)
    of_task = special if special.values or not labels else guesses.plain_task(columns, labels, tasks)
    task = tasks[form.peek("task", tasks, of_task) or next(iter(tasks))]
    about: Fields = {"is_needed": True, "fills": ["/labels", "/target"]}
    if task.has_label_sets:
        hint, every = "A column of 0 and 1 for each, or one column of lists.", columns.names() + columns.names("other")
        ticked = form.ticks(
            "label_columns",
            "The true labels",
            every,
            hint=hint,
            guess=guess if labels in guess.values else Guess([labels]),
            **about,
        )
        labels = ticked[0] if len(ticked) == 1 else ticked
    elif "labels" in task.needs:
        hint = "What really happened." + " If another file has it, add that below." * (not labels)
        form.select("labels", "True outcome", columns.names(), guess=guess, hint=hint, **about)
    else:
        labels = None
    form.one_of("task", "What is predicted", {name: each.description for name, each in tasks.items()}, guess=of_task)
    has_classes = any(output.holds == "classes" for output in task.form)
    classes = labels if isinstance(labels, list) else list(columns.counts(labels)) if labels else []
    listed = None
    if has_classes:
        form.part(MORE)
        hint = "One a line, if the outcome lacks some or their order matters."
        names = guesses.joined_names(columns, labels) if task.has_label_sets and isinstance(labels, str) else []
        guess = Guess(["\n".join(names)], "These are the names in the cells.") if names else NO_GUESS
        listed = form.typed("classes", "Classes", typed.lines, kind="lines", hint=hint, guess=guess)
        form.part(MAIN)
    positive = None
    if task.has_threshold or ("positive_label" in task.takes and not task.fit):
        known = listed or classes
        hint = "The one that you want to find." if has_classes else "The code that stands for it."
        label, usual = "Positive class" if has_classes else "The event", guesses.positive_class(known)
        positive = form.select("positive_label", label, known, guess=usual, hint=hint, is_needed=bool(labels))
    fields = {"task": task.name, "classes": listed, "positive_label": positive}
    return Outcome(task, labels, (listed or classes) if has_classes else [], positive, fields)


def gaps(form: Form, columns: Columns, used: list[str], may_have_more: bool) -> str | None:
    """The choice is in view where there are gaps. A second file `may_have_more`."""
    found = [f"{columns.n_missing(name):,} in {name!r}" for name in used if columns.n_missing(name)]
    reason = f"There are gaps: {', '.join(found[:3])}." if found else "One file may lack rows that the other has."
    guess = Guess(["drop"], reason) if found or may_have_more else NO_GUESS
    form.part(MAIN if guess.values else MORE)
    hint = "The report counts them. A row without the model's output counts against every gate."
    options = {"error": "stop the run", "drop": "are left out"}
    return form.one_of("on_missing", "Rows with a gap", options, guess=guess, hint=hint)


def sampling(form: Form, columns: Columns) -> Fields:
    form.part(MORE)
    return {
        "groups": form.select("groups", "Groups", columns.names(), hint="Rows that belong together, as one patient's."),
        "weights": form.select("weights", "Weights", columns.names("number"), hint="The cases that a row stands for."),
        "confidence": confidence(form),
    }


def confidence(form: Form) -> float | None:
    return form.typed("confidence", "Level of the intervals", typed.share, placeholder="0.95")


def record(form: Form, columns: Columns) -> Fields:
    form.part("Name and date")
    name = Guess([(columns.dataset.name or "")[:200]])
    return {
        "name": form.typed("name", "Name of the run", str, guess=name, hint="Runs of one name make a history."),
        "as_of": form.typed("as_of", "Date of the data", str, kind="date", hint="By default now. Dates are in UTC."),
        "tags": form.typed("tags", "Tags", typed.tags, kind="lines", hint="One a line, as key: value."),
    }
