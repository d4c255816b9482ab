"""The held-out error against the number of training rows."""

from pathlib import Path

import numpy as np

from .._problem.samples import as_samples
from .._search.api import learning_curve
from .._search.run import Search
from . import _describe, _output
from ._job import Job

FOLDS, MOST_SIZES, LEAST_SIZE = 5, 8, 4


def _halving_sizes(job: Job) -> list[int]:
    """From all the rows that each fold can train on."""
    data, cv = job.data, job.args.cv
    scales, threads = job.args.feature_scales, job.args.threads
    samples = as_samples(data.x, data.y, feature_scales=scales, sample_weight=data.weights)
    cv = FOLDS if cv is None and job.test is None else cv
    problem = Search(threads=threads).pose(samples, data.x, data.y, job.test, cv, data.groups)
    folds = (problem if problem.groups is None else problem.as_folds()).folds
    most = min(len(training) for training, _ in folds)
    return sorted({most} | {most >> k for k in range(MOST_SIZES) if most >> k >= LEAST_SIZE})


def trace(job: Job) -> None:
    args = job.args
    sizes = args.sizes or _halving_sizes(job)
    curve = job.search(learning_curve, sizes=sizes, repeats=args.repeats, seed=args.seed)
    values = np.column_stack([curve.errors, curve.best_errors])
    if args.save is not None and Path(args.save).suffix.lower() in _output.TABLE_DELIMITERS:
        labels = [("size", [str(size) for size in sizes])]
        _output.write_values(args.save, labels, ["error", "best_error"], values)
    elif args.save is not None:
        _output.save(curve, args.save)
    if args.plot is not None:
        _output.save_plot(curve, args.plot)
    job.add({"scoring": job.scoring(f"{FOLDS} folds")})
    job.add(*_describe.curve(curve))
