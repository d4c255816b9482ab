"""One fermion in a sin² well: Figures 17, 18 and 19."""

from functools import cache

import numpy as np
from scipy.integrate import simpson

from .. import datasets
from .._base.checks import Floats
from .._problem.regions import regions
from .._search.api import sweep
from . import _claims
from ._section import Claim, Section, number
from ._study import Study, decades

DEPTHS = np.linspace(0, 100, 500)
SIZES = (3, 5, 9, 17, 33, 65)
LAMS = np.array([1e-14, 1e-10, 1e-6, 1e-2, 1, 100])


@cache
def study() -> Study:
    test = datasets.well(len(DEPTHS))
    weights = simpson(np.eye(len(DEPTHS)), x=DEPTHS)

    def error(size: int, sigmas: Floats, lams: Floats) -> Floats:
        data = datasets.well(size)
        scan = sweep(data.X, data.y, sigmas, lams, test=(test.X, test.y, weights), progress=False)
        integral: Floats = scan.error * weights.sum()
        return integral

    return Study(
        name="well",
        symbol="ΔT",
        label=r"$\Delta T$ (hartree$^3$)",
        sigma_unit=" (bohr$^{-1/2}$)",
        size=33,
        benchmark=float(weights @ test.y**2),
        sigmas=decades(-4, 9, 20),
        error=error,
        regions=lambda size: regions(datasets.well(size).X),
    )


def compute() -> Section:
    well = study()
    figure_17, by_size = well.by_size(17, SIZES, 1e-6)
    by_lam = well.error(well.size, well.sigmas, LAMS)
    lams = decades(-14, 4, 2)
    sigmas = np.union1d(decades(-2, 2, 60), decades(2, 6, 2))
    scan = well.error(well.size, sigmas, lams)
    log_benchmark, spacing = np.log10(well.benchmark), well.regions(well.size).sigma_s
    return Section(
        "One fermion in a well",
        "The kinetic energy T is learned from the density, for the potential −D sin²(πx) with D "
        "from 0 to 100 hartree. The error ΔT is the squared residual integrated over D.",
        [
            _weizsaecker_claim(),
            Claim(
                "log ΔT₀, the error of predicting zero",
                "3.7",
                f"{log_benchmark:.3f}",
                round(log_benchmark, 1) == 3.7,
            ),
            _claims.benchmark(well),
            Claim(
                f"σₛ with {well.size} points", "0.019", number(spacing), round(spacing, 3) == 0.019
            ),
            _claims.boundary(well, -0.8, "The paper calls its own figure a rough estimate."),
            _claims.widening(well, SIZES, by_size),
            _claims.splitting(well, LAMS, by_lam),
            _claims.proportional(well, lams, scan.min(axis=0)),
            _claims.plateaus(well, LAMS[0], by_lam[:, 0]),
        ],
        [
            figure_17,
            well.by_lam(18, LAMS, by_lam),
            well.best_by_lam(19, lams, sigmas[scan.argmin(axis=0)], scan.min(axis=0)),
            well.landscape(decades(-3, 8, 8), decades(-20, 2, 3)),
        ],
    )


def _weizsaecker_claim() -> Claim:
    data = datasets.well(33)
    # n′² / 8n is half the squared slope of √n, which a sine series gives without dividing by zero.
    waves = np.pi * np.arange(1, 100)
    amplitudes = np.sqrt(data.densities) @ np.sin(np.outer(data.grid, waves)) * 2 * data.grid[1]
    difference = np.abs(amplitudes**2 @ waves**2 / 4 - data.y).max()
    return Claim(
        "For one fermion, T is the von Weizsäcker functional",
        "exactly",
        f"within {number(difference, 1)} hartree",
        bool(difference < 1e-5),
        "The largest difference over the training set, on 500 grid points.",
    )
