"""Reads training data, test data and the rows to predict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import Floats
from ._cells import to_number
from ._columns import (
    Roles,
    by_names,
    check_row_numbers,
    one_column,
    refuse_namesakes,
    remaining,
    target_columns,
    without,
)
from ._labels import read_labels
from ._opening import open_table
from ._sources import TextOptions
from ._table import Columns, Table, listing, shorten


@dataclass(frozen=True, eq=False)
class Dataset:
    """``named`` says that the features' names come from a header, and are not column numbers.

    ``kept`` holds the name and the cells of each column that is copied to the output. ``lines``
    has each row's line number, if the file has lines.
    """

    x: Floats
    y: Floats
    features: list[str]
    targets: list[str]
    named: bool
    width: int
    lines: Sequence[int]
    kept: list[tuple[str, list[str]]] = field(default_factory=list)
    weights: Floats | None = None
    groups: NDArray[Any] | None = None
    gradients: Floats | None = None


def _as_weights(table: Table, columns: Columns, values: Floats) -> Floats | None:
    if not columns:
        return None
    if (negative := np.flatnonzero(values < 0)).size:
        place = f"{table.place(negative[0])}, {table.describe(columns[0])}"
        raise ValueError(f"{place}: the weight {values[negative[0], 0]:g} is negative")
    return values[:, 0]


def _as_groups(table: Table, column: int, labels: list[str]) -> NDArray[Any]:
    """Numbers if all are numbers, so that the folds are those of `sweep` on the same values."""
    for row, label in enumerate(labels):
        if label.lower() in ("", "nan", "n/a", "#n/a"):
            raise ValueError(f"{table.place(row)}, {table.describe(column)}: the group is missing")
    numbers = {label: to_number(label) for label in set(labels)}
    # Identifiers of more than 15 digits could fall on the same float.
    if any(number is None or abs(number) >= 2**53 for number in numbers.values()):
        return np.array(labels, dtype=object)
    return np.array([numbers[label] for label in labels])


def _flat(y: Floats) -> Floats:
    return y[:, 0] if y.shape[1] == 1 else y


def _as_gradients(values: Floats, x: Floats, y: Floats) -> Floats | None:
    if not values.size:
        return None
    if values.shape[1] != x.shape[1] * y[0].size:
        raise ValueError(
            f"--gradients needs {x.shape[1] * y[0].size} columns, one for each feature and target, "
            f"not {values.shape[1]}"
        )
    return values.reshape(*y.shape, -1)


def read_training(
    path: str, roles: Roles, options: TextOptions, labels: str | None = None
) -> Dataset:
    """With ``labels``, the targets and their gradients are columns of that file."""
    second = read_labels(labels, roles, options)
    wanted = [*roles.features, *roles.ignore, *roles.keep, roles.weight, roles.groups]
    wanted += [] if second else [*roles.targets, *roles.gradients]
    with open_table(path, list(filter(None, wanted)), options) as table:
        targets, gradients = ([], []) if second else target_columns(table, roles)
        ignored, kept = table.select(roles.ignore), table.select(roles.keep)
        weight = one_column(table, roles.weight, "--weight")
        groups = one_column(table, roles.groups, "--groups")
        if roles.features:
            features = without(table.select(roles.features), ignored)
        else:
            echoes = [k for name in second.taken for k in table.by_name(name)] if second else []
            taken = targets + gradients + weight + groups + ignored + kept + echoes
            features = remaining(table, taken)
        if not features:
            raise ValueError("no column is left to be a feature: choose some with --features")
        refuse_namesakes(table, features + targets + gradients)
        texts = groups + kept + (second.shared(table) if second else [])
        (x, y, slopes, weights), cells = table.read([features, targets, gradients, weight], texts)
        if not roles.features:
            check_row_numbers(table, features, x)
        if second:
            second.check(table, len(x), cells[len(groups + kept) :])
            y, slopes = second.y, second.gradients
        return Dataset(
            x=x,
            y=_flat(y),
            features=[table.name(k) for k in features],
            targets=second.targets if second else [table.name(k) for k in targets],
            named=table.named,
            width=len(table.names),
            lines=table.lines,
            kept=list(zip(map(table.name, kept), cells[len(groups) :], strict=False)),
            weights=_as_weights(table, weight, weights),
            groups=_as_groups(table, groups[0], cells[0]) if groups else None,
            gradients=_as_gradients(slopes, x, _flat(y)),
        )


def read_test(
    path: str, training: Dataset, roles: Roles, options: TextOptions, labels: str | None = None
) -> tuple[Floats, ...]:
    """`sweep`'s ``test`` argument, from a file with the training file's columns."""
    second = read_labels(labels, Roles(roles.targets), options, training.targets)
    names = [*training.features, *([] if second else training.targets)]
    with open_table(path, names, options) as table:
        if not training.named:
            if len(table.names) != training.width:
                raise ValueError(f"there are {len(table.names)} columns, not {training.width}")
            columns = [int(name.removeprefix("column ")) - 1 for name in names]
        else:
            columns = by_names(table, names)
        features, targets = columns[: len(training.features)], columns[len(training.features) :]
        weight = one_column(table, roles.weight, "--weight")
        shared = second.shared(table) if second else []
        (z, y, values), cells = table.read([features, targets, weight], shared)
        if second:
            second.check(table, len(z), cells)
            y = second.y
        weights = _as_weights(table, weight, values)
        return (z, y) if weights is None else (z, y, weights)


def read_queries(
    path: str, model: Any, roles: Roles, options: TextOptions, labels: str | None = None
) -> Dataset:
    """The model's features, and those of its targets that are there, with NaN for a gap."""
    names = list(getattr(model, "feature_names_in_", ()))
    targets, count = (
        list(roles.targets or getattr(model, "target_names_", [])),
        model.n_features_in_,
    )
    unnamed = all(re.fullmatch(r"(label|column)( \d+)?", name) for name in targets)
    second = read_labels(labels, Roles(roles.targets), options, targets)
    wanted = [*(roles.features or names), *roles.keep, *roles.ignore]
    with open_table(path, wanted, options) as table:
        kept, ignored = table.select(roles.keep), table.select(roles.ignore)
        if roles.targets and not second:
            known = table.select(targets)
        else:
            known = [k for name in targets for k in table.by_name(name)]
        by_position = not roles.features and not (names and table.named)
        if roles.features:
            features = without(table.select(roles.features), ignored)
        elif not by_position:
            features = by_names(table, names)
            if unused := set(range(len(table.names))).difference(features, known, kept, ignored):
                table.notes.append(f"the model does not use {table.describe_all(sorted(unused))}")
        else:
            features = remaining(table, ignored)
            for spare in (known, kept):
                if len(features) > count:
                    features = without(features, spare)
            table.notes.append(f"matched by position: column {table.describe_all(features)}")
        if len(features) != count:
            expected = f" ({listing(list(map(shorten, names)))})" if names else ""
            raise ValueError(
                f"the model takes {count} features{expected}, not {len(features)}: "
                "choose them with --features"
            )
        # A column number names the target only in a file that is laid out as in training.
        vague = unnamed and not roles.targets and (roles.features or ignored or kept)
        known = [] if second or vague or set(known) & set(features) else known
        (z,), cells = table.read([features], kept + (second.shared(table) if second else known))
        if by_position:
            check_row_numbers(table, features, z)
        if second:
            second.check(table, len(z), cells[len(kept) :])
            y = second.y
        else:
            values = [[table.number(cell) for cell in column] for column in cells[len(kept) :]]
            y = np.array(values, dtype=float).reshape(-1, len(z)).T
        return Dataset(
            x=z,
            y=y,
            features=names or [table.name(k) for k in features],
            targets=second.targets if second else [table.name(k) for k in known],
            named=table.named,
            width=len(table.names),
            lines=table.lines,
            kept=list(zip(map(table.name, kept), cells, strict=False)),
        )
