"""What this installation can do."""

import platform
from importlib import metadata
from typing import Any

from .. import __version__, _core, _cpu
from .._engines.task import BACKENDS
from .._runtime.blas import attach_blas
from .._runtime.threads import thread_count

PACKAGES = ("numpy", "scipy", "scikit-learn", "matplotlib", "pandas", "xarray", "distributed")


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _blas_libraries() -> list[str]:
    from threadpoolctl import threadpool_info

    attach_blas()
    keys = ("internal_api", "version", "architecture")
    loaded = (library for library in threadpool_info() if library["user_api"] == "blas")
    return sorted({" ".join(filter(None, map(library.get, keys))) for library in loaded})


def gather() -> dict[str, Any]:
    return {
        "version": __version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "isa": _core.isa,
        "isas": list(_cpu.isas),
        "blas": _blas_libraries(),
        "threads": thread_count(),
        "backends": dict.fromkeys(BACKENDS, "available"),
        "packages": {package: _version(package) for package in PACKAGES},
    }


def as_fields(info: dict[str, Any]) -> dict[str, object]:
    return {
        "krrfast": info["version"],
        "Python": f"{info['python']} on {info['platform']}",
        "instruction set": f"{info['isa']} (available: {', '.join(info['isas'])})",
        "BLAS": ", ".join(info["blas"]) or "SciPy's, of a kind that threadpoolctl does not know",
        "threads": info["threads"],
        **{f"back end {name}": status for name, status in info["backends"].items()},
        **{name: version or "not installed" for name, version in info["packages"].items()},
    }
