"""Tells the ``OMP_NUM_THREADS=1`` that Dask leaves behind from one that the user has set.

To start a worker, Dask's nanny adds ``MALLOC_TRIM_THRESHOLD_``, ``OMP_NUM_THREADS`` and
``PYTHONHASHSEED`` to the environment of its own process, in that order, and never removes them.
For a local cluster that process is the client. Variables that exist keep their value and place.
"""

import functools
import os
import sys

_BEFORE, _THREADS, _AFTER = b"MALLOC_TRIM_THRESHOLD_", b"OMP_NUM_THREADS", b"PYTHONHASHSEED"


class _Seen(bytes):
    """A value that was traced to Dask. Setting the variable again, even to the same, ends that."""

    def __bytes__(self) -> bytes:
        return self  # os.environb would hand out a plain copy.


@functools.cache
def _names_at_start() -> frozenset[bytes]:
    import psutil

    try:
        return frozenset(map(os.fsencode, psutil.Process().environ()))
    except psutil.Error:
        return frozenset(os.environb)


def left_by_dask() -> bool:
    """For a variable that is 1. In a worker, which was started with it, it is meant to hold."""
    if "distributed.nanny" not in sys.modules or not os.supports_bytes_environ:
        return False
    environment = os.environb
    if isinstance(environment.get(_THREADS), _Seen):
        return True
    if isinstance(environment.get(_BEFORE, _Seen()), _Seen) or _THREADS in _names_at_start():
        return False
    if sys.modules["multiprocessing"].parent_process():  # A title may hide what it started with.
        return False
    order = [name for name in environment if name in (_BEFORE, _THREADS, _AFTER)]
    added = [name for name in order if name not in _names_at_start()]
    if len(added) < 2 or added != [name for name in (_BEFORE, _THREADS, _AFTER) if name in added]:
        return False
    for name in (_BEFORE, _THREADS):
        environment[name] = _Seen(environment[name])
    return True
