"""The HTTP server."""

import gc
import socket

import uvicorn

from evalserve_api.app import create_app
from evalserve_service.service import Service


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        host = f"[{self.config.host}]" if ":" in self.config.host else self.config.host
        url = f"http://{host}:{self.config.port}{self._service.settings.root_path}"
        print(f"evalserve is at {url}, and its API is described at {url}/docs", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Before the wait for open requests: the worker hands its runs back, and those who wait for one are answered.
        self._service.stopping.set()
        await super().shutdown(sockets)


def serve_http(service: Service, host: str, port: int) -> None:
    """Returns, or raises the signal again, after SIGINT or SIGTERM."""
    config = uvicorn.Config(
        create_app(service),
        host=host,
        port=port,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=not service.settings.trusted_proxies,  # uvicorn's own rule, unless `Proxies` has one
        timeout_keep_alive=75,  # longer than clients' and proxies' own, so that they close first
        timeout_graceful_shutdown=20,
    )
    gc.freeze()  # a full collection over the imported libraries would stall a request for a tenth of a second
    gc.set_threshold(50_000)  # and a result's many small objects would set off one collection after another
    _Server(config, service).run()
