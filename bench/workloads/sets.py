"""Sums over atoms: 4,000 molecules of QM7 with FCHL19 features, against kernelforge."""

from functools import cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import problems
import tuned_scipy
from harness import OURS, Contender, UnavailableError, Workload, size

import krrfast as kf

from .lineups import OLD_BLAS

SIGMA, SIGMAS, LAMS = 2.0, np.geomspace(0.7, 9, 8), np.logspace(-7, -1, 12)


class Molecules(NamedTuple):
    X: kf.Sets
    y: Any  # less a constant for each atom, since the peer fits none


@cache
def qm7() -> Molecules:
    if not find_spec("kernelforge"):
        raise UnavailableError("kernelforge, which gives the features, is not installed")
    example, folder = problems.qm7_example()
    molecules, y = (part[: size(4000)] for part in example["load"](folder))
    X = example["fchl19"](molecules)
    counts = np.add.reduceat(1.0 * (X.kinds[:, None] == np.unique(X.kinds)), X.starts[:-1])
    return Molecules(X, y - counts @ np.linalg.lstsq(counts, y)[0])


def kernel(m: Molecules) -> Any:
    return lambda: kf.kernel_matrix(m.X, sigma=SIGMA)[::40].copy()


def sweep(m: Molecules) -> Any:
    return lambda: kf.sweep(m.X, m.y, SIGMAS, LAMS, cv="loo").error


def kernelforge_matrix(X: kf.Sets) -> Any:
    """A function of σ. The peer takes arrays that are padded to the largest molecule."""
    from kernelforge.local_kernels import kernel_gaussian_symm

    present = np.arange(X.sizes.max()) < X.sizes[:, None]
    rows, charges = np.zeros((*present.shape, X.shape[1])), np.zeros(present.shape, np.int32)
    rows[present], charges[present] = X.members, X.kinds
    return partial(kernel_gaussian_symm, rows, charges, X.sizes.astype(np.int32))


def kernelforge_kernel(m: Molecules) -> Any:
    matrix = kernelforge_matrix(m.X)
    return lambda: matrix(SIGMA)[::40].copy()


def kernelforge_sweep(m: Molecules) -> Any:
    matrix = kernelforge_matrix(m.X)

    def errors(sigma: float) -> Any:
        alpha, diagonals = tuned_scipy.coefficients(matrix(sigma), m.y[:, None], LAMS, True, True)
        return np.mean((alpha[:, :, 0] / diagonals) ** 2, axis=0)

    return lambda: [errors(sigma) for sigma in SIGMAS]


PEER = {"needs": "kernelforge", "environment": OLD_BLAS}
WORKLOADS = [
    Workload(
        "floor/sets-kernel",
        qm7,
        [
            Contender(OURS, kernel),
            Contender("kernelforge", kernelforge_kernel, tolerance=1e-9, **PEER),
        ],
        floor=2.5,
    ),
    Workload(
        "floor/sets-sweep",
        qm7,
        [
            Contender(OURS, sweep),
            Contender("kernelforge and eigh", kernelforge_sweep, slow=True, **PEER),
        ],
        floor=6,
    ),
]
