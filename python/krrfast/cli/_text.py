"""Reads the rows of a text table, with every digit, and says what is wrong with any that is not."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

import numpy as np

from .._base.checks import Floats
from ._cells import filled, is_missing, is_number, to_number
from ._layout import Layout
from ._sources import Line, TextOptions, read_lines
from ._table import MISSING, Columns, Table

# As pandas wants numbers, by the decimal mark.
_SPELLINGS = {"": str.maketrans("Dd−", "ee-"), ",": str.maketrans("Dd−,.", "ee-.?")}
_may_be_thousands = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}").fullmatch
_TOTALS = r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|mean|average|avg|median|std(?:dev)?)"
_may_be_no_row = re.compile(rf'\n[\s"]*(?:[#@]|{_TOTALS})|\n[^"\n]*"[^"\n]*(?:\n|$)').search
_is_total = re.compile(rf'(?i)\d*[,;\s"]*{_TOTALS}[.:]?"?(?:[,;\t]| +[-\d])').match


class TextTable(Table):
    """``path`` is given if the file can be read a second time."""

    def __init__(
        self, file: TextIO, wanted: Collection[str], options: TextOptions, path: str | None = None
    ) -> None:
        self._layout = Layout(read_lines(file, options), wanted, options)
        super().__init__(self._layout.names)
        self._options, self.notes = options, self._layout.notes
        # Where lines end in CR alone, pandas miscounts the empty ones that it skips.
        self._path = path if file.newlines in ("\n", "\r\n") else None
        cells = chain(*self._layout.top.values()) if self._layout.delimiter == ";" else ()
        commas = options.decimal_comma or "," in "".join(filter(is_number, cells))
        self._mark = "," if commas else ""

    def peek(self, column: int) -> Iterator[str]:
        return (cell for row in self._layout.top.values() for cell in row[column : column + 1])

    def number(self, cell: str) -> float | None:
        return None if "," in cell and not self._mark else to_number(cell)

    def read(
        self, numbers: Sequence[Columns], texts: Columns
    ) -> tuple[list[Floats], list[list[str]]]:
        layout, used, rows = self._layout, sorted(set(chain(*numbers))), []
        start, encoding = layout.start.number, self._options.encoding
        # Most large files hold only rows below the header, and need no look at each line.
        whole = set(used) <= set(layout.numeric) and layout.header not in layout.top
        path = whole and not (texts or self._mark or self._options.last_line) and self._path
        how = {"skiprows": start - 1, "encoding": encoding, "quoting": csv.QUOTE_NONE}
        if path and (columns := self._parse(path, sorted(layout.numeric), **how)):
            self.lines = range(start, start + len(columns[layout.numeric[0]]))
        else:
            rows = layout.rows()
            self.lines = [line.number for line in rows]
            text = "\n".join(line.text for line in rows).translate(_SPELLINGS[self._mark]).encode()
            columns = self._parse(io.BytesIO(text), [*used, layout.least - 1])
            columns = columns or self._carefully(rows, used)
        matrices = [self.gather(columns, chosen, len(self.lines)) for chosen in numbers]
        self._refuse_total(rows, [columns[k] for k in used])
        cells = [layout.cells(line) for line in rows if texts]
        return matrices, [[row[k] if k < len(row) else "" for row in cells] for k in texts]

    def _parse(self, source: Any, floats: Sequence[int], **how: Any) -> dict[int, Floats]:
        """Nothing, unless each line is a row with plain numbers in those columns."""
        import pandas

        how |= {"header": None, "na_filter": False, "skip_blank_lines": False}
        if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
            how["float_precision"] = "round_trip"  # Its default then lost the last digits.
        sep = self._layout.delimiter.replace(" ", r"\s+")
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            frame = pandas.read_csv(source, sep=sep, **how)  # Naming the dtype would slow it.
            fine = [dtype.kind in "biuf" for dtype in frame.dtypes]
            # In the file itself, a column of names may hide a comment, a total or an open quote.
            names = (
                frame[k].astype(str) for k, ok in enumerate(fine) if "skiprows" in how and not ok
            )
            if any(_may_be_no_row("\n" + "\n".join(cells.tolist()).lower()) for cells in names):
                return {}
            if max(floats) < len(fine) <= self._layout.most and all(fine[k] for k in floats):
                return {k: frame[k].to_numpy(float) for k in floats}
        return {}

    def _carefully(self, rows: list[Line], used: Columns) -> dict[int, Floats]:
        """What pandas refuses has a rarer spelling of a number, or a fault, which is named."""
        layout, values = self._layout, np.empty((len(used), len(rows)))
        last = self.describe(len(self.names) - 1)
        marks: dict[str, tuple[int, int, str]] = {}  # The first cell with each. "?" is in doubt.
        for row, line in enumerate(rows):
            cells, place = layout.cells(line), self.place(row)
            end = f"If it is no row, see --last-line {line.number - 1} and --skip-lines"
            if len(cells) < layout.least:
                raise ValueError(f"{place} ends before {self.describe(len(cells))}. {end}")
            if len(filled(cells)) > layout.most:
                raise ValueError(f"{place} goes on after {last}. {end}")
            for k, column in enumerate(used):
                cell = cells[column] if column < len(cells) else ""
                if (value := to_number(cell)) is None:
                    raise self.fault(row, column, cell, self._cause(cell, column, used, end))
                values[k, row], mark = value, "," if "," in cell else "." if "." in cell else ""
                vague = layout.delimiter != ";" and _may_be_thousands(cell)
                marks.setdefault("?" if vague else mark, (row, column, cell))
        self._mark = "," if "," in marks else self._mark
        if "." in marks and (self._mark or "?" in marks):
            raise self.fault(*marks["."], "has '.' where other numbers have ',': use one of them")
        if "?" in marks and not self._mark:
            raise self.fault(*marks["?"], "has a thousands separator, or needs --decimal-comma")
        return dict(zip(used, values, strict=True))

    def _cause(self, cell: str, column: int, used: Columns, end: str) -> str:
        text = [k for k in used if all(to_number(other) is None for other in self.peek(k))]
        if column in text:
            return f"is not a number. {self.ignoring(text)}"
        other = f"is not a number, or has a unit or thousands separators. {end}"
        return MISSING if is_missing(cell) else other

    def _refuse_total(self, rows: list[Line], columns: list[Floats]) -> None:
        """Known by its label, or as the sum of five or more rows, which is seldom by design."""
        totals = [row for row, line in enumerate(rows) if _is_total(line.text)]
        sums = (abs(c[:-1].sum() - c[-1]) <= 1e-4 * abs(c[-1]) for c in columns)
        if len(self.lines) > 5 and len(columns) > 1 and all(sums) and any(c[-1] for c in columns):
            totals.append(len(self.lines) - 1)
        if totals and self._options.last_line is None:
            raise ValueError(
                f"{self.place(totals[0])} looks like a total: remove it, or pass --last-line "
                f"{self.lines[totals[0]] - 1}. If it is data, pass --last-line {self.lines[-1]}"
            )
