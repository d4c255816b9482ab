"""The scikit-learn estimators."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.checks import Floats, as_rows, as_scalar
from .._files.archive import Record, save
from .._files.atomic import PathLike
from .._files.splitters import cv_from_record, cv_to_record
from .._problem.kernels import PRECOMPUTED
from .._problem.samples import Samples, as_samples
from .._runtime.progress import Progress
from .._search.landscape import Landscape
from .._search.run import Search
from .fitting import fit_model, median_sigma
from .model import Model


class _Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """What the two estimators share: everything after the choice of σ and λ."""

    kernel: str
    feature_scales: ArrayLike | None
    fit_intercept: bool
    rank: int | None
    precision: str
    backend: str
    threads: int | None

    def _as_points(self, X: ArrayLike, *, reset: bool) -> Floats:
        # scikit-learn's check takes longer than a small fit, and a plain matrix does not need it.
        if (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.size
            and X.dtype == np.float64
            and not hasattr(self, "feature_names_in_")
        ):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return as_rows(X, "X")
        if isinstance(X, np.ma.MaskedArray):
            as_rows(X, "X")
        try:
            checked = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        except ValueError as error:
            raise ValueError(f"X is not usable. {error}") from None
        return as_rows(checked, "X")

    def _as_samples(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        gradients: ArrayLike | None,
    ) -> Samples:
        # A fit that fails must not leave the last model beside the new data's description.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        names = list(getattr(y, "columns", [getattr(y, "name", None)]))
        if all(isinstance(name, str) for name in names):
            self.target_names_ = names
        return as_samples(
            self._as_points(X, reset=True),
            y,
            kernel=self.kernel,
            feature_scales=self.feature_scales,
            sample_weight=sample_weight,
            fit_intercept=self.fit_intercept,
            gradients=gradients,
            threads=self.threads,
        )

    def _fit(self, samples: Samples, sigma: float, lam: float, flat: bool) -> Self:
        model = fit_model(
            samples,
            sigma,
            lam,
            rank=self.rank,
            precision=self.precision,
            backend=self.backend,
            threads=self.threads,
        )
        return self._adopt(model, flat)

    def _adopt(self, model: Model, flat: bool) -> Self:
        """Sets the fitted attributes. ``flat`` says that y had one dimension."""
        self.model_, self._flat = model, flat
        coefficients = np.zeros((model.n_given, len(model.amplitudes)))
        coefficients[model.support] = model.coefficients[0]
        self.dual_coef_ = coefficients[:, 0] if flat else coefficients
        self.intercept_ = (
            float(model.intercepts[0, 0, 0]) if flat else model.intercepts[0, 0].copy()
        )
        self.amplitude_ = float(model.amplitudes[0]) if flat else model.amplitudes.copy()
        self.sigma_, self.lam_ = model.sigma, model.lam
        self.method_, self.extended_, self.iterations_ = (
            model.method,
            model.extended,
            model.iterations,
        )
        return self

    @property
    def log_marginal_likelihood_(self) -> float:
        """At ``amplitude_``, summed over outputs.

        After an iterative fit, the first use factorises the whole system. It is NaN if that does
        not fit in memory, and with ``rank``.
        """
        return self.model_.log_likelihood(self.threads)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def _queries(self, X: ArrayLike) -> Floats:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._as_points(X, reset=False)

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predictions at the rows of ``X``, shaped like y, computed in constant extra memory.

        With ``return_std``, also the standard deviation of the matching Gaussian process, whose
        amplitude is ``amplitude_``. For a precomputed kernel, ``X`` holds the kernel between the
        new points and the training points.
        """
        z = self._queries(X)
        mean = self._shaped(self.model_.predict(z, self.backend, self.threads))
        return (mean, self._shaped(self.model_.deviation(z, self.threads))) if return_std else mean

    def gradient(self, X: ArrayLike) -> Floats:
        """The derivative of the prediction with respect to each feature.

        Its shape is (points, features), or (points, outputs, features) if y had two dimensions.
        Where the Laplacian or exponential kernel has a kink, it is the mean of both sides.
        """
        z = self._queries(X)
        return self._shaped(self.model_.gradient(z, self.threads))

    def _shaped(self, values: Floats) -> Floats:
        return values[:, 0] if self._flat else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == PRECOMPUTED
        return tags

    def save(self, path: PathLike) -> None:
        """Write a file that `load` reads. It replaces ``path`` only once it is complete."""
        check_is_fitted(self)
        save(path, self._KIND, self._to_record())

    def _to_record(self) -> Record:
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": self.get_params(deep=False),
            "model": self.model_.to_record(),
            "flat": self._flat,
            "n_features": self.n_features_in_,
            "feature_names": None if names is None else list(names),
            "target_names": getattr(self, "target_names_", None),
        }

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        estimator = cls(**record["parameters"])
        estimator.n_features_in_ = record["n_features"]
        if record["feature_names"] is not None:
            estimator.feature_names_in_ = np.array(record["feature_names"], dtype=object)
        if record.get("target_names") is not None:
            estimator.target_names_ = record["target_names"]
        return estimator._adopt(Model(**record["model"]), record["flat"])


