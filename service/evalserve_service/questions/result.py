"""A result, put together from each model's metrics and the answers to the questions."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.plots.plot import Shown
from evalserve_service.questions.catalogue import QUESTIONS
from evalserve_service.questions.question import Case, Section
from evalserve_service.schemas.base import Answer, Better, ScoreType, Verdict, joined
from evalserve_service.schemas.results import ConfusionMatrix, Metric, ResultWarning
from evalserve_service.tasks.catalogue import Curves, TaskName


def _sections(of_each_model: bool) -> Any:
    return joined("Sections", [Answer], **{q.name: q.holds for q in QUESTIONS if q.is_of_each_model == of_each_model})


class _Model(Answer):
    name: str
    score_type: ScoreType | None = None
    direction: Better = "higher"
    """Whether higher or lower scores mean positive. With `lower`, a row is predicted positive when its score is at most
    the threshold."""
    metrics: dict[str, Metric]
    confusion_matrix: ConfusionMatrix | None = None
    curves: Curves = Field(default_factory=Curves)


class ModelResult(_sections(of_each_model=True), _Model):  # type: ignore[misc]
    pass


class _Result(Answer):
    summary: str | None = None
    """What the result means, in a few plain sentences. Their wording may change with any release."""
    task: TaskName
    n: int
    n_dropped: int = 0
    classes: list[str] | None = None
    """For a binary task, the negative and then the positive class."""
    positive_label: str | None = None
    better: Better | None = None
    """For a per-row task: whether higher or lower scores are better."""
    verdict: Verdict | None = None
    """The worst verdict of the gates."""
    warnings: list[ResultWarning] = []


class ResultBase(_sections(of_each_model=False), _Result):  # type: ignore[misc]
    def own_sentences(self, shown: Shown) -> Iterable[str]:
        """What this kind of result adds to its summary."""
        return ()

    def own_sections(self) -> Iterable[Section]:
        """The same for its report."""
        return ()


class EvaluationResult(ResultBase):
    n_units: int | None = None
    """The number of independent units: rows, groups or queries."""
    n_labelled: int | None = None
    """With `proxy_labels` or `proxy_scores`: the number of rows that have a true label or grade."""
    n_dropped_with_label: int | None = None
    """How many of the dropped rows have a label. Most lack a model's output, and all of them count in gates."""
    models: list[ModelResult]


def _model(case: Case, name: str, evidence: Evidence) -> ModelResult:
    parts = case.scope.of(name).each(("metrics", "curves", "confusion_matrix"), lambda part: getattr(evidence, part)())
    metrics, curves, counts = parts.values()
    output, classes = evidence.predictions.output, case.layout.target.classes
    result = ModelResult(name=name, score_type=output.score_type, metrics=metrics, curves=curves)
    result.direction = "lower" if output.is_reversed else "higher"
    if counts is not None:
        threshold = evidence.predictions.threshold
        result.confusion_matrix = ConfusionMatrix(labels=classes, counts=counts, threshold=threshold)
    return result


def answers(case: Case) -> tuple[list[ModelResult], dict[str, Any]]:
    """Each model's result, and the fields that the questions add to the whole one."""
    fitted = {name: each for name, each in case.overall.items() if each}
    sample, asked = next(iter(case.rows.values())).predictions.sample, {q.name: q for q in QUESTIONS}

    def answer(name: str) -> Any:
        if name == "models":
            return sample.side_by_side("models", fitted, lambda model: _model(case, model, fitted[model]))
        return asked[name].answer(case)

    found = case.scope.each(["models", *(q.name for q in QUESTIONS if q.is_asked(case.options))], answer)
    models = found.pop("models")
    for name in [name for name in found if asked[name].is_of_each_model]:
        for model, value in found.pop(name).items():
            setattr(models[model], name, value)
    return list(models.values()), found
