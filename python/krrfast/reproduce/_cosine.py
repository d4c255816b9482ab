"""cos x on [0, 1]: Figures 2, 3 and 12, the limits, and the fitted functions."""

import numpy as np
from matplotlib.figure import Figure

from .. import cosine
from .._base.checks import Floats
from .._models.fitting import solve_ridge
from .._problem.kernels import kernel_matrix
from .._problem.regions import regions
from ..plotting import math_number
from . import _claims
from ._section import Claim, Exhibit, Section, grid_columns, number
from ._study import Study, decades

STUDY = Study(
    name="cosine",
    symbol="Δf",
    label=r"$\Delta f$",
    sigma_unit="",
    size=33,
    benchmark=cosine.BENCHMARK_ERROR,
    sigmas=decades(-4, 9, 40),
    error=lambda size, sigmas, lams: cosine.error(size, sigmas, lams, progress=False),
    regions=lambda size: regions(np.linspace(0, 1, size)),
)
SIZES = (3, 5, 9, 17, 33, 65)
LAMS = np.array([1e-14, 1e-10, 1e-6, 1e-2, 1, 100])


def compute() -> Section:
    figure_2, by_size = STUDY.by_size(2, SIZES, 1e-6)
    by_lam = STUDY.error(STUDY.size, STUDY.sigmas, LAMS)
    lams = decades(-14, 4, 2)
    best = np.array([(b.sigma, b.error) for b in (cosine.best(STUDY.size, lam) for lam in lams)])
    return Section(
        "The cosine",
        "cos x is learned from evenly spaced points on [0, 1]. The error Δf is the integral of the "
        "squared residual.",
        [
            _claims.benchmark(STUDY),
            _claims.boundary(STUDY, -1),
            _claims.widening(STUDY, SIZES, by_size),
            _depth_claim(by_size[:, SIZES.index(STUDY.size)]),
            _cusp_claim(),
            _monotonic_claim("the training size grows", by_size),
            _monotonic_claim("λ falls", by_lam[:, ::-1]),
            _claims.splitting(STUDY, LAMS, by_lam),
            _claims.proportional(STUDY, lams, best[:, 1]),
            _claims.plateaus(STUDY, LAMS[0], by_lam[:, 0]),
            _polynomial_claim(LAMS[0]),
        ],
        [
            figure_2,
            STUDY.by_lam(3, LAMS, by_lam),
            STUDY.best_by_lam(12, lams, best[:, 0], best[:, 1]),
            STUDY.landscape(decades(-3, 8, 16), decades(-20, 2, 6)),
            _limits(),
            _fits(),
        ],
    )


def _depth_claim(error: Floats) -> Claim:
    depth = np.log10(min(error[0], error[-1]) / error.min())
    return Claim(
        "The bottom of the valley is deeper than its walls",
        "by an order of magnitude",
        f"by {depth:.1f} orders",
        round(depth) == 1,
        f"With {STUDY.size} points in Figure 2. We measure the walls at the lower of the curve's "
        "two ends, and the paper may mean another place.",
    )


def _cusp_claim() -> Claim:
    cusps = [cosine.cusp(size, 1e-6) for size in SIZES]
    places = np.array([cusp.sigma if cusp else np.nan for cusp in cusps])
    ratios = places * (np.array(SIZES) - 1)
    return Claim(
        "A cusp lies left of the valley, and moves left as the training size grows",
        "it does",
        f"from σ = {number(places[0])} to {number(places[-1])}",
        bool(np.all(np.diff(places) < 0)),
        f"For {SIZES[0]} to {SIZES[-1]} points it lies at "
        f"{ratios.min():.2f} to {ratios.max():.2f} σₛ.",
    )


def _monotonic_claim(change: str, error: Floats) -> Claim:
    share = np.mean(error[:, 1:] < 1.01 * error[:, :-1])
    return Claim(
        f"At any σ, Δf falls nearly monotonically as {change}",
        "nearly always",
        f"{share:.1%} of the time",
        bool(share > 0.9),
        "How often the next curve is at most 1% higher; agreement means over 90%.",
    )


def _polynomial_claim(lam: float) -> Claim:
    plateaus = cosine.plateaus(STUDY.size, lam)[:3]
    middles = np.sqrt([p.start * min(p.end, 1e4 * p.start) for p in plateaus])
    found = STUDY.error(STUDY.size, middles, np.array([lam]))[:, 0]
    heights = [plateau.height for plateau in plateaus]
    return Claim(
        "On a plateau the model is a polynomial",
        "it is",
        "Δf = " + ", ".join(map(number, found)),
        bool(np.allclose(found, heights, rtol=0.02, atol=0)),
        f"Least-squares polynomials of degree 0, 1 and 2 give {', '.join(map(number, heights))}.",
    )


