"""The force field that users call."""

import os
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats
from .._base.errors import import_extra
from .._files.archive import Record, save
from .._files.atomic import PathLike
from .._runtime.memory import require_memory
from .._runtime.progress import Progress
from .._runtime.threads import thread_count
from .._search.landscape import Landscape
from ._domain import Domain, gap_limits
from ._frames import (
    Frames,
    as_positions,
    check_geometries,
    from_arrays,
    from_atoms,
    require_same_atoms,
)
from ._potential import Potential
from ._reading import read
from ._terms import as_terms
from ._training import Choice, Training
from ._units import in_electronvolts

# Energies and force components. Time grows as their square or faster, and at this many it is days.
MOST_LABELS = 1_000_000


def _as_frames(frames: Any, labels: bool = True) -> Any:
    """`Frames`, or else what is given, if that may be positions."""
    if isinstance(frames, str | os.PathLike):
        return read(frames)
    if hasattr(frames, "pbc"):
        return from_atoms([frames], labels)
    if isinstance(frames, Frames | np.ndarray) or not hasattr(frames, "__iter__"):
        return frames
    items = list(frames)
    return from_atoms(items, labels) if not items or hasattr(items[0], "pbc") else items


class ForceField:
    """The energy of one molecule or cluster as a function of its geometry, learned from frames.

    What is left at None is chosen from the data. docs/force-fields.md describes the model.

    - ``terms``: the kernel, as a list of `Term`.
    - ``sigma``: a factor on every length scale. ``lam``: the regularisation of a force component.
      Either may be a list of values to choose from.
    - ``energy_weight``: of an energy beside a force component, in Å⁻².
    - ``threads``, ``progress``: as for `sweep`.

    After `fit`:

    - ``numbers_``: the atomic numbers, in the order that geometries must have.
    - ``best_params_``: the first four arguments. With them a fit gives this model without a search.
    - ``landscape_``: the root mean square error of a force component over σ and λ, on held-out
      frames. Without forces it is that of the energy.
    - ``error_``: its least value. ``force_error_`` and ``energy_error_`` are those of the two kinds
      of label in that cell, or None for a kind that the held-out frames lack.
    - ``split_``: the numbers of the frames that those were trained on, and of those held out.
      These five are None if nothing was left to choose.
    - ``energy_unit_``: of the labels, if their source said.
    - ``method_``: ``"cholesky"``, or ``"iterative"`` if the matrix did not fit into memory.
    """

    def __init__(
        self,
        *,
        terms: Any = None,
        sigma: ArrayLike | None = None,
        lam: ArrayLike | None = None,
        energy_weight: float | None = None,
        threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.terms, self.sigma, self.lam, self.energy_weight = terms, sigma, lam, energy_weight
        self.threads, self.progress = threads, progress

    def __repr__(self) -> str:
        if "_potential" not in vars(self):
            return "<ForceField, not fitted>"
        frames, error = len(self._potential.features), self.error_
        held_out = "" if error is None else f", held-out error {error:.3g}"
        return f"<ForceField of {len(self.numbers_)} atoms from {frames} frames{held_out}>"

    def fit(
        self,
        frames: Any,
        *,
        numbers: ArrayLike | None = None,
        energies: ArrayLike | None = None,
        forces: ArrayLike | None = None,
        energy_unit: str | None = None,
    ) -> Self:
        """Learn from ASE Atoms, a file that `read` takes, `Frames`, or positions in Å.

        Positions have the shape (frames, atoms, 3), and come with ``numbers``, and with
        ``energies``, ``forces`` or both. NaN or None marks a missing label. Forces are in the unit
        of the energies per Å, and so are all results. ``energy_unit`` names it for `calculator`.
        """
        thread_count(self.threads)
        if energy_unit is not None:
            in_electronvolts(energy_unit)
        given = _as_frames(frames)
        if isinstance(given, Frames):
            if numbers is not None:
                raise ValueError("numbers cannot apply: the frames have their own")
            if energies is not None or forces is not None:
                given = from_arrays(given.positions, given.numbers, energies, forces)
        elif numbers is None:
            raise ValueError("positions need numbers=, the atomic number of each atom")
        else:
            given = from_arrays(given, numbers, energies, forces)
        count = np.count_nonzero(~np.isnan(given.forces)) + given._has_energy.sum()
        if not 0 < count <= MOST_LABELS:
            raise ValueError(
                f"the frames have {count} energies and force components, and a force field takes "
                f"at most {MOST_LABELS}: use one frame in {-(-count // MOST_LABELS)}, or fewer"
                if count
                else "no frame has an energy or forces"
            )
        shortest = check_geometries(given.numbers, given.positions)
        terms = None if self.terms is None else as_terms(self.terms, given.numbers)
        (labelled,) = (given._has_energy | given._has_forces).nonzero()
        training = Training(given[labelled], labelled, self.threads, self.progress)
        choice = training.choose(terms, self.sigma, self.lam, self.energy_weight)
        potential = training.fit(choice)
        used = training.frames
        limits = gap_limits(potential, used, training.graph, training.split, self.threads)
        lowest = np.argmin(np.where(used._has_energy, used.energies, np.inf))
        domain = Domain(limits, shortest, used.positions[lowest].copy())
        return self._adopt(potential, domain, choice, energy_unit or given.energy_unit)

    def _adopt(
        self, potential: Potential, domain: Domain, choice: Choice, unit: str | None
    ) -> Self:
        self._potential, self._domain, self._choice = potential, domain, choice
        self.numbers_, self.method_, self.energy_unit_ = (
            potential.numbers.copy(),
            potential.method,
            unit,
        )
        self.landscape_, self.split_ = choice.landscape, choice.split
        self.force_error_, self.energy_error_ = choice.force_error, choice.energy_error
        self.error_ = choice.landscape and choice.landscape.best.error
        names = ("terms", "sigma", "lam", "energy_weight")
        self.best_params_ = {name: getattr(choice, name) for name in names}
        return self

    def _fitted(self) -> Potential:
        if "_potential" not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this ForceField is not fitted yet: call fit first")
        return self._potential

    def _positions(self, geometries: Any) -> Floats:
        numbers = self._fitted().numbers
        if isinstance(geometries, np.ndarray):
            return as_positions(geometries, len(numbers))
        single = hasattr(geometries, "pbc")
        if single and not geometries.pbc.any() and geometries.numbers.tolist() == numbers.tolist():
            return as_positions(geometries.positions, len(numbers))
        if not isinstance(frames := _as_frames(geometries, labels=False), Frames):
            return as_positions(frames, len(numbers))
        require_same_atoms(frames.numbers, numbers, "frame 0", "the force field")
        return frames.positions

    def _evaluate(self, geometries: Any) -> tuple[Any, Floats, Any]:
        x = self._positions(geometries)
        batch, single = (x[np.newaxis], True) if x.ndim == 2 else (x, False)
        energies, forces, outside = self._potential.evaluate(
            batch, self.threads, self._domain.limits
        )
        if outside[0] if single else outside.any():  # A faulty geometry is surely outside.
            check_geometries(self._potential.numbers, batch, self._domain.shortest)
        return (
            (energies.item(), forces[0], outside.item()) if single else (energies, forces, outside)
        )

    def predict(self, geometries: Any) -> tuple[Any, Floats]:
        """The energies and forces.

        One geometry, as Atoms or of shape (atoms, 3), gives a float and an array of that shape.
        Several, in any form that `fit` takes, give (frames,) and (frames, atoms, 3).
        """
        return self._evaluate(geometries)[:2]

    def outside(self, geometries: Any) -> Any:
        """Whether each geometry has a fragment or a close contact unlike all in training."""
        return self._evaluate(geometries)[2]

    def hessian(self, geometries: Any) -> Floats:
        """The second derivatives of the energy: (3 atoms, 3 atoms) for each geometry."""
        x = self._positions(geometries)
        batch = x.reshape(-1, *x.shape[-2:])
        check_geometries(self._potential.numbers, batch, self._domain.shortest)
        require_memory(8.0 * len(batch) * batch[0].size ** 2, "the Hessians")
        hessians = self._potential.hessians(batch, self.threads)
        return hessians if x.ndim == 3 else hessians[0]

    def calculator(self, energy_unit: str | None = None) -> Any:
        """An ASE calculator, which converts to eV from ``energy_unit`` or else ``energy_unit_``.

        With neither, the labels count as eV. It gives one `ExtrapolationWarning` when a run first
        leaves the data. Its ``outside`` is of the last geometry, ``evaluations_outside`` counts
        among ``evaluations``, and ``get_hessian(atoms)`` is analytic.
        """
        self._fitted()
        import_extra("ase", "molecules")
        from ._calculator import ForceFieldCalculator

        return ForceFieldCalculator(self, energy_unit)

    def save(self, path: PathLike) -> None:
        """Write a file that `load` reads. It replaces ``path`` only once it is complete."""
        potential, scan = self._fitted().to_record(), self.landscape_
        choice = vars(self._choice) | {"terms": None, "landscape": scan and scan._to_record()}
        settings = {name: getattr(self, name) for name in ("sigma", "lam", "energy_weight")}
        record = {"potential": potential, "domain": asdict(self._domain), "choice": choice}
        record |= {"settings": settings | {"terms": self.terms is not None}}
        save(path, "ForceField", {**record, "energy_unit": self.energy_unit_})

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        potential = Potential.from_record(record["potential"])
        choice, settings, terms = record["choice"], record["settings"], list(potential.terms)
        scan = choice["landscape"] and Landscape._from_record(choice["landscape"])
        split = choice["split"] and tuple(choice["split"])
        choice = Choice(**choice | {"terms": terms, "landscape": scan, "split": split})
        field = cls(**settings | {"terms": terms if settings["terms"] else None})
        return field._adopt(potential, Domain(**record["domain"]), choice, record["energy_unit"])
