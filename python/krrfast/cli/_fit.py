"""Fits a model to a table."""

from typing import Any

import numpy as np

from .._search.api import sweep
from . import _output
from ._data import Dataset
from ._describe import settings
from ._job import Job
from ._scores import scores


def _tuned(job: Job) -> Any:
    from .._models.estimators import KernelRidgeCV

    args, data, y = job.args, job.data, job.data.y
    if args.parity is not None:  # The plot names the worst rows by the labels' index.
        import pandas

        lines = [f" (line {line})" for line in data.lines] or [""] * len(y)
        index = [f"{row}{line}" for row, line in enumerate(lines, 1)]
        y = pandas.Series(y, index) if y.ndim == 1 else pandas.DataFrame(y, index)
    given = {name: getattr(args, name) for name in ("sigmas", "lams", "cv", "metric", "checkpoint")}
    with job.executor() as executor:
        model = KernelRidgeCV(**given, **job.model, executor=executor)
        model.fit(data.x, y, data.weights, groups=data.groups, gradients=data.gradients)
    error = None
    if job.test is not None:
        z, labels, *weights = job.test
        error = scores(model.predict(z).reshape(labels.shape) - labels, *weights)[args.metric]
    counted = slice(None) if data.weights is None else data.weights > 0
    job.add_landscape(
        model.landscape_, error, not np.isnan(model.held_out_predictions_[counted]).any()
    )
    shown = f"{model.error_:.6g} ({args.metric} on new data, allowing for the tuning)"
    job.add({"expected": model.error_}, {"expected": shown})
    return model


def _plain(job: Job) -> Any:
    """At the one cell that was given, or at the grid's best on the test file."""
    from .._models.estimators import KernelRidge

    if job.test is None:
        (sigma,), (lam,) = job.args.sigmas, job.args.lams
    else:
        job.add_landscape(scan := job.search(sweep))
        sigma, lam = scan.best.sigma, scan.best.lam
    data, model = job.data, KernelRidge(sigma=sigma, lam=lam, **job.model)
    return model.fit(data.x, data.y, data.weights, gradients=data.gradients)


def _write_residuals(path: str, data: Dataset, predictions: Any) -> None:
    labels, held = data.y.reshape(len(data.x), -1), predictions.reshape(len(data.x), -1)
    places = [("row", range(1, len(labels) + 1)), ("line", data.lines)]
    kept = [(name, list(map(str, numbers))) for name, numbers in places if numbers] + data.kept
    names = [f"{name}{end}" for end in ("", "_held_out", "_residual") for name in data.targets]
    _output.write_values(path, kept, names, np.hstack([labels, held, held - labels]))


def fit_table(job: Job) -> None:
    args, data = job.args, job.data
    asked = {args.cv, args.groups, args.save, args.plot, args.residuals, args.parity} != {None}
    one_cell = len(args.sigmas or ()) == len(args.lams or ()) == 1
    on_test = args.sigmas is not None and job.test is not None
    if on_test and {args.residuals, args.parity} != {None}:
        args.refuse("--residuals and --parity need held-out rows: leave out --test or --sigmas")
    model = _plain(job) if on_test or (one_cell and not asked) else _tuned(job)
    if data.named:
        model.feature_names_in_ = np.array(data.features, dtype=object)
    model.target_names_ = data.targets
    # The next machine may have fewer cores than this one.
    _output.save(model.set_params(threads=None), args.out)
    if args.residuals is not None:
        _write_residuals(args.residuals, data, model.held_out_predictions_)
    if args.parity is not None:
        _output.save_plot(model, args.parity)
    job.add(*settings(model, data.features))
    job.add({"model": args.out})
