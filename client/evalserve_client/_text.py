"""Runs and their gates as text for a terminal, and as JUnit XML."""

import re
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from evalserve_client.run import Json, Run, _rounded

_MAIN_METRICS = (
    *("roc_auc", "roc_auc_ovr", "average_precision", "balanced_accuracy", "accuracy", "f1", "f1_macro"),
    *("rmse", "mae", "r2"),
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """A name from a file must not move a terminal's cursor, or break the XML."""
    return _UNPRINTABLE.sub(" ", str(text))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [["-" if cell is None else printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def estimate(value: float | None, ci: Sequence[float] | None) -> str:
    if value is None:
        return "undefined"
    return _rounded(value, 4) + (f" [{_rounded(ci[0], 4)}, {_rounded(ci[1], 4)}]" if ci else "")


def gate_name(gate: Json) -> str:
    bound = f">= {gate['at_least']:g}" if gate["at_least"] is not None else f"<= {gate['at_most']:g}"
    reference = " + ".join(map(str, gate.get("reference") or ["all other rows"]))
    words = [
        gate["metric"],
        gate.get("class") is not None and f"of class {gate['class']}",
        gate["operating_point"] and f"at {gate['operating_point']['rule']}",
        gate["slice"] and f"where {gate['slice']['by']} is {gate['slice']['value']}",
        gate.get("contrast") and f"{'over' if gate['contrast'] == 'ratio' else 'minus'} {reference}",
        gate["versus"] and f"minus {gate['versus']}",
    ]
    return " ".join([*(word for word in words if word), bound])


def _shown_metrics(run: Run) -> list[str]:
    held = dict.fromkeys(name for model in run.result["models"] for name in model["metrics"])
    named = run["request"].get("metrics") or ["default"]
    wanted = [run.result.get("metric"), *named, *(_MAIN_METRICS if "default" in named else ())]
    return [name for name in dict.fromkeys(wanted) if name and name in held]


def report(run: Run) -> str:
    result, names = run.result, _shown_metrics(run)
    models = result["models"]
    rows = [[name, *(_cell(model["metrics"].get(name)) for model in models)] for name in names]
    dropped = f", {result['n_dropped']:,} left out" if result["n_dropped"] else ""
    parts = [
        f"Run {run.id}: {result['task']}, {result['n']:,} rows{dropped}",
        table(["metric", *(m["name"] for m in models)], rows),
    ]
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
    gates = [
        [each["verdict"], each["model"], gate_name(each), estimate(each["value"], each["ci"]), each["reason"] or ""]
        for each in result["gates"]
    ]
    parts += [table(["verdict", "model", "gate", "value", ""], gates)] * bool(gates)
    notes = [
        f"{model['name']} could not be fitted: {model['error']['detail']}" for model in models if model.get("error")
    ]
    notes += [f"Warning {each['code']}: {each['message']}" for each in run.warnings]
    parts += ["\n".join(map(printable, notes))] * bool(notes)
    return "\n\n".join([*parts, *([f"Verdict: {run.verdict}"] if run.verdict else [])])


def _cell(metric: Json | None) -> str | None:
    return estimate(metric["value"], metric["ci"]) if metric else None


# A test's class, name, outcome and message. An inconclusive one is an error: it has not passed, nor has it failed.
Case = tuple[str, str, str, str]
_ELEMENTS = {"fail": "failure", "inconclusive": "error", "error": "error"}


def gate_cases(run: Run) -> list[Case]:
    return [
        (
            gate["model"],
            gate_name(gate),
            gate["verdict"],
            f"{estimate(gate['value'], gate['ci'])} {gate['reason'] or ''}".strip(),
        )
        for gate in run.result["gates"]
    ]


def junit(cases: Sequence[Case]) -> bytes:
    kinds = [_ELEMENTS.get(outcome) for _, _, outcome, _ in cases]
    counts = {"tests": str(len(cases)), "failures": str(kinds.count("failure")), "errors": str(kinds.count("error"))}
    suite = ElementTree.SubElement(
        root := ElementTree.Element("testsuites", counts), "testsuite", counts, name="evalserve"
    )
    for (group, name, outcome, message), kind in zip(cases, kinds, strict=True):
        case = ElementTree.SubElement(suite, "testcase", classname=printable(group), name=printable(name))
        if kind:
            ElementTree.SubElement(case, kind, type=outcome, message=printable(message))
    content: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return content
