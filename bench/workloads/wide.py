"""Every public call, across sizes, features, widths and numbers of λ. The goal is 2× on each."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import OURS, Contender, UnavailableError, Workload, size
from jobs import Case, synthetic

from .lineups import SCIPY, lineup

ROOT = Path(__file__).parents[2]


def case(
    n: int, d: int, widths: Any = (1.0,), n_lams: int = 1, m: int = 100, **fields: Any
) -> Case:
    """``widths`` are σ in units of the typical distance."""
    unit = 1.1 * d if fields.get("kernel") == "laplacian" else np.sqrt(2 * d)
    lams = np.logspace(-6, 0, n_lams) if n_lams > 1 else [1e-3]
    return synthetic(size(n), d, m=size(m), sigmas=unit * np.array(widths), lams=lams, **fields)


def entry(name: str, job: str, n: int, d: int, calls: int = 1, **fields: Any) -> Workload:
    plain = not (fields.get("outputs") or fields.get("weighted"))
    contenders = lineup(job, fields.get("kernel", "gaussian"), plain=plain)
    return Workload(
        f"wide/{job}-{name}", partial(case, n, d, **fields), contenders, floor=2, calls=calls
    )


def learning_case(n_lams: int) -> Case:
    whole = case(3200, 20, (0.5, 1, 2), n_lams, m=1000)
    return replace(whole, sizes=[len(whole.X) // 2**k for k in range(5)])


def qm7(**fields: Any) -> Case:
    folder = ROOT.parent / "shared/data/qm7"
    if not folder.exists():
        raise UnavailableError("QM7 is not in ../shared/data")
    sys.path.insert(0, str(ROOT / "examples"))
    from qm7 import load_split

    X, y, Z, yz = load_split(folder)
    return Case(
        X[: size(4000)],
        y[: size(4000)],
        Z[: size(3101)],
        yz[: size(3101)],
        kernel="laplacian",
        **fields,
    )


def importing(statement: str) -> Any:
    return lambda _: (
        lambda: subprocess.run([sys.executable, "-c", statement], check=True).returncode + 1
    )


THREE = (0.5, 1, 2)
CURVES = lineup("sweep", plain=False)
WORKLOADS = [
    *(
        entry(kernel, "kernel", 3000, 50, kernel=kernel)
        for kernel in ("gaussian", "laplacian", "exponential", "matern32", "matern52", "cauchy")
    ),
    entry("n10", "kernel", 10, 3, calls=1000),
    entry("d1", "kernel", 3000, 1),
    entry("d2000", "kernel", 2000, 2000),
    entry("n3000", "solve", 3000, 20),
    entry("n200", "solve", 200, 20, calls=200),
    entry("d1", "fit", 4000, 1),
    entry("d2000", "fit", 2000, 2000),
    entry("narrow", "fit", 3000, 3, widths=[0.01]),
    entry("broad", "fit", 3000, 20, widths=[100]),
    entry("matern52", "fit", 3000, 20, kernel="matern52"),
    entry("weights", "fit", 3000, 20, weighted=True),
    entry("500-outputs", "fit", 2000, 20, outputs=500),
    entry("d1", "predict", 2000, 1, m=20000),
    entry("d2000", "predict", 2000, 2000, m=2000),
    entry("one-d2000", "predict", 2000, 2000, m=1, calls=100),
    entry("500-outputs", "predict", 2000, 20, m=5000, outputs=500),
    entry("n2000", "deviation", 2000, 20, m=2000),
    entry("d20", "gradient", 2000, 20, m=5000),
    entry("d500", "gradient", 1000, 500, m=2000),
    entry("n10", "sweep", 10, 1, widths=np.logspace(-1, 1, 20), n_lams=20, cv="loo", calls=50),
    entry("n100", "sweep", 100, 5, widths=np.logspace(-1, 1, 20), n_lams=20, cv=5, calls=5),
    entry("1-lam", "sweep", 2000, 20, widths=THREE, cv=5),
    entry("5-lams", "sweep", 2000, 20, widths=THREE, n_lams=5, cv=5),
    entry("100-lams", "sweep", 2000, 20, widths=THREE, n_lams=100, cv=5),
    entry("loo-1-lam", "sweep", 2000, 20, widths=THREE, cv="loo"),
    entry("loo-100-lams", "sweep", 2000, 20, widths=THREE, n_lams=100, cv="loo"),
    entry("loo-d3", "sweep", 3000, 3, widths=THREE, n_lams=20, cv="loo"),
    entry("narrow", "sweep", 2000, 3, widths=[0.003, 0.01, 0.03], n_lams=20, cv=5),
    entry("d2000", "sweep", 1000, 2000, widths=THREE, n_lams=20, m=2000),
    entry("weights", "sweep", 1500, 20, widths=THREE, n_lams=20, cv=5, weighted=True),
    entry("100-outputs", "sweep", 1500, 20, widths=THREE, n_lams=20, cv=5, outputs=100),
    entry("n8000", "sweep", 8000, 20, n_lams=20, m=2000),
    entry("n300", "automatic", 300, 5),
    entry("n1500", "automatic", 1500, 10),
    Workload("wide/learning-curve-1-lam", partial(learning_case, 1), CURVES, floor=2),
    Workload("wide/learning-curve-20-lams", partial(learning_case, 20), CURVES, floor=2),
    Workload(
        "wide/qm7-fit",
        partial(qm7, sigmas=[4000], lams=[1e-10]),
        lineup("fit", "laplacian"),
        floor=2,
    ),
    Workload(
        "wide/qm7-sweep",
        partial(qm7, sigmas=[2e3, 4e3, 8e3], lams=np.logspace(-10, -2, 9)),
        lineup("sweep", "laplacian"),
        floor=2,
    ),
    Workload(
        "wide/import",
        lambda: None,
        [
            Contender(OURS, importing("import krrfast")),
            Contender(SCIPY, importing("import scipy.linalg")),
            Contender("scikit-learn", importing("import sklearn.kernel_ridge")),
        ],
        floor=2,
    ),
]
