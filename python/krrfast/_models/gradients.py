"""Training on gradients: the check of the labels, and the call into the core."""

from dataclasses import replace

from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import as_finite
from .._problem.samples import Samples
from .._runtime.memory import memory_budget, require_memory
from .._runtime.threads import team

# A function drawn from the other kernels has no gradient to observe.
SMOOTH_KERNELS = ("gaussian", "matern32", "matern52", "cauchy")


def with_gradients(s: Samples, gradients: ArrayLike, flat: bool) -> Samples:
    """Adds gradients in the shape that ``gradient`` returns. ``flat`` says that y was 1-D."""
    if s.kernel not in SMOOTH_KERNELS:
        raise ValueError(
            f"gradients need a smooth kernel ({', '.join(map(repr, SMOOTH_KERNELS))}), "
            f"not {s.kernel!r}"
        )
    values = as_finite(gradients, "gradients")
    features, outputs = s.x.shape[1], s.labels.shape[1]
    expected = (s.n_given, features) if flat else (s.n_given, outputs, features)
    if values.shape != expected and not (features == 1 and values.shape == expected[:-1]):
        axes = "points, features" if flat else "points, outputs, features"
        raise ValueError(f"gradients must have the shape ({axes}) = {expected}, not {values.shape}")
    return replace(s, gradients=values.reshape(s.n_given, -1)[s.kept])


def fit_gradients(
    s: Samples, sigma: float, lam: float, allow_extended: bool, threads: int | None
) -> _core.GradientFit:
    """The core turns to double-double by itself, so that it can keep its float64 factor."""
    assert s.gradients is not None
    n, features = s.x.shape
    rank, sides = min(n, features), s.labels.shape[1] + 1
    # Kernel matrices and vectors, in double-double. The rest of the budget is for the factor.
    fixed = 16.0 * n * (6 * n + 5 * sides * (features + 1) + 10 * (sides + 4) * rank)
    require_memory(fixed, f"a fit to the gradients at {n} points")
    memory = memory_budget(fixed + 16.0 * (n * (rank + 1)) ** 2) - fixed
    with team(threads) as count:
        return _core.fit_with_gradients(
            s.kernel,
            s.scales,
            s.x,
            s.labels,
            s.gradients,
            s.weights,
            s.intercept,
            sigma,
            lam,
            allow_extended,
            memory,
            count,
        )
