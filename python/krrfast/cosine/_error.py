"""Δf over whole grids."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import Floats, as_grid
from .._runtime.memory import require_memory
from .._runtime.progress import Progress, progress_bar
from .._runtime.threads import team
from ._closed_form import closed_form, working_bits
from ._grid import as_size

# Points squared times bits: a second or two of the closed form.
_LARGEST_FALLBACK = 5e7
# Cells times points in one call of the core: about a second.
_STEP = 2e6


def error(
    n_train: int,
    sigmas: ArrayLike,
    lams: ArrayLike,
    *,
    threads: int | None = None,
    progress: Progress = "auto",
) -> Floats:
    """Δf indexed [sigma, lam], within 1% of the exact value however small that is.

    The few cells beyond double-double arithmetic, such as λ = 0 with a wide kernel, come from
    `closed_form`. A cell is NaN only if that too would take more than a second or two.
    """
    n = as_size(n_train)
    sigmas, lams = as_grid(sigmas, "sigmas"), as_grid(lams, "lams", allow_zero=True)
    with team(threads) as count, progress_bar(progress, "cosine") as (plan, advance):
        require_memory(16 * len(sigmas) * len(lams) + 200 * count * n**1.5, "the cosine's error")
        step = max(int(_STEP / (n * len(lams))), 2 * count)
        plan(len(sigmas))
        parts = []
        for start in range(0, len(sigmas), step):
            parts.append(_core.cosine_error(n, sigmas[start : start + step], lams, count))
            advance(len(parts[-1]))
        result = np.concatenate(parts)

        beyond = np.argwhere(np.isnan(result))
        plan(len(beyond))
        for i, j in beyond:
            if n * n * working_bits(n, sigmas[i], lams[j]) <= _LARGEST_FALLBACK:
                result[i, j] = closed_form(n, sigmas[i], lams[j], digits=6)
            advance(1)
    return result
