"""The process from which children are forked, with their imports already done. This module stays light to import."""

import multiprocessing
import multiprocessing.forkserver
from multiprocessing.connection import Connection

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(["evalserve_service.jobs.preload"])


def start() -> None:
    """Returns at once, so the server's imports can run beside the caller's own."""
    multiprocessing.forkserver.ensure_running()


def be_a_child(pipe: Connection) -> None:
    """Imports the code of fits only in the child, where it is loaded already. A worker itself does without it."""
    from evalserve_service.jobs.child import serve_orders

    serve_orders(pipe)
