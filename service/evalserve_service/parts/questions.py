"""The questions of an evaluation one by one, so that they share passes and a pass asks only those that are open.

The answers are not kept: once all that they gather is known, the usual job gives the result from no rows. Whatever is
not listed here still comes out right, at the price of passes of its own. So it is with a gate's worst case, which is
asked for only once the gate has passed.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from operator import attrgetter, methodcaller
from typing import Any

import polars as pl

from evalserve_service.evaluation.contrasts import Gap, contrast_result
from evalserve_service.evaluation.evidence import Evidence, Inference, curves_of
from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.evaluation.judging import Judge
from evalserve_service.evaluation.plan import EvaluationPlan
from evalserve_service.evaluation.predictions import scored
from evalserve_service.evaluation.row_evidence import RowEvidence, row_evidence
from evalserve_service.evaluation.selection import Selection, select
from evalserve_service.evaluation.slicing import Models, Slice, judged_values
from evalserve_service.evaluation.warnings import cut_warnings, model_warnings
from evalserve_service.metrics.scope import Scope, together
from evalserve_service.schemas.questions import Contrast, Gate, OperatingRule
from evalserve_service.table import Table
from evalserve_service.tables.slices import listed_values
from evalserve_service.tasks.catalogue import TASKS

Question = Callable[[Any], object]


class AtHand:
    """The evidence from one site's rows."""

    def __init__(self, plan: EvaluationPlan, frame: pl.DataFrame, scope: Scope) -> None:
        self.job, self._frame = EvaluationJob(plan, Table.of(frame), scope), scored(frame)
        self._slices: dict[str, Slice] = {}

    @cached_property
    def models(self) -> Models:
        plan = self.job.plan
        return row_evidence(plan.layout, self._frame, Inference(plan.options), scope=self.job.scope)

    def slice(self, by: str) -> Slice:
        if by not in self._slices:
            self._slices[by] = Slice(self._frame[self.job.plan.layout.slices[by]], self.models, [])
        return self._slices[by]


@dataclass(frozen=True)
class Topic:
    """Questions about one thing, which is made once for them all and then let go."""

    make: Callable[[AtHand], Any]
    questions: Sequence[Question]


def _about_metrics(selection: Selection) -> list[Question]:
    return [attrgetter("predictions.class_units"), *(methodcaller("metric", name) for name in selection.metrics)]


def _curve(name: str, evidence: Evidence) -> object:
    return curves_of(evidence.predictions, replace(evidence.selection, curves=[name]), evidence.inference.options)


def _about_all(selection: Selection) -> list[Question]:
    return [*_about_metrics(selection), *(partial(_curve, name) for name in selection.curves)]


def _of_class(name: str, code: int, selection: Selection, at_hand: AtHand) -> RowEvidence:
    whole = at_hand.models[name]
    return RowEvidence(whole.predictions.against_rest(code), selection, whole.inference)


def _at_cut(rule: OperatingRule, prevalence: float | None, evidence: RowEvidence) -> object:
    cut = evidence.cut(rule)
    return cut and (cut.at_prevalence(prevalence) if prevalence else cut).metrics()


def _model_topics(plan: EvaluationPlan, name: str, selection: Selection) -> Iterator[Topic]:
    options, classes = plan.options, plan.layout.target.classes
    questions: list[Question] = [*_about_all(selection), methodcaller("confusion_matrix")]
    questions.append(lambda evidence: list(model_warnings(name, evidence, classes)))
    questions += [partial(_at_cut, rule, at) for rule in options.operating_points for at in (None, options.prevalence)]
    yield Topic(lambda at_hand: at_hand.models[name], questions)
    if prevalence := options.prevalence:
        yield Topic(
            lambda at_hand: at_hand.models[name].at_prevalence(prevalence), _about_all(selection.at_prevalence())
        )
    if own := selection.of_a_class:
        yield from (Topic(partial(_of_class, name, code, own), _about_all(own)) for code in range(len(classes)))


