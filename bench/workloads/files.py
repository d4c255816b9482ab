"""The command line's reader against pandas, on a table of 200 MB."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import OURS, Contender, Workload, size

from krrfast.cli._columns import Roles
from krrfast.cli._data import read_training
from krrfast.cli._sources import TextOptions

COLUMNS = 20


def table(rows: int, spelling: str) -> Any:
    """A folder, which lasts as long as it is referred to."""
    folder = tempfile.TemporaryDirectory()
    values = np.random.default_rng(0).normal(size=(size(rows), COLUMNS))
    header = ",".join([*(f"x{k}" for k in range(1, COLUMNS)), "y"])
    np.savetxt(Path(folder.name, "table.csv"), values, spelling, ",", header=header, comments="")
    return folder


def ours(folder: Any) -> Any:
    def read() -> Any:
        data = read_training(f"{folder.name}/table.csv", Roles(["y"]), TextOptions())
        return np.r_[data.x[-1], data.y]

    return read


def peer(folder: Any) -> Any:
    def read() -> Any:
        frame = pd.read_csv(f"{folder.name}/table.csv")
        y = frame.pop("y").to_numpy()
        return np.r_[np.ascontiguousarray(frame)[-1], y]  # A fit needs each row in one piece.

    return read


# Before version 3.1, pandas' default rounds the last digits wrongly.
CONTENDERS = [Contender(OURS, ours), Contender("pandas", peer, tolerance=1e-12)]
WORKLOADS = [
    Workload("files/17-digits", partial(table, 500_000, "%.17g"), CONTENDERS, floor=0.8),
    Workload("files/6-decimals", partial(table, 1_050_000, "%.6f"), CONTENDERS, floor=0.8),
]
