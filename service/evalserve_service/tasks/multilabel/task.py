"""Any number of classes for each row, with a score for each."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas import arrays
from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.labels import label_text, sorted_labels
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import EvaluationOptions, TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tasks.binary.task import TASK as BINARY
from evalserve_service.tasks.classes.labels import named_classes, refuse_two_spellings
from evalserve_service.tasks.classes.roc_plots import class_plots
from evalserve_service.tasks.classes.task import BY_CLASS, LISTS, class_count_refusal
from evalserve_service.tasks.inputs import Column, Inputs, Labels, ModelInput
from evalserve_service.tasks.multilabel.label_sets import exploded, flags_or_names
from evalserve_service.tasks.multilabel.metrics import METRICS, LabelSets
from evalserve_service.tasks.names import class_places
from evalserve_service.tasks.scores import Scores, numbers_of, score_type_of
from evalserve_service.tasks.task import FormOutput, Task


class Multilabel(Task):
    """Its inputs are arrays of 0 and 1, or lists of names."""

    name = "multilabel"
    description = "several labels for each row"
    takes = ("class_scores", "predictions", "classes", "score_type", "direction")
    has_label_sets = cuts_scores = True
    predictions = LabelSets
    parsers = dict.fromkeys(("labels", "predictions"), arrays.LabelSets)
    example = {
        "classes": ["news", "sport", "tech"],
        "labels": [["news", "tech"], ["sport"], [], ["tech"]],
        "class_scores": [[0.8, 0.1, 0.6], [0.3, 0.9, 0.2], [0.6, 0.2, 0.1], [0.2, 0.3, 0.4]],
    }
    form = (
        BY_CLASS,
        FormOutput("predictions", "a 0 or 1 column for each class", "per-class", "classes"),
        LISTS,
        FormOutput("predictions", "one column of lists of classes", holds="lists"),
    )
    metrics = METRICS
    default_metrics = (
        *("subset_accuracy", "hamming_loss"),
        *(f"{name}_{mean}" for name in ("precision", "recall", "f1") for mean in ("micro", "macro")),
        "f1_samples",
        *(f"{name}_{mean}" for name in ("roc_auc", "average_precision") for mean in ("micro", "macro")),
        "label_ranking_average_precision",
    )
    main_metrics = ("f1_micro", "f1_macro", "average_precision_macro", "roc_auc_macro", "subset_accuracy")
    row_losses = ("hamming_loss",)
    class_task = BINARY
    class_curves = ("roc", "pr")
    chance_metric = "roc_auc_macro"

    def prepare(self, inputs: Inputs, options: EvaluationOptions) -> dict[str, Any]:
        classes = [label_text(label) for label in options.classes or inputs.labels.classes]
        for each in filter(None, (inputs, inputs.unscored)):
            for column in filter(None, (each.labels, *(model.predictions for model in each.models))):
                column.values = flags_or_names(column, each.rows, classes)
        return {}

    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        classes = named_classes(options, limits) or labels.classes or _found_classes([labels, *predictions])
        limits.check("max_classes", len(classes), "classes", labels.pointer)
        check_unpacked(8 * len(classes) * len(labels.values) * (1 + len(predictions)), limits, labels.pointer)
        if len(classes) < 2:
            raise InvalidRequest(
                f"The only label is [{listed(classes)}]. Name the other labels in classes.", "/classes"
            )
        return Target(task=self.name, classes=classes)

    def encode(self, column: Column, target: Target) -> NDArray[Any]:
        values = column.values
        if isinstance(values.dtype, pl.Array):
            if values.dtype.size != len(target.classes):
                detail = f"Each row holds {values.dtype.size:,} values, but there are {len(target.classes):,} classes."
                raise InvalidRequest(detail, column.pointer)
            return values.to_numpy().astype(np.uint8, copy=False)
        rows, names = exploded(values)
        flags = np.zeros((len(values), len(target.classes)), np.uint8)
        flags[rows, names.cast(pl.Enum(target.classes)).to_physical().to_numpy()] = 1
        return flags

    def decode(self, values: pl.Series, target: Target) -> pl.Series:
        """Sorted, and as an Enum, which tells `prepare` that they are names."""
        names = pl.Series(sorted_labels(target.classes), dtype=pl.Enum(sorted_labels(target.classes)))
        flags = values.to_numpy()[:, [target.classes.index(name) for name in names]]
        rows, codes = np.nonzero(flags)
        held = pl.DataFrame({"row": rows, "name": names.gather(codes)}).group_by("row").agg("name")
        every = pl.DataFrame({"row": np.arange(len(flags))}).join(held, "row", "left", maintain_order="left")
        return every["name"].fill_null([]).alias(values.name)

    def scores(self, model: ModelInput, labels: Labels, target: Target, options: TargetOptions) -> Scores:
        if len(model.class_scores) != len(target.classes):
            raise class_count_refusal(model, target.classes)
        places = class_places(model.class_scores, target.classes, bool(options.classes), labels.names)
        if places is None and labels.values.dtype == pl.List and not options.classes:
            raise InvalidRequest("With lists of names, classes must give the order of the class_scores.", "/classes")
        return Scores(places or list(range(len(target.classes))), score_type_of(numbers_of(model.class_scores), model))

    def encode_scores(self, columns: Sequence[Column]) -> list[Floats]:
        return numbers_of(columns)

    def warnings(
        self, model: str, predictions: LabelSets, classes: Sequence[str], metrics: Sequence[str]
    ) -> Iterator[ResultWarning]:
        if "labels" in predictions.output.lacks:
            return
        if not predictions.predicted.any():
            cause = "" if (cut := predictions.threshold) is None else f" No score reaches the threshold {cut:g}."
            yield ResultWarning(code="constant_prediction", message=f"No label is predicted.{cause}", model=model)
        if (one_sided := np.flatnonzero(predictions.actual.any(0) != predictions.predicted.any(0))).size:
            message = (
                "These labels are never predicted, or are predicted but absent from the actual labels: "
                f"{listed(classes[code] for code in one_sided.tolist())}. The averages count the undefined "
                "precision or recall of such a label as 0."
            )
            yield ResultWarning(code="undefined_class_metric", message=message, model=model)

    def plots(self, shown: Shown) -> Iterator[Plot]:
        return shown.of_each_model(class_plots)


def _found_classes(columns: Sequence[Column]) -> list[str]:
    if isinstance(dtype := columns[0].values.dtype, pl.Array):
        if named := next((column for column in columns if column.values.dtype == pl.List), None):
            raise InvalidRequest("With lists of names, classes must give the order of the labels.", named.pointer)
        return list(map(str, range(dtype.size)))
    if flagged := next((column for column in columns if column.values.dtype == pl.Array), None):
        raise InvalidRequest("With lists of names, classes must give the order of rows of 0 and 1.", flagged.pointer)
    names = {name for column in columns for name in exploded(column.values)[1].unique()}
    refuse_two_spellings(names, columns[0].pointer)
    return sorted_labels(names)


TASK = Multilabel()
