"""SciPy's BLAS: handing it to the core, and limiting its threads."""

import ctypes
import functools
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from .. import _core


class ThreadSetting(NamedTuple):
    """The C functions of a thread count that a library keeps for each calling thread."""

    get: Any
    set: Any


def _thread_setting(library: Any) -> ThreadSetting | None:
    """None if the library has one count for the whole process."""
    if library.internal_api == "mkl":
        names = ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads_Local")
    elif library.internal_api == "openblas" and library.threading_layer == "openmp":
        names = ("omp_get_max_threads", "omp_set_num_threads")
    else:
        return None
    functions = [getattr(library.dynlib, name, None) for name in names]
    return ThreadSetting(*functions) if all(functions) else None


@functools.cache
def _libraries() -> tuple[list[Any], list[ThreadSetting]]:
    """The loaded libraries whose count is the process's, and the settings of the others."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    loaded = ThreadpoolController().select(user_api="blas").lib_controllers
    settings = [_thread_setting(library) for library in loaded]
    shared = [library for library, own in zip(loaded, settings, strict=True) if not own]
    return shared, [own for own in settings if own]


@functools.cache
def attach_blas() -> bool:
    """Hands SciPy's dgemm to the core. Without one that it can call, the core multiplies itself."""
    from scipy.linalg import cython_blas

    dgemm = cython_blas.__pyx_capi__["dgemm"]
    # A capsule's name is its C signature. Builds with 64-bit integers have another.
    usable = "(char *, char *, int *, int *, int *," in repr(dgemm)
    if usable:
        settings = [(_address(own.get), _address(own.set)) for own in _libraries()[1]]
        _core.attach_blas(dgemm, settings)
    return usable


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _set_shared(library: Any, count: int) -> None:
    if library.get_num_threads() == count:
        return
    # threadpoolctl ignores all threads but the one that first set OpenBLAS's count, until told.
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


class _SharedLimit:
    """The least limit of the calls under way. The last call restores what the first found."""

    def __init__(self) -> None:
        self._found: list[int] | None = None
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._limits: dict[object, int] = {}

    def change(self, call: object, limit: int | None) -> None:
        libraries = _libraries()[0]
        with self._lock:
            if self._found is None:
                self._found = [library.get_num_threads() for library in libraries]
            if limit:
                self._limits[call] = limit
            else:
                self._limits.pop(call, None)
            for library, found in zip(libraries, self._found, strict=True):
                _set_shared(library, min(self._limits.values(), default=found))
            if not self._limits:
                self._found = None


_shared = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.reset)


@contextmanager
def blas_limit(limit: int, result: int) -> Iterator[int]:
    """Inside, a BLAS call from this thread uses at most ``limit`` threads. Gives ``result``."""
    attach_blas()
    with ExitStack() as stack:
        stack.callback(_shared.change, stack, None)
        _shared.change(stack, limit)
        for own in _libraries()[1]:
            stack.callback(own.set, own.get())
            own.set(limit)
        yield result
