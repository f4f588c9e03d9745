"""A Python client for evalserve."""

from evalserve_client.client import Client
from evalserve_client.errors import ApiError, EvalserveError, RunFailed, Unreachable, WaitTimeout
from evalserve_client.run import Metric, Run

__all__ = ["ApiError", "Client", "EvalserveError", "Metric", "Run", "RunFailed", "Unreachable", "WaitTimeout"]
