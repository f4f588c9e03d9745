"""A process that does the imports once, and then forks children on request.

That of `multiprocessing` listens on a temporary file, and stalls once a cleaner has removed it. This one needs no file.
"""

import atexit
import gc
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from evalserve_service.runs.processes.channel import Channel

# A request is 0 with a socket, answered by a new child's pid; or a child's pid, answered by its exit code.
_NUMBER = struct.Struct("q")


class ForkServer:
    def __init__(self, module: str) -> None:
        """`module`, run as a program, calls `serve_forks`."""
        self._command = [sys.executable, "-P", "-m", module]
        self._lock = threading.RLock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)

    def start(self) -> socket.socket:
        """Returns at once, so the server's imports can run beside the caller's own."""
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self._stop()
                ours, theirs = socket.socketpair()
                with theirs:
                    self._running = subprocess.Popen(self._command, stdin=theirs.fileno()), ours
            return self._running[1]

    def _stop(self) -> None:
        if self._running:
            process, control = self._running
            control.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)

    def ask(self, number: int, *descriptors: int) -> int | None:
        """None if the server has died. The next request starts another server."""
        with self._lock, suppress(OSError, struct.error):
            control = self.start()
            socket.send_fds(control, [_NUMBER.pack(number)], descriptors)
            return int(_NUMBER.unpack(control.recv(_NUMBER.size))[0])
        return None


class Child:
    def __init__(self, server: ForkServer, serve: Callable[[Channel], None]) -> None:
        """It lives as long as it takes to `serve` its channel."""
        self._server, self.is_killed = server, False
        self.exit_code: int | None = None
        ours, theirs = socket.socketpair()
        with theirs:
            pid = server.ask(0, theirs.fileno())
        if pid is None:
            ours.close()
            raise ChildProcessError("The fork server has died.")
        self.channel, self._process = Channel(ours), psutil.Process(pid)
        self.channel.send(serve)

    def resident_bytes(self) -> int:
        try:
            return int(self._process.memory_info().rss)
        except psutil.NoSuchProcess:
            return 0

    def is_usable(self) -> bool:
        """An idle child sends nothing, so its channel is readable only if it has died."""
        return not self.is_killed and not self.channel.poll()

    def kill(self) -> None:
        if not self.is_killed:
            self.is_killed = True
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
            self.channel.close()
            self.exit_code = self._server.ask(self._process.pid)


def serve_forks() -> None:
    """Until the process that started this one ends, and its children with it."""
    # A signal to the whole process group must not look like a crash. Children inherit this.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()  # the collector then leaves the imported objects alone, so children go on sharing their pages
    control, children = socket.socket(fileno=sys.stdin.fileno()), set[int]()
    try:
        while (request := socket.recv_fds(control, _NUMBER.size, 1))[0]:
            if descriptors := request[1]:
                if not (answer := os.fork()):
                    _live(control, descriptors[0])
                children.add(answer)
                os.close(descriptors[0])
            elif (pid := _NUMBER.unpack(request[0])[0]) in children:
                answer = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                children.remove(pid)
            else:
                answer = -signal.SIGKILL  # a child of an earlier server
            control.sendall(_NUMBER.pack(answer))
    finally:
        for pid in children:
            os.kill(pid, signal.SIGKILL)
    os._exit(0)


def _live(control: socket.socket, descriptor: int) -> None:
    exit_code = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), control.fileno())
        with suppress(OSError):  # if Linux runs out of memory, it is to kill a child and not the service
            Path("/proc/self/oom_score_adj").write_text("1000")
        with suppress(EOFError, ConnectionError):
            channel = Channel(socket.socket(fileno=descriptor))
            channel.receive()(channel)
        exit_code = 0
    finally:
        os._exit(exit_code)


FITS = ForkServer("evalserve_service.runs.jobs.fit_server")
READERS = ForkServer("evalserve_service.runs.processes.reader_server")
