import re

import numpy as np
import polars as pl
import pytest

import evalserve
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.schemas.wording import with_interval
from evalserve_service.statistics.catalogue import METRICS
from simulations import question_coverage

DATA = pl.DataFrame(question_coverage.patients(np.random.default_rng(0), 3000)).with_columns(
    every_other=np.arange(3000) % 2,
    twin=pl.col("new") + pl.col("age") / 1e4,
    blind=pl.when(pl.col("app") == "web").then("new").otherwise(0.3),
)


def summary(**fields):
    return evalserve.evaluate("y", data=DATA, **fields).summary


@pytest.mark.parametrize(
    ("value", "ci", "bound", "text"),
    [
        (0.80123, (0.7789, 0.8231), None, "0.80 (0.78 to 0.82)"),
        (0.80123, (0.7994, 0.8031), None, "0.8012 (0.7994 to 0.8031)"),
        (0.9996, (0.93, 1), None, "0.9996 (0.9300 to 1.0000)"),
        (0.73, (0.6996, 0.76), 0.7, "0.7300 (0.6996 to 0.7600)"),
        (0.395, (0.01, 9212), None, "0.395 (0.010 to 9,200)"),
        (5e-324, (0, 1e-323), None, "4.94e-324 (0 to 9.88e-324)"),
        (12345.6, (11800, 12900), None, "12,300 (11,800 to 12,900)"),
    ],
)
def test_numbers_have_the_digits_that_the_interval_supports(value, ci, bound, text):
    assert with_interval(value, ci, bound) == text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (
            {"models": {"old": "old", "new": "new"}},
            "new has the best area under the ROC curve: .* lead over old is more than chance",
        ),
        ({"models": {"twin": "twin", "new": "new"}, "score_type": "score"}, "may be chance"),
        (
            {"scores": "new", "gates": [{"metric": "roc_auc", "at_least": 0.9}]},
            "^The verdict is fail: .* at least 0.9\\.",
        ),
        ({"scores": "new", "gates": [{"metric": "roc_auc", "at_least": 0.8}]}, "inconclusive.* rows in all"),
        ({"scores": "blind", "slices": {"app": "app"}}, "weakest slice is app = phone"),
        ({"scores": "new", "slices": {"age": "age"}}, "No slice is surely worse than the whole by the area"),
        ({"scores": "new", "slices": {"age": "age", "y": "y"}}, "cannot judge y = "),
        ({"scores": "new", "weights": "every_other"}, "^On 3,000 rows, the"),
        ({"scores": "new", "prevalence": 0.01, "metrics": ["accuracy"]}, "at their own share of positives"),
        ({"scores": "new", "threshold": {"rule": "precision_at_least", "value": 0.8}}, "^Cut at 0.\\d+: precision 0.8"),
        (
            {"scores": "blind", "direction": "lower", "threshold": {"rule": "precision_at_least", "value": 0.99}},
            "^No cut meets",
        ),
    ],
)
def test_it_claims_what_the_tests_back(fields, words):
    assert re.search(words, text := summary(**fields)), text


@pytest.mark.parametrize("request_", EvaluationRequest.model_config["json_schema_extra"]["examples"])
def test_each_task_has_one_in_plain_names(request_):
    result = evalserve.evaluate(**request_)
    assert (result.summary.startswith("On "), re.search(r"[a-z]_[a-z]|@", result.summary)) == (True, None)
    assert repr(result).startswith(result.summary[:40])


def test_no_metrics_plain_name_is_an_abbreviation_or_a_key():
    assert [each.name for each in METRICS if re.search(r"_|@|^(?!kappa|mean)[a-z\d]{1,5}$", each.plain_name)] == []


def test_a_contrast_of_vast_intervals_stays_finite():
    gate = {"metric": "r2", "at_most": 0.9, "slice": {"by": "site"}, "contrast": "difference"}
    rows = {"labels": [0.6305, 1.1874, 0.3616, 2.5215], "predictions": [0.0431, 2.3072, -0.0744, 0.251]}
    found = evalserve.evaluate(
        **rows, groups=[0, 1, 2, 3], slices={"site": list("aabc")}, confidence=0.999, gates=[gate]
    )
    assert found.verdict == "inconclusive"
    assert all(np.isfinite(each["ci"] or 0).all() for each in found.result["gates"])
