"""Opens a file as a table, by its suffix."""

import csv
import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ._arrays import ArrayTable
from ._output import report
from ._sources import WORKBOOKS, TextOptions, open_sheet, open_text
from ._table import Table
from ._text import TextTable


@contextmanager
def open_table(path: str, wanted: Sequence[str], options: TextOptions) -> Iterator[Table]:
    """Puts the path before any error in the block, and shows the table's notes if there is none."""
    wanted = [*wanted, *(part for choice in wanted for part in re.split("[,:]", choice) if part)]
    label, suffix = "standard input" if path == "-" else path, Path(path).suffix.lower()
    table: Table
    try:
        if suffix in (".npy", ".npz"):
            yield (table := ArrayTable(Path(path), wanted))
        elif suffix in WORKBOOKS:
            sheet = open_sheet(path, options.sheet)
            yield (table := TextTable(sheet, wanted, replace(options, delimiter="comma")))
        else:
            # A pipe or a descriptor can be read only once.
            again = path != "-" and not path.startswith("/dev/") and Path(path).is_file()
            with open_text(path, options.encoding) as file:
                whole = str(Path(path).absolute()) if again else None
                yield (table := TextTable(file, wanted, options, whole))
    except UnicodeError:
        raise ValueError(
            f"{label}: this is not {options.encoding.removesuffix('-sig')} text. Save it as CSV "
            "in UTF-8, or pass --encoding, such as cp1252 or utf-16"
        ) from None
    except (ValueError, csv.Error, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{label}: {error}") from None
    except OSError as error:
        if error.filename is not None:
            raise
        raise ValueError(f"{label}: {error}") from None
    for note in table.notes:
        report("note", f"{label}: {note}")
