"""Decides what each column of a file is for, and reads it."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from ._arrays import ArrayTable
from ._cells import to_number
from ._layout import TextOptions
from ._output import report
from ._table import Columns, Table, fold, listing, shorten
from ._text import TextTable

_ROW_LABEL = re.compile(r"#|id|idx|index|no\.?|nr\.?|row(?:[ _]?(?:id|no|number))?|unnamed: \d+")


@dataclass(frozen=True)
class Roles:
    """The user's choice of columns, as typed."""

    targets: Sequence[str] = ()
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    weight: str | None = None
    groups: str | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """``named`` says that the names come from a header, and are not column numbers."""

    x: Floats
    y: Floats
    weights: Floats | None
    groups: NDArray[Any] | None
    features: list[str]
    targets: list[str]
    named: bool
    width: int


@contextmanager
def open_table(path: str, wanted: Sequence[str], options: TextOptions) -> Iterator[Table]:
    """Puts the path before any error in the block, and shows the table's notes if there is none."""
    wanted = [*wanted, *(part for choice in wanted for part in re.split("[,:]", choice) if part)]
    label = "standard input" if path == "-" else path
    table: Table
    try:
        if Path(path).suffix.lower() in (".npy", ".npz"):
            yield (table := ArrayTable(Path(path), wanted))
        else:
            source = sys.stdin.fileno() if path == "-" else path
            with open(source, encoding=options.encoding, closefd=path != "-") as file:
                yield (table := TextTable(file, wanted, options))
    except UnicodeError:
        raise ValueError(
            f"{label}: this is not {options.encoding.removesuffix('-sig')} text. Save it as CSV "
            "in UTF-8, or pass --encoding, such as cp1252 or utf-16"
        ) from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{label}: {error}") from None
    for note in table.notes:
        report("note", f"{label}: {note}")


def _one_column(table: Table, choice: str | None, option: str) -> Columns:
    columns = [] if choice is None else table.select([choice])
    if len(columns) > 1:
        raise ValueError(f"{option} takes one column, not {table.describe_all(columns)}")
    return columns


def _refuse_repeats(table: Table, columns: Columns) -> None:
    for column, count in Counter(columns).items():
        if count > 1:
            raise ValueError(f"{table.describe(column)} is asked for twice")


def _labels_rows(table: Table, column: int) -> bool:
    """Both name and content must say so: a refractive index is a feature."""
    unnamed = table.named and column == 0 and not table.names[0]
    if not unnamed and not _ROW_LABEL.fullmatch(fold(table.names[column])):
        return False
    cells = table.peek(column)
    whole = all(number is None or number.is_integer() for number in map(to_number, cells))
    return whole and (unnamed or len(set(cells)) == len(cells))


def _remaining(table: Table, taken: Columns) -> Columns:
    """The features when none are listed: every other column that is not a row label."""
    columns = sorted(set(range(len(table.names))).difference(taken))
    labels = [k for k in columns if _labels_rows(table, k)]
    if labels:
        table.notes.append(
            f"column {table.describe_all(labels)} is taken for row labels and left out; "
            "--features can include it"
        )
    columns = [k for k in columns if k not in labels]
    for name, matrix in table.arrays.items():
        if (others := sorted(set(columns).difference(matrix))) and len(others) < len(columns):
            raise ValueError(
                f"{shorten(name)} and {table.describe_all(others)} could all be features: "
                "choose with --features"
            )
    return columns


def _check_row_numbers(table: Table, features: Columns, x: Floats) -> None:
    """Consecutive whole numbers, in any order, are a feature only if nothing else can be."""
    if len(x) < 3:
        return
    for k in np.flatnonzero(np.all(x[:3] == np.round(x[:3]), axis=0) & (x[0] != x[1])):
        values, name = x[:, k], table.describe(features[k])
        if np.all(np.diff(np.sort(values)) == 1):
            if len(features) > 1:
                raise ValueError(
                    f"{name} numbers the rows: leave it out with --ignore, or list it in "
                    "--features to use it"
                )
            table.notes.append(f"{name} numbers the rows, and is the only feature")
        elif len(features) > 1 and np.all(np.diff(values) > 0) and not np.any(values % 1):
            table.notes.append(f"{name} rises like a row number: --ignore leaves it out")


def _as_weights(table: Table, columns: Columns, values: Floats) -> Floats | None:
    if not columns:
        return None
    if (negative := np.flatnonzero(values < 0)).size:
        place = f"row {negative[0] + 1}, {table.describe(columns[0])}"
        raise ValueError(f"{place}: the weight {values[negative[0], 0]:g} is negative")
    return values[:, 0]


