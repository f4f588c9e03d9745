"""The program that forks the children which read uploaded files."""

import importlib

from evalserve_service.runs.processes import allocator
from evalserve_service.runs.processes.forkserver import serve_forks

if __name__ == "__main__":
    allocator.keep_freed_memory()
    importlib.import_module("evalserve_service.runs.uploads")
    serve_forks()
