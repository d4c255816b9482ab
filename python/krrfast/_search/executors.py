"""Runs a sweep's tasks here, on a ``concurrent.futures`` executor, or on a Dask cluster."""

import concurrent.futures
import itertools
import math
import platform
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from .._engines.engines import Engines
from .._engines.task import Result, Task
from .._runtime.memory import memory_setting
from .._runtime.threads import thread_count
from .cluster import Cluster
from .worker import run_task, tasks_at_once

# Operations that one core does in about a second.
CORE_SECOND = 1e11


class Runner(Protocol):
    def lines_per_task(self, cost: float, total: int, shared: float) -> int:
        """How many of ``total`` units of work, of ``cost`` operations each, to put in one task.

        ``shared`` more operations are done once for all the lines that run in one process.
        """

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        """Yields tasks as they finish. Closing the iterator abandons the rest."""


class LocalRunner:
    def __init__(self, engines: Engines, threads: int | None, seconds: float) -> None:
        self._engines, self._threads, self._seconds = engines, threads, seconds

    def lines_per_task(self, cost: float, total: int, shared: float) -> int:
        threads = thread_count(self._threads)
        # Several σ share the test distances, and fill the threads side by side.
        rounds = self._seconds * CORE_SECOND / cost
        return threads * math.ceil(rounds) if rounds > 0.2 else max(int(5 * threads * rounds), 1)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        for k, task in enumerate(tasks):
            later = tasks[k + 1 :] if task.stored else ()
            ahead = [
                line[0] for other in later if other.folds == task.folds for line in other.lines
            ]
            yield task, self._engines.run(replace(task, ahead=ahead), self._threads)


class PoolRunner:
    def __init__(self, engines: Engines, threads: int | None, executor: Any) -> None:
        self._engines, self._threads, self._executor = engines, threads, executor

    def lines_per_task(self, cost: float, total: int, shared: float) -> int:
        # Long enough to hide a few milliseconds of scheduling, yet several tasks to spread.
        lines = min(math.ceil(0.05 * CORE_SECOND / cost), math.ceil(total / 8))
        # Each task repeats the shared work, which should not outweigh its own.
        return max(lines, min(math.ceil(shared / cost), math.ceil(total / 2)))

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        futures: dict[concurrent.futures.Future[list[Result]], Task] = {}
        at_once, allowed = tasks_at_once(tasks, self._threads, self._is_here), memory_setting()
        waiting = iter(tasks)
        try:
            while True:
                for task in itertools.islice(waiting, at_once - len(futures)):
                    call = (run_task, self._engines, task, self._threads, allowed)
                    futures[self._executor.submit(*call)] = task
                if not futures:
                    return
                future = next(concurrent.futures.as_completed(futures))
                yield futures.pop(future), future.result()
        finally:
            for future in futures:
                future.cancel()

    def _is_here(self) -> bool:
        return bool(self._executor.submit(platform.node).result() == platform.node())


class DaskRunner(PoolRunner):
    def __init__(self, engines: Engines, threads: int | None, client: Any) -> None:
        super().__init__(engines, threads, client)
        self._cluster = Cluster(client, engines, self._threads)

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        return self._cluster.run(tasks)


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
