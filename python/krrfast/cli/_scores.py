"""How far predictions lie from labels."""

import numpy as np

from .._base.checks import Floats


def scores(residuals: Floats, weights: Floats | None = None) -> dict[str, float]:
    """Each metric, pooled over the rows and outputs."""
    sizes = np.abs(residuals).reshape(len(residuals), -1)
    mse, mae = (float(np.average(np.mean(sizes**p, axis=1), weights=weights)) for p in (2, 1))
    counted = sizes if weights is None else sizes[weights > 0]
    return {"mse": mse, "rmse": mse**0.5, "mae": mae, "max": float(counted.max())}
