"""krrfast against itself: instruction sets, threads and precisions. And time against n."""

from dataclasses import replace
from functools import partial
from typing import Any

import jobs
import numpy as np
from harness import OURS, Contender, Workload, size

from krrfast import _core, _cpu

from .floors import extended_box, plain_box, twenty_features
from .lineups import lineup

SCALING_SIZES = (10, 30, 100, 300, 1000, 3000)


def variants(job: Any) -> list[Contender]:
    settings = {isa: {"KRRFAST_ISA": isa} for isa in _cpu.isas if isa != _core.isa}
    settings["one thread"] = {"OMP_NUM_THREADS": "1"}
    return [Contender(OURS, job)] + [
        Contender(f"{OURS}, {k}", job, environment=v) for k, v in settings.items()
    ]


def matrix_product(n: int) -> Any:
    a = np.random.default_rng(0).normal(size=(2, n, n))
    return lambda: (a[0] @ a[1])[0, 0]


def wide_fit(lam: float) -> jobs.Case:
    return replace(twenty_features(), sigmas=[3000.0], lams=[lam])


WORKLOADS = [
    Workload(
        "build/dgemm",
        lambda: size(4000),
        [Contender("NumPy", matrix_product)],
        operations=2 * 4000**3,
    ),
    Workload("build/box", plain_box, variants(jobs.sweep)),
    Workload("build/fit", twenty_features, variants(jobs.fit)),
    Workload("build/extended", extended_box, variants(jobs.sweep)),
    Workload(
        "build/precision",
        twenty_features,
        [
            Contender(OURS, jobs.fit),
            Contender(
                f"{OURS}, double-double", lambda _: jobs.fit(wide_fit(1e-20)), tolerance=np.inf
            ),
        ],
    ),
    *(
        Workload(
            f"scaling/{n}",
            partial(twenty_features, n),
            lineup("fit", twin=True),
            calls=max(1, 30000 // n**2 * 10),
        )
        for n in SCALING_SIZES
    ),
]
