"""The checks that all kinds of fitting run share. All that can be checked before a fit is checked."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Generic

import polars as pl

from evalserve_service.evaluation.checks import checked_options, show_checked
from evalserve_service.evaluation.requests import CheckedOptions
from evalserve_service.evaluation.run_thresholds import RunThresholds
from evalserve_service.evaluation.work import Accepted
from evalserve_service.evidence.selection import metric_key, named_metrics, select
from evalserve_service.evidence.warnings import dropped_row_warnings
from evalserve_service.fitting import accept_splits, check_splits
from evalserve_service.fitting.accept_columns import Columns
from evalserve_service.fitting.accept_models import ModelCheck, model_names
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.plan import FitPlan, KindPlan, SplitRule
from evalserve_service.fitting.requests import FitOptions, ModelSpec
from evalserve_service.fitting.splits import OuterSplits, Split, count_of_share, share_of
from evalserve_service.fitting.weights import weight_warnings
from evalserve_service.models.encoding import MOST_LEVELS
from evalserve_service.schemas.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.statistics.arrays import Ints
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import TASKS

_FEWEST_FOR_INTERVALS = 1000
_SECONDS_FOR_CHECKS = 1


class Draft(Generic[KindPlan]):
    """A plan on its way through the checks. `specs` are the models, by their pointers."""

    def __init__(
        self,
        kind: type[KindPlan],
        request: FitOptions,
        specs: Mapping[str, ModelSpec],
        columns: Columns,
        limits: Limits,
        thresholds: RunThresholds | None = None,
    ) -> None:
        self.request, self.limits = request, limits
        self.shown = request.model_dump(mode="json", exclude={"data"})
        task = TASKS[columns.target.task]
        assert task.fit is not None
        features = (columns.table[f"x{position}"] for position in range(len(columns.features)))
        target = columns.target
        settled = {"task": target.task, "classes": target.classes or None, "positive_label": target.positive_label}
        self.shown |= settled
        self.plan = kind(
            options=CheckedOptions.taken_from(request, **settled),
            target=columns.target,
            fit_order=columns.fit_order,
            features=columns.features,
            n=columns.table.height,
            n_dropped=columns.n_dropped,
            lost_share=columns.lost_share,
            groups_are_ties=columns.groups_are_ties,
            are_features_named=request.features is not None,
            width=sum(min(values.n_unique(), MOST_LEVELS) if values.dtype == pl.String else 1 for values in features),
            metric=metric_key(task, request.metric, "/metric") if request.metric else task.fit.metric,
            slices=columns.slices,
            asked=columns.asked,
            interval=request.interval,
            fit_weights=request.fit_weights,
            warnings=columns.warnings,
        )
        if request.fit_weights == "balanced" and not task.fit.classify:
            raise InvalidRequest("A regression has no classes to balance. Use mean_one.", "/fit_weights")
        self.data = Data(self.plan, columns.table)
        named = zip(specs.items(), model_names(list(specs.values())), strict=True)
        self.checks = [ModelCheck(spec, name, pointer, self.data, thresholds or {}) for (pointer, spec), name in named]
        self.plan.models = [check.model for check in self.checks]

    def splits(self) -> list[Split]:
        """Those of the request's `cv`; none if making them would hold up the request."""
        plan, data, limits = self.plan, self.data, self.limits
        cv = accept_splits.with_defaults(self.request.cv, data)
        self.shown["cv"] = cv.model_dump(mode="json")
        plan.rule = rule = SplitRule.of(cv)
        plan.n_splits = accept_splits.count_splits(data, rule)
        plan.has_tiny_groups = accept_splits.has_tiny_groups(data, rule)
        limits.check("max_fits", plan.fits, "fits", "/cv")
        accept_splits.check_size(data, limits, "/cv")
        if plan.keeps_predictions:
            kept: float = int(data.n * rule.repeats * (rule.test_size or 1)) * len(plan.variants) * len(plan.models)
            limits.check("max_rows", int(kept), "out-of-fold predictions", "/cv")
        elif repeats := plan.repeats_for_intervals():
            kept = data.n * repeats * (rule.test_size or 1) * len(plan.variants) * max(len(plan.fit_order) - 1, 1)
            plan.share_for_intervals = min(1.0, max(limits.max_rows / kept, _FEWEST_FOR_INTERVALS / data.n))
        if check_splits.seconds_to_check(data, rule) > _SECONDS_FOR_CHECKS:
            plan.are_splits_checked = False
            return []
        check_splits.check_splits(data, rule, splits := OuterSplits(data, rule))
        return list(splits)

    def check_fits(self, splits: Sequence[Split]) -> None:
        """That each model can be fitted on these, and gives the metric that ranks it."""
        counts = [split.n_train for split in splits]
        if self.plan.rule and not splits:
            counts = check_splits.rough_training_sizes(self.data, self.plan.rule)
        for check in self.checks:
            check.settle_scores()
            _check_training_sets(check, splits, counts, self.limits)
        _check_metric(self.plan)

    def accepted_curve(self, splits: Sequence[Split], **shown: Any) -> Accepted:
        """For a curve over complexity, which has one model, and only `metric` and those that `metrics` names."""
        self.check_fits(splits)
        for name in ("gates", "importance", "curves"):
            if getattr(self.request, name):
                raise InvalidRequest(
                    f"A curve fits many models, so {name} does not apply to it. Use a cross-validation of one model "
                    "instead.",
                    f"/{name}",
                )
        plan = self.plan
        plan.options = plan.options.model_copy(update={"curves": []})
        self.check_questions()
        plan.options = plan.options.model_copy(update={"metrics": named_metrics(plan.options) or [plan.metric]})
        return self.accepted(model=self.checks[0].shown(), **shown)

    def check_questions(self) -> None:
        plan = self.plan
        plan.options = checked_options(plan.layout(plan.models), plan.options, self.data.table, self.limits)
        show_checked(self.shown, plan.options)
        plan.task.check_metric(plan.task.metric(plan.metric), plan.target, "/metric")

    def accepted(self, **shown: Any) -> Accepted:
        """`shown` has the defaults that only this kind of run fills in."""
        plan = self.plan
        plan.warnings += [
            each for check in self.checks for each in weight_warnings(self.data, check.model, check.settings())
        ]
        plan.warnings += dropped_row_warnings(plan.n, plan.n_dropped)
        filled = {"metric": plan.metric, "data": None, "features": plan.features or None}
        table, timeout = Table.of(self.data.table), self.request.timeout_seconds
        return Accepted(self.shown | filled | shown, plan, table, plan.fits, timeout_seconds=timeout)


