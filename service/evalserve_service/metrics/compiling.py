"""Compiling a loop with Numba.

The signatures are explicit, so importing a module compiles its loops, or loads them from Numba's cache, and no request
ever waits for the compiler.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, TypeVar, cast

import numba
from numba import boolean, float64, int32, int64

Function = TypeVar("Function", bound=Callable[..., Any])


def given(kind: Any, dimensions: int = 1) -> Any:
    return numba.types.Array(kind, dimensions, "C", readonly=True)


FLOATS, FLAGS, RANKS, ORDER, MATRIX = given(float64), given(boolean), given(int32), given(int64), given(float64, 2)
PAIR = numba.types.UniTuple(float64, 2)


def kernel(*arguments: Any, any_order: bool = False) -> Callable[[Function], Function]:
    """An argument may be a list of the types that it can have. `any_order` lets sums be vectorised."""
    signatures = list(product(*(each if isinstance(each, list) else [each] for each in arguments)))
    fastmath = {"reassoc"} if any_order else False
    compiler = partial(numba.njit, signatures, nogil=True, error_model="numpy", fastmath=fastmath)

    def compiled(function: Function) -> Function:
        try:
            return cast(Function, compiler(cache=True)(function))
        except (RuntimeError, OSError):  # no folder can be written, or it is full
            return cast(Function, compiler()(function))

    return compiled
