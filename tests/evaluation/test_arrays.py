"""JSON bodies, and the quick way of reading long ones."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.schemas.parsing import MalformedJson, parse_json

N = 110_000
SCORES = (np.random.default_rng(0).normal(size=N) * 10.0 ** np.random.default_rng(1).integers(-300, 300, N)).tolist()


@pytest.mark.parametrize("style", [{}, {"separators": (",", ":")}, {"indent": 1}, {"separators": (" , ", " : ")}])
def test_long_lists_are_read_exactly(style):
    labels = [-1, 2**62 + 1] * (N // 2)
    body = json.dumps({"labels": labels, "models": [{"scores": SCORES}], "slices": {"a": labels}}, **style)
    request = parse_json(EvaluationRequest, body.encode())
    assert request.labels.to_list() == request.slices["a"].to_list() == labels
    assert request.models[0].scores.to_list() == SCORES


@pytest.mark.parametrize(
    ("last", "want"), [("null", None), ("2.5", 2.5), ("1e2", 100), ('"x"', "x"), ("9" * 30, "9" * 30)]
)
def test_an_odd_value_at_the_end_of_a_long_list_is_kept(last, want):
    labels = parse_json(EvaluationRequest, f'{{"labels": [{"1," * N}{last}]}}'.encode()).labels
    assert (len(labels), labels[-1]) == (N + 1, want)


@pytest.mark.parametrize("n", [2, N])
@pytest.mark.parametrize("last", ["NaN", "-Infinity", "1e999", '"0.5"', "true", "[1]"])
def test_what_is_no_finite_number_is_pointed_out(n, last):
    with pytest.raises(ValidationError, match=f"position {n} holds"):
        parse_json(EvaluationRequest, f'{{"scores": [{"0.5," * n}{last}]}}'.encode())


@pytest.mark.parametrize("n", [2, N])
@pytest.mark.parametrize("end", ["]}", ",1]}", "01]}", "+1]}", "1 2]}", "1.]}", "1]", "1]} x", "[" * 5000])
def test_malformed_json_is_refused_at_any_length(n, end):
    with pytest.raises(MalformedJson):
        parse_json(EvaluationRequest, f'{{"scores": [{"1," * n}{end}'.encode())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0.5, 0.5], [1]], "position 1 holds 1 values"),
        ([[0.5, 0.5], [0.5, "x"]], "position 1, position 1"),
        ([[1]], "two"),
    ],
)
def test_a_bad_row_of_class_scores_is_pointed_out(rows, message):
    with pytest.raises(ValidationError, match=message):
        parse_json(EvaluationRequest, json.dumps({"class_scores": rows}).encode())


def test_a_number_past_floating_point_is_refused():
    with pytest.raises(ValidationError, match=r"too large|finite"):
        parse_json(EvaluationRequest, f'{{"scores": [1, {"9" * 400}]}}'.encode())
