"""What hold-out, k-fold and leave-one-out choose, beside the true optimum."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import datasets
from .._base.checks import Floats
from .._search.api import sweep
from ..plotting import mark_best, shade_regions
from . import _cosine, _well
from ._section import Exhibit, Section
from ._study import Study, decades

_SIGMAS, _LAMS = decades(-2, 2, 20), decades(-14, 0, 2)
# Markers of falling size stay visible where they coincide.
_STYLES = {"hold-out": ("s", 17, "C1"), "5-fold": ("D", 11, "C0"), "leave-one-out": ("o", 12, "C6")}


def compute() -> Section:
    cosine, well = _cosine.STUDY, _well.study()
    x, data = np.linspace(0, 1, cosine.size), datasets.well(well.size)
    return Section(
        "Choosing σ and λ from the training points",
        "The true error is unknown in practice, and validation must stand in for it. Each method "
        "here sees only the training points: hold-out sets a random quarter of them aside. Its "
        "choice is then trained on all the points, and given its true error.",
        [],
        [_compare(cosine, x, np.cos(x), 1), _compare(well, data.X, data.y, _well.DEPTHS[-1])],
    )


def _compare(study: Study, x: Floats, y: Floats, span: float) -> Exhibit:
    """The true error is an integral over ``span``, where validation takes a mean."""
    truth = study.error(study.size, _SIGMAS, _LAMS)
    held_out, kept = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 4])
    splits: tuple[Any, ...] = ([(kept, held_out)], 5, "loo")
    estimates = [span * sweep(x, y, _SIGMAS, _LAMS, cv=cv, progress=False).error for cv in splits]
    rows, columns = np.unravel_index([np.nanargmin(e) for e in (truth, *estimates)], truth.shape)
    sigmas, lams, errors = _SIGMAS[rows], _LAMS[columns], truth[rows, columns]

    def draw(canvas: Figure) -> None:
        left, right = canvas.subplots(1, 2, gridspec_kw={"wspace": 0.07})
        study.draw_map(left, _SIGMAS, _LAMS, truth)
        left.set_ylim(bottom=_LAMS[0] / 10)
        right.loglog(_SIGMAS, truth[:, columns[0]], color="black", label="true")
        mark_best(right, sigmas[0], errors[0], "true optimum")
        for k, (name, (marker, size, colour)) in enumerate(_STYLES.items(), start=1):
            curve = estimates[k - 1][:, columns[k]]
            style = {"marker": marker, "color": colour, "mfc": "none", "mew": 1.3, "lw": 1}
            left.plot(sigmas[k], lams[k], ms=size, **style)
            right.plot(_SIGMAS, curve, ms=7, markevery=[rows[k]], label=name, **style)
        right.set(xlim=_SIGMAS[[0, -1]], xlabel=left.get_xlabel(), ylabel=study.label)
        shade_regions(right, study.regions(study.size))
        right.legend(loc="upper right", frameon=True)

    return Exhibit(
        f"{study.name}_selection",
        f"Choices for the {study.name}",
        f"The true {study.symbol} with {study.size} training points, and what each method chooses "
        "on the same grid. On the right is the error that each expects, at the λ that it chooses.",
        {
            "method": ["true optimum", *_STYLES],
            "sigma": sigmas,
            "lam": lams,
            "true_error": errors,
            "ratio_to_optimum": errors / errors[0],
        },
        draw,
        size=(11, 4),
        tabulated=True,
    )
