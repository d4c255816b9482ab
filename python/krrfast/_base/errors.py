"""The package's own exception and warnings, and the error for a missing optional dependency."""

import importlib
from typing import Any

from numpy.linalg import LinAlgError


class NumericalError(LinAlgError):
    """The result cannot be computed to the promised accuracy. The message names a remedy."""


class SelectionWarning(UserWarning):
    """The best cell of a sweep lies in the comb, or on an edge of the automatic grid."""


class ExtrapolationWarning(UserWarning):
    """A simulation has reached a geometry unlike those that its force field was trained on."""


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {module}, which comes with krrfast's {extra!r} extra: "
            f'run `pip install ".[{extra}]"` in a clone of krrfast',
            name=module,
        ) from error
