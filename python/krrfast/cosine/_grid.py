"""The training set."""

import numpy as np

from .._base.checks import Floats, as_count

MAX_TRAINING_POINTS = 20_000


def as_size(n_train: int) -> int:
    return as_count(n_train, "n_train", minimum=2, maximum=MAX_TRAINING_POINTS)


def training_points(n_train: int) -> Floats:
    return np.linspace(0.0, 1.0, as_size(n_train))
