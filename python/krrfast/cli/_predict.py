"""Applies a regression model to a table."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._base.checks import Floats
from . import _output
from ._columns import Roles
from ._data import Dataset, read_queries
from ._job import text_options
from ._scores import scores
from ._table import fold, listing
from ._wording import reword, reworded

# Telling whether a row is outside costs far more than predicting it.
MOST_CHECKED = 2000


def _count_outside(model: Any, data: Dataset, flags: Any) -> dict[str, int] | None:
    """Among evenly spaced rows, unless ``flags`` has the answer for all."""
    count = len(data.x)
    rows = np.arange(0, count, 1 if flags is not None else -(-count // MOST_CHECKED))
    try:
        outside = rows[model.outside(data.x[rows]) if flags is None else flags]
    except (ValueError, MemoryError) as error:
        _output.report("note", f"cannot tell which rows are outside: {reword(str(error), ())}")
        return None
    among = f"{count} rows" if len(rows) == count else f"{len(rows)} evenly spaced rows"
    which = f": row {listing([str(row + 1) for row in outside])}" if outside.size else ""
    _output.report("note", f"outside the training data: {outside.size} of {among}{which}")
    return {"count": outside.size, "checked": len(rows)}


def _score(
    data: Dataset, outputs: dict[int, int], names: list[str], mean: Floats, ends: list[Floats]
) -> dict[str, Any]:
    """``outputs`` gives the model's output for each column of labels."""
    found = {}
    for column, k in outputs.items():
        if not (known := np.isfinite(data.y[:, column])).any():
            continue
        labels = data.y[known, column]
        result = scores(mean[known, k] - labels)
        if ends:
            low, high = (end[known, k] for end in ends)
            result["coverage"] = float(np.mean((low <= labels) & (labels <= high)))
        text = ", ".join(f"{name} {value:.6g}" for name, value in result.items())
        _output.report("note", f"score of {names[k]} on {len(labels)} rows: {text}")
        found[names[k]] = {"rows": len(labels), **result}
    return found


def _match(data: Dataset, targets: list[str], given: bool) -> dict[int, int]:
    if len(data.targets) == len(targets):
        return {k: k for k in range(len(targets))}
    if given:
        raise ValueError(f"the model has {len(targets)} targets, not {len(data.targets)}")
    places = {fold(name): k for k, name in enumerate(targets)}
    return {column: places[fold(name)] for column, name in enumerate(data.targets)}


def predict_table(args: Namespace, model: Any) -> None:
    as_array = args.out is not None and Path(args.out).suffix.lower() == ".npy"
    if as_array and args.keep:
        raise ValueError("--keep needs a text output, not .npy")
    roles = Roles(args.target, args.features, args.ignore, args.keep)
    data = read_queries(args.data, model, roles, text_options(args), args.labels)
    # The columns are matched now, and scikit-learn would look for their names again.
    vars(model).pop("feature_names_in_", None)
    model.threads, z = args.threads, data.x

    with reworded():
        parts = list(model.predict(z, return_std=True)) if args.std else [model.predict(z)]
        ends = [] if args.interval is None else list(model.predict_interval(z, args.interval))
        slopes = [model.gradient(z)] if args.gradient else []
        flags = model.outside(z) if args.outside else None
    mean, ends = parts[0].reshape(len(z), -1), [end.reshape(len(z), -1) for end in ends]
    count = mean.shape[1]
    unnamed = ["prediction"] if count == 1 else [f"prediction {k + 1}" for k in range(count)]
    targets = getattr(model, "target_names_", unnamed)
    outputs = _match(data, targets, bool(args.target or args.labels))

    suffixes = [""] + ["_std"] * args.std + ["_low", "_high"] * bool(ends)
    names = [f"{target}{suffix}" for suffix in suffixes for target in targets]
    names += [f"d({y})/d({x})" for y in targets for x in data.features if slopes]
    columns = parts + ends + slopes
    if flags is not None:
        names, columns = [*names, "outside"], [*columns, flags]
    values = np.hstack([column.reshape(len(z), -1) for column in columns])
    if as_array:
        with _output.open_output(args.out) as file:
            np.save(file, values[:, 0] if len(names) == 1 else values)
    else:
        _output.write_values(args.out, data.kept, names, values)

    outside = None if args.outside is False else _count_outside(model, data, flags)
    found = _score(data, outputs, targets, mean, ends)
    if args.json:
        _output.print_json({"rows": len(z), "outside": outside, "scores": found})
