"""Replays a recording of the core's loops on any number of cores, by the rules of its pool.

It counts everything that the recording thread did, Python included, and what handing out work
costs. It knows nothing of shared caches, memory bandwidth or clock rates.
"""

import heapq
import itertools
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from krrfast import _core

NEXT_ITEM, LOOP_ENDS = 0, -1  # as in cpp/base/trace.hpp


class Loop(NamedTuple):
    at_once: int
    items: list["Steps"]


# What one thread does in order: seconds of serial work, and loops.
Steps = list[float | Loop]


def record(work: Callable[[], object]) -> Steps:
    """Runs ``work`` on this thread, divided as for the threads that it asks for."""
    root: Steps = []
    loops = [Loop(1, [root])]
    for kind, seconds in _core.record_trace(work):
        loops[-1].items[-1].append(seconds)
        if kind > 0:
            loops[-1].items[-1].append(loop := Loop(kind, [[]]))
            loops.append(loop)
        elif kind == NEXT_ITEM:
            loops[-1].items.append([])
        elif kind == LOOP_ENDS:
            loops.pop()
    return root


def total_seconds(steps: Steps) -> float:
    return sum(sum(map(total_seconds, s.items)) if isinstance(s, Loop) else s for s in steps)


def serial_seconds(steps: Steps) -> float:
    """Outside all loops."""
    return sum(s for s in steps if not isinstance(s, Loop))


class Overheads(NamedTuple):
    """In seconds."""

    item: float  # to take an item
    join: float  # for a helper to enter and leave a loop. Helpers enter one after another.
    signal: float  # that a thread spends on waking another
    wake: float  # until that one runs

    @classmethod
    def measure(cls, repeats: int) -> Self:
        """On two threads of the real pool."""

        def excess(items: int, each: float, pause: float) -> float:
            times = _core.time_loops(2, repeats, items, each, pause)
            return max(statistics.median(times) - items / 2 * each, 0)

        asleep = 3 * _core.SPIN_SECONDS
        return cls(
            excess(2000, 1e-6, 0) / 1000,
            excess(2, 5e-5, 1e-5),
            excess(2, 0, asleep),
            excess(2, 1e-3, asleep),
        )


@dataclass(eq=False)
class _Open:
    loop: Loop
    owner: int
    outer: tuple["_Open", ...]
    next: int = 1
    helpers: int = 0
    lock_free_at: float = 0

    @property
    def room(self) -> int:
        return min(len(self.loop.items) - self.next, self.loop.at_once - 1 - self.helpers)


# A thread gives the seconds for which it is busy, or None to wait until it is roused.
_Thread = Iterator[float | None]


@dataclass
class _Replay:
    cores: int
    cost: Overheads
    now: float = 0
    events: list[tuple[float, int, int]] = field(default_factory=list)
    waiting: dict[int, _Open] = field(default_factory=dict)  # owners, and their loops
    coming: int = 0  # workers that have been roused and have not yet looked

    def __post_init__(self) -> None:
        self.desks: list[list[_Open]] = [[] for _ in range(self.cores)]
        self.cursors = [-1] * self.cores
        self.idle = [(-1.0, seat) for seat in range(1, self.cores)]  # since when; all asleep
        self.order = itertools.count()

    def run(self, steps: Steps) -> float:
        threads = [self.perform(0, steps, ()), *map(self.serve, range(1, self.cores))]
        self.resume(0, 0)
        while True:
            self.now, _, seat = heapq.heappop(self.events)
            try:
                if (busy := next(threads[seat])) is not None:
                    self.resume(seat, busy)
            except StopIteration:
                return self.now

    def resume(self, seat: int, delay: float) -> None:
        heapq.heappush(self.events, (self.now + delay, next(self.order), seat))

    def perform(self, seat: int, steps: Steps, outer: tuple[_Open, ...]) -> _Thread:
        for step in steps:
            if not isinstance(step, Loop):
                yield step
                continue
            self.desks[seat].append(loop := _Open(step, seat, outer))
            for other in [other for other, own in self.waiting.items() if own in outer]:
                self.rouse_owner(other)
            yield from self.take_items(seat, loop, 0)
            self.desks[seat].pop()
            while loop.helpers:
                if inner := self.find(seat, loop):
                    yield from self.help(seat, inner)
                else:
                    self.waiting[seat] = loop
                    yield None

    def serve(self, seat: int) -> _Thread:
        while True:
            self.coming -= 1
            while loop := self.find(seat, None):
                yield from self.help(seat, loop)
            self.idle.append((self.now, seat))
            yield None

    def rouse_owner(self, seat: int) -> None:
        del self.waiting[seat]
        self.resume(seat, 0)

    def recruit(self, count: int) -> float:
        """Gives the time that it takes."""
        spent = 0.0
        while self.idle and self.coming < count:
            since, seat = self.idle.pop()
            asleep = self.now - since > _core.SPIN_SECONDS
            self.resume(seat, spent + self.cost.wake if asleep else 0)
            self.coming += 1
            spent += asleep * self.cost.signal
        return spent

    def find(self, seat: int, outer: _Open | None) -> _Open | None:
        for k in range(self.cursors[seat] + 1, self.cursors[seat] + 1 + self.cores):
            for loop in self.desks[k % self.cores]:
                if loop.room > 0 and (outer is None or outer in loop.outer):
                    self.cursors[seat] = k % self.cores
                    return loop
        return None

    def help(self, seat: int, loop: _Open) -> _Thread:
        loop.helpers += 1
        loop.lock_free_at = max(loop.lock_free_at, self.now) + self.cost.join
        yield loop.lock_free_at - self.now
        loop.next += 1
        yield from self.take_items(seat, loop, loop.next - 1)
        loop.helpers -= 1
        if not loop.helpers and self.waiting.get(loop.owner) is loop:
            self.rouse_owner(loop.owner)

    def take_items(self, seat: int, loop: _Open, item: int) -> _Thread:
        if item and self.idle and any(other.room > 0 for desk in self.desks for other in desk):
            yield self.recruit(1)
        while item < len(loop.loop.items):
            yield self.cost.item + self.recruit(loop.room)
            yield from self.perform(seat, loop.loop.items[item], (*loop.outer, loop))
            item, loop.next = loop.next, loop.next + 1


def replay(steps: Steps, cores: int, overheads: Overheads) -> float:
    """The seconds from start to end. The workers are asleep at the start."""
    return _Replay(cores, overheads).run(steps)
