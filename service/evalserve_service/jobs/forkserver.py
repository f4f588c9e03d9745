"""The process from which children are forked, with their imports already done. This module stays light to import."""

import multiprocessing
import multiprocessing.forkserver

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(["evalserve_service.jobs.preload"])


def start() -> None:
    """Returns at once, so the server's imports can run beside the caller's own."""
    multiprocessing.forkserver.ensure_running()
