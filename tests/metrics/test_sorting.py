import numpy as np
import pytest
from scipy.special import expit

from evalserve_service.statistics import sample
from evalserve_service.statistics.sorting import falling
from harness.engine import evaluate

SHAPES = {
    "probabilities": lambda rng, n: expit(rng.normal(size=n)),
    "both signs and zeros": lambda rng, n: rng.normal(size=n).round(1) * rng.choice([1, -1], n),
    "all tied": lambda rng, n: np.full(n, 0.3),
    "every size": lambda rng, n: rng.choice([1, -1], n) * 10 ** rng.uniform(-320, 307, n),
    "neighbours beside an outlier": lambda rng, n: np.append(1 - rng.integers(n + 1, size=n) * 2.0**-53, -1e300)[-n:],
    "many close clusters": lambda rng, n: rng.integers(-40, 40, n) + rng.random(n) * 1e-12,
    "rising": lambda rng, n: np.append(-1e300, 1 + np.arange(n) * 2.0**-52)[:n],
}


@pytest.mark.parametrize("n", [1, 2, 33, 1024, 70_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_order_is_that_of_a_stable_sort(shape, n):
    rng = np.random.default_rng(n)
    scores, positive = SHAPES[shape](rng, n), rng.random(n) < 0.3
    order = np.argsort(-scores, kind="stable")
    for ours, theirs in zip(falling(scores, positive), (scores[order], positive[order], order), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_no_rows_can_be_sorted():
    assert [len(each) for each in falling(np.empty(0), np.empty(0, bool))] == [0, 0, 0]


@pytest.mark.parametrize(
    "more",
    [{}, {"weights": "w", "groups": "g", "prevalence": 0.1}, {"bootstrap": 50}, {"threshold": {"rule": "youden"}}],
)
def test_threads_change_no_digit(monkeypatch, more):
    rng = np.random.default_rng(0)
    table = {"a": rng.random(3000).round(2), "b": rng.random(3000), "w": rng.random(3000), "g": np.arange(3000) // 5}
    table |= {"y": rng.binomial(1, table["a"]), "part": np.arange(3000) % 3}
    spec = {"labels": "y", "models": [{"scores": "a"}, {"scores": "b"}], "slices": {"part": "part"}} | more
    alone = evaluate(table, spec)
    monkeypatch.setattr(sample, "_ROWS_WORTH_A_THREAD", 1)
    assert evaluate(table, spec).model_dump_json() == alone.model_dump_json()
