"""The program that forks the children which read uploaded files."""

import importlib

from evalserve_service import allocator
from evalserve_service.processes.forkserver import serve_forks

if __name__ == "__main__":
    allocator.keep_freed_memory()
    importlib.import_module("evalserve_service.uploads")
    serve_forks()
