"""Molecules with analytic surfaces, and a force field's kernel written out in 400 bits."""

from itertools import combinations

import numpy as np
from flint import arb, arb_mat
from oracle import to_arb

from krrfast.molecules import Frames

SHAPES = {
    "hydrogen fluoride": ([1, 9], [[0, 0, 0], [0, 0, 0.92]]),
    "carbon dioxide": ([8, 6, 8], [[0, 0, -1.16], [0, 0, 0], [0, 0, 1.16]]),
    "water": ([8, 1, 1], [[0, 0, 0], [0.757, 0.586, 0], [-0.757, 0.586, 0]]),
    "formaldehyde": ([6, 8, 1, 1], [[0, 0, 0], [0, 1.21, 0], [0.94, -0.58, 0], [-0.94, -0.58, 0]]),
    "peroxide": ([8, 8, 1, 1], [[0, 0, 0], [0, 0, 1.47], [0.95, 0, -0.17], [-0.4, 0.86, 1.64]]),
    "methanol": (
        [6, 8, 1, 1, 1, 1],
        [
            [-0.047, 0.665, 0],
            [-0.047, -0.758, 0],
            [-1.093, 0.970, 0],
            [0.878, -1.049, 0],
            [0.437, 1.080, 0.892],
            [0.437, 1.080, -0.892],
        ],
    ),
}


class Toy:
    """Morse terms between all pairs, with one length for each kind, and a many-body term. In eV."""

    def __init__(self, numbers, rest):
        self.numbers, self.rest = np.array(numbers), np.array(rest, float)
        self.ends = np.triu_indices(len(numbers), 1)
        r = np.linalg.norm(self.rest[self.ends[0]] - self.rest[self.ends[1]], axis=1)
        kinds = np.sort(self.numbers[np.transpose(self.ends)]) @ [200, 2] + (r < 1.5)
        self.lengths = np.array([r[kinds == kind].mean() for kind in kinds])
        self.depths = np.where(r < 1.5, 4.0, np.where(r < 2.4, 0.6, 0.05))

    def __call__(self, positions):
        steps = positions[..., self.ends[0], :] - positions[..., self.ends[1], :]
        r = np.linalg.norm(steps, axis=-1)
        fall = np.exp(-1.8 * (r - self.lengths))
        total = (1 - fall) @ self.depths
        energies = (1 - fall) ** 2 @ self.depths + 0.02 * total**2
        slopes = 1.8 * fall * self.depths * (2 * (1 - fall) + 0.04 * total[..., None])
        atoms = np.eye(len(self.numbers))
        signs = atoms[self.ends[1]] - atoms[self.ends[0]]
        return energies, np.einsum("...p,...px,pa->...ax", slopes / r, steps, signs)

    def label(self, positions):
        return Frames(self.numbers, positions, *self(positions), "eV")

    def frames(self, count, seed=0, spread=0.04, axes=(1, 1, 1)):
        noise = np.random.default_rng(seed).normal(size=(count, *self.rest.shape))
        return self.label(self.rest + spread * noise * axes)

    def trajectory(self, count, step=0.01, seed=0):
        """Velocity Verlet, with equal masses."""
        x, path = self.frames(1, seed).positions[0], []
        v = 0.3 * np.random.default_rng(seed).normal(size=x.shape)
        for _ in range(count):
            v = v + step * self(x)[1]
            path.append(x := x + step * v)
        return self.label(np.array(path))


def toy(name):
    return Toy(*SHAPES[name])


def _features(term, atoms, x):
    """Of the places `atoms`, and their Jacobian."""
    values, jacobian = [], to_arb(np.zeros((len(term.scales), *x.shape)))
    for p, (a, b) in enumerate(combinations(atoms, 2)):
        r0, s, q = (arb(part[p]) for part in (term.lengths, term.scales, term.powers))
        r = ((x[a] - x[b]) @ (x[a] - x[b])).sqrt()
        values.append(s * (1 - (r0 / r) ** q) / q if q != 0 else s * (r / r0).log())
        jacobian[p, a] = (x[a] - x[b]) * (s * (r0 / r) ** q / r**2)
        jacobian[p, b] = -jacobian[p, a]
    return np.array(values), jacobian.reshape(len(values), -1)


def written_kernel(terms, sigma, left, right):
    """Between the energy and the 3N Cartesian derivatives of each frame on either side."""
    width = 1 + left[0].size
    blocks = to_arb(np.zeros((len(left), width, len(right), width)))
    for term in terms:
        views = term.atoms[:, term.symmetries].reshape(-1, len(term.numbers))
        ours = [[_features(term, atoms, x) for atoms in term.atoms] for x in to_arb(left)]
        theirs = [[_features(term, atoms, x) for atoms in views] for x in to_arb(right)]
        for i, j in np.ndindex(len(left), len(right)):
            block = blocks[i, :, j]
            for (x, Jx), (y, Jy) in ((a, b) for a in ours[i] for b in theirs[j]):
                rate = 1 / arb(sigma) ** 2
                k = 1 / (1 + (x - y) @ (x - y) * rate)
                u, v, first = (x - y) @ Jx, (x - y) @ Jy, 2 * term.weight * rate * k**2
                block[0, 0] += term.weight * k
                block[1:, 0] -= u * first
                block[0, 1:] += v * first
                block[1:, 1:] += (Jx.T @ Jy - np.outer(u, v) * (4 * rate * k)) * first
    return blocks.reshape(len(left) * width, -1)


def written_predictions(frames, queries, terms, sigma, lam, energy_weight):
    """From the bordered system in Cartesian coordinates, with no rigid motion taken out."""
    labels = np.column_stack([frames.energies, -frames.forces.reshape(len(frames), -1)])
    is_energy = (np.arange(labels.size) % labels.shape[1] == 0)[known := ~np.isnan(labels.ravel())]
    K = written_kernel(terms, sigma, np.vstack([frames.positions, queries]), frames.positions)
    A = K[: labels.size][known][:, known] + np.diag(
        to_arb(lam / np.where(is_energy, energy_weight, 1))
    )
    u = to_arb(1.0 * is_energy)[:, None]
    A = np.block([[A, u], [u.T, np.array([[arb(int(not is_energy.any()))]])]])
    sides = [[value] for value in (*labels.ravel()[known].tolist(), 0)]
    solution = np.array(arb_mat(A.tolist()).solve(arb_mat(sides), algorithm="approx").entries())
    found = (K[labels.size :, known] @ solution[:-1]).reshape(len(queries), -1)
    energies = (found[:, 0] + solution[-1]).astype(float)
    return energies, -found[:, 1:].astype(float).reshape(queries.shape)
