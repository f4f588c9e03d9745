"""Sharing work: between metrics, and between cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TypeVar

Value = TypeVar("Value")

_helpers = ThreadPoolExecutor(max(min(os.cpu_count() or 1, 4) - 1, 1), thread_name_prefix="metrics")

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """As Python 3.12's. That of 3.11 has one lock for all instances, so two models could not sort at once."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            return self if instance is None else vars(instance).setdefault(self._name, self._compute(instance))


def in_threads(listed: Sequence[Callable[[], Value]]) -> list[Value]:
    """The value of each. The caller works from the first on, and any idle helper from the last, so calls can nest."""
    offers = {place: _helpers.submit(copy_context().run, listed[place]) for place in range(len(listed) - 1, 0, -1)}
    try:
        own = {place: compute() for place, compute in enumerate(listed) if not place or offers[place].cancel()}
        return [own[place] if place in own else offers[place].result() for place in range(len(listed))]
    finally:
        for offer in offers.values():
            offer.cancel()


__all__ = ["Value", "cached_property", "in_threads"]
