"""A result in a few plain sentences. Each question says its own part."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from evalserve_service.evaluation.plots import shown_as
from evalserve_service.plots.plot import Shown
from evalserve_service.questions.catalogue import QUESTIONS
from evalserve_service.schemas.wording import count, percent, sentences, with_interval
from evalserve_service.tasks.catalogue import TASKS

_MOST_CAUTIONS = 2
# These say what was done and allowed for, and need nothing of the reader.
_FOR_THE_RECORD = {"rows_not_independent", "paired_by_position", "copies_kept_together", "rare_levels_merged"}


def _main_metric(shown: Shown) -> Iterator[str]:
    """Of the best model, by the first metric on which the models were compared."""
    result, compared = shown.result, {pair.metric for pair in shown.result.comparisons}
    names = [name for name in shown.main if shown.best_first(name)]
    if not names:
        reasons = (each.reason for model in shown.models for each in model.metrics.values() if each.value is None)
        yield from [f"The main metrics are undefined. {reason}" for reason in reasons][:1]
        return
    name = next((name for name in names if name in compared), names[0])
    best, *others = shown.best_first(name)
    metric, found = shown.metric(name), best.metrics[name]
    rows = f"{count(result.n)} rows" if result.n > 1 else "one row"
    folds = getattr(best, "folds", None)
    if folds and not folds[-1].repeat and (tested := sum(fold.n_test for fold in folds)) < result.n:
        rows = f"{count(tested)} test rows of {count(result.n)}"
    elif n := getattr(result, "n_labelled", None):
        rows += f", of which {count(n)} are labelled"
    elif shown.asked.get("is_grouped") and 1 < result.n_units < result.n:
        rows += f" in {count(result.n_units)} independent groups"
    if shown.asked.get("prevalence") and not metric.free_of_prevalence:
        rows += ", at their own share of positives"
    value = with_interval(found.value, found.ci).replace("(", f"({percent(shown.asked['confidence'])} interval ")
    guess = getattr(result, "baseline", None) and result.baseline.metrics.get(name)
    if name == TASKS[result.task].chance_metric:
        value += ", where guessing gives 0.5 and a perfect model 1"
    elif guess and guess.value is not None:
        value += f", where guessing gives {with_interval(guess.value, guess.ci).partition(' ')[0]}"
    elif metric.direction == "lower":
        value += ", where lower is better"
    if others and metric.direction != "none" and others[0].metrics[name].value != found.value:
        yield f"On {rows}, {best.name} has the best {metric.plain_name}: {value}."
    else:
        yield f"On {rows}, {shown.whose(best.name)} {metric.plain_name} is {value}."


def _cautions(shown: Shown) -> Iterator[str]:
    """The first sentence of one warning of each kind, with plain names for the metrics."""
    keys = {key for model in shown.models for key in model.metrics} | {getattr(shown.result, "metric", "")} - {""}

    def plainly(word: re.Match[str]) -> str:
        return shown.metric(key).plain_name if (key := word[0].strip("'")) in keys else word[0]

    kinds: dict[str, str] = {}
    for each in (each for each in shown.result.warnings if each.code not in _FOR_THE_RECORD):
        first = re.sub(r"'?\w+(@\d+(\.\d+)?)?'?", plainly, sentences(each.message)[0])
        kinds.setdefault(each.code, f"Caution{f' for {each.model}' * bool(each.model and shown.models[1:])}: {first}")
    yield from list(kinds.values())[:_MOST_CAUTIONS]
    if len(kinds) > _MOST_CAUTIONS:
        yield "The result has more warnings."


def summary(result: Any, asked: Mapping[str, Any]) -> str:
    """`asked` has the request's `confidence`, `metrics`, `threshold` and `models`."""
    shown = shown_as(result, asked)
    first, later = ([each for each in QUESTIONS if each.leads == leads and shown.models] for leads in (True, False))
    failed = [f"{model.name} could not be fitted." for model in shown.models if getattr(model, "error", None)]
    return " ".join(
        [
            *(sentence for question in first for sentence in question.opening(shown)),
            *(sentence for question in reversed(first) for sentence in question.sentences(shown)),
            *_main_metric(shown),
            *(TASKS[result.task].sentences(shown) if shown.models else ()),
            *result.own_sentences(shown),
            *(sentence for question in later for sentence in question.sentences(shown)),
            *failed[:_MOST_CAUTIONS],
            *_cautions(shown),
        ]
    )
