"""The accuracy table: the default `KernelRidgeCV` beside tuned Gaussian processes.

Usage: python bench/accuracy.py [--seeds N] [--quick] [--smoke] [part of a problem's name ...]
"""

import argparse
import importlib.util
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import OURS, UnavailableError
from problems import PROBLEMS, Split
from report import duration
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import krrfast as kf

PLAIN = "plain"
# With more features the peers take hours, or gigabytes. Above the rows, one seed takes minutes.
MOST_PEER_FEATURES, MANY_ROWS = 40, 500
# Above these rows pylibkriging takes minutes, and longer than scikit-learn.
MOST_KRIGING_ROWS = 1000


def tuned(data: Split, noisy: bool) -> Any:
    return kf.KernelRidgeCV().fit(data.X, data.y)


def plain(data: Split, noisy: bool) -> Any:
    model = kf.KernelRidgeCV(kernel="gaussian", feature_scales=None, fit_intercept=False)
    return model.fit(data.X, data.y)


def scikit_learn(data: Split, noisy: bool) -> Any:
    """Standardised, with a scale for each feature, and told whether there is noise."""
    noise = WhiteKernel() if noisy else WhiteKernel(1e-3, (1e-12, 10))
    kernel = ConstantKernel() * RBF(np.ones(data.X.shape[1])) + noise
    process = GaussianProcessRegressor(kernel, normalize_y=True)
    return make_pipeline(StandardScaler(), process).fit(data.X, data.y)


class Kriging:
    def __init__(self, data: Split, noisy: bool) -> None:
        import pylibkriging

        noise = {"noise": "nugget"} if noisy else {}
        self.model = pylibkriging.Kriging(data.y, data.X, "gauss", normalize=True, **noise)

    def predict(self, points: Any) -> Any:
        return self.model.predict(points, False, False, False)[0].ravel()


PEERS: dict[str, Callable[[Split, bool], Any]] = {"scikit-learn": scikit_learn}
if importlib.util.find_spec("pylibkriging"):
    PEERS["pylibkriging"] = Kriging


def rmse(model: Any, data: Split) -> float:
    return float(np.sqrt(np.mean((model.predict(data.Z) - data.yz) ** 2)))


def honesty(model: Any, data: Split) -> dict[str, float]:
    """``width`` is that of the intervals over the least multiple of them that covers 90%."""
    low, high = model.predict_interval(data.Z)
    misses = np.abs(data.yz - (low + high) / 2) / ((high - low) / 2)
    return {
        "claim": np.sqrt(model.error_) / rmse(model, data),
        "coverage": float(np.mean(misses <= 1)),
        "width": 1 / np.quantile(misses, 0.9),
    }


def measure(data: Split, noisy: bool, peers: bool) -> dict[str, float]:
    """Errors over the labels' spread, the seconds of each fit, and our model's honesty."""
    found = {}
    for name, fit in ({OURS: tuned, PLAIN: plain} | (PEERS if peers else {})).items():
        if fit is Kriging and len(data.X) > MOST_KRIGING_ROWS:
            continue
        start = time.perf_counter()
        try:
            model = fit(data, noisy)
        except RuntimeError:
            if name not in PEERS:
                raise
            continue
        found[f"{name} time"] = time.perf_counter() - start
        found[name] = rmse(model, data) / data.yz.std()
        found |= honesty(model, data) if name == OURS else {}
    if errors := [found[name] for name in PEERS if name in found]:
        found["over peer"] = found[OURS] / min(errors)
    return found | {"over plain": found[OURS] / found[PLAIN]}


def mean(runs: list[dict[str, float]], key: str) -> float:
    """Geometric but for the coverage, and NaN if nothing was measured."""
    values = np.array([run[key] for run in runs if key in run] or [np.nan])
    return float(values.mean() if key == "coverage" else np.exp(np.log(values).mean()))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="no peers on large problems")
    parser.add_argument("--smoke", action="store_true", help="30 rows: only check that all runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Peers warn of their bounds, and the plain model of its grid.
    errors, times = [OURS, PLAIN, *PEERS], [f"{name} time" for name in (OURS, *PEERS)]
    ratios = ["over peer", "over plain", "claim", "coverage", "width"]
    print("| problem | features |", " | ".join(errors + ratios + times), "|")
    print("|---" * (2 + len(errors + ratios + times)) + "|")
    for kind, problems in PROBLEMS.items():
        means = []
        for name, make in problems.items():
            if options.names and not any(part in name for part in options.names):
                continue
            runs = []
            for seed in range(1 if options.smoke else options.seeds):
                try:
                    data = make(seed)
                except UnavailableError:
                    break
                if options.smoke:
                    data = Split(*(part[:30] for part in data))
                n, features = data.X.shape
                if n > MANY_ROWS and seed:
                    break
                peers = features <= MOST_PEER_FEATURES and not (n > MANY_ROWS and options.quick)
                runs.append(measure(data, kind != "formula", peers))
            if not runs:
                continue
            row = {key: mean(runs, key) for key in errors + ratios + times}
            cells = [f"{row[key]:.2g}" for key in errors] + [f"{row[key]:.2f}" for key in ratios]
            cells += [duration(row[key]) for key in times]
            cells = ["" if cell.startswith("nan") else cell for cell in cells]
            print(f"| {name} | {features} |", " | ".join(cells), "|", flush=True)
            means.append({key: value for key, value in row.items() if not np.isnan(value)})
        cells = [""] * len(errors) + [f"{mean(means, key):.2f}" for key in ratios]
        print(f"| **{kind}** | |", " | ".join(cells + [""] * len(times)), "|")


if __name__ == "__main__":
    main()
