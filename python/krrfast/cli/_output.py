"""Messages, summaries and output files."""

import codecs
import csv
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from .._base.checks import Floats
from .._files.atomic import atomic_write
from ._cells import is_number
from ._sources import COMPRESSED, WORKBOOKS
from ._table import fold

TABLE_DELIMITERS = {".csv": ",", ".tsv": "\t"}
PLOT_FORMATS = (".png", ".pdf", ".svg")
CELLS_AT_ONCE = 2**16


def _one_line(text: str) -> str:
    """Text from a file must neither break a line nor steer the terminal."""
    words = " ".join(part.strip() for part in text.splitlines())
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)


def report(level: str, message: str) -> None:
    with suppress(BrokenPipeError):
        print(f"krrfast: {level}: {_one_line(message)}", file=sys.stderr)


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


def summarise(result: Mapping[str, Any], fields: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    width = max(map(len, fields))
    for name, value in fields.items():
        print(f"{name:<{width}}  {_one_line(str(value))}")


class _TrialOnly(Exception):
    """Leaves `atomic_write` without replacing anything."""


def _same_file(a: str, b: str) -> bool:
    if os.path.exists(a) and os.path.exists(b):
        return os.path.samefile(a, b)
    return Path(a).resolve() == Path(b).resolve()


def _is_standard_input(path: str) -> bool:
    return os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(sys.stdin.fileno()))


def _standard_stream(path: str) -> int | None:
    """The descriptor of standard output or error, if that is what the path leads to."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def _is_stream(path: str) -> bool:
    """Whether the path leads to something that is written to, and never replaced."""
    device = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    inherited = os.path.abspath(path).startswith(("/dev/fd/", "/proc/self/fd/"))
    return device or inherited or _standard_stream(path) is not None


@contextmanager
def open_output(path: str) -> Iterator[BinaryIO]:
    """A file appears whole or not at all. A stream is appended to."""
    if not _is_stream(path):
        with atomic_write(path) as file:
            yield file
        return
    sys.stdout.flush()
    # A second opening of a redirected stream would have a position of its own.
    descriptor = _standard_stream(path)
    with open(descriptor or path, "ab", closefd=not descriptor) as file:
        yield file


def save(thing: Any, path: str) -> None:
    """Calls the thing's ``save``, which can only replace a file."""
    if not _is_stream(path):
        thing.save(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        thing.save(draft := Path(folder, "draft"))
        with draft.open("rb") as source, open_output(path) as file:
            shutil.copyfileobj(source, file)


def save_plot(thing: Any, path: str) -> None:
    os.environ["MPLBACKEND"] = "agg"  # No window is wanted, and a cluster has no display.
    with open_output(path) as file:
        thing.plot().savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)


def check_outputs(outputs: Mapping[str, str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that is an input, another output, or not writable."""
    taken = {path: "an input" for path in inputs if path is not None and path != "-"}
    for option, path in outputs.items():
        if path is None:
            continue
        suffix = Path(path).suffix.lower()
        if option in ("--plot", "--parity") and suffix not in PLOT_FORMATS:
            raise ValueError(f"{option} {path} must end in one of {', '.join(PLOT_FORMATS)}")
        if suffix in (*WORKBOOKS, *COMPRESSED):
            raise ValueError(f"{option} cannot write {suffix} files: a table can be .csv or .tsv")
        if _is_stream(path) and not os.path.isfile(path) and option != "--checkpoint":
            continue
        if "-" in inputs and _is_standard_input(path):
            taken[path] = "an input"
        for other, role in taken.items():
            if _same_file(path, other):
                raise ValueError(f"{option} {path} is also {role}: choose another file")
        taken[path] = f"the file of {option}"
        if _is_stream(path) and option != "--checkpoint":
            continue
        try:
            with suppress(_TrialOnly), atomic_write(path):
                raise _TrialOnly
        except PermissionError as error:
            raise OSError(f"cannot write {path}: {error.strerror}") from None


def as_text_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. An apostrophe keeps it text."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text)
    return f"'{text}" if formula else text


def write_table(path: str | None, names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """CSV, or TSV by the suffix, to a file or standard output. Floats keep all their digits."""

    def write(file: Any, delimiter: str) -> None:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerow(map(as_text_cell, names))
        writer.writerows(rows)

    if path is None:
        write(sys.stdout, ",")
    else:
        delimiter = TABLE_DELIMITERS.get(Path(path).suffix.lower(), ",")
        with open_output(path) as file:
            write(codecs.getwriter("utf-8")(file), delimiter)


def write_values(
    path: str | None, kept: Sequence[tuple[str, Sequence[str]]], names: list[str], values: Floats
) -> None:
    """A table of copied columns, which give way in a clash of names, then of results."""
    taken, copies = set(map(fold, names)), []
    for name, _ in kept:
        while fold(name) in taken:
            name += "_given"
        taken.add(fold(name))
        copies.append(name)

    def rows() -> Iterator[list[object]]:
        step = 1 + CELLS_AT_ONCE // values.shape[1]
        for start in range(0, len(values), step):
            block = values[start : start + step].tolist()
            for _, cells in reversed(kept):
                for row, cell in zip(block, cells[start : start + step], strict=True):
                    row.insert(0, as_text_cell(cell))
            yield from block

    write_table(path, copies + names, rows())
