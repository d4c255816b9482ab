"""Up to four fermions in a box: Figures 1 and 20."""

from dataclasses import replace
from functools import cache

import numpy as np
from matplotlib.figure import Figure

from .. import datasets
from .._base.checks import Floats
from .._models.fitting import fit_model
from .._problem.regions import regions
from .._problem.samples import as_samples
from .._search.api import sweep
from . import _claims
from ._section import KCAL_PER_HARTREE, Claim, Exhibit, Section, number
from ._study import Study, decades

SIZES = (40, 80, 160, 280, 400)
SIZE = SIZES[-1]
# The paper's best model, and the σ above which it could not draw that λ.
SIGMA, LAM, MSE, CUT = 1.86, 3.2e-14, 1.43e-7, 10**5.5
LAMS = np.array([LAM, 1e-10, 1e-6, 1e-2])
# The paper's potentials were random, so its numbers are judged against the spread of our draws.
_DRAWS = 8


def training_set(size: int = SIZE, draw: int = 0) -> datasets.Dataset:
    return datasets.box(size // 4, seed=1 + draw)


@cache
def test_set() -> tuple[Floats, Floats]:
    data = datasets.box(1000, seed=0)
    return data.X, data.y


def _error(size: int, sigmas: Floats, lams: Floats) -> Floats:
    data = training_set(size)
    return sweep(data.X, data.y, sigmas, lams, test=test_set(), progress=False).error


def _residuals(data: datasets.Dataset) -> Floats:
    """Of the paper's best model, on the test set."""
    model = fit_model(as_samples(data.X, data.y), SIGMA, LAM)
    z, labels = test_set()
    return model.predict(z, "native", None).ravel() - labels


def study() -> Study:
    return Study(
        name="box",
        symbol="MSE",
        label=r"mean square error (hartree$^2$)",
        sigma_unit=" (bohr$^{-1/2}$)",
        size=SIZE,
        benchmark=float(np.mean(test_set()[1] ** 2)),
        sigmas=decades(-3, 9, 8),
        error=_error,
        regions=lambda size: regions(training_set(size).X),
    )


@cache
def curves() -> Floats:
    """The errors of Figure 20, indexed [sigma, lam]."""
    return _error(SIZE, study().sigmas, LAMS)


def compute() -> Section:
    box, by_lam = study(), curves()
    figure_1, by_size = box.by_size(1, SIZES, 1e-10)
    draws = [training_set(draw=draw) for draw in range(_DRAWS)]
    spacings = [regions(data.X).sigma_s for data in draws]
    residuals = np.array([_residuals(data) for data in draws])
    squares = np.mean(residuals**2, axis=1).tolist()
    absolutes = (KCAL_PER_HARTREE * np.mean(np.abs(residuals), axis=1)).tolist()
    i, j = np.unravel_index(by_lam.argmin(), by_lam.shape)
    beyond = by_lam[box.sigmas > CUT, 0]
    at_best = f"at σ = {SIGMA}, λ = {number(LAM)}"
    return Section(
        "Up to four fermions in a box",
        "T is learned from the densities of one to four fermions in potentials of three random "
        "Gaussian dips, and tested on 4,000 others. Our potentials are a fresh draw from the "
        "paper's distribution.",
        [
            _claims.benchmark(box),
            _claims.widening(box, SIZES, by_size),
            _claims.splitting(box, LAMS, by_lam),
            _against_draws(f"σₛ with {SIZE} points", 0.022, spacings),
            _against_draws(f"MSE {at_best}, in hartree²", MSE, squares),
            _against_draws(f"MAE {at_best}, in kcal/mol", 0.12, absolutes),
            Claim(
                "The best model of Figure 20",
                f"σ = {SIGMA}, λ = {number(LAM)}",
                f"σ = {number(box.sigmas[i])}, λ = {number(LAMS[j])}",
                bool(LAMS[j] == LAM and abs(np.log2(box.sigmas[i] / SIGMA)) < 1),
                f"Its MSE is {number(by_lam[i, j])}; agreement means σ within a factor of two.",
            ),
            _claims.plateaus(box, LAM, by_lam[:, 0]),
            Claim(
                f"The λ = {number(LAM)} curve is numerically unstable above log σ = 5.5",
                "not drawn there",
                f"{np.isfinite(beyond).sum()} of {len(beyond)} points drawn",
                bool(np.isnan(beyond).any()),
                "The limit is that of float64, not of the model. Double-double arithmetic draws "
                f"the curve up to log σ = {np.log10(box.sigmas[-1]):.0f}.",
            ),
        ],
        [figure_1, _figure_20(box, by_lam), box.landscape(decades(-3, 8, 5), decades(-18, 2, 2))],
    )


def _figure_20(box: Study, error: Floats) -> Exhibit:
    plain = box.by_lam(20, LAMS, error)

    def draw(canvas: Figure) -> None:
        assert plain.draw
        plain.draw(canvas)
        ax = canvas.axes[0]
        ax.plot(SIGMA, MSE, "x", color="C3")
        for text, point, offset in (
            ("the paper's best", (SIGMA, MSE), (35, 0)),
            ("the paper stops here", (CUT, np.interp(CUT, box.sigmas, error[:, 0])), (-15, -35)),
        ):
            ax.annotate(
                text,
                point,
                offset,
                textcoords="offset points",
                va="center",
                size="small",
                arrowprops={"arrowstyle": "->", "color": "0.3", "relpos": (0, 0.5), "shrinkB": 4},
            )

    remark = f" The λ = {number(LAM)} curve goes on where float64 cut the paper's short."
    return replace(plain, draw=draw, caption=plain.caption + remark)


def _against_draws(statement: str, paper: float, values: list[float]) -> Claim:
    low, high = min(values), max(values)
    return Claim(
        statement,
        number(paper),
        number(values[0]),
        low <= paper <= high,
        f"{len(values)} draws of the training set give {number(low)} to {number(high)}; agreement "
        "means within that range.",
    )
