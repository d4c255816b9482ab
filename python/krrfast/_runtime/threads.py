"""How many threads a call may use."""

import functools
import os
import sys
from contextlib import AbstractContextManager, nullcontext

from .. import _core
from .._base.checks import as_count
from .blas import blas_limit
from .dask_environment import left_by_dask
from .environment import variable
from .ulimits import THREAD_SPACE, address_limit

MAX_THREADS = 1024

_setting = variable("OMP_NUM_THREADS")


def _affinity() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0


@functools.cache
def _cpu_count(_affinity_size: int) -> int:
    import joblib

    return int(joblib.cpu_count())


def _default_count() -> int:
    if not (setting := _setting()) or (setting == "1" and left_by_dask()):
        return _cpu_count(_affinity())
    first = setting.partition(",")[0].strip()
    limit = int(first) if first.isdecimal() and int(first) > 0 else sys.maxsize
    return 1 if limit == 1 else min(_cpu_count(_affinity()), limit)


def thread_count(threads: int | None = None) -> int:
    """``threads`` if given, else what affinity, container quota and ``OMP_NUM_THREADS`` allow.

    Under ``ulimit -v``, more than four threads may take only a quarter of the address space.
    """
    count = (
        _default_count() if threads is None else as_count(threads, "threads", maximum=MAX_THREADS)
    )
    if count > 4 and (helpers := address_limit() / (4 * THREAD_SPACE)) < count - 1:
        return max(1 + int(helpers), 4)
    return count


@functools.cache
def _plain(count: int) -> AbstractContextManager[int]:
    return nullcontext(count)


def team(threads: int | None = None, *, blas: bool = False) -> AbstractContextManager[int]:
    """Surrounds a call into the core, and gives the thread count to pass to it.

    The portable core multiplies through the BLAS from its own threads, and so does any core with
    ``blas``. The BLAS must then start no threads itself.
    """
    count = thread_count(threads)
    return blas_limit(1, count) if blas or _core.isa == "portable" else _plain(count)


def blas_team(threads: int | None) -> AbstractContextManager[int]:
    """Surrounds NumPy or SciPy work, which takes its threads from the BLAS."""
    count = thread_count(threads)
    return blas_limit(count, count)
