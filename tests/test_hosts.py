"""What a container may lack: memory, and a folder to write to."""

import subprocess
import sys

import psutil
import pytest

from evalserve_service.schemas.memory import total_memory_mb

MB = 2**20


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": 300 * MB}, 300),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/a/b", {"a/memory.max": 200 * MB, "a/b/memory.max": "max", "c/memory.max": MB}, 200),
        ("5:cpu:/x\n4:memory:/docker/id", {"memory/memory.limit_in_bytes": 100 * MB}, 100),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
    ],
)
def test_a_control_groups_limit_counts(tmp_path, groups, limits, expected):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert total_memory_mb(tmp_path) == (expected or psutil.virtual_memory().total // MB)


def test_a_kernel_compiles_where_it_cannot_be_cached():
    # Numba finds no place for the cache of code that has no file, just as on a read-only disk.
    script = (
        "from evalserve_service.statistics.compiling import kernel\n"
        "print(kernel('int64', as_python=False)(lambda n: n + 1)(2))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3\n"
