"""Your own family of potentials, from Numerov through training to orbital-free ground states.

The family here is a soft-Coulomb "diatomic molecule" with two spinless fermions. To use another,
change `molecule` and the ranges of its parameters.
"""

import numpy as np

import krrfast as kf

LENGTH, PARTICLES = 20.0, 2
KCAL_PER_HARTREE = 627.509474
x = np.linspace(-LENGTH / 2, LENGTH / 2, 400)


def molecule(left_charge, right_charge, bond):
    return -left_charge / np.hypot(1, x + bond / 2) - right_charge / np.hypot(1, x - bond / 2)


def draw(count, seed):
    parameters = np.random.default_rng(seed).uniform([1, 1, 1], [2, 2, 2.5], (count, 3))
    return np.array([molecule(*row) for row in parameters])


def main():
    v = draw(80, seed=0)
    states = kf.numerov.solve(v, PARTICLES, length=LENGTH)
    mu = states.total_energy(PARTICLES) / PARTICLES
    functional = kf.dft.KineticFunctional(length=LENGTH).fit(
        states.density(PARTICLES), states.kinetic_energy(PARTICLES), derivatives=mu[:, None] - v
    )
    print(f"cross-validation chose sigma = {functional.sigma_:.3g}, lam = {functional.lam_:.1e}")

    unseen = draw(500, seed=1)
    found = functional.ground_state(unseen, PARTICLES)
    exact = kf.numerov.solve(unseen, PARTICLES, length=LENGTH).total_energy(PARTICLES)
    errors = np.abs(found.energy - exact)[found.converged] * KCAL_PER_HARTREE
    print(f"{found.converged.sum()} of {len(unseen)} unseen potentials converged")
    print(f"error of the energy in kcal/mol: mean {errors.mean():.2g}, worst {errors.max():.2g}")
    bars = found.energy_error[found.converged] * KCAL_PER_HARTREE
    print(f"the error bars, typically {np.median(bars):.2g}, hold {np.mean(errors <= bars):.0%}")

    stretched = functional.ground_state(molecule(1.5, 1.5, 6.0), PARTICLES)
    print(f"a bond of 6 bohr: converged = {stretched.converged}, outside = {stretched.outside}")


if __name__ == "__main__":
    main()
