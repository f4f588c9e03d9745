"""How far an evaluation in parts has come. It lies in the scratch folder, so any process can take the next step."""

from typing import Literal

import msgspec
import numpy as np

from evalserve_service.runs.parts.scopes import Open
from evalserve_service.runs.parts.survey import Settled
from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.scope import Merge

STATE = "state"


class Numbers(msgspec.Struct, array_like=True):
    shape: tuple[int, ...]
    content: bytes
    merge: Merge = "sum"

    @classmethod
    def of(cls, values: Floats, merge: Merge = "sum") -> "Numbers":
        return cls(np.shape(values), np.asarray(values, np.float64).tobytes(), merge)

    @property
    def values(self) -> Floats:
        return np.frombuffer(self.content).reshape(self.shape)


class Encoded(msgspec.Struct):
    """The outcome of a step that encodes."""

    parts: list[str]
    weight_sums: Numbers


class State(msgspec.Struct):
    part_rows: int
    range_rows: int
    stage: Literal["copy", "survey", "encode", "ids", "gather", "done"] = "copy"
    number: int = 0  # of the pass
    first_step: int = 0
    steps: list[tuple[str, int]] = []  # each one's domain and place; before the gathers, its piece or bucket
    settled: Settled | None = None
    parts: list[str] = []
    known: dict[str, Numbers] = {}
    open: Open = {}
    domains: set[str] = set()  # of this pass
    sends_back: set[str] = set()

    @property
    def step_numbers(self) -> range:
        return range(self.first_step, self.first_step + len(self.steps))