class KernelRidge(_Regressor):
    """Kernel ridge regression: minimises Σ wᵢ (yᵢ − b − f(xᵢ))² + λ‖f‖².

    - ``kernel``, ``feature_scales``: as in `kernel_matrix`, or ``kernel="precomputed"``.
    - ``sigma``: the length scale. None takes the median distance between distinct training points.
    - ``lam``: λ, which is not scaled by the number of points.
    - ``fit_intercept``: whether b is fitted, without penalty.
    - ``rank``: asks for a Nyström approximation on that many centres. The default is exact, also
      when the kernel matrix does not fit in memory.
    - ``precision``, ``backend``, ``threads``: as in `sweep`.

    After ``fit``:

    - ``sigma_``, ``lam_``, ``intercept_``, and ``dual_coef_``, which is rounded to float64.
    - ``amplitude_``: √(yᵀ(K + λI)⁻¹y / n) for each output. It is NaN with ``rank``.
    - ``target_names_``: the names of y's columns, if it had any.
    - ``method_``, ``extended_``, ``iterations_``: the algorithm, whether it needed double-double,
      and its conjugate-gradient steps.
    """

    _KIND = "KernelRidge"

    def __init__(
        self,
        *,
        kernel: str = "gaussian",
        sigma: float | None = None,
        lam: float = 1e-6,
        feature_scales: ArrayLike | None = None,
        fit_intercept: bool = False,
        rank: int | None = None,
        precision: str = "auto",
        backend: str = "native",
        threads: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.sigma = sigma
        self.lam = lam
        self.feature_scales = feature_scales
        self.fit_intercept = fit_intercept
        self.rank = rank
        self.precision = precision
        self.backend = backend
        self.threads = threads

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        gradients: ArrayLike | None = None,
    ) -> Self:
        """Fit to ``X`` of shape (n, features) and ``y`` of shape (n,) or (n, outputs).

        ``gradients``, in the shape that `gradient` returns, are fitted too: the loss gains
        Σ wᵢ ‖s (gᵢ − ∇f(xᵢ))‖², where s is ``feature_scales``. They need a Gaussian, Matérn or
        Cauchy kernel, and rule out ``rank``.

        Raises `NumericalError`, naming a ``lam`` that works, if the result would not be accurate.
        """
        lam = as_scalar(self.lam, "lam", allow_zero=True)
        samples = self._as_samples(X, y, sample_weight, gradients)
        sigma = (
            median_sigma(samples, self.threads)
            if self.sigma is None
            else as_scalar(self.sigma, "sigma")
        )
        return self._fit(samples, sigma, lam, np.asarray(y).ndim == 1)


class KernelRidgeCV(_Regressor):
    """`KernelRidge` at the best cell of a `sweep`, refitted on all the data.

    The arguments are those of `sweep` and `KernelRidge`. By default the grids come from the data
    and the score is leave-one-out. After ``fit`` it has the
    attributes of `KernelRidge`, and the sweep's result as ``landscape_``.
    """

    _KIND = "KernelRidgeCV"

    def __init__(
        self,
        *,
        sigmas: ArrayLike | None = None,
        lams: ArrayLike | None = None,
        cv: Any = None,
        metric: str = "mse",
        kernel: str = "gaussian",
        feature_scales: ArrayLike | None = None,
        fit_intercept: bool = False,
        rank: int | None = None,
        precision: str = "auto",
        backend: str = "native",
        threads: int | None = None,
        executor: Any = None,
        checkpoint: PathLike | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.sigmas = sigmas
        self.lams = lams
        self.cv = cv
        self.metric = metric
        self.kernel = kernel
        self.feature_scales = feature_scales
        self.fit_intercept = fit_intercept
        self.rank = rank
        self.precision = precision
        self.backend = backend
        self.threads = threads
        self.executor = executor
        self.checkpoint = checkpoint
        self.progress = progress

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        gradients: ArrayLike | None = None,
    ) -> Self:
        """Choose σ and λ, then fit. ``groups`` and ``gradients`` are as in `sweep`."""
        samples = self._as_samples(X, y, sample_weight, gradients)
        names = {field.name for field in fields(Search)}
        options = {name: value for name, value in vars(self).items() if name in names}
        search = Search(**options, shares_checkpoint=True)  # Clones have the same path.
        (self.landscape_,) = search.run(search.pose(samples, X, y, None, self.cv, groups))
        best = self.landscape_.best
        return self._fit(samples, best.sigma, best.lam, np.asarray(y).ndim == 1)

    # An executor is a live connection: a clone shares it, and a pickle or a file leaves it out.

    def __sklearn_clone__(self) -> Self:
        parameters = {**self.get_params(deep=False), "executor": None}
        copy = type(self)(**{name: clone(value, safe=False) for name, value in parameters.items()})
        copy.executor = self.executor
        if hasattr(self, "_metadata_request"):
            copy._metadata_request = clone(self._metadata_request, safe=False)
        return copy

    def __getstate__(self) -> Record:
        spent = {"cv": None} if isinstance(self.cv, Iterator) else {}
        return {**super().__getstate__(), "executor": None, **spent}

    def _to_record(self) -> Record:
        record = super()._to_record()
        record["parameters"] |= {"cv": cv_to_record(self.cv), "executor": None, "checkpoint": None}
        return {**record, "landscape": self.landscape_._to_record()}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        estimator = super()._from_record(record)
        estimator.cv = cv_from_record(estimator.cv)
        estimator.landscape_ = Landscape._from_record(record["landscape"])
        return estimator
