"""Fixed intercepts: the model is fitted to the labels less those, and adds them back."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import Floats, as_finite
from .._problem.samples import Samples
from .model import Model


def is_baseline(fit_intercept: Any) -> bool:
    return isinstance(fit_intercept, list | tuple | np.ndarray)


def as_baseline(fit_intercept: Any, s: Samples) -> Floats | None:
    """The values that the argument gives, if it gives any."""
    if not is_baseline(fit_intercept):
        return None
    values, outputs = as_finite(fit_intercept, "fit_intercept"), s.labels.shape[1]
    if values.shape != (outputs,):
        raise ValueError(
            f"fit_intercept must be True, False or a list with a value for each of {outputs} "
            f"outputs, but has shape {values.shape}"
        )
    return values


def baseline_of(model: Model) -> Floats | None:
    return None if model.intercept or not model.intercepts.any() else model.intercepts[0, 0].copy()


def less(s: Samples, baseline: Floats | None) -> Samples:
    return s if baseline is None else replace(s, labels=s.labels - baseline, intercept=False)


def fit_above(baseline: Floats | None, s: Samples, fit: Callable[[Samples], Model]) -> Model:
    """The model keeps the labels as they were given."""
    model = fit(less(s, baseline))
    if baseline is not None and model.training is not None:
        model.intercepts[0, 0] = baseline
        rows = np.searchsorted(s.kept, model.training.get("kept", s.kept))
        model.training["labels"] = s.labels[rows]
    return model