def _as_groups(table: Table, column: int, labels: list[str]) -> NDArray[Any]:
    """Numbers if all are numbers, so that the folds are those of `sweep` on the same values."""
    for row, label in enumerate(labels):
        if label.lower() in ("", "nan", "n/a", "#n/a"):
            raise ValueError(f"row {row + 1}, {table.describe(column)}: the group is missing")
    numbers = {label: to_number(label) for label in set(labels)}
    # Identifiers of more than 15 digits could fall on the same float.
    if any(number is None or abs(number) >= 2**53 for number in numbers.values()):
        return np.array(labels, dtype=object)
    return np.array([numbers[label] for label in labels])


def read_training(path: str, roles: Roles, options: TextOptions) -> Dataset:
    wanted = [*roles.targets, *roles.features, *roles.ignore, roles.weight, roles.groups]
    with open_table(path, list(filter(None, wanted)), options) as table:
        targets, ignored = table.select(roles.targets), table.select(roles.ignore)
        weight = _one_column(table, roles.weight, "--weight")
        groups = _one_column(table, roles.groups, "--groups")
        if roles.features:
            features = [k for k in table.select(roles.features) if k not in ignored]
        else:
            features = _remaining(table, targets + weight + groups + ignored)
        if not features:
            raise ValueError("no column is left to be a feature: choose some with --features")
        _refuse_repeats(table, features + targets)
        for column in features + targets:
            if table.names.count(name := table.names[column]) > 1 and name:
                raise ValueError(f"several columns are named {shorten(name)}: rename them")
        (x, y, weights), labels = table.read([features, targets, weight], groups)
        if not roles.features:
            _check_row_numbers(table, features, x)
        return Dataset(
            x=x,
            y=y[:, 0] if len(targets) == 1 else y,
            weights=_as_weights(table, weight, weights),
            groups=_as_groups(table, groups[0], labels[0]) if groups else None,
            features=[table.name(k) for k in features],
            targets=[table.name(k) for k in targets],
            named=table.named,
            width=len(table.names),
        )


def _by_names(table: Table, names: Sequence[str]) -> Columns:
    columns = []
    for name in names:
        if len(found := table.by_name(name)) != 1:
            raise table.missing(name)
        columns += found
    _refuse_repeats(table, columns)
    return columns


def read_test(
    path: str, training: Dataset, roles: Roles, options: TextOptions
) -> tuple[Floats, ...]:
    """`sweep`'s ``test`` argument, from a file with the training file's columns."""
    names = [*training.targets, *training.features]
    with open_table(path, names, options) as table:
        if not training.named:
            if len(table.names) != training.width:
                raise ValueError(f"there are {len(table.names)} columns, not {training.width}")
            columns = [int(name.removeprefix("column ")) - 1 for name in names]
        else:
            columns = _by_names(table, names)
        targets, features = columns[: len(training.targets)], columns[len(training.targets) :]
        weight = _one_column(table, roles.weight, "--weight")
        (z, labels, values), _ = table.read([features, targets, weight], [])
        weights = _as_weights(table, weight, values)
        return (z, labels) if weights is None else (z, labels, weights)


def read_queries(
    path: str, model: Any, roles: Roles, options: TextOptions
) -> tuple[Floats, list[str], list[tuple[str, list[str]]]]:
    """The model's features and their names, then the name and the cells of each column to keep."""
    names = list(getattr(model, "feature_names_in_", ()))
    targets, count = getattr(model, "target_names_", []), model.n_features_in_
    wanted = [*(roles.features or names), *roles.keep, *roles.ignore]
    with open_table(path, wanted, options) as table:
        kept, ignored = table.select(roles.keep), table.select(roles.ignore)
        known = [k for name in targets for k in table.by_name(name)]
        by_position = not roles.features and not (names and table.named)
        if roles.features:
            features = [k for k in table.select(roles.features) if k not in ignored]
        elif not by_position:
            features = _by_names(table, names)
            if unused := set(range(len(table.names))).difference(features, known, kept, ignored):
                table.notes.append(f"the model does not use {table.describe_all(sorted(unused))}")
        else:
            features = _remaining(table, ignored)
            for spare in (known, kept):
                if len(features) > count:
                    features = [k for k in features if k not in spare]
            table.notes.append(f"matched by position: column {table.describe_all(features)}")
        if len(features) != count:
            expected = f" ({listing(list(map(shorten, names)))})" if names else ""
            raise ValueError(
                f"the model takes {count} features{expected}, not {len(features)}: "
                "choose them with --features"
            )
        (z,), cells = table.read([features], kept)
        if by_position:
            _check_row_numbers(table, features, z)
        copies = [(table.name(k), column) for k, column in zip(kept, cells, strict=True)]
        return z, names or [table.name(k) for k in features], copies
