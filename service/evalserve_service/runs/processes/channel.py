"""Messages between a process and its child."""

import pickle
import select
import socket
import struct
from collections.abc import Callable
from typing import Any

_SIZE = struct.Struct("Q")


class Channel:
    """Unlike the pipes of `multiprocessing`, it sends Arrow's buffers without a copy, and tells their size first."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end

    def send(self, message: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        views = [memoryview(pickle.dumps(message, protocol=5, buffer_callback=buffers.append))]
        views += [buffer.raw() for buffer in buffers]
        self._socket.sendall(b"".join(map(_SIZE.pack, (len(views), *map(len, views)))))
        for view in filter(len, views):
            self._socket.sendall(view)

    def receive(self, admit: Callable[[int], None] | None = None) -> Any:
        """`admit` is told the message's size before it is read, and may raise. EOFError if the other end is gone."""
        (count,) = _SIZE.unpack(self._read(_SIZE.size))
        sizes = [size for (size,) in _SIZE.iter_unpack(self._read(count * _SIZE.size))]
        if admit:
            admit(sum(sizes))
        head, *buffers = map(self._read, sizes)
        return pickle.loads(head, buffers=buffers)

    def _read(self, size: int) -> bytearray:
        left = memoryview(content := bytearray(size))
        while left:
            if not (count := self._socket.recv_into(left, 0, socket.MSG_WAITALL)):
                raise EOFError
            left = left[count:]
        return content

    def poll(self, seconds: float = 0) -> bool:
        """Whether a message, or the end, comes within this time."""
        (watcher := select.poll()).register(self._socket, select.POLLIN)
        return bool(watcher.poll(1000 * seconds))

    def close(self) -> None:
        self._socket.close()
