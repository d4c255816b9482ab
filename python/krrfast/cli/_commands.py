"""The commands. Here each picks its code by the kind of data file, or of saved model."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from .._loading import load
from .._search import api
from . import _curve, _describe, _fit, _molecules, _output, _predict
from ._job import Job
from ._wording import reworded

# By the class of what a file holds.
PREDICTORS: dict[str, Callable[[Namespace, Any], None]] = {
    "KernelRidge": _predict.predict_table,
    "KernelRidgeCV": _predict.predict_table,
    "ForceField": _molecules.predict_frames,
}
DESCRIBERS: dict[str, Callable[[Any], _describe.Description]] = {
    "KernelRidge": _describe.regression,
    "KernelRidgeCV": _describe.regression,
    "ForceField": _molecules.describe,
    "Landscape": _describe.landscape,
    "LearningCurve": _describe.curve,
}


def _on_table(args: Namespace, work: Callable[[Job], None]) -> None:
    job = Job(args)
    with reworded(job.data.lines):
        work(job)
    job.summarise()


def sweep(args: Namespace) -> None:
    _on_table(args, lambda job: job.add_landscape(job.search(api.sweep)))


def fit(args: Namespace) -> None:
    if _molecules.holds_frames(args):
        _molecules.fit_frames(args)
    else:
        _on_table(args, _fit.fit_table)


def learning_curve(args: Namespace) -> None:
    _on_table(args, _curve.trace)


def predict(args: Namespace) -> None:
    if args.json and args.out is None:
        args.refuse("--json needs --out, as the predictions would share standard output")
    _output.check_outputs({"--out": args.out}, [args.model, args.data, args.labels])
    model = load(args.model)
    if (kind := type(model).__name__) not in PREDICTORS:
        raise ValueError(f"{args.model} holds a {kind}, not a model for this command")
    PREDICTORS[kind](args, model)


def info(args: Namespace) -> None:
    if args.model is None:
        from . import _info

        found = _info.gather()
        _output.summarise(found, _info.as_fields(found), args.json)
        return
    kind = type(model := load(args.model)).__name__
    result, shown = DESCRIBERS[kind](model) if kind in DESCRIBERS else ({}, {})
    _output.summarise({"kind": kind, **result}, {"kind": kind, **shown}, args.json)


def reproduce(args: Namespace) -> None:
    from ..reproduce import reproduce

    reproduce(args.out)
