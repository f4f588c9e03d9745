"""All questions, in the order of a report."""

from importlib import import_module
from typing import Any

from evalserve_service.questions.question import Question
from evalserve_service.schemas.base import joined

_FILES = ("comparisons", "contrasts", "operating_points", "prevalence", "classes", "slices", "weak_slices", "gates")

QUESTIONS: list[Question] = [import_module(f"evalserve_service.questions.{name}").QUESTION for name in _FILES]

# The fields that they add to a request.
Asked = joined("Asked", [each.asks for each in QUESTIONS if each.asks])


def asked_columns(options: Any) -> dict[str, tuple[Any, str]]:
    return {name: each for question in QUESTIONS for name, each in question.columns(options).items()}
