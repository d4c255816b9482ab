"""Reads NumPy's ``.npy`` and ``.npz`` files as tables. Nothing in them is unpickled."""

import tokenize
import zipfile
import zlib
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from ._table import Columns, Table, fold, listing, shorten


def _load(path: Path) -> dict[str, NDArray[Any]]:
    """The arrays by name. A lone array has the empty name, and a structured one is taken apart."""
    with path.open("rb") as file:
        try:
            if path.suffix.lower() == ".npy":
                arrays = {"": np.lib.format.read_array(file, allow_pickle=False)}
            else:
                with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                    arrays = {name: np.asarray(archive[name]) for name in archive}
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError) as error:
            raise ValueError(f"this is no {path.suffix} file of plain arrays: {error}") from None
    if len(arrays) != 1:
        return arrays
    (only,) = arrays.values()
    return {name: only[name] for name in only.dtype.names} if only.dtype.names else arrays


class ArrayTable(Table):
    """A vector is one column, and a matrix ``X`` is the columns ``X[0]``, ``X[1]`` and so on.

    An archive may hold arrays of several lengths. The table has that of the first wanted one.
    """

    def __init__(self, path: Path, wanted: Collection[str]) -> None:
        arrays = _load(path)
        usable = {name: a for name, a in arrays.items() if a.ndim in (1, 2) and a.size}
        if not usable:
            shapes = listing([str(a.shape) for a in arrays.values()]) or "nothing"
            raise ValueError(f"a table needs a vector or a matrix, but the file holds {shapes}")
        stems = (fold(name.partition("[")[0]) for name in wanted)
        asked = (a for stem in stems for name, a in usable.items() if fold(name) == stem)
        self._rows = len(next(asked, next(iter(usable.values()))))
        kept = {name: a for name, a in usable.items() if len(a) == self._rows}

        names: list[str] = []
        matrices: dict[str, Columns] = {}
        self._columns: list[NDArray[Any]] = []
        for name, values in kept.items():
            if values.ndim == 1:
                names.append(name)
            elif name:
                matrices[name] = list(range(len(names), len(names) + values.shape[1]))
                names += [f"{name}[{k}]" for k in range(values.shape[1])]
            else:
                names += [""] * values.shape[1]
            self._columns.extend(values.reshape(self._rows, -1).T)
        super().__init__(names, matrices)
        self._others = listing(
            [f"{shorten(name)} {a.shape}" for name, a in arrays.items() if name not in kept]
        )
        if self._others:
            self.notes.append(f"left out, as not tables of {self._rows} rows: {self._others}")

    def missing(self, name: str) -> ValueError:
        others = f". These are not tables of {self._rows} rows: {self._others}"
        return ValueError(f"{super().missing(name)}{others if self._others else ''}")

    def read(
        self, numbers: Sequence[Columns], texts: Columns
    ) -> tuple[list[Floats], list[list[str]]]:
        if text := [k for k in chain(*numbers) if self._columns[k].dtype.kind not in "biuf"]:
            cause = f"is not a real number. {self.ignoring(text)}"
            raise self.fault(0, text[0], self.peek(text[0])[0], cause)
        matrices = [self.gather(self._columns, columns, self._rows) for columns in numbers]
        return matrices, [self._columns[column].astype(str).tolist() for column in texts]

    def peek(self, column: int) -> list[str]:
        return [str(value) for value in self._columns[column][:200]]
