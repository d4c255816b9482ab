"""From checked frames to a force field: tunes what is not given, sweeps, and fits."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import Floats, Indices, as_grid, as_scalar
from .._problem.folds import Loss, Problem, shuffled
from .._runtime.memory import memory_budget
from .._runtime.progress import Progress, progress_bar
from .._runtime.threads import team
from .._search.landscape import Landscape
from .._search.run import Search
from ._consistency import contradiction
from ._fragments import starting_terms
from ._frames import Frames
from ._graph import Graph
from ._measurements import Measurements, measure, turned_gradients
from ._parameters import Parameters
from ._potential import Potential, fit_potential
from ._split import FEWEST_FRAMES, Split, scores_forces, split_frames
from ._terms import Term, core_kernel
from ._tuning import MOST_ROWS, Tuned, first_frames, tune

# The likelihood finds the valley to a few per cent, so the grid is small.
SIGMAS, LAMS = np.array([0.8, 1, 1.25]), np.array([0.3, 1, 3])
# Up to so many rows, labels without noise get a wide grid, in double-double where it needs that.
EXACT_ROWS = 2000
EXACT_SIGMAS, EXACT_LAMS = np.array([0.5, 0.7, 1, 1.4]), np.logspace(-10, 1, 12)
GIVEN_TERMS_LAMS = np.logspace(-9, -3, 7)
# A cell of the sweep is a factorisation. Beyond so many rows, a part of the frames is swept.
SWEPT_ROWS = 14000
# Scoring more rows than these would take as long as the fit itself. The error is then followed from
# half as many, if all the rows are at most so many times more.
SCORED_ROWS, FARTHEST = 24000, 3
# Enough for a first look at whether forces and energies agree.
CHECKED_ROWS, CHECKED_LAM = 600, 1e-5


@dataclass(frozen=True)
class Choice:
    terms: list[Term]
    sigma: float
    lam: float
    energy_weight: float
    landscape: Landscape | None = None
    force_error: float | None = None
    energy_error: float | None = None
    split: tuple[Indices, Indices] | None = None
    error: float | None = None  # of the kind of label that the landscape scores


def _rms(misses: Floats) -> float | None:
    known = misses[~np.isnan(misses)]
    return math.sqrt(np.mean(known**2)) if known.size else None


def _dense_rows(most: int) -> float:
    return min(most, math.sqrt(memory_budget(10.0 * most**2) / 10))


def _per_component(error: Floats, tested: Frames, rows: int) -> Floats:
    """The rows leave out the rigid motions, along which the whole force is the error."""
    rigid = np.sum(turned_gradients(tested)[1] ** 2)
    return np.asarray(np.sqrt((error**2 * rows + rigid) / np.sum(~np.isnan(tested.forces))))


@dataclass(eq=False)
class Training:
    frames: Frames  # each has a label
    given: Indices  # the caller's number of each
    threads: int | None
    progress: Progress

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.frames.numbers, self.frames.positions)

    @cached_property
    def split(self) -> Split | None:
        return split_frames(self.frames, self.graph.pair_classes())

    @cached_property
    def _parameters(self) -> Parameters:
        return Parameters(self.graph, starting_terms(self.graph, self.frames.positions))

    def _samples(self, terms: list[Term], energy_weight: float = 1.0) -> Measurements:
        return measure(self.frames, core_kernel(terms, len(self.frames.numbers)), energy_weight)

    def _tune(self, samples: Measurements, order: Indices, most_rows: float = MOST_ROWS) -> Tuned:
        with progress_bar(self.progress, "tune") as counters, team(self.threads) as count:
            return tune(self._parameters, samples, order, count, counters, most_rows)

    def check_labels(self, terms: list[Term] | None) -> None:
        """A doubt from a rough model of the forces is settled by a tuned one."""
        frames = self.frames
        if min(frames._has_energy.sum(), frames._has_forces.sum()) < FEWEST_FRAMES:
            return
        terms = terms or self._parameters.first_terms()
        order = shuffled(len(frames))
        order = order[np.argsort(~frames._has_energy[order], kind="stable")]
        samples = self._samples(terms)
        forces = samples.only(~samples.is_energy)
        few = first_frames(forces, order, max(CHECKED_ROWS, 20 * len(frames.numbers)))
        if contradiction(frames, self.given, few, terms, CHECKED_LAM, self.threads):
            more = first_frames(forces, order, 4 * len(few.x))
            tuned = self._tune(more, order)
            more = more.under(core_kernel(tuned.terms, len(frames.numbers)), 1.0)
            if found := contradiction(
                frames, self.given, more, tuned.terms, tuned.lam, self.threads
            ):
                raise ValueError(found)

    def choose(self, terms: list[Term] | None, sigma: Any, lam: Any, energy_weight: Any) -> Choice:
        sigmas = None if sigma is None else as_grid(sigma, "sigma")
        lams = None if lam is None else as_grid(lam, "lam", allow_zero=True)
        weight = None if energy_weight is None else as_scalar(energy_weight, "energy_weight")
        self.check_labels(terms)
        if terms and sigmas is not None and lams is not None and not np.ndim(sigma) + np.ndim(lam):
            return Choice(terms, float(sigmas[0]), float(lams[0]), weight or 1.0)
        if not (split := self.split):
            raise ValueError(
                f"choosing a force field needs {FEWEST_FRAMES} different frames with forces, "
                "or as many with energies"
            )
        samples = self._samples(terms or self._parameters.first_terms())
        swept, small = (
            first_frames(samples, split.training, _dense_rows(SWEPT_ROWS)).kept,
            len(samples.x) <= EXACT_ROWS,
        )
        grids = SIGMAS, GIVEN_TERMS_LAMS
        if not terms:
            tuned = self._tune(samples, split.training)
            # The misfit that the likelihood takes for noise falls about as the rows grow. The noise
            # of the energies stays, since it may be as low as float64 allows.
            fall = tuned.rows / len(swept)
            grids = (EXACT_SIGMAS, EXACT_LAMS) if tuned.exact and small else (SIGMAS, LAMS)
            grids = grids[0], grids[1] * tuned.lam * fall
            terms, weight = tuned.terms, weight or tuned.energy_weight * fall
        search = Search(
            grids[0] if sigmas is None else sigmas,
            grids[1] if lams is None else lams,
            metric="rmse",
            precision="auto" if small or lams is not None else "double",
            threads=self.threads,
            progress=self.progress,
        )
        weight = weight if weight and not samples.is_energy.all() else 1.0
        return self._validate(search, terms, weight, split, swept)

    def _validate(
        self, search: Search, terms: list[Term], weight: float, split: Split, swept: Indices
    ) -> Choice:
        """Sweeps on the rows ``swept``, and scores the best cell with all the training frames."""
        samples, forces = self._samples(terms, weight), scores_forces(self.frames)
        (held,) = (
            np.isin(samples.frames, split.held_out) & (samples.is_energy != forces)
        ).nonzero()
        problem = Problem(samples, Loss.SQUARED, np.arange(len(samples.x)), [(swept, held)])
        (scan,), tested = search.run(problem), self.frames[split.held_out]
        error = _per_component(scan.error, tested, len(held)) if forces else scan.error
        scan = replace(scan, regions=None, error=error)
        cell, training = (scan.best.sigma, scan.best.lam), samples.of_frames(split.training)

        def errors_of(part: Measurements) -> list[float | None]:
            fold = fit_potential(self.frames.numbers, terms, part, *cell, self.threads)
            energies, predicted, _ = fold.evaluate(tested.positions, self.threads)
            misses = energies - tested.energies
            return [_rms(predicted - tested.forces), _rms(misses) if part.intercept else None]

        n, most = len(training.x), _dense_rows(SCORED_ROWS)
        if most < n <= FARTHEST * most:
            half, whole = (first_frames(samples, split.training, k) for k in (most / 2, most))
            doublings = math.log(n / len(whole.x), max(len(whole.x) / len(half.x), 1.5))
            errors = [
                last and first and last * float(np.clip(last / first, 0.5, 1)) ** doublings
                for first, last in zip(errors_of(half), errors_of(whole), strict=True)
            ]
        else:
            errors = errors_of(training)
        used = self.given[split.training], self.given[np.sort(split.held_out)]
        return Choice(terms, *cell, weight, scan, errors[0], errors[1], used, errors[not forces])

    def fit(self, choice: Choice) -> Potential:
        samples = self._samples(choice.terms, choice.energy_weight)
        numbers = self.frames.numbers
        return fit_potential(numbers, choice.terms, samples, choice.sigma, choice.lam, self.threads)
