"""The text of a file, a compressed file or a sheet, in blocks of whole rows."""

import bz2
import gzip
import io
import lzma
import re
import sys
import warnings
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

import numpy as np

from ._cells import is_number
from ._table import fold, listing, shorten

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
)
MOST_LINES_IN_A_CELL = 1000

# A line end between quotes that enclose a whole cell does not end the row.
_ROW = re.compile(r'(#.*|(?:(?<![^,;\s])"[^"]*(?:""[^"]*)*"(?=[,;\s])|[^"\n]+|")*)\n')


@dataclass(frozen=True)
class TextOptions:
    """What the user says about a file. The defaults leave the layout to be found."""

    delimiter: str | None = None
    decimal_comma: bool = False
    skip_lines: int = 0
    last_line: int | None = None
    header: bool | None = None
    comments: bool = True
    encoding: str = "utf-8-sig"
    sheet: str | None = None


class Line(NamedTuple):
    number: int
    text: str


class Block(NamedTuple):
    numbers: range
    text: str

    @classmethod
    def of(cls, lines: Sequence[Line]) -> Self:
        text, start = "".join(f"{line.text}\n" for line in lines), lines[0].number if lines else 0
        return cls(range(start, start + text.count("\n")), text)

    def tail(self, start: int) -> "Block":
        """From the row that starts on that line."""
        numbers = self.numbers[max(start - self.numbers.start, 0) :]
        return Block(
            numbers, "\n".join(self.text.rsplit("\n", len(numbers) + 1)[-len(numbers) - 1 :])
        )

    def lines(self) -> Iterator[Line]:
        number = self.numbers.start
        for text in _ROW.findall(self.text) if '"' in self.text else self.text.split("\n")[:-1]:
            yield Line(number, text)
            number += 1 + text.count("\n")


class Source:
    def __init__(self, file: TextIO, options: TextOptions) -> None:
        self._file, self._last = file, options.last_line or sys.maxsize
        self._next = 1 + sum(1 for _ in islice(file, options.skip_lines))

    def read(self, characters: int) -> Block | None:
        parts = [self._file.read(characters), self._file.readline()]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        while quotes % 2 and parts[-1] and len(parts) < MOST_LINES_IN_A_CELL:
            parts.append(self._file.readline())
            quotes += parts[-1].count('"')
        if not (text := "".join(parts)) or (room := self._last - self._next + 1) < 1:
            return None
        text = text if text.endswith("\n") else text + "\n"
        # Several times quicker than str.count.
        count = int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
        if count > room:
            text, count = "\n".join([*text.split("\n")[:room], ""]), room
        self._next += count
        return Block(range(self._next - count, self._next), text)


def open_text(path: str, encoding: str) -> TextIO:
    if path == "-":
        return open(sys.stdin.fileno(), encoding=encoding, closefd=False)
    file: TextIO = COMPRESSED.get(Path(path).suffix.lower(), open)(path, "rt", encoding=encoding)
    return file


def open_sheet(path: str, wanted: Collection[str], name: str | None) -> TextIO:
    """As CSV with every digit, whose line numbers are the sheet's row numbers."""
    import pandas

    # The warnings are about styles and the like. Each reader has exceptions of its own.
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = pandas.read_excel(file, None, header=None, dtype=object, na_filter=False)
        except Exception as error:
            cause = f"cannot read this workbook ({str(error).rstrip('.')})"
            raise ValueError(f"{cause}. If it is text, give it the suffix .csv") from None
    words = {fold(word) for word in wanted if not is_number(word)}

    def merit(title: str) -> tuple[bool, int]:
        cells = sheets[title].head(200).to_numpy().ravel().astype(str).tolist()
        return any(map(is_number, cells)), len(words.intersection(map(fold, cells)))

    if name is None:
        best = max(map(merit, sheets))
        found = [title for title in sheets if merit(title) == best]
    else:
        found = [title for title in sheets if fold(title) == fold(name)]
    if len(found) != 1:
        titles = listing([shorten(title) for title in found or sheets])
        raise ValueError(f"choose one of the sheets {titles} with --sheet")
    sheet = sheets[found[0]].map(lambda cell: " ".join(str(cell).split()))
    return io.StringIO(sheet.to_csv(header=False, index=False, lineterminator="\n"))
