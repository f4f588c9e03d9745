"""What a dataset's columns are for, with the reason. Wherever the service has a rule of its own, that rule decides."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import NO_GUESS, Guess
from evalserve_service.fitting.identifiers import identifiers
from evalserve_service.schemas.errors import listed, quoted
from evalserve_service.schemas.labels import MOST_WHOLE_NUMBER_CLASSES
from evalserve_service.schemas.wording import in_a_row
from evalserve_service.tables.columns import stray_word
from evalserve_service.tasks.binary.task import usual_pair
from evalserve_service.tasks.catalogue import task_for_classes
from evalserve_service.tasks.classes.labels import has_fraction
from evalserve_service.tasks.inputs import Column
from evalserve_service.tasks.names import classes_named, levels_named, without_level, words_of
from evalserve_service.tasks.regression.task import TASK as REGRESSION
from evalserve_service.tasks.task import FormOutput, Task

_TRUTH = "target|labels?|truth|true|actual|outcome|gold|relevance|y"
# Whole names come before parts of names: `outcome` is surer than `label_source`, and `ticket_class` says nothing.
_TRUTH_NAMES = (f"(({_TRUTH}|ground) ?)+(class|value)?", "class", f".* ({_TRUTH})", "(true|actual|gold) .*")
_OUTPUT = r".*(score|prob|pred|logit|forecast).*|(.* )?risk( .*)?|p( .*)?|y ?hat.*|(.* )?q \d.*"
_MOST_MODELS, _MOST_LOOKED_AT, _ROWS_FOR_IDS = 5, 100, 100_000
_ODD_SHARE = 0.02  # of the rows: classes this rare, beside two common ones, may be slips


def _is_named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, " ".join(words_of(name))))


def by_name(names: Sequence[str], *patterns: str | None) -> Guess:
    """Nothing unless one column stands out. A wrong guess would give a wrong report that looks right."""
    for pattern in filter(None, patterns):
        if found := [name for name in names if _is_named(name, pattern)]:
            return Guess(found, "Guessed from its name.") if len(found) == 1 else NO_GUESS
    return NO_GUESS


def outputs_among(names: Sequence[str]) -> list[str]:
    return [name for name in names if _is_named(name, _OUTPUT)]


def outcome(columns: Columns, task: Task | None) -> Guess:
    outputs = outputs_among(columns.names())
    others = [name for name in columns.names() if name not in (*outputs, *columns.keys)]
    if len(joined := [name for name in columns.names() if columns.is_joined(name)]) == 1:
        return Guess(joined, "It is the only column that the second file adds.")
    if len(others) == 1 and not ids(columns, others):
        return Guess(others, "All other columns are named like predictions.")
    if (named := by_name(others, task.usual_names.get("labels") if task else None, *_TRUTH_NAMES)).values:
        return named
    flags = [name for name in others[:_MOST_LOOKED_AT] if _is_yes_or_no(columns, name)] if outputs else []
    return Guess(flags, "It is the only column that says yes or no.") if len(flags) == 1 else NO_GUESS


def _is_yes_or_no(columns: Columns, name: str) -> bool:
    values = [label.lower() for label in columns.counts(name)]
    return len(values) == 2 and bool(usual_pair(values) or sorted(values) == ["no", "yes"])


def joined_names(columns: Columns, name: str) -> list[str]:
    """The names in cells such as billing|login, if most of them also stand alone in some row."""
    cells = columns.counts(name) if columns.type(name) == "text" else {}
    names = {part.strip() for cell in cells if re.search("[|;]", cell) for part in re.split("[|;]", cell)}
    is_sure = 2 * len(names & set(cells)) > len(names)
    return sorted(names | {cell for cell in cells if not re.search("[|;]", cell)}) if is_sure else []


def forecasts(names: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each model, the level of each of its columns."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(without_level(name), []).append(name)
    if levels := levels_named(names):
        return {"": dict(zip(names, levels, strict=True))}
    return {model: dict(zip(own, found, strict=True)) for model, own in groups.items() if (found := levels_named(own))}


def special_task(columns: Columns, tasks: Mapping[str, Task]) -> Guess:
    """One that a request has to name."""
    names, read_as = columns.names(), columns.dataset.read_as
    for task in tasks.values():
        if read_as and read_as.format in task.formats:
            return Guess([task.name], "Files of this format hold that.")
    for task in tasks.values():
        found = [by_name(names, task.usual_names[role]).values for role in task.needs if role in task.usual_names]
        is_labelled = "labels" not in task.needs and bool(by_name(names, *_TRUTH_NAMES).values)
        if found and all(found) and not is_labelled and (len(found) > 1 or not outputs_among(names)):
            return Guess([task.name], f"Guessed from the name of {in_a_row([quoted(name) for (name,) in found])}.")
        if task.form[0].layout == "per-level":
            levels = forecasts(outputs_among(columns.names("number")))
            if any(len(own) > 1 for own in levels.values()):
                return Guess([task.name], "The columns' names hold levels.")
    return NO_GUESS


def plain_task(columns: Columns, name: str, tasks: Mapping[str, Task]) -> Guess:
    """From the values of the outcome."""
    tagger = next((task for task in tasks.values() if task.has_label_sets), None)
    values, counts = columns.values(name).drop_nulls(), columns.counts(name)
    if tagger and (names := joined_names(columns, name)):
        return Guess([tagger.name], f"The cells of {quoted(name)} list names: {listed(names, 4)}.")
    if values.is_empty():
        return Guess((), f"{quoted(name)} is empty.", is_doubt=True)
    if has_fraction(Column(values, "")) and len(counts) != 2:
        return Guess([REGRESSION.name], f"{quoted(name)} has fractions.")
    if values.dtype == pl.String and (complaint := stray_word(values)):
        task = task_for_classes(len(counts)) if 0 < len(counts) <= MOST_WHOLE_NUMBER_CLASSES else REGRESSION
        return Guess([task.name], complaint, is_doubt=True)
    is_many = not counts or len(counts) > MOST_WHOLE_NUMBER_CLASSES
    if columns.type(name) == "number" and is_many and not class_columns(columns.names("number"), list(counts)):
        return Guess([REGRESSION.name], f"{quoted(name)} has {values.n_unique():,} different whole numbers.")
    reason = f"{quoted(name)} has {values.n_unique():,} values{': ' * bool(counts)}{listed(counts, 6)}."
    rare = sorted(counts, key=counts.__getitem__)[:-2]
    if is_odd := 0 < (n_rare := sum(counts[label] for label in rare)) <= max(_ODD_SHARE * len(values), len(values) > 9):
        reason += f" Only {n_rare:,} of the rows hold {listed(rare, 3)}. If that is a slip, correct the file, or leave"
        reason += " those rows out under “Only some rows”."
    return Guess([task_for_classes(values.n_unique()).name], reason, is_odd)


def positive_class(classes: Sequence[str]) -> Guess:
    pair = usual_pair(list(classes))
    return Guess(pair[1:], f"{pair[1]} is the usual code for it.") if pair and pair[1] in classes else NO_GUESS


def class_columns(names: Sequence[str], classes: Sequence[str]) -> list[list[str]]:
    """For each model whose columns stand side by side and are named for the classes: those columns, by class."""

    def among(own: Sequence[str]) -> Iterator[list[str]]:
        start = 0
        while len(classes) > 1 and start + len(classes) <= len(own):
            codes = classes_named(window := own[start : start + len(classes)], classes)
            if None not in codes:
                yield [window[codes.index(code)] for code in range(len(classes))]
            start += 1 if None in codes else len(classes)

    return list(among(outputs_among(names))) or (list(among(names)) if len(names) == len(classes) else [])


def _holds_classes(columns: Columns, name: str, classes: Sequence[str]) -> bool:
    return bool(counts := columns.counts(name)) and set(counts) <= set(classes)


def kind_of_output(columns: Columns, task: Task, free: Sequence[str], classes: Sequence[str]) -> Guess:
    named, wanted, reason = outputs_among(free), "", ""
    has_each = not task.has_threshold and class_columns([n for n in free if columns.type(n) == "number"], classes)
    if task.has_label_sets and named and all(columns.type(name) == "text" for name in named):
        return Guess([task.form[-1].text], f"{quoted(named[0])} holds names.")
    if named and all(columns.type(name) == "other" for name in named):
        wanted, reason = "lists", f"{quoted(named[0])} holds lists."
    elif named and not has_each and all(_holds_classes(columns, name, classes) for name in named):
        wanted, reason = "classes", f"{quoted(named[0])} holds only the classes."
    elif task.has_label_sets and named and all(_holds_classes(columns, name, ("0", "1")) for name in named):
        wanted, reason = "classes", "The columns hold only 0 and 1."
    return Guess([output.text for output in task.form if output.holds == wanted][:1], reason)


def models(
    columns: Columns, task: Task, output: FormOutput, free: Sequence[str], classes: Sequence[str], positive: str | None
) -> Guess:
    named = by_name(free, task.usual_names.get(output.role)).values or outputs_among(free)
    reason = "Guessed from the names."
    if classes and output.holds != "lists":
        named = [name for name in named if _holds_classes(columns, name, classes) == (output.holds == "classes")]
    if task.has_threshold and positive and output.holds == "numbers":
        pairs = class_columns(named, classes) if len(classes) == 2 else []
        if negative := [pair[1 - list(classes).index(positive)] for pair in pairs]:
            named = [name for name in named if name not in negative]
            reason += f" Left out, as named for the other class: {listed(negative, 3)}."
    if output.layout == "per-model" and len(named) > _MOST_MODELS:
        named, reason = named[:_MOST_MODELS], f"The first {_MOST_MODELS} that are named like predictions."
    if not named and len(free) == 1 and not ids(columns, free):
        return Guess(free, "It is the only column that is left.")
    return Guess(named, reason * bool(named))


def ids(columns: Columns, names: Sequence[str]) -> list[str]:
    own = [name for name in names if columns.type(name) in ("number", "text") and not columns.is_joined(name)]
    return identifiers(pl.DataFrame([columns.values(name).head(_ROWS_FOR_IDS) for name in own]))


def features(columns: Columns, names: Sequence[str]) -> Guess:
    found = ids(columns, names)
    reason = f"Left out, as ids with another value in nearly every row: {listed(found, 4)}." * bool(found)
    return Guess([name for name in names if name not in found], reason)


def systems(columns: Columns) -> Guess:
    """Pooled, the rows of several systems would describe none of them."""
    for name in by_name(columns.names("text"), "(system|model|run|method)( name| id)?").values:
        if 1 < len(counts := columns.counts(name)) <= 10:
            return Guess([name], f"It names {len(counts)} systems: {listed(counts, 4)}.")
    return NO_GUESS
