"""A small reverse proxy on loopback, which can change answers and end TLS."""

import http.client
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_OF_ONE_HOP = ("transfer-encoding", "connection", "content-length")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers.get("transfer-encoding") == "chunked" and not body.endswith(b"\r\n0\r\n\r\n"):
            line = self.rfile.readline()
            body += line + self.rfile.read(int(line, 16) + 2)
        if self.server.is_down():
            status, headers, content = 503, [], b"<Error><Code>SlowDown</Code></Error>"
        else:
            origin = http.client.HTTPConnection("127.0.0.1", self.server.target_port)
            origin.request(self.command, self.path, body or None, dict(self.headers))
            answer = origin.getresponse()
            status, headers, content = answer.status, answer.getheaders(), self.server.change(answer.read())
            origin.close()
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _OF_ONE_HOP:
                self.send_header(name, value)
        is_head = self.command == "HEAD"
        self.send_header("Content-Length", dict(headers).get("Content-Length", 0) if is_head else len(content))
        self.end_headers()
        self.wfile.write(b"" if is_head else content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def handle(self):
        with suppress(OSError):  # the caller has gone
            super().handle()


@contextmanager
def proxy(target_port, change=lambda content: content, tls_folder=None):
    """Its `url` leads to the target. While its `is_down()` is true, it answers 503."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.target_port, server.change, server.is_down = target_port, change, lambda: False
        server.url = f"http{'s' * bool(tls_folder)}://127.0.0.1:{server.server_port}"
        if tls_folder:
            command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate"
            subprocess.run(command.split(), cwd=tls_folder, check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_folder / "certificate", tls_folder / "key")
            server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
