"""Other libraries, each used as its documentation suggests."""

import runpy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import UnavailableError
from jobs import Case
from tuned_scipy import distances, values

BASELINES = Path(__file__).resolve().parents[2] / "shared/baselines.py"


def _sklearn_kernel(c: Case, sigma: float) -> dict[str, Any]:
    if c.kernel == "laplacian":
        return {"kernel": "laplacian", "gamma": 1 / sigma}
    return {"kernel": "rbf", "gamma": 0.5 / sigma**2}


def _sklearn_model(c: Case) -> Any:
    from sklearn.kernel_ridge import KernelRidge

    return KernelRidge(alpha=c.lam, **_sklearn_kernel(c, c.sigma))


def _held_out(c: Case) -> tuple[Any, Any, list[Any]]:
    from sklearn.model_selection import KFold

    if c.cv:
        return c.X, c.y, list(KFold(c.cv, shuffle=True, random_state=0).split(c.X))
    rows = np.arange(len(c.X) + len(c.Z))
    return np.r_[c.X, c.Z], np.r_[c.y, c.yz], [tuple(np.split(rows, [len(c.X)]))]


def sklearn_kernel(c: Case) -> Any:
    from sklearn.metrics import pairwise_kernels

    options = _sklearn_kernel(c, c.sigma)
    return lambda: pairwise_kernels(c.X, metric=options["kernel"], gamma=options["gamma"])[0].copy()


def sklearn_fit(c: Case) -> Any:
    return lambda: _sklearn_model(c).fit(c.X, c.y, c.weights).dual_coef_


def sklearn_predict(c: Case) -> Any:
    model = _sklearn_model(c).fit(c.X, c.y)
    return lambda: model.predict(c.Z)


def sklearn_deviation(c: Case) -> Any:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    model = GaussianProcessRegressor(RBF(c.sigma), alpha=c.lam, optimizer=None)
    return lambda: model.fit(c.X, c.y).predict(c.Z, return_std=True)[1]


def sklearn_nystroem(c: Case) -> Any:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    features = Nystroem(n_components=c.peer_rank, random_state=0, **_sklearn_kernel(c, c.sigma))
    model = make_pipeline(features, Ridge(c.lam, fit_intercept=False, copy_X=False))
    return lambda: np.mean((model.fit(c.X, c.y).predict(c.Z) - c.yz) ** 2)


def grid_search(c: Case) -> Any:
    from sklearn.model_selection import GridSearchCV

    X, y, folds = _held_out(c)
    grid = {"gamma": [_sklearn_kernel(c, s)["gamma"] for s in c.sigmas], "alpha": list(c.lams)}
    search = GridSearchCV(
        _sklearn_model(c), grid, scoring="neg_mean_squared_error", cv=folds, refit=False
    )
    return lambda: -search.fit(X, y).cv_results_["mean_test_score"].reshape(len(c.lams), -1).T


def himalaya_sweep(c: Case) -> Any:
    """In float64, with distances computed once and no refit. It gives the best λ's score alone."""
    from himalaya.kernel_ridge import solve_multiple_kernel_ridge_random_search as search
    from himalaya.scoring import l2_neg_loss

    X, y, folds = _held_out(c)
    options = {"n_iter": np.ones((1, 1)), "alphas": c.lams, "cv": folds, "progress_bar": False}

    def run() -> Any:
        # It wants a square kernel, but reads only the columns of training points.
        squares, K = distances(X, c.X, "gaussian"), np.zeros((1, len(X), len(X)))
        errors = []
        for sigma in c.sigmas:
            K[0, :, : len(c.X)] = values(squares, "gaussian", sigma)
            errors.append(-search(K, y[:, None], score_func=l2_neg_loss, **options)[2].item())
        return np.array(errors)[:, None]

    return run


def shared_sweep(c: Case) -> Any:
    """The sweeps of ../shared/baselines.py, for the Gaussian kernel."""
    if not BASELINES.exists():
        raise UnavailableError(f"{BASELINES} is missing")
    functions, grids = runpy.run_path(str(BASELINES)), (c.sigmas, np.asarray(c.lams))
    if c.cv == "loo":
        return partial(functions["leave_one_out"], c.X, c.y, *grids)
    if c.cv:
        return partial(functions["kfold"], *_held_out(c), *grids)
    return partial(functions["holdout"], c.X, c.y, c.Z, c.yz, *grids)


def qmllib_kernel(c: Case) -> Any:
    from qmllib import kernels

    function = getattr(kernels, f"{c.kernel}_kernel_symmetric")
    return lambda: function(c.X, c.sigma)[0].copy()


def qmllib_fit(c: Case) -> Any:
    from qmllib import kernels, solvers

    function = getattr(kernels, f"{c.kernel}_kernel_symmetric")
    return lambda: solvers.cho_solve(function(c.X, c.sigma), c.y, c.lam, destructive=True)


def kernelforge_kernel(c: Case) -> Any:
    from kernelforge.global_kernels import kernel_gaussian_symm

    return lambda: kernel_gaussian_symm(c.X, c.sigma)[0].copy()


def kernelforge_fit(c: Case) -> Any:
    from kernelforge.global_kernels import kernel_gaussian_symm_rfp
    from kernelforge.kernelmath import cho_solve_rfp

    return lambda: cho_solve_rfp(kernel_gaussian_symm_rfp(c.X, c.sigma), c.y, c.lam)


def kernelforge_predict(c: Case) -> Any:
    from kernelforge.global_kernels import kernel_gaussian

    alpha = kernelforge_fit(c)()
    return lambda: kernel_gaussian(c.Z, c.X, c.sigma) @ alpha
