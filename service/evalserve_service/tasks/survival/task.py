"""The time to an event: how its labels, times and horizon are read and checked."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from evalserve_service.schemas.base import Request
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.labels import as_label_text, as_number, label_text, sorted_labels
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.predictions import Layout, Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.inputs import Column, Inputs, Labels, ModelInput, place_in_data
from evalserve_service.tasks.scores import Scores, numbers_of, score_type_of
from evalserve_service.tasks.survival.curves import CURVES, plots
from evalserve_service.tasks.survival.metrics import AT_HORIZON, METRICS
from evalserve_service.tasks.survival.predictions import CENSORED, COMPETING, EVENT, Risks
from evalserve_service.tasks.task import Task

_CENSORED_LABELS = ("0", "false", "no", "censored")
_YES = ("true", "yes")
_MOST_OUTCOMES = 20


class Horizon(Request):
    horizon: Annotated[float, Field(gt=0)] | None = None
    """For a survival task: the time horizon, in the unit of `times`. The scores are the risk of the event by this
    time."""


def _texts(labels: pl.Series) -> pl.Series:
    return as_label_text(labels).str.to_lowercase().replace(dict.fromkeys(_YES, "1"))


def _event_of(positive_label: object) -> str:
    return "1" if (text := label_text(positive_label).lower()) in _YES else text


class Survival(Task):
    name = "survival"
    description = "whether an event ended each row's time"
    needs, takes = ("labels", "times", "scores"), ("horizon", "positive_label", "direction", "score_type")
    columns = {"times": "How long each row was followed up, until its event or until censoring."}
    usual_names = {
        "times": r"times?|durations?|tenure( \w+)?|follow up( \w+)?|(days|weeks|months|years)( \w+)?",
        "labels": "events?|status",
    }
    options = Horizon
    predictions = Risks
    example = {
        "times": [2, 3, 5, 6, 8, 9, 11, 12],
        "labels": [1, 1, 0, 1, 1, 0, 1, 0],
        "scores": [0.9, 0.6, 0.5, 0.7, 0.3, 0.4, 0.2, 0.1],
        "horizon": 7,
    }
    metrics, curves = METRICS, CURVES
    plots = staticmethod(plots)
    default_metrics = main_metrics = ("c_index", *AT_HORIZON)
    chance_metric = "c_index"

    def defaults(self, options: Any) -> Sequence[str]:
        return self.default_metrics if options.horizon else ["c_index"]

    def prepare(self, inputs: Inputs, options: Any) -> dict[str, Any]:
        times, labels = inputs.own["times"].values, inputs.labels
        if (times < 0).any():
            row = int((times < 0).arg_true()[0])
            detail = f"{place_in_data(inputs.rows, row)} has {times[row]:g} in times, and a time cannot be negative."
            raise InvalidRequest(detail, "/times")
        held = set(_texts(labels.values.drop_nulls().unique()))
        if held == {"1", "2"} and _event_of(options.positive_label) == "2":
            labels.values = _texts(labels.values).replace("1", "0")
            message = "The labels are read as R reads them: 1 is censored, and 2 is the event."
            inputs.warnings.append(ResultWarning(code="labels_read_as_in_r", message=message))
        return {}

    def target(self, labels: Labels, predictions: Sequence[Column], options: Any, limits: Limits) -> Target:
        held, is_named = set(_texts(labels.values.unique())), options.positive_label is not None
        event, others = _event_of(options.positive_label if is_named else 1), held - set(_CENSORED_LABELS)
        found = listed(sorted_labels(held))
        if len(held) > _MOST_OUTCOMES:
            raise InvalidRequest(
                f"The labels must say how each row's follow-up ended, but they hold {found}. Are they the times?",
                "/labels",
            )
        if not is_named and others - {event}:
            raise InvalidRequest(
                f"The labels are {found}, so set positive_label to the label of the event. 0 is censored, and any "
                "other label is a competing event. For R's coding, with 1 for censored and 2 for the event, set it to "
                "2.",
                "/positive_label",
            )
        if event in _CENSORED_LABELS or (others and event not in others):
            detail = (
                f"positive_label is {quoted(options.positive_label)}, but the labels are {found}, and 0 is censored."
            )
            raise InvalidRequest(detail, "/positive_label")
        if others == held and any(as_number(label) is None for label in others - {event}):
            raise InvalidRequest(f"None of the labels {found} means censored. Write 0 for censored rows.", "/labels")
        return Target.model_validate({"task": self.name, "positive_label": event, "horizon": options.horizon})

    def encode(self, column: Column, target: Target) -> NDArray[Any]:
        distinct = column.values.unique()
        outcomes = dict.fromkeys(_CENSORED_LABELS, CENSORED) | {str(target.positive_label): EVENT}
        codes = [outcomes.get(text, COMPETING) for text in _texts(distinct)]
        return column.values.replace_strict(distinct, codes, return_dtype=pl.Int32).to_numpy()

    def decode(self, values: pl.Series, target: Target) -> pl.Series:
        """All competing events become -1."""
        return pl.Series(["0", target.positive_label, "-2" if target.positive_label == "-1" else "-1"]).gather(values)

    def scores(self, model: ModelInput, labels: Labels, target: Target, options: Any) -> Scores:
        """Without a horizon only their order counts."""
        numbers = numbers_of(model.score_columns)
        return Scores([0], score_type_of(numbers, model) if options.horizon else "score")

    def check_metric(self, metric: MetricType, target: Target, pointer: str) -> None:
        if metric.name in AT_HORIZON and "horizon" not in target.options:
            raise InvalidRequest(f"{metric.name} needs horizon: the time at which to judge the scores.", "/horizon")

    def check_rows(self, frame: pl.DataFrame, layout: Layout) -> Iterator[ResultWarning]:
        times = frame["times"].to_numpy()
        if (horizon := layout.target.options.get("horizon", 0)) > times.max():
            raise InvalidRequest(
                f"The horizon {horizon:g} lies past the last follow-up, at {times.max():g}. Give an earlier one, in "
                "the unit of times.",
                "/horizon",
            )
        for model in layout.models:
            if len(np.unique(times[:100])) > 10 and np.array_equal(frame[model.scores[0]].to_numpy(), times):
                raise InvalidRequest(f"The scores of {quoted(model.name)} are the times themselves.", "/scores")
        if 0 < horizon < times.min():
            message = (
                f"The horizon {horizon:g} lies before the earliest time, {times.min():g}, so check that both have the "
                "same unit. A column of durations is read as seconds."
            )
            yield ResultWarning(code="few_events", message=message)

    def below_chance(self, classes: Sequence[str]) -> str:
        return (
            "Higher scores are assumed to mean an earlier event. For survival times or probabilities, set direction: "
            '"lower".'
        )


TASK = Survival()
