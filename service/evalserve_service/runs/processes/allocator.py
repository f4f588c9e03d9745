"""Makes glibc reuse the memory of freed arrays.

By default it maps each large array afresh, and faulting those pages in can take longer than the computation on them.
"""

import ctypes
import platform
import threading
import time

_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_GIVE_BACK_SECONDS = 30


def keep_freed_memory() -> None:
    """Call before any thread starts: only the first thread's arena can hold large arrays."""
    if _IS_GLIBC:
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            ctypes.CDLL(None).mallopt(option, value)


def give_back_now_and_then() -> None:
    """So that one large request does not leave the process large."""

    def give_back() -> None:
        while True:
            time.sleep(_GIVE_BACK_SECONDS)
            ctypes.CDLL(None).malloc_trim(0)

    if _IS_GLIBC:
        threading.Thread(target=give_back, name="allocator", daemon=True).start()
