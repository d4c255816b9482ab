"""Hands a block of regular rows to pandas."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import LARGEST, Floats
from ._layout import Layout
from ._table import Columns


class Rows(NamedTuple):
    lines: Sequence[int]
    values: Floats  # (rows, the columns that are read as numbers)
    texts: list[list[str]]  # by column


def _read_csv(text: str, delimiter: str, **options: Any) -> Any:
    import pandas

    if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"  # Its default then lost the last digits.
    return pandas.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if delimiter == " " else delimiter,
        header=None,
        na_filter=False,
        low_memory=False,
        skipinitialspace=" " in text,  # It slows the rest down.
        **options,
    )


def parse(
    text: str, lines: Sequence[int], layout: Layout, mark: str | None, used: Columns, texts: Columns
) -> Rows | None:
    """None unless each line is a sound row, in which no number has another decimal mark."""
    if "\0" in text or mark == layout.delimiter:
        return None
    spelled = text.replace("D", "e").replace("d", "e").replace("−", "-")
    if mark != ".":
        spelled = spelled.replace(".", "?")
    if mark == ",":
        spelled = spelled.replace(",", ".")
    try:
        frame = _read_csv(spelled, layout.delimiter)
        if len(frame) != len(lines) or frame.shape[1] <= max(layout.least - 1, *used, *texts):
            return None
        cells = _read_csv(text, layout.delimiter, usecols=texts, dtype=str) if texts else {}
    except (ValueError, OverflowError):
        return None
    # pandas pads a short row with empty cells.
    kinds, last = [dtype.kind for dtype in frame.dtypes], layout.least - 1
    if (
        any(kinds[k] not in "biuf" for k in used)
        or (kinds[last] == "O" and (frame[last] == "").any())
        or (len(kinds) > layout.most and (frame.iloc[:, layout.most :] != "").any(axis=None))
    ):
        return None
    values = (frame if len(used) == len(kinds) else frame[used]).to_numpy(np.float64)
    if not -LARGEST <= values.min() <= values.max() <= LARGEST:
        return None
    return Rows(lines, values, [[cell.strip() for cell in cells[k].tolist()] for k in texts])
