"""What the client raises."""

from typing import Any


class EvalserveError(Exception):
    """The base of all of the client's errors."""


class Unreachable(EvalserveError):
    """No answer came, even after the retries."""


class ApiError(EvalserveError):
    """The service refused a request. The attributes are the fields of its error response (RFC 9457)."""

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status: int = problem["status"]
        self.code: str | None = problem.get("code")
        self.detail: str = problem["detail"]
        self.errors: list[dict[str, str]] = problem.get("errors", [])

    def __str__(self) -> str:
        more = [f"{error['pointer']}: {error['detail']}" for error in self.errors if error["detail"] not in self.detail]
        return "\n".join([f"{self.status} {self.detail}", *more])


class RunFailed(EvalserveError):
    """The run failed or was cancelled while the client waited for it. The attribute `run` holds the `Run`."""

    def __init__(self, run: Any) -> None:
        super().__init__(run)
        self.run = run
        self.detail: str = run["error"]["detail"] if run["error"] else "It was cancelled."

    def __str__(self) -> str:
        return f"Run {self.run.id} has no result. {self.detail}"


class WaitTimeout(EvalserveError):
    """The wait timed out. The run continues, and you can wait for it again. The attribute `run` holds the `Run`."""

    def __init__(self, run: Any) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return f"Run {self.run.id} is still {self.run.status}."
