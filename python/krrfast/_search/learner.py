"""The order in which kernels, scales and warps are tried, and which of them are worth a sweep."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._base.checks import Floats
from .._problem.warps import LOGARITHMIC, strengths
from .descent import MOST_LAM, Descent
from .evidence import LEAST_LAM, Evidence, Trial
from .grid import FEW_ROWS, is_exact
from .rivals import DECISIVE, NOISY_LAM, find_baseline, find_polynomial

# From smooth to rough, with the logarithm of each one's typical learned scale over the Gaussian's.
LENGTHS = {
    "gaussian": 0,
    "cauchy": 0.9,
    "matern52": 1.5,
    "matern32": 2.3,
    "exponential": 4,
    "laplacian": 4,
}
# The kernel is chosen on this many rows, or on all if there are hardly more. Its parameters are
# then polished on up to the second number, or half as many in double-double.
FIRST_ROWS, MOST_ROWS = 300, 1000
# If those rows have shifted one log scale against another by this much, they show detail that
# fewer did not, and yet more rows are taken. A feature above the last log scale hardly counts.
DRIFT, LAST_ROWS, IRRELEVANT = 1.0, 3000, 10
# With more features than this, their own units may be the best guide, as for values on a grid.
FEW_FEATURES = 12
# With more than this, warps cost more time than they have been seen to repay.
MOST_WARPS = 40
# A logarithm is tried in place of a warp above the first strength, and else at ± the second.
STRAIGHT, STEEP = 0.2, 2.0
# A loss that is lower by a nat for each row means errors that are e times smaller. A model that is
# within this share of that may still win on held-out errors.
CLOSE = 0.25
# The nats that the best of a few models gains by luck.
LUCK = 1.5
# Where a common scale may start, by how much finer than the typical distance its logarithm is, and
# with which λ. The first that is about the best is taken.
STARTS = ((0, 1e-2), (0.6, 1.0), (1.2, 1e-2), (1.8, 0.3), (2.4, 1e-2), (3.6, 1e-2))


def _akaike(trial: Trial) -> float:
    return trial.total + trial.price


class Learner:
    """``given`` holds the scales to keep, or None to learn them."""

    def __init__(
        self,
        evidence: Evidence,
        kernels: Sequence[str],
        given: Floats | None,
        warps: bool,
        lams: Floats | None,
    ) -> None:
        self.evidence, self.kernels = evidence, sorted(kernels, key=list(LENGTHS).index)
        self.d = len(evidence.active)
        self.scales, self.warps = given is None, warps and self.d <= MOST_WARPS
        self.many = self.d > FEW_FEATURES
        # The log scales that leave the features in their own or the given units.
        own = np.log((1 if given is None else given[evidence.active]) / evidence.spreads)
        own -= own.min()
        self.own = np.round((own + 0.5 * np.log(np.mean(np.exp(-2 * own)))) * 2**24) / 2**24
        rows = evidence.n if 3 * evidence.n <= 4 * FIRST_ROWS else FIRST_ROWS
        centre = evidence.log_bulk if self.scales else self.own
        self.free = Descent(evidence, rows, centre, hasty=not self.many)
        if lams is not None:
            ends = np.log(np.maximum([lams.min(), lams.max()], 1e-300) / evidence.weight_unit)
            self.free = replace(self.free, log_lams=(ends[0], ends[1]))
        self.common = replace(self.free, directions=np.ones((self.d, 1)))

    def _fresh(self, kernel: str, centre: Floats) -> Trial:
        """A start at about the typical distance between points, with a little noise."""
        size = math.log(self.d) * (1 if kernel == "laplacian" else 0.5)
        return Trial(kernel, centre + size, np.zeros(self.d), math.log(1e-2))

    def _tied(self, centre: Floats) -> Trial:
        """The best common scale. Structure that is finer than the start looks like noise there."""
        start = self._fresh(self.kernels[0], centre)
        starts = [
            replace(start, log_scales=start.log_scales - finer, log_lam=math.log(lam))
            for finer, lam in STARTS
        ]
        losses = [self.evidence.loss(trial, self.common.rows)[0] for trial in starts]
        # Points that are all apart are noise too, but a descent finds no way out of there.
        best = next(t for t, loss in zip(starts, losses, strict=True) if loss <= min(losses) + 2)
        return self.common.run(best, 8, 1)

    def _choose_kernel(self, best: Trial, descent: Descent) -> Trial:
        """From ``best``, which has the first kernel."""
        close = 3 + 0.02 * descent.rows  # what freeing the other parameters may still gain
        for kernel in self.kernels[1:]:
            shift = LENGTHS[kernel] - LENGTHS[best.kernel]
            shift += 0.5 * math.log(self.d) * (kernel == "laplacian")
            trial = replace(best, kernel=kernel, log_scales=best.log_scales + shift)
            trial = self.common.run(trial, 5, close / 4, best.total + 3 * close)
            if trial.total < best.total + close * (3 if kernel == "laplacian" else 1):
                trial = descent.run(trial, 8, 1)
            if trial.total < best.total - LUCK:
                best = trial
            elif (
                kernel != "cauchy"
                and trial.total > best.total + CLOSE * descent.rows
                and not self.many
            ):
                break  # The rougher ones would be worse still.
        return best

    def _free_scales(self, tied: Trial, common: Descent) -> tuple[Trial, Descent]:
        """With a scale for each feature, and then a warp too, as far as they repay their number."""
        best, descent, start = tied, common, tied
        free = replace(self.free, centre=tied.log_scales)
        if tied.log_lam > math.log(0.01):  # One common scale has taken much for noise.
            start = self._fresh(tied.kernel, tied.log_scales - tied.log_scales.mean())
            start = replace(start, log_scales=np.minimum(start.log_scales, tied.log_scales + 1))
        stages = [free] * (self.d > 1) + [replace(free, warps=True)] * self.warps
        for stage in stages if self.scales else ():
            start = stage.run(start, 20, 0.5)
            if _akaike(start) < _akaike(best):
                best, descent = start, stage
        if self.scales and self.warps and (bent := self._logarithms(start, stages[-1])):
            # The steeper it is, the fewer rows lie at that end, where the likelihood hardly looks.
            margin = LUCK + bent.rows * (0.03 + 0.1 * np.abs(strengths(bent.warps)).max())
            if _akaike(bent) + margin < _akaike(best):
                best, descent = bent, stages[-1]
        return best, descent

    def _logarithms(self, trial: Trial, descent: Descent) -> Trial | None:
        """With logarithms in place of the exponentials, and steep ones where they help.

        A singularity beside the range shows in few rows, so no descent from no warp finds it.
        """
        curved, least = np.abs(trial.warps) > STRAIGHT, descent.total(trial)
        order, found = np.argsort(trial.log_scales, kind="stable")[:FEW_FEATURES], trial.warps
        for k in order[(trial.log_scales[order] < IRRELEVANT) & ~curved[order]]:
            for strength in np.clip([-STEEP, STEEP], *self.evidence.strongest_logarithms[:, k]):
                warps = np.where(np.arange(self.d) == k, LOGARITHMIC + strength, found)
                if (total := descent.total(replace(trial, warps=warps))) < least - 1:
                    found, least = warps, total
        if found is trial.warps and not curved.any():
            return None
        return descent.run(replace(trial, warps=strengths(found) + LOGARITHMIC), 10, 0.5)

    def _pressed(self, trial: Trial) -> bool:
        """Whether eigenvalues lie below float64's least λ, and less is allowed."""
        low = trial.log_lam < math.log(2 * LEAST_LAM[False]) and trial.pressure > 0.5
        return low and self.free.log_lams[0] < trial.log_lam - 1

    def _polish(self, trial: Trial, descent: Descent) -> Trial:
        """On more rows, and in double-double where float64's least λ holds the model back."""
        rows = min(self.evidence.n, MOST_ROWS)
        if descent.rows < rows and not self._pressed(trial):
            first, trial = trial, replace(descent, rows=rows).run(trial, 6, rows / 500)
            shrunk = (first.log_scales - trial.log_scales)[trial.log_scales < IRRELEVANT]
            drifts = not self.many and shrunk.size and np.ptp(shrunk) > DRIFT
            if drifts and self.evidence.n > 1.5 * rows:
                rows = min(self.evidence.n, LAST_ROWS)
                return replace(descent, rows=rows).run(trial, 5, rows / 300)
        if not self._pressed(trial) or trial.pressure < trial.rows / 100:
            return trial
        rows = max(descent.rows, rows // 2)
        # On a few hundred rows these steps are most of the time, and the last six gain only 5%.
        steps = 6 if FEW_ROWS < self.evidence.n == descent.rows else 12
        deeper = replace(descent, rows=rows).run(replace(trial, extended=True), steps, rows / 200)
        return deeper if math.isfinite(deeper.loss) else trial

    def _polynomials(self, tied: Trial, best: Trial) -> list[Trial]:
        """With a common scale, and with scales that follow each feature's degree."""
        if not (flat := find_polynomial(self.evidence, tied, best)):
            return []
        if not self.scales or self.d == 1 or flat.rows > MOST_ROWS:
            return [flat]
        shaped = replace(self.free, rows=flat.rows, centre=flat.log_scales).run(flat, 6)
        return [flat, shaped] if math.isfinite(shaped.loss) else [flat]

    def learn(self, baseline: bool = False) -> tuple[list[Trial], bool]:
        """Any rivals and the likeliest model, and whether the features' own units are a rival too.

        ``baseline`` allows a rival with a fixed intercept.
        """
        common, own = self.common, None
        tied = self._tied(common.centre)
        if self.many and self.scales:
            # Between standardised features and their own units, by a power of their spread.
            own, tilt = self._tied(self.own), self.own - common.centre
            tilt = (tilt - tilt.mean()) / max(tilt.std(), 1.0)
            common = replace(common, directions=np.c_[np.ones(self.d), tilt])
            tied = common.run(min(tied, own, key=_akaike), 6, 1)
        first, descent = self._free_scales(tied, common)
        best = self._choose_kernel(first, descent)
        if self.many:
            # So many scales suit the kernel that they were learned with, and hide a better one.
            rough = best if descent is common else self._choose_kernel(tied, common)
            if _akaike(rough) < _akaike(tied) - 10 and self.scales:
                other = self._free_scales(rough, common)
                best, descent = min((best, descent), other, key=lambda pair: _akaike(pair[0]))
        nothing = replace(self._fresh(tied.kernel, common.centre), log_lam=math.log(MOST_LAM))
        if _akaike(best) > self.evidence.loss(nothing, common.rows)[0] - LUCK:
            # Nothing beats a constant. The sweep may still find a little, at a large λ.
            return [replace(nothing, log_lam=math.log(30), rows=common.rows)], False
        close = best.loss + CLOSE * descent.rows
        found = [self._polish(best, descent)]
        rivals: list[Trial] = []
        exact = is_exact(math.exp(best.log_lam))
        if baseline and best.log_lam < math.log(NOISY_LAM):
            rivals += filter(None, [find_baseline(self.evidence, tied, found[0], not self.many)])
        # Without noise, a slight warp may spoil more than the likelihood shows.
        doubtful = descent.warps or (descent is not common and not found[0].extended)
        if exact and doubtful and tied.loss < close and not (self.many or rivals):
            found.append(self._polish(tied, common))
        # One wrong label can pass for roughness, where it is noise to a smooth kernel.
        if exact and LENGTHS[best.kernel] > LENGTHS["cauchy"] >= LENGTHS[first.kernel]:
            rows = min(self.evidence.n, MOST_ROWS)
            errors = [self.evidence.error(replace(t, rows=rows)) for t in (first, found[0])]
            if errors[0] < DECISIVE * errors[1]:
                found.append(self._polish(first, descent))
        if not self.many and self.free.log_lams[0] == -math.inf:
            rivals += self._polynomials(tied, found[0])
        return rivals + found, own is not None and (own.pressure > 5 or own.loss < close)
