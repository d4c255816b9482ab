"""The baselines of the functional's workloads: the same methods in NumPy and SciPy.

Densities, derivatives and potentials are rows on the unit box.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, qr, solve_triangular, svd
from scipy.spatial.distance import pdist


class Functional(NamedTuple):
    """T(x) = Σ k(x, xⱼ) (αⱼ + βⱼ·(x − xⱼ) / σ²), for x = n √Δx."""

    sigma: float
    x: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray
    energies: np.ndarray
    potentials: np.ndarray
    axes: np.ndarray  # the principal directions of x


def fit(densities, energies, derivatives, sigma, lam):
    """One Cholesky factor in the span's numerical rank."""
    m, unit = len(densities), (densities.shape[1] - 1) ** -0.5
    x, g = densities * unit, derivatives * unit
    u, s, vt = svd(x - x.mean(axis=0), full_matrices=False, check_finite=False)
    rank = int(np.sum(s > s[0] * max(x.shape) * np.finfo(float).eps))
    c, axes = (u * s).T[:rank], vt[:rank]
    steps = (c[:, :, None] - c[:, None, :]) / sigma**2
    k = np.exp(-0.5 * sigma**2 * np.einsum("aij,aij->ij", steps, steps))

    # The upper triangle in C order is the lower one that LAPACK reads, so nothing is copied.
    system = np.empty((rank + 1, m, rank + 1, m))
    across = np.ascontiguousarray(steps.transpose(1, 0, 2))
    system[0, :, 0] = k
    np.multiply(k[:, None], across, out=system[0, :, 1:])
    for a in range(rank):
        np.multiply(-(k * steps[a])[:, None], across[:, a:], out=system[a + 1, :, a + 1 :])
        system[a + 1, :, a + 1] += k / sigma**2
    system = system.reshape(m * (rank + 1), -1)
    system.flat[:: len(system) + 1] += lam
    factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    inside = axes @ g.T
    solution = cho_solve(factor, np.r_[energies, inside.ravel()], check_finite=False)

    beta = cho_solve(cho_factor(k / sigma**2 + lam * np.eye(m)), g - inside.T @ axes)
    beta += (solution[m:].reshape(rank, m).T - beta @ axes.T) @ axes
    return Functional(sigma, x, solution[:m], beta, energies, -derivatives, vt)


def predict(f, densities):
    centre = f.x.mean(axis=0)
    x, z = f.x - centre, densities * (densities.shape[1] - 1) ** -0.5 - centre
    squares = (z * z).sum(axis=1)[:, None] + (x * x).sum(axis=1) - 2 * z @ x.T
    factors = f.alpha + (z @ f.beta.T - (x * f.beta).sum(axis=1)) / f.sigma**2
    return np.einsum("ij,ij->i", np.exp(squares / (-2 * f.sigma**2)), factors)


def ground_state_solver(f, directions=13):
    """Prepares what all batches share. The result maps potentials to (density, E, converged, band).

    It runs Newton's method on the whole batch in the leading principal directions, with every
    Hessian from one matrix product, and judges the results as krrfast does. The band is left
    uncalibrated, since that is one factor, found once.
    """
    n_grid = f.x.shape[1]
    unit, origin, axes = (n_grid - 1) ** -0.5, f.x.mean(axis=0), f.axes[:directions] * f.sigma
    steps = (f.x - origin) / f.sigma**2
    c, b = steps @ axes.T, f.beta @ axes.T / f.sigma**2
    heights = 0.5 * f.sigma**2 * (steps * steps).sum(axis=1)
    constants = f.alpha - (steps * f.beta).sum(axis=1)
    cross = b[:, :, None] * c[:, None]
    second = np.concatenate([c[:, :, None] * c[:, None], cross + cross.mT]).reshape(2 * len(c), -1)
    first, identity = np.concatenate([c, b]), np.eye(directions)
    locate = _family_check(origin / unit, f.potentials, np.abs(f.energies).mean())
    band = _band(f, locate(f.potentials)[0])

    def terms(z):
        k = np.exp(z @ c.T - heights - 0.5 * np.einsum("ij,ij->i", z, z)[:, None])
        return np.hstack([k * (constants + z @ b.T), k])

    def solve(v):
        z = c[(v @ (f.x.T * unit) + f.energies).argmin(axis=1)]
        forces, rows = v @ (axes.T * unit), np.arange(len(v))
        for _ in range(40):
            here = z[rows]
            t = terms(here)
            value, pull = t[:, : len(c)].sum(axis=1)[:, None], t @ first
            outer = here[:, :, None] * (pull - 0.5 * value * here)[:, None]
            hessian = (t @ second).reshape(outer.shape) - outer - outer.mT
            hessian -= value[:, :, None] * identity
            gradient = pull - value * here + forces[rows]
            step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
            z[rows] -= step
            rows = rows[np.abs(np.einsum("ij,ij->i", step, gradient)) > 2e-9 * value[:, 0]]
            if not rows.size:
                break
        density = np.maximum((z @ axes + origin) / unit, 0)
        density *= (origin.sum() / unit / density.sum(axis=1))[:, None]
        kinetic = terms(z)[:, : len(c)].sum(axis=1)
        responses, converged = locate(v)
        converged[rows] = False
        energy = kinetic + np.einsum("ij,ij->i", density, v) * unit**2
        return density, energy, converged, band(density, kinetic, responses)

    return solve


