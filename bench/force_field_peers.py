"""sGDML and kernelforge's FCHL19, each run as its own documentation would.

A contender trains on some frames, and returns a function from geometries to energies and forces.
"""

import contextlib
import functools
import io
from collections.abc import Callable
from typing import Any

import numpy as np

Predictor = Callable[[Any], tuple[Any, Any]]


@functools.cache
def _trainer() -> Any:
    vars(np).setdefault("in1d", np.isin)  # sGDML still calls it, and NumPy 2.4 has dropped it.
    from sgdml.train import GDMLTrain

    return GDMLTrain()


def sgdml(frames: Any) -> Callable[[float], Predictor]:
    """Symmetries are found beforehand, so they are not timed."""
    trainer = _trainer()
    from sgdml.predict import GDMLPredict

    data = {"z": frames.numbers, "R": frames.positions, "E": frames.energies, "F": frames.forces}
    data |= {"name": np.array("molecule"), "theory": np.array("DFT")}
    other = {**data, "R": data["R"] + 1}  # It wants validation frames, which training never reads.
    task = trainer.create_task(data, len(frames.positions), other, 1, sig=1)

    def train(sigma: float) -> Predictor:
        predictor = GDMLPredict(trainer.train({**task, "sig": sigma}))
        return lambda positions: predictor.predict(positions.reshape(len(positions), -1))

    return train


def fchl19(frames: Any) -> Callable[[float], Predictor]:
    from kernelforge.models import LocalKRRModel

    numbers = frames.numbers.astype(np.int32)

    def train(sigma: float) -> Predictor:
        model = LocalKRRModel(sigma=sigma, elements=np.unique(numbers).tolist())
        with contextlib.redirect_stdout(io.StringIO()):
            model.fit(
                list(frames.positions),
                [numbers] * len(frames.positions),
                frames.energies,
                frames.forces,
            )
        return lambda positions: model.predict(list(positions), [numbers] * len(positions))

    return train
