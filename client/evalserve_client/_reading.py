"""Shortcuts for reading a run's JSON. The client's `Run` and the library's `Result` share this file."""

import html
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ._text import Json, estimates, report, rounded

_LONGEST_KEY_PART = 80  # MLflow's keys have at most 250 characters


@dataclass(frozen=True)
class Metric:
    value: float | None
    ci: tuple[float, float] | None
    reason: str | None
    """Why the value or the interval is missing."""

    @classmethod
    def of(cls, metric: Json) -> "Metric":
        """Build an estimate from any metric object of a result, such as that of a slice or a curve point."""
        return cls(metric["value"], (metric["ci"][0], metric["ci"][1]) if metric["ci"] else None, metric["reason"])

    def __str__(self) -> str:
        if self.value is None:
            return f"undefined ({self.reason})"
        return rounded(self.value) + (f" [{rounded(self.ci[0])}, {rounded(self.ci[1])}]" if self.ci else "")


def _key_part(name: object) -> str:
    text = re.sub(r"[^\w\-. ]", "_", str(name).replace("@", "_at_"))[:_LONGEST_KEY_PART]
    return text if text.strip(".") else "_"  # MLflow takes a key for a path


class RunReading(Mapping[str, Any]):
    """A run's JSON as a mapping."""

    id: str

    @property
    @abstractmethod
    def _document(self) -> Json: ...

    @abstractmethod
    def _html_report(self) -> str | None: ...

    def __getitem__(self, key: str) -> Any:
        return self._document[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._document)

    def __len__(self) -> int:
        return len(self._document)

    def __repr__(self) -> str:
        return report(self) if self.get("result") else f"<Run {self.id}: {self['kind']}, {self['status']}>"

    def _repr_html_(self) -> str | None:
        """For a notebook. A frame keeps the report's styles apart from the notebook's, and runs no script."""
        if (page := self._html_report()) is None:
            return None
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'

    @property
    def result(self) -> Json:
        result: Json = self["result"]
        return result

    @property
    def verdict(self) -> str | None:
        """`pass`, `inconclusive` or `fail`; None without gates."""
        verdict: str | None = self.result["verdict"]
        return verdict

    @property
    def summary(self) -> str:
        """What the result means, in a few plain sentences."""
        return str(self.result.get("summary") or "")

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
        """One metric's value and interval."""
        found = self.model(model)
        if found.get("error"):
            return Metric(None, None, found["error"]["detail"])
        if name not in found["metrics"]:
            raise KeyError(f"There is no metric {name!r}. The model has {list(found['metrics'])}")
        return Metric.of(found["metrics"][name])

    def table(self) -> list[Json]:
        """The metrics as rows: one dict per model and metric, with `model`, `metric`, `value`, `lower` and `upper`.

        A curve has one dict per point, in which `at` is the parameter's value or the share of the training rows.
        """
        return list(estimates(self.result))

    def flat(self) -> dict[str, float]:
        """The defined numbers of `table()` as one dict, under keys that MLflow accepts, such as `new/roc_auc_lower`.

        If there is only one model, the keys leave out its name.
        """
        rows, taken = self.table(), set[str]()
        places = ["model"] * (len(self.result.get("models", ())) > 1 or "columns" in self.result) + ["metric", "at"]
        found: Json = {}
        for row in rows:
            key = "/".join(_key_part(row[place]) for place in places if place in row)
            while key in taken:
                key += "_"
            taken.add(key)
            found |= {key: row["value"], f"{key}_lower": row["lower"], f"{key}_upper": row["upper"]}
        return {key: value for key, value in found.items() if value is not None}
