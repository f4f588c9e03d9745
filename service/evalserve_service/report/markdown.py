"""A run's verdict and tables as Markdown, for a pull request."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from evalserve_service.evaluation.plots import metric_of
from evalserve_service.questions.question import Labelled, MetricKey
from evalserve_service.report import statements as say
from evalserve_service.report.formats import words
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import capitalized, count, moment, percent, rounded, value_text

_MOST_ROWS = 50
# Markup; and what GitHub would turn into a mention, a reference, a link or an emoji, which no backslash prevents.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # the last ones turn the text around
_TRIGGER = re.compile(r"(?<!\w)@|@(?!\d)|#|:(?=\S)(?!\d\d\b)|www(?=\.)|GH-", re.IGNORECASE)


def _text(given: object) -> str:
    text = _TRIGGER.sub("\\g<0>\N{WORD JOINER}", " ".join(_CONTROLS.sub(" ", str(given)).split()))
    return html.escape(_MARKUP.sub(r"\\\g<0>", text), quote=False)


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    if not (listed := list(rows)):
        return
    lines = [" | ".join(map(_text, row)) for row in (columns, *listed[:_MOST_ROWS])]
    yield f"### {heading}"
    yield "\n".join(f"| {line} |" for line in (lines[0], " | ".join(["---"] * len(columns)), *lines[1:]))
    if len(listed) > _MOST_ROWS:
        yield f"The first {_MOST_ROWS} of {len(listed):,} rows."


def _estimate(value: float | None, ci: Sequence[float] | None, reason: str | None) -> str:
    if value is None:
        return f"undefined: {reason}" if reason else "undefined"
    return f"{rounded(value)} ({f'{rounded(ci[0])} to {rounded(ci[1])}' if ci else 'no interval'})"


def _cells(metrics: Mapping[str, Metric], names: Sequence[str]) -> list[str]:
    return [_estimate(each.value, each.ci, each.reason) if (each := metrics.get(name)) else "" for name in names]


def _named(result: Any, key: str) -> str:
    name = capitalized(metric_of(result, key).plain_name)
    return name if name.lower() == words(key) else f"{name} ({key})"


def _cell(result: Any, given: str | Labelled | Metric | None) -> str:
    if isinstance(given, MetricKey):
        return _named(result, given)
    if isinstance(given, Labelled):
        return f"{given.text} ({'; '.join(given.notes)})"
    return _estimate(given.value, given.ci, given.reason) if isinstance(given, Metric) else given or ""


def _of_models(result: Any, asked: Mapping[str, Any]) -> Iterator[str]:
    main = say.first_metrics(result, asked)
    rows = ([each.name, *_cells(each.metrics, main)] for each in result.models)
    yield from _table("Metrics", ["Model", *(_named(result, key) for key in main)], rows)


def _of_points(result: Any) -> Iterator[str]:
    if hasattr(result, "rounds"):
        parts = ["error", "bias2", "variance", "noise"]
        rows = (
            [
                value_text(point.value),
                *("" if (each := getattr(point, name)) is None else rounded(each) for name in parts),
            ]
            for point in result.points
        )
        return _table("The squared error and its parts", [result.param, *parts], rows)
    param, sides = getattr(result, "param", None), ["test", "train"]
    rows = (
        [value_text(each.value) if param else count(each.n_train), *_cells(dict(each), sides)] for each in result.points
    )
    return _table(f"{_text(result.metric)} at each point", [param or "Training rows", "Test", "Training"], rows)


def _blocks(run: Any) -> Iterator[str]:
    result, asked = run.result, run.request
    yield f"## {_text(say.title(run))}"
    if result.verdict:
        yield f"**Verdict: {result.verdict}.**"
    yield _text(say.summary(result, asked))
    level = percent(asked["confidence"])
    yield f"{_text(say.origin(run))} · {_text(say.size(result))}. In brackets: {level} intervals."
    gates = ([each.verdict, text, _estimate(each.value, each.ci, each.reason)] for each, text in say.gates(result))
    yield from _table("Gates", ["Verdict", "Gate", "Value"], sorted(gates, key=lambda row: row[0] == "pass"))
    warnings = [[words(each.code), each.model or "", each.message] for each in result.warnings]
    warnings += [
        ["not fitted", m.name, m.error.detail] for m in getattr(result, "models", ()) if getattr(m, "error", None)
    ]
    yield from _table("Warnings", ["Warning", "Model", "Message"], warnings)
    yield from _of_models(result, asked) if hasattr(result, "models") else ()
    yield from _of_points(result) if hasattr(result, "points") else ()
    for _, section in say.sections(result, asked):
        headings, *rows = ([_cell(result, each) for each in row] for row in (section.headings, *section.rows))
        yield from _table(_text(section.title), headings, rows)
        yield from [_text(section.note)] * bool(section.note)
    yield from _table("What it rests on", ["Role", "Used"], say.basis(result, asked, {}))
    yield f"Run `{run.id}`, as of {moment(run.as_of)}, by evalserve {run.provenance.versions['evalserve']}."


def markdown(run: Any) -> str:
    return "\n\n".join(_blocks(run)) + "\n"
