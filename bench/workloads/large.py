"""Fits larger than memory, the Nyström approximation, and the cost of a Dask task."""

import atexit
from functools import partial
from typing import Any

import jobs
import numpy as np
import peers
from harness import OURS, Contender, Workload, size
from jobs import Case, synthetic

import krrfast as kf

TASKS = 8


def exact_fit(c: Case) -> Any:
    def run() -> Any:
        model = kf.KernelRidge(sigma=c.sigmas and c.sigma, lam=c.lam).fit(c.X, c.y)
        error = np.sqrt(np.mean((model.predict(c.Z) - c.yz) ** 2))
        return {"method": model.method_, "iterations": model.iterations_, "test rmse": float(error)}

    return run


def in_square(n: int) -> Case:
    return synthetic(size(n), 2, cube=True, sigmas=[1.0], lams=[1e-3])


def nystroem(n: int, features: int, rank: int, peer_rank: int) -> Case:
    """The two ranks give the same test error to 1%."""
    sigma = np.sqrt(2 * features)
    return synthetic(
        size(n),
        features,
        m=size(5000),
        sigmas=[sigma],
        lams=[1e-3],
        options={"rank": size(rank)},
        peer_rank=size(peer_rank),
    )


def trivial_sweep() -> Case:
    """So little work that it is split into TASKS tasks whose time is all overhead."""
    return synthetic(20, 2, sigmas=np.geomspace(0.5, 2, TASKS), lams=[0.1], cv="loo")


def on_dask(c: Case) -> Any:
    from distributed import Client

    client = Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    atexit.register(client.close)
    return jobs.sweep(c, executor=client)


NYSTROEM = [
    Contender(OURS, jobs.fit_and_score),
    # The answers are test errors.
    Contender("scikit-learn", peers.sklearn_nystroem, tolerance=0.01, needs_full_size=True),
]
WORKLOADS = [
    Workload(
        "large/100000-in-10d",
        lambda: synthetic(size(100_000), 10, lams=[1e-3]),
        [Contender(OURS, exact_fit, slow=True)],
    ),
    Workload("large/100000-in-2d", partial(in_square, 100_000), [Contender(OURS, exact_fit)]),
    Workload("large/1000000-in-2d", partial(in_square, 1_000_000), [Contender(OURS, exact_fit)]),
    Workload("large/rank-1000", partial(nystroem, 50_000, 10, 1000, 1000), NYSTROEM, floor=2),
    Workload("large/rank-200", partial(nystroem, 100_000, 4, 220, 200), NYSTROEM, floor=2),
    Workload(
        f"large/{TASKS}-dask-tasks",
        trivial_sweep,
        [
            Contender(OURS, jobs.sweep),
            Contender(
                f"{OURS}, Dask", on_dask, "distributed", {"DASK_LOGGING__DISTRIBUTED": "error"}
            ),
        ],
        calls=10,
    ),
]
