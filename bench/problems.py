"""Regression problems for the accuracy table: formulas in their own units, and measured data."""

import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import UnavailableError

import krrfast as kf

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared/data"
TESTS = 2000


class Split(NamedTuple):
    X: Any
    y: Any
    Z: Any
    yz: Any


def borehole(x: Any) -> Any:
    rw, r, tu, hu, tl, hl, length, kw = x.T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


def circuit(x: Any) -> Any:
    rb1, rb2, rf, rc1, rc2, beta = x.T
    gain, base = beta * (rc2 + 9), 12 * rb2 / (rb1 + rb2)
    return ((base + 0.74) * gain + 11.35 * rf + 0.74 * rf * gain / rc1) / (gain + rf)


def piston(x: Any) -> Any:
    m, s, v0, k, p0, ta, t0 = x.T
    a, heat = p0 * s + 19.62 * m - k * v0 / s, p0 * v0 * ta / t0
    v = s / (2 * k) * (np.sqrt(a**2 + 4 * k * heat) - a)
    return 2 * np.pi * np.sqrt(m / (k + s**2 * heat / v**2))


def wing(x: Any) -> Any:
    sw, wfw, a, sweep, q, taper, tc, nz, wdg, wp = x.T
    cosine = np.cos(np.radians(sweep))
    shape = (a / cosine**2) ** 0.6 * taper**0.04 * (100 * tc / cosine) ** -0.3
    return 0.036 * sw**0.758 * wfw**0.0035 * shape * q**0.006 * (nz * wdg) ** 0.49 + sw * wp


def friedman(x: Any) -> Any:
    """Of its ten features, five do not matter."""
    a, b, c, d, e = x.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def ishigami(x: Any) -> Any:
    return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2


def triatomic(x: Any) -> Any:
    """Two Morse bonds in ångström, and an angle in degrees, as a total energy in hartree."""
    stretch, bend = 1 - np.exp(-2.2 * (x[:, :2] - 0.96)), np.cos(np.radians(x[:, 2])) + 0.25
    return -76.4 + 0.2 * (stretch**2).sum(axis=1) + 0.1 * bend**2 * (1 - stretch.mean(axis=1))


def arrhenius(x: Any) -> Any:
    """A fall-off rate's logarithm, over pressure in pascal, temperature and a mole fraction."""
    pressure, temperature, fraction = x.T
    low = 1e-4 * pressure * (1 + 300 * fraction) * (300 / temperature) ** 2
    return np.log(low / (1 + low)) - 4000 / temperature


def peaks(x: Any) -> Any:
    centres = np.random.default_rng(0).random((4, x.shape[1]))
    return np.exp(-6 * ((x[:, None] - centres) ** 2).sum(axis=2)) @ [1, -1.2, 2, 0.7]


def kink(x: Any) -> Any:
    return np.abs(x[:, 0] - 0.3 * x[:, 1]) + np.sin(3 * x[:, 1])


def waves(x: Any) -> Any:
    """As smooth and even as can be, which suits the plain model best."""
    return np.sin(x @ [1, 2, -1.5]) + np.cos(x[:, 0] * x[:, 1])


def sparse(x: Any) -> Any:
    return np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2]


