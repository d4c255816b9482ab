"""What the array back end needs beyond the array API standard, for each array library."""

import functools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol, TypeAlias

import numpy as np

from .._base.checks import Floats
from .._runtime.memory import require_memory
from .._runtime.threads import blas_team

Array: TypeAlias = Any  # of whichever library the shim stands for


class Shim(Protocol):
    xp: Any
    choleskys_per_eigh: int  # how many factorisations take as long as one eigendecomposition
    tile: int  # entries of a test kernel that are formed at once

    def session(self, threads: int | None, n: int, matrices: int) -> AbstractContextManager[object]:
        """Surrounds work that holds that many n × n matrices, and refuses it if they do not fit."""

    def to_host(self, array: Array) -> Floats: ...

    def distances(self, a: Array, b: Array, power: int) -> Array:
        """Σ |a_ik − b_jk|^power, from the differences themselves."""

    def cholesky(self, matrix: Array, shift: float) -> Array | None:
        """The lower factor of matrix + shift I, or None if that is not positive definite."""

    def solve_triangular(self, factor: Array, rhs: Array, transposed: bool) -> Array: ...


class NumpyShim:
    xp: Any = np
    choleskys_per_eigh = 16
    tile = 2**22

    def __init__(self) -> None:
        import scipy.linalg
        import scipy.spatial.distance

        self._linalg, self._cdist = scipy.linalg, scipy.spatial.distance.cdist

    @contextmanager
    def session(self, threads: int | None, n: int, matrices: int) -> Iterator[None]:
        require_memory(8.0 * matrices * n * n, f"backend='numpy' on {n} points")
        # OpenBLAS's threaded dpotrf crashes on larger matrices. Failed cells are NaN by design.
        with blas_team(threads if n < 15000 else 1), np.errstate(all="ignore"):
            yield

    def to_host(self, array: Array) -> Floats:
        return np.ascontiguousarray(array)

    def distances(self, a: Array, b: Array, power: int) -> Array:
        return self._cdist(a, b, "cityblock" if power == 1 else "sqeuclidean")

    def cholesky(self, matrix: Array, shift: float) -> Array | None:
        shifted = np.array(matrix.T, order="F")
        shifted[np.diag_indices_from(shifted)] += shift
        factor, info = self._linalg.lapack.dpotrf(shifted, lower=True, overwrite_a=True)
        return None if info else factor

    def solve_triangular(self, factor: Array, rhs: Array, transposed: bool) -> Array:
        return self._linalg.solve_triangular(
            factor, rhs, lower=True, trans=int(transposed), check_finite=False
        )


@functools.cache
def shim_for(backend: str) -> Shim:
    return {"numpy": NumpyShim}[backend]()
