"""Writes docs/metrics.md, and the table of model types in docs/models.md, from the declarations in the code.

.venv/bin/python docs/reference.py
"""

from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace

from evalserve_service.models.catalogue import MODEL_TYPES
from evalserve_service.models.plugin_types import GROUP
from evalserve_service.statistics.catalogue import metrics_of
from evalserve_service.tasks.catalogue import TASKS

DOCS = Path(__file__).parent
BEGIN, END = "<!-- Written by docs/reference.py. Do not edit. -->", "<!-- End of the generated table. -->"

INTRODUCTION = """\
# Metrics

This page lists the metrics of each task. The key is a metric's name in requests and results. Replace a letter after `@`
with a number, as in `fbeta@2`. `GET /v1/metrics` also lists each metric's range and aliases, such as `auc` and `tpr`.

A result has the default metrics unless the request [names others](evaluations.md#choosing-metrics-and-curves).
A default metric is left out if the input cannot give it, such as AUC without scores. [Definitions](definitions.md) has
the details of the calculations, the interval methods and the tests."""

# Some tasks take their default metrics from the request, so the tables assume this one. NOTES tells the reader.
REQUEST = SimpleNamespace(quantiles=[0.1, 0.5, 0.9], horizon=1)
NOTES = {
    "binary": "tp, fp, tn and fn count the true positives, false positives, true negatives and false negatives.",
    "quantile": "The defaults follow the request's `quantiles`. The table shows them for 0.1, 0.5 and 0.9.",
    "survival": "Without a `horizon`, the only default metric is `c_index`.",
}
WEIGHTS = {"dropped": "yes", "used": "signed", "refused": "not negative"}


def table(headings, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def metric_row(metric, defaults):
    keys = [key for key, name in defaults.items() if name == (metric.name, bool(metric.parameter))]
    default = "no" if not keys else ", ".join(f"`{key}`" for key in keys) if metric.parameter else "yes"
    better = "set by `better`" if metric.direction_is_asked else metric.direction.replace("none", "neither")
    name = replace(metric, name=metric.pattern).plain_name
    return f"`{metric.pattern}`", name, metric.definition, better, default, "no" if metric.no_interval else "yes"


def task_section(task):
    metrics = {metric.pattern: metric for metric in metrics_of(task.predictions).values()}.values()
    defaults = {key: (key.partition("@")[0], "@" in key) for key in task.defaults(REQUEST)}
    parameters = dict.fromkeys(
        f"- **{each.symbol}**: {each.description} Allowed values: {each.allowed}."
        for metric in metrics
        if (each := metric.parameter)
    )
    blocks = [
        f"## `{task.name}`",
        NOTES.get(task.name),
        table(
            ("Key", "Name", "Definition", "Better", "Default", "Interval"),
            (metric_row(metric, defaults) for metric in metrics),
        ),
        "\n".join(parameters),
    ]
    return "\n\n".join(filter(None, blocks))


def classifier_output(model):
    if model.classifier is None:
        return ""
    if "score_type" in model.params:
        return "either"
    return "probabilities" if hasattr(model.build(True, {}, 0), "predict_proba") else "scores"


def model_row(model):
    limit = f" It takes at most {model.max_rows:,} training rows." if model.max_rows else ""
    return (
        f"`{model.name}`",
        model.description + limit,
        " ".join(task[0].upper() for task in model.tasks),
        "no" if model.scale == "none" else "yes",
        WEIGHTS[model.negative_weights] if model.uses_weights else "no",
        classifier_output(model),
    )


def with_model_types(page):
    plugins = {point.load().name for point in entry_points(group=GROUP)}
    rows = (model_row(model) for model in MODEL_TYPES.values() if model.name not in plugins)
    types = table(("`type`", "Description", "Tasks", "Scaled", "Weights", "Output"), rows)
    return f"{page[: page.index(BEGIN)]}{BEGIN}\n\n{types}\n\n{page[page.index(END) :]}"


def pages():
    """The text that each page should have, by its path."""
    metrics, models = DOCS / "metrics.md", DOCS / "models.md"
    return {
        metrics: "\n\n".join([BEGIN, INTRODUCTION, *map(task_section, TASKS.values())]) + "\n",
        models: with_model_types(models.read_text(encoding="utf-8")),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
