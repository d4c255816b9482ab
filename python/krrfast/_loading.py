"""Turns saved files, and the first release's pickles, back into objects of the public classes."""

import importlib
import operator
import sys
from types import ModuleType
from typing import Any

from ._files.archive import Record, read
from ._files.atomic import PathLike

# The only classes that a file can name, and where they live in the package.
KINDS = {
    "Landscape": "Landscape",
    "LearningCurve": "LearningCurve",
    "KernelRidge": "KernelRidge",
    "KernelRidgeCV": "KernelRidgeCV",
    "KineticFunctional": "dft.KineticFunctional",
    "DensityMap": "dft.DensityMap",
    "ForceField": "molecules.ForceField",
}
# A pickle names the module of each class. These are where version 0.1.0 had them.
MOVED = {
    "_errors": "_base.errors",
    "_estimators": "_models.estimators",
    "_landscape": "_search.landscape",
    "_model": "_models.model",
    "_regions": "_problem.regions",
}


def load(path: PathLike) -> Any:
    """Read a model, `Landscape` or `LearningCurve` that its ``save`` wrote.

    Nothing in the file is executed. A truncated, foreign or newer file raises ``ValueError``.
    """

    def restore(kind: str, record: Record) -> Any:
        return operator.attrgetter(KINDS[kind])(sys.modules[__package__])._from_record(record)

    return read(path, KINDS, restore)


class _Forwarding(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        module = MOVED[self.__name__.rpartition(".")[2]]
        return getattr(importlib.import_module(f".{module}", __package__), name)


sys.modules.update({f"{__package__}.{old}": _Forwarding(f"{__package__}.{old}") for old in MOVED})
