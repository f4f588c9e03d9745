"""What a report says in words. The page, the file and the Markdown say the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalserve_service.evaluation.headlines import main_metrics
from evalserve_service.evaluation.plots import metric_of, shown_as, without_unmet_cuts
from evalserve_service.evaluation.roles import MODEL_ROLES
from evalserve_service.evaluation.run_schemas import Headline, HeadlineModel
from evalserve_service.evaluation.summary import summary as new_summary
from evalserve_service.fitting.results import ValidatedModel
from evalserve_service.plots.plot import Plot
from evalserve_service.questions.catalogue import QUESTIONS
from evalserve_service.questions.question import MetricKey, Section
from evalserve_service.questions.result import ModelResult
from evalserve_service.report.formats import words
from evalserve_service.schemas.results import GateResult
from evalserve_service.schemas.wording import against, count, exact, in_a_row, rule, value_text
from evalserve_service.statistics.catalogue import declared
from evalserve_service.tasks.catalogue import OWN_COLUMNS, OWN_OPTIONS, TASKS

COLUMN_ROLES = {
    "labels": "True outcome",
    "target": "True outcome",
    "proxy_labels": "Cheap labels",
    "queries": "Queries",
    "features": "Features",
    "weights": "Weights",
    "groups": "Groups",
    "row_ids": "Row ids",
    **{name: words(name).capitalize() for name in OWN_COLUMNS},
}
_MOST_NAMES = 40


def title(run: Any) -> str:
    return str(run.name or words(run.kind).capitalize())


def _names(given: str | list[Any]) -> str:
    names = [given] if isinstance(given, str) else list(map(str, given))
    return ", ".join(names[:_MOST_NAMES]) + f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)


def size(result: Any) -> str:
    parts = [*([words(result.task)] if result.task else []), f"{count(result.n)} rows"]
    if (units := getattr(result, "n_units", None)) not in (None, result.n):
        parts[-1] += f", as {count(units)} independent units"
    if result.n_dropped:
        parts[-1] += f" ({count(result.n_dropped)} more were dropped for missing values)"
    parts += [f"{result.better} is better"] if result.better else []
    return " · ".join(parts + ([] if result.positive_label is None else [f"positive: {result.positive_label}"]))


def origin(run: Any) -> str:
    asked, provenance = run.request, run.provenance
    dataset = provenance.dataset or asked.get("dataset")
    data = f"the dataset {provenance.data_name or dataset}" if dataset else None
    data = data or (provenance.data_name and f"the file {provenance.data_name}")
    if runs := asked.get("runs"):
        stored = f"The stored predictions of {len(runs)} runs, {asked.get('combine', 'paired')}"
        return (stored if len(runs) > 1 else "The stored predictions of a run") + (f", from {data}" if data else "")
    if data:
        return f"T{data[1:]}"
    if asked.get("synthetic"):
        return "Simulated"
    return "A dataset or a file" if provenance.file_sha256 or asked.get("labels") else "Sent with the request"


def output_columns(asked: Mapping[str, Any]) -> str:
    """Those that hold the models' output, or else the types that were fitted."""
    models = asked.get("models") or [asked.get("model") or asked]
    return ", ".join(_names(own[role]) for own in models for role in (*MODEL_ROLES, "type") if own.get(role))


def work(asked: Mapping[str, Any]) -> str:
    """What a run that has not ended is doing."""
    fitted = [each for each in asked.get("models") or [asked.get("model")] if each and "type" in each]
    if not fitted:
        return "Computing the result."
    cv, models = asked.get("cv") or {}, in_a_row([words(each.get("name") or each["type"]) for each in fitted], 6)
    splits = f" on {cv['folds']:,} folds" if cv.get("folds") else ""
    splits += f", {cv['repeats']:,} times over" if (cv.get("repeats") or 1) > 1 else ""
    sweep = f", at {len(asked['values']):,} values of {asked['param']}" if asked.get("values") else ""
    return f"Fitting {models}{splits}{sweep}."


def first_metrics(result: Any, asked: Mapping[str, Any]) -> list[str]:
    """Those that a chosen cut is about, the main ones, and all that a gate judges."""
    held = {name for model in result.models for name in model.metrics}
    of_cut, main = ["precision", "recall"], main_metrics(result, asked.get("metrics"))
    is_cut = asked.get("threshold") is not None or any(each.code.startswith("threshold") for each in result.warnings)
    names = [*(of_cut + main if is_cut else main + of_cut), *(each.metric for each in result.gates)]
    return [MetricKey(name) for name in dict.fromkeys(names) if name in held]


def first_plots(result: Any, plots: Sequence[Plot]) -> list[Plot]:
    """The main plot of each of one or two models; for more, or for stacked runs, the plot that compares them."""
    models, main = getattr(result, "models", ()), TASKS[result.task].main_plot if result.task else None
    if any(part.by == "run" for model in models[:1] for part in model.slices):
        main = "slices"
    elif len(models) > 2:
        main = "models"
    return [plot for plot in plots if plot.name in (main, f"{main}_2")] or list(plots[:1])


