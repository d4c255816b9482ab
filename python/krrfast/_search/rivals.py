"""Gaussian models that held-out errors find, and the likelihood does not."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from .._base.checks import Floats
from .evidence import Evidence, Trial
from .grid import FEW_ROWS, FEWEST_ROWS, lowest_decade
from .valley import descend

# Above this log scale the kernel fits a constant as well as anything else. From four features on,
# that scale grows as this power of their number.
WIDEST, GROWTH = 0.75, 0.65
# The first and the last step in the log scale. The error dips sharply at the bumps' width.
STEP, FINE_STEP = 0.12, 0.03
# The rows on which it is sought. It is settled on twice as many.
SEARCHED_ROWS = 500
# The share of the likeliest model's error below which the search goes on. On few rows luck goes
# further.
PROMISING, PROMISING_IF_FEW = 0.85, 0.6
# The degrees at which a kernel is tried as a polynomial.
DEGREES = (2, 3, 4, 5, 6, 8, 10, 12)
# The log scale at which a low degree interpolates.
INTERPOLATING_SCALE = 3.0
# The share of the likeliest model's error that it must stay under. Few rows show half by luck, so
# it is at most their share of the second number.
DECISIVE, LUCKY_ROWS = 0.7, 80
# It is sought on so many rows at most, and on many only where the likeliest λ is above this: the
# highest degree then passes for noise.
POLYNOMIAL_ROWS, HIDING_LAM = 1500, 2e-11
# Above this likeliest λ, noise would hide what a rival gains.
NOISY_LAM = 1e-2


def find_baseline(evidence: Evidence, tied: Trial, best: Trial, box: bool) -> Trial | None:
    """A model with a fixed intercept, if that is clearly better than ``best``.

    A narrow kernel fits a few bumps far better than it fits a constant. The likelihood's intercept
    takes a share of the bumps for part of the constant, and leaves the kernel to make up for it.
    Held-out errors find the true level, and are linear in it. With ``box`` the scales follow the
    features' ranges, which a sample of a box shows more exactly than it does their deviations.
    """
    smooth = tied.kernel == "gaussian" and best.kernel in ("gaussian", "cauchy")
    widest = WIDEST + GROWTH * max(math.log(len(tied.warps) / 4), 0)
    if not smooth or tied.log_scales.mean() > widest:
        return None
    rows = min(evidence.n, SEARCHED_ROWS)
    tied = replace(tied, rows=rows, log_lam=min(tied.log_lam, best.log_lam))
    shape = -np.log(evidence.deviations(tied)) if box else tied.log_scales.copy()
    shape += np.mean(tied.log_scales - shape)

    @cache
    def at(rows: int, shift: float) -> tuple[float, Floats]:
        return evidence.levelled(replace(tied, log_scales=shape + shift, rows=rows))

    shift = STEP * descend(lambda k: at(rows, STEP * k)[0], 0, 1)
    # On more rows the dip is deeper, and may lie a little aside.
    more = min(evidence.n, 2 * rows)
    share = PROMISING_IF_FEW if rows <= FEWEST_ROWS else PROMISING if more == rows else 1
    goal = share * evidence.error(replace(best, rows=rows))
    if math.isinf(at(rows, shift)[0]) or at(rows, shift)[0] > goal:
        return None
    shift = min((shift, shift - STEP / 2, shift + STEP / 2), key=lambda s: at(rows, s)[0])
    least = descend(lambda k: at(more, shift + FINE_STEP * k)[0], 0, 1)
    shifts = shift + FINE_STEP * (least + np.arange(-1, 2))
    errors, levels = zip(*(at(more, float(s)) for s in shifts), strict=True)
    if not math.isfinite(sum(errors)):
        return None
    # At its bottom the squared error is a parabola.
    bend, slope, _ = np.polyfit(shifts, np.square(errors), 2)
    shift = np.clip(-slope / (2 * bend), shifts[0], shifts[-1]) if bend > 0 else shifts[1]
    level = np.polyval(np.polyfit(shifts, levels, 2), shift)
    return replace(tied, log_scales=shape + shift, baseline=level, freedom=3, rival=True)


def find_polynomial(evidence: Evidence, tied: Trial, best: Trial) -> Trial | None:
    """A very wide kernel, if that is clearly better than ``best``.

    It interpolates by the polynomial of least degree, so it is exact for one with fewer terms than
    there are rows. The likelihood shuns it unless there are several times as many.
    """
    rows, d = min(evidence.n, POLYNOMIAL_ROWS), len(tied.warps)
    # With fewer features, many rows are several times the terms of any likely degree.
    hidden = d > 3 and HIDING_LAM < math.exp(best.log_lam) < NOISY_LAM
    if tied.kernel != "gaussian" or (rows > FEW_ROWS and not hidden):
        return None
    least = math.log(10) * lowest_decade(rows, True)
    flat = replace(tied, log_lam=least, extended=True, freedom=5, rows=rows, rival=True)
    shape = tied.log_scales - tied.log_scales.mean()

    @cache
    def at(scale: float) -> float:
        return evidence.error(replace(flat, log_scales=shape + scale), deep=True)

    # The eigenvalues of degree k are about σ^-2k, so λ keeps those up to k. It interpolates from
    # the first degree on that has more terms than there are rows, which gains from a narrower σ.
    count = sum(math.comb(k + d, k) <= rows for k in DEGREES)
    scales = [-least / (2 * k + 1) for k in DEGREES[: count + 1]]
    error = evidence.error(replace(best, rows=rows), deep=True)
    if rows > FEW_ROWS and at(scales[count - 1]) > error:  # That degree includes the lower ones.
        return None
    scale = min(scales + [INTERPOLATING_SCALE] * (count < 5), key=at)
    wins = at(scale) < min(DECISIVE, rows / LUCKY_ROWS) * error
    return replace(flat, log_scales=shape + scale) if wins else None
