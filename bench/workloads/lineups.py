"""Who competes in each job."""

from functools import partial
from typing import Any

import jobs
import peers
import tuned_scipy
from harness import OURS, Contender

from krrfast import _cpu

# qmllib and kernelforge bundle an OpenBLAS too old to recognise recent processors.
OLD_BLAS = {"OPENBLAS_CORETYPE": {"avx512": "SkylakeX", "avx2": "Haswell"}.get(_cpu.isas[-1], "")}
SCIPY = "tuned SciPy"
BASELINES = Contender("baselines.py", peers.shared_sweep)


def lineup(
    job: str, kernel: str = "gaussian", *, plain: bool = True, twin: bool = False
) -> list[Contender]:
    """Ours and every peer that offers the job. ``plain`` means one output and no weights."""
    contenders = [Contender(OURS, getattr(jobs, job)), Contender(SCIPY, getattr(tuned_scipy, job))]
    offered: dict[str, Any] = {
        "scikit-learn": kernel in ("gaussian", "laplacian"),
        "qmllib": plain and kernel in ("gaussian", "laplacian"),
        "kernelforge": plain and kernel == "gaussian",
    }
    for name, offers in offered.items():
        module = "sklearn" if name == "scikit-learn" else name
        if offers and (prepare := getattr(peers, f"{module}_{job}", None)):
            contenders.append(
                Contender(name, prepare, module, {} if module == "sklearn" else OLD_BLAS)
            )
    if job == "sweep" and plain and kernel == "gaussian":
        contenders.append(BASELINES)
    if twin:
        contenders.append(Contender(f"{OURS}, NumPy", partial(getattr(jobs, job), backend="numpy")))
    return contenders


SEARCHES = [
    Contender("himalaya", peers.himalaya_sweep, "himalaya", slow=True, tolerance=0.05),
    Contender("GridSearchCV", peers.grid_search, slow=True, tolerance=0.05),
]
