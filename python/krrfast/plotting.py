"""Figures of landscapes and learning curves, and their pieces, which draw onto given axes.

Grids may come in any order and with repeats. Zero has no place on a logarithmic axis, so λ = 0 and
errors of exactly 0 are drawn just below the positive values, and labelled. NaN is a flagged cell.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from ._base.checks import Floats, as_grid, as_real
from ._plots.figures import new_figure
from ._problem.regions import REGION_NAMES, Regions

__all__ = [
    "draw_curves",
    "draw_map",
    "mark_best",
    "math_number",
    "plot_landscape",
    "plot_learning_curve",
    "shade_regions",
]

MAX_CURVES = 7
_FEW = 12  # points, each of which then has a marker
_METRICS = {
    "mse": "mean square error",
    "rmse": "root mean square error",
    "mae": "mean absolute error",
    "max": "largest error",
}
_SHADES = ("#f6e9dc", "#ffffff", "#e4ebf5")
_FLAGGED = "0.82"
_SIGMA = r"length scale $\sigma$"


def math_number(value: float) -> str:
    r"""Three digits of a number as mathtext, without the dollar signs: ``3.2\times10^{-14}``."""
    if value == 0 or 1e-2 <= abs(value) < 999.5:
        return f"{value:.3g}"
    digits, exponent = f"{value:.2e}".split("e")
    factor = "" if float(digits) == 1 else rf"{float(digits):g}\times"
    return f"{factor}10^{{{int(exponent)}}}"


def _table(error: ArrayLike, shape: tuple[int, int]) -> Floats:
    table = as_real(error, "error")
    if table.shape != shape:
        raise ValueError(f"error must have the shape {shape}, but has {table.shape}")
    return np.where(np.isfinite(table), table, np.nan)


def _stand_in(values: Floats) -> float:
    """Where zero goes: below the positive values, by a decade or a tenth of their range."""
    logs = np.log10(values[values > 0])
    return float(10 ** max(logs.min() - max(np.ptp(logs) / 10, 1), -307)) if logs.size else 1.0


def _label_zero(ax: Axes, place: float, values: Floats) -> None:
    """Ticks the vertical axis over the positive ``values``, and with a 0 at ``place``."""
    ticks = []
    if (positive := values[values > 0]).size:
        low, high = positive.min(), positive.max()
        decades = np.asarray(LogLocator(numticks=8).tick_values(low / 2, high * 2))
        ticks = list(decades[(decades >= low / 2) & (decades <= high * 2)]) or [low]
    ax.set_yticks([place, *ticks], ["0", *(f"${math_number(tick)}$" for tick in ticks)])
    ax.yaxis.set_minor_locator(NullLocator())


def _tick_lone_value(axis: Axis, grid: Floats) -> None:
    if len(grid) == 1:
        axis.set_ticks(grid, [f"${math_number(grid[0])}$"])
        axis.set_minor_locator(NullLocator())


def _edges(grid: Floats) -> Floats:
    """The borders of cells around an ascending grid, half-way in the logarithm."""
    logs = np.log10(grid)
    steps = np.minimum(np.diff(logs), 4) if len(grid) > 1 else np.ones(1)
    padded = np.concatenate([logs[:1] - steps[0], logs, logs[-1:] + steps[-1]])
    edges: Floats = 10 ** np.maximum((padded[1:] + padded[:-1]) / 2, -308)
    return edges


def _draw_lines(ax: Axes, x: Floats, error: Floats, labels: Sequence[str], **style: Any) -> None:
    x, rows = np.unique(x, return_index=True)
    error = error[rows]
    zero = _stand_in(error)
    ax.set(xscale="log", yscale="log")
    colours = mpl.colormaps["viridis"](np.linspace(0.05, 0.85, len(labels)))
    for values, label, colour in zip(error.T, labels, colours, strict=True):
        # A point between two gaps has no line to show it.
        known = np.pad(~np.isnan(values), 1)
        dots = known[1:-1] & ((len(x) <= _FEW) | ~(known[:-2] | known[2:]))
        options = {"color": colour, "marker": "o" if dots.any() else "", "markersize": 3.5} | style
        ax.plot(x, np.where(values == 0, zero, values), label=label, markevery=dots, **options)
    margin = 3 if len(x) == 1 else (x[-1] / x[0]) ** (0.05 * (len(x) <= _FEW))
    ax.set_xlim(x[0] / margin, x[-1] * margin)
    _tick_lone_value(ax.xaxis, x)
    if (error == 0).any():
        _label_zero(ax, zero, error)
    if np.isnan(error).all():
        ax.set_ylim(1, 10)
        ax.yaxis.set(major_locator=NullLocator(), minor_locator=NullLocator())
        ax.text(0.5, 0.5, "no reliable cell", ha="center", va="center", transform=ax.transAxes)


def draw_curves(
    ax: Axes, sigmas: ArrayLike, error: ArrayLike, labels: Sequence[str], **style: Any
) -> None:
    """One curve against σ for each column of ``error``, from dark to light, on logarithmic axes.

    Flagged cells are gaps. ``labels`` are for ``ax.legend()``, and ``style`` goes to ``ax.plot``.
    """
    grid = as_grid(sigmas, "sigmas")
    _draw_lines(ax, grid, _table(error, (len(grid), len(labels))), labels, **style)
    ax.set_xlabel(_SIGMA)


def mark_best(ax: Axes, x: float, y: float, label: str | None = None) -> None:
    """A star at one point."""
    (star,) = ax.plot(x, y, "*", color="#e8372c", mec="white", mew=0.7, ms=14, label=label)
    star.set(zorder=5, clip_on=False, in_layout=False)


def draw_map(
    ax: Axes, sigmas: ArrayLike, lams: ArrayLike, error: ArrayLike, label: str = "error"
) -> None:
    """``error[sigma, lam]`` in colour, with a colour bar and a star on the best cell.

    Flagged cells are grey, and errors of exactly 0 are white.
    """
    sigmas, lams = as_grid(sigmas, "sigmas"), as_grid(lams, "lams", allow_zero=True)
    table = _table(error, (len(sigmas), len(lams)))
    sigmas, rows = np.unique(sigmas, return_index=True)
    lams, columns = np.unique(lams, return_index=True)
    table = table[np.ix_(rows, columns)]
    places = np.where(lams == 0, _stand_in(lams), lams)

    positive = table[table > 0]
    low, high = (positive.min(), positive.max()) if positive.size else (1.0, 1.0)
    norm = LogNorm(*((low, high) if high > 1.001 * low else (low / 2, high * 2)))
    ax.set(xscale="log", yscale="log", xlabel=_SIGMA, ylabel=r"regularisation $\lambda$")
    mesh = ax.pcolormesh(
        _edges(sigmas),
        _edges(places),
        np.where(table == 0, low / 10, table).T,
        norm=norm,
        cmap=mpl.colormaps["viridis_r"].with_extremes(bad=_FLAGGED, under="white"),
        rasterized=True,
    )
    _tick_lone_value(ax.xaxis, sigmas)
    _tick_lone_value(ax.yaxis, places)
    if lams[0] == 0:
        _label_zero(ax, places[0], lams)
    if positive.size:
        ax.figure.colorbar(mesh, ax=ax, label=label, pad=0.02)
    if not np.isnan(table).all():
        i, j = np.unravel_index(np.nanargmin(table), table.shape)
        mark_best(ax, sigmas[i], places[j])
    keys = [
        ax.fill([], [], facecolor=colour, edgecolor="0.4", linewidth=0.5, label=name)[0]
        for name, colour, cells in (
            ("flagged", _FLAGGED, np.isnan(table)),
            ("exactly 0", "white", table == 0),
        )
        if cells.any()
    ]
    if keys:
        ax.legend(handles=keys, loc="upper left", fontsize="small")


def shade_regions(ax: Axes, regions: Regions | None, *, fill: bool = True) -> None:
    """Shades the comb, the valley and the plateaus within the σ limits, and names them above.

    Call it after drawing. Without ``fill``, as on a map, dashed lines mark the borders instead.
    """
    if regions is None:
        return
    low, high = ax.get_xlim()
    borders = np.clip([low, regions.sigma_s, regions.sigma_l, high], low, high)
    for name, shade, start, end in zip(REGION_NAMES, _SHADES, borders, borders[1:], strict=False):
        if fill and end > start:
            ax.axvspan(start, end, facecolor=shade, linewidth=0, zorder=0)
        if not fill and low < start < high:
            ax.axvline(start, color="white", linewidth=0.9, linestyle="--")
        if np.log(end / start) > 0.08 * np.log(high / low):
            ax.annotate(
                name,
                (np.sqrt(start * end), 1),
                xycoords=ax.get_xaxis_transform(),
                xytext=(0, 3),
                textcoords="offset points",
                ha="center",
                va="bottom",
                color="0.35",
                fontsize="small",
            )
    ax.set_xlim(low, high)


def plot_landscape(scan: Any) -> Figure:
    """Curves against σ beside the σ–λ map, as a new pyplot figure.

    The map has every λ. The curves are those of up to `MAX_CURVES`, the best one among them.
    """
    figure = new_figure(11, 4.2)
    left, right = figure.subplots(1, 2)
    metric = _METRICS[scan.metric]
    best = scan.best if scan.reliable.any() else None

    lams, columns = np.unique(scan.lams, return_index=True)
    usable = scan.reliable[:, columns].any(axis=0) | (best is None)
    lams, columns = lams[usable], columns[usable]
    shown = np.linspace(0, len(lams) - 1, min(len(lams), MAX_CURVES)).round().astype(int)
    if best:
        place = np.searchsorted(lams, best.lam)
        shown[np.abs(shown - place).argmin()] = place
    error = scan.error[:, columns[shown]]
    draw_curves(left, scan.sigmas, error, [f"${math_number(lam)}$" for lam in lams[shown]])
    left.set_ylabel(metric)
    draw_map(right, scan.sigmas, scan.lams, scan.error, metric)
    shade_regions(left, scan.regions)
    shade_regions(right, scan.regions, fill=False)
    if best:
        left.legend(
            title=r"$\lambda$",
            fontsize="small",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
        )
        mark_best(left, best.sigma, best.error or _stand_in(error))
        figure.suptitle(
            rf"best {metric} ${math_number(best.error)}$ at $\sigma = {math_number(best.sigma)}$, "
            rf"$\lambda = {math_number(best.lam)}$",
            fontsize="medium",
        )
    return figure


def plot_learning_curve(curve: Any, ax: Axes | None = None) -> Figure:
    """The error to expect against the training size, in a band over any repeats, on
    ``ax`` or in a new pyplot figure.

    Curves drawn onto the same axes take successive colours, and are labelled by their kernel.
    """
    if ax is None:
        ax = new_figure(5.5, 4.2).subplots()
    scan, earlier = curve.landscapes[0], len(ax.lines)
    before = ax.get_xlim() if earlier else ()
    sizes, error = curve.sizes.astype(float), curve.errors[:, None]
    _draw_lines(ax, sizes, error, [scan.kernel], color=f"C{earlier}")
    if curve.repeat_errors is not None and len(curve.repeat_errors) > 1:
        order = sizes.argsort()
        ends = (f(curve.repeat_errors, axis=0)[order] for f in (np.min, np.max))
        ax.fill_between(sizes[order], *ends, color=f"C{earlier}", alpha=0.2, linewidth=0)
    low, high = np.quantile([*before, *ax.get_xlim()], [0, 1])
    ax.set(xlim=(low, high), xlabel="training points", ylabel=_METRICS[scan.metric])
    steps = (1, 2, 5) if high < 1000 * low else (1,)
    ax.xaxis.set_major_locator(
        LogLocator(subs=steps) if high > 5 * low else MaxNLocator(5, integer=True)
    )
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.grid(True, color="0.9")
    figure: Figure = ax.figure.figure
    return figure
