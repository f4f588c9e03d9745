"""A run as the service answers it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evalserve_client.errors import EvalserveError, RunFailed

Json = dict[str, Any]


def _rounded(value: float, digits: int = 3) -> str:
    """With more digits where a value short of 1 would read as 1."""
    text = f"{value:.{digits}g}"
    return _rounded(value, digits + 1) if abs(value) < 1 == abs(float(text)) else text


@dataclass(frozen=True)
class Metric:
    value: float | None
    ci: tuple[float, float] | None
    reason: str | None
    """Why the value or the interval is missing."""

    @classmethod
    def of(cls, metric: Json) -> "Metric":
        """From any metric object of a result, such as a slice's or a curve point's."""
        return cls(metric["value"], (metric["ci"][0], metric["ci"][1]) if metric["ci"] else None, metric["reason"])

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined ({self.reason})"
        return _rounded(self.value) + (f" [{_rounded(self.ci[0])}, {_rounded(self.ci[1])}]" if self.ci else "")


class Run(Mapping[str, Any]):
    """The run's JSON as a mapping, with short ways to what is read most."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self.id: str = document["id"]
        self.status: str = document["status"]

    def __getitem__(self, key: str) -> Any:
        return self._document[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._document)

    def __len__(self) -> int:
        return len(self._document)

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self['kind']}, {self.status}>"

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def result(self) -> Json:
        result: Json | None = self.get("result")
        if result is not None:
            return result
        if self.ended and self.status != "succeeded":
            raise RunFailed(self)
        raise EvalserveError(f"This copy of run {self.id} has no result. Client.wait(run) gives one that has.")

    @property
    def verdict(self) -> str | None:
        """`pass`, `inconclusive` or `fail`; None without gates."""
        verdict: str | None = self.result["verdict"]
        return verdict

    @property
    def warnings(self) -> list[Json]:
        return list(self.result["warnings"])

    def model(self, name: str | None = None) -> Json:
        """One model's part of the result. The name may be left out if there is only one."""
        models: dict[str, Json] = {model["name"]: model for model in self.result.get("models", ())}
        if name is None and len(models) == 1:
            [name] = models
        if name is None or name not in models:
            raise KeyError(f"Name one of the run's models: {list(models)}")
        return models[name]

    def metric(self, name: str, model: str | None = None) -> Metric:
        found = self.model(model)
        if found.get("error"):
            return Metric(None, None, found["error"]["detail"])
        if name not in found["metrics"]:
            raise KeyError(f"There is no metric {name!r}. The model has {list(found['metrics'])}")
        return Metric.of(found["metrics"][name])