def _process(points, values):
    """Maps new points to their interpolated values and their variances."""
    sigma = 3 * np.median(pdist(points))
    scaled = points / sigma

    def kernel(z):
        squares = (z * z).sum(axis=1)[:, None] + (scaled * scaled).sum(axis=1)
        return np.exp(z @ scaled.T - 0.5 * squares)

    factor = cholesky(kernel(scaled) + 1e-12 * np.eye(len(points)), lower=True)
    whiten = solve_triangular(factor, np.eye(len(points)), lower=True)
    whitened = whiten @ values

    def query(z):
        a = kernel(z / sigma) @ whiten.T
        return a @ whitened, np.maximum(1 - np.einsum("ij,ij->i", a, a), 1e-12)

    return query


def _band(f, responses):
    """Deviations at the density and at the potential, the excess, and von Weizsäcker's bound."""
    step = 1 / (f.x.shape[1] - 1)
    probes = qr(f.axes[:17], mode="r", pivoting=True)[1][:17]
    origin = f.x[:, probes].mean(axis=0)
    of_density = _process(f.x[:, probes] - origin, responses)
    of_potential = _process(responses, responses[:, :0])

    def band(density, kinetic, asked):
        implied, variance = of_density(density[:, probes] * np.sqrt(step) - origin)
        widths = np.sqrt(variance) + ((asked - implied) ** 2).sum(axis=1) + of_potential(asked)[1]
        slopes = np.diff(np.sqrt(density))
        return np.maximum(widths, np.einsum("ij,ij->i", slopes, slopes) / (2 * step) - kinetic)

    return band


def _family_check(density, potentials, kinetic):
    """Maps potentials to their von Weizsäcker responses, and whether those are near the family."""
    step, floor, m = 1 / (len(density) - 1), 2e-8 * kinetic, len(potentials)
    factors = step * np.sqrt(4 * step / (density[1:] + density[:-1]))

    def response(v):
        flux = np.cumsum((v - (v @ density / density.sum())[:, None]) * density, axis=1)
        return flux[:, :-1] * factors

    centre = response(potentials).mean(axis=0)
    _, s, vt = svd((response(potentials) - centre) / np.sqrt(m), full_matrices=False)
    axes, variances = vt[s * s > floor / 100], s[s * s > floor / 100] ** 2
    floors = np.array([floor, 3e-3 * variances[0]])
    shares = variances[:, None] / (variances[:, None] + floors)

    def measure(v):
        r = response(v) - centre
        along = r @ axes.T
        return along, (np.einsum("ij,ij->i", r, r)[:, None] - along**2 @ shares) / floors

    leverages = (1 + measure(potentials)[1]) / m
    left_out = np.sqrt(m * leverages / (1 - leverages))
    limits = left_out.max(axis=0) * (1.8 + 60 / m, 1.8 + 10 / m)

    def locate(v):
        along, squares = measure(v)
        return along, (squares <= limits**2).all(axis=1)

    return locate