def _model_basis(model: ModelResult, asked: Mapping[str, Any]) -> str:
    parts = [f"{words(role)} in {_names(asked[role])}" for role in MODEL_ROLES if asked.get(role)]
    parts += [f"type {model.type}"] if isinstance(model, ValidatedModel) else []
    given = asked.get("threshold")
    threshold = model.confusion_matrix.threshold if model.confusion_matrix else given
    if isinstance(threshold, int | float):
        parts.append(f"threshold {exact(threshold)}")
    parts += ["lower scores come first"] * (model.direction == "lower")
    if isinstance(given, dict) and "run" in given:
        parts.append(f"from the run {given['run']}")
    elif isinstance(given, dict):
        parts.append(f"cut by the rule {words(given['rule'])} {given['value'] or ''}".strip())
    return "; ".join(parts)


def _kept(wanted: Any) -> str:
    is_range = isinstance(wanted, dict)
    return " ".join(f"{end} {at}" for end, at in wanted.items() if at is not None) if is_range else _names(wanted)


def _splits(cv: Mapping[str, Any]) -> str:
    given = {name: value for name, value in cv.items() if value is not None and value is not True}
    return ", ".join(words(value) if name == "scheme" else f"{words(name)} {value}" for name, value in given.items())


def basis(result: Any, asked: Mapping[str, Any], datasets: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The columns, rows and thresholds that the numbers rest on. `datasets` has names for their ids."""
    yield from ((label, _names(asked[role])) for role, label in COLUMN_ROLES.items() if asked.get(role))
    for name in (name for options in OWN_OPTIONS for name in options.model_fields if asked.get(name) is not None):
        yield words(name).capitalize(), value_text(asked[name])
    if where := asked.get("where"):
        yield "Only rows with", "; ".join(f"{column}: {_kept(wanted)}" for column, wanted in where.items())
    if join := asked.get("join"):
        yield "Joined", f"the dataset {datasets.get(join['dataset'], join['dataset'])}, on {_names(join['on'])}"
    if (earlier := asked.get("reference")) and earlier.get("dataset"):
        kept = "".join(f"; {column}: {_kept(wanted)}" for column, wanted in earlier["where"].items())
        yield "Compared with", f"the dataset {datasets.get(earlier['dataset'], earlier['dataset'])}{kept}"
    if cv := asked.get("cv"):
        yield "Splits", _splits(cv)
    models = shown_as(result, asked).models
    for model, own in zip(models, asked.get("models") or [asked] * len(models), strict=False):
        if text := _model_basis(model, {"threshold": asked.get("threshold")} | own):
            yield model.name if len(models) > 1 else "Model", text


def _gate(result: Any, found: GateResult) -> str:
    parts = [f"{found.model}:" if found.versus is None else f"{found.model} minus {found.versus}:"]
    if found.contrast:
        parts.append(f"the {found.contrast} to {against(found.reference)} of")
    parts.append(metric_of(result, found.metric).plain_name)
    if found.of_class is not None:
        parts.append(f"for the class {found.of_class}")
    parts += [
        f"{words(side)} {exact(at)}" for side in ("at_least", "at_most") if (at := getattr(found, side)) is not None
    ]
    if found.operating_point:
        parts.append(f"at {rule(found.operating_point.rule, found.operating_point.value)}")
    if found.threshold is not None:
        parts.append(f"(threshold {exact(found.threshold)})")
    if found.prevalence:
        parts.append(f"at a prevalence of {exact(found.prevalence)}")
    if found.slice:
        parts.append(f"where {found.slice.by} is {found.slice.value}")
    return " ".join(parts)


def gates(result: Any) -> list[tuple[GateResult, str]]:
    """Each with what it asks for."""
    return [(found, _gate(result, found)) for found in without_unmet_cuts(result).gates]


def summary(result: Any, asked: Mapping[str, Any]) -> str:
    """A result from before format 0004 has none of its own."""
    return str(result.summary or new_summary(result, asked))


def best_first(headline: Headline) -> list[HeadlineModel]:
    """By the metric that the first model with any leads with."""
    models = [model for model in headline.models if model.metrics]
    if not models:
        return []
    name = next(iter(models[0].metrics))
    sign = declared(name)[0].directed(headline.better).sign

    def rank(model: HeadlineModel) -> tuple[bool, float]:
        value = model.metrics[name].value if name in model.metrics else None
        return value is None, -sign * (value or 0)

    return sorted(models, key=rank)


def parameters(model: ValidatedModel) -> Iterator[tuple[str, str]]:
    """Each one that was set, with how many folds had each value where a search chose differently."""
    for name in dict.fromkeys(name for fold in model.folds for name, value in fold.params.items() if value is not None):
        counts = Counter(value_text(fold.params.get(name)) for fold in model.folds).most_common()
        shares = (f"{value} in {times} of {len(model.folds)} folds" for value, times in counts)
        yield name, counts[0][0] if len(counts) == 1 else ", ".join(shares)


def sections(result: Any, asked: Mapping[str, Any]) -> list[tuple[str, Section]]:
    """Those that have rows, each with the name of its question."""
    shown = shown_as(result, asked)
    found = [(question.name, each) for question in QUESTIONS if shown.models for each in question.sections(shown)]
    return [
        (name, each) for name, each in [*(("findings", each) for each in result.own_sections()), *found] if each.rows
    ]
