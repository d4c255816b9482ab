"""Measures the accuracy promise on seeded random problems against 400-bit arithmetic.

python tests/calibration.py FIRST_SEED COUNT [FAMILY ...]
"""

import sys
import warnings
from dataclasses import dataclass, replace

import numpy as np
from oracle import (
    KERNELS,
    METRICS,
    Exact,
    exact_refits,
    group_folds,
    plain_kernel,
    pooled,
    promise_used,
)
from written_out import exact_kernel

import krrfast as kf

LAYOUTS = ["uniform", "grid", "clustered", "repeated", "nearly repeated", "offset", "manifold"]
LABELS = ["smooth", "smooth", "noisy", "linear", "constant", "in the span", "shifted"]


def draw_points(rng, layout, n, d):
    x = rng.uniform(-1, 1, (n, d))
    if layout == "grid":
        x = np.round(x * n ** (1 / min(d, 2)) * 2) / n ** (1 / min(d, 2)) / 2
    elif layout == "clustered":
        x = x[rng.integers(4, size=n)] + x * 10 ** rng.uniform(-4, -1)
    elif layout in ("repeated", "nearly repeated"):
        x = x[rng.integers(2 * n // 3, size=n)] + x * (layout != "repeated") * 10 ** rng.uniform(
            -12, -5
        )
    elif layout == "offset":
        x += 10 ** rng.uniform(3, 8) * (rng.integers(2, size=(n, 1)) if rng.random() < 0.3 else 1)
    elif layout == "manifold":
        x = np.sin(x[:, :2] @ rng.normal(size=(min(d, 2), d)))
    return x


@dataclass
class Case:
    points: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    n: int
    sigmas: np.ndarray
    lams: np.ndarray
    metric: str
    options: dict
    name: str
    groups: np.ndarray | None = None
    gradients: np.ndarray | None = None


def draw_case(seed, sizes=(3, 12, 30, 60, 90, 230)):
    rng = np.random.default_rng(seed)
    n, m = rng.choice(sizes), rng.choice([0, 0, 1, 5, 30, 30])
    kernel = str(rng.choice(KERNELS + ["gaussian"] * 5))
    d = rng.choice([1, 1, 1, 2, 2, 3, 8, 30] + ([] if kernel == "laplacian" or n > 100 else [500]))
    layout, kind = rng.choice(LAYOUTS), rng.choice(LABELS)
    x = draw_points(rng, layout, n + m, d)
    if m and rng.random() < 0.25:  # beyond the training range
        x[n:] += (x[n:] - x[0]) * rng.uniform(0, 2)
    sigmas = np.sort(np.sqrt(d) * 10 ** rng.uniform([-1.5, 0], [0.5, 4]))
    t = (x - x[0]) @ rng.normal(size=(d, rng.choice([1, 1, 3]))) / np.sqrt(d)
    y = {
        "smooth": np.cos(t),
        "noisy": np.cos(t) + 10 ** rng.uniform(-6, 0) * rng.normal(size=t.shape),
        "linear": t + 0.5,
        "constant": 0 * t + 0.7,
        "in the span": plain_kernel(x, x[:3], kernel, sigmas[0]) @ rng.normal(size=3),
        "shifted": 1000 + np.cos(t),
    }[kind]
    weights = 10 ** (rng.choice([0, 0, 0, 1, 6]) * rng.uniform(-1, 0, n + m))
    lams = np.sort(10 ** rng.uniform(-24, -2, rng.choice([2, 4, 9, 9, 18])))
    options = {"kernel": kernel, "fit_intercept": bool(rng.random() < 0.3)}
    if rng.random() < 0.2:
        options["feature_scales"] = rng.uniform(0.5, 2, d)
    name = f"seed {seed}: n={n} m={m} d={d} {layout} {kind} {kernel}"
    return Case(x, y, weights, n, sigmas, lams, str(rng.choice(METRICS)), options, name)


def draw_groups(seed, sizes=(12, 30, 60, 90)):
    """Groups of uneven sizes are left out: runs along the first feature, or scattered rows."""
    c, rng = draw_case(seed, sizes), np.random.default_rng([seed, 1])
    order = np.argsort(c.points[: c.n, 0]) if rng.random() < 0.7 else rng.permutation(c.n)
    groups = np.empty(c.n, int)
    groups[order] = np.cumsum(rng.random(c.n) < rng.choice([0.3, 0.5, 0.8]))
    groups[order[-1]] = c.n + 1
    rows = {name: getattr(c, name)[: c.n] for name in ("points", "labels", "weights")}
    return replace(c, **rows, groups=groups, lams=c.lams[:9], name=f"groups, {c.name}")


def draw_gradients(seed, sizes=(3, 8, 14)):
    rng = np.random.default_rng([seed, 2])
    n, m, d = rng.choice(sizes), rng.choice([0, 0, 4]), rng.choice([1, 2, 3])
    n, d = (5, 9) if rng.random() < 0.2 else (n, d)
    layout, kernel = rng.choice(LAYOUTS), str(rng.choice([*KERNELS[3:], "gaussian", "gaussian"]))
    x, k = draw_points(rng, layout, n + m, d), rng.normal(size=d) / np.sqrt(d)
    t, noise = (x - x[0]) @ k, rng.choice([0, 0, 1e-6, 1e-2])
    y = np.cos(t) + rng.choice([0, 0, 1000]) + noise * rng.normal(size=n + m)
    gradients = -np.sin(t[:n, None]) * k + noise * rng.normal(size=(n, d))
    options = {"kernel": kernel, "fit_intercept": bool(rng.random() < 0.3)}
    if rng.random() < 0.3:
        options["feature_scales"] = 10 ** rng.uniform(-1, 1, d)
    return Case(
        x,
        y,
        10 ** (rng.choice([0, 0, 1, 6]) * rng.uniform(-1, 0, n + m)),
        n,
        np.sort(np.sqrt(d) * 10 ** rng.uniform([-1.5, 0], [0.5, 3])),
        np.sort(10 ** rng.uniform(-22, -2, rng.choice([2, 4, 9]))),
        str(rng.choice(METRICS)),
        options,
        f"gradients, seed {seed}: n={n} m={m} d={d} {layout} {kernel} noise={noise}",
        gradients=gradients,
    )


def draw_decades(seed, sizes=(40, 100, 200)):
    """Labels that span many decades, tested only where they are small."""
    rng = np.random.default_rng([seed, 3])
    n, kind = rng.choice(sizes), str(rng.choice(["well", "decay", "spike", "wall"]))
    r = (
        np.geomspace(rng.uniform(0.2, 0.6), 20, n)
        if rng.random() < 0.6
        else np.linspace(0.3, 20, n)
    )
    start = rng.uniform(2, 15)
    r = np.r_[r, rng.uniform(start, start + 4, 12)]
    y = {
        "well": r**-12.0 - r**-6.0,
        "decay": np.exp(-rng.uniform(0.5, 3) * r),
        "spike": np.sin(r / 3) + 10 ** rng.uniform(2, 8) * (r == r[0]),
        "wall": 1e6 * np.exp(-8 * r) + 1 / r,
    }[kind]
    options = {"kernel": str(rng.choice(KERNELS)), "fit_intercept": bool(rng.random() < 0.3)}
    sigmas, lams = np.sort(10 ** rng.uniform(-0.7, 1, 2)), np.sort(10 ** rng.uniform(-14, -2, 4))
    name = f"decades, seed {seed}: n={n} {kind} {options['kernel']}"
    return Case(r[:, None], y, np.ones(n + 12), n, sigmas, lams, "mae", options, name)


FAMILIES = {
    "plain": draw_case,
    "groups": draw_groups,
    "gradients": draw_gradients,
    "decades": draw_decades,
}


def gradient_errors(c):
    """By explicit refits."""
    ids, scales = np.arange(len(c.points)), c.options.get("feature_scales")
    folds = [(ids[: c.n], ids[c.n :])] if len(ids) > c.n else group_folds(ids)
    held = c.weights[np.concatenate([test for _, test in folds])]
    kernels = (exact_kernel(c.points, c.options["kernel"], s, scales) for s in c.sigmas)
    rows = np.arange(len(ids) * (1 + c.points.shape[1])).reshape(len(ids), -1)
    folds = [(rows[train].ravel(), rows[test, 0]) for train, test in folds]
    labels = np.c_[c.labels, np.pad(c.gradients, ((0, len(ids) - c.n), (0, 0)))].ravel()
    units = np.r_[1, np.ones(rows.shape[1] - 1) if scales is None else scales]
    weights, constant = np.outer(c.weights, units**2).ravel(), (rows == rows[:, :1]).ravel() * 1.0
    constant = constant[:, None][:, : int(c.options["fit_intercept"])]
    return np.array(
        [
            [
                pooled(exact_refits(K, labels, lam, weights, constant, folds), held, c.metric)
                for lam in c.lams
            ]
            for K in kernels
        ]
    )


def exact_errors(c):
    if c.gradients is not None:
        return gradient_errors(c)
    exact = Exact(c.points, c.n, c.options["kernel"], c.options.get("feature_scales"))
    held = c.weights[c.n :] if len(c.points) > c.n else c.weights
    return np.array(
        [
            [
                pooled(
                    exact.residuals(
                        c.labels, s, lam, c.weights, c.options["fit_intercept"], c.groups
                    ),
                    held,
                    c.metric,
                )
                for lam in c.lams
            ]
            for s in c.sigmas
        ]
    )


def swept(c, **options):
    n = c.n
    test = (c.points[n:], c.labels[n:], c.weights[n:]) if len(c.points) > n else None
    with warnings.catch_warnings(action="ignore", category=kf.SelectionWarning):
        return kf.sweep(
            c.points[:n],
            c.labels[:n],
            c.sigmas,
            c.lams,
            test=test,
            cv=None if test else "loo",
            groups=c.groups,
            gradients=c.gradients,
            metric=c.metric,
            sample_weight=c.weights[:n],
            **c.options,
            **options,
        )


def refitted(c):
    """The errors of single models at the test points, and whether each needed double-double."""
    errors, extended = np.empty((2, len(c.sigmas), len(c.lams)))
    for i, j in np.ndindex(errors.shape):
        model = kf.KernelRidge(sigma=c.sigmas[i], lam=c.lams[j], **c.options)
        model.fit(c.points[: c.n], c.labels[: c.n], c.weights[: c.n], gradients=c.gradients)
        residuals = model.predict(c.points[c.n :]) - c.labels[c.n :]
        errors[i, j], extended[i, j] = (
            pooled(residuals, c.weights[c.n :], c.metric),
            model.extended_,
        )
    return errors, extended.astype(bool)


def main(family, first, count):
    used, flagged = {}, 0
    for seed in range(first, first + count):
        c = FAMILIES[family](seed)
        exact = exact_errors(c)
        backends = ["native", "numpy"][: 1 + (c.groups is None and c.gradients is None)]
        results = [(s.error, s.extended, s.method) for s in (swept(c, backend=b) for b in backends)]
        if len(c.points) > c.n:
            results.append((*refitted(c), np.full(exact.shape, "refit")))
        for error, extended, method in results:
            shares = promise_used(error, exact, c.labels, c.metric)
            flagged += np.isnan(error).sum()
            for cell in np.ndindex(exact.shape):
                path = f"{method[cell]}, {'double-double' if extended[cell] else 'float64'}"
                used.setdefault(path, []).append(shares[cell])
                if not shares[cell] < 0.5:
                    print(
                        c.name,
                        path,
                        f"σ={c.sigmas[cell[0]]:.3g} λ={c.lams[cell[1]]:.2g}",
                        f"{c.metric}={exact[cell]:.2g} share={shares[cell]:.2g}",
                    )
    for path, shares in sorted(used.items()):
        print(
            f"{path:26}{len(shares):7} cells, largest share of the promise {np.nanmax(shares):.3f}"
        )
    print(f"{family}: {flagged} cells flagged")


if __name__ == "__main__":
    for name in sys.argv[3:] or FAMILIES:
        main(name, *map(int, sys.argv[1:3]))
