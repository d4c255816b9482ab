"""An intercept for labels that settle to a constant away from a few bumps.

A narrow Gaussian kernel fits such bumps far better than it fits a constant. The likelihood's
intercept takes a share of the bumps for part of the constant, and leaves the kernel to make up for
it. Held-out errors find the true level, and they are linear in it.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from .._base.checks import Floats
from .evidence import Evidence, Trial
from .valley import descend

# Above this log scale the kernel fits a constant as well as anything else.
WIDEST = 0.75
# The step in the log scale, and how often it is halved. The error dips sharply at the bumps' width.
STEP, HALVINGS = 0.12, 3
# The share of the ordinary intercept's error below which the search goes on.
PROMISING = 0.85


def find_baseline(evidence: Evidence, tied: Trial, best: Trial, rows: int) -> Trial | None:
    """A model with a fixed intercept, if that is clearly better than ``best`` on so many rows.

    Its scales follow the features' ranges, which a sample of a box shows more exactly than it does
    their deviations.
    """
    if tied.kernel != "gaussian" or tied.log_scales.mean() > WIDEST:
        return None
    tied = replace(tied, rows=rows, log_lam=min(tied.log_lam, best.log_lam))
    shape = -np.log(evidence.deviations(tied))
    shape += np.mean(tied.log_scales - shape)

    @cache
    def at(shift: float) -> tuple[float, Floats]:
        return evidence.levelled(replace(tied, log_scales=shape + shift))

    shift = STEP * descend(lambda k: at(STEP * k)[0], 0, 1)
    ordinary = evidence.error(replace(best, rows=rows))
    for step in STEP / 2 ** np.arange(1, HALVINGS + 1):
        if math.isinf(at(shift)[0]) or at(shift)[0] > PROMISING * ordinary:
            return None
        shift = min((shift, shift - step, shift + step), key=lambda s: at(s)[0])
    return replace(tied, log_scales=shape + shift, baseline=at(shift)[1], freedom=3)
