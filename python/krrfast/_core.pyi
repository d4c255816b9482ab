from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from ._base.checks import Floats, Indices

isa: str
STRAIN_LIMIT: float
LARGEST_WARP: float
METHODS: list[str]
SPIN_SECONDS: float

def attach_blas(dgemm: object, settings: Sequence[tuple[int, int]], /) -> None: ...
def blas_products() -> int: ...
def record_trace(work: Callable[[], object], /) -> list[tuple[int, float]]: ...
def nested_loops(
    threads: int, outer: int, at_once: int, inner: int, body: Callable[[int, int], object], /
) -> None: ...
def time_loops(
    threads: int, loops: int, items: int, item: float, pause: float, /
) -> list[float]: ...
def numerov(
    v: Floats, n_states: int, step: float, mass: float, tolerance: float, threads: int
) -> tuple[Floats, Floats, Floats, NDArray[np.bool], Floats]: ...
def cosine_error(n: int, sigmas: Floats, lams: Floats, threads: int, /) -> Floats: ...
def all_within(values: Floats, limit: float, /) -> bool: ...
def rough_cholesky(matrix: Floats, least: float, threads: int, /) -> NDArray[np.float32]: ...
def asymmetry(matrix: Floats, threads: int, /) -> float: ...
def kernel_matrix(
    kernel: str, scales: Floats | None, x: Floats, z: Floats | None, sigma: float, threads: int, /
) -> Floats: ...
def spacing(
    kernel: str, scales: Floats | None, x: Floats, twins: Indices, threads: int, /
) -> tuple[float, float]: ...
def first_twins(scales: Floats | None, x: Floats, threads: int, /) -> Indices: ...
def warp(
    x: Floats, warps: Floats, ranges: Floats, slopes: bool, threads: int, /
) -> tuple[Floats, Floats]: ...
def tuning_loss(
    kernel: str,
    x: Floats,
    labels: Floats,
    weights: Floats,
    unpenalised: Floats | None,
    parameters: Floats,
    kinds: int,
    extended: bool,
    bound: float,
    threads: int,
    /,
) -> tuple[float, Floats, Floats]: ...
def choose_batch(
    covariance: Floats, targets: int, noise: float, count: int, threads: int, /
) -> Indices: ...
def median_distance(kernel: str, scales: Floats | None, x: Floats, threads: int, /) -> float: ...

@final
class Observations:
    def __init__(
        self, kernel: str, scales: Floats | None, x: Floats, z: Floats | None, gradients: bool, /
    ) -> None: ...

def member_differences() -> int: ...

@final
class Sets:
    def __init__(
        self,
        kernel: str,
        scales: Floats | None,
        x: Floats,
        z: Floats | None,
        starts: Indices,
        kinds: Indices,
        /,
    ) -> None: ...
    def observe(self) -> Observations: ...
    def kernel_matrix(self, sigma: float, threads: int, /) -> Floats: ...

@final
class SetExpansion:
    def __init__(
        self,
        centres: Sets,
        sigma: float,
        coefficients: Floats,
        intercepts: Floats,
        extended: bool,
        threads: int,
        /,
    ) -> None: ...
    def predict(self, z: Sets, unpenalised: Floats, threads: int, /) -> Floats: ...

@final
class Data:
    def __init__(
        self, observations: object, labels: Floats, weights: Floats, unpenalised: Floats | None, /
    ) -> None: ...

@final
class Sweep:
    def __init__(
        self,
        data: object,
        folds: Sequence[tuple[Indices, Indices]],
        sizes: Sequence[int],
        groups: Indices | None,
        loss: int,
        rank: int,
        /,
    ) -> None: ...
    @property
    def floor(self) -> float: ...
    @property
    def stored_bytes(self) -> float: ...
    def estimate(
        self, stage: int, sigma: float, lams: Floats, folds: int, /
    ) -> tuple[float, float]: ...
    def storing(self, stage: int, sigmas: int, /) -> tuple[float, float]: ...
    def run(
        self,
        stage: int,
        lines: Sequence[tuple[float, Floats]],
        first_fold: int,
        folds: int,
        keep: bool,
        ahead: Sequence[float],
        budget: object,
        threads: int,
        blas: bool,
        /,
    ) -> list[tuple[Floats, str, str, Floats | None]]: ...

@final
class Ladder:
    def __init__(
        self, sweep: object, sigmas: int, lams: int, extend: bool, foreign: bool, /
    ) -> None: ...
    def advance(self) -> int | None: ...
    def wanted(self, sigma: int, /) -> Indices: ...
    def record(self, sigma: int, lams: Indices, scores: Floats, method: str, /) -> None: ...
    def cells(self) -> tuple[Floats, Indices, Indices]: ...

