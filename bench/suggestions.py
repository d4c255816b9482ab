"""Data sets grown by `suggest`, beside those grown at random.

Usage: python bench/suggestions.py [seeds]
"""

import sys
from functools import partial

import numpy as np
import problems
from accuracy import rmse
from harness import UnavailableError

import krrfast as kf

# For each problem, how to make its pool, and the size of the first batch and the three others.
POOLS = {
    f.__name__: (partial(problems.formula, f, 1500), 25)
    for f in (
        problems.borehole,
        problems.piston,
        problems.friedman,
        problems.ishigami,
        problems.triatomic,
        problems.peaks,
    )
} | {
    "ethanol": (partial(problems.ethanol, 700), 50),
    "qm7": (partial(problems.qm7, 1500), 75),
}


def gain(data: problems.Split, batch: int) -> float:
    """The test error with suggested rows over that with as many random ones."""
    rows = np.arange(batch)
    for _ in range(3):
        rest = np.setdiff1d(np.arange(len(data.X)), rows)
        model = kf.KernelRidgeCV().fit(data.X[rows], data.y[rows])
        rows = np.r_[rows, rest[model.suggest(data.X[rest], batch)]]
    suggested, random = (
        rmse(kf.KernelRidgeCV().fit(data.X[chosen], data.y[chosen]), data)
        for chosen in (rows, np.arange(len(rows)))
    )
    return suggested / random


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 6)
    print("| problem | rows | error over that of random rows | seeds won |\n|---|---|---|---|")
    for name, (make, batch) in POOLS.items():
        try:
            gains = np.array([gain(make(seed), batch) for seed in seeds])
        except UnavailableError:
            continue
        mean, won = np.exp(np.log(gains).mean()), np.sum(gains < 1)
        print(f"| {name} | {4 * batch} | {mean:.2f} | {won} of {len(seeds)} |", flush=True)
