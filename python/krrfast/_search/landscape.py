"""The results of `sweep` and `learning_curve`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats, Indices
from .._base.errors import NumericalError, import_extra
from .._files.archive import Record, save
from .._files.atomic import PathLike
from .._problem.regions import Regions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Best:
    """The reliable cell with the least error."""

    sigma: float
    lam: float
    error: float


@dataclass(frozen=True, eq=False, repr=False)
class Landscape:
    """The error over a grid of σ and λ.

    - ``sigmas``, ``lams``: the grids, in the order given.
    - ``error``: the ``metric``, indexed [sigma, lam], and NaN where it could not be vouched for.
    - ``regions``: the `Regions` of the training points, or None for a precomputed kernel.
    - ``method``: the algorithm behind each cell: ``"cholesky"``, ``"band"``, ``"lowrank"``,
      ``"iterative"`` or ``"eigh"``.
    - ``extended``: whether a cell needed double-double arithmetic.
    """

    sigmas: Floats
    lams: Floats
    error: Floats
    metric: str
    kernel: str
    regions: Regions | None
    method: NDArray[np.str_]
    extended: NDArray[np.bool_]

    def __post_init__(self) -> None:
        shape = (len(self.sigmas), len(self.lams))
        if not self.error.shape == self.method.shape == self.extended.shape == shape:
            raise ValueError(f"error, method and extended must have the grids' shape, {shape}")

    @property
    def reliable(self) -> NDArray[np.bool_]:
        """Whether each cell meets the accuracy promise, indexed [sigma, lam]."""
        return ~np.isnan(self.error)

    @property
    def best(self) -> Best:
        """The `Best` cell. Raises `NumericalError` if no cell is reliable."""
        if not self.reliable.any():
            raise NumericalError(
                f"no cell of the sweep is reliable: add lams above {self.lams.max():g}"
                + (
                    ", and check that the kernel is positive definite"
                    if self.regions is None
                    else ""
                )
            )
        i, j = np.unravel_index(np.nanargmin(self.error), self.error.shape)
        return Best(float(self.sigmas[i]), float(self.lams[j]), float(self.error[i, j]))

    def __repr__(self) -> str:
        best = self.best if self.reliable.any() else None
        return (
            f"<Landscape of {self.metric}: {len(self.sigmas)} sigmas × {len(self.lams)} lams, "
            f"{np.sum(~self.reliable)} unreliable, best: {best}>"
        )

    def plot(self) -> "Figure":
        """Curves against σ beside a σ–λ map, with the regions shaded and the best cell marked."""
        from ..plotting import plot_landscape

        return plot_landscape(self)

    def to_xarray(self) -> Any:
        """The error as an ``xarray.DataArray`` over ``sigma`` and ``lam``.

        ``reliable``, ``method`` and ``extended`` are further coordinates.
        """
        dims = ("sigma", "lam")
        coords = {name: (dims, getattr(self, name)) for name in ("reliable", "method", "extended")}
        return import_extra("xarray", "tables").DataArray(
            self.error.copy(),
            dims=dims,
            coords={"sigma": self.sigmas, "lam": self.lams, **coords},
            name="error",
            attrs={
                "metric": self.metric,
                "kernel": self.kernel,
                **(asdict(self.regions) if self.regions else {}),
            },
        )

    def to_pandas(self) -> Any:
        """A ``pandas.DataFrame`` with one row for each cell."""
        sigma, lam = np.meshgrid(self.sigmas, self.lams, indexing="ij")
        columns = {"sigma": sigma, "lam": lam}
        columns |= {
            name: getattr(self, name) for name in ("error", "reliable", "method", "extended")
        }
        return import_extra("pandas", "tables").DataFrame(
            {k: v.ravel() for k, v in columns.items()}
        )

    def save(self, path: PathLike) -> None:
        """Write a file that `load` reads. It replaces ``path`` only once it is complete."""
        save(path, "Landscape", self._to_record())

    def _to_record(self) -> Record:
        return asdict(self)

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        return cls(**{**record, "regions": record["regions"] and Regions(**record["regions"])})


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """The held-out error against the training size.

    - ``sizes``: in the order given.
    - ``landscapes``: a `Landscape` for each size, with the mean error over the repeats.
    - ``repeat_errors``: `errors` for each repeat, indexed [repeat, size]. A file of format 1 has
      None.
    """

    sizes: Indices
    landscapes: tuple[Landscape, ...]
    repeat_errors: Floats | None = None

    @property
    def errors(self) -> Floats:
        """The error to expect at each size: σ and λ are chosen on its training rows alone.

        The choice is by leave-one-out, in the first fold if there are several.
        """
        return self.best_errors if self.repeat_errors is None else self.repeat_errors.mean(axis=0)

    @property
    def best_errors(self) -> Floats:
        """The least reliable error at each size, or NaN if there is none.

        That cell is chosen in hindsight, on the points that score it, so it flatters the model.
        """
        return np.array([np.fmin.reduce(scan.error, axis=None) for scan in self.landscapes])

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """`errors` against the training size on logarithmic axes, in a band over the repeats."""
        from ..plotting import plot_learning_curve

        return plot_learning_curve(self, ax)

    def save(self, path: PathLike) -> None:
        """Write a file that `load` reads. It replaces ``path`` only once it is complete."""
        landscapes = [scan._to_record() for scan in self.landscapes]
        save(path, "LearningCurve", {**vars(self), "landscapes": landscapes})

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        return cls(
            record["sizes"],
            tuple(map(Landscape._from_record, record["landscapes"])),
            record.get("repeat_errors"),
        )
