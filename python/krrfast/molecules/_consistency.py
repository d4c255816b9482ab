"""Checks that the forces are minus the gradient of the energies."""

import numpy as np

from .._base.checks import Floats, Indices
from ._frames import Frames
from ._measurements import Measurements
from ._potential import fit_potential
from ._split import FEWEST_FRAMES
from ._terms import Term

# The closest mix-ups, bohr for Å and rydberg for hartree, are factors of 1.89 and 2.
TOLERATED = 1.45
MOST_FRAMES = 200


def contradiction(
    frames: Frames,
    given: Indices,
    forces: Measurements,
    terms: list[Term],
    lam: float,
    threads: int | None,
) -> str | None:
    """What is wrong, if a model of these forces alone gives energies in another sign or unit."""
    known: Indices = np.flatnonzero(frames._has_energy)
    fitted = np.intersect1d(known, forces.frames)
    rows = (fitted if len(fitted) >= FEWEST_FRAMES else known)[:MOST_FRAMES]
    model = fit_potential(frames.numbers, terms, forces, 1.0, lam, threads)
    implied: Floats = model.evaluate(frames.positions[rows], threads)[0]
    x, y = implied - implied.mean(), frames.energies[rows] - frames.energies[rows].mean()
    if not (x.any() and y.any()):
        return None
    ratio = x @ y / (x @ x)
    doubt = 3 * np.sqrt(np.sum((y - ratio * x) ** 2) / (x @ x) / (len(x) - 2))
    if 1 / TOLERATED - doubt <= ratio <= TOLERATED + doubt or abs(ratio) <= doubt:
        return None
    low, high = x.argmin(), x.argmax()
    causes = ["they are gradients, and need the opposite sign"] * bool(ratio < 0)
    if not 1 / TOLERATED < abs(ratio) < TOLERATED:
        causes += [f"they are not in the energies' unit per Å, by a factor near {abs(ratio):.3g}"]
    return (
        f"the forces contradict the energies: {', and '.join(causes)}. From frame "
        f"{given[rows[low]]} to frame {given[rows[high]]} the energy changes by "
        f"{y[high] - y[low]:.3g}, where the forces imply {x[high] - x[low]:.3g}"
    )
