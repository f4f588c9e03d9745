"""A run as text for a terminal. The client and the library share this file."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

Json = dict[str, Any]

_MAIN_METRICS = (
    *("c_index", "roc_auc", "roc_auc_ovr", "average_precision", "balanced_accuracy", "accuracy", "f1", "f1_macro"),
    *("f1_micro", "rmse", "mae", "r2", "observed_expected"),
)
_MOST_USUAL, _MOST_LINES = 6, 20
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Make text safe to print, so that a name from a file cannot move a terminal's cursor or break the XML."""
    return _UNPRINTABLE.sub(" ", str(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [["-" if cell is None else printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def rounded(value: float, digits: int = 3) -> str:
    """Round a value, with more digits if a value just below 1 would otherwise read as 1."""
    text = f"{value:.{digits}g}"
    return rounded(value, digits + 1) if abs(value) < 1 == abs(float(text)) else text


def estimate(value: float | None, ci: Sequence[float] | None) -> str:
    if value is None:
        return "undefined"
    return rounded(value, 4) + (f" [{rounded(ci[0], 4)}, {rounded(ci[1], 4)}]" if ci else "")


def gate_name(gate: Json) -> str:
    bound = f">= {gate['at_least']:g}" if gate["at_least"] is not None else f"<= {gate['at_most']:g}"
    reference = " + ".join(map(str, gate.get("reference") or ["all other rows"]))
    words = [
        gate["metric"],
        gate.get("class") is not None and f"of class {gate['class']}",
        (point := gate["operating_point"]) and f"(cut by {point['rule']} {point['value'] or ''}".strip() + ")",
        gate["slice"] and f"where {gate['slice']['by']} is {gate['slice']['value']}",
        gate.get("contrast") and f"{'over' if gate['contrast'] == 'ratio' else 'minus'} {reference}",
        gate["versus"] and f"minus {gate['versus']}",
    ]
    return " ".join([*(word for word in words if word), bound])


def estimates(result: Json) -> Iterator[Json]:
    """Each model's metrics, or those of each point of a curve. In a drift check a column takes a model's place."""

    def row(model: str, name: str, metric: Json) -> Json:
        lower, upper = metric.get("ci") or (None, None)
        return {"model": model, "metric": name, "value": metric["value"], "lower": lower, "upper": upper}

    for model in result.get("models", ()):
        yield from (row(model["name"], name, metric) for name, metric in model["metrics"].items())
    for column in result.get("columns", ()):
        yield row(column["name"], "distance", {"value": column["distance"], "ci": column["ci"]})
    for point in result.get("points", ()):
        own = {name: {"value": point[name]} for name in ("error", "bias2", "variance", "noise") if "bias2" in point}
        own |= {result["metric"]: point["test"]} if "test" in point else {}
        at = point["size"] if "size" in point else point["value"]
        yield from (row(result["model"], *each) | {"at": at} for each in (own | point["metrics"]).items())


def shown_metrics(result: Json, named: Sequence[str] | None) -> list[str]:
    """The metrics to show, most important first. `named` is the request's `metrics`."""
    held = list(dict.fromkeys(name for model in result["models"] for name in model["metrics"]))
    usual = [name for name in _MAIN_METRICS if name in held] or held[:_MOST_USUAL]
    wanted: list[str] = [
        result.get("metric", ""),
        *(named or ()),
        *(usual if "default" in (named or ["default"]) else ()),
    ]
    return [name for name in dict.fromkeys(wanted) if name in held]


def _of_models(result: Json, named: Sequence[str] | None) -> str:
    models = result["models"]
    rows: list[list[str | None]] = [
        [name, *(_cell(model["metrics"].get(name)) for model in models)] for name in shown_metrics(result, named)
    ]
    pairs = {each["metric"]: each for each in result["comparisons"]} if len(models) == 2 else {}
    for row in rows if pairs else ():
        pair = pairs.get(str(row[0]))
        row += [estimate(pair["difference"], pair["ci"]), estimate(pair["p_value"], None)] if pair else [None, None]
    of_pair = [name for pair in list(pairs.values())[:1] for name in (f"{pair['a']} minus {pair['b']}", "p")]
    return table(["metric", *(model["name"] for model in models), *of_pair], rows)


def _of_slices(result: Json, named: Sequence[str] | None) -> str:
    """By the first metric. The report has the others."""
    names, rows = shown_metrics(result, named)[:1], dict[tuple[str, int], list[str | None]]()
    models = [model for model in result["models"] if model.get("slices") and names]
    for part in (part for model in models for part in model["slices"]):
        rows.setdefault((f"{part['by']} = {part['value']}", part["n"]), []).append(_cell(part["metrics"].get(names[0])))
    if not 0 < len(rows) <= _MOST_LINES:
        return f"The report lists the {len(rows):,} slices." * bool(rows)
    header = [f"{names[0]} by slice", "rows", *(model["name"] for model in models)]
    return table(header, ([*part, *cells] for part, cells in rows.items()))


def _of_points(result: Json) -> str:
    names, points = dict[str, None](), dict[str, list[str]]()
    for row in estimates(result):
        names[row["metric"]] = None
        ci = None if row["lower"] is None else (row["lower"], row["upper"])
        points.setdefault(str(row["at"]), []).append(estimate(row["value"], ci))
    rows = ([at, *cells, *[None] * (len(names) - len(cells))] for at, cells in points.items())
    return table([result.get("param", "size"), *names], rows)


def _of_columns(columns: Sequence[Json]) -> str:
    rows = ([each["verdict"], each["name"], estimate(each["distance"], each["ci"])] for each in columns[:_MOST_LINES])
    return table(["verdict", "column", "distance"], rows)


def report(run: Mapping[str, Any]) -> str:
    result, models = run["result"], run["result"].get("models", ())
    dropped = f", {result['n_dropped']:,} left out" if result["n_dropped"] else ""
    parts = [
        textwrap.fill(printable(result.get("summary") or ""), 100, break_on_hyphens=False),
        f"Run {run['id']}: {result['task'] or run['kind']}, {result['n']:,} rows{dropped}",
        _of_models(result, run["request"].get("metrics")) if models else "",
        _of_slices(result, run["request"].get("metrics")) if models else "",
        _of_points(result) if "points" in result else _of_columns(result["columns"]) if "columns" in result else "",
    ]
    parts = list(filter(None, parts))
    contrasts = [
        [
            model["name"],
            f"{each['by']} = {each['value']}",
            each["metric"],
            estimate(each["difference"], each["ci"]),
            estimate(each["p_adjusted"], None),
        ]
        for model in models
        for each in model.get("contrasts", ())
    ]
    parts += [table(["model", "slice", "metric", "difference", "adjusted p"], contrasts)] * bool(contrasts)
    weak = [
        [model["name"], each["description"], each["metric"], estimate(each["value"], each["ci"]), rounded(each["rest"])]
        for model in models
        for each in model.get("weak_slices") or ()
    ]
    parts += [table(["model", "weak slice", "metric", "there", "elsewhere"], weak)] * bool(weak)
    gates = [
        [each["verdict"], each["model"], gate_name(each), estimate(each["value"], each["ci"]), _remark(each)]
        for each in result.get("gates", ())
    ]
    parts += [table(["verdict", "model", "gate", "value", ""], gates)] * bool(gates)
    notes = [
        f"{model['name']} could not be fitted: {model['error']['detail']}" for model in models if model.get("error")
    ]
    for each in result["warnings"]:
        whose = f" for {each['model']}" if each.get("model") and models[1:] else ""
        notes.append(f"Warning {each['code']}{whose}: {each['message']}")
    parts += ["\n".join(map(printable, notes))] * bool(notes)
    return "\n\n".join([*parts, *([f"Verdict: {result['verdict']}"] if result["verdict"] else [])])


def _cell(metric: Json | None) -> str | None:
    return estimate(metric["value"], metric["ci"]) if metric else None


def _remark(gate: Json) -> str:
    threshold = "" if gate.get("threshold") is None else f"The threshold is {rounded(gate['threshold'], 4)}. "
    return f"{threshold}{gate['reason'] or ''}"
