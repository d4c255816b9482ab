"""What an executor's workers may take on, and what each does with a task."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from .._engines.engines import Engines, peak_memory
from .._engines.task import Result, Task
from .._runtime.admission import admission
from .._runtime.memory import USABLE, memory_budget, memory_setting


def tasks_at_once(tasks: Sequence[Task], threads: int | None, are_here: Callable[[], bool]) -> int:
    """Worker processes know nothing of each other. If they are on this machine, send what fits."""
    each = max((peak_memory(task, threads or 1) for task in tasks), default=0)
    budget = memory_budget(each * len(tasks))
    if each * len(tasks) <= budget or not are_here():
        return len(tasks)
    return max(int(budget / each), 1)


def _dask_worker() -> tuple[float, int]:
    """Its memory limit, near which Dask ends its process, and its threads."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # This is no Dask worker.
            worker = distributed.get_worker()
            return worker.memory_manager.memory_limit or math.inf, worker.state.nthreads
    return math.inf, 1


def run_task(engines: Engines, task: Task, threads: int | None, allowed: float) -> list[Result]:
    """``allowed`` is the client's cap on memory, which a worker need not have inherited.

    The executor supplies the parallelism, so by default a task has one thread. One that leaves no
    room for a second takes the threads of its Dask worker, which would only wait.
    """
    limit, slots = _dask_worker()
    allowed = min(allowed, memory_setting())
    threads = threads or (slots if 2 * peak_memory(task, 1) > min(allowed, USABLE * limit) else 1)
    with admission(peak_memory(task, threads), allowed, limit):
        return engines.run(task, threads)
