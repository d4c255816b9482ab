"""The commands: each reads its files, calls the API and writes the result."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.errors import import_extra
from .._files.atomic import atomic_write
from .._loading import load
from .._search import api
from .._search.landscape import Landscape
from . import _output
from ._data import Dataset, Roles, read_queries, read_test, read_training
from ._layout import TextOptions
from ._table import listing

PLOT_FORMATS = (".png", ".pdf", ".svg")
CELLS_AT_ONCE = 2**16


def _text_options(args: Namespace) -> TextOptions:
    return TextOptions(**{field.name: getattr(args, field.name) for field in fields(TextOptions)})


def _model_options(args: Namespace) -> dict[str, Any]:
    """Those that were given. The others keep the defaults of whatever takes them."""
    shared = ("kernel", "feature_scales", "rank", "precision", "backend", "threads")
    options = {
        "fit_intercept": args.intercept,
        **{name: getattr(args, name, None) for name in shared},
    }
    return {name: value for name, value in options.items() if value is not None}


def _prepare(args: Namespace, model: str | None) -> tuple[Dataset, tuple[Floats, ...] | None]:
    """Checks the outputs, then reads the training and test data."""
    if args.plot is not None and Path(args.plot).suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"--plot {args.plot} must end in one of {', '.join(PLOT_FORMATS)}")
    _output.check_outputs(
        {"--out": model, "--save": args.save, "--plot": args.plot, "--checkpoint": args.checkpoint},
        [args.data, args.test],
    )
    roles = Roles(args.target, args.features, args.ignore, weight=args.weight, groups=args.groups)
    options = _text_options(args)
    data = read_training(args.data, roles, options)
    return data, None if args.test is None else read_test(args.test, data, roles, options)


@contextmanager
def _executor(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    if not address.strip():
        raise ValueError("--scheduler is empty: give an address such as tcp://HOST:8786")
    distributed = import_extra("distributed", "dask")
    # Dask logs a traceback for each failure that it also raises.
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with distributed.Client(address, set_as_default=False) as client:
            if not client.nthreads():
                _output.report("note", f"waiting for a worker to join {address}")
            yield client
    finally:
        logger.setLevel(level)


def _search(
    args: Namespace, data: Dataset, test: tuple[Floats, ...] | None, model: dict[str, Any]
) -> Landscape:
    with _executor(args.scheduler) as executor:
        return api.sweep(
            data.x,
            data.y,
            args.sigmas,
            args.lams,
            test=test,
            cv=args.cv,
            groups=data.groups,
            sample_weight=data.weights,
            metric=args.metric,
            executor=executor,
            checkpoint=args.checkpoint,
            **model,
        )


def _write_landscape(args: Namespace, scan: Landscape) -> None:
    if args.save is not None:
        _save_landscape(scan, args.save)
    if args.plot is not None:
        os.environ["MPLBACKEND"] = "agg"  # No window is wanted, and a cluster has no display.
        with atomic_write(args.plot) as file:
            scan.plot().savefig(file, format=Path(args.plot).suffix[1:].lower(), dpi=150)


def _save_landscape(scan: Landscape, path: str) -> None:
    if Path(path).suffix.lower() not in _output.TABLE_DELIMITERS:
        scan.save(path)
        return
    grids = np.meshgrid(scan.sigmas, scan.lams, indexing="ij")
    columns = (*grids, scan.error, scan.reliable, scan.method, scan.extended)
    _output.write_table(
        path,
        ("sigma", "lam", "error", "reliable", "method", "extended"),
        zip(*(column.ravel().tolist() for column in columns), strict=True),
    )


def _scoring(args: Namespace) -> str:
    if args.test is not None:
        return "test file"
    if args.groups is not None:
        return "held-out groups"
    return "leave-one-out" if args.cv in (None, "loo") else f"{args.cv} folds"


def _summarise(args: Namespace, data: Dataset, scan: Landscape | None, **model: Any) -> None:
    kernel = scan.kernel if scan else args.kernel or "gaussian"
    result: dict[str, Any] = {
        "rows": len(data.x),
        "features": data.features,
        "targets": data.targets,
        "kernel": kernel,
    }
    shown: dict[str, object] = {
        "rows": len(data.x),
        "features": f"{len(data.features)} ({listing(data.features)})",
        "target": listing(data.targets),
        "kernel": kernel,
    }
    if scan is not None:
        best, regions, unreliable = scan.best, scan.regions, int(np.sum(~scan.reliable))
        result |= {
            "metric": scan.metric,
            "scoring": _scoring(args),
            "best": {**asdict(best), "region": regions and regions.classify(best.sigma)},
            "regions": regions and asdict(regions),
            "sigmas": scan.sigmas.tolist(),
            "lams": scan.lams.tolist(),
            "unreliable": unreliable,
        }
        shown |= {
            "grid": f"{len(scan.sigmas)} sigmas x {len(scan.lams)} lams, {unreliable} unreliable",
            "sigma": f"{best.sigma:.6g}",
            "lam": f"{best.lam:.6g}",
            "error": f"{best.error:.6g} ({scan.metric}, {_scoring(args)})",
        }
        if regions:
            shown["region"] = (
                f"{regions.classify(best.sigma)} (the valley spans sigma from "
                f"{regions.sigma_s:.3g} to {regions.sigma_l:.3g})"
            )
    if args.json:
        _output.print_json(result | model)
    else:
        _output.print_fields(shown | {name: model[name] for name in model if name not in shown})


def sweep(args: Namespace) -> None:
    data, test = _prepare(args, None)
    scan = _search(args, data, test, _model_options(args))
    _write_landscape(args, scan)
    _summarise(args, data, scan)


def _tuned(args: Namespace, data: Dataset) -> Any:
    from .._models.estimators import KernelRidgeCV

    options = {name: getattr(args, name) for name in ("sigmas", "lams", "cv", "metric")}
    checkpoint = args.checkpoint if args.test is None else None  # It is the test file's then.
    with _executor(args.scheduler) as executor:
        model = KernelRidgeCV(
            **options, **_model_options(args), executor=executor, checkpoint=checkpoint
        )
        return model.fit(data.x, data.y, data.weights, groups=data.groups)


def fit(args: Namespace) -> None:
    if args.rank == 0:
        raise ValueError("--rank must be at least 1")
    data, test = _prepare(args, args.out)
    from .._models.estimators import KernelRidge

    scored, options = (args.cv, args.test, args.groups, args.save, args.plot), _model_options(args)
    scan, found = None, {}
    if len(args.sigmas or ()) == len(args.lams or ()) == 1 and set(scored) == {None}:
        model = KernelRidge(sigma=args.sigmas[0], lam=args.lams[0], **options)
        model.fit(data.x, data.y, data.weights)
    elif test is None:
        model = _tuned(args, data)
        scan, found = model.landscape_, {"expected": model.error_}
    else:
        if args.sigmas is None:
            options |= _tuned(args, data).best_params_
            del options["sigma"], options["lam"]
        scan = _search(args, data, test, options)
        model = KernelRidge(sigma=scan.best.sigma, lam=scan.best.lam, **options)
        model.fit(data.x, data.y, data.weights)
    if scan is not None:
        _write_landscape(args, scan)
    if data.named:
        model.feature_names_in_ = np.array(data.features, dtype=object)
    model.target_names_ = data.targets
    # The next machine may have fewer cores than this one.
    model.set_params(threads=None).save(args.out)
    _summarise(args, data, scan, sigma=model.sigma_, lam=model.lam_, **found, model=args.out)


def _rows(kept: list[list[str]], values: Floats) -> Iterator[list[object]]:
    step = 1 + CELLS_AT_ONCE // values.shape[1]
    for start in range(0, len(values), step):
        block = values[start : start + step].tolist()
        for cells in reversed(kept):
            for row, cell in zip(block, cells[start : start + step], strict=True):
                row.insert(0, _output.as_text_cell(cell))
        yield from block


def predict(args: Namespace) -> None:
    as_array = args.out is not None and Path(args.out).suffix.lower() == ".npy"
    if as_array and args.keep:
        raise ValueError("--keep needs a text output, not .npy")
    _output.check_outputs({"--out": args.out}, [args.model, args.data])
    model = load(args.model)
    if not hasattr(model, "predict"):
        raise ValueError(f"{args.model} holds a {type(model).__name__}, not a model")
    roles = Roles(features=args.features, ignore=args.ignore, keep=args.keep)
    z, features, kept = read_queries(args.data, model, roles, _text_options(args))
    # The columns are matched now, and scikit-learn would look for their names again.
    vars(model).pop("feature_names_in_", None)
    model.threads = args.threads

    parts = list(model.predict(z, return_std=True)) if args.std else [model.predict(z)]
    outputs = parts[0].size // len(z)
    unnamed = ["prediction"] if outputs == 1 else [f"prediction {k + 1}" for k in range(outputs)]
    targets = getattr(model, "target_names_", unnamed)
    names = targets + [f"{target}_std" for target in targets if args.std]
    if args.gradient:
        parts.append(model.gradient(z))
        names += [f"d({target})/d({feature})" for target in targets for feature in features]
    values = np.hstack([part.reshape(len(z), -1) for part in parts])
    if as_array:
        with atomic_write(args.out) as file:
            np.save(file, values[:, 0] if len(names) == 1 else values)
    else:
        rows = _rows([cells for _, cells in kept], values)
        _output.write_table(args.out, [name for name, _ in kept] + names, rows)


def info(args: Namespace) -> None:
    from . import _info

    found = _info.gather()
    if args.json:
        _output.print_json(found)
    else:
        _output.print_fields(_info.as_fields(found))


def reproduce(args: Namespace) -> None:
    from ..reproduce import reproduce

    reproduce(args.out)
