"""Samples of everything that krrfast saves, and what each of them must answer.

With a release installed, `python tests/released.py FOLDER` writes that release's samples.
`data/format1` comes from version 0.1.0, commit 46201e1, `data/format2` from commit 9f63a36, and
`data/format3` from commit 69aba56.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np

import krrfast as kf

# Multiples of 1/64 and polynomials of them, so that every platform has the same bits.
X = (np.arange(1, 41)[:, None] ** [1, 2, 3] * [37, 11, 5] % 127 - 63) / 64
Y = X[:, 0] ** 3 + X[:, 1] * X[:, 2] + 2
G = np.c_[3 * X[:, 0] ** 2, X[:, 2], X[:, 1]]
Z = X[:6] * 0.75 + 0.125
GROUPS = np.arange(40) % 7
GRIDS = {"sigmas": [1.0, 8.0], "lams": [1e-18, 1e-9, 1e-3]}

CHECKPOINTS = {
    "loo": lambda **k: kf.sweep(X, Y, **GRIDS, **k),
    "folds": lambda **k: kf.sweep(X, Y, **GRIDS, cv=4, metric="mae", fit_intercept=True, **k),
    "test": lambda **k: kf.sweep(X, Y, **GRIDS, test=(Z, Y[:6]), feature_scales=[1, 2, 3], **k),
    "groups": lambda **k: kf.sweep(X, Y, **GRIDS, cv="loo", groups=GROUPS, **k),
    "numpy": lambda **k: kf.sweep(X, Y, **GRIDS, backend="numpy", sample_weight=GROUPS, **k),
    "rank": lambda **k: kf.sweep(X, Y, **GRIDS, rank=12, **k),
    "curve": lambda **k: kf.learning_curve(X, Y, [10, 30], **GRIDS, **k),
    "split": lambda **k: kf.sweep(X, Y, **GRIDS, cv=5, **k),  # saved two folds at a time
}


def box():
    return kf.datasets.box(12, n_particles=1, n_grid=41)


def objects():
    from sklearn.model_selection import KFold

    data, two = box(), np.c_[Y, X[:, 1] ** 2]
    slopes = data.total_energies[:, None] - data.potentials
    weighted = {"kernel": "matern52", "fit_intercept": True, "feature_scales": [1, 2, 3]}
    return {
        "ridge": kf.KernelRidge().fit(X, Y),
        "weighted": kf.KernelRidge(**weighted).fit(X, two, GROUPS),
        "extended": kf.KernelRidge(sigma=8.0, lam=1e-18).fit(X, Y),
        "gradients": kf.KernelRidge(sigma=2.0, **weighted).fit(X, Y, gradients=G),
        "rank": kf.KernelRidge(rank=12).fit(X, Y),
        "precomputed": kf.KernelRidge(kernel="precomputed").fit(kf.kernel_matrix(X), Y),
        "numpy": kf.KernelRidge(backend="numpy").fit(X, Y),
        "tuned": kf.KernelRidgeCV(cv=KFold(4)).fit(X, Y),
        "landscape": kf.sweep(X, Y, [1.0, 8.0], [1e-40, 1e-9], kernel="cauchy"),
        "curve": kf.learning_curve(X, Y, [30, 10], **GRIDS),
        "functional": kf.dft.KineticFunctional(1.0, 1e-9).fit(data.densities, data.y),
        "derivatives": kf.dft.KineticFunctional(1.0, 1e-9).fit(data.densities, data.y, slopes),
        "map": kf.dft.DensityMap(9.0, 1e-9).fit(data.potentials, data.densities),
    }


def sets():
    return kf.Sets(np.split(X, [2, 5, 6, 9, 13, 15, 18, 22, 23, 26, 30, 32, 35]))


def water():
    return (
        np.array([[0, 0, 0], [0.75, 0.625, 0], [-0.75, 0.625, 0]]) + X[:39].reshape(-1, 3, 3) / 16
    )


def objects_since_format3():
    from toy_molecules import toy

    line = np.arange(-300, 300)[:, None] / 256
    return {
        "sets": kf.KernelRidgeCV().fit(sets(), Y[:14]),
        "field": kf.molecules.ForceField().fit(toy("water").label(water())),
        "skeleton": kf.KernelRidge(sigma=1.0, lam=1e-3).fit(line * [1, 1, 1], line[:, 0] ** 2),
        "warped": kf.KernelRidgeCV().fit(X, np.log(1.125 + X[:, 0]) + X[:, 1] * X[:, 2]),
        "levelled": kf.KernelRidgeCV(fit_intercept=[2.0]).fit(X, Y),
    }


def answers(name, thing):
    """Every number that the object gives, as one row."""
    if isinstance(thing, kf.LearningCurve):
        parts = [thing.sizes, *(answers(name, scan) for scan in thing.landscapes)]
    elif isinstance(thing, kf.Landscape):
        parts = [thing.sigmas, thing.lams, thing.error, thing.extended, thing.regions.sigma_s]
    elif isinstance(thing, kf.dft.KineticFunctional):
        parts = [thing.predict(box().densities), thing.ground_state(box().potentials).energy]
    elif isinstance(thing, kf.dft.DensityMap):
        parts = [thing.predict(box().potentials)]
    elif name == "field":
        parts = [*thing.predict(water()[:4] * 1.015625)]
    elif name == "sets":
        parts = [thing.predict(sets()), *thing.predict_interval(sets()), thing.error_]
    elif name in ("warped", "levelled"):
        parts = [thing.predict(Z), *thing.predict_interval(Z), thing.held_out_predictions_]
    elif name == "precomputed":
        parts = [thing.predict(kf.kernel_matrix(Z, X)), thing.dual_coef_]
    else:
        parts = [thing.predict(Z), thing.gradient(Z), thing.dual_coef_, thing.intercept_]
        if name not in ("rank", "gradients"):
            parts += [thing.predict(Z, return_std=True)[1], thing.log_marginal_likelihood_]
        if name == "tuned":
            parts.append(answers(name, thing.landscape_))
    return np.concatenate([np.ravel(part) for part in parts])


def main(folder):
    from krrfast._search import driver
    from krrfast.cli import main as command

    warnings.simplefilter("ignore", kf.SelectionWarning)
    expected, things = {}, objects() | objects_since_format3()
    for name, thing in things.items():
        thing.save(folder / f"{name}.krr")
        expected[name] = answers(name, thing)
    (folder / "all.pickle").write_bytes(pickle.dumps(things))
    for name, call in CHECKPOINTS.items():
        if name == "split":
            driver.LARGEST_UNIT = 1.5e5
        expected[f"{name}.checkpoint"] = answers(
            name, call(checkpoint=folder / f"{name}.checkpoint")
        )
    np.savez(folder / "expected.npz", **expected)
    table = folder / "table.csv"
    np.savetxt(table, np.c_[X, Y], "%.17g", ",", header="a,b,c,energy", comments="")
    command(["fit", str(table), "--target", "energy", "--out", str(folder / "command.krr")])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
