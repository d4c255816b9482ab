"""How many threads a call may use."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

from .. import _core
from .._base.checks import as_count

MAX_THREADS = 1024


def _affinity() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0


@functools.cache
def _cpu_count(_affinity_size: int) -> int:
    import joblib

    return int(joblib.cpu_count())


def thread_count(threads: int | None = None) -> int:
    """``threads`` if given, else what affinity, container quota and ``OMP_NUM_THREADS`` allow."""
    if threads is not None:
        return as_count(threads, "threads", maximum=MAX_THREADS)
    count = _cpu_count(_affinity())
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(count, int(limit)) if limit.isdecimal() and int(limit) > 0 else count


@functools.cache
def attach_blas() -> bool:
    """Hands SciPy's dgemm to the core. Without one that it can call, the core multiplies itself."""
    from scipy.linalg import cython_blas

    dgemm = cython_blas.__pyx_capi__["dgemm"]
    # A capsule's name is its C signature. Builds with 64-bit integers have another.
    usable = "(char *, char *, int *, int *, int *," in repr(dgemm)
    if usable:
        _core.attach_blas(dgemm)
    return usable


class _BlasLimit:
    """Limits the BLAS's threads, and restores them afterwards.

    OpenBLAS has one setting for the process, so overlapping callers would restore each other's
    limits. Only a caller that finds nobody else inside changes it.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    @functools.cached_property
    def _controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        attach_blas()
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def __call__(self, blas_threads: int, result: int) -> Iterator[int]:
        controller = self._controller
        with ExitStack() as stack:
            if self._lock.acquire(blocking=False):
                stack.callback(self._lock.release)
                stack.enter_context(controller.limit(limits=blas_threads))
            yield result


_blas_limit = _BlasLimit()


def team(threads: int | None = None, *, blas: bool = False) -> AbstractContextManager[int]:
    """Surrounds a call into the core, and gives the thread count to pass to it.

    The portable core multiplies through the BLAS from its own threads, and so does any core with
    ``blas``. The BLAS must then start no threads itself.
    """
    count = thread_count(threads)
    return _blas_limit(1, count) if blas or _core.isa == "portable" else nullcontext(count)


def blas_team(threads: int | None) -> AbstractContextManager[int]:
    """Surrounds NumPy or SciPy work, which takes its threads from the BLAS."""
    count = thread_count(threads)
    return _blas_limit(count, count)
