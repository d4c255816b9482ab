"""Runs tasks on a Dask cluster whose workers come and go."""

import itertools
import math
import platform
import queue
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from typing import Any

from .._engines.engines import Engines, peak_memory
from .._engines.task import Result, Task
from .._runtime.memory import USABLE, memory_setting
from .worker import run_task, tasks_at_once

# A sweep gives up after this many rounds in a row in which no task has finished.
FRUITLESS_ROUNDS = 4
# Seconds between looks at the workers, while tasks wait for particular ones or after a failure.
PATIENCE = 0.5


class Cluster:
    """Scatters the problem once. Dask copies it to each worker that needs it, where it stays."""

    def __init__(self, client: Any, engines: Engines, threads: int | None) -> None:
        self._client, self._engines, self._threads = client, engines, threads
        self._scattered: Any = None

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, list[Result]]]:
        """A round sends all that is pending. What it loses with a worker goes into the next."""
        pending, fruitless = dict.fromkeys(tasks), 0
        while pending:
            if fruitless == FRUITLESS_ROUNDS:
                raise RuntimeError(
                    f"the Dask cluster lost its workers or the sweep's data {fruitless} times in a "
                    "row without finishing a task. Give the workers more time or memory"
                )
            time.sleep(PATIENCE * fruitless)
            fruitless += 1
            if not self._scatter():
                continue
            with closing(self._round(list(pending))) as finished:
                for task, results in finished:
                    del pending[task]
                    fruitless = 0
                    yield task, results

    def _limits(self) -> dict[str, float]:
        """The memory limit of each worker, by its address."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        return {address: info["memory_limit"] or math.inf for address, info in workers.items()}

    def _scatter(self) -> bool:
        """False if the worker died meanwhile."""
        from distributed import KilledWorker

        if self._scattered is not None and self._scattered.status == "finished":
            return True
        with suppress(OSError, KilledWorker):
            # An adaptive cluster starts a worker only for a task, and keeps one that has a result.
            summons = None if self._limits() else self._client.submit(int, pure=False)
            if summons:
                summons.result()
            self._scattered = self._client.scatter(self._engines, hash=False)
            return True
        return False

    def _hosts(self, tasks: Sequence[Task]) -> list[str] | None:
        """The workers that can hold the tasks, or else the largest. None if that is all of them."""
        limits = self._limits()
        need = max(peak_memory(task, self._threads or 1) for task in tasks) / USABLE
        need = min(need, max(limits.values(), default=0))
        hosts = [address for address, limit in limits.items() if limit >= need]
        return hosts if len(hosts) < len(limits) else None

    def _is_here(self) -> bool:
        names = self._client.run(platform.node, on_error="ignore")
        return set(names.values()) == {platform.node()}

    def _round(self, tasks: Sequence[Task]) -> Generator[tuple[Task, list[Result]], None, None]:
        from distributed import KilledWorker

        hosts, arguments = self._hosts(tasks), (self._threads, memory_setting())
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        futures: dict[Any, Task] = {}
        at_once, waiting = tasks_at_once(tasks, self._threads, self._is_here), iter(tasks)
        try:
            while True:
                room = 0 if self._scattered is None else at_once - len(futures)
                for task in itertools.islice(waiting, room):
                    future = self._client.submit(
                        run_task, self._scattered, task, *arguments, workers=hosts, pure=False
                    )
                    futures[future] = task
                    future.add_done_callback(done.put)
                if not futures:
                    return
                try:
                    future = done.get(timeout=PATIENCE)
                    results = future.result(timeout=None if hosts is None else 60)
                except queue.Empty:
                    if self._client.status == "closed":
                        raise RuntimeError("the Dask client was closed during the sweep") from None
                    if hosts and self._limits().keys().isdisjoint(hosts):
                        return
                    continue
                except TimeoutError:  # The result was lost with the last of its hosts.
                    return
                except CancelledError:
                    self._scattered = None
                except KilledWorker:
                    pass  # Dask blames every task that was waiting at a worker for its death.
                else:
                    yield futures[future], results
                del futures[future]
        except CancelledError:  # The data was lost while the tasks were being submitted.
            self._scattered = None
        finally:
            if futures and self._client.status == "running":
                self._client.cancel(list(futures))
