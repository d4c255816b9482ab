"""The memory that Linux's control groups leave to this process, in versions 1 and 2."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path("/")


class _Files(NamedTuple):
    limits: tuple[str, ...]
    usage: str
    reclaimable: tuple[str, ...]  # entries of memory.stat. Shared memory is in none of them.


# Above memory.high a group is throttled almost to a halt.
_V2 = _Files(
    ("memory.max", "memory.high"),
    "memory.current",
    ("active_file", "inactive_file", "slab_reclaimable"),
)
_V1 = _Files(
    ("memory.limit_in_bytes",),
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)


def _read(file: Path) -> str:
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""


def _mounts(files: _Files) -> Iterator[tuple[str, str]]:
    """Where the hierarchy may be mounted, and which of its groups is at the top there."""
    yield ("/sys/fs/cgroup" if files is _V2 else "/sys/fs/cgroup/memory"), "/"
    for line in _read(ROOT / "proc/self/mountinfo").splitlines():
        mount, _, system = line.partition(" - ")
        v1 = system.startswith("cgroup ") and "memory" in system.split()[-1].split(",")
        if system.startswith("cgroup2 ") if files is _V2 else v1:
            top, place = mount.split()[3:5]
            yield place, top


def _groups() -> Iterator[tuple[Path, _Files]]:
    """The folders of this process's groups and of their parents."""
    for line in _read(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        files = _V1 if controllers else _V2
        for place, top in set(_mounts(files)):
            if Path(name).is_relative_to(top):
                group = Path(name).relative_to(top)
                for folder in (group, *group.parents):
                    yield ROOT / place.lstrip("/") / folder, files


def _room(folder: Path, files: _Files, own: float) -> float:
    limits = [int(text) for name in files.limits if (text := _read(folder / name)).isdecimal()]
    if not limits:
        return math.inf
    stat = dict(line.partition(" ")[::2] for line in _read(folder / "memory.stat").splitlines())
    # Version 1 also tells of the limits of parents that a container cannot see.
    limit = min(*limits, float(stat.get("hierarchical_memory_limit", "inf")))
    if not (usage := _read(folder / files.usage)).isdecimal():
        return limit - own
    return limit - max(int(usage) - sum(int(stat.get(name, 0)) for name in files.reclaimable), 0)


def group_room(own: float) -> float:
    """The least, over the groups, of the limit less what cannot be reclaimed from its processes.

    The bytes that this process holds, ``own``, stand in where a group does not tell its usage.
    """
    return min((_room(*group, own) for group in _groups()), default=math.inf)
