"""A refusal of the service, at the control that it is about and in the form's words."""

import re
from collections.abc import Mapping

from evalserve_api.pages.forms.form import Control, Form
from evalserve_service.schemas.errors import NoCut, ServiceError
from evalserve_service.schemas.wording import capitalized

# A quoted value of the reader's; or a field with the word before it, and any value that it should be set to.
_FIELD = re.compile(
    r"""(?<!\w)'[^']*'|(?P<verb>\b(?:[Ss]et|[Gg]ive|in|needs|with|without|as|out) )?\b(?P<field>[a-z_]+)\b"""
    r"""(?:(?::| to) "(?P<value>\w+)")?"""
)


def _in_own_words(detail: str, form: Form) -> tuple[str, list[Control]]:
    """Also the controls that it names."""
    by_field = {pointer.rpartition("/")[2]: control for pointer, control in _by_pointer(form).items()}
    metrics, named = form.controls["gate"].options if "gate" in form.controls else {}, []

    def reworded(found: re.Match[str]) -> str:
        verb, field, value = found["verb"] or "", found["field"] or "", found["value"]
        if field in metrics and ("_" in field or found.start() == 0):
            return found[0].replace(field, f"“{metrics[field]}”")
        if not ((control := by_field.get(field)) and (value or "_" in field or verb not in ("", "as "))):
            return found[0]
        named.append(control)
        return f"{verb}“{control.label}”" + f" to “{control.options.get(value, value)}”" * bool(value)

    return _FIELD.sub(reworded, detail), named


def _by_pointer(form: Form) -> dict[str, Control]:
    return {pointer: control for control in form.controls.values() for pointer in control.fills}


def _at(pointer: str, by_pointer: Mapping[str, Control]) -> Control | None:
    """A model's field is looked for among those of all models too."""
    for each in (pointer, re.sub(r"^/models/\d+", "", pointer), pointer.removeprefix("/reference")):
        steps = each.split("/")
        for length in range(len(steps), 1, -1):
            if control := by_pointer.get("/".join(steps[:length])):
                return control
    return None


def show_refusal(form: Form, error: ServiceError) -> None:
    """At the control that it points to or, if that only picks columns, at the one that settles it."""
    if isinstance(error, NoCut) and "cut" in form.controls:
        form.controls["cut"].problem = "A gate on this metric must not rest on a default, so choose where to cut."
        return
    for pointer, detail in error.fields or [("", error.detail)]:
        text, named = _in_own_words(detail, form)
        for each in named:
            each.is_named = True
        control = _at(pointer, _by_pointer(form))
        if len({each.name for each in named}) == 1 and (control is None or control.kind == "ticks"):
            control = named[0]
        if control:
            text = f"This {text}" if text.startswith(("must ", "is ")) else text
            control.problem = capitalized(text) + "." * (not text.endswith((".", "?")))
        else:
            form.problem = form.problem or _in_own_words(error.detail, form)[0]
