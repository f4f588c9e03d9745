"""All that one set of rows says about the models: the whole table, or a slice. Each part is computed once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalserve_service.evaluation.plan import Plan
from evalserve_service.evaluation.report import Detail, as_metric, metric_results, resampled_values, without_interval
from evalserve_service.metrics.bootstrap import resample
from evalserve_service.metrics.inputs import Floats, Ints, Output, Truth
from evalserve_service.metrics.measures import Measures, Options
from evalserve_service.metrics.operating import Chooser, Rule, matrix_measures
from evalserve_service.metrics.paired import CLOSED_FORM_TESTS, Difference, compare
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import Metric, OperatingPoint

OUT_OF_FOLD = "Out-of-fold predictions share their training rows, so they are not independent."
_NEEDS_BOOTSTRAP = "The threshold was chosen on these rows, so only bootstrap gives an interval that covers."


@dataclass(frozen=True)
class _Cut:
    """A model called at the threshold that a rule picks, and the rule's confusion matrix in each resample."""

    threshold: float
    measures: Measures
    matrices: Floats | None

    @cached_property
    def resampled(self) -> dict[str, Floats]:
        return {} if self.matrices is None else matrix_measures(self.matrices)


class Evidence:
    def __init__(self, plan: Plan, truth: Truth, outputs: Mapping[str, Output]) -> None:
        self.plan, self.truth, self.outputs = plan, truth, outputs
        options = plan.options
        keep_order = bool(options.bootstrap or options.prevalence or len(outputs) > 1)
        how = Options(options.max_fpr, options.auc_interval == "wald", keep_order)
        self.models = {name: Measures(truth, output, how) for name, output in outputs.items()}
        first, *others = self.models.values()
        for measures in others:
            measures.sample = first.sample
        points = None if options.full_curves else options.curve_points
        detail = Detail(options.confidence, points, options.bootstrap, options.seed)
        self.details = {
            m.name: replace(detail, no_intervals=OUT_OF_FOLD if m.is_out_of_fold else None) for m in plan.models
        }
        self._resampled: dict[str, dict[str, Floats]] = {}
        self._cuts: dict[tuple[str, Rule], _Cut | None] = {}

    def take(self, rows: Ints) -> "Evidence":
        return Evidence(self.plan, self.truth.take(rows), {name: out.take(rows) for name, out in self.outputs.items()})

    def resampled(self, model: str) -> dict[str, Floats]:
        if model not in self._resampled:
            self._resampled[model] = resampled_values(self.models[model], self.details[model])
        return self._resampled[model]

    def metrics(self, model: str) -> dict[str, Metric]:
        return metric_results(self.models[model], self.details[model], self.resampled(model))

    def metric(self, model: str, name: str, rule: OperatingRule | None = None) -> Metric:
        if rule is None:
            return self._metric(model, self.models[model], name, self.resampled(model).get(name))
        if (cut := self._cut(model, rule)) is None:
            return Metric(value=None, reason=self._unreachable(model))
        return self._metric_at_cut(model, cut.measures, name, cut.resampled.get(name))

    def difference(self, a: str, b: str, name: str, rule: OperatingRule | None = None) -> Difference:
        test = "paired_bootstrap" if rule else CLOSED_FORM_TESTS.get(name, "paired_bootstrap")
        sides: list[tuple[Measures, Floats | None]] = []
        for model in (a, b):
            if rule is None:
                sides.append((self.models[model], self.resampled(model).get(name)))
            elif cut := self._cut(model, rule):
                sides.append((cut.measures, cut.resampled.get(name)))
            else:
                return Difference(None, test, reason=self._unreachable(model))
        (first, one), (second, other) = sides
        confidence = self.plan.options.confidence
        if self.details[a].no_intervals or self.details[b].no_intervals:
            high, low = first.value(name), second.value(name)
            return Difference(None if high is None or low is None else high - low, test, reason=OUT_OF_FOLD)
        if test != "paired_bootstrap":
            return compare(first, second, name, confidence)
        with np.errstate(invalid="ignore"):
            differences = np.full(1, np.nan) if one is None or other is None else one - other
        return compare(first, second, name, confidence, differences)

    def operating_point(self, model: str, rule: OperatingRule) -> OperatingPoint:
        point = OperatingPoint(rule=rule.rule, value=rule.value)
        if (cut := self._cut(model, rule)) is None:
            point.reason = self._unreachable(model)
            return point
        point.threshold = cut.threshold
        (point.tn, point.fp), (point.fn, point.tp) = np.asarray(cut.measures.confusion).tolist()
        point.metrics = self._metrics_at_cut(model, cut.measures, cut.resampled)
        if prevalence := self.plan.options.prevalence:
            moved = {} if cut.matrices is None else matrix_measures(cut.matrices, prevalence)
            point.metrics_at_prevalence = self._metrics_at_cut(model, cut.measures.at_prevalence(prevalence), moved)
        return point

    def _metric(self, model: str, measures: Measures, name: str, resampled: Floats | None) -> Metric:
        detail = self.details[model]
        if detail.no_intervals:
            return without_interval(measures.checked(name), detail.no_intervals)
        return as_metric(measures.estimate(name, detail.confidence, resampled))

    def _metric_at_cut(self, model: str, measures: Measures, name: str, resampled: Floats | None) -> Metric:
        if resampled is None:
            return without_interval(measures.checked(name), self.details[model].no_intervals or _NEEDS_BOOTSTRAP)
        return self._metric(model, measures, name, resampled)

    def _metrics_at_cut(self, model: str, measures: Measures, resampled: Mapping[str, Floats]) -> dict[str, Metric]:
        return {name: self._metric_at_cut(model, measures, name, resampled.get(name)) for name in measures.names}

    def _unreachable(self, model: str) -> str:
        if not (tables := self.models[model].tables):
            return "The model has no scores to cut."
        return "No threshold meets the rule." if tables[0].has_both_classes else "The rows hold only one class."

    def _cut(self, model: str, asked: OperatingRule) -> _Cut | None:
        rule = Rule(**dict(asked))
        if (model, rule) not in self._cuts:
            self._cuts[model, rule] = self._choose(self.models[model], rule, self.details[model])
        return self._cuts[model, rule]

    def _choose(self, measures: Measures, rule: Rule, detail: Detail) -> _Cut | None:
        if not measures.tables:
            return None
        chooser = Chooser(measures, detail.confidence, self.plan.options.prevalence)
        if (point := chooser.choose(rule)) is None:
            return None
        threshold = float(chooser.table.thresholds_at(np.array([point]))[0])
        called = Measures(measures.truth, Output(predictions=(measures.scores >= threshold).view(np.uint8)))
        called.sample, matrices = measures.sample, None
        if detail.resamples and not detail.no_intervals:
            matrices = resample(
                measures.sample, lambda weights: {rule: chooser.resample(rule, weights)}, detail.resamples, detail.seed
            )[rule]
        return _Cut(threshold, called, matrices)
