"""How much memory there is."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

# By the controller that /proc/self/cgroup names: none in version 2 of control groups, and `memory` in version 1.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


@cache
def total_memory_mb(root: Path = Path("/")) -> int:
    """The machine's, or less if this process's container or control group has a limit."""
    limits = [int(psutil.virtual_memory().total)]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        # A limit may be set on any group above, and a container sees its own group as the top one.
        for folder in (Path(group), *Path(group).parents) if controller in _LIMIT_FILES else ():
            with suppress(OSError, ValueError):  # no such file, or "max"
                file = root / "sys/fs/cgroup" / controller / folder.relative_to("/") / _LIMIT_FILES[controller]
                limits.append(int(file.read_text()))
    return min(limits) // 2**20
