"""Decides what each column of a table is for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.checks import Floats
from ._cells import to_number
from ._table import Columns, Table, fold, shorten

_ROW_LABEL = re.compile(r"#|id|idx|index|no\.?|nr\.?|row(?:[ _]?(?:id|no|number))?|unnamed: \d+")


@dataclass(frozen=True)
class Roles:
    """The user's choice of columns, as typed."""

    targets: Sequence[str] = ()
    features: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    gradients: Sequence[str] = ()
    weight: str | None = None
    groups: str | None = None


def one_column(table: Table, choice: str | None, option: str) -> Columns:
    columns = [] if choice is None else table.select([choice])
    if len(columns) > 1:
        raise ValueError(f"{option} takes one column, not {table.describe_all(columns)}")
    return columns


def refuse_repeats(table: Table, columns: Columns) -> None:
    for column, count in Counter(columns).items():
        if count > 1:
            raise ValueError(f"{table.describe(column)} is asked for twice")


def without(columns: Columns, others: Columns) -> Columns:
    unwanted = set(others)
    return [k for k in columns if k not in unwanted]


def _labels_rows(table: Table, column: int) -> bool:
    """Both name and content must say so: a refractive index is a feature."""
    unnamed = table.named and column == 0 and not table.names[0]
    if not unnamed and not _ROW_LABEL.fullmatch(fold(table.names[column])):
        return False
    cells = list(table.peek(column))
    whole = all(number is None or number.is_integer() for number in map(to_number, cells))
    return whole and (unnamed or len(set(cells)) == len(cells))


def remaining(table: Table, taken: Columns) -> Columns:
    """The features when none are listed: every other column that is not a row label."""
    columns = sorted(set(range(len(table.names))).difference(taken))
    columns = [k for k in columns if table.names[k] or any(table.peek(k))]
    labels = [k for k in columns if _labels_rows(table, k)]
    if labels:
        table.notes.append(
            f"column {table.describe_all(labels)} is taken for row labels and left out; "
            "--features can include it"
        )
    columns = without(columns, labels)
    for name, matrix in table.arrays.items():
        if (others := sorted(set(columns).difference(matrix))) and len(others) < len(columns):
            raise ValueError(
                f"{shorten(name)} and {table.describe_all(others)} could all be features: "
                "choose with --features"
            )
    return columns


def check_row_numbers(table: Table, features: Columns, x: Floats) -> None:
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


def target_columns(table: Table, roles: Roles) -> tuple[Columns, Columns]:
    """Those of the labels and of their gradients."""
    gradients = table.select(roles.gradients)
    targets = table.select(roles.targets) or remaining(table, gradients)
    if not roles.targets and len(targets) != 1:
        raise ValueError(f"choose among column {table.describe_all(targets)} with --target")
    return targets, gradients


def refuse_namesakes(table: Table, columns: Columns) -> None:
    refuse_repeats(table, columns)
    counts = Counter(table.names)
    for name in (table.names[k] for k in columns):
        if name and counts[name] > 1:
            raise ValueError(f"several columns are named {shorten(name)}: rename them")


def by_names(table: Table, names: Sequence[str]) -> Columns:
    columns = []
    for name in names:
        if len(found := table.by_name(name)) != 1:
            raise table.missing(name)
        columns += found
    refuse_repeats(table, columns)
    return columns
