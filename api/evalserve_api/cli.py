"""The `evalserve` command. The heavy imports wait until the fork servers have begun theirs."""

import difflib
import importlib.util
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from evalserve_api.addresses import is_loopback
from evalserve_service.runs.processes import allocator, forkserver

if TYPE_CHECKING:
    from evalserve_service.runs.node import Node
    from evalserve_service.settings import Settings

app = typer.Typer(
    help="A model-evaluation service. Settings are environment variables that begin with EVALSERVE_.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_KEY_SETTINGS = ("EVALSERVE_API_KEYS", "EVALSERVE_READ_KEYS", "EVALSERVE_PROJECTS")
MetricsPort = Annotated[int | None, typer.Option(min=1, max=65535, help="Serve all projects' Prometheus metrics here.")]
MetricsHost = Annotated[str, typer.Option(help="The address for --metrics-port. That port needs no API key.")]


def _refuse(reason: str) -> NoReturn:
    typer.echo(f"evalserve: {reason}", err=True)
    raise typer.Exit(1)


def _settings() -> "Settings":
    from pydantic import ValidationError

    from evalserve_service.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        faults = (
            ".".join([f"EVALSERVE_{str(fault['loc'][0]).upper()}", *map(str, fault["loc"][1:])]) + f": {fault['msg']}"
            for fault in error.errors()
        )
        _refuse("; ".join(faults).replace("Value error, ", ""))


def _prepare_for_fits(settings: "Settings") -> None:
    if settings.dask_scheduler is None:
        forkserver.FITS.start()
    elif importlib.util.find_spec("distributed") is None:
        _refuse("EVALSERVE_DASK_SCHEDULER needs the extra: pip install 'evalserve[dask]'.")


def _load_model_types() -> None:
    from evalserve_service.schemas.errors import BrokenPlugin

    try:
        importlib.import_module("evalserve_service.models.catalogue")
    except BrokenPlugin as error:
        _refuse(str(error))


def _serve_metrics(node: "Node", host: str, port: int | None) -> None:
    from prometheus_client import start_http_server

    try:
        if port:
            start_http_server(port, host, node.prometheus_metrics(None))
    except OSError as error:
        _refuse(f"Metrics cannot be served on {host}:{port} ({error}).")


def _refuse_if_open(settings: "Settings", host: str) -> None:
    """Without keys, nobody beyond this machine may reach the service unless the operator has said so."""
    if settings.has_keys:
        return
    if settings.require_keys:
        _refuse("EVALSERVE_REQUIRE_KEYS is set, but no key has reached the service. Under Compose, put keys in .env.")
    # In a container, where the settings are meant for this service alone.
    unknown = set(os.environ) - {f"EVALSERVE_{name.upper()}" for name in type(settings).model_fields}
    for name in () if is_loopback(host) else sorted(unknown):
        if os.environ[name] and (meant := difflib.get_close_matches(name.upper(), _KEY_SETTINGS, 1, 0.87)):
            _refuse(f"{name} is not a setting, and no key is set. Did you mean {meant[0]}?")
    if not (is_loopback(address := settings.published_on or host) or settings.allow_no_keys):
        _refuse(
            f"{address} is beyond loopback, so anyone who reaches this machine could use the service. Set "
            "EVALSERVE_API_KEYS or, if something else guards the port, EVALSERVE_ALLOW_NO_KEYS=true."
        )


@contextmanager
def _running(node: "Node", with_worker: bool) -> Iterator[None]:
    from evalserve_db.database import DatabaseUnavailable
    from evalserve_db.migrate import CannotMigrate
    from evalserve_service.runs import monitoring

    monitoring.configure_logging()
    try:
        with node.running(with_worker):
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: sys.exit(0))
            yield
    except CannotMigrate as error:
        _refuse(str(error))
    except DatabaseUnavailable as error:
        _refuse(f"The database cannot be opened ({error}). Check EVALSERVE_DATABASE_URL.")


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    worker: Annotated[bool, typer.Option(help="Also run a worker in this process.")] = True,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = "127.0.0.1",
) -> None:
    """Migrate the database and run the API."""
    allocator.keep_freed_memory()
    allocator.give_back_now_and_then()
    _refuse_if_open(settings := _settings(), host)
    forkserver.READERS.start()
    if worker:
        _prepare_for_fits(settings)
    _load_model_types()

    from evalserve_api.server import serve_http
    from evalserve_service.service import Service

    _serve_metrics(service := Service(settings), metrics_host, metrics_port)
    with _running(service, worker):
        serve_http(service, host, port)


@app.command()
def worker(metrics_port: MetricsPort = None, metrics_host: MetricsHost = "127.0.0.1") -> None:
    """Migrate the database and run a worker alone."""
    _prepare_for_fits(settings := _settings())
    _load_model_types()

    from evalserve_service.runs import monitoring
    from evalserve_service.runs.node import Node

    _serve_metrics(node := Node(settings), metrics_host, metrics_port)
    with _running(node, with_worker=True):
        monitoring.log("worker_started")
        node.stopping.wait()
