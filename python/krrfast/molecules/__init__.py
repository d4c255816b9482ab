"""Force fields for one molecule or cluster, learned from its energies and forces."""

from .._base.errors import ExtrapolationWarning
from ._field import ForceField
from ._frames import Frames
from ._reading import read
from ._terms import Term

__all__ = ["ExtrapolationWarning", "ForceField", "Frames", "Term", "read"]