def _limits() -> Exhibit:
    size, sigmas, lams = STUDY.size, STUDY.sigmas, np.array([1e-14, 1e3])
    error = STUDY.error(size, sigmas, lams)
    comb = cosine.comb_limit(size, sigmas, lams)
    stiff = cosine.large_lam_limit(size, sigmas, lams)
    widest = np.broadcast_to(cosine.large_sigma_limit(size, lams), error.shape)
    plateaus = cosine.plateaus(size, lams[0])[:5]
    steps = np.full(error.shape, np.nan)
    for plateau in plateaus:
        steps[(sigmas >= plateau.start) & (sigmas < plateau.end), 0] = plateau.height
    comb[sigmas > 0.5 / (size - 1)] = stiff[:, 0] = np.nan
    cusp, best = cosine.cusp(size, lams[0]), cosine.best(size, lams[0])

    def draw(canvas: Figure) -> None:
        left, right = canvas.subplots(1, 2, width_ratios=(3, 2))
        for k, ax in enumerate((left, right)):
            STUDY.draw(ax, error[:, k : k + 1], ["exact"])
            ax.set_title(rf"$\lambda = {math_number(lams[k])}$", pad=16)
        left.plot(
            sigmas,
            np.where(comb[:, 0] > 0, comb[:, 0], np.nan),
            "--",
            color="C1",
            label="comb limit",
        )
        left.plot(sigmas, steps[:, 0], color="C2", lw=1, label="plateaus")
        for p in plateaus:
            left.text(
                p.start * 1.4, p.height / 2, f"$p={p.degree}$", va="top", color="C2", size="small"
            )
        for cell, marker, name in ((cusp, "v", "cusp"), (best, "*", "best")):
            if cell:
                left.plot(cell.sigma, cell.error, marker, color="C3", ms=7, label=name)
        left.legend(loc="lower right")
        right.plot(sigmas, stiff[:, 1], "--", color="C1", label=r"large $\lambda$")
        right.plot(sigmas, widest[:, 1], ":", color="C2", label=r"large $\sigma$")
        right.axhline(STUDY.benchmark, color="0.4", ls=":", lw=1, label=r"$\Delta f_0$")
        right.set_yscale("linear")
        right.legend(loc="center right")

    return Exhibit(
        "cosine_limits",
        "The cosine beside its limits",
        f"With {size} training points. Plateau p is the least-squares polynomial of degree p, and "
        "ends where λ halves the model's term of that degree.",
        grid_columns(
            {"sigma": sigmas, "lam": lams},
            error=error,
            comb_limit=comb,
            large_lam_limit=stiff,
            large_sigma_limit=widest,
            plateau=steps,
        ),
        draw,
        size=(10, 4.2),
    )


def _fits() -> Exhibit:
    size, lam = 9, 1e-6
    x, z = np.linspace(0, 1, size), np.linspace(0, 1, 401)
    widths = {
        "comb": 0.02,
        "near the cusp": 0.065,
        "valley": 0.6,
        "plateau 1": 150,
        "plateau 0": 1e5,
    }
    fits = np.array(
        [
            kernel_matrix(z, x, sigma=s) @ solve_ridge(kernel_matrix(x, sigma=s), np.cos(x), lam)
            for s in widths.values()
        ]
    )

    def draw(canvas: Figure) -> None:
        axes = canvas.subplots(1, len(widths), sharey=True)
        for ax, (name, sigma), fit in zip(axes, widths.items(), fits, strict=True):
            ax.plot(z, np.cos(z), color="0.75", lw=3.5, label=r"$\cos x$")
            ax.plot(z, fit, color="#31688e", lw=1.2, label="model")
            ax.plot(x, np.cos(x), "o", color="C3", ms=3, label="training")
            ax.set(xlabel="$x$", title=rf"{name}, $\sigma = {math_number(sigma)}$")
        axes[0].set_ylabel("$f(x)$")
        axes[-1].legend(loc="lower left")

    return Exhibit(
        "cosine_fits",
        "The fitted function in each region",
        f"With {size} training points and λ = {number(lam)}. Narrow Gaussians form a comb, and "
        "very wide ones a line, then a constant.",
        grid_columns({"sigma": list(widths.values()), "x": z}, model=fits),
        draw,
        size=(11, 2.9),
    )
