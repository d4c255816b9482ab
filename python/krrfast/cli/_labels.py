"""Labels that come in a file of their own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._base.checks import Floats
from ._cells import to_number
from ._columns import (
    Roles,
    refuse_namesakes,
    target_columns,
    without,
)
from ._opening import open_table
from ._sources import TextOptions
from ._table import Columns, Table, fold, shorten


@dataclass(frozen=True, eq=False)
class Labels:
    """A second file. ``others`` has the cells of its other named columns, by name."""

    path: str
    y: Floats
    gradients: Floats
    targets: list[str]
    taken: list[str]
    others: dict[str, list[str]]

    def shared(self, table: Table) -> Columns:
        return [k for k, name in enumerate(table.names) if fold(name) in self.others]

    def check(self, table: Table, rows: int, cells: list[list[str]]) -> None:
        """``cells`` are those of the shared columns, which show if the order of the rows agrees."""
        if rows != len(self.y):
            raise ValueError(f"there are {rows} rows, but {self.path} has {len(self.y)}")
        for column, ours in zip(self.shared(table), cells, strict=True):
            for row, pair in enumerate(
                zip(ours, self.others[fold(table.names[column])], strict=True)
            ):
                first, second = map(to_number, pair)
                if pair[0] != pair[1] and (first is None or first != second):
                    raise ValueError(
                        f"{table.place(row)}, {table.describe(column)} is {shorten(pair[0])}, but "
                        f"{shorten(pair[1])} in {self.path}: put the rows in the same order"
                    )


def read_labels(
    path: str | None, roles: Roles, options: TextOptions, usual: Sequence[str] = ()
) -> Labels | None:
    """If no target is chosen, it has the ``usual`` names, or is the only column."""
    if path is None:
        return None
    with open_table(path, [*roles.targets, *roles.gradients, *usual], options) as table:
        if not roles.targets and table.named and all(map(table.by_name, usual)):
            roles = replace(roles, targets=usual)
        targets, gradients = target_columns(table, roles)
        refuse_namesakes(table, taken := targets + gradients)
        others = without([k for k, name in enumerate(table.names) if name], taken)
        (y, slopes), cells = table.read([targets, gradients], [] if table.arrays else others)
        # "column 1" would be taken for a column of the features' file.
        unnamed = [f"label {k + 1}" for k in targets] if len(targets) > 1 else ["label"]
        names = [table.names[k] or name for k, name in zip(targets, unnamed, strict=True)]
        by_name = dict(zip((fold(table.names[k]) for k in others), cells, strict=False))
        return Labels(path, y, slopes, names, [table.names[k] for k in taken], by_name)
