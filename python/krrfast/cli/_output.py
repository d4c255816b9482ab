"""Messages, summaries and output files."""

import codecs
import csv
import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._files.atomic import atomic_write
from ._cells import is_number

TABLE_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def _one_line(text: str) -> str:
    """Text from a file must neither break a line nor steer the terminal."""
    words = " ".join(part.strip() for part in text.splitlines())
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)


def report(level: str, message: str) -> None:
    with suppress(BrokenPipeError):
        print(f"krrfast: {level}: {_one_line(message)}", file=sys.stderr)


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


def print_fields(fields: Mapping[str, object]) -> None:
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


def check_outputs(outputs: Mapping[str, str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that is an input, another output, or not writable."""
    taken = {path: "an input" for path in inputs if path is not None and path != "-"}
    for option, path in outputs.items():
        if path is None:
            continue
        if "-" in inputs and _is_standard_input(path):
            taken[path] = "an input"
        for other, role in taken.items():
            if _same_file(path, other):
                raise ValueError(f"{option} {path} is also {role}: choose another file")
        taken[path] = f"the file of {option}"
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
        with atomic_write(path) as file:
            write(codecs.getwriter("utf-8")(file), delimiter)
