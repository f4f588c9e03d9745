"""The program that forks the children which fit."""

import importlib
import os

from evalserve_service.runs.processes import allocator
from evalserve_service.runs.processes.forkserver import serve_forks

if __name__ == "__main__":
    allocator.keep_freed_memory()
    # Each child has one core. This also makes results the same whatever the machine's size.
    # The libraries read these as they load, so the import comes after.
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM", "POLARS_MAX"):
        os.environ[f"{library}_THREADS"] = "1"

    importlib.import_module("evalserve_service.runs.jobs.child")
    importlib.import_module("evalserve_service.statistics.compiling").compile_all()
    serve_forks()
