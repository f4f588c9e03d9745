"""Questions that a request can ask of a model: where to cut, and whether it is good enough."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, FiniteFloat, TypeAdapter, model_validator

from evalserve_service.schemas.base import Label, Name, Request, example

Cost = Annotated[float, Field(ge=0, le=1e100)]


class OperatingRule(Request):
    """A rule that picks a threshold."""

    model_config = example(rule="recall_at_least", value=0.9)

    rule: Literal[
        "youden",
        "closest_to_corner",
        "equal_error",
        "best_f1",
        "best_significance",
        "lowest_cost",
        "specificity_at_least",
        "precision_at_least",
        "recall_at_least",
        "flag_at_most",
    ]
    value: Annotated[float, Field(ge=0, le=1)] | None = None
    """The limit of a rule that ends in `at_least` or `at_most`."""
    bound: Literal["estimate", "lower_ci"] = "estimate"
    """With `lower_ci`, the metric's lower confidence bound must reach `value`. The limit then also holds on new rows,
    with a risk of (1 - `confidence`) / 2 that it does not."""
    cost_fp: Cost | None = None
    """For `lowest_cost`: the cost of a false positive; 1 by default."""
    cost_fn: Cost | None = None
    """For `lowest_cost`: the cost of a false negative; 1 by default."""

    @model_validator(mode="after")
    def _options_suit_the_rule(self) -> Self:
        is_floor = self.rule.endswith("at_least")
        if (is_floor or self.rule == "flag_at_most") != (self.value is not None):
            raise ValueError(f"{self.rule} {'needs a' if self.value is None else 'takes no'} value")
        if self.bound == "lower_ci" and not is_floor:
            raise ValueError("bound applies only to the rules that end in at_least")
        if self.rule == "lowest_cost":
            self.cost_fp, self.cost_fn = (1.0 if cost is None else cost for cost in (self.cost_fp, self.cost_fn))
            if self.cost_fp == self.cost_fn == 0:
                raise ValueError("cost_fp and cost_fn are both 0; one of them must be above 0")
        elif self.cost_fp is not None or self.cost_fn is not None:
            raise ValueError("cost_fp and cost_fn apply only to lowest_cost")
        return self


class RunThreshold(Request):
    """Reuses the threshold that another run used for the model of the same name, such as a threshold chosen on
    validation rows."""

    run: Name


_NUMBER = TypeAdapter(FiniteFloat)


def _as_threshold(given: object) -> float | OperatingRule | RunThreshold:
    """A union would complain once for each of its sides, at pointers that are not in the request."""
    if isinstance(given, str) and given in get_args(OperatingRule.model_fields["rule"].annotation):
        raise ValueError(f'write a rule as an object: {{"rule": "{given}"}}')
    if isinstance(given, RunThreshold) or (isinstance(given, dict) and "run" in given):
        return RunThreshold.model_validate(given)
    is_rule = isinstance(given, dict | OperatingRule)
    return OperatingRule.model_validate(given) if is_rule else _NUMBER.validate_python(given)


Threshold = Annotated[float | OperatingRule | RunThreshold, BeforeValidator(_as_threshold)]


Reference = Annotated[list[Label], Field(min_length=1, max_length=1000)]


class SliceChoice(Request):
    by: Name
    value: Label | None = None
    """The slice value to check. By default every value is checked, and each gets its own result."""


class Contrast(Request):
    """Tests whether a metric differs between each value of a slice and the reference rows."""

    model_config = example(by="region", metric="recall")

    by: Name
    metric: Name
    reference: Reference | None = None
    """The slice values that together form the reference. By default the reference is all other rows."""


class Gate(Request):
    """A pass/fail bound on a metric, on all rows or on a slice. The gate passes if the whole confidence interval meets
    the bound."""

    model_config = example(metric="roc_auc", at_least=0.8)

    metric: Name
    at_least: float | None = None
    at_most: float | None = None
    model: Name | None = None
    """The model to check. By default the gate applies to every model except `versus`."""
    versus: Name | None = None
    """A model to compare with. The bound then applies to the paired difference: `model` minus `versus`."""
    operating_point: OperatingRule | None = None
    """Judge each model at the threshold that this rule picks."""
    slice: SliceChoice | None = None
    contrast: Literal["difference", "ratio"] | None = None
    """Applies the bound to the difference or the ratio between the slice and its `reference`."""
    reference: Reference | None = None
    """For `contrast`: the values of the same slice that together form the reference. By default the reference is all
    other rows."""
    of_class: Label | None = Field(None, alias="class")
    """Judge this class against all other classes, using a binary metric."""

    @model_validator(mode="after")
    def _has_one_bound(self) -> Self:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError("a gate needs exactly one of at_least and at_most")
        if self.contrast and (self.slice is None or self.versus is not None):
            raise ValueError("a gate on a contrast needs a slice, and cannot have versus")
        if self.reference and not self.contrast:
            raise ValueError('reference needs contrast: "difference" or "ratio"')
        return self
