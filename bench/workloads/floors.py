"""The headline regression workloads, each with the ratio that it must reach."""

from dataclasses import replace
from functools import partial
from typing import Any

import jobs
import numpy as np
import tuned_scipy
from harness import OURS, Contender, Workload, size
from jobs import Case, synthetic

import krrfast as kf

from .lineups import BASELINES, SCIPY, SEARCHES, lineup


def box(sigmas: Any, lams: Any) -> Case:
    train, test = kf.datasets.box(size(100)), kf.datasets.box(size(1000), seed=1)
    return Case(train.X, train.y, test.X, test.y, sigmas, lams)


def plain_box() -> Case:
    return box(np.logspace(-2, 2, 40), np.logspace(-9, -1, 20))


def extended_box() -> Case:
    return box(np.logspace(-3, 7, 40), [1e-16, 3.2e-14, 1e-10, 1e-6])


def twenty_features(n: int = 4000, m: int = 1) -> Case:
    return synthetic(size(n), 20, m=size(m), sigmas=[6.0], lams=[1e-3])


def thirty_features(cv: Any) -> Case:
    return synthetic(
        size(2500), 30, sigmas=np.geomspace(2, 30, 6), lams=np.logspace(-8, 0, 20), cv=cv
    )


def square() -> Case:
    return synthetic(
        size(4000),
        2,
        cube=True,
        sigmas=np.geomspace(0.3, 10, 3),
        lams=np.logspace(-8, 0, 20),
        cv="loo",
    )


# A Cholesky factorisation breaks down in many of these cells, and eigh gives them wrong.
INACCURATE_SCIPY = Contender(SCIPY, partial(tuned_scipy.sweep, always_eigh=True), tolerance=np.inf)

WORKLOADS = [
    Workload("floor/box", plain_box, lineup("sweep", twin=True) + SEARCHES, floor=7),
    Workload(
        "floor/fit", twenty_features, lineup("fit", twin=True), floor=3, operations=4000**3 / 3
    ),
    Workload(
        "floor/extended",
        extended_box,
        [Contender(OURS, jobs.sweep), INACCURATE_SCIPY, replace(BASELINES, tolerance=np.inf)],
        floor=2,
    ),
    Workload(
        "floor/kfold",
        partial(thirty_features, 5),
        lineup("sweep", twin=True) + SEARCHES,
        floor=4,
        operations=30 * 4 / 3 * 2000**3,
    ),
    Workload(
        "floor/loo",
        partial(thirty_features, "loo"),
        lineup("sweep", twin=True),
        floor=2,
        operations=6 * (8 / 3 * 2500**3 + 20 * 48 * 2500**2),
    ),
    Workload("floor/lowrank", square, lineup("sweep"), floor=50),
    Workload(
        "floor/laplacian",
        lambda: synthetic(size(4000), 276, kernel="laplacian", sigmas=[300.0]),
        lineup("kernel", "laplacian"),
        floor=4,
    ),
    Workload(
        "floor/predict", partial(twenty_features, m=20000), lineup("predict", twin=True), floor=5
    ),
    Workload("floor/small-fit", partial(twenty_features, 100), lineup("fit"), floor=5, calls=500),
    Workload("floor/small-predict", twenty_features, lineup("predict"), floor=5, calls=500),
]
