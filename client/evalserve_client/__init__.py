"""A Python client for evalserve."""

from evalserve_client._reading import Metric
from evalserve_client.client import Client
from evalserve_client.errors import ApiError, EvalserveError, RunFailed, Unreachable, WaitTimeout
from evalserve_client.run import Run

__all__ = ["ApiError", "Client", "EvalserveError", "Metric", "Run", "RunFailed", "Unreachable", "WaitTimeout"]