def _verdicts(judge: Judge, gate: Gate, prevalence: float | None, models: Models) -> object:
    return judge.verdicts(
        gate, {name: each.at_prevalence(prevalence) if prevalence else each for name, each in models.items()}
    )


def _difference(a: str, b: str, metric: str, models: Models) -> object:
    return models[a].minus(models[b], metric)


def _part(by: str, value: str, at_hand: AtHand) -> tuple[Slice, Models]:
    return at_hand.slice(by), at_hand.slice(by).part(value)


def _of_model(name: str, question: Question, sliced: tuple[Slice, Models]) -> object:
    return question(sliced[1][name])


def _contrast(name: str, asked: Contrast, value: str, sliced: tuple[Slice, Models]) -> object:
    gap = Gap(sliced[1][name], sliced[0].against(value, asked.reference)[name], asked.metric)
    return together([partial(side.metric, asked.metric) for side in (gap.part, gap.reference)]), contrast_result(
        asked, value, gap
    )


def _slice_verdicts(judge: Judge, gate: Gate, value: str, among: int, sliced: tuple[Slice, Models]) -> object:
    return judge.verdicts(gate, sliced[1], sliced[0].against(value, gate.reference) if gate.contrast else None, among)


def _slice_topics(
    plan: EvaluationPlan, by: str, values: list[str], selections: dict[str, Selection], judge: Judge
) -> Iterator[Topic]:
    yield Topic(methodcaller("slice", by), [attrgetter("sizes")])
    usual: list[Question] = [
        partial(_of_model, name, question) for name, own in selections.items() for question in _about_metrics(own)
    ]
    gates = [
        (gate, set(judged_values(gate, values))) for gate in plan.options.gates if gate.slice and gate.slice.by == by
    ]
    for value in values:
        contrasts = (
            each
            for each in plan.options.contrasts
            if each.by == by and len(values) > 1 and value not in (each.reference or ())
        )
        own = [partial(_contrast, name, asked, value) for asked in contrasts for name in selections]
        own += [
            partial(_slice_verdicts, judge, gate, value, len(judged))
            for gate, judged in gates
            if value in judged and (len(values) > 1 or not gate.contrast)
        ]
        yield Topic(partial(_part, by, value), usual + own)


def topics_of(plan: EvaluationPlan, no_rows: pl.DataFrame) -> Iterator[Topic]:
    layout, options, task = plan.layout, plan.options, TASKS[plan.layout.target.task]
    selections = {model.name: select(task, options, model.score_type, lacks=model.lacks) for model in layout.models}
    judge = Judge(list(selections), layout.target.classes, options.confidence)
    is_tested = EvaluationJob(plan, Table.of(no_rows)).is_tested
    yield Topic(attrgetter("job"), [methodcaller("count_rows")])
    for name, selection in selections.items():
        yield from _model_topics(plan, name, selection)
    questions: list[Question] = [lambda models: list(cut_warnings(models, judge.names, options))]
    for a, b in combinations(selections, 2):
        shared = (name for name in selections[a].metrics if name in selections[b].metrics)
        questions += [partial(_difference, a, b, name) for name in shared if is_tested(task.metric(name))]
    for gate in options.gates:
        # A gate on a slice is also put to all rows, as those must be ranked by whatever the slice is.
        is_moved = options.prevalence and not gate.slice and not task.metric(gate.metric).free_of_prevalence
        plain = gate.model_copy(update={"contrast": None, "versus": None}) if gate.slice else gate
        questions.append(partial(_verdicts, judge, plain, options.prevalence if is_moved else None))
    yield Topic(attrgetter("models"), questions)
    for by, column in layout.slices.items():
        yield from _slice_topics(plan, by, listed_values(no_rows[column]), selections, judge)


RESULT = Topic(attrgetter("job"), [methodcaller("result")])
