from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from ._base.checks import Floats, Indices

isa: str
STRAIN_LIMIT: float

def attach_blas() -> None: ...
def numerov(
    v: Floats, n_states: int, step: float, mass: float, tolerance: float, threads: int
) -> tuple[Floats, Floats, Floats, NDArray[np.bool_], Floats]: ...
def cosine_error(n: int, sigmas: Floats, lams: Floats, threads: int, /) -> Floats: ...
def all_within(values: Floats, limit: float, /) -> bool: ...
def asymmetry(matrix: Floats, threads: int, /) -> float: ...
def kernel_matrix(
    kernel: str, scales: Floats | None, x: Floats, z: Floats | None, sigma: float, threads: int, /
) -> Floats: ...
def spacing(
    kernel: str, scales: Floats | None, x: Floats, threads: int, /
) -> tuple[float, float]: ...
def median_distance(kernel: str, scales: Floats | None, x: Floats, threads: int, /) -> float: ...

@final
class Sweep:
    def __init__(
        self,
        kernel: str,
        scales: Floats | None,
        x: Floats,
        z: Floats | None,
        labels: Floats,
        weights: Floats,
        intercept: bool,
        /,
    ) -> None: ...
    def run(
        self,
        lines: Sequence[tuple[float, Floats]],
        folds: Sequence[tuple[Indices, Indices]],
        sizes: Sequence[int],
        loss: int,
        extended: bool,
        careful: bool,
        rank: int,
        memory: float,
        threads: int,
        /,
    ) -> list[tuple[Floats, str]]: ...

class Fit:
    @property
    def method(self) -> str: ...
    @property
    def strain(self) -> float: ...
    @property
    def iterations(self) -> int: ...
    @property
    def energies(self) -> list[float]: ...
    @property
    def log_det(self) -> float: ...
    @property
    def centres(self) -> Indices: ...
    @property
    def coefficients(self) -> Floats: ...
    @property
    def intercepts(self) -> Floats: ...

def fit(
    kernel: str,
    scales: Floats | None,
    x: Floats,
    labels: Floats,
    weights: Floats,
    intercept: bool,
    sigma: float,
    lam: float,
    extended: bool,
    rank: int,
    memory: float,
    threads: int,
    /,
) -> Fit: ...

@final
class GradientFit(Fit):
    @property
    def extended(self) -> bool: ...
    @property
    def dipoles(self) -> Floats: ...

def fit_with_gradients(
    kernel: str,
    scales: Floats | None,
    x: Floats,
    labels: Floats,
    gradients: Floats,
    weights: Floats,
    intercept: bool,
    sigma: float,
    lam: float,
    extended: bool,
    memory: float,
    threads: int,
    /,
) -> GradientFit: ...

@final
class Expansion:
    def __init__(
        self,
        kernel: str,
        scales: Floats | None,
        x: Floats,
        sigma: float,
        coefficients: Floats,
        intercepts: Floats,
        dipoles: Floats | None,
        extended: bool,
        /,
    ) -> None: ...
    def predict(self, z: Floats, threads: int, /) -> Floats: ...
    def gradient(self, z: Floats, threads: int, /) -> Floats: ...

@final
class Posterior:
    def __init__(
        self,
        kernel: str,
        scales: Floats | None,
        x: Floats,
        weights: Floats,
        intercept: bool,
        sigma: float,
        lam: float,
        extended: bool,
        threads: int,
        /,
    ) -> None: ...
    def variance(self, z: Floats, threads: int, /) -> Floats: ...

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
def response_squares(
    density: Floats, centre: Floats, axes: Floats, v: Floats, threads: int, /
) -> Floats: ...
