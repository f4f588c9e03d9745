"""All that one set of rows says about the models: the whole table, or a slice. Each part is computed once."""

import copy
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from evalserve_service.evaluation.cuts import Cut, choose_cut
from evalserve_service.evaluation.plan import Plan
from evalserve_service.evaluation.report import Detail, metric_result, metric_results, resampled_values
from evalserve_service.metrics.inputs import Bools, Floats, Ints, Output, Truth
from evalserve_service.metrics.measures import Measures, Options
from evalserve_service.metrics.operating import Rule
from evalserve_service.metrics.paired import CLOSED_FORM_TESTS, Difference, compare, range_of_difference
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import Metric, OperatingPoint

OUT_OF_FOLD = "Out-of-fold predictions share their training rows, so they are not independent."
_OPEN_ENDED = "The rows are too few to place this threshold, so the difference is bounded by the models' own intervals."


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
            model.name: replace(detail, no_intervals=OUT_OF_FOLD if model.is_out_of_fold else None)
            for model in plan.models
        }
        self.prevalence: float | None = None  # that the rows are reweighted to
        self._source: Evidence | None = None
        self._rows: Ints | None = None
        self._resampled: dict[str, dict[str, Floats]] = {}
        self._cuts: dict[tuple[str, Rule], Cut | None] = {}

    def take(self, rows: Ints) -> "Evidence":
        part = Evidence(self.plan, self.truth.take(rows), {name: out.take(rows) for name, out in self.outputs.items()})
        part._source, part._rows = self, rows
        return part

    @property
    def _whole(self) -> "Evidence":
        return self._source or self

    def at_prevalence(self, prevalence: float) -> "Evidence":
        moved = copy.copy(self)
        moved._source = self
        moved.models = {name: measures.at_prevalence(prevalence) for name, measures in self.models.items()}
        moved.prevalence, moved._resampled, moved._cuts = prevalence, {}, {}
        return moved

    def resampled(self, model: str) -> dict[str, Floats]:
        if model not in self._resampled:
            self._resampled[model] = resampled_values(self.models[model], self.details[model])
        return self._resampled[model]

    def metrics(self, model: str) -> dict[str, Metric]:
        return metric_results(self.models[model], self.details[model], self.resampled(model))

    def metric(self, model: str, name: str, rule: OperatingRule | None = None) -> Metric:
        if rule is None:
            return metric_result(self.models[model], name, self.details[model], self.resampled(model).get(name))
        cut = self.cut(model, rule)
        return cut.metric(name) if cut else Metric(value=None, reason=self._unreachable(model))

    def difference(self, a: str, b: str, name: str, rule: OperatingRule | None = None) -> Difference:
        test = "paired_bootstrap" if rule else CLOSED_FORM_TESTS.get(name, "paired_bootstrap")
        cuts = [self.cut(model, rule) for model in (a, b)] if rule else []
        if None in cuts:
            return Difference(None, test, reason=self._unreachable((a, b)[cuts.index(None)]))
        sides = [(cut.measures, cut.resampled) for cut in cuts if cut]
        (first, one), (second, other) = sides or [(self.models[model], self.resampled(model)) for model in (a, b)]
        if self.details[a].no_intervals or self.details[b].no_intervals:
            high, low = first.value(name), second.value(name)
            return Difference(None if high is None or low is None else high - low, test, reason=OUT_OF_FOLD)
        with np.errstate(invalid="ignore"):
            gaps = np.subtract(one.get(name, [np.nan]), other.get(name, [np.nan]))
        found = compare(first, second, name, self.plan.options.confidence, gaps if test == "paired_bootstrap" else None)
        if found.ci == (0, 0) or not any(cut and cut.beyond is not None for cut in cuts):
            return found
        ci = range_of_difference(self.metric(a, name, rule).ci, self.metric(b, name, rule).ci)
        return Difference(found.value, test, ci, reason=_OPEN_ENDED)

    def operating_point(self, model: str, rule: OperatingRule) -> OperatingPoint:
        point = OperatingPoint(rule=rule.rule, value=rule.value)
        if (cut := self.cut(model, rule)) is None:
            point.reason = self._unreachable(model)
            return point
        point.threshold, point.metrics = cut.threshold, cut.metrics()
        (point.tn, point.fp), (point.fn, point.tp) = np.asarray(cut.measures.confusion).tolist()
        if prevalence := self.plan.options.prevalence:
            point.metrics_at_prevalence = cut.at_prevalence(prevalence).metrics()
        return point

    def cut(self, model: str, asked: OperatingRule) -> Cut | None:
        rule = Rule(**dict(asked))
        if (model, rule) not in self._cuts:
            if self.prevalence:
                cut = self._whole.cut(model, asked)
                cut = cut and cut.at_prevalence(self.prevalence)
            else:
                whole, prevalence = self._whole.models[model], self.plan.options.prevalence
                cut = choose_cut(whole, rule, self.details[model], prevalence, self._within())
            self._cuts[model, rule] = cut
        return self._cuts[model, rule]

    def _within(self) -> Bools | None:
        """Which of the whole table's measured rows, those of some weight, are in this slice."""
        if self._rows is None:
            return None
        weights, within = self._whole.truth.weights, np.zeros(len(self._whole.truth.values), bool)
        within[self._rows] = True
        return within if weights is None else within[weights != 0]

    def _unreachable(self, model: str) -> str:
        if not (tables := self._whole.models[model].tables):
            return "The model has no scores to cut."
        return "No threshold meets the rule." if tables[0].has_both_classes else "The rows hold only one class."
