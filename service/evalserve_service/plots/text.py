"""Stand-ins for the few texts that Vega cannot draw."""

from typing import Any

# XML cannot hold these. Unicode has a visible picture of each control character.
_PICTURES = {code: 0x2400 + code for code in range(0x20)} | dict.fromkeys([0x2028, 0x2029, 0xFFFE, 0xFFFF], 0xFFFD)
# Vega loses track of an axis label that is also a property of every JavaScript object.
_INHERITED = {
    "__defineGetter__",
    "__defineSetter__",
    "__lookupGetter__",
    "__lookupSetter__",
    "__proto__",
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
}


def drawable(value: Any) -> Any:
    """A copy of a spec, or of any part of one, with the stand-ins."""
    if isinstance(value, dict):
        return {key: drawable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [drawable(item) for item in value]
    if not isinstance(value, str):
        return value
    return f"{value}\N{ZERO WIDTH SPACE}" if value in _INHERITED else value.translate(_PICTURES)
