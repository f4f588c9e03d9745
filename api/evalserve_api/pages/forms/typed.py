"""Numbers as people type them. Each function raises a `ValueError` that says how to write what it cannot read."""

import math
import re

from evalserve_service.schemas.errors import quoted


def number(text: str) -> float:
    """With a decimal point or a decimal comma."""
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"Write {text.replace(',', '')} or {text.replace(',', '.')}: a comma could mean either.")
    try:
        value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", " "))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{quoted(text)} is not a number. Write one such as 0.5 or 0,5.")
    return int(value) if value.is_integer() and abs(value) < 2**53 and not re.search("[.,]", text) else value


def amount(text: str) -> float:
    """It may be a percentage."""
    return round(number(text.removesuffix("%").strip()) / 100, 15) if text.endswith("%") else number(text)


def share(text: str) -> float:
    if not 0 <= (value := amount(text)) <= 1:
        example = f"{value / 100:g} or {value:g}%" if 1 < value <= 100 else "0.95 or 95%"
        raise ValueError(f"A share lies between 0 and 1. Write it as {example}.")
    return value


def items(text: str) -> list[str]:
    """A comma parts them, unless it can only be a decimal one."""
    found = [each for each in re.split(r"[;\s]+|,(?!\d)", text) if each]
    if len(found) > 1 or re.fullmatch(r"-?0,\d+", text):
        return found
    if re.fullmatch(r"-?\d+,\d+", text):
        raise ValueError(f"Write {text.replace(',', ', ')} for two numbers, or {text.replace(',', '.')} for one.")
    return [each for each in text.split(",") if each]


def numbers(text: str) -> list[float]:
    return list(map(amount, items(text)))


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def tags(text: str) -> dict[str, str]:
    if lone := [line for line in lines(text) if ":" not in line]:
        raise ValueError(f"Write a tag as key: value, and not as {quoted(lone[0])}.")
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines(text))}
