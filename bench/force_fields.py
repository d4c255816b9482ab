"""`ForceField` beside sGDML and kernelforge's FCHL19, on the same frames: errors and times.

Usage: python bench/force_fields.py [--large] [--smoke] [part of a row's name ...]

The peers get the best of three σ on the test frames. --large runs the rows of 1,000 frames instead,
without peers and within 16 GiB.
"""

import argparse
import importlib.util
import multiprocessing
import os
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import force_field_peers as peers
import numpy as np
from problems import DATA
from report import duration
from worker import status_bytes
from workloads.lineups import OLD_BLAS

import krrfast as kf
from krrfast._runtime.memory import USABLE
from krrfast.molecules._units import in_electronvolts

ROWS = {"ethanol": 300, "toluene": 100, "uracil": 150, "aspirin": 120, "acetylacetone": 200}
LARGE_ROWS = {"ethanol": 1000, "aspirin": 1000}
# The module that each needs, its σ, and its environment.
PEERS = {
    "sGDML": (peers.sgdml, "sgdml", (10, 20, 40), {}),
    "FCHL19": (peers.fchl19, "kernelforge", (4.0, 8.0, 16.0), OLD_BLAS),
}
TESTS = 500


class Result(NamedTuple):
    errors: dict[str, tuple[float, float]]  # for each test set, the MAE of forces and energies
    tuned: float
    fit: float
    step: float
    note: str = ""


def load(name: str, count: int) -> tuple[Any, dict[str, Any]]:
    """The training frames and the test sets, in kcal/mol."""
    paths = [f"rmd17/rmd17_{name}_{part}_01.npz" for part in ("train", "test")]
    names = [""]
    if name == "acetylacetone":
        paths = [f"acac/{part}K.xyz" for part in ("train_300", "test_MD_300", "test_MD_600")]
        names = [" at 300 K", " at 600 K"]
    sets = []
    for frames in (kf.molecules.read(DATA / path) for path in paths):
        unit = in_electronvolts(frames.energy_unit) / in_electronvolts("kcal/mol")
        sets.append(replace(frames, energies=unit * frames.energies, forces=unit * frames.forces))
    return sets[0][:count], {k: frames[:TESTS] for k, frames in zip(names, sets[1:], strict=True)}


def _errors(predict: Any, tests: dict[str, Any]) -> dict[str, tuple[float, float]]:
    found = {}
    for name, frames in tests.items():
        energies, forces = predict(frames.positions)
        misses = forces.reshape(frames.forces.shape) - frames.forces, energies - frames.energies
        found[name] = tuple(float(np.abs(miss).mean()) for miss in misses)
    return found


def _timed(call: Any, *args: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*args), time.perf_counter() - start


def _step_time(predict: Any, geometry: Any) -> float:
    return min(timeit.repeat(lambda: predict(geometry), number=20, repeat=10)) / 20


def run_ours(name: str, count: int) -> Result:
    train, tests = load(name, count)
    field, tuned = _timed(kf.molecules.ForceField().fit, train)
    given, fit = kf.molecules.ForceField(**field.best_params_), np.nan
    if count <= max(ROWS.values()):
        fit = min(_timed(given.fit, train)[1] for _ in range(3))
    test = next(iter(tests.values()))
    honesty = field.error_ / np.sqrt(np.mean((field.predict(test)[1] - test.forces) ** 2))
    outside = ", ".join(f"{field.outside(frames).mean():.0%}" for frames in tests.values())
    note = f"{honesty:.2f} | {outside} | {status_bytes('VmHWM') / 2**30:.1f} GiB"
    step = _step_time(field.predict, test.positions[0])
    return Result(_errors(field.predict, tests), tuned, fit, step, note)


def run_peer(peer: str, name: str, count: int) -> Result:
    train, tests = load(name, count)
    prepare, _, sigmas, _ = PEERS[peer]
    trainer = prepare(train)
    models, times = zip(*(_timed(trainer, sigma) for sigma in sigmas), strict=True)
    found = [_errors(model, tests) for model in models]
    best = {key: min(errors[key] for errors in found) for key in tests}
    step = _step_time(models[0], train.positions[:1])
    return Result(best, sum(times), min(times), step)


def apart(environment: dict[str, str], function: Any, *args: Any) -> Result:
    with (
        mock.patch.dict(os.environ, environment),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *args).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--smoke", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    if not (DATA / "rmd17").exists():
        print(f"skipped: the frames are not in {DATA}")
        return
    rows = {"ethanol": 10} if args.smoke else LARGE_ROWS if args.large else ROWS
    rivals = [k for k, peer in PEERS.items() if importlib.util.find_spec(peer[1]) and rows is ROWS]
    accuracy, speed, ratios = [], [], []
    for name, count in rows.items():
        if args.names and not any(part in name for part in args.names):
            continue
        ours = apart({"KRRFAST_MEMORY_GIB": str(16 * USABLE)}, run_ours, name, count)
        theirs = {peer: apart(PEERS[peer][3], run_peer, peer, name, count) for peer in rivals}
        for test in ours.errors:
            cells = ["{:.3f}, {:.3f}".format(*one.errors[test]) for one in (ours, *theirs.values())]
            if "FCHL19" in theirs:
                ratios.append(np.divide(ours.errors[test], theirs["FCHL19"].errors[test]))
                cells.append("{:.2f}, {:.2f}".format(*ratios[-1]))
            accuracy.append([f"{name}, {count}{test}", *cells])
        cells = [
            ", ".join(
                [duration(ours[k]), *(f"{one[k] / ours[k]:.1f}×" for one in theirs.values())]
                if np.isfinite(ours[k])
                else []
            )
            for k in (1, 2, 3)
        ]
        speed.append([f"{name}, {count}", *cells, ours.note])
    if ratios:
        mean = "{:.2f}, {:.2f}".format(*np.exp(np.log(ratios).mean(axis=0)))
        accuracy.append(["**Geometric mean**", *[""] * (1 + len(rivals)), mean])
    for names, table in (
        (["Frames", "krrfast", *rivals, *["Over FCHL19's"] * bool(ratios)], accuracy),
        (
            [
                "Frames",
                "Tuned",
                "One fit",
                "One geometry",
                "`error_` over the error",
                "Outside",
                "Peak",
            ],
            speed,
        ),
    ):
        for cells in (names, ["---", *["---:"] * (len(names) - 1)], *table):
            print("|", " | ".join(cells), "|")
        print()


if __name__ == "__main__":
    main()
