"""The service's routes as methods. Keyword arguments that are not named here are fields of the request."""

import math
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx
from tqdm import tqdm

from evalserve_client._comparing import compare
from evalserve_client._encoding import (
    check_one_order,
    evaluation_fields,
    model_spec,
    model_specs,
    reference_fields,
    to_file,
    to_json,
    with_categorical,
    with_lists,
)
from evalserve_client._text import Json, printable
from evalserve_client.connection import Connection
from evalserve_client.errors import EvalserveError, RunFailed, WaitTimeout
from evalserve_client.run import Run

_REPORT_FORMATS = {".html": "html", ".md": "markdown"}
_PLOT_FORMATS = {".svg": "svg", ".png": "png", ".json": "vega-lite"}
_POLL_SECONDS = 1
_LEAST_POLL_SECONDS = 0.5


class Client:
    """A client for an evalserve service.

    `url` and `api_key` default to EVALSERVE_URL and EVALSERVE_API_KEY. `progress=None` shows a progress bar on a
    terminal.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 300,
        retries: int = 6,
        progress: bool | None = None,
        **httpx_options: Any,
    ) -> None:
        url = url or os.environ.get("EVALSERVE_URL") or "http://127.0.0.1:8000"
        http = httpx.Client(base_url=url, timeout=httpx.Timeout(timeout, connect=min(timeout, 10)), **httpx_options)
        if api_key := api_key or os.environ.get("EVALSERVE_API_KEY"):
            http.headers["Authorization"] = f"Bearer {api_key.strip()}"
        self._connection = Connection(http, retries)
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def evaluate(
        self,
        labels: Any = None,
        scores: Any = None,
        *,
        data: Any = None,
        dataset: str | Json | None = None,
        metrics: str | Iterable[str] | None = None,
        curves: str | Iterable[str] | None = None,
        read_options: Json | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Run:
        """Evaluate predictions: arrays, the columns of `data` or of a stored `dataset`, or those of earlier `runs`.

        `metrics` and `curves` name what to compute, as in `["default", "fbeta@2"]`. For logits, add
        `score_type="logit"`. The tasks `multilabel`, `ranking`, `quantile` and `per_row` must be named in `task`.
        """
        _check_source(data, dataset, read_options)
        with ExitStack() as uploads:
            fields = self._with_join(fields, idempotency_key, uploads) | {"metrics": metrics, "curves": curves}
            request = to_json(evaluation_fields(labels, scores, fields))
            if data is not None:
                form = _form(data, {**(read_options or {}), "request": request.decode()})
                return self._start("/v1/evaluations/file", wait, idempotency_key, **form)
            path = "/v1" if dataset is None else _path("datasets", dataset)
            return self._start(f"{path}/evaluations", wait, idempotency_key, content=request)

    def compare(
        self, old: Any, new: Any, *, margin: float | None = None, metric: str | None = None, **fields: Any
    ) -> Run:
        """Evaluate two files or frames with the same fields, and compare them as the models `new` and `old`.

        `margin` adds a gate that `new` is at most that much worse in `metric`. By default `metric` is the task's first
        main metric.
        """

        def direction_of(task: str, name: str) -> str:
            own = (each for each in self.metrics() if task in each["tasks"])
            return next(
                (each["direction"] for each in own if name.partition("@")[0] in (each["name"], *each["aliases"])),
                "higher",
            )

        with ExitStack() as uploads:
            return compare(
                self.evaluate, direction_of, (old, new), margin, metric, self._with_join(fields, None, uploads)
            )

    def cross_validate(self, models: Iterable[str | Json], **fields: Any) -> Run:
        """Train and test models on `data` or a stored `dataset`. A model is its type's name, or a full spec."""
        return self._fit("cross-validations", models=model_specs(models), **fields)

    def validation_curve(self, model: str | Json, param: str, values: Any, **fields: Any) -> Run:
        return self._fit("validation-curves", model=model_spec(model), param=param, values=values, **fields)

    def learning_curve(self, model: str | Json, **fields: Any) -> Run:
        return self._fit("learning-curves", model=model_spec(model), **fields)

    def bias_variance(self, model: str | Json, param: str, values: Any, **fields: Any) -> Run:
        return self._fit("bias-variance", model=model_spec(model), param=param, values=values, **fields)

    def drift(
        self,
        data: Any = None,
        reference: Any = None,
        *,
        dataset: str | Json | None = None,
        read_options: Json | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Run:
        """Find the columns that have drifted from `reference`.

        `reference` is a table, or a dict with `data` or `dataset`, and `where`.
        """
        _check_source(data, dataset, read_options)
        with ExitStack() as uploads:
            ours, theirs = (
                self._rows(side, read_options, idempotency_key, uploads)
                for side in ({"data": data, "dataset": dataset}, reference_fields(reference))
            )
            request = ours | {"reference": theirs} | with_categorical(fields, data)
            return self._start("/v1/drifts", wait, idempotency_key, content=to_json(request))

    def run(self, run: Run | str) -> Run:
        """Get the run in its current state."""
        return self._run(self._connection.get(_path("runs", run)).json())

    def runs(self, *, tags: Mapping[str, str] | None = None, page_size: int = 100, **filters: Any) -> Iterator[Run]:
        """List runs, newest first. Each run has `headline` in place of `result`."""
        return map(self._run, self._connection.items("/v1/runs", **{"limit": page_size, **_query(tags, filters)}))

    def update(self, run: Run | str, **changes: Any) -> Run:
        """Change a run's `name`, `tags` or `as_of`. Tags that are not named are kept, and None removes a value."""
        headers = {"Content-Type": "application/merge-patch+json"}
        return self._run(
            self._connection.send("PATCH", _path("runs", run), content=to_json(changes), headers=headers).json()
        )

    def history(self, metric: str, *, tags: Mapping[str, str] | None = None, **filters: Any) -> Iterator[Json]:
        """The metric in each run, oldest first. With `reference_until`, each later point has a `change`."""
        return self._connection.items("/v1/history", metric=metric, **_query(tags, filters))

    def save_history_plot(
        self, metric: str, path: str | os.PathLike[str], *, tags: Mapping[str, str] | None = None, **filters: Any
    ) -> Path:
        return self._save("/v1/history", path, _PLOT_FORMATS, metric=metric, **_query(tags, filters))

    def wait(self, run: Run | str, timeout: float = math.inf) -> Run:
        """Wait until the run has succeeded, and return it. Raises `RunFailed` or `WaitTimeout`."""
        deadline = time.monotonic() + timeout
        run = run if isinstance(run, Run) and "result" in run else self.run(run)
        hide = run.ended or (None if self._progress is None else not self._progress)
        title = printable(run["name"] or run["kind"])
        with tqdm(desc=title, total=run["progress"]["total"], unit="fit", disable=hide) as bar:
            while not run.ended:
                if time.monotonic() >= deadline:
                    raise WaitTimeout(run)
                prefer, asked_at = {"Prefer": f"wait={_POLL_SECONDS}"}, time.monotonic()
                run = self._run(self._connection.send("GET", _path("runs", run), headers=prefer).json())
                bar.total = run["progress"]["total"]
                bar.update(run["progress"]["done"] - bar.n)
                if not run.ended:  # a proxy may drop the header, and a server that is stopping answers at once
                    time.sleep(max(min(asked_at + _LEAST_POLL_SECONDS, deadline) - time.monotonic(), 0))
        if run.status != "succeeded":
            raise RunFailed(run)
        return run

    def cancel(self, run: Run | str) -> Run:
        return self._run(self._connection.send("POST", f"{_path('runs', run)}/cancel").json())

    def delete(self, run: Run | str) -> None:
        self._connection.send("DELETE", _path("runs", run))

    def predictions(self, run: Run | str, format: Literal["json", "csv", "parquet"] = "json") -> Any:
        """Download a run's predictions, as a list of rows or as the bytes of a file."""
        return self._table(f"{_path('runs', run)}/predictions", format)

    def delete_predictions(self, run: Run | str) -> None:
        self._connection.send("DELETE", f"{_path('runs', run)}/predictions")

    def plots(self, run: Run | str) -> list[Json]:
        return list(self._connection.items(f"{_path('runs', run)}/plots"))

    def save_plot(self, run: Run | str, name: str, path: str | os.PathLike[str], **options: Any) -> Path:
        """Save a plot as SVG, PNG or a Vega-Lite spec. `path` must end in .svg, .png or .json."""
        return self._save(f"{_path('runs', run)}/plots/{quote(name, safe='')}", path, _PLOT_FORMATS, **options)

    def save_report(self, run: Run | str, path: str | os.PathLike[str]) -> Path:
        """Save the report as one HTML file with all plots, or as Markdown. `path` must end in .html or .md."""
        return self._save(f"{_path('runs', run)}/report", path, _REPORT_FORMATS)

    def _save(self, route: str, path: str | os.PathLike[str], formats: Mapping[str, str], /, **options: Any) -> Path:
        file = Path(path)
        if (format := formats.get(file.suffix.lower())) is None:
            raise ValueError(f"{file.name!r} must end in one of {', '.join(formats)}.")
        answer = self._connection.get(route, format=format, **options)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(answer.content)
        return file

    def upload(
        self, data: Any, name: str | None = None, *, idempotency_key: str | None = None, **read_options: Any
    ) -> Json:
        """Store a frame, a dict of columns or a file as a dataset."""
        form = _form(data, {"name": name, **read_options})
        return dict(self._connection.send("POST", "/v1/datasets", headers=_once(idempotency_key), **form).json())

    def register(self, source: str, path: str, name: str | None = None, *, idempotency_key: str | None = None) -> Json:
        """Make a dataset of a Parquet file, or a folder of them, in one of the service's sources. Nothing is copied."""
        body = {"source": source, "path": path, "name": name}
        return dict(self._connection.send("POST", "/v1/datasets", headers=_once(idempotency_key), json=body).json())

    def append(
        self, dataset: str | Json, data: Any, *, idempotency_key: str | None = None, **read_options: Any
    ) -> Json:
        """Add rows to a dataset. Either all rows are added or none."""
        is_inline = isinstance(data, Mapping) and not read_options
        body = {"content": to_json({"data": data})} if is_inline else _form(data, read_options)
        headers = _once(idempotency_key) | ({"Content-Type": "application/json"} if is_inline else {})
        return dict(self._connection.send("POST", f"{_path('datasets', dataset)}/rows", headers=headers, **body).json())

    def dataset(self, dataset: str | Json) -> Json:
        return dict(self._connection.get(_path("datasets", dataset)).json())

    def datasets(self) -> Iterator[Json]:
        return self._connection.items("/v1/datasets")

    def rows(self, dataset: str | Json, format: Literal["json", "csv", "parquet"] = "json") -> Any:
        """Download a dataset's rows, as a list or as the bytes of a file."""
        return self._table(f"{_path('datasets', dataset)}/rows", format)

    def profile(self, dataset: str | Json, target: str | None = None, weights: str | None = None) -> Json:
        return dict(
            self._connection.get(f"{_path('datasets', dataset)}/profile", target=target, weights=weights).json()
        )

    def delete_dataset(self, dataset: str | Json) -> None:
        self._connection.send("DELETE", _path("datasets", dataset))

    def metrics(self) -> list[Json]:
        return list(self._connection.items("/v1/metrics"))

    def model_types(self) -> list[Json]:
        return list(self._connection.items("/v1/model-types"))

    def _run(self, document: Json) -> Run:
        return Run(document, lambda run_id: self._connection.get(f"{_path('runs', run_id)}/report").text)

    def _table(self, path: str, format: str) -> Any:
        response = self._connection.get(path, format=format)
        return response.json() if format == "json" else response.content

    def _fit(
        self,
        route: str,
        *,
        data: Any = None,
        dataset: str | Json | None = None,
        metrics: str | Iterable[str] | None = None,
        curves: str | Iterable[str] | None = None,
        read_options: Json | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Run:
        _check_source(data, dataset, read_options)
        with ExitStack() as uploads:
            fields = with_lists(
                self._with_join(fields, idempotency_key, uploads) | {"metrics": metrics, "curves": curves}
            )
            rows = self._rows({"data": data, "dataset": dataset}, read_options, idempotency_key, uploads)
            return self._start(f"/v1/{route}", wait, idempotency_key, content=to_json(rows | fields))

    def _with_join(self, fields: Json, idempotency_key: str | None, uploads: ExitStack) -> Json:
        """The joined dataset may be an id, what `upload` returned, a frame or a `Path`."""
        join = fields.get("join")
        if not isinstance(join, Mapping) or isinstance(table := join.get("dataset"), str | None):
            return fields
        rows = self._rows({"dataset" if isinstance(table, Mapping) else "data": table}, None, idempotency_key, uploads)
        return fields | {"join": {**join, "dataset": rows["dataset"]}}

    def _rows(self, given: Json, read_options: Json | None, idempotency_key: str | None, uploads: ExitStack) -> Json:
        """`data` and `dataset` as a request takes them. A frame or a file is uploaded, and deleted with `uploads`."""
        data, dataset = given.get("data"), given.get("dataset")
        if data is None or isinstance(data, Mapping):
            check_one_order(data or {})
            return given | {"dataset": dataset and _id(dataset)}
        if idempotency_key is not None:
            raise ValueError("Each upload is a new dataset. To use your own key, upload first and pass the dataset.")
        uploaded = self.upload(data, **(read_options or {}))
        uploads.enter_context(self._deleting(uploaded))
        return given | {"data": None, "dataset": uploaded["id"]}

    @contextmanager
    def _deleting(self, dataset: Json) -> Iterator[None]:
        try:
            yield
        finally:
            with suppress(EvalserveError):  # The service keeps a dataset that an unfinished run uses.
                self.delete_dataset(dataset)

    def _start(self, path: str, wait: bool, idempotency_key: str | None, **body: Any) -> Run:
        headers = _once(idempotency_key)
        headers |= {"Prefer": f"wait={_POLL_SECONDS}"} if wait else {}
        headers |= {"Content-Type": "application/json"} if "content" in body else {}
        run = self._run(self._connection.send("POST", path, headers=headers, **body).json())
        try:
            return self.wait(run) if wait else run
        except KeyboardInterrupt:
            with suppress(EvalserveError):
                self.cancel(run)
            raise


def _once(idempotency_key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}


def _query(tags: Mapping[str, str] | None, filters: Json) -> Json:
    given = {name: value.isoformat() if isinstance(value, date) else value for name, value in filters.items()}
    return {"tag": [f"{key}:{value}" for key, value in (tags or {}).items()], **given}


def _check_source(data: Any, dataset: Any, read_options: Json | None) -> None:
    if data is not None and dataset is not None:
        raise ValueError("Pass data or dataset, not both.")
    if read_options and (data is None or isinstance(data, Mapping)):
        raise ValueError("read_options apply to a file or a frame that is passed as data.")


def _form(data: Any, fields: Json) -> Json:
    file = to_file(data)
    given = {name: value for name, value in fields.items() if value is not None}
    return {"files": {"file": (file.name, file.content)}, "data": file.read_options | given}


def _id(item: str | Mapping[str, Any]) -> str:
    return item if isinstance(item, str) else item["id"]


def _path(collection: str, item: str | Mapping[str, Any]) -> str:
    return f"/v1/{collection}/{quote(_id(item), safe='')}"
