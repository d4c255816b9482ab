"""The arguments that the learned functional and the density map share."""

from .._base.checks import as_scalar
from .._files.archive import Record


class Learner:
    def __init__(
        self,
        sigma: float | None = None,
        lam: float | None = None,
        length: float = 1.0,
        *,
        threads: int | None = None,
    ) -> None:
        self.sigma, self.lam, self.length, self.threads = sigma, lam, length, threads

    def _given(self) -> tuple[float | None, float | None]:
        """The checked σ and λ."""
        return (
            None if self.sigma is None else as_scalar(self.sigma, "sigma"),
            None if self.lam is None else as_scalar(self.lam, "lam", allow_zero=True),
        )

    def _parameters(self) -> Record:
        return {name: getattr(self, name) for name in ("sigma", "lam", "length", "threads")}
