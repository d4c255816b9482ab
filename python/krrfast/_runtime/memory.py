"""How much memory a call may use."""

import math
from collections.abc import Callable
from contextvars import ContextVar

from .cgroups import group_room
from .environment import variable
from .threads import thread_count
from .ulimits import THREAD_SPACE, address_limit, data_limit

# Work that wants less than this is given twice as much unchecked: asking would take longer than it.
SMALL = 2**27
# The part of the free memory that is planned with. The rest is for what no plan counts.
USABLE = 0.85

_setting = variable("KRRFAST_MEMORY_GIB")
# Answers for `memory_budget` inside a task that shares its process with others.
task_budget: ContextVar[Callable[[float], float] | None] = ContextVar("task_budget", default=None)


def memory_setting() -> float:
    """The bytes that ``KRRFAST_MEMORY_GIB`` allows."""
    if not (setting := _setting()):
        return math.inf
    try:
        if (gibibytes := float(setting)) >= 0:
            return gibibytes * 2**30
    except ValueError:
        pass
    raise ValueError(f"KRRFAST_MEMORY_GIB must be a number of at least 0, not {setting!r}")


def free_memory(resident_limit: float = math.inf) -> float:
    """The bytes to plan with, within every limit on the machine, the container and the process."""
    import psutil

    used = psutil.Process().memory_info()
    free = min(
        psutil.virtual_memory().available,
        group_room(used.rss - getattr(used, "shared", 0)),
        address_limit() - used.vms - THREAD_SPACE * (thread_count() - 1),
        data_limit() - getattr(used, "data", 0),
        resident_limit - used.rss,
    )
    return USABLE * max(float(free), 0.0)


def memory_budget(wanted: float) -> float:
    """The bytes that a call may allocate. ``wanted`` bounds its need; a small one is trusted."""
    if budget := task_budget.get():
        return budget(wanted)
    return min(memory_setting(), 2 * SMALL if wanted < SMALL else free_memory())


def require_memory(needed: float, what: str) -> None:
    """Refuse, before anything is allocated, work that needs more bytes than there are."""
    if needed > (budget := memory_budget(needed)):
        raise MemoryError(
            f"{what} needs {needed / 2**30:.3g} GiB, and {budget / 2**30:.3g} GiB is available"
        )
