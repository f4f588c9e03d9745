"""The whole service in threads of the test's own process: far quicker to start than a new one."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from evalserve_api.app import create_app
from evalserve_service.service import Service
from evalserve_service.settings import Settings
from harness.servers import client_of


@contextmanager
def running(database_url, with_worker=True, **settings):
    service = Service(Settings(database_url=database_url, **{"cores": 1} | settings))
    with service.running(with_worker):
        yield service


@contextmanager
def serve(database_url, with_worker=False, **settings):
    """An httpx.Client, whose `service` is the one that answers it."""
    with running(database_url, with_worker, **settings) as service, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(create_app(service), log_config=None, ws="none", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with client_of(listener.getsockname()[1]) as client:
                client.service = service
                yield client
        finally:
            service.stopping.set()
            server.should_exit = True
            thread.join()
