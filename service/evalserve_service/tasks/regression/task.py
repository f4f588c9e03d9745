"""The regression task: predicting a number for each row."""

from collections.abc import Iterator, Sequence
from functools import partial

from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.inputs import Column, Labels, ModelInput
from evalserve_service.tasks.regression import order
from evalserve_service.tasks.regression.curves import Residuals, residual_plot
from evalserve_service.tasks.regression.metrics import METRICS, RegressionPredictions
from evalserve_service.tasks.regression.plots import residual_plots
from evalserve_service.tasks.scores import Scores
from evalserve_service.tasks.task import OF_ONE_OUTCOME, Curve, FitRules, FormOutput, Task


class Regression(Task):
    name = "regression"
    description = "amounts (regression)"
    is_guessed = goes_in_parts = True
    takes = OF_ONE_OUTCOME
    predictions = RegressionPredictions
    main_plot = "predicted_vs_actual"
    form = (FormOutput("predictions", "numbers"),)
    metrics = (*METRICS, *order.METRICS)
    default_metrics = ("mse", "rmse", "mae", "median_absolute_error", "mean_error", "r2")
    main_metrics = ("rmse", "mae", "r2")
    row_losses = ("mae",)
    curves = {"residuals": Curve(residual_plot, Residuals, "values")}
    fit = FitRules(classify=False, metric="rmse", squared_error="mse", overfitting=("r2", 0.2))

    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        for name in ("classes", "positive_label"):
            if getattr(options, name) is not None:
                raise InvalidRequest(f"A regression has no {name}. Leave it out, or change task.", f"/{name}")
        return Target(task=self.name)

    def scores(self, model: ModelInput, labels: Labels, target: Target, options: TargetOptions) -> Scores:
        raise InvalidRequest(
            "This task is a regression, because task says so or because a label or prediction has a fraction. A "
            "regression takes no scores, so send the model's values as predictions.",
            model.score_columns[0].pointer,
        )

    def score_names(self, target: Target) -> list[str]:
        return []

    def warnings(
        self, model: str, predictions: RegressionPredictions, classes: Sequence[str], metrics: Sequence[str]
    ) -> Iterator[ResultWarning]:
        (least, most), (low, high) = predictions.scope.extremes("values", predictions.actual, predictions.predicted)
        if low == high and least != most:
            message = f"Every row is predicted as {low:g}."
            yield ResultWarning(code="constant_prediction", message=message, model=model)

    def plots(self, shown: Shown) -> Iterator[Plot]:
        return shown.of_each_model(partial(residual_plots, shown.result.n))


TASK = Regression()
