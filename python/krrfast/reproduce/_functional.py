"""Beyond the paper: the derivative of the learned functional, and its ground states."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from .. import datasets, dft
from .._base.checks import Floats
from ._section import KCAL_PER_HARTREE, Exhibit, Section, number

SIZE, TESTS = 100, 1000
PARTICLES = (1, 2, 3, 4)


def _derivatives(data: datasets.Dataset) -> Floats:
    exact: Floats = (data.total_energies / data.n_particles)[:, np.newaxis] - data.potentials
    return exact


def compute() -> Section:
    errors: dict[tuple[str, str], list[float]] = defaultdict(list)
    sigma = lam = None
    rejected = 0
    for count in PARTICLES:
        train = datasets.box(SIZE, n_particles=count, seed=2)
        test = datasets.box(TESTS, n_particles=count, seed=0)
        plain = dft.KineticFunctional().fit(train.densities, train.y)
        trained = dft.KineticFunctional(sigma, lam).fit(
            train.densities, train.y, _derivatives(train)
        )
        sigma, lam = trained.sigma_, trained.lam_
        if count == 1:
            figure = _derivative_figure(plain, trained, test)

        excess = dft.local(train.densities) - train.y
        gradient_term = dft.von_weizsaecker(train.densities)
        coefficient = float(excess @ gradient_term / (gradient_term @ gradient_term))
        n = test.densities
        for method, kinetic in {
            "local": dft.local(n),
            "von Weizsäcker": dft.von_weizsaecker(n),
            "gradient-corrected": dft.gradient_corrected(n, coefficient=coefficient),
            "plain model": plain.predict(n),
            "with derivatives": trained.predict(n),
        }.items():
            errors[method, "T of the exact density"].append(np.abs(kinetic - test.y).mean())

        mapped = dft.DensityMap().fit(train.potentials, train.densities).predict(test.potentials)
        energy = plain.predict(mapped) + np.trapezoid(mapped * test.potentials, test.grid)
        errors["density map, plain model", "E"].append(np.abs(energy - test.total_energies).mean())
        for method, functional in (("plain model", plain), ("with derivatives", trained)):
            state = functional.ground_state(test.potentials, count)
            rejected += int(np.sum(~state.converged))
            errors[method, "self-consistent T"].append(np.abs(state.kinetic_energy - test.y).mean())
            errors[method, "self-consistent E"].append(
                np.abs(state.energy - test.total_energies).mean()
            )

    table = KCAL_PER_HARTREE * np.array(list(errors.values()))
    methods = Exhibit(
        "functional_methods",
        "Kinetic functionals for one to four fermions",
        f"Mean absolute errors in kcal/mol on {TESTS:,} unseen potentials, after training on "
        f"{SIZE} for each number of fermions N. The gradient correction is fitted to the same "
        f"ones. With derivatives, σ = {number(trained.sigma_)} and λ = {number(trained.lam_)} are "
        f"chosen for N = 1. Of {2 * TESTS * len(PARTICLES):,} searches, {rejected} did not "
        "converge; they count too.",
        {
            "method": [method for method, _ in errors],
            "quantity": [quantity for _, quantity in errors],
            **{f"N = {count}": column for count, column in zip(PARTICLES, table.T, strict=True)},
        },
        tabulated=True,
    )
    return Section(
        "Using the functional",
        "The paper's introduction notes that the learned T is accurate and its derivative is not. "
        "Ground states can still be found, by keeping to the manifold of the training densities, "
        "and far more accurately by training on the derivative too.",
        [],
        [figure, methods],
    )


def _derivative_figure(
    plain: dft.KineticFunctional, trained: dft.KineticFunctional, test: datasets.Dataset
) -> Exhibit:
    n, exact = test.densities[0], _derivatives(test)[0]
    raw, learned = plain.derivative(n), trained.derivative(n)
    columns = {
        "x": test.grid,
        "exact": exact,
        "plain": raw,
        "with_derivatives": learned,
        "exact_projected": plain.project(n, exact),
        "plain_projected": plain.project(n, raw),
    }
    panels = {
        "Raw": ("exact", "plain", "plain model", "C3"),
        "Projected on the manifold": ("exact_projected", "plain_projected", "plain model", "C3"),
        "Trained on derivatives": ("exact", "with_derivatives", "with derivatives", "C0"),
    }

    def draw(canvas: Figure) -> None:
        for ax, (title, (truth, model, label, colour)) in zip(
            canvas.subplots(1, 3), panels.items(), strict=True
        ):
            ax.plot(test.grid, columns[truth], color="0.65", lw=3, label="exact")
            ax.plot(test.grid, columns[model], color=colour, lw=1.2, label=label)
            ax.set(title=title, xlabel="x (bohr)", xlim=(0, 1))
            low, high = ax.get_ylim()
            ax.set_ylim(low, high + 0.25 * (high - low))
            ax.legend(loc="upper left")
        canvas.axes[0].set_ylabel("δT/δn (hartree)")

    return Exhibit(
        "functional_derivative",
        "The functional derivative",
        "For one fermion in an unseen potential. The plain model's derivative is wrong in the "
        "directions that no training density explores. It is close once projected on five "
        "principal directions of the 30 nearest ones.",
        columns,
        draw,
        size=(9.6, 3.2),
    )
