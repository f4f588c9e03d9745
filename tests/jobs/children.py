"""Finding the processes that fit."""

import time
from contextlib import suppress

import psutil


def _cpu_seconds(processes):
    used = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            used[process] = sum(process.cpu_times()[:2])
    return used


def fitting(parent_pid=None):
    """The children of `parent_pid`'s fork server that used the processor in the last moment."""
    descendants = psutil.Process(parent_pid).children(recursive=True)
    forked = []
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            if all("fit_server" in " ".join(p.cmdline()) for p in (process, process.parent())):
                forked.append(process)
    before = _cpu_seconds(forked)
    time.sleep(0.25)
    return [process for process, seconds in _cpu_seconds(before).items() if seconds > before[process] + 0.015]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
