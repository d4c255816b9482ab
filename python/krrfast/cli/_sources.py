"""The lines of a file, a compressed file or a sheet."""

import bz2
import gzip
import io
import lzma
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ._cells import is_comment, is_empty, is_number
from ._table import fold, listing, shorten

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

_ends_in_open_quote = re.compile(r'(?!\s*#)(?:.*[,;\s])?"(?:[^"]|"")*').fullmatch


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
    comment: bool


def read_lines(file: TextIO, options: TextOptions) -> Iterator[Line]:
    """Those that are not empty. A line goes on for as long as a quoted cell does."""
    lines = islice(enumerate(file, 1), options.skip_lines, options.last_line)
    for number, text in lines:
        if '"' in text and text.count('"') % 2 and _ends_in_open_quote(text):
            for _, more in lines:
                text += more
                if more.count('"') % 2:
                    break
        if "\0" in text:
            raise ValueError(f"line {number} is not text, or needs --encoding, such as utf-16-le")
        if not is_empty(text):
            yield Line(number, text.removesuffix("\n"), options.comments and bool(is_comment(text)))


def open_text(path: str, encoding: str) -> TextIO:
    if path == "-":
        return open(sys.stdin.fileno(), encoding=encoding, closefd=False)
    file: TextIO = COMPRESSED.get(Path(path).suffix.lower(), open)(path, "rt", encoding=encoding)
    return file


def open_sheet(path: str, name: str | None) -> TextIO:
    """As CSV with every digit, whose line numbers are the sheet's row numbers."""
    import pandas

    # The warnings are about styles and the like. Each reader has exceptions of its own.
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = pandas.read_excel(file, None, header=None, dtype=object, na_filter=False)
        except Exception as error:
            raise ValueError(f"cannot read this workbook: {error}") from None
    tops = {title: sheet.head(400).to_numpy().astype(str).flat for title, sheet in sheets.items()}
    found = [k for k in sheets if (fold(k) == fold(name) if name else any(map(is_number, tops[k])))]
    if len(found) != 1:
        titles = listing([shorten(title) for title in found or sheets])
        raise ValueError(f"choose one of the sheets {titles} with --sheet")
    sheet = sheets[found[0]].map(lambda cell: " ".join(str(cell).split()))
    return io.StringIO(sheet.to_csv(header=False, index=False, lineterminator="\n"))
