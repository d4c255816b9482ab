"""Large fits beside a dense solve, and the default model beside a yardstick or a limit in time."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jobs
import numpy as np
import tuned_scipy
from harness import OURS, Contender, Workload, size
from jobs import Case, synthetic

import krrfast as kf
from krrfast._runtime.memory import USABLE

from .lineups import SCIPY

IN_4_GIB = {"KRRFAST_MEMORY_GIB": str(4 * USABLE)}


def normal(n: int, features: int, lam: float = 1e-3) -> Case:
    return synthetic(size(n), features, sigmas=[np.sqrt(2 * features)], lams=[lam])


def formula(n: int, features: int, noise: float, kink: bool = False) -> Case:
    rng = np.random.default_rng([n, features])
    x = rng.uniform(-1, 1, (size(n) + size(5000), features))
    turns = x @ rng.normal(size=(features, 3)) * 2 / np.sqrt(features)
    y = np.sin(turns[:, 0]) * np.cos(turns[:, 1]) + 1 / (2 + turns[:, 2] ** 2)
    y += kink * np.abs(x[:, 0] - 0.2) + noise * rng.normal(size=len(x))
    return Case(x[: size(n)], y[: size(n)], x[size(n) :], y[size(n) :], [1.0], [1e-3])


def dense(c: Case) -> Any:
    """A given matrix is always factorised in float64."""
    return lambda: kf.solve_ridge(kf.kernel_matrix(c.X, sigma=c.sigma), c.y, c.lam)


def tuned(c: Case) -> Any:
    def run() -> Any:
        model = kf.KernelRidgeCV(metric="rmse").fit(c.X, c.y)
        error = float(np.sqrt(np.mean((model.predict(c.Z) - c.yz) ** 2)))
        found = {"test rmse": error, "error_": model.error_, "kernel": model.kernel_}
        return found | {"method": model.method_, "rank": model.rank_}

    return run


def command(c: Case) -> Any:
    """The same from a file, with the start of Python and the saving of the model."""
    folder = tempfile.TemporaryDirectory()
    header = " ".join([*(f"x{k}" for k in range(c.X.shape[1])), "y"])
    np.savetxt(Path(folder.name, "data.txt"), np.c_[c.X, c.y], header=header, comments="")

    def run() -> Any:
        data, model = Path(folder.name, "data.txt"), Path(folder.name, "model.krr")
        words = ["-m", "krrfast", "fit", data, "--target", "y", "--out", model]
        subprocess.run([sys.executable, *words], check=True, capture_output=True)
        return {"bytes": float(model.stat().st_size)}

    return run


def yardstick(name: str, job: Any) -> Contender:
    """It does another job, so its answer is not compared."""

    def prepare(c: Case) -> Any:
        call = job(c)
        return lambda: {"largest": float(np.abs(call()).max())}

    return Contender(name, prepare)


def eigh(c: Case) -> Any:
    K = kf.kernel_matrix(c.X, sigma=c.sigma)
    return lambda: np.linalg.eigh(K)[0]


OUR_FIT, TUNED = Contender(OURS, jobs.fit), Contender(OURS, tuned)
DENSE, COMMAND = Contender(f"{OURS}, dense", dense), Contender(f"{OURS}, command", command)
THEIR_FIT = Contender(SCIPY, tuned_scipy.fit)
# OpenBLAS's threaded dpotrf crashes on 20,000 rows.
ONE_THREAD = replace(THEIR_FIT, name=f"{SCIPY}, one thread", environment={"OMP_NUM_THREADS": "1"})
WORKLOADS = [
    *(
        Workload(f"reach/fit-10000x{d}", partial(normal, 10000, d), [OUR_FIT, DENSE, THEIR_FIT], 3)
        for d in (20, 100)
    ),
    Workload("reach/fit-20000x10", partial(normal, 20000, 10), [OUR_FIT, ONE_THREAD], 10),
    Workload("reach/fit-10000x10-small-lam", partial(normal, 10000, 10, 1e-7), [OUR_FIT, DENSE]),
    Workload("reach/tuned-300x6", partial(formula, 300, 6, 0), [TUNED, COMMAND]),
    *(
        Workload(
            f"reach/tuned-4000x{d}",
            partial(formula, 4000, d, 0),
            [TUNED, yardstick("eigh", eigh)],
            1 / 5,
        )
        for d in (4, 10)
    ),
    Workload(
        "reach/tuned-20000x10",
        partial(formula, 20000, 10, 0),
        [TUNED, yardstick("one dense fit", dense)],
        1 / 6,
    ),
    Workload("reach/tuned-20000x10-noisy", partial(formula, 20000, 10, 0.05), [TUNED]),
    *(
        Workload(
            f"reach/tuned-{name}",
            partial(formula, *shape),
            [replace(one, environment=IN_4_GIB) for one in contenders],
        )
        for name, shape, contenders in (
            ("200000x1-noisy", (200_000, 1, 0.1), [TUNED]),
            ("200000x2-noisy", (200_000, 2, 0.1), [TUNED, COMMAND]),
            ("200000x2-noisy-kink", (200_000, 2, 0.1, True), [TUNED]),
            ("100000x10-noisy", (100_000, 10, 0.1), [TUNED]),
        )
    ),
    Workload(
        "reach/low-rank-predict",
        lambda: synthetic(size(100_000), 2, m=size(100_000), cube=True, sigmas=[1.0], lams=[1e-3]),
        [Contender(OURS, jobs.predict), yardstick("the fit", jobs.fit)],
        1,
    ),
]
