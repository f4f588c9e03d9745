"""Model evaluation with intervals, paired tests and verdicts. It gives the service's numbers without a server.

>>> import evalserve
>>> result = evalserve.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
>>> result.metric("roc_auc").value
0.75
"""

from evalserve._calls import bias_variance, compare, cross_validate, drift, evaluate, learning_curve, validation_curve
from evalserve._errors import InvalidInput
from evalserve._reading import Metric
from evalserve._result import Plot, Result

__all__ = [
    "InvalidInput",
    "Metric",
    "Plot",
    "Result",
    "bias_variance",
    "compare",
    "cross_validate",
    "drift",
    "evaluate",
    "learning_curve",
    "validation_curve",
]
