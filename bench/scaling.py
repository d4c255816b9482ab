"""Simulated efficiency on many cores, beside a check of the simulation on the cores at hand.

Usage: python bench/scaling.py [--smoke] [part of a row's name ...]

Each job is recorded under the plan for P threads, and replayed on P cores. Its efficiency is the
measured time on one thread, over P times the replay's. A machine with P cores measures it too.
"""

import argparse
import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jobs
import schedule
from report import duration
from workloads.floors import plain_box, thirty_features, twenty_features

from krrfast._runtime.threads import thread_count


class Row(NamedTuple):
    case: Callable[[], jobs.Case]
    job: Callable[..., Callable[[], Any]]
    cores: int
    floor: float


ROWS = {
    "box": Row(plain_box, jobs.sweep, 16, 0.7),
    "kfold": Row(partial(thirty_features, 5), jobs.sweep, 16, 0.7),
    "loo": Row(partial(thirty_features, "loo"), jobs.sweep, 16, 0.7),
    "fit-n10000": Row(partial(twenty_features, 10_000), jobs.fit, 16, 0.7),
    "fit-n20000": Row(partial(twenty_features, 20_000), jobs.fit, 64, 0.5),
}


def wall_seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def table_row(row: Row, overheads: schedule.Overheads, patience: float) -> list[str]:
    """Each figure is the best of as many runs as take about ``patience`` seconds."""
    on = partial(row.job, case := row.case())
    row.job(replace(case, X=case.X[:20], y=case.y[:20]))()  # The first call imports.
    first = wall_seconds(on(threads=1))
    repeats = min(math.ceil(patience / first), 10)

    def measured(threads: int, repeats: int = repeats) -> float:
        return min((wall_seconds(on(threads=threads)) for _ in range(repeats)), default=math.inf)

    def simulated(threads: int) -> tuple[float, float]:
        """The time, and the part of it outside all loops."""
        records = (schedule.record(on(threads=threads)) for _ in range(repeats))
        steps = min(records, key=schedule.total_seconds)
        seconds = schedule.replay(steps, threads, overheads)
        assert seconds > 0.999 * schedule.total_seconds(steps) / threads, "the replay lost work"
        return seconds, schedule.serial_seconds(steps)

    alone = min(first, measured(1, repeats - 1))
    check = min(thread_count(), row.cores)
    seconds, serial = simulated(row.cores)
    efficiency = alone / (row.cores * seconds)
    return [
        duration(alone),
        f"{check}: {duration(measured(check))}",
        f"{check}: {duration(simulated(check)[0])}",
        f"{row.cores}: {duration(seconds)}",
        duration(serial),
        f"{efficiency:.0%}",
        f"{row.floor:.0%}" + ", missed" * (efficiency < row.floor),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="tiny sizes: only check that all runs")
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    if args.smoke:
        os.environ["KRRFAST_BENCH_SMOKE"] = "1"
    overheads = schedule.Overheads.measure(5 if args.smoke else 200)
    print(", ".join(f"{name} {1e6 * t:.2g} µs" for name, t in overheads._asdict().items()), "\n")
    print(
        "| Workload | One thread | Measured | Simulated | Simulated | Serial part "
        "| Simulated efficiency | Floor |\n| --- |" + " ---: |" * 7
    )
    for name, row in ROWS.items():
        if not args.names or any(part in name for part in args.names):
            cells = table_row(row, overheads, 1e-9 if args.smoke else 2)
            print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
