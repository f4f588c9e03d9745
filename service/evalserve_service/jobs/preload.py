"""Imported by the fork server alone, before it forks any child."""

import gc
import importlib
import os
import signal

from evalserve_service import allocator

allocator.keep_freed_memory()

# Each child has one core. This also makes results the same whatever the machine's size.
# The libraries read these as they load, so the import comes after.
for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM", "POLARS_MAX"):
    os.environ[f"{library}_THREADS"] = "1"

importlib.import_module("evalserve_service.jobs.child")

# A signal to the whole process group must not look like a crashed fit. Children inherit this; they end with the worker.
signal.signal(signal.SIGTERM, signal.SIG_IGN)

# The collector then leaves these objects alone, so children go on sharing their pages.
gc.freeze()
