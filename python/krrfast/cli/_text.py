"""Reads the rows of a text table, in blocks, with every digit."""

import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

import numpy as np

from .. import _core
from .._base.checks import LARGEST, Floats
from ._cells import is_comment, is_empty, is_placeholder, split_all, to_number
from ._layout import TextOptions, find_layout, read_top
from ._table import Columns, Table, listing, shorten

BLOCK_CHARACTERS = 2**20

_MAY_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_GROUPED_DIGITS = re.compile(r"[-+−]?\d{1,3}(?:[.,'\s]\d{3})+(?:[.,]\d+)?")


class TextTable(Table):
    """NumPy's parser reads each block. One that it refuses is gone through cell by cell, which
    either finds a rarer spelling of a number or names the cell at fault.
    """

    def __init__(self, file: TextIO, wanted: Collection[str], options: TextOptions) -> None:
        top = read_top(islice(file, options.skip_lines, None))
        if any("\0" in line for line in top):
            raise ValueError("this is not text, or it needs --encoding, such as utf-16-le")
        layout = find_layout(top, wanted, options)
        super().__init__(layout.names or [""] * layout.width)
        self._file, self._top, self._delimiter = file, top[layout.start :], layout.delimiter
        self._first_line = options.skip_lines + layout.start + 1
        self._mark = "," if options.decimal_comma else None
        # The first number with a comma, for as long as all of them could be whole thousands.
        self._doubt: str | None = None
        if layout.skipped:
            lines = listing([str(options.skip_lines + k + 1) for k in layout.skipped])
            first = shorten(top[layout.skipped[0]].strip())
            self.notes.append(f"skipped above the rows: line {lines}, starting with {first}")

    def read(
        self, numbers: Sequence[Columns], texts: Columns
    ) -> tuple[list[Floats], list[list[str]]]:
        # These grow in place, where joining the blocks at the end would double the memory.
        stores = [array("d") for _ in numbers]
        labels: list[list[str]] = [[] for _ in texts]
        used, rows = sorted(set(chain(*numbers))), 0
        for places, lines in self._blocks():
            values = self._parse_quickly(lines, used)
            if values is None:
                values = self._parse_carefully(lines, used, places, rows)
            for store, columns in zip(stores, numbers, strict=True):
                store.frombytes(values.take(columns, axis=1).tobytes())
            for cells in (split_all(line, self._delimiter) for line in lines if texts):
                for label, column in zip(labels, texts, strict=True):
                    label.append(cells[column])
            rows += len(lines)
        if not rows:
            raise ValueError("there are no rows below the header")
        if self._doubt:
            raise ValueError(
                f"{self._doubt} may have a decimal comma or a thousands separator: "
                "pass --decimal-comma, or save the file without the separators"
            )
        shapes = [(rows, len(columns)) for columns in numbers]
        return [np.reshape(*pair) for pair in zip(stores, shapes, strict=True)], labels

    def peek(self, column: int) -> list[str]:
        rows = (line for line in self._top if not is_empty(line) and not is_comment(line))
        return [cell for row in rows for cell in split_all(row, self._delimiter)[column:][:1]]

    def _blocks(self) -> Iterator[tuple[list[int], list[str]]]:
        """Line numbers and lines, without the empty ones and the comments."""
        number, comments = self._first_line, []
        rest = iter(lambda: self._file.readlines(BLOCK_CHARACTERS), [])
        # The first row is a block of its own, as it usually settles the decimal mark.
        for block in chain([self._top[:1], self._top[1:]], rest):
            places, lines = [], []
            for place, line in enumerate(block, number):
                if is_comment(line):
                    comments.append(str(place))
                elif not is_empty(line):
                    places.append(place)
                    lines.append(line)
            number += len(block)
            if lines:
                yield places, lines
        if comments:
            self.notes.append(f"skipped as comments among the rows: line {listing(comments)}")

    def _parse_quickly(self, lines: list[str], used: Columns) -> Floats | None:
        if self._doubt or self._mark == self._delimiter == ",":
            return None
        text = "".join(lines).replace("D", "e").replace("d", "e").replace("−", "-")
        if self._mark != ".":
            text = text.replace(".", "?")  # A point must not pass unseen.
        if self._mark == ",":
            text = text.replace(",", ".")
        width, found = len(self.names), len(split_all(lines[0], self._delimiter))
        unused = set(range(found)).difference(used)
        try:
            values = np.loadtxt(
                text.split("\n"),
                delimiter=self._delimiter,
                comments=None,
                quotechar='"',
                converters=dict.fromkeys(unused, lambda cell: len(cell.strip())),
                ndmin=2,
            )
        except ValueError:
            return None
        # Cells past the last column are given as their lengths, and must be empty.
        regular = values.shape == (len(lines), found) and found >= width
        sound = regular and not values[:, width:].any() and _core.all_within(values, LARGEST)
        return values if sound else None

    def _parse_carefully(
        self, lines: list[str], used: Columns, places: list[int], rows_before: int
    ) -> Floats:
        width = len(self.names)
        values = np.zeros((len(lines), width))
        for k, line in enumerate(lines):
            place = f"row {rows_before + k + 1} (line {places[k]})"
            cells = split_all(line, self._delimiter)
            if len(cells) < width or any(cells[width:]):
                raise ValueError(self._wrong_width(place, len(cells), rows_before + k))
            values[k, used] = [self._number(cells[column], place, column) for column in used]
        return values

    def _wrong_width(self, place: str, count: int, row: int) -> str:
        width = len(self.names)
        fault = (
            f"it ends before {self.describe(count)}"
            if count < width
            else f"it goes on after {self.describe(width - 1)}"
        )
        advice = "" if row else ". If it is not a row, use --skip-lines or --delimiter"
        return f"{place} should have {width} cells, but has {count}: {fault}{advice}"

    def _number(self, cell: str, place: str, column: int) -> float:
        def name_cell() -> str:
            return f"{place}, {self.describe(column)}: {shorten(cell)}"

        value = to_number(cell)
        if value is None:
            raise ValueError(f"{name_cell()} {self._fault(cell)}")
        if abs(value) > LARGEST:
            raise ValueError(f"{name_cell()} lies beyond ±{LARGEST:g}")
        if mark := "," if "," in cell else "." if "." in cell else None:
            if self._mark not in (None, mark):
                raise ValueError(
                    f"{name_cell()} has {mark!r} where other numbers have {self._mark!r}: "
                    "save the file with one decimal mark and no thousands separators"
                )
            if self._delimiter == ";" or not _MAY_BE_THOUSANDS.fullmatch(cell):
                self._doubt = None
            elif self._mark is None:
                self._doubt = name_cell()
            self._mark = mark
        return value

    def _fault(self, cell: str) -> str:
        if is_placeholder(cell):
            return "is a missing or non-finite value: fill it in or remove the row"
        if _GROUPED_DIGITS.fullmatch(cell):
            return "has thousands separators: save the file without them"
        advice = "" if self.named else ", or point to a header with --skip-lines and --header"
        return f"is not a number: correct it, leave the column out with --ignore{advice}"
