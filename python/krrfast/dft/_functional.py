"""The learned kinetic energy."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import Floats, Indices, as_count, as_finite, as_scalar
from .._files.archive import Record, save
from .._files.atomic import PathLike
from .._models.fitting import fit_model
from .._models.model import Model
from .._problem.samples import Samples, as_samples
from .._runtime.memory import require_memory
from . import _training
from ._charts import Charting
from ._grid import as_densities, as_functions, shaped
from ._ground_state import GroundState, Manifold
from ._learner import Learner

# How far ∫ n may be from a whole number, for quadrature rules that differ from ours.
NORM_TOLERANCE = 1e-3
# A chart stores directions² numbers for each centre, and weaker directions than these are rounding.
MOST_DIRECTIONS = 40


class KineticFunctional(Learner):
    """T[n] by Gaussian kernel ridge regression, with the distance d² = ∫ (n − n′)².

    Densities lie on a uniform grid from 0 to ``length``, both included, along their last axis.

    Args:
        sigma, lam: σ and λ. Those left at None are chosen by cross-validation.
        length: The length of the box, in bohr.
        threads: By default, all that the process may use.

    After `fit` it has ``sigma_``, ``lam_``, and ``n_particles_``: the particle numbers that
    `ground_state` can be asked for.
    """

    def fit(
        self,
        densities: ArrayLike,
        kinetic_energies: ArrayLike,
        derivatives: ArrayLike | None = None,
    ) -> Self:
        """Learn from densities of shape (rows, n_grid) and their kinetic energies.

        ``derivatives`` holds δT/δn = μ − v in the shape of the densities; μ = E / N will do. The
        loss then gains the mean square of its error over the box, for each density. T has no
        derivative from one particle number to the next, so each of them then gets its own model.
        """
        length = as_scalar(self.length, "length")
        sigma, lam = self._given()
        sigma = sigma and sigma * length**0.5
        n, batch = as_densities(densities, "densities")
        energies = np.array(as_finite(kinetic_energies, "kinetic_energies"))
        if energies.shape != batch:
            raise ValueError(
                f"kinetic_energies must have one value for each density, in the shape {batch}, "
                f"but has shape {energies.shape}"
            )
        energies, unit = energies.ravel(), (n.shape[1] - 1) ** -0.5
        points = n * (length * unit)
        slopes, parts = None, [np.arange(len(n))]
        if derivatives is not None:
            slopes, shape = as_functions(derivatives, "derivatives", n.shape[1], walls=True)
            if shape != batch:
                raise ValueError(
                    f"derivatives has {len(slopes)} rows, but there are {len(n)} densities"
                )
            if (counts := _particle_numbers(points)).all():
                parts = [np.flatnonzero(counts == count) for count in np.unique(counts)]

        def samples(rows: Indices | slice) -> Samples:
            gradients = None if slopes is None else slopes[rows] * unit
            return as_samples(points[rows], energies[rows], gradients=gradients)

        sigma, lam = _training.choose(samples(slice(None)), parts, sigma, lam, self.threads)
        return self._adopt(
            length,
            [fit_model(samples(rows), sigma, lam, threads=self.threads) for rows in parts],
            [energies[rows] for rows in parts],
            [None if slopes is None else -slopes[rows] for rows in parts],
        )

    def _adopt(
        self,
        length: float,
        models: list[Model],
        energies: list[Floats],
        potentials: list[Floats | None],
    ) -> Self:
        """Models see the unit box, with rows times √Δx, so λ means the same at any length."""
        self._length, self._models, self._energies, self._potentials = (
            length,
            models,
            energies,
            potentials,
        )
        self._n_grid = models[0].centres.shape[1]
        self._unit = float((self._n_grid - 1) ** -0.5)
        self._counts = [_particle_numbers(model.centres) for model in models]
        self._manifolds: dict[int, Manifold] = {}
        self.sigma_, self.lam_ = models[0].sigma / length**0.5, models[0].lam
        self.n_particles_ = tuple(sorted({*np.concatenate(self._counts).tolist()} - {0}))
        return self

    def _require_fit(self) -> None:
        if not hasattr(self, "_models"):
            raise ValueError("this KineticFunctional is not fitted yet: call fit first")

    def _as_points(self, densities: ArrayLike) -> tuple[Floats, tuple[int, ...], Indices]:
        """In the models' units, with the batch's shape and the model for each."""
        self._require_fit()
        n, batch = as_functions(densities, "densities", self._n_grid)
        points = n * (self._length * self._unit)
        trained = np.array([counts[0] for counts in self._counts])
        gaps = np.abs(points.sum(axis=1, keepdims=True) * self._unit - trained)
        # Each density goes to the model of the nearest whole number.
        if len(trained) > 1 and (far := gaps.min(axis=1) > 0.5).any():
            raise ValueError(
                f"row {far.argmax()} of densities has another particle number than those of the "
                f"training, {self.n_particles_}"
            )
        return points, batch, gaps.argmin(axis=1)

    def predict(self, densities: ArrayLike) -> Floats:
        """T in hartree, of shape (...) for densities of shape (..., n_grid)."""
        points, batch, owners = self._as_points(densities)
        energies = np.empty(len(points))
        for k in np.unique(owners):
            rows = owners == k
            energies[rows] = self._models[k].predict(points[rows], "native", self.threads)[:, 0]
        return shaped(energies, batch)

    def derivative(self, densities: ArrayLike) -> Floats:
        """δT/δn, in the shape of the densities.

        A model trained without derivatives gets it right only along the manifold: see `project`.
        """
        points, batch, owners = self._as_points(densities)
        for k in np.unique(owners):
            rows = owners == k
            points[rows] = self._models[k].gradient(points[rows], self.threads)[:, 0] / self._unit
        return shaped(points, batch)

    def project(
        self,
        densities: ArrayLike,
        functions: ArrayLike,
        *,
        neighbours: int = 30,
        directions: int = 5,
    ) -> Floats:
        """Projects each function, such as a derivative, on the manifold's tangent at its density.

        The tangent is spanned by the leading principal ``directions`` of the steps to the nearest
        training densities.
        """
        points, batch, owners = self._as_points(densities)
        values, shape = as_functions(functions, "functions", self._n_grid, walls=True)
        if shape != batch:
            raise ValueError(
                f"functions has {len(values)} rows, but there are {len(points)} densities"
            )
        neighbours = as_count(neighbours, "neighbours")
        directions = as_count(directions, "directions", maximum=neighbours)
        for row, (point, k) in enumerate(zip(points, owners, strict=True)):
            steps = self._models[k].centres - point
            nearest = np.einsum("ij,ij->i", steps, steps).argsort()[:neighbours]
            axes = np.linalg.svd(steps[nearest], full_matrices=False).Vh[:directions]
            points[row] = axes @ values[row] @ axes
        return shaped(points, batch)

    def ground_state(
        self,
        v: ArrayLike,
        n_particles: int = 1,
        *,
        neighbours: int | None = None,
        directions: int | None = None,
    ) -> GroundState:
        """Minimise T[n] + ∫ n v near the training densities, for ``v`` of shape (..., n_grid).

        Check ``converged`` on the result, and read its ``energy_error``. ``v`` may be infinite at
        the walls. The first call for a particle number chooses how to chart the manifold, and
        calibrates the error bars by refitting without some rows. Giving ``directions`` overrides
        the charts with so many principal directions of the nearest ``neighbours``, by default all.
        """
        self._require_fit()
        potentials, batch = as_functions(v, "v", self._n_grid, walls=True)
        manifold = self._manifold(as_count(n_particles, "n_particles"))
        charting = None
        if directions is not None:
            count = len(manifold.points)
            count = (
                count
                if neighbours is None
                else min(as_count(neighbours, "neighbours", minimum=2), count)
            )
            directions = as_count(directions, "directions", maximum=min(count - 1, MOST_DIRECTIONS))
            charting = Charting(count, directions, directions)
        elif neighbours is not None:
            raise ValueError("neighbours needs directions too")
        require_memory(potentials.nbytes, f"a batch of {len(potentials)} ground states")
        state = manifold.solve(potentials, charting)
        return replace(state, **{name: shaped(rows, batch) for name, rows in vars(state).items()})

    def _manifold(self, n_particles: int) -> Manifold:
        if n_particles not in self.n_particles_:
            raise ValueError(
                f"n_particles is {n_particles}, but the training densities hold "
                f"{', '.join(map(str, self.n_particles_)) or 'no whole number of'} particles, "
                f"given length={self._length:g}"
            )
        if n_particles not in self._manifolds:
            k = next(k for k, counts in enumerate(self._counts) if n_particles in counts)
            self._manifolds[n_particles] = Manifold(
                self._models[k],
                self._energies[k],
                self._potentials[k],
                np.flatnonzero(self._counts[k] == n_particles),
                n_particles,
                self._length,
                self.threads,
            )
        return self._manifolds[n_particles]

    def __getstate__(self) -> Record:
        return {**vars(self), "_manifolds": {}}

    def save(self, path: PathLike) -> None:
        """Write a file that `krrfast.load` reads."""
        self._require_fit()
        record = {
            "parameters": self._parameters() | {"length": self._length},
            "models": [model.to_record() for model in self._models],
            "kinetic_energies": self._energies,
            "potentials": self._potentials,
        }
        save(path, "KineticFunctional", record)

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        functional = cls(**record["parameters"])
        models = [Model(**model) for model in record["models"]]
        return functional._adopt(
            functional.length, models, record["kinetic_energies"], record["potentials"]
        )


def _particle_numbers(points: Floats) -> Indices:
    """Zero for a density that holds no whole number."""
    # The cap keeps the cast to an integer defined.
    norms = np.minimum(points.sum(axis=1) * (points.shape[1] - 1) ** -0.5, 2.0**30)
    whole = np.round(norms)
    return np.where(np.abs(norms - whole) <= NORM_TOLERANCE * whole, whole, 0).astype(np.intp)
