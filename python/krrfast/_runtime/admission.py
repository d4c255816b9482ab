"""Lets the tasks that an executor runs in one process take turns at its memory.

A share of the memory would change a task's choice of method, and so its result. Each task plans
with all of it instead, and waits until what it will hold fits beside the others.
"""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .memory import SMALL, free_memory, task_budget


class _Ledger:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._held: dict[int, float] = {}  # by thread
        self._free = 0.0

    def enter(self, need: float, allowed: float, resident_limit: float) -> float:
        """Waits for room, or to be alone. Gives the bytes that the task would have alone."""
        with self._changed:
            self.leave()
            self._changed.wait_for(
                lambda: (
                    not self._held or need + sum(self._held.values()) <= min(self._free, allowed)
                )
            )
            if not self._held:  # Only now does the measurement count no task's allocations.
                self._free = free_memory(resident_limit)
            self._held[threading.get_ident()] = need
            return min(self._free, allowed)

    def leave(self) -> None:
        with self._changed:
            self._held.pop(threading.get_ident(), None)
            self._changed.notify_all()


_ledger = _Ledger()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ledger.reset)


@contextmanager
def admission(need: float, allowed: float, resident_limit: float) -> Iterator[None]:
    """Surrounds a task that holds at most ``need`` bytes. It waits when it asks for its budget.

    ``allowed`` caps the budget, and ``resident_limit`` the whole process.
    """

    def budget(wanted: float) -> float:
        # Jobs side by side may take more than was wanted, but not more than is granted.
        most = 2 * SMALL if wanted < SMALL else math.inf
        return min(_ledger.enter(min(need, most), allowed, resident_limit), most)

    token = task_budget.set(budget)
    try:
        yield
    finally:
        task_budget.reset(token)
        _ledger.leave()
