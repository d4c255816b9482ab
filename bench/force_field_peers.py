"""sGDML and kernelforge's FCHL19, each run as its own documentation would.

A contender trains on some frames, and returns a function from geometries to energies and forces.
"""

import contextlib
import functools
import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Frames(NamedTuple):
    """In Å and kcal/mol."""

    numbers: Any
    positions: Any
    energies: Any
    forces: Any


Predictor = Callable[[Any], tuple[Any, Any]]


@functools.cache
def _trainer() -> Any:
    vars(np).setdefault("in1d", np.isin)  # sGDML still calls it, and NumPy 2.4 has dropped it.
    from sgdml.train import GDMLTrain

    return GDMLTrain()


def sgdml(frames: Frames) -> Callable[[float], Predictor]:
    """Symmetries are found beforehand, so they are not timed."""
    trainer = _trainer()
    from sgdml.predict import GDMLPredict

    data = dict(zip("zREF", frames, strict=True), name=np.array("a"), theory=np.array("b"))
    other = {**data, "R": data["R"] + 1}  # It wants validation frames, which training never reads.
    task = trainer.create_task(data, len(frames.positions), other, 1, sig=1)

    def train(sigma: float) -> Predictor:
        predictor = GDMLPredict(trainer.train({**task, "sig": sigma}))
        return lambda positions: predictor.predict(positions.reshape(len(positions), -1))

    return train


def fchl19(frames: Frames) -> Callable[[float], Predictor]:
    from kernelforge.models import LocalKRRModel

    numbers = frames.numbers.astype(np.int32)

    def train(sigma: float) -> Predictor:
        model = LocalKRRModel(sigma=sigma, elements=np.unique(numbers).tolist())
        with contextlib.redirect_stdout(io.StringIO()):
            model.fit(list(frames.positions), [numbers] * len(frames.positions), *frames[2:])
        return lambda positions: model.predict(list(positions), [numbers] * len(positions))

    return train
