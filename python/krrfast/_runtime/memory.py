"""How much memory a call may use."""

import os
from collections.abc import Iterator
from pathlib import Path


def _container_limits() -> Iterator[int]:
    """The memory limits of this process's control groups and their parents, v1 and v2."""
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        for folder in (Path(group), *Path(group).parents) if name else ():
            file = Path(f"/sys/fs/cgroup/{controller}{folder}/{name}")
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdecimal():
                yield int(text)


def memory_budget(wanted: float) -> float:
    """The bytes that a call may allocate. ``wanted`` bounds its need: a small one is not checked.

    ``KRRFAST_MEMORY_GIB`` sets a lower budget than the machine's or the container's.
    """
    setting = os.environ.get("KRRFAST_MEMORY_GIB")
    try:
        budget = float(setting) * 2**30 if setting else float("inf")
    except ValueError:
        raise ValueError(f"KRRFAST_MEMORY_GIB must be a number, not {setting!r}") from None
    if wanted < 2**27:
        return min(budget, 2**28)
    import psutil

    resident = psutil.Process().memory_info().rss
    free = [psutil.virtual_memory().available, *(cap - resident for cap in _container_limits())]
    return float(min(budget, 0.85 * min(free)))


def require_memory(needed: float, what: str) -> None:
    """Refuse, before anything is allocated, work that needs more bytes than there are."""
    if needed > (budget := memory_budget(needed)):
        raise MemoryError(
            f"{what} needs {needed / 2**30:.3g} GiB, and {budget / 2**30:.3g} GiB is available"
        )
