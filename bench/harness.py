"""Describes workloads and their contenders."""

import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

OURS = "krrfast"


class UnavailableError(Exception):
    """The workload needs data or hardware that is not here."""


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[Any], Callable[[], Any]]
    needs: str = "krrfast"  # a module
    environment: dict[str, str] = field(default_factory=dict)
    slow: bool = False  # takes minutes
    # The largest relative difference from our answer that counts as the same work.
    tolerance: float = 1e-3
    needs_full_size: bool = False  # to agree, as two approximations of a tiny rank do not

    @property
    def is_peer(self) -> bool:
        """Our own NumPy back end counts too: any user could have written it."""
        return not self.name.startswith(OURS) or "NumPy" in self.name

    @property
    def installed(self) -> bool:
        return importlib.util.find_spec(self.needs) is not None


@dataclass(frozen=True)
class Workload:
    """The first contender is the reference for ratios and answers."""

    name: str
    data: Callable[[], Any]
    contenders: list[Contender]
    floor: float | None = None
    calls: int = 1  # in each timed round, for calls too short to time from another process
    operations: float | None = None  # to set against the machine's matrix-product rate


def size(n: int) -> int:
    """A workload's size, which a smoke run shrinks."""
    return min(n, 20 + round(n**0.5)) if os.environ.get("KRRFAST_BENCH_SMOKE") else n
