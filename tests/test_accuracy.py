"""The accuracy promise, against values computed in hundreds of bits."""

from pathlib import Path

import numpy as np
import pytest
from calibration import FAMILIES, Case, draw_case, exact_errors, refitted, swept
from oracle import Exact, pooled, promise_used, smooth_problem

import krrfast as kf
from krrfast import _core
from krrfast._engines.task import Stage
from krrfast._problem.samples import as_samples

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")


@pytest.fixture(scope="module")
def box():
    with np.load(Path(__file__).parent / "data/box_sweep.npz") as file:
        return dict(file)


def sweep_box(box, **options):
    return kf.sweep(
        box["X"], box["y"], box["sigmas"], box["lams"], test=(box["Z"], box["yz"]), **options
    )


@pytest.mark.needs_core
def test_every_cell_of_the_box_is_right(box, backend):
    assert promise_used(sweep_box(box, backend=backend).error, box["mse"], box["y"]).max() < 0.1


@pytest.mark.needs_core
def test_float64_alone_flags_what_it_cannot_vouch_for(box, backend):
    scan = sweep_box(box, precision="double", backend=backend)
    assert not scan.extended.any()
    assert scan.reliable[:2].all()
    assert scan.reliable[:, :2].all()
    assert not scan.reliable[2:, 3:].any()
    assert promise_used(scan.error, box["mse"], box["y"])[scan.reliable].max() < 0.1


@pytest.mark.needs_core
def test_a_refitted_model_has_its_cells_error(box, backend):
    for i, j in np.ndindex(box["mse"].shape):
        model = kf.KernelRidge(sigma=box["sigmas"][i], lam=box["lams"][j], backend=backend)
        residuals = model.fit(box["X"], box["y"]).predict(box["Z"]) - box["yz"]
        assert np.mean(residuals**2) == pytest.approx(box["mse"][i, j], rel=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_random_problems(seed):
    case = draw_case(seed, sizes=(3, 12, 30, 45))
    exact = exact_errors(case)
    results = [swept(case).error, swept(case, backend="numpy").error]
    if len(case.points) > case.n:
        results.append(refitted(case)[0])
    assert promise_used(results, exact, case.labels, case.metric).max() < 1, case.name


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("family", "sizes"), [("groups", (12, 30)), ("gradients", (3, 6)), ("decades", (40,))]
)
def test_random_problems_of_other_kinds(family, sizes, seed):
    case = FAMILIES[family](seed, sizes)
    results = [swept(case).error] + [refitted(case)[0] for _ in case.points[case.n :][:1]]
    assert promise_used(results, exact_errors(case), case.labels, case.metric).max() < 1, case.name


@pytest.mark.needs_core
def test_a_refit_keeps_the_promise_where_labels_span_many_decades(backend):
    r = np.r_[np.geomspace(0.3, 20, 200), np.linspace(2, 10, 20)]
    options = {"kernel": "matern32", "fit_intercept": False, "backend": backend}
    case = Case(r[:, None], r**-12 - r**-6, np.ones(220), 200, [1.0], [1e-6], "mae", options, "")
    assert refitted(case)[0] == pytest.approx(4.456e-10, rel=1e-3)


@pytest.mark.parametrize("lam", [1e-13, 1e-16])
def test_a_float64_factor_is_refined_where_that_is_enough(rng, lam):
    X, y = smooth_problem(rng, 1020, 6)
    samples = as_samples(X[:1000], y[:1000], fit_intercept=True)
    fit = _core.fit(samples.to_core(), 5, lam, True, 0, None, False, lambda _: 1e9, 2, False)
    assert fit.stage == (Stage.REFINED if lam == 1e-13 else Stage.EXTENDED)
    options = {"fit_intercept": True, "test": (X[1000:], y[1000:]), "metric": "max"}
    model = kf.KernelRidge(sigma=5, lam=lam, fit_intercept=True).fit(X[:1000], y[:1000])
    scan = kf.sweep(X[:1000], y[:1000], [5], [lam], **options)
    assert np.abs(model.predict(X[1000:]) - y[1000:]).max() == pytest.approx(scan.best.error, 1e-4)


@pytest.mark.parametrize("held_out", [0, 20])
def test_the_low_rank_path_in_double_double(rng, held_out):
    X, y = smooth_problem(rng, 210 + held_out, 1)
    X[1] = X[0]
    labels, lams = np.c_[y, y + 0.1 * rng.normal(size=len(y))], [1e-22, 1e-18, 1e-14]
    exact = Exact(X, 210)
    residuals = np.array([exact.residuals(labels, 3, lam, intercept=True) for lam in lams])
    for y, by_lam in zip(labels.T, residuals.transpose(2, 0, 1), strict=True):
        test = (X[210:], y[210:]) if held_out else None
        scan = kf.sweep(X[:210], y[:210], [3], lams, test=test, fit_intercept=True)
        assert set(scan.method.flat) == {"lowrank"}
        errors = [pooled(r, np.ones(held_out or 210), "mse") for r in by_lam]
        assert promise_used(scan.error[0], errors, y).max() < 0.1


def test_well_conditioned_work_stays_in_float64(rng):
    X, y = smooth_problem(rng, 500, 10)
    assert not kf.sweep(X, y, [3, 30], [1e-12, 1e-20, 0], kernel="laplacian").extended.any()
    assert not kf.KernelRidge(kernel="laplacian", lam=1e-12).fit(X, y).extended_


def test_beyond_double_double_a_cell_is_flagged(rng):
    scan = kf.sweep(*smooth_problem(rng, 60, 1), [1], [1e-40, 1e-30, 1e-24])
    assert scan.reliable.tolist() == [[False, False, True]]
    assert scan.best.lam == 1e-24


@pytest.mark.parametrize("shift", [0, 1e6])
@pytest.mark.needs_core
def test_a_shift_of_the_points_changes_nothing(backend, shift):
    x = np.linspace(0, 1, 50)
    z = (x[1:] + x[:-1]) / 2
    X = np.r_[x + shift, -1e7][:, None]  # The far point defeats centring.
    model = kf.KernelRidge(sigma=0.1, lam=1e-8, backend=backend).fit(X, np.r_[np.sin(6 * x), 0])
    assert 1e-5 < np.abs(model.predict(z[:, None] + shift) - np.sin(6 * z)).max() < 3e-5
