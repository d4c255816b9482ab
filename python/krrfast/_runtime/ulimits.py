"""The limits of ``ulimit -v`` and ``ulimit -d``, which count memory that is merely reserved."""

import functools
import math
import sys
from collections.abc import Callable

# The address space that a thread takes with glibc: a stack of 8 MiB, and a heap of 64 MiB.
THREAD_SPACE = 72 * 2**20

if sys.platform == "linux":
    import resource

    def _soft_limit(kind: int) -> float:
        soft = resource.getrlimit(kind)[0]
        return math.inf if soft == resource.RLIM_INFINITY else soft

    address_limit: Callable[[], float] = functools.partial(_soft_limit, resource.RLIMIT_AS)
    data_limit: Callable[[], float] = functools.partial(_soft_limit, resource.RLIMIT_DATA)

else:
    address_limit = data_limit = lambda: math.inf
