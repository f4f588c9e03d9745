"""Each class against the rest."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.plots.parts import by_part, choices_in, parts_by_model
from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.questions.question import Case, Labelled, Question, Section, by_model
from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import count
from evalserve_service.tasks.catalogue import Curves


class ClassResult(Answer):
    """The results for one class against all other classes."""

    label: str
    support: float
    metrics: dict[str, Metric]
    curves: Curves


class Classes(Question):
    name, holds, merges = "per_class", (list[ClassResult], []), True

    def answer(self, case: Case) -> dict[str, list[ClassResult]]:
        wanted = {name: each for name, each in case.overall.items() if each and each.selection.of_a_class}
        sample = next(iter(case.rows.values())).predictions.sample
        return sample.side_by_side(self.name, wanted, lambda name: _classes(case, name, wanted[name]))

    def sections(self, shown: Shown) -> Iterator[Section]:
        def label(entry: ClassResult) -> Labelled:
            return Labelled(entry.label, [f"{count(entry.support)} rows"])

        headings, rows = by_model(shown, self.name, "Class", label, ("recall", "precision", "f1", "roc_auc"))
        yield Section("By class", headings, rows if headings[1:] else [], is_open=False)

    def plots(self, shown: Shown) -> Iterator[Plot]:
        classes = parts_by_model(shown.models, lambda model: {each.label: each.metrics for each in model.per_class})
        if choices := choices_in(classes, "recall"):
            about = "The rows of each class against all the others."
            yield Plot("classes", "Classes", about, partial(by_part, classes, "Class", shown.bars), choices)


def _classes(case: Case, model: str, evidence: Evidence) -> list[ClassResult]:
    scope, labels = case.scope.of(model, "classes"), case.layout.target.classes

    def describe(code: int) -> dict[str, Any]:
        one = evidence.against_rest(code)
        return scope.of(code).each(("metrics", "curves"), lambda part: getattr(one, part)())

    found, counts = scope.each(range(len(labels)), describe), evidence.confusion_matrix()
    support = evidence.predictions.support if counts is None else map(math.fsum, counts)
    return [ClassResult(label=labels[code], support=weight, **found[code]) for code, weight in enumerate(support)]


QUESTION = Classes()