@final
class KeptFactors:
    @property
    def bytes(self) -> float: ...

@final
class Fit:
    @property
    def kept(self) -> KeptFactors: ...
    @property
    def status(self) -> int: ...
    @property
    def stage(self) -> int: ...
    @property
    def method(self) -> str: ...
    @property
    def iterations(self) -> int: ...
    @property
    def energies(self) -> list[float]: ...
    @property
    def log_det(self) -> float: ...
    @property
    def pivots(self) -> Indices: ...
    @property
    def pivot_coefficients(self) -> Floats: ...
    @property
    def pivot_tolerance(self) -> float: ...
    @property
    def centres(self) -> Indices: ...
    @property
    def coefficients(self) -> Floats: ...
    @property
    def intercepts(self) -> Floats: ...

def fit(
    data: Data,
    sigma: float,
    lam: float,
    extend: bool,
    rank: int,
    kept: KeptFactors | None,
    extends: bool,
    budget: object,
    threads: int,
    blas: bool,
    /,
) -> Fit: ...
def float64_suffices(
    strain: float, bound: float, coefficients: Floats, extend: bool, /
) -> bool: ...
def exact_rank(data: Data, sigma: float, lam: float, most: int, threads: int, /) -> int: ...
def least_lambda(rows: int, extended: bool, /) -> float: ...

@final
class Expansion:
    def __init__(
        self,
        centres: Observations,
        sigma: float,
        coefficients: Floats,
        intercepts: Floats,
        extended: bool,
        /,
    ) -> None: ...
    @staticmethod
    def at_pivots(
        kernel: str,
        scales: Floats | None,
        pivots: Floats,
        sigma: float,
        coefficients: Floats,
        intercepts: Floats,
        tolerance: float,
        extended: bool,
        threads: int,
        /,
    ) -> Expansion: ...
    def predict(self, z: Floats, threads: int, blas: bool, /) -> Floats: ...
    def gradient(self, z: Floats, threads: int, blas: bool, /) -> Floats: ...

@final
class Posterior:
    def __init__(
        self,
        data: object,
        sigma: float,
        lam: float,
        direct: bool,
        kept: KeptFactors | None,
        budget: object,
        threads: int,
        blas: bool,
        /,
    ) -> None: ...
    @property
    def log_det(self) -> float: ...
    def variance(
        self,
        queries: Observations,
        unpenalised: Floats | None,
        whole: bool,
        threads: int,
        blas: bool,
        /,
    ) -> Floats: ...

@final
class Atlas:
    def __init__(
        self,
        sigma: float,
        centres: Floats,
        coefficients: Floats,
        dipoles: Floats | None,
        extended: bool,
        densities: Floats,
        energies: Floats,
        neighbours: int,
        dimensions: int,
        directions: int,
        reach: float,
        /,
    ) -> None: ...
    def search(
        self, v: Floats, potential_unit: float, density_unit: float, total: float, threads: int, /
    ) -> tuple[Floats, Floats]: ...

def response(density: Floats, v: Floats, threads: int, /) -> Floats: ...
def response_coordinates(
    density: Floats, origin: Floats, axes: Floats, v: Floats, threads: int, /
) -> Floats: ...
def von_weizsaecker(n: Floats, threads: int, /) -> Floats: ...

class Fragments:
    def __init__(
        self,
        atoms: int,
        ends: Sequence[Sequence[int]],
        terms: Sequence[tuple[float, Indices, Indices, Floats, Floats, Floats]],
        /,
    ) -> None: ...

class Surface:
    def __init__(
        self,
        kernel: Fragments,
        sigma: float,
        features: Floats,
        moments: Floats,
        offset: Sequence[float],
        extended: bool,
        /,
    ) -> None: ...
    def evaluate(
        self, positions: Floats, limits: Floats | None, threads: int, /
    ) -> tuple[Floats, Floats, NDArray[Any]]: ...
    def hessian(self, positions: Floats, threads: int, /) -> Floats: ...

def observe_frames(
    kernel: Fragments,
    positions: Floats,
    reflected: NDArray[np.bool_],
    frames: Indices,
    components: Indices,
    /,
) -> Observations: ...
def fold_frames(
    frames: Observations, coefficients: Floats, threads: int, /
) -> tuple[Floats, Floats]: ...
def reflect_frames(positions: Floats, vectors: Floats, /) -> tuple[Floats, Indices]: ...
def likelihood(
    data: Data, lam: float, moves: Floats, shares: Floats, bound: float, threads: int, /
) -> tuple[float, Floats, Floats]: ...
