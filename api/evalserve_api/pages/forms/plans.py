"""What a dataset's form asks to run, and the controls that evaluations and cross-validations share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from evalserve_api.pages.forms import questions, typed
from evalserve_api.pages.forms.columns import Columns
from evalserve_api.pages.forms.form import MORE, Form
from evalserve_api.pages.forms.rows import Fields
from evalserve_service.schemas.base import Better
from evalserve_service.schemas.options import DEFAULT_METRICS
from evalserve_service.schemas.wording import capitalized
from evalserve_service.statistics.catalogue import metrics_of
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.task import Task


@dataclass(frozen=True)
class Order:
    kind: str
    request: Fields
    # Evaluations that are made first, by name: each one's dataset and request. The `request` then pairs them.
    sides: Mapping[str, tuple[str, Fields]] = field(default_factory=dict)


def more_metrics(form: Form, task: Task) -> list[MetricType]:
    """Those beyond the task's usual ones."""
    form.part("More metrics")
    declared = {metric.pattern: metric for metric in metrics_of(task.predictions).values()}
    plain = {key: each for key, each in declared.items() if not each.parameter and key not in task.default_metrics}
    texts = {key: capitalized(each.plain_name) for key, each in plain.items()}
    ticked = form.ticks("metrics", "Also give", texts) if texts else []
    examples = [f"{each.name}@{each.parameter.example}" for each in declared.values() if each.parameter]

    def read(text: str) -> list[MetricType]:
        return [task.metric(name) for name in typed.items(text)]

    hint = f"Any of these, with a number of your own: {', '.join(examples)}."
    label, fills = "Metrics that take a number", ["/metrics"]
    own = form.typed("numbered_metrics", label, read, hint=hint, fills=fills) if examples else None
    return [*(plain[key] for key in ticked), *(own or ())]


def asked(
    form: Form, columns: Columns, task: Task, free: Sequence[str], models: Sequence[str], usual: Sequence[str]
) -> Fields:
    """`free` are the columns that have no role, and `usual` the keys of the metrics that the run gives unasked."""
    form.part("Cut and gates")
    form.part("Slices")
    more, better = more_metrics(form, task), cast(Better | None, form.peek("better", ["higher", "lower"]))
    known = [metric.directed(better) for metric in (*map(task.metric, usual), *more)]
    first = sorted(known, key=lambda metric: metric.name not in task.main_metrics)
    metrics = questions.offered([metric for metric in first if not metric.needs_max_fpr])
    form.part("Slices")
    sliced = questions.slices(form, columns)
    fields: Fields = {"slices": sliced, "contrasts": questions.contrasts(form, sliced, metrics)}
    if any(columns.type(each["column"]) == "text" for each in sliced.values() if each):
        is_exact = form.switch("exact_slices", "Keep values such as f and F apart")
        fields["exact_slices"] = list(sliced) if is_exact else None
    hint = "It looks for values and ranges, of one or two of these, on which a model does worse."
    weak = form.ticks("find_slices", "Find weak slices among", free, hint=hint) if free else []
    form.part("Cut and gates")
    if task.cuts_scores and any(metric.needs != "labels" for metric in known):
        fields["threshold"] = questions.cut(form, task, "not chosen (0.5, or 0 if raw)")
    fields["gates"] = questions.gates(form, metrics, sliced, models)
    form.part(MORE)
    if task.has_threshold:
        hint = "If it is not that of these rows."
        fields["prevalence"] = form.typed("prevalence", "Share of positives in use", typed.share, hint=hint)
    return fields | {
        "find_slices": {"columns": weak} if weak else None,
        "metrics": [DEFAULT_METRICS, *(metric.name for metric in more)] if more else None,
    }


def _as_object(text: str) -> Fields:
    try:
        found: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"This is not JSON: {error}.") from None
    if not isinstance(found, dict):
        raise ValueError('Write an object, such as {"seed": 1}.')
    return found


def other_fields(form: Form) -> Fields:
    form.part(MORE)
    label, hint = "Any other field, as JSON", "The API's page lists them."
    return form.typed("json", label, _as_object, kind="lines", hint=hint, placeholder='{"seed": 1}') or {}
