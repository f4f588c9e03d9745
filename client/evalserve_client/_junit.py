"""Gates as JUnit XML."""

from collections.abc import Sequence
from xml.etree import ElementTree

from evalserve_client._text import estimate, gate_name, printable
from evalserve_client.run import Run

# A test's class, name, outcome and message. An inconclusive one is an error: it has not passed, nor has it failed.
Case = tuple[str, str, str, str]
_ELEMENTS = {"fail": "failure", "inconclusive": "error", "error": "error"}


def gate_cases(run: Run) -> list[Case]:
    if columns := run.result.get("columns"):
        return [("drift", each["name"], each["verdict"], estimate(each["distance"], each["ci"])) for each in columns]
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
