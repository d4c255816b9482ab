"""Kernel ridge regression for noise-free scientific data."""

import importlib
from typing import TYPE_CHECKING, Any

from . import cosine, datasets, numerov
from ._base.errors import NumericalError, SelectionWarning
from ._loading import load
from ._models.fitting import solve_ridge
from ._problem.kernels import kernel_matrix
from ._problem.regions import Regions, regions
from ._problem.sets import Sets
from ._search.api import learning_curve, sweep
from ._search.landscape import Best, Landscape, LearningCurve

if TYPE_CHECKING:
    from ._models.estimators import KernelRidge, KernelRidgeCV

__version__ = "0.1.0"

__all__ = [
    "Best",
    "KernelRidge",
    "KernelRidgeCV",
    "Landscape",
    "LearningCurve",
    "NumericalError",
    "Regions",
    "SelectionWarning",
    "Sets",
    "cosine",
    "datasets",
    "kernel_matrix",
    "learning_curve",
    "load",
    "numerov",
    "regions",
    "solve_ridge",
    "sweep",
]

# Loaded on first use, because they import scikit-learn, matplotlib or much of SciPy.
_LAZY_CLASSES = ("KernelRidge", "KernelRidgeCV")
_LAZY_MODULES = (
    "dft",
    "molecules",
    "plotting",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _LAZY_CLASSES:
            globals()[name] = getattr(
                importlib.import_module("._models.estimators", __name__), name
            )
            return globals()[name]
        if name in _LAZY_MODULES:
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_CLASSES, *_LAZY_MODULES})
