"""Runs a sweep's tasks here, on a ``concurrent.futures`` executor, or on a Dask cluster."""

import concurrent.futures
import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from .._engines.engines import Engines
from .._engines.task import Result, Task
from .._runtime.memory import memory_budget
from .._runtime.threads import thread_count

# Operations that one core does in about a second.
CORE_SECOND = 1e11
# How often tasks are sent again after the last worker that held the data has died.
RESENDS = 3


class Runner(Protocol):
    def lines_per_task(self, cost: float, total: int) -> int:
        """How many of ``total`` units of work, of ``cost`` operations each, to put in one task."""

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        """Yields tasks as they finish. Closing the iterator abandons the rest."""


class LocalRunner:
    def __init__(self, engines: Engines, threads: int | None, seconds: float) -> None:
        self._engines, self._threads, self._seconds = engines, threads, seconds

    def lines_per_task(self, cost: float, total: int) -> int:
        threads = thread_count(self._threads)
        # Several σ share the test distances, and fill the threads side by side.
        rounds = self._seconds * CORE_SECOND / cost
        return threads * math.ceil(rounds) if rounds > 0.2 else 1

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        return ((task, self._engines.run(task, self._threads)) for task in tasks)


class PoolRunner:
    """The pool supplies the parallelism, so a task has one thread unless told otherwise."""

    def __init__(self, engines: Engines, threads: int | None, executor: Any) -> None:
        self._engines, self._threads, self._executor = engines, threads or 1, executor

    def lines_per_task(self, cost: float, total: int) -> int:
        # Long enough to hide a few milliseconds of scheduling, yet several tasks to spread.
        return min(math.ceil(0.05 * CORE_SECOND / cost), math.ceil(total / 8))

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        futures: dict[concurrent.futures.Future[list[Result]], Task] = {}
        at_once, memory = self._share_memory(tasks)
        waiting = iter(tasks)
        try:
            while True:
                for task in itertools.islice(waiting, at_once - len(futures)):
                    call = (Engines.run, self._engines, task, self._threads, memory)
                    futures[self._executor.submit(*call)] = task
                if not futures:
                    return
                future = next(concurrent.futures.as_completed(futures))
                yield futures.pop(future), future.result()
        finally:
            for future in futures:
                future.cancel()

    def _share_memory(self, tasks: Sequence[Task]) -> tuple[int, float]:
        """How many tasks to have under way, and the bytes that each may use."""
        local = concurrent.futures.ThreadPoolExecutor | concurrent.futures.ProcessPoolExecutor
        if not tasks or not isinstance(self._executor, local):
            return len(tasks), math.inf
        each = 2 * tasks[0].memory + 2**27  # with room for a table of distances, and a process
        budget = memory_budget(math.inf)
        at_once = max(min(int(budget / each), len(tasks)), 1)
        return at_once, budget / at_once


def _run_on_worker(engines: Engines, task: Task, threads: int) -> list[Result]:
    from distributed import get_worker

    worker = get_worker()
    # Dask pauses a worker at 80% of its limit, and its threads each run a task.
    share = 0.7 * (worker.memory_manager.memory_limit or math.inf) / worker.state.nthreads
    return engines.run(task, threads, share)


class DaskRunner(PoolRunner):
    """Scatters the problem once. Dask copies it to each worker that needs it, where it stays."""

    _scattered: Any = None

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        from distributed import as_completed

        client, pending = self._executor, list(tasks)
        for _ in range(RESENDS + 1):
            if not pending:
                return
            if self._scattered is None or self._scattered.status != "finished":
                client.wait_for_workers(1)
                self._scattered = client.scatter(self._engines, hash=False)
            futures = {
                client.submit(
                    _run_on_worker, self._scattered, task, self._threads, pure=False
                ): task
                for task in pending
            }
            try:
                for future in as_completed(futures, loop=client.loop):
                    try:
                        results = future.result()
                    except concurrent.futures.CancelledError:
                        self._scattered = None
                        continue
                    yield futures[future], results
                    pending.remove(futures[future])
            finally:
                client.cancel(list(futures))
        if pending:
            raise RuntimeError(f"the Dask cluster lost the sweep's data {RESENDS + 1} times")


def make_runner(engines: Engines, executor: Any, threads: int | None, checkpointed: bool) -> Runner:
    if executor is None:
        return LocalRunner(engines, threads, 0.25 if checkpointed else 1.0)
    if isinstance(executor, concurrent.futures.Executor):
        return PoolRunner(engines, threads, executor)
    if (distributed := sys.modules.get("distributed")) and isinstance(executor, distributed.Client):
        return DaskRunner(engines, threads, executor)
    raise ValueError(
        f"executor must be a Dask Client or a concurrent.futures.Executor, not {executor!r}"
    )
