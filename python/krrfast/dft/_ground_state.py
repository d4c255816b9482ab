"""Ground states of a learned functional: which charts to search on, and what to believe."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import Floats, Indices
from .._base.errors import NumericalError
from .._models.fitting import fit_model
from .._models.model import Model
from .._problem.folds import shuffled
from .._problem.samples import as_samples
from .._runtime.threads import team
from ._charts import KINETIC, Charting, Charts, Minima, Plan, candidates, reach
from ._error_bars import ErrorBars, HeldOut
from ._evidence import Evidence, Rows, Symptoms, probe_points
from ._family import Family, recover_potentials
from ._held_out import held_out_rows

# Choosing a charting holds out two densities, and the smallest candidate needs four.
FEWEST_DENSITIES = 6
# The family's limits are about twice what its training potentials reach. Within this share of them
# a coarse chart is better than no result. Further out, a search fails for good reason.
ORDINARY = 0.6


@dataclass(frozen=True, eq=False)
class GroundState:
    """The result for one potential or a batch. ``...`` stands for the batch's shape.

    Attributes:
        density: (..., n_grid), not negative, with Δx Σ n equal to the particle number.
        energy, kinetic_energy: (...), in hartree.
        energy_error: (...), half the width of a 95% band around ``energy``, in hartree. It is
            infinite where the result has not converged.
        converged: (...), true where the search found a minimum close to the training densities,
            the potential is like those of the training, and the error is of a size that occurs in
            their family. Do not use the other results.
        outside: (...), true where the potential is unlike those of the training. Where neither
            flag is set, the search failed or its result could not be vouched for.
    """

    density: Floats
    energy: Floats
    kinetic_energy: Floats
    converged: NDArray[np.bool_]
    outside: NDArray[np.bool_]
    energy_error: Floats


class Manifold:
    """The training densities of one particle number, in the model's units.

    There the box has length 1 and rows are multiplied by √Δx. ``energies`` and ``potentials``
    belong to all the model's centres, and ``members`` picks those of this particle number.
    """

    def __init__(
        self,
        model: Model,
        energies: Floats,
        potentials: Floats | None,
        members: Indices,
        n_particles: int,
        length: float,
        threads: int | None,
    ) -> None:
        if len(members) < FEWEST_DENSITIES:
            raise ValueError(
                f"a ground state needs at least {FEWEST_DENSITIES} training densities with "
                f"n_particles={n_particles}, but there are {len(members)}"
            )
        self.model, self.labels, self.members = model, (energies, potentials), members
        self.points, self.energies = model.centres[members], energies[members]
        self.n_particles, self.length, self.threads = n_particles, length, threads
        self.unit = float((self.points.shape[1] - 1) ** -0.5)
        self.step = length * self.unit**2
        self.scale = float(np.abs(self.energies).mean())
        densities = self.points / self.unit
        if potentials is None:
            v = recover_potentials(densities, n_particles, threads) / length**2
        else:
            v = potentials[members]
        self.known = np.flatnonzero(np.isfinite(v[:, 0]))
        # With fewer than half, those that were recovered would not stand for the family.
        if len(self.known) < max(len(members) / 2, FEWEST_DENSITIES):
            raise NumericalError(
                "the potentials behind the training densities could not be recovered, so no "
                "result could be checked against them: pass derivatives to fit"
            )
        # The response on the unit box is too small by the square of the length.
        self.family = Family(densities, v[self.known], self.scale / length**2, threads)
        self.reach = reach(self.points)
        self.charts = self._charts(model, np.array([], np.intp))

        self.probes = probe_points(densities)
        v, n = v[self.known], densities[self.known] / length
        totals = self.energies[self.known] + self.step * np.einsum("ij,ij->i", n, v)
        self.training = Rows(v, n, totals, n.take(self.probes, axis=1), *self._responses(v))
        # Levels that crowd toward a rim lie below the estimate, so that members of such a family
        # seem short of room: by up to 15% in a Morse well. The training shows whether it is one. A
        # quantile ignores the stray dips in the tails of a recovered potential.
        usual = np.quantile(self.family.headroom(v, totals, n_particles).clip(max=2), 0.1)
        self.least_room = np.clip(0.85 * usual, 0.8, 1)
        self.evidence = Evidence(self.training, self.step, self.scale, threads)
        self._error_bars: dict[Plan, ErrorBars | None] = {}

    def _responses(self, v: Floats) -> tuple[Floats, Floats]:
        """The last two fields of `Rows`."""
        coordinates = self.family.coordinates(v, self.threads)
        return self.length * coordinates, self.family.distances(coordinates)

    def _find(self, charts: Charts, plan: Plan, v: Floats) -> tuple[Minima, Rows]:
        responses, distances = self._responses(v)
        minima = charts.minimise(plan, v, self.family.near(distances, ORDINARY))
        n = minima.densities
        return minima, Rows(
            v, n, minima.energies, n.take(self.probes, axis=1), responses, distances
        )

    def _charts(self, model: Model, held: Indices) -> Charts:
        """Without the rows ``held`` of `training`."""
        rest = np.delete(np.arange(len(self.points)), self.known[held])
        labelled = (self.points[rest], self.energies[rest])
        return Charts(model, *labelled, self.n_particles, self.length, self.reach, self.threads)

    @cached_property
    def plan(self) -> Plan:
        """The candidates, from the best on training densities that are left out of the charts."""
        n = len(self.points)
        # A quarter leaves the charts much as they are, and 32 rank them well enough.
        held = shuffled(len(self.known))[: min(max(n // 4, 2), 32)]
        charts, exact = self._charts(self.model, held), self.training.take(held)
        errors = dict.fromkeys(candidates(n - len(held), self.model.dipoles is not None), np.inf)
        # The three wide charts come first. If one is good to a millionth of T, no other will pay.
        enough = 1e-6 * self.scale
        for tried, charting in enumerate(errors, 1):
            found = charts.search(charting, exact.potentials)
            errors[charting] = np.abs(found.energies - exact.energies).mean()
            if tried >= 3 and min(errors.values()) < enough:
                break
        ranked = [
            c._replace(neighbours=n) if c.neighbours == n - len(held) else c
            for c in sorted(errors, key=errors.__getitem__)
        ]
        # Two reserves, if they are within a digit of the best, catch most searches that fail.
        scores = sorted(errors.values())
        good = sum(score <= 10 * max(scores[0], enough) for score in scores[:3])
        return Plan(tuple(ranked[:good]), tuple(ranked[good:]))

    def _refit(self, held: Indices) -> Model:
        """The model that has not seen the rows ``held`` of `training`."""
        energies, v = self.labels
        rest = np.delete(np.arange(len(energies)), self.members[self.known[held]])
        slopes = None if v is None else -self.unit * v[rest]
        samples = as_samples(self.model.centres[rest], energies[rest], gradients=slopes)
        return fit_model(samples, self.model.sigma, self.model.lam, threads=self.threads)

    @cached_property
    def _folds(self) -> list[tuple[Charts, Evidence, Rows]]:
        return [
            (
                self._charts(self._refit(held), held),
                Evidence(self.training.take(rest), self.step, self.scale, self.threads),
                self.training.take(held),
            )
            for rest, held in held_out_rows(self.training.densities)
        ]

    def _calibrate(self, plan: Plan) -> ErrorBars | None:
        """Solves training potentials as if they were new. None if every such search fails."""
        symptoms, errors, second_errors = [], [], []
        for charts, evidence, exact in self._folds:
            minima, found = self._find(charts, plan, exact.potentials)
            symptoms.append(np.compress(minima.arrived, evidence.symptoms(found), axis=1))
            errors.append(np.abs(found.energies - exact.energies)[minima.arrived])
            second_errors.append(np.abs(evidence.second_opinion(found) - exact.energies))
        held = HeldOut(Symptoms(*np.hstack(symptoms)), np.hstack(errors), np.hstack(second_errors))
        derivatives = self.model.dipoles is not None
        return ErrorBars(held, self.scale, derivatives) if held.errors.size else None

    def _shortfall(self, minima: Minima) -> Floats:
        """How far T lies below von Weizsäcker's bound, and so at least how wrong it is."""
        with team(self.threads) as count:
            bound = _core.von_weizsaecker(minima.densities, count) / self.step
        return bound - minima.outcomes[:, KINETIC]

    def _judge(self, bars: ErrorBars, minima: Minima, found: Rows, plausible: Indices) -> Floats:
        """The error bars of the ``plausible`` results, or infinity for one that may be far off."""
        # Only the coordinates are needed here, and copying the grids would cost more than the rest.
        symptoms = self.evidence.symptoms(found.take(plausible, grids=False))
        widths, suspect = bars.assess(symptoms, self._shortfall(minima)[plausible])
        # A poor density can still have a good energy, since its errors in T and in ∫ n v cancel.
        if (wide := np.flatnonzero(suspect)).size:
            suspects = found.take(plausible[wide])
            disagreements = self.evidence.second_opinion(suspects) - suspects.energies
            widths[wide[~bars.confirmed(disagreements, symptoms.potential_variance[wide])]] = np.inf
        return widths

    def solve(self, v: Floats, charting: Charting | None) -> GroundState:
        """For one potential in each row."""
        plan = Plan((charting,)) if charting else self.plan
        if plan not in self._error_bars:
            self._error_bars[plan] = self._calibrate(plan)
        minima, found = self._find(self.charts, plan, v)
        room = self.family.headroom(v, found.energies, self.n_particles)
        inside = self.family.near(found.distances) & (room >= self.least_room)
        errors, plausible = np.full(len(v), np.inf), np.flatnonzero(inside & minima.arrived)
        if (bars := self._error_bars[plan]) and plausible.size:
            errors[plausible] = self._judge(bars, minima, found, plausible)
        kinetic = minima.outcomes[:, KINETIC].copy()
        return GroundState(
            found.densities, found.energies, kinetic, np.isfinite(errors), ~inside, errors
        )
