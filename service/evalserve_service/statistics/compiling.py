"""Loops that Numba compiles once they have enough to do.

Loading Numba takes longer than Python takes over a few thousand rows, and compiling takes seconds. So a loop runs as
plain Python until it has seen that many values. A server compiles all its loops as it starts.
"""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from itertools import product
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_VALUES_BEFORE_COMPILING = 40_000
_always_compiled = threading.Event()


def given(kind: str, dimensions: int = 1) -> str:
    """The type of an array that is only read, as Numba writes it."""
    return f"Array({kind}, {dimensions}, 'C', readonly=True)"


FLOATS, FLAGS, RANKS, ORDER = map(given, ("float64", "boolean", "int32", "int64"))
MATRIX, PAIR = given("float64", 2), "UniTuple(float64, 2)"


class Workload:
    """Counts the values that one piece of code has been given."""

    def __init__(self) -> None:
        self._seen = 0

    def stays_small(self, n_values: int) -> bool:
        self._seen += n_values
        return self._seen <= _VALUES_BEFORE_COMPILING and not _always_compiled.is_set()


class _Kernel:
    def __init__(self, function: Callable[..., Any], signatures: list[str], any_order: bool, as_python: bool) -> None:
        self._function, self._signatures, self._any_order = function, signatures, any_order
        self._workload = Workload() if as_python else None

    def __call__(self, *arguments: Any) -> Any:
        if self._workload and self._workload.stays_small(max(getattr(each, "size", 1) for each in arguments)):
            with np.errstate(all="ignore"):  # NumPy's floats divide by zero as compiled code does
                return self._function(*(np.float64(each) if type(each) is float else each for each in arguments))
        self._workload = None
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        import numba

        fastmath = {"reassoc"} if self._any_order else False
        compiler = partial(numba.njit, self._signatures, nogil=True, error_model="numpy", fastmath=fastmath)
        try:
            return compiler(cache=True)(self._function)
        except (RuntimeError, OSError):  # no folder can be written, or it is full
            return compiler()(self._function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.compiled._numba_type_


_KERNELS: list[_Kernel] = []


def kernel(*types: str | list[str], any_order: bool = False, as_python: bool = True) -> Callable[[Function], Function]:
    """Each argument has a type, or a list of the types that it can have. `any_order` lets sums be vectorised.

    Set `as_python` to False if the work is far more than the largest argument's size.
    """
    choices = product(*(each if isinstance(each, list) else [each] for each in types))
    signatures = [f"({', '.join(choice)},)" for choice in choices]

    def registered(function: Function) -> Function:
        _KERNELS.append(made := _Kernel(function, signatures, any_order, as_python))
        return cast(Function, made)

    return registered


def always_compile() -> None:
    """For a server, whose results must not depend, even in the last digit, on what it has computed before."""
    _always_compiled.set()


def compile_all(stopping: threading.Event | None = None) -> None:
    """The kernels of the modules that have been imported. They load from Numba's cache if they are there."""
    always_compile()
    for each in _KERNELS:
        if not (stopping and stopping.is_set()):
            _ = each.compiled
