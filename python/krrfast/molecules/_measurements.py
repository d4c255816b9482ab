"""A molecule's energies and forces as samples of the shared engine: one for each number."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import Floats, Indices
from .._problem.samples import Samples, TestSet
from ._frames import Frames

KERNEL = "cauchy"


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurements(Samples):
    """A row of ``x`` holds a frame, and 0 for its energy or 1 + k for component k of its gradient.

    The gradient is in axes that leave out the rigid motions, unless a part of it is missing.
    """

    fragments: _core.Fragments
    positions: Floats
    reflected: NDArray[np.bool_]
    offset: float  # that the energies are less

    @property
    def frames(self) -> Indices:
        return self.x[:, 0].astype(np.intp)

    @property
    def is_energy(self) -> NDArray[np.bool_]:
        return np.asarray(self.x[:, 1] == 0)

    @property
    def lam_unit(self) -> float:
        return 1.0

    def regions(self, rows: Indices | slice, twins: Indices, threads: int | None) -> None:
        return None

    def of_frames(self, frames: Indices) -> Self:
        return self.only(np.isin(self.frames, frames))

    def only(self, wanted: NDArray[np.bool_]) -> Self:
        intercept = bool(self.is_energy[wanted].any())
        return replace(self.subset(np.flatnonzero(wanted)), intercept=intercept)

    def under(self, fragments: _core.Fragments, energy_weight: float) -> Self:
        weights = np.where(self.is_energy, energy_weight, 1.0)
        return replace(self, fragments=fragments, weights=weights)

    def observations(self) -> _core.Observations:
        components = self.x[:, 1].astype(np.intp)
        return _core.observe_frames(
            self.fragments, self.positions, self.reflected, self.frames, components
        )

    def to_core(self, test: TestSet | None = None) -> _core.Data:
        constant = self.is_energy.astype(float) if self.intercept else None
        return _core.Data(self.observations(), self.labels, self.weights, constant)


def turned_gradients(frames: Frames) -> tuple[Floats, Floats]:
    """The components of each frame, with NaN for those of rigid motions, and then all of those."""
    whole = ~np.isnan(frames.forces).any(axis=(1, 2))
    slopes = -frames.forces.reshape(len(frames), -1)
    turned, counts = _core.reflect_frames(frames.positions[whole], -frames.forces[whole])
    rigid = np.arange(slopes.shape[1]) < counts[:, np.newaxis]
    slopes[whole] = np.where(rigid, np.nan, turned)
    return slopes, turned[rigid]


def measure(frames: Frames, fragments: _core.Fragments, energy_weight: float = 1.0) -> Measurements:
    known = frames.energies[frames._has_energy]
    offset = float(np.median(known)) if known.size else 0.0
    table = np.column_stack([frames.energies - offset, turned_gradients(frames)[0]])
    x = np.argwhere(~np.isnan(table))
    n, labels = len(x), table[x[:, 0], x[:, 1], np.newaxis]
    return Measurements(
        *(KERNEL, None, x.astype(float), labels, np.ones(n), bool(known.size), np.arange(n), n),
        fragments=fragments,
        positions=frames.positions,
        reflected=np.asarray(~np.isnan(frames.forces).any(axis=(1, 2))),
        offset=offset,
    ).under(fragments, energy_weight)