FORMULAS = {
    borehole: (
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    ),
    circuit: ([50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]),
    piston: ([30, 0.005, 0.002, 1000, 9e4, 290, 340], [60, 0.02, 0.01, 5000, 11e4, 296, 360]),
    wing: (
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
    friedman: ([0] * 10, [1] * 10),
    ishigami: ([-np.pi] * 3, [np.pi] * 3),
    triatomic: ([0.7, 0.7, 70], [1.8, 1.8, 170]),
    arrhenius: ([1e3, 300, 0], [3e5, 900, 0.01]),
    peaks: ([0] * 4, [1] * 4),
    waves: ([-1] * 3, [1] * 3),
    kink: ([-1] * 2, [1] * 2),
    sparse: ([-1] * 40, [1] * 40),
}


def formula(f: Callable[[Any], Any], n: int, seed: int, noise: float = 0) -> Split:
    """On uniform points. The noise is a share of the labels' spread, in the test labels too."""
    rng, (low, high) = np.random.default_rng([seed, n]), FORMULAS[f]
    x = rng.uniform(low, high, (n + TESTS, len(low)))
    y = f(x)
    y = y + noise * y.std() * rng.normal(size=len(y))
    return Split(x[:n], y[:n], x[n:], y[n:])


def _path(name: str) -> Path:
    if not (DATA / name).exists():
        raise UnavailableError(f"{name} is not in ../shared/data")
    return DATA / name


def _at_random(x: Any, y: Any, n: int, seed: int) -> Split:
    train, test = np.split(np.random.default_rng(seed).permutation(len(x))[: n + TESTS], [n])
    return Split(x[train], y[train], x[test], y[test])


def uci(name: str, seed: int) -> Split:
    table = np.loadtxt(_path(f"uci/{name}_data.csv.gz"), delimiter=",")
    test = np.loadtxt(_path(f"uci/{name}_test_mask.csv.gz"), delimiter=",")[:, seed % 10] > 0
    return Split(table[~test, :-1], table[~test, -1], table[test, :-1], table[test, -1])


def water(seed: int) -> Split:
    table = np.loadtxt(_path("water102/water.csv"), delimiter=",", skiprows=1)
    return _at_random(table[:, :3], table[:, 3], 50, seed)


def hydrogen(seed: int) -> Split:
    r, energies = np.loadtxt(_path("h2/R_451.dat")), np.loadtxt(_path("h2/E_FCI_451.dat"))
    train = np.isin(np.arange(451), np.searchsorted(r, np.geomspace(r[0], r[-1] - 1e-9, 30 + seed)))
    return Split(r[train, None], energies[train], r[~train, None], energies[~train])


def ethanol(n: int, seed: int) -> Split:
    with np.load(_path("rmd17/rmd17_ethanol_train_01.npz")) as file:
        positions, energies = file["coords"], file["energies"]
    i, j = np.triu_indices(positions.shape[1], 1)
    return _at_random(
        1 / np.linalg.norm(positions[:, i] - positions[:, j], axis=2), energies, n, seed
    )


def qm7_example() -> tuple[dict[str, Any], Path]:
    """Its functions, and the folder that they read."""
    return runpy.run_path(str(ROOT / "examples/qm7.py")), _path("qm7")


def qm7(n: int, seed: int) -> Split:
    example, folder = qm7_example()
    return _at_random(*example["load_split"](folder)[:2], n, seed)


def densities(n: int, seed: int) -> Split:
    train, test = (
        kf.datasets.box(size, n_particles=1, seed=2 * seed + k) for k, size in enumerate((n, 1000))
    )
    return Split(train.X, train.y, test.X, test.y)


def pure_noise(n: int, features: int, seed: int) -> Split:
    values = np.random.default_rng(seed).normal(size=(n + TESTS, features + 1))
    return Split(values[:n, 1:], values[:n, 0], values[n:, 1:], values[n:, 0])


# By kind, then by name. Each takes a seed.
PROBLEMS: dict[str, dict[str, Callable[[int], Split]]] = {
    "formula": {
        f"{f.__name__}-{n}": partial(formula, f, n)
        for f, n in (
            (arrhenius, 30),
            (triatomic, 100),
            (sparse, 150),
            (borehole, 300),
            (circuit, 300),
            (piston, 300),
            (wing, 300),
            (friedman, 300),
            (ishigami, 300),
            (kink, 300),
            (waves, 300),
            (peaks, 1000),
            (piston, 1000),
            (borehole, 3000),
        )
    },
    "noisy": {
        "circuit-noisy": partial(formula, circuit, 60, noise=0.05),
        "friedman-noisy": partial(formula, friedman, 300, noise=0.2),
        "airfoil": partial(uci, "airfoil"),
        "concrete": partial(uci, "concrete"),
        "noise-100": partial(pure_noise, 100, 8),
    },
    "computed": {
        "hydrogen": hydrogen,
        "water": water,
        "densities-100": partial(densities, 100),
        "ethanol-500": partial(ethanol, 500),
        "qm7-1000": partial(qm7, 1000),
    },
}
