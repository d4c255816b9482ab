"""What the commands that train share: their files, their options and their cluster."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from .._base.checks import Floats
from .._base.errors import import_extra
from .._search.landscape import Landscape
from . import _output
from ._columns import Roles
from ._data import Dataset, read_test, read_training
from ._sources import TextOptions
from ._table import listing

OUTPUTS = ("out", "save", "plot", "checkpoint", "residuals", "parity")


def text_options(args: Namespace) -> TextOptions:
    return TextOptions(**{field.name: getattr(args, field.name) for field in fields(TextOptions)})


class Job:
    """Checks the outputs, then reads the training and test data.

    ``model`` holds the model's options that were given. The others keep the defaults of whatever
    takes them. ``result`` and ``shown`` gather the summary, for JSON and for people.
    """

    def __init__(self, args: Namespace) -> None:
        if not args.target and args.labels is None:
            args.refuse("--target is required, unless --labels has one column")
        if (args.test_labels is None) == (args.test is not None and args.labels is not None):
            args.refuse("--test-labels goes with --test and --labels, and they need it")
        outputs = {f"--{name}": getattr(args, name, None) for name in OUTPUTS}
        _output.check_outputs(outputs, [args.data, args.labels, args.test, args.test_labels])
        chosen = (args.target, args.features, args.ignore, getattr(args, "keep", ()))
        roles, options = (
            Roles(*chosen, args.gradients, args.weight, args.groups),
            text_options(args),
        )
        self.args = args
        self.data: Dataset = read_training(args.data, roles, options, args.labels)
        self.test: tuple[Floats, ...] | None = None
        if args.test is not None:
            self.test = read_test(args.test, self.data, roles, options, args.test_labels)
        shared = ("kernel", "feature_scales", "rank", "precision", "backend", "threads")
        given = {"fit_intercept": args.intercept} | {k: getattr(args, k, None) for k in shared}
        self.model = {name: value for name, value in given.items() if value is not None}
        rows, features, targets = len(self.data.x), self.data.features, self.data.targets
        self.result: dict[str, Any] = {"rows": rows, "features": features, "targets": targets}
        self.shown: dict[str, object] = {
            "rows": rows,
            "features": f"{len(features)} ({listing(features)})",
            "target": listing(targets),
        }

    @contextmanager
    def executor(self) -> Iterator[Any]:
        if (address := self.args.scheduler) is None:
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

    def search(self, function: Any, **more: Any) -> Any:
        """Calls `sweep` or `learning_curve`."""
        data, names = self.data, ("sigmas", "lams", "cv", "metric", "checkpoint")
        with self.executor() as executor:
            return function(
                data.x,
                data.y,
                test=self.test,
                groups=data.groups,
                sample_weight=data.weights,
                gradients=data.gradients,
                executor=executor,
                **{name: getattr(self.args, name) for name in names},
                **self.model,
                **more,
            )

    def scoring(self, default: str = "leave-one-out") -> str:
        if self.args.test is not None:
            return "test file"
        if self.args.groups is not None:
            return "held-out groups"
        return {None: default, "loo": "leave-one-out"}.get(self.args.cv, f"{self.args.cv} folds")

    def add(self, result: dict[str, Any], shown: dict[str, object] | None = None) -> None:
        self.result |= result
        self.shown |= result if shown is None else shown

    def add_landscape(
        self, scan: Landscape, error: float | None = None, all_rows: bool = True
    ) -> None:
        """Writes and summarises it. ``error`` takes the place of its best cell's.

        ``all_rows`` says whether every row was held out.
        """
        save_landscape(scan, self.args)
        best, regions, unreliable = scan.best, scan.regions, int(np.sum(~scan.reliable))
        error, region = (
            best.error if error is None else error,
            regions and regions.classify(best.sigma),
        )
        # With gradients, the default is five folds where leave-one-out would take too long.
        single = all_rows and self.data.gradients is None
        scoring = self.scoring("leave-one-out" if single else "held-out rows")
        result = {
            "kernel": scan.kernel,
            "metric": scan.metric,
            "scoring": scoring,
            "best": {**asdict(best), "error": error, "region": region},
            "regions": regions and asdict(regions),
            "sigmas": scan.sigmas.tolist(),
            "lams": scan.lams.tolist(),
            "unreliable": unreliable,
        }
        shown: dict[str, object] = {
            "kernel": scan.kernel,
            "grid": f"{len(scan.sigmas)} sigmas x {len(scan.lams)} lams, {unreliable} unreliable",
            "sigma": f"{best.sigma:.6g}",
            "lam": f"{best.lam:.6g}",
            "error": f"{error:.6g} ({scan.metric}, {scoring})",
        }
        if regions:
            valley = f"from {regions.sigma_s:.3g} to {regions.sigma_l:.3g}"
            shown["region"] = f"{region} (the valley spans sigma {valley})"
        self.add(result, shown)

    def summarise(self) -> None:
        _output.summarise(self.result, self.shown, self.args.json)


def save_landscape(scan: Landscape, args: Namespace) -> None:
    if args.save is not None:
        _write_landscape(scan, args.save)
    if args.plot is not None:
        _output.save_plot(scan, args.plot)


def _write_landscape(scan: Landscape, path: str) -> None:
    if Path(path).suffix.lower() not in _output.TABLE_DELIMITERS:
        _output.save(scan, path)
        return
    grids = np.meshgrid(scan.sigmas, scan.lams, indexing="ij")
    columns = (*grids, scan.error, scan.reliable, scan.method, scan.extended)
    _output.write_table(
        path,
        ("sigma", "lam", "error", "reliable", "method", "extended"),
        zip(*(column.ravel().tolist() for column in columns), strict=True),
    )
