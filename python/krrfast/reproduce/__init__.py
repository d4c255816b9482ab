"""Recomputes the figures and claims of Vu et al., Understanding Kernel Ridge Regression (2015)."""

import csv
import io
import time
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from .._files.atomic import PathLike, atomic_write
from .._runtime.progress import Progress, progress_bar
from . import _box, _cosine, _functional, _precision, _selection, _well
from ._page import render_page
from ._section import Columns, Exhibit, Section

__all__ = ["Report", "reproduce"]

# In the order of the page. Each does all of its computing, and leaves the drawing for later.
SECTIONS = (
    _cosine.compute,
    _well.compute,
    _box.compute,
    _precision.compute,
    _selection.compute,
    _functional.compute,
)

_STYLE = {
    "axes.titlesize": "medium",
    "legend.fontsize": "small",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    "savefig.dpi": 200,
}


@dataclass(frozen=True)
class Report:
    """Where the page is, and the seconds spent on computing and on drawing."""

    page: Path
    computing: float
    drawing: float


def reproduce(out: PathLike, progress: Progress = "auto") -> Report:
    """Writes each figure as PNG and PDF, its numbers as CSV, and ``index.html`` into ``out``.

    The folder is made if need be. Files of the same names are replaced, and others left alone.
    Prints where the page is, and how long computing and drawing took.
    """
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"cannot write into {folder}: it is not a folder")
    with progress_bar(progress, "reproduce") as (plan, advance):
        folder.mkdir(parents=True, exist_ok=True)
        plan(2 * len(SECTIONS))
        sections: list[Section] = []
        images: dict[str, bytes] = {}
        computing = drawing = 0.0
        for compute in SECTIONS:
            start = time.perf_counter()
            sections.append(section := compute())
            computing += time.perf_counter() - start
            advance(1)
            for exhibit in section.exhibits:
                _write_csv(folder / f"{exhibit.name}.csv", exhibit.columns)
                start = time.perf_counter()
                files = _draw(exhibit)
                drawing += time.perf_counter() - start
                for name, content in files.items():
                    _write(folder / name, content)
                images |= files
            advance(1)

    claims = [(section.title, claim) for section in sections for claim in section.claims]
    columns = {"section": [title for title, _ in claims]}
    for field in ("statement", "paper", "computed", "agrees", "note"):
        columns[field] = [getattr(claim, field) for _, claim in claims]
    _write_csv(folder / "claims.csv", columns)
    page = folder / "index.html"
    _write(page, render_page(sections, images, computing, drawing).encode())
    print(f"{page}: {computing:.1f} s computing, {drawing:.1f} s drawing")
    return Report(page, computing, drawing)


def _draw(exhibit: Exhibit) -> dict[str, bytes]:
    """The figure's files by name. Neither pyplot nor the user's own style has a part in them."""
    if exhibit.draw is None:
        return {}
    png, pdf = io.BytesIO(), io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=exhibit.size, layout="constrained")
        exhibit.draw(figure)
        figure.savefig(png, format="png")
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"Title": exhibit.title, "CreationDate": None})
    return {f"{exhibit.name}.png": png.getvalue(), f"{exhibit.name}.pdf": pdf.getvalue()}


def _write_csv(path: Path, columns: Columns) -> None:
    text = io.StringIO()
    rows = zip(*(np.asarray(values).tolist() for values in columns.values()), strict=True)
    csv.writer(text, lineterminator="\n").writerows([list(columns), *rows])
    _write(path, text.getvalue().encode())


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
