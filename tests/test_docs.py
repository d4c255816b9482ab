"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QM7 = ROOT.parent / "shared/data/qm7"


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.usefixtures("shared_dft_choices")
@pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    names = {}
    for block in python_blocks(page):
        exec(compile(block, str(page), "exec"), names)
    plt.close("all")
    assert "kf" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([\w./-]+)(?:#([^)]+))?\)", page.read_text("utf-8")
    ):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.skipif(not QM7.exists(), reason="QM7 is not in ../shared/data")
def test_the_qm7_example_reproduces_the_known_error_and_improves_on_it():
    errors = runpy.run_path(str(ROOT / "examples/qm7.py"))["main"](QM7)
    assert errors["customary"] == pytest.approx(4.01, abs=0.005)
    assert errors["tuned"] < 3.95
