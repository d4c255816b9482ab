"""The table, the JSON file and the plot of a benchmark run."""

import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from threadpoolctl import threadpool_info
from workloads import WORKLOADS

from krrfast import _core
from krrfast._runtime.threads import thread_count

PACKAGES = "krrfast numpy scipy scikit-learn himalaya qmllib kernelforge pyslise python-flint dask"


def machine() -> dict[str, Any]:
    import cpuinfo

    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    facts = {
        "cpu": cpuinfo.get_cpu_info().get("brand_raw"),
        "threads": thread_count(),
        "isa": _core.isa,
        "python": platform.python_version(),
        "blas": sorted(
            {
                f"{blas['internal_api']} {blas['version']} {blas.get('architecture', '')}"
                for blas in threadpool_info()
                if blas["user_api"] == "blas"
            }
        ),
        "versions": {k: v for k, v in installed.items() if k in PACKAGES.split()},
    }
    return facts


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def table(results: dict[str, list[dict[str, Any]]]) -> str:
    rates = {
        name: WORKLOADS[name].operations / rows[0]["seconds"]
        for name, rows in results.items()
        if WORKLOADS[name].operations
    }
    lines = [
        "| workload | contender | time | ratio | peak MiB | difference | notes |",
        "|---" * 7 + "|",
    ]
    for name, rows in results.items():
        workload = WORKLOADS[name]
        peers = {contender.name for contender in workload.contenders if contender.is_peer}
        fastest = min(
            (row["seconds"] for row in rows[1:] if row["contender"] in peers), default=None
        )
        for row in rows:
            ratio = row["seconds"] / rows[0]["seconds"]
            notes = [
                f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}"
                for k, v in row.get("facts", {}).items()
            ]
            if row["seconds"] == fastest and workload.floor:
                verdict = "met" if ratio >= workload.floor else "MISSED"
                notes.append(f"fastest peer; floor {workload.floor:g}× {verdict}")
            if row is rows[0] and name in rates:
                share = (
                    f", {rates[name] / rates['build/dgemm']:.0%} of dgemm"
                    if "build/dgemm" in rates
                    else ""
                )
                notes.append(f"{rates[name] / 1e9:.0f} Gflop/s{share}")
            compared = row is not rows[0]
            cells = [
                "" if compared else name,
                row["contender"],
                duration(row["seconds"]),
                f"{float(f'{ratio:.3g}'):g}×" * compared,
                f"{row['peak_bytes'] / 2**20:.0f}",
                f"{row.get('difference', 0):.0e}" * compared,
                "; ".join(notes),
            ]
            lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def plot_scaling(results: dict[str, list[dict[str, Any]]], path: Path) -> None:
    curves: dict[str, list[tuple[int, float]]] = {}
    for name, rows in results.items():
        for row in rows if name.startswith("scaling/") else ():
            curves.setdefault(row["contender"], []).append(
                (int(name.partition("/")[2]), row["seconds"])
            )
    if not curves:
        return
    figure = Figure((6, 4), layout="constrained")
    ax = figure.add_subplot(
        xlabel="training points", ylabel="time of a fit (s)", title="Gaussian kernel, 20 features"
    )
    for name, points in curves.items():
        ax.loglog(*zip(*points, strict=True), "o-", markersize=3, label=name)
    ax.legend()
    figure.savefig(path, dpi=110)


def write(results: dict[str, list[dict[str, Any]]], folder: Path) -> str:
    """Saves everything, and returns the text to print."""
    folder.mkdir(parents=True, exist_ok=True)
    facts = machine()
    (folder / "results.json").write_text(
        json.dumps({"machine": facts, "results": results}, indent=1)
    )
    plot_scaling(results, folder / "scaling.png")
    return f"\n{table(results)}\n\n{json.dumps(facts)}\nSaved in {folder}"