def _check_training_sets(check: ModelCheck, splits: Sequence[Split], counts: Sequence[int], limits: Limits) -> None:
    """`counts` are the sizes of the outer training sets."""
    data, sizes = check.data, check.data.plan.training_shares
    fewest, most = count_of_share(min(sizes), min(counts)), count_of_share(max(sizes), max(counts))
    if not fewest:
        raise InvalidRequest(
            f"A share of {min(sizes):g} of {min(counts):,} training rows is less than one row. Start with a larger "
            "size.",
            pointer_to("sizes", sizes.index(min(sizes))),
        )

    def trainings() -> Iterator[Ints]:
        return (split.train if size == 1 else share_of(data, split, size) for split in splits for size in sizes)

    stop_shares = {params["validation_fraction"] for params in check.settings() if params.get("early_stopping")}
    if check.model.inner_folds or stop_shares or check.model.calibrate:
        # A fault in those that there is no time for shows later, as the model's error.
        seconds = len(data.plan.models) * check_splits.seconds_to_check_inside(data, check.model, stop_shares)
        first = islice(trainings(), int(_SECONDS_FOR_CHECKS / seconds))
        fewest = min(fewest, check_splits.fewest_rows(data, first, check.model, stop_shares, check.pointer))
    check.check_sizes(fewest, most, limits)


def _check_metric(plan: FitPlan) -> None:
    metric = plan.task.metric(plan.metric)
    for model in plan.models:
        if lacking := metric.lacking(plan.score_type(model), plan.options.max_fpr):
            usual = select(plan.task, EvaluationOptions(), plan.score_type(model)).metrics
            raise InvalidRequest(
                f"{plan.metric} needs {lacking}, which the model {quoted(model.name)} does not give. "
                f"Use one of {listed(usual, len(usual))}.",
                "/metric",
            )
    if metric.direction == "none":
        raise InvalidRequest(
            f"Neither higher nor lower {plan.metric} is better, so this metric cannot rank models.", "/metric"
        )
