"""What a kind of run declares, and the entry of an evaluation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, cast

from evalserve_service.evaluation import headlines
from evalserve_service.evaluation.accept import accept as accept_evaluation
from evalserve_service.evaluation.job import EvaluationJob
from evalserve_service.evaluation.plots import plots
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.evaluation.run_schemas import Headline, HeadlineModel, RunBase
from evalserve_service.evaluation.work import Accepted, EvaluationPlan, Job, Plan, Storage
from evalserve_service.plots.plot import Plot
from evalserve_service.questions.result import EvaluationResult, ResultBase
from evalserve_service.schemas.base import RunRequest, joined
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class RunKind:
    name: str
    title: str  # on the pages
    path: str  # of the route that makes one, under /v1
    operation: str  # the route's name in the OpenAPI schema, which generated clients take for their method
    summary: str
    section: str = "Validations"  # of /docs
    request: type[RunRequest]
    accept: Callable[[Any, Storage, Limits], Accepted]
    plan: type[Plan]
    job: Callable[[Any, Table], Job]
    result: type[ResultBase]
    headline: Callable[[Any, headlines.Chosen], headlines.ByModel]
    plots: Callable[[Any, dict[str, Any]], Iterable[Plot]]  # from the result, and the request as the run shows it

    @cached_property
    def run(self) -> type[RunBase]:
        """The type of a whole run of this kind."""
        name = f"{self.name.title().replace('_', '')}Run"
        fields: dict[str, Any] = {"kind": Literal[self.name], "result": self.result | None}
        return cast(type[RunBase], joined(name, [RunBase], **fields))

    def headline_of(self, result: ResultBase, plan: Plan) -> Headline:
        by_model = self.headline(result, plan.options.metrics)
        return Headline(
            task=result.task,
            n=result.n,
            n_dropped_with_label=getattr(result, "n_dropped_with_label", None),
            better=result.better,
            models=[HeadlineModel(name=name, metrics=metrics) for name, metrics in by_model.items()],
            verdict=result.verdict,
            warnings=list(dict.fromkeys(warning.code for warning in result.warnings)),
        )


EVALUATION = RunKind(
    name="evaluation",
    title="evaluation",
    path="/evaluations",
    operation="evaluate",
    summary="Evaluate predictions sent as arrays, or stored by earlier runs",
    section="Evaluations",
    request=EvaluationRequest,
    accept=accept_evaluation,
    plan=EvaluationPlan,
    job=EvaluationJob,
    result=EvaluationResult,
    headline=headlines.of_models,
    plots=plots,
)
