"""Checks of a model's spec: by itself, against the task, and against the size of the data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from evalserve_service.evaluation.run_thresholds import RunThresholds, check_units, used_threshold
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.plan import ModelPlan
from evalserve_service.fitting.requests import InnerSplitting, ModelSpec
from evalserve_service.models.catalogue import MODEL_TYPES, known_types
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import BadParameter, Param, Params, Shape
from evalserve_service.models.preprocessing import STEP_TYPES
from evalserve_service.schemas.errors import InvalidRequest, OverLimit, did_you_mean, listed, pointer_to, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.models import ParamValue
from evalserve_service.schemas.questions import OperatingRule, RunThreshold
from evalserve_service.statistics.scale import default_threshold
from evalserve_service.tasks.inputs import Column, ModelInput
from evalserve_service.tasks.scores import lack_of_a_cut, score_type_of


def entry_of(spec: ModelSpec, pointer: str) -> ModelType:
    if (entry := known_types.get().get(spec.type)) is None:
        raise InvalidRequest(
            f"There is no model type {quoted(spec.type)}.{did_you_mean(spec.type, MODEL_TYPES)} "
            f"The types are {listed(MODEL_TYPES, len(MODEL_TYPES))}.",
            f"{pointer}/type",
        )
    if entry.library and find_spec(entry.library) is None:
        detail = f"{entry.library} is not installed here. The operator adds it with: pip install '.[boosting]'"
        raise InvalidRequest(
            f"{detail}, in evalserve's folder. Until then, gradient_boosting is a close substitute.", f"{pointer}/type"
        )
    return entry


def score_column(spec: ModelSpec, pointer: str) -> dict[str, str]:
    """The column of a `column` model, under its pointer."""
    if spec.type != "column":
        return {}
    name, pointer = spec.params.get("column"), f"{pointer}/params/column"
    if not isinstance(name, str):
        raise InvalidRequest("The type column needs params.column: the name of the column of scores.", pointer)
    return {pointer: name}


def model_names(specs: Sequence[ModelSpec]) -> list[str]:
    given = Counter(spec.name for spec in specs if spec.name)
    names: list[str] = []
    for position, spec in enumerate(specs):
        if spec.name in names:
            raise InvalidRequest(
                f"{given[spec.name]} models are named {quoted(spec.name)}. Give each its own name.",
                pointer_to("models", position, "name"),
            )
        numbered = (spec.type if number == 1 else f"{spec.type}_{number}" for number in range(1, len(specs) + 2))
        names.append(spec.name or next(name for name in numbered if name not in names and name not in given))
    return names


def known_params(entry: ModelType, steps: Sequence[str], classify: bool) -> dict[str, Param]:
    of_steps = {f"{step}.{name}": param for step in steps for name, param in STEP_TYPES[step].params.items()}
    return entry.params_for(classify) | of_steps


@dataclass
class ModelCheck:
    """Builds one model's plan, and remembers where in the request each of its values came from."""

    spec: ModelSpec
    name: str
    pointer: str
    data: Data
    thresholds: RunThresholds
    pointers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        spec, entry = self.spec, entry_of(self.spec, self.pointer)
        steps: list[str] = [step.type for step in spec.preprocess]
        self._check_kind(entry, steps)
        self.known = known_params(entry, steps, self.data.classify)
        self.model = ModelPlan(name=self.name, type=spec.type, steps=steps, calibrate=spec.calibrate)
        self.model.scale = (spec.scale or entry.scale) if entry.uses_features else "none"
        self.model.params = {name: param.default for name, param in self.known.items()}
        given = [(name, value, pointer_to("params", name)) for name, value in spec.params.items()]
        for position, step in enumerate(spec.preprocess):
            for name in STEP_TYPES[step.type].params:
                self.pointers[f"{step.type}.{name}"] = self.pointer + pointer_to("preprocess", position, "params", name)
            for name, value in step.params.items():
                given.append((f"{step.type}.{name}", value, pointer_to("preprocess", position, "params", name)))
        for name, value, where in given:
            # A null is as good as absent, also for a parameter that only the other task has.
            if value is not None or name not in entry.params:
                name = self._known(name, self.pointer + where)
                self.model.params[name] = self._checked(name, value, self.pointer + where)
        threshold, self._used = self.data.plan.options.threshold if spec.params.get("threshold") is None else None, None
        if isinstance(threshold, RunThreshold):
            self._used = used_threshold(threshold, self.name, self.thresholds, "/threshold")
            threshold = self._used.threshold
        self.model.threshold = threshold
        if spec.type == "column":
            self._take_column()
        if isinstance(self.model.threshold, OperatingRule) and entry.uses_features:
            self.model.inner_folds = InnerSplitting().folds
        if spec.search:
            self.model.inner_folds = spec.search.cv.folds
            for name, values in spec.search.grid.items():
                where = self.pointer + pointer_to("search", "grid", name)
                name, self.model.grid[name] = self.varied(name, values, where, where)

    def _check_kind(self, entry: ModelType, steps: list[str]) -> None:
        if (task := self.data.plan.target.task) not in entry.tasks:
            suited = listed((name for name, other in MODEL_TYPES.items() if task in other.tasks), len(MODEL_TYPES))
            raise InvalidRequest(
                f"The type {entry.name} is for {' and '.join(entry.tasks)} tasks, but this task is {task}. "
                f"Change task, or use one of {suited}.",
                f"{self.pointer}/type",
            )
        if self.spec.calibrate and not self.data.classify:
            raise InvalidRequest("calibrate applies only to classification. Leave it out.", f"{self.pointer}/calibrate")
        if entry.negative_weights == "refused" and self.data.truth.sample.has_negative_weights:
            takers = listed(name for name, other in MODEL_TYPES.items() if other.negative_weights == "used")
            detail = f"The type {entry.name} cannot learn from negative weights. Leave those rows out with where"
            raise InvalidRequest(f"{detail}, or use {takers}.", f"{self.pointer}/type")
        if len(set(steps)) < len(steps):
            raise InvalidRequest("Each type of preprocessing step may appear only once.", f"{self.pointer}/preprocess")
        if entry.takes_rows and (steps or self.spec.scale not in (None, "none")):
            detail = "Your estimator gets the columns as they are. Put scaling and other steps in a pipeline."
            raise InvalidRequest(detail, f"{self.pointer}/{'preprocess' if steps else 'scale'}")
        if steps and not entry.uses_features:
            raise InvalidRequest(
                f"The type {entry.name} uses no features, so it cannot have preprocessing.",
                f"{self.pointer}/preprocess",
            )
        if entry.uses_features and not self.data.plan.features:
            raise InvalidRequest("No column is left as a feature. Add one, or name some in features.", "/features")

    def _known(self, name: str, pointer: str) -> str:
        name = name.replace("__", ".")
        if name in self.known:
            return name
        if kind := self.model.entry.only_for.get(name):
            raise InvalidRequest(f"{name} is only for {kind}. Leave it out.", pointer)
        raise InvalidRequest(
            f"The model {quoted(self.name)} has no parameter {quoted(name)}.{did_you_mean(name, self.known)} "
            f"It has {listed(self.known, 30) or 'none'}.",
            pointer,
        )

    def _checked(self, name: str, value: ParamValue, pointer: str) -> Any:
        self.pointers[name] = pointer
        try:
            return self.known[name].checked(name, value)
        except BadParameter as error:
            raise InvalidRequest(error.detail, pointer) from None

    def varied(self, name: str, values: Sequence[ParamValue], name_at: str, values_at: str) -> tuple[str, list[Any]]:
        """The parameter of a grid or a sweep, and its checked values."""
        name = self._known(name, name_at)
        if name in self.model.grid:
            raise InvalidRequest(f"{name} is already varied by the search. Vary it in one place.", name_at)
        if name == "column":
            raise InvalidRequest("To compare columns, cross-validate a model for each column.", name_at)
        checked = [self._checked(name, value, f"{values_at}/{position}") for position, value in enumerate(values)]
        self.pointers[name] = values_at
        return name, checked

    def settings(self) -> list[Params]:
        """The parameters of each kind of fit. Call it only once the number of fits is known to be within the limit."""
        variants = self.data.plan.variants if any(self.data.plan.variants) else [{}]
        return [self.model.params | variant | each for variant in variants for each in self.model.candidates()]

    def _take_column(self) -> None:
        """The column's own scores tell whether they are probabilities, and so the default threshold."""
        model, params = self.model, self.model.params
        model.source = source = f"{self.pointer}/params/column"
        if not self.data.classify:
            return
        column = Column(self.data.table[source], source)
        threshold = model.threshold if params["threshold"] is None else params["threshold"]
        given = ModelInput(
            self.name, f"{self.pointer}/params", column, threshold=threshold, score_type=params["score_type"]
        )
        score_type = params["score_type"] = score_type_of(scores := [column.numbers()], given)
        model.is_probability = score_type == "probability"
        if threshold is None and score_type == "score" and not (model.calibrate or self.spec.search):
            model.lacks = lack_of_a_cut(scores)
        if params["threshold"] is None:
            params["threshold"] = default_threshold(score_type)

    def settle_scores(self) -> None:
        """A model gives probabilities only if all its fits do."""
        if self.data.classify and not self.model.source:
            estimators = (self.model.entry.build(True, params, 0) for params in self.settings())
            self.model.is_probability = all(hasattr(estimator, "predict_proba") for estimator in estimators)
        if self.model.calibrate:
            self.model.calibrates_probabilities, self.model.is_probability = self.model.is_probability, True
        if self._used:
            check_units(
                self._used, self.data.plan.score_type(self.model), "higher", self.data.plan.target, "/threshold"
            )

    def check_sizes(self, fewest: int, most: int, limits: Limits) -> None:
        """`fewest` and `most` are the rows of its smallest and largest training sets."""
        entry = self.model.entry
        if entry.max_rows and most > entry.max_rows:
            raise InvalidRequest(
                f"The type {entry.name} takes at most {entry.max_rows:,} training rows, as its cost grows with their "
                f"square or faster; this run has {most:,}. Use fewer rows, or a type such as gradient_boosting.",
                f"{self.pointer}/type",
            )
        for params in self.settings() if entry.uses_features else ():
            count = len(self.data.plan.target.classes)
            shape = Shape(fewest, self.data.plan.width, self.data.classify, count if count > 2 else 1)
            widest = shape.width
            try:
                for step in self.model.steps:
                    shape = replace(shape, width=STEP_TYPES[step].width_after(params, shape))
                    widest = max(widest, shape.width)
                if entry.check:
                    entry.check(params, shape)
            except BadParameter as error:
                pointer = self.pointers.get(error.name, self.pointer + pointer_to("params", error.name))
                raise InvalidRequest(error.detail, pointer) from None
            if 8 * widest * self.data.n > limits.max_unpacked_bytes:
                raise OverLimit(
                    f"{self.data.n:,} rows of {widest:,} encoded features take more than "
                    f"{limits.max_unpacked_bytes // 2**20:,} MB. Exclude text columns with many levels, use fewer "
                    "rows or products, or raise EVALSERVE_MAX_BODY_MB.",
                    self.pointer,
                )

    def shown(self) -> dict[str, Any]:
        """The spec with its defaults filled in. A default that depends on the data stays null."""
        params = self.model.params
        steps = [
            {"type": step, "params": {name: params[f"{step}.{name}"] for name in STEP_TYPES[step].params}}
            for step in self.model.steps
        ]
        own = {name: value for name, value in params.items() if name in self.model.entry.params}
        filled = {"name": self.name, "params": own, "scale": self.model.scale, "preprocess": steps}
        return self.spec.model_dump(mode="json") | filled
