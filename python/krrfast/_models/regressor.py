"""What the estimators share: everything after the choice of the model."""

from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.checks import Floats, Indices, as_count, as_rows, as_scalar
from .._files.archive import Record, save
from .._files.atomic import PathLike
from .._problem.kernels import PRECOMPUTED, as_queries
from .._problem.samples import Samples, as_samples
from .._problem.sets import Sets, as_inputs, refuse_unwrapped
from .._search.run import Search
from .fitting import fit_model
from .growing import appended, choose_batch
from .intervals import Intervals, calibrate_alone
from .model import Model
from .set_model import SetModel, make_model

# A feature is outside if it passes the training range by this share of that range. With many
# features some pass it by chance, so the share grows with their number.
MARGIN, MARGIN_PER_FEATURE = 0.2, 0.01


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """The estimators' common methods."""

    kernel: Any
    rank: int | None
    precision: str
    backend: str
    threads: int | None
    # Pickles of the first release lack these.
    feature_warps: Any = None
    feature_ranges: ArrayLike | None = None
    _intervals: Intervals | None = None

    def _as_points(self, X: ArrayLike, *, reset: bool) -> Floats:
        if isinstance(X, Sets) and reset:
            self.n_features_in_ = X.shape[1]
            return as_inputs(X, "X")  # type: ignore[no-any-return]
        if not reset and (isinstance(X, Sets) or isinstance(self.model_, SetModel)):
            return self._as_sets(X)  # type: ignore[no-any-return]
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
        refuse_unwrapped(X, "X")
        if (
            not hasattr(X, "columns")
            and getattr(X, "ndim", None) in (1, None)
            and np.asarray(X).ndim == 1
        ):
            if reset or self.n_features_in_ > 1:
                raise ValueError(
                    "X must be 2-D. Reshape your data: X.reshape(-1, 1) is one feature"
                )
            return as_rows(X, "X")
        if isinstance(X, np.ma.MaskedArray):
            as_rows(X, "X")
        try:
            checked = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        except ValueError as error:
            raise ValueError(f"X is not usable. {error}") from None
        return as_rows(checked, "X")

    def _as_sets(self, X: ArrayLike) -> Any:
        sets = isinstance(self.model_, SetModel)
        return as_queries(X, "X", self.n_features_in_, sets, "the training data")

    def _start_fit(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """The checked rows of ``X``. It notes the names of the columns."""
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
        self._intervals = None
        return self._as_points(X, reset=True)

    def _fit(
        self, samples: Samples, sigma: float, lam: float, earlier: Model | None = None
    ) -> Model:
        return fit_model(
            samples,
            sigma,
            lam,
            rank=self.rank,
            precision=self.precision,
            backend=self.backend,
            threads=self.threads,
            earlier=earlier,
        )

    def _adopt(self, model: Model, flat: bool) -> Self:
        """Sets the fitted attributes. ``flat`` says that y had one dimension."""
        self.model_, self._flat = model, flat
        coefficients = np.zeros((model.n_given, len(model.amplitudes)))
        coefficients[model.support] = model.coefficients[0]
        self.dual_coef_ = coefficients[:, 0] if flat else coefficients
        constants = model.constants[..., 0] if flat else model.constants
        self.intercept_ = constants if constants.ndim else float(constants)
        if isinstance(model, SetModel):
            self.kinds_ = model.seen.kinds.copy()
        self.amplitude_ = float(model.amplitudes[0]) if flat else model.amplitudes.copy()
        self.kernel_, self.feature_scales_, self.feature_warps_ = (
            model.kernel,
            model.scales,
            model.warps,
        )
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

    def _new_rows(self, X: ArrayLike) -> Floats:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._as_points(X, reset=False)

    def _queries(self, X: ArrayLike, *, predicted: bool = True) -> Floats:
        z = self._new_rows(X)
        if isinstance(X, Sets) and isinstance(model := self.model_, SetModel):
            model.seen.require(X, model.intercept and predicted, "X")
        return z

    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[False] = False, return_cov: Literal[False] = False
    ) -> Floats: ...
    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    @overload
    def predict(self, X: ArrayLike, *, return_cov: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(
        self, X: ArrayLike, return_std: bool = False, return_cov: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Predictions at the rows of ``X``, shaped like y, computed in constant extra memory.

        With ``return_std``, also the standard deviation of the matching Gaussian process, whose
        amplitude is ``amplitude_``. With ``return_cov``, its covariance instead, of shape
        (points, points), or (points, points, outputs) if y had two dimensions. Neither includes
        noise or is calibrated: `predict_interval` does both. For a precomputed kernel, ``X`` holds
        the kernel between the new points and the training points.
        """
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both")
        z = self._queries(X)
        mean = self._shaped(self.model_.predict(z, self.backend, self.threads))
        if return_cov:
            covariance = self.model_.covariance(z, self.threads)
            return mean, covariance[..., 0] if self._flat else covariance
        return (mean, self._shaped(self.model_.deviation(z, self.threads))) if return_std else mean

    def _calibrated(self) -> Intervals:
        if self._intervals is None:
            search = Search(threads=self.threads, progress=False)
            self._intervals = calibrate_alone(self.model_, search)
        return self._intervals

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """The low and high ends of intervals that hold that share of new labels, noise included.

        Their width follows the model's deviation, scaled to its held-out errors. So the share is
        that of points like the training points: see `outside`. Both ends are shaped like y.
        """
        if not as_scalar(coverage, "coverage") < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}")
        z = self._queries(X)
        mean = self.model_.predict(z, self.backend, self.threads)
        half = self._calibrated().half_widths(self.model_, z, coverage, self.threads)
        return self._shaped(mean - half), self._shaped(mean + half)

    def outside(self, X: ArrayLike) -> NDArray[np.bool_]:
        """Whether the model extrapolates at each row of ``X``.

        That is so where a feature lies well beyond its training range, or where the model's
        deviation is over twice the largest at any held-out training row.
        """
        z = self.model_.warped(self._queries(X, predicted=False), self.threads)
        intervals = self._calibrated()
        uncertain = intervals.process(self.model_, self.threads).variance(z, self.threads)
        margin = MARGIN + MARGIN_PER_FEATURE * z.shape[1]
        beyond = self.model_.samples(self.threads).beyond(z, margin)
        return np.asarray(beyond | (uncertain > intervals.limit))

    def suggest(self, candidates: ArrayLike, count: int = 1) -> Indices:
        """The row numbers of ``count`` candidates that are worth labelling next, the best first.

        Each is the one whose label would most lower the mean variance over all the candidates,
        given those before it. So a batch spreads out, and does not chase outliers.
        """
        z = self.model_.warped(self._queries(candidates, predicted=False), self.threads)
        count, intervals = as_count(count, "count", maximum=len(z)), self._calibrated()
        process = intervals.process(self.model_, self.threads)
        # On a grid, that of the intervals holds more than the labels' own.
        noise = min(intervals.noise, self.model_.lam / float(np.median(self.model_.weights)))
        return choose_batch(process, z, noise, count, self.threads)

    def update(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        gradients: ArrayLike | None = None,
    ) -> Self:
        """Add training rows. It equals a refit with the same kernel, scales, warps, σ and λ.

        It extends the Cholesky factor in O(n²) a row. A model that has none at hand, such as a
        loaded one, first makes it. If the update fails, the model stays as it was.
        """
        x, model = self._new_rows(X), self.model_
        if not model.is_process:
            raise ValueError("update needs an exact model (rank=None) with a named kernel: refit")
        warp = {"feature_warps": model.warps, "feature_ranges": model.ranges}
        rows = {"sample_weight": sample_weight, "gradients": gradients, "named": X}
        new = as_samples(x, y, kernel=model.kernel, **warp, **rows, threads=self.threads)
        samples = appended(model.samples(self.threads), new)
        self._adopt(self._fit(samples, model.sigma, model.lam, model), self._flat)
        self._grown(len(x))
        return self

    def _grown(self, rows: int) -> None:
        """Is told that rows have been added."""
        self._intervals = None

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
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == PRECOMPUTED
        return tags

    def save(self, path: PathLike) -> None:
        """Write a file that `load` reads. It replaces ``path`` only once it is complete."""
        check_is_fitted(self)
        save(path, self._KIND, self._to_record())

    def _to_record(self) -> Record:
        names, parameters = getattr(self, "feature_names_in_", None), self.get_params(deep=False)
        # A file keeps no index, so what was matched by name is saved in the order of the features.
        for name in ("scales", "warps", "ranges"):
            if hasattr(parameters.get(f"feature_{name}"), "keys"):
                parameters[f"feature_{name}"] = getattr(self.model_, name)
        return {
            "parameters": parameters,
            "intervals": self._intervals and self._intervals.to_record(),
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
        estimator._intervals = (saved := record.get("intervals")) and Intervals(**saved)
        return estimator._adopt(make_model(**record["model"]), record["flat"])
