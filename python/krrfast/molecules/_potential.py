"""One fitted surface: what it computes at new geometries."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import Floats, Indices
from .._engines.task import Stage, Status
from .._files.archive import Record
from .._models.fitting import Fitter
from .._runtime.threads import team
from ._measurements import Measurements
from ._terms import Term, as_terms, core_kernel


@dataclass(eq=False)
class Potential:
    """It keeps the features and not the positions. Large coefficients cancel only for the very
    numbers that were fitted, and another machine's logarithm may differ in its last bit."""

    numbers: Indices
    terms: Sequence[Term]
    sigma: float
    features: Floats  # (frames, features)
    moments: Floats  # (2, frames, features + 1): high and low parts of the dipoles and the charge
    offset: Floats  # the high and low parts of the intercept, and the energy that it is less
    extended: bool
    method: str

    def to_record(self) -> Record:
        record = {field.name: getattr(self, field.name) for field in fields(self)}
        return record | {"terms": [term._to_record() for term in self.terms]}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        potential = cls(**{**record, "terms": as_terms(record["terms"], record["numbers"])})
        _ = potential._surface  # The core checks the shapes.
        return potential

    def __reduce__(self) -> Any:
        return self.from_record, (self.to_record(),)

    @cached_property
    def _surface(self) -> _core.Surface:
        kernel = core_kernel(self.terms, len(self.numbers))
        parts = self.features, self.moments, self.offset.tolist()
        return _core.Surface(kernel, self.sigma, *parts, self.extended)

    def evaluate(
        self, positions: Floats, threads: int | None, limits: Floats | None = None
    ) -> tuple[Floats, Floats, NDArray[Any]]:
        """Energies, forces, and each term's squared distance to the nearest training fragment.

        With ``limits``, the last is whether one of those, or of the inverse distances of the pairs
        of atoms, is above its limit or NaN.
        """
        with team(threads) as count:
            return self._surface.evaluate(positions, limits, count)

    def hessians(self, positions: Floats, threads: int | None) -> Floats:
        with team(threads) as count:
            return self._surface.hessian(positions, count)


def fit_potential(
    numbers: Indices,
    terms: Sequence[Term],
    samples: Measurements,
    sigma: float,
    lam: float,
    threads: int | None,
) -> Potential:
    """In float64 if that keeps the promise for errors of the typical size.

    `KernelRidge` also guards errors a hundred times below its least residual. Forces have none
    such, and every step of a simulation would pay for double-double.
    """
    fit = Fitter(samples, sigma, 0, False, False, threads).attempt(lam)
    if fit.status != Status.SOLVED:
        fit = Fitter(samples, sigma, 0, True, False, threads).accurate(lam, after=fit)
    with team(threads) as count:
        features, moments = _core.fold_frames(samples.observations(), fit.coefficients, count)
    offset = np.r_[fit.intercepts.ravel() if samples.intercept else [0.0, 0.0], samples.offset]
    extended = fit.stage >= Stage.REFINED
    potential = Potential(numbers, terms, sigma, features, moments, offset, extended, fit.method)
    if not samples.intercept:  # Forces leave the zero open. It is put at the first frame.
        first = samples.positions[samples.frames[:1]]
        for part in (0, 1):
            offset[part] -= potential.evaluate(first, threads)[0][0]
            del potential._surface
    return potential
