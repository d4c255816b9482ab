"""Runs each contender in a process of its own."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from harness import Contender
from workloads import WORKLOADS


def status_bytes(name: str) -> float:
    path = Path("/proc/self/status")
    found = re.search(rf"{name}:\s*(\d+)", path.read_text()) if path.exists() else None
    return 1024.0 * int(found[1]) if found else np.nan


_state: dict[str, Any] = {}


def prepare(workload_name: str, index: int) -> None:
    workload = WORKLOADS[workload_name]
    _state.update(call=workload.contenders[index].prepare(workload.data()), calls=workload.calls)


def first_call() -> tuple[Any, float, float]:
    """The answer, how far memory rose above its level before the call, and the time."""
    if os.access("/proc/self/clear_refs", os.W_OK):
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = status_bytes("VmRSS"), time.perf_counter()
    answer = _state["call"]()
    return answer, status_bytes("VmHWM") - before, time.perf_counter() - start


def timed_round() -> None:
    for _ in range(_state["calls"]):
        _state["call"]()


@contextmanager
def process_for(contender: Contender, smoke: bool) -> Iterator[Callable[..., Any]]:
    """Gives a function that calls one of the above in the contender's process."""
    if smoke and not contender.environment:
        yield lambda function, *args: function(*args)
        return
    with (
        mock.patch.dict(os.environ, contender.environment),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        yield lambda function, *args: pool.submit(function, *args).result()
