"""The scikit-learn estimators."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted

from .._base.checks import Floats, as_scalar
from .._base.errors import NumericalError
from .._files.archive import Record
from .._files.atomic import PathLike
from .._files.splitters import cv_from_record, cv_to_record
from .._problem.kernels import PRECOMPUTED
from .._problem.samples import Samples, as_samples
from .._problem.sets import members_of
from .._runtime.progress import Progress
from .._search.landscape import Landscape
from .._search.run import Search
from .._search.tuning import AUTO, Wishes, is_auto
from .baselines import as_baseline, baseline_of, fit_above, is_baseline
from .fitting import median_sigma
from .intervals import calibrate
from .model import Model
from .regressor import Regressor
from .selection import select

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What a search finds beside the model and the landscape.
_FINDINGS = ("error_", "rank_", "held_out_predictions_", "_report")
# By how many decades an update may raise a chosen λ. A repeated row can take it from none at all to
# the floor of a singular kernel.
MOST_RAISES = 12


class _Estimator(Regressor):
    def _fit(
        self, samples: Samples, sigma: float, lam: float, earlier: Model | None = None
    ) -> Model:
        """An update keeps a fixed intercept."""
        fit = partial(super()._fit, sigma=sigma, lam=lam, earlier=earlier)
        return fit_above(baseline_of(earlier) if earlier else None, samples, fit)


class KernelRidge(_Estimator):
    """Kernel ridge regression: minimises Σ wᵢ (yᵢ − b − f(xᵢ))² + λ‖f‖².

    - ``kernel``, ``feature_scales``: as in `kernel_matrix`, or ``kernel="precomputed"``.
    - ``sigma``: the length scale. None takes the median distance between distinct training points.
    - ``lam``: λ, which is not scaled by the number of points.
    - ``feature_warps``, ``feature_ranges``: as in `sweep`.
    - ``fit_intercept``: whether b is fitted, without penalty. ``"auto"`` fits it if σ is chosen
      from the data, and gives the paper's plain model if ``sigma`` is given. A list with a value
      for each output fixes b.
    - ``rank``: asks for a Nyström approximation on that many centres. The default is exact, also
      when the kernel matrix does not fit in memory.
    - ``precision``, ``backend``, ``threads``: as in `sweep`.

    After ``fit``:

    - ``kernel_``, ``feature_scales_``, ``feature_warps_``, ``sigma_``, ``lam_``, ``intercept_``,
      and ``dual_coef_``, which is rounded to float64.
    - ``kinds_``: those of `Sets`, in ascending order. A fitted ``intercept_`` has a row for each.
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
        feature_warps: ArrayLike | None = None,
        feature_ranges: ArrayLike | None = None,
        fit_intercept: bool | Sequence[float] | Floats | Literal["auto"] = AUTO,
        rank: int | None = None,
        precision: str = "auto",
        backend: str = "native",
        threads: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.sigma = sigma
        self.lam = lam
        self.feature_scales = feature_scales
        self.feature_warps = feature_warps
        self.feature_ranges = feature_ranges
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

        ``X`` may also be n `Sets`.

        ``gradients``, in the shape that `gradient` returns, are fitted too: the loss gains
        Σ wᵢ ‖s (gᵢ − ∇f(xᵢ))‖², where s is ``feature_scales``. They need a Gaussian, Matérn or
        Cauchy kernel, and rule out ``rank``.

        Raises `NumericalError`, naming a ``lam`` that works, if the result would not be accurate.
        """
        lam = as_scalar(self.lam, "lam", allow_zero=True)
        chooses = self.sigma is None and self.kernel != PRECOMPUTED
        intercept = chooses if is_auto(self.fit_intercept) else self.fit_intercept
        samples = as_samples(
            self._start_fit(X, y),
            y,
            kernel=self.kernel,
            feature_scales=self.feature_scales,
            feature_warps=self.feature_warps,
            feature_ranges=self.feature_ranges,
            sample_weight=sample_weight,
            fit_intercept=not is_baseline(intercept) and intercept,
            gradients=gradients,
            threads=self.threads,
            named=X,
        )
        sigma = (
            median_sigma(samples, self.threads)
            if self.sigma is None
            else as_scalar(self.sigma, "sigma")
        )
        fit = partial(self._fit, sigma=sigma, lam=lam)
        model = fit_above(as_baseline(intercept, samples), samples, fit)
        return self._adopt(model, np.asarray(y).ndim == 1)


class KernelRidgeCV(_Estimator):
    """The best `KernelRidge` for the data: what is given is obeyed, and the rest is chosen.

    It learns the kernel and a scale and a warp for each feature by their likelihood, then finds σ
    and λ by a `sweep`, and refits on all the data. For `Sets`, held-out errors on a part of them
    choose the kernel and the scales, and no warps are learned.

    - ``kernel``: a name, several to choose from, or ``"auto"``.
    - ``feature_scales``, ``feature_warps``: values, None, or ``"auto"``. Given scales, None
      included, turn automatic warps off.
    - ``fit_intercept``: as in `KernelRidge`. ``"auto"`` fits one, or fixes it by held-out errors.
    - ``sigmas``: σ has units, so with given values ``"auto"`` means the paper's plain model:
      Gaussian, unscaled and without an intercept. A precomputed kernel is plain too.
    - The other arguments are those of `sweep`.

    After ``fit`` it has the attributes of `KernelRidge`, and:

    - ``error_``: the ``metric`` to expect on new data. It allows for the tuning, so it lies above
      the landscape's best.
    - ``rank_``: that of a Nyström approximation, or None. One is chosen only where the kernel
      matrix does not fit in memory, and the exact model is no better or out of reach.
    - ``held_out_predictions_``: shaped like y, and NaN for a row that was never held out.
    - ``landscape_``: the sweep of the chosen model. Several outputs count there by their own
      spread, unless ``sigmas`` is given.
    """

    _KIND = "KernelRidgeCV"

    def __init__(
        self,
        *,
        sigmas: ArrayLike | None = None,
        lams: ArrayLike | None = None,
        cv: Any = None,
        metric: str = "mse",
        kernel: str | Sequence[str] = AUTO,
        feature_scales: ArrayLike | None = AUTO,
        feature_warps: ArrayLike | None = AUTO,
        fit_intercept: bool | Sequence[float] | Floats | Literal["auto"] = AUTO,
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
        self.feature_warps = feature_warps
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
        """Choose the model, then fit it. ``groups`` and ``gradients`` are as in `sweep`."""
        x = self._start_fit(X, y)
        search = Search.of(self)
        wishes = Wishes.of(self, self.sigmas is not None, gradients is not None)
        rows = {"sample_weight": sample_weight, "gradients": gradients, "named": X}
        chosen = select(search, wishes, x, y, rows, self.cv, groups)
        self.landscape_, self.error_, self.rank_ = chosen.landscape, chosen.error, chosen.rank
        s, held, shape = chosen.problem.samples, chosen.held_out, np.asarray(y).shape
        self._intervals, deviations = calibrate(
            chosen.model, chosen.problem, held, chosen.optimism, self.threads
        )
        index = getattr(y if hasattr(y, "iloc") else X, "index", None)
        names = None if index is None or callable(index) else [str(name) for name in index]
        self._report: Record = {
            "labels": s.spread(s.labels),
            "deviations": s.spread(deviations),
            "row_names": names,
        }
        self.held_out_predictions_: Floats = s.spread(s.labels + held.residuals).reshape(shape)
        return self._adopt(chosen.model, len(shape) == 1)

    @property
    def best_params_(self) -> dict[str, Any]:
        """The arguments with which `KernelRidge` fits the same model, without a search."""
        m, baseline = self.model_, baseline_of(self.model_)
        return {
            "kernel": m.kernel,
            "sigma": m.sigma,
            "lam": m.lam,
            "feature_scales": m.scales,
            "feature_warps": m.warps,
            "feature_ranges": m.ranges,
            "fit_intercept": m.intercept if baseline is None else baseline,
            "rank": getattr(self, "rank_", self.rank),
        }

    def plot(self) -> "Figure":
        """Held-out predictions against the labels, their residuals, and the learned scales.

        The rows that fit the others worst are named, the worst first.
        """
        from .._plots.diagnosis import plot_diagnosis

        check_is_fitted(self)
        if getattr(self, "_report", None) is None:
            raise ValueError("this model was saved without held-out predictions: fit it again")
        m, labels = self.model_, self._report["labels"]
        relevance = None
        if m.kernel != PRECOMPUTED:
            lengths = m.sigma * (1 if m.scales is None else m.scales)
            relevance = members_of(m.samples(self.threads).x).std(axis=0) / lengths
        return plot_diagnosis(
            **self._report,
            predictions=self.held_out_predictions_.reshape(len(self.held_out_predictions_), -1)[
                : len(labels)
            ],
            relevance=relevance,
            feature_names=getattr(self, "feature_names_in_", None),
            target_names=getattr(self, "target_names_", None),
        )

    def _fit(
        self, samples: Samples, sigma: float, lam: float, earlier: Model | None = None
    ) -> Model:
        """The least λ that can be vouched for grows with the rows, so an update may raise it."""
        for _ in range(MOST_RAISES if earlier and self.lams is None else 0):
            with suppress(NumericalError):
                return super()._fit(samples, sigma, lam, earlier)
            lam *= 10
        return super()._fit(samples, sigma, lam, earlier)

    def _grown(self, rows: int) -> None:
        """The intervals stay: they are relative to the deviation, which follows the data."""
        if (held := getattr(self, "held_out_predictions_", None)) is not None:
            padding = np.full((rows, *held.shape[1:]), np.nan)
            self.held_out_predictions_ = np.concatenate([held, padding])

    def get_metadata_routing(self) -> Any:
        """As for any estimator, and it asks for ``groups`` if its splitter does."""
        routing = super().get_metadata_routing()
        wanted = hasattr(self.cv, "split") and get_routing_for_object(self.cv).consumes(
            "split", ["groups"]
        )
        if wanted and routing.fit.requests.get("groups") is None:
            routing.fit.add_request(param="groups", alias=True)
        return routing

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
        found = {name: getattr(self, name, None) for name in _FINDINGS}
        return {**record, "landscape": self.landscape_._to_record(), "findings": found}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        estimator = super()._from_record(record)
        estimator.cv = cv_from_record(estimator.cv)
        estimator.landscape_ = Landscape._from_record(record["landscape"])
        found = record.get("findings", {"error_": estimator.landscape_.best.error})
        estimator.rank_ = estimator.rank
        for name in _FINDINGS:
            if found.get(name) is not None:
                setattr(estimator, name, found[name])
        return estimator
