"""The `evalserve` command. The heavy imports wait until the fork servers have begun theirs."""

import importlib.util
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from evalserve_api.addresses import is_loopback
from evalserve_service import allocator
from evalserve_service.processes import forkserver

if TYPE_CHECKING:
    from evalserve_service.node import Node
    from evalserve_service.settings import Settings

app = typer.Typer(
    help="A model-evaluation service. Settings are environment variables that begin with EVALSERVE_.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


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
    from evalserve_service.errors import BrokenPlugin

    try:
        importlib.import_module("evalserve_service.models.catalogue")
    except BrokenPlugin as error:
        _refuse(str(error))


@contextmanager
def _running(node: "Node", with_worker: bool) -> Iterator[None]:
    from evalserve_db.database import DatabaseUnavailable
    from evalserve_db.migrate import CannotMigrate
    from evalserve_service import monitoring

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
) -> None:
    """Migrate the database and run the API."""
    allocator.keep_freed_memory()
    allocator.give_back_now_and_then()
    settings = _settings()
    if not (is_loopback(host) or settings.has_keys or settings.allow_no_keys):
        _refuse(
            f"On {host}, beyond loopback, anyone who reaches this machine could use the service. "
            "Set EVALSERVE_API_KEYS or, if something else guards the port, EVALSERVE_ALLOW_NO_KEYS=true."
        )
    forkserver.READERS.start()
    if worker:
        _prepare_for_fits(settings)
    _load_model_types()

    from evalserve_api.server import serve_http
    from evalserve_service.service import Service

    with _running(service := Service(settings), worker):
        serve_http(service, host, port)


@app.command()
def worker(
    metrics_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Serve Prometheus metrics here.")] = None,
    metrics_host: Annotated[
        str, typer.Option(help="The address for --metrics-port, which takes no key.")
    ] = "127.0.0.1",
) -> None:
    """Migrate the database and run a worker alone."""
    _prepare_for_fits(settings := _settings())
    _load_model_types()

    from prometheus_client import start_http_server

    from evalserve_service import monitoring
    from evalserve_service.node import Node

    if metrics_port:
        try:
            start_http_server(metrics_port, metrics_host)
        except OSError as error:
            _refuse(f"Metrics cannot be served on {metrics_host}:{metrics_port} ({error}).")
    with _running(node := Node(settings), with_worker=True):
        monitoring.log("worker_started")
        node.stopping.wait()
