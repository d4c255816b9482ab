"""What every kind of data file offers: columns that are found by name or number, and read once."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._base.checks import LARGEST, Floats
from ._cells import to_number

Columns: TypeAlias = list[int]

MISSING = "is a missing or non-finite value: fill it in or remove the row"


def fold(name: str) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def shorten(text: str) -> str:
    """A piece of a user's file, quoted and with its control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Sequence[str]) -> str:
    return ", ".join(items if len(items) <= 8 else [*items[:5], "...", items[-1]])


class Table(ABC):
    """Columns count from 0 here, and from 1 for the user.

    ``names`` is empty for a column that has none. ``arrays`` gives the columns of each matrix in
    an archive. ``notes`` gathers whatever was left out, to be shown once reading has succeeded.
    ``lines`` then holds each row's line number, if the file has lines.
    """

    def __init__(self, names: Sequence[str], arrays: dict[str, Columns] | None = None) -> None:
        self.names = list(names)
        self.named = any(names)
        self.arrays = arrays or {}
        self.notes: list[str] = []
        self.lines: Sequence[int] = ()
        self._spellings: dict[str, list[tuple[str, Columns]]] = defaultdict(list)
        singles = [(self.name(k), [k]) for k in range(len(names))]
        for name, columns in [*singles, *self.arrays.items()]:
            self._spellings[fold(name)].append((name, columns))

    @abstractmethod
    def read(
        self, numbers: Sequence[Columns], texts: Columns
    ) -> tuple[list[Floats], list[list[str]]]:
        """A finite matrix for each list in ``numbers``, and the cells of each of ``texts``."""

    @abstractmethod
    def peek(self, column: int) -> Iterable[str]:
        """The first cells of a column, before it is read."""

    def gather(self, arrays: Any, columns: Columns, rows: int) -> Floats:
        """Those of ``arrays`` side by side, copied in blocks of rows that stay in the cache."""
        matrix, step = np.empty((rows, len(columns))), max(2**16 // max(len(columns), 1), 1024)
        for start in range(0, rows, step):
            block = matrix[start : start + step]
            for k, column in enumerate(columns):
                block[:, k] = arrays[column][start : start + step]
            if not -LARGEST <= block.min(initial=0) <= block.max(initial=0) <= LARGEST:
                row, k = np.argwhere(~(np.abs(block) <= LARGEST))[0]
                cause = f"lies beyond ±{LARGEST:g}" if np.isfinite(block[row, k]) else MISSING
                raise self.fault(start + row, columns[k], str(block[row, k]), cause)
        return matrix

    def number(self, cell: str) -> float | None:
        """The value of a cell that was read as text."""
        return to_number(cell)

    def place(self, row: int) -> str:
        return f"row {row + 1}" + (f" (line {self.lines[row]})" if self.lines else "")

    def fault(self, row: int, column: int, cell: str, cause: str) -> ValueError:
        return ValueError(f"{self.place(row)}, {self.describe(column)}: {shorten(cell)} {cause}")

    def ignoring(self, columns: Columns) -> str:
        """The remedy for all the columns that hold no numbers."""
        names = [self.names[k] for k in columns]
        usable = all(re.fullmatch(r"\w+", name) and self.names.count(name) == 1 for name in names)
        choices = " ".join(names if usable else [str(k + 1) for k in columns])
        fault = f"There are no numbers in column {self.describe_all(columns)}"
        return f"{fault}: correct that, or pass --ignore {choices}"

    def name(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def describe(self, column: int) -> str:
        return f"column {shorten(self.names[column]) if self.names[column] else column + 1}"

    def describe_all(self, columns: Iterable[int]) -> str:
        return listing([shorten(self.names[k]) if self.names[k] else str(k + 1) for k in columns])

    def by_name(self, name: str) -> Columns:
        """Empty if there is no such name. The exact spelling wins over another letter case."""
        similar = self._spellings.get(fold(name), [])
        found = [entry for entry in similar if entry[0] == name] or similar
        if len(found) > 1:
            numbers = listing([str(columns[0] + 1) for _, columns in found])
            raise ValueError(f"{shorten(name)} names columns {numbers}: give one's number instead")
        return found[0][1] if found else []

    def missing(self, name: str) -> ValueError:
        width = len(self.names)
        known = (
            f"the columns are {self.describe_all(range(width))}"
            if self.named
            else f"no header was found, so the columns are numbered from 1 to {width}"
        )
        return ValueError(f"there is no column {shorten(name)}: {known}")

    def select(self, choices: Iterable[str]) -> Columns:
        """The columns that names, numbers, ranges and comma-separated lists of them stand for."""
        return [column for choice in choices for column in self._select(choice)]

    def _select(self, choice: str) -> Columns:
        if columns := self.by_name(choice):
            return columns
        if "," in choice:
            return self.select(choice.split(","))
        if choice.count(":") == 1:
            first, last = map(self._select, choice.split(":"))
            if first[0] > last[-1]:
                raise ValueError(f"the range {shorten(choice)} runs backwards")
            return list(range(first[0], last[-1] + 1))
        if re.fullmatch(r"-?\d+", choice) and 1 <= abs(number := int(choice)) <= len(self.names):
            return [number - 1 if number > 0 else len(self.names) + number]
        raise self.missing(choice)
