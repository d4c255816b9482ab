"""The map from a potential straight to its density."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import Floats, as_scalar
from .._files.archive import Record, save
from .._files.atomic import PathLike
from .._models.fitting import fit_model
from .._models.model import Model
from .._problem.samples import as_samples
from . import _training
from ._grid import as_densities, as_functions, shaped
from ._learner import Learner
from ._map_domain import MapDomain


class DensityMap(Learner):
    """n[v] for one particle number, by Gaussian kernel ridge regression with many outputs.

    The distance is d² = ∫ (v − v′)², after each potential's mean has been removed. The arguments
    are those of `KineticFunctional`. After `fit` it has ``sigma_`` and ``lam_``.
    """

    def _features(self, v: Floats) -> Floats:
        """Neither a constant nor the values at the walls change a density."""
        inner = v[:, 1:-1]
        step = as_scalar(self.length, "length") / (v.shape[1] - 1)
        features: Floats = (inner - inner.mean(axis=1, keepdims=True)) * np.sqrt(step)
        return features

    def fit(self, potentials: ArrayLike, densities: ArrayLike) -> Self:
        """Learn from potentials and their densities, both of shape (rows, n_grid)."""
        sigma, lam = self._given()
        v = as_functions(potentials, "potentials", walls=True)[0]
        n = as_densities(densities, "densities", v.shape[1])[0]
        if len(n) != len(v):
            raise ValueError(f"densities has {len(n)} rows, but there are {len(v)} potentials")
        totals = n.sum(axis=1)
        # Quadrature moves a norm by far less than 1%, and one more among 100 particles by as much.
        if not np.ptp(totals) < 0.01 * totals.max():
            raise ValueError("densities must all hold one particle number: fit a map for each")
        # The mean density is the intercept, so that every prediction has the right norm.
        data = as_samples(self._features(v), n, fit_intercept=True)
        sigma, lam = _training.choose(data, [data.kept], sigma, lam, self.threads)
        return self._adopt(fit_model(data, sigma, lam, threads=self.threads))

    def _adopt(self, model: Model) -> Self:
        self._model, self.sigma_, self.lam_ = model, model.sigma, model.lam
        vars(self).pop("_domain", None)
        return self

    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):
            raise ValueError("this DensityMap is not fitted yet: call fit first")
        return self._model

    @cached_property
    def _domain(self) -> MapDomain:
        return MapDomain(self._fitted(), as_scalar(self.length, "length"), self.threads)

    def _as_features(self, v: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        rows, batch = as_functions(v, "v", self._fitted().centres.shape[1] + 2, walls=True)
        return self._features(rows), batch

    def outside(self, v: ArrayLike) -> NDArray[np.bool_]:
        """True, in the shape of the batch, for a potential that `predict` refuses.

        That is one unlike those of the training, or one whose density may be misplaced by over 1%
        and by far more than any held-out density was.
        """
        features, batch = self._as_features(v)
        return shaped(self._domain.outside(features), batch)

    def predict(self, v: ArrayLike) -> Floats:
        """Densities in the shape of ``v``, not negative, and normalised as in the training.

        Raises `ValueError` if a potential is `outside` the training family.
        """
        model, (features, batch) = self._fitted(), self._as_features(v)
        if (strangers := np.flatnonzero(self._domain.outside(features))).size:
            raise ValueError(
                f"row {strangers[0]} of v is outside the family of the training potentials "
                f"({strangers.size} of {len(features)} are), so its density could be far off: "
                "train on potentials like it, or leave out those that outside(v) marks"
            )
        n = np.maximum(model.predict(features, "native", self.threads), 0)
        return shaped(n * (model.intercepts[0].sum() / n.sum(axis=1, keepdims=True)), batch)

    def __getstate__(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "_domain"}

    def save(self, path: PathLike) -> None:
        """Write a file that `krrfast.load` reads."""
        save(
            path,
            "DensityMap",
            {"parameters": self._parameters(), "model": self._fitted().to_record()},
        )

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        return cls(**record["parameters"])._adopt(Model(**record["model"]))
