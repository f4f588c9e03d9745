"""Rewords Pydantic's validation errors in plain words, one message for each cause."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, pointer_to

MOST_FAULTS = 10  # that an answer names

_WORDS = {
    "missing": "is missing",
    "model_type": "must be a JSON object",
    "model_attributes_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
    "string_type": "must be text",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
    "list_type": "must be a list",
    "datetime_from_date_parsing": "must be a time such as 2026-01-31 or 2026-01-31T12:00:00Z",
}
_REWORDINGS = {
    r"^Value error, ": "",
    r"^(Input|List|Dictionary|String|Value) should": "must",
    r" after validation": "",
    r"greater than or equal to": "at least",
    r"less than or equal to": "at most",
    r"greater than": "above",
    r"less than": "below",
}


@dataclass(frozen=True)
class MustBe:
    """Gives a type one complaint, in place of one for each side of a union, or of a regular expression."""

    words: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.custom_error_schema(handler(source), "must_be", custom_error_message=f"must be {self.words}")


def in_plain_words(fault: Mapping[str, Any]) -> str:
    message: str = _WORDS.get(fault["type"], fault["msg"])
    for old, new in _REWORDINGS.items():
        message = re.sub(old, new, message) if fault["type"] != "value_error" or not new else message
    if fault["type"] == "literal_error" and isinstance(given := fault.get("input"), str):
        message += "." + did_you_mean(given, re.findall(r"'([^']*)'", message))
    if shape := fault.get("shape"):
        message += f". Write it as in {shape}"
    return f"its name {message}" if fault["loc"][-1:] == ("[key]",) else message


def refusal_of(faults: Sequence[Mapping[str, Any]], where: str = "body") -> InvalidRequest:
    """`where` may also be the query, the path or a header."""
    fields = [
        (pointer_to(*(step for step in fault["loc"] if step != "[key]")), in_plain_words(fault))
        for fault in faults[:MOST_FAULTS]
    ]
    pointer, first = fields[0]
    place = (pointer[:200] or "The request") if where == "body" else f"{pointer[1:200]} in the {where}"
    is_predicate = first.startswith(("must ", "is "))
    refusal = InvalidRequest(
        f"{place}{' ' if is_predicate else ': '}{first}{' (see errors for more)' * (len(faults) > 1)}", pointer
    )
    refusal.fields = fields
    return refusal
