"""What plain float64 gives, beside the exact answer."""

import math

import numpy as np
from matplotlib.figure import Figure
from scipy.special import erf, wofz

from .._base.checks import Floats
from .._runtime.threads import blas_team
from . import _box, _cosine
from ._section import Exhibit, Section, number
from ._study import Study

_COSINE_LAM = 1e-8


def compute() -> Section:
    cosine, box = _cosine.STUDY, _box.study()
    exact = cosine.error(cosine.size, cosine.sigmas, np.array([_COSINE_LAM]))[:, 0]
    with blas_team(1):  # On systems this small, the BLAS's threads only wait for each other.
        closed_form = np.array([_plain_cosine(cosine.size, sigma) for sigma in cosine.sigmas])
        solved = _plain_box(box.sigmas)
    return Section(
        "float64 beside the exact answer",
        "The usual formulas in the usual arithmetic go wrong here, and give no sign of it.",
        [],
        [
            _comparison(cosine, _COSINE_LAM, "The closed form", exact, closed_form),
            _comparison(box, _box.LAM, "An LU solve", _box.curves()[:, 0], solved),
        ],
    )


def _comparison(study: Study, lam: float, method: str, exact: Floats, plain: Floats) -> Exhibit:
    wrong = ~np.isclose(plain, exact, rtol=0.01, atol=0)
    kinds = (
        ("float64, within 1%", ~wrong, ".", "C0"),
        ("float64, wrong", wrong & (plain > 0), ".", "C3"),
        ("float64, negative", plain < 0, "x", "C1"),
    )

    def draw(canvas: Figure) -> None:
        top, bottom = canvas.subplots(2, sharex=True, height_ratios=(5, 2))
        study.draw(top, exact[:, None], ["exact"])
        for label, cells, marker, colour in kinds:
            for ax, values in ((top, plain), (bottom, plain / exact - 1)):
                if cells.any():
                    style = {"ms": 3.5, "mew": 0.7, "color": colour, "label": label}
                    ax.plot(study.sigmas[cells], np.abs(values[cells]), marker, **style)
        top.legend(loc="lower right", frameon=True)
        bottom.axhline(0.01, color="0.4", ls=":", lw=1)
        bottom.set(yscale="log", xlabel=top.get_xlabel(), ylabel="relative error")
        top.label_outer()

    return Exhibit(
        f"{study.name}_float64",
        f"The {study.name} in float64",
        f"{method} in float64, with {study.size} training points and λ = {number(lam)}, is more "
        f"than 1% off for {wrong.sum()} of {len(wrong)} σ."
        + " Negative results are drawn at their size."
        * bool((plain < 0).any()),
        {"sigma": study.sigmas, "exact": exact, "float64": plain},
        draw,
        size=(6.4, 5),
    )


def _solve(squared_distances: Floats, labels: Floats, sigma: float, lam: float) -> Floats:
    """The coefficients, which are NaN if the matrix is singular after rounding."""
    system = np.exp(squared_distances / (-2 * sigma**2)) + lam * np.eye(len(labels))
    try:
        return np.asarray(np.linalg.solve(system, labels), dtype=float)
    except np.linalg.LinAlgError:
        return np.full(len(labels), np.nan)


def _plain_cosine(size: int, sigma: float) -> float:
    x = np.linspace(0, 1, size)
    squares, middles = np.subtract.outer(x, x) ** 2, np.add.outer(x, x) / 2
    alpha = _solve(squares, np.cos(x), sigma, _COSINE_LAM)
    gram = np.exp(-squares / (4 * sigma**2)) * (erf(middles / sigma) + erf((1 - middles) / sigma))
    # Faddeeva's function stands in for the complex erf, which would overflow.
    tails = np.exp(1j * x - (x / sigma) ** 2 / 2) * wofz((sigma + 1j * x / sigma) / math.sqrt(2))
    b = (np.exp(1j * x) * (2 * tails[0].real - tails[::-1] - tails.conj())).real
    terms = alpha @ gram @ alpha / 2 - math.sqrt(2) * alpha @ b
    return float(_cosine.STUDY.benchmark + sigma * math.sqrt(math.pi) * terms)


def _plain_box(sigmas: Floats) -> Floats:
    data, (z, labels) = _box.training_set(), _box.test_set()
    points = np.vstack([data.X, z]) - data.X.mean(axis=0)
    norms, n = np.sum(points**2, axis=1), len(data.X)
    among, across = np.split(norms[:, None] + norms[:n] - 2 * points @ points[:n].T, [n])
    np.fill_diagonal(among, 0)
    residuals = [
        np.exp(across / (-2 * sigma**2)) @ _solve(among, data.y, sigma, _box.LAM) - labels
        for sigma in sigmas
    ]
    errors: Floats = np.mean(np.square(residuals), axis=1)
    return errors
