"""A model of `Sets`."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from .. import _core
from .._base.checks import Floats
from .._problem.compositions import Compositions
from .._problem.sets import Sets, core_sets
from .._runtime.threads import team
from .model import Model


@dataclass(eq=False)
class SetModel(Model):
    """Its centres are sets. With an intercept, ``intercepts`` has a row for each free kind."""

    centres: Sets  # type: ignore[assignment]
    compositions: Any = None  # the fields of the training sets' `Compositions`

    @property
    def seen(self) -> Compositions:
        return Compositions(**self.compositions)

    @property
    def constants(self) -> Floats:
        if not self.intercept:
            return super().constants
        constants = np.zeros((len(self.seen.kinds), len(self.amplitudes)))
        constants[self.seen.free] = self.intercepts[0]
        return constants

    def evaluate(self, z: Any, backend: str, threads: int | None) -> Floats:
        def described(x: Sets) -> _core.Sets:
            return core_sets(self.kernel, self.scales, x, known=self.seen.kinds)

        columns = self.seen.columns(z) if self.intercept else np.ones((len(z), 1))
        with team(threads) as count:
            if "_sums" not in vars(self):
                terms = (self.sigma, self.coefficients, self.intercepts, self.extended)
                self._sums = _core.SetExpansion(described(self.centres), *terms, count)
            return self._sums.predict(described(z), columns, count)

    def gradient(self, z: Any, threads: int | None) -> NoReturn:
        raise ValueError("a model of Sets gives no gradient")


def make_model(**fields: Any) -> Model:
    """Of the class that suits the centres."""
    return (SetModel if isinstance(fields["centres"], Sets) else Model)(**fields)
