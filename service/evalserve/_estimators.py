"""A caller's own scikit-learn estimators, as model types for the time of one call."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Any, Self

import numpy as np
import polars as pl
import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from evalserve._encoding import with_named_columns
from evalserve._inputs import Given
from evalserve._text import Json
from evalserve_service.evaluation.work import Accepted
from evalserve_service.fitting.plan import FitPlan
from evalserve_service.models.catalogue import MODEL_TYPES, known_types
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import Param, Params
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, quoted
from evalserve_service.statistics.arrays import Floats, Ints


def _frame_of(data: Any, given: Given) -> Any:
    """The caller's own frame, unless it has rows with no value at all, which reading it has left out."""
    if isinstance(data, Mapping):
        return pl.DataFrame(data, strict=False)
    if hasattr(data, "iloc"):
        frame = with_named_columns(data)
        return frame if len(frame) == given.table.height else given.table.to_pandas()
    return data if isinstance(data, pl.DataFrame) and data.height == given.table.height else given.table


class CallersColumns:
    """The features and labels of a run's rows, with the types that the caller gave them."""

    features: Any
    labels: Any = None

    def take(self, data: Any, given: Given, accepted: Accepted) -> None:
        plan, table, asked = accepted.plan, accepted.table.read(), accepted.request
        assert isinstance(plan, FitPlan)
        is_pandas = hasattr(data, "iloc")
        frame = pl.DataFrame() if asked.get("synthetic") else _frame_of(data, given)
        if set(plan.features) <= set(frame.columns):
            rows, target = table["row"].to_numpy(), asked["target"]
            self.features = _safe_indexing(frame[plan.features], rows)
            self.labels = np.asarray(frame[target])[rows] if target in frame.columns else None
        else:  # such as those of a join
            own = pl.DataFrame({name: table[f"x{place}"] for place, name in enumerate(plan.features)})
            self.features = own.to_pandas() if is_pandas else own

    def at(self, rows: Ints) -> Any:
        """`rows` has a column for each feature. They differ only where a feature has been permuted."""
        usual = rows[:, 0]
        found = _safe_indexing(self.features, usual)
        for place in np.flatnonzero((rows != usual[:, np.newaxis]).any(0)):
            name = found.columns[place]
            column = _safe_indexing(self.features[name], rows[:, place])
            is_polars = isinstance(found, pl.DataFrame)
            found = found.with_columns(column) if is_polars else found.assign(**{name: column.set_axis(found.index)})
        return found


def _last_step(estimator: Any) -> tuple[Any, str]:
    """Also the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return estimator, ""
    name, step = estimator.steps[-1]
    last, prefix = _last_step(step)
    return last, f"{name}__{prefix}"


class _OnCallersColumns(BaseEstimator):  # type: ignore[misc]
    """Takes the numbers of rows and the codes of classes, and gives `estimator` the columns and the labels."""

    def __init__(self, estimator: Any, columns: CallersColumns) -> None:
        self.estimator, self.columns = estimator, columns

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def fit(self, rows: Ints, y: Any, sample_weight: Floats | None = None) -> Self:
        weights = {} if sample_weight is None else {f"{_last_step(self.estimator)[1]}sample_weight": sample_weight}
        if is_classifier(self):
            codes, firsts, places = np.unique(y, return_index=True, return_inverse=True)
            labels = codes if self.columns.labels is None else self.columns.labels[rows[firsts, 0]]
            self._codes, y = dict(zip(labels.tolist(), codes, strict=True)), labels[places]
        with sklearn.config_context(skip_parameter_validation=False):
            self.estimator.fit(self.columns.at(rows), y, **weights)
        return self

    def _coded(self, labels: Any) -> Ints:
        return np.array([self._codes[label] for label in np.ravel(labels).tolist()])

    @property
    def classes_(self) -> Ints:
        return self._coded(self.estimator.classes_)

    def predict(self, rows: Ints) -> Any:
        predicted = self.estimator.predict(self.columns.at(rows))
        return self._coded(predicted) if is_classifier(self) else np.ravel(predicted)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, rows: Ints) -> Floats:
        return np.asarray(self.estimator.predict_proba(self.columns.at(rows)))

    def decision_function(self, rows: Ints) -> Floats:
        return np.asarray(self.estimator.decision_function(self.columns.at(rows)))


@dataclass(frozen=True, kw_only=True)
class _OwnType(ModelType):
    """Its `params` are those that the call sets or varies."""

    estimator: Any
    columns: CallersColumns

    @cached_property
    def uses_weights(self) -> bool:
        return bool(has_fit_parameter(_last_step(self.estimator)[0], "sample_weight"))

    def build(self, classify: bool, params: Params, seed: int) -> Any:
        estimator = clone(self.estimator).set_params(**{name.replace(".", "__"): params[name] for name in self.params})
        seeds = (
            name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
        )
        # An SVC could give a score for each pair of classes, and three pairs would pass for three classes.
        shapes = {name: "ovr" for name in estimator.get_params() if name.endswith("decision_function_shape")}
        return _OnCallersColumns(estimator.set_params(**dict.fromkeys(seeds, seed), **shapes), self.columns)


def _own_type(spec: Json, varied: Any, taken: Container[str], columns: CallersColumns, pointer: str) -> ModelType:
    estimator = spec["type"]
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (is_classifier(estimator) or is_regressor(estimator))):
        raise InvalidRequest(
            "A model must be the name of a type, or a scikit-learn classifier or regressor such as "
            f"LogisticRegression(). You passed {quoted(estimator)}.",
            pointer,
        )
    held = (estimator, *estimator.get_params().values())
    if any(isinstance(each, FrozenEstimator) and hasattr(each, "predict") for each in held):
        detail = "A frozen estimator is not fitted again, so it may have seen the test rows. Evaluate its predictions."
        raise InvalidRequest(detail, pointer)
    grid = search.get("grid") if isinstance(search := spec.get("search"), Mapping) else None
    named = [name for each in (spec.get("params"), grid) if isinstance(each, Mapping) for name in each]
    named += filter(None, [varied])
    for name in named:
        if str(name).replace(".", "__") not in (known := estimator.get_params()):
            raise InvalidRequest(
                f"The estimator has no parameter {quoted(name)}.{did_you_mean(str(name), known)}", pointer
            )
    kind = type(_last_step(estimator)[0]).__name__
    name = next(each for each in chain([kind], (f"{kind}_{number}" for number in count(2))) if each not in taken)
    return _OwnType(
        name,
        "The caller's own estimator.",
        classifier=clone if is_classifier(estimator) else None,
        regressor=clone if is_regressor(estimator) else None,
        params={each.replace("__", "."): Param(Any, None, "") for each in named},
        scale="none",
        top_score_wins=False,
        takes_rows=True,
        estimator=estimator,
        columns=columns,
    )


@contextmanager
def own_estimators(fields: Json) -> Iterator[CallersColumns | None]:
    """Replace each estimator in `fields` with the name of a model type.

    The estimators get their columns once the run is accepted.
    """
    specs = {f"/models/{place}": spec for place, spec in enumerate(fields.get("models", ()))}
    own, columns = dict[str, ModelType](), CallersColumns()
    for pointer, spec in (specs | ({"/model": fields["model"]} if "model" in fields else {})).items():
        if not isinstance(spec.get("type", ""), str):
            entry = _own_type(spec, fields.get("param"), own, columns, pointer)
            own[entry.name], spec["type"] = entry, entry.name
    token = known_types.set(MODEL_TYPES | own)
    try:
        yield columns if own else None
    finally:
        known_types.reset(token)
