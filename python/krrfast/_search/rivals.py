"""Gaussian models that held-out errors find, and the likelihood does not."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from .._base.checks import Floats
from .evidence import Evidence, Trial
from .grid import FEWEST_ROWS, lowest_decade
from .valley import descend

# Above this log scale the kernel fits a constant as well as anything else.
WIDEST = 0.75
# The step in the log scale, and how often it is halved. The error dips sharply at the bumps' width.
STEP, HALVINGS = 0.12, 3
# The share of the likeliest model's error below which the search goes on. On few rows luck goes
# further.
PROMISING, PROMISING_IF_FEW = 0.85, 0.4
# The log scales at which a kernel is tried as a polynomial. Each suits about one degree.
FLAT_SCALES = (2.5, 3.0, 3.5, 4.0, 4.5)
# The share of the likeliest model's error that it must stay under. Few rows show a third by luck.
DECISIVE = 0.2


def find_baseline(evidence: Evidence, tied: Trial, best: Trial, rows: int) -> Trial | None:
    """A model with a fixed intercept, if that is clearly better than ``best`` on so many rows.

    A narrow kernel fits a few bumps far better than it fits a constant. The likelihood's intercept
    takes a share of the bumps for part of the constant, and leaves the kernel to make up for it.
    Held-out errors find the true level, and are linear in it. The scales follow the features'
    ranges, which a sample of a box shows more exactly than it does their deviations.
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
    share = PROMISING if rows > FEWEST_ROWS else PROMISING_IF_FEW
    goal = share * evidence.error(replace(best, rows=rows))
    for step in STEP / 2 ** np.arange(1, HALVINGS + 1):
        if math.isinf(at(shift)[0]) or at(shift)[0] > goal:
            return None
        shift = min((shift, shift - step, shift + step), key=lambda s: at(s)[0])
    return replace(tied, log_scales=shape + shift, baseline=at(shift)[1], freedom=3)


def find_polynomial(evidence: Evidence, tied: Trial, best: Trial) -> Trial | None:
    """A very wide kernel, if that is far better than ``best``.

    It interpolates by the polynomial of least degree, so it is exact for one with fewer terms than
    there are rows. The likelihood shuns it unless there are several times as many.
    """
    if tied.kernel != "gaussian":
        return None
    least = math.log(10) * lowest_decade(tied.rows, True)
    flat = replace(tied, log_lam=least, extended=True, freedom=0)
    shape = tied.log_scales - tied.log_scales.mean()
    trials = [replace(flat, log_scales=shape + scale) for scale in FLAT_SCALES]
    errors = [evidence.error(trial, deep=True) for trial in trials]
    wins = min(errors) < DECISIVE * evidence.error(best, deep=True)
    return trials[errors.index(min(errors))] if wins else None
