"""What a tuned model makes of its own data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._base.checks import Floats
from .figures import new_figure

NAMED_ROWS, MOST_BARS = 3, 15
# More points than this are drawn as one picture, so that a vector file stays small.
MOST_MARKERS = 5000
# Tuning explains a wrong label at the data's edge by stretching space there, so that the model
# expects to know nothing of it. No row is excused by more than this many typical deviations.
MOST_ALLOWANCE = 4
# Users' names are text, even if they hold dollar signs.
_TEXT: dict[str, Any] = {"parse_math": False}


def _surprises(residuals: Floats, deviations: Floats) -> Floats:
    """A wrong label also spoils its neighbours' residuals, but its own score is the largest."""
    typical = np.nanmedian(deviations)
    allowed = np.minimum(np.nan_to_num(deviations, nan=typical), MOST_ALLOWANCE * typical)
    scores = np.nan_to_num(np.abs(residuals) / allowed[:, np.newaxis])
    sizes = np.sqrt(np.mean(scores**2, axis=0))
    return np.asarray(scores / np.where(sizes > 0, sizes, 1))


def _draw_relevance(ax: Axes, relevance: Floats, names: Sequence[str] | None) -> None:
    order = np.argsort(-relevance, kind="stable")[:MOST_BARS]
    ax.barh(np.arange(len(order)), relevance[order], color="C0")
    labels = [f"feature {k}" if names is None else str(names[k]) for k in order]
    ax.set_yticks(np.arange(len(order)), labels, **_TEXT)
    ax.invert_yaxis()
    shown = f" ({len(order)} of {len(relevance)})" if len(order) < len(relevance) else ""
    ax.set(xlabel="spread over length scale", title=f"what matters{shown}")


def plot_diagnosis(
    labels: Floats,
    predictions: Floats,
    deviations: Floats,
    relevance: Floats | None,
    row_names: Sequence[str] | None,
    feature_names: Sequence[str] | None,
    target_names: Sequence[str] | None,
) -> Figure:
    """``labels`` and ``predictions`` are (rows, outputs). Several outputs are standardised."""
    residuals, name = predictions - labels, target_names[0] if target_names else "label"
    surprises = _surprises(residuals, deviations)
    if labels.shape[1] > 1:
        spreads = np.nanstd(labels, axis=0)
        spreads, name = np.where(spreads > 0, spreads, 1), "label, standardised"
        labels, residuals = (labels - np.nanmean(labels, axis=0)) / spreads, residuals / spreads
    panels = 2 + (relevance is not None)
    figure = new_figure(4.2 * panels, 4.0)
    parity, misses, *rest = figure.subplots(1, panels)
    style: dict[str, Any] = {"s": 10, "linewidths": 0, "rasterized": labels.size > MOST_MARKERS}
    parity.scatter(labels, labels + residuals, **style)
    parity.axline((np.nanmean(labels),) * 2, slope=1, color="0.6", linewidth=0.8, zorder=0)
    parity.set(ylabel="held-out prediction", title="parity")
    misses.scatter(labels, residuals, **style)
    misses.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    misses.set(ylabel="held-out prediction − label", title="residuals")
    for ax in (parity, misses):
        ax.set_xlabel(name, **_TEXT)
    worst = np.argsort(-surprises.max(axis=1), kind="stable")[:NAMED_ROWS]
    for rank, row in enumerate(worst[surprises[worst].max(axis=1) > 0]):
        output = surprises[row].argmax()
        place = labels[row, output], residuals[row, output]
        text = f"row {row if row_names is None else row_names[row]}"
        misses.scatter(*place, s=50, facecolors="none", edgecolors="C3")
        weight = "normal" if rank else "bold"
        misses.annotate(
            text, place, (5, 5), textcoords="offset points", color="C3", weight=weight, **_TEXT
        )
    if relevance is not None:
        _draw_relevance(rest[0], relevance, feature_names)
    return figure
