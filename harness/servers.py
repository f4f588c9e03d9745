"""Real evalserve, Postgres and Dask processes on loopback, for tests and benchmarks."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import sqlalchemy as sa

WAIT = {"Prefer": "wait=120"}
POSTGRES_URL = os.environ.get("EVALSERVE_TEST_POSTGRES_URL")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(look, seconds=60):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + seconds
    while not (value := look()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.02)
    return value


def sqlite_url(folder):
    return f"sqlite:///{Path(folder) / 'evalserve.db'}"


@contextmanager
def scratch_postgres(server_url=POSTGRES_URL):
    """The URL of a new, empty database on a Postgres server."""
    name = f"evalserve_{secrets.token_hex(6)}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    try:
        yield sa.make_url(server_url).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Process(subprocess.Popen):
    """A Python module run in a process group of its own. Leaving its block kills the group."""

    def __init__(self, folder, *arguments, **environment):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("EVALSERVE_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of many processes would compile the source again
        self.log = Path(folder) / f"{arguments[1]}-{secrets.token_hex(3)}.log"
        with self.log.open("wb") as log:
            super().__init__(
                [sys.executable, "-m", *map(str, arguments)],
                cwd=folder,
                env=inherited | {name: str(value) for name, value in environment.items()},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def signal_group(self, number=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def __exit__(self, *_):
        self.signal_group()
        self.wait()


def evalserve(folder, *arguments, **settings):
    """Start `evalserve ARGUMENTS`. Settings are named in small letters; the database defaults to a file in `folder`."""
    settings = {"database_url": sqlite_url(folder)} | settings
    environment = {f"EVALSERVE_{name.upper()}": value for name, value in settings.items()}
    return Process(folder, "evalserve_api", *arguments, **environment)


def client_of(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=150, trust_env=False)


def is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/readyz").status_code == 200


@contextmanager
def serve(folder, *flags, **settings):
    """An httpx.Client on `evalserve serve`, once that is ready. Its `process` is the server."""
    port = free_port()
    with evalserve(folder, "serve", "--port", port, *flags, **settings) as process, client_of(port) as client:
        eventually(lambda: process.poll() is not None or is_ready(client), seconds=180)
        assert process.poll() is None, process.log.read_text()[-3000:]
        client.process = process
        yield client


class DaskCluster(ExitStack):
    """A scheduler and workers of one thread each. Every address is given, so that nothing leaves loopback."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.port = free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"

    def _start(self, *arguments):
        on_loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        process = Process(self.folder, "dask", *arguments, *on_loopback)
        return self.enter_context(process)

    def start_scheduler(self):
        return self._start("scheduler", "--port", self.port)

    def start_worker(self):
        return self._start("worker", self.address, "--nthreads", 1, "--local-directory", self.folder)


class S3Store(subprocess.Popen):
    """SeaweedFS, with one key. `environment` is what a client needs, and keeps it from looking anywhere else."""

    PROGRAM = shutil.which("weed")
    KEY, SECRET = "the-key-id", "the-secret-key"

    def __init__(self, folder):
        identity = {"name": "test", "credentials": [{"accessKey": self.KEY, "secretKey": self.SECRET}]}
        (config := Path(folder, "s3.json")).write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
        servers = ("master", "volume", "filer", "s3")
        with ExitStack() as held:  # so that they all differ
            listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in 2 * servers]
            numbers = iter([listener.getsockname()[1] for listener in listeners])
        flags = {f"{server}.port{kind}": next(numbers) for server in servers for kind in ("", ".grpc")}
        flags |= {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.config": config, "s3.port.iceberg": 0}
        flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 500, "volume.max": 100}
        self.address = f"http://127.0.0.1:{flags['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.address,
            "AWS_ACCESS_KEY_ID": self.KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        with Path(folder, "weed.log").open("wb") as log:
            arguments = [f"-{name}={value}" for name, value in flags.items()]
            super().__init__([self.PROGRAM, "server", "-s3", *arguments], cwd=folder, stdout=log, stderr=log)

    def __exit__(self, *_):
        self.kill()
        self.wait()
