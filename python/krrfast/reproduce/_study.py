"""The figures that the cosine, the well and the box have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._base.checks import Floats
from .._problem.regions import Regions
from ..plotting import draw_curves, draw_map, math_number, shade_regions
from ._section import Exhibit, grid_columns, number

# Below this, the best error is proportional to λ.
MODERATE_LAM = 1e-2


def decades(first: int, last: int, per_decade: int = 1) -> Floats:
    """A logarithmic grid from 10^first to 10^last."""
    exponents = np.arange(first * per_decade, last * per_decade + 1) / per_decade
    return np.array([10**exponent for exponent in exponents.tolist()])


def _side_legend(ax: Axes, title: str | None = None) -> None:
    ax.legend(title=title, loc="center left", bbox_to_anchor=(1, 0.5))


@dataclass(frozen=True)
class Study:
    """One model problem. ``error(size, sigmas, lams)`` is indexed [sigma, lam].

    ``size`` is the training size where it is not varied, and ``benchmark`` the error of predicting
    zero. ``label`` names the error on an axis, and ``sigma_unit`` follows the name of σ.
    """

    name: str
    symbol: str
    label: str
    sigma_unit: str
    size: int
    benchmark: float
    sigmas: Floats
    error: Callable[[int, Floats, Floats], Floats]
    regions: Callable[[int], Regions]

    def draw(self, ax: Axes, error: Floats, labels: Sequence[str]) -> None:
        """Curves over the study's σ, on the shaded regions."""
        draw_curves(ax, self.sigmas, error, labels)
        shade_regions(ax, self.regions(self.size))
        ax.set(xlabel=ax.get_xlabel() + self.sigma_unit, ylabel=self.label)

    def draw_map(self, ax: Axes, sigmas: Floats, lams: Floats, error: Floats) -> None:
        draw_map(ax, sigmas, lams, error, self.label)
        shade_regions(ax, self.regions(self.size), fill=False)
        ax.set_xlabel(ax.get_xlabel() + self.sigma_unit)

    def by_size(self, figure: int, sizes: Sequence[int], lam: float) -> tuple[Exhibit, Floats]:
        """The figure of several training sizes, and its errors indexed [sigma, size]."""
        error = np.hstack([self.error(size, self.sigmas, np.array([lam])) for size in sizes])
        spacings = [self.regions(size).sigma_s for size in sizes]

        def draw(canvas: Figure) -> None:
            ax = canvas.subplots()
            self.draw(ax, error, [str(size) for size in sizes])
            for line, spacing, values in zip(list(ax.lines), spacings, error.T, strict=True):
                height = np.exp(np.interp(np.log(spacing), np.log(self.sigmas), np.log(values)))
                ax.plot(spacing, height, "o", mfc="white", mec=line.get_color(), ms=4.5)
            ax.plot([], [], "o", mfc="white", mec="0.3", ms=4.5, label=r"$\sigma_s$")
            _side_legend(ax, "$N_T$")

        exhibit = Exhibit(
            f"fig{figure:02}_{self.name}_sizes",
            f"Figure {figure}: the {self.name}, for several training sizes",
            f"{self.symbol} against σ at λ = {number(lam)}. Circles mark each σₛ, the median "
            f"distance to a nearest neighbour. The shading is for {self.size} points.",
            grid_columns({"sigma": self.sigmas, "n_train": sizes, "lam": [lam]}, error=error),
            draw,
        )
        return exhibit, error

    def by_lam(self, figure: int, lams: Floats, error: Floats) -> Exhibit:
        def draw(canvas: Figure) -> None:
            ax = canvas.subplots()
            self.draw(ax, error, [f"${math_number(lam)}$" for lam in lams])
            _side_legend(ax, r"$\lambda$")

        return Exhibit(
            f"fig{figure:02}_{self.name}_lams",
            f"Figure {figure}: the {self.name}, for several λ",
            f"{self.symbol} against σ with {self.size} training points.",
            grid_columns({"sigma": self.sigmas, "lam": lams}, error=error),
            draw,
        )

    def landscape(self, sigmas: Floats, lams: Floats) -> Exhibit:
        error = self.error(self.size, sigmas, lams)
        return Exhibit(
            f"{self.name}_map",
            f"The {self.name} over σ and λ",
            f"{self.symbol} with {self.size} training points. The star is the best cell, and the "
            "dashed lines divide the regions.",
            grid_columns({"sigma": sigmas, "lam": lams}, error=error),
            lambda canvas: self.draw_map(canvas.subplots(), sigmas, lams, error),
        )

    def best_by_lam(self, figure: int, lams: Floats, sigmas: Floats, errors: Floats) -> Exhibit:
        moderate = lams <= MODERATE_LAM
        line = lams[lams <= 1] * np.exp(np.log(errors / lams)[moderate].mean())

        def draw(canvas: Figure) -> None:
            ax = canvas.subplots()
            ax.axhline(self.benchmark, color="0.4", ls=":", lw=1, label="predicting zero")
            ax.loglog(lams[lams <= 1], line, "--", color="C1", lw=1, label=r"$\propto\lambda$")
            ax.loglog(lams, errors, "o-", color="#31688e", ms=3, label=r"at the best $\sigma$")
            ax.set(xlabel=r"regularisation $\lambda$", ylabel=self.label)
            ax.legend(loc="lower right")

        return Exhibit(
            f"fig{figure:02}_{self.name}_best",
            f"Figure {figure}: the {self.name}'s best error",
            f"The least {self.symbol} over all σ against λ, with {self.size} training points.",
            {"lam": lams, "sigma": sigmas, "error": errors},
            draw,
        )
