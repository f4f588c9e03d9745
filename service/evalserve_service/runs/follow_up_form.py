"""A further question on a stored run, as the form on its page asks it. Fields that do not apply are ignored."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from evalserve_service.schemas.base import Name, Request
from evalserve_service.schemas.rows import Period

Numbers = Annotated[list[float], BeforeValidator(lambda given: given.split() if isinstance(given, str) else given)]


class FollowUp(Request):
    cut: Name | None = None
    """`threshold`, or an operating point's rule."""
    model: Name | None = None
    """Whose cut is moved; by default each model's."""
    threshold: float | None = None
    share: float | None = None
    cost_fp: float | None = None
    cost_fn: float | None = None

    slice: str | None = None
    """One of the run's slices, or a column of its dataset."""
    edges: Numbers = []
    every: Period | None = None
    contrast: Name | None = None
    """A metric."""
    reference: str | None = None

    gate: Name | None = None
    """A metric."""
    side: Literal["at_least", "at_most"] = "at_least"
    bound: float | None = None
    on: Literal["all", "slice", "difference", "ratio"] = "all"

    def threshold_asked(self) -> Any:
        if self.cut in (None, "threshold"):
            return self.cut and self.threshold
        if self.cut == "lowest_cost":
            return {"rule": self.cut, "cost_fp": self.cost_fp, "cost_fn": self.cost_fn}
        return {"rule": self.cut, "value": self.share if self.cut.endswith(("at_least", "at_most")) else None}

    def contrasts_asked(self) -> list[dict[str, Any]]:
        asked = {"by": self.slice_name, "metric": self.contrast, "reference": self.reference and [self.reference]}
        return [asked] if self.contrast and self.slice else []

    def gates_asked(self) -> list[dict[str, Any]]:
        gate: dict[str, Any] = {"metric": self.gate, self.side: self.bound}
        if self.slice and self.on != "all":
            gate["slice"] = {"by": self.slice_name}
            if self.on != "slice":
                gate |= {"contrast": self.on, "reference": self.reference and [self.reference]}
        return [gate] if self.gate else []

    @property
    def slice_name(self) -> str:
        return (self.slice or "")[:200]
