import base64
import contextlib
import csv
import io
from html.parser import HTMLParser

import matplotlib as mpl
import numpy as np
import pytest
from numpy.testing import assert_allclose

import krrfast as kf
from krrfast import reproduce as package
from krrfast.reproduce import _box, _well, reproduce
from krrfast.reproduce._section import KCAL_PER_HARTREE, Claim, Exhibit, Section, number


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def run(tmp_path_factory, shared_dft_choices):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        report = reproduce(tmp_path_factory.mktemp("paper") / "new" / "folder")
    return report, printed.getvalue()


@pytest.fixture(scope="module")
def out(run):
    return run[0].page.parent


def numbers(out, name):
    return np.genfromtxt(out / f"{name}.csv", delimiter=",", names=True)


def rows(out, name):
    with (out / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_every_figure_of_the_paper_is_written_with_no_cell_flagged(out):
    figures = sorted(path.stem for path in out.glob("fig*.png"))
    assert [int(name[3:5]) for name in figures] == [1, 2, 3, 12, 17, 18, 19, 20]
    for name in (*figures, "cosine_map", "well_map", "box_map"):
        assert (out / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert np.all(numbers(out, name)["error"] > 0)


def test_both_times_are_reported(run):
    report, printed = run
    assert f"{report.computing:.1f} s computing, {report.drawing:.1f} s drawing" in printed


def test_the_page_holds_every_figure_and_claim_and_needs_no_other_file(out):
    page = Page(out / "index.html")
    embedded = [
        link.removeprefix("data:image/png;base64,") for link in page.links if link[0] != "#"
    ]
    images = {base64.b64decode(data, validate=True) for data in embedded}
    assert images == {path.read_bytes() for path in out.glob("*.png")}
    assert "script" not in page.tags
    assert all(claim["computed"] in page.text for claim in rows(out, "claims"))


def test_only_the_known_differences_are_reported(out):
    different = [claim["paper"] for claim in rows(out, "claims") if claim["agrees"] == "False"]
    assert different == ["by an order of magnitude", "exponent −0.8", "not drawn there"]


@pytest.mark.parametrize("name", ["fig02_cosine_sizes", "fig03_cosine_lams", "cosine_map"])
def test_rows_hold_the_error_of_their_own_cell(out, name):
    table = numbers(out, name)
    for row in table[:: len(table) // 7]:
        n = int(row["n_train"]) if "n_train" in table.dtype.names else 33
        assert_allclose(
            row["error"], float(kf.cosine.closed_form(n, row["sigma"], row["lam"])), 1e-5
        )


def test_the_well_has_the_papers_scales():
    well = _well.study()
    assert round(well.regions(33).sigma_s, 3) == 0.019
    assert round(np.log10(well.benchmark), 2) == 3.72


def test_the_papers_best_model_of_the_box(out):
    data = _box.training_set()
    scan = kf.sweep(data.X, data.y, 1.86, 3.2e-14, test=_box.test_set(), metric="mae")
    mae = KCAL_PER_HARTREE * scan.best.error
    assert mae == pytest.approx(0.12, abs=0.015)
    (claim,) = (claim for claim in rows(out, "claims") if claim["statement"].startswith("MAE at"))
    assert float(claim["computed"]) == pytest.approx(mae, rel=0.01)


def test_the_missing_stretch_of_figure_20_is_linear_ridge_regression(out):
    table = numbers(out, "fig20_box_lams")
    stretch = table[(table["lam"] == 3.2e-14) & (table["sigma"] > 10**5.5)]
    data, (z, labels) = _box.training_set(), _box.test_set()
    centre, mean = data.X.mean(axis=0), data.y.mean()
    u, s, vt = np.linalg.svd(data.X - centre, full_matrices=False)
    gains = s / np.add.outer(stretch["lam"] * stretch["sigma"] ** 2, s**2)
    predictions = mean + (gains * ((data.y - mean) @ u)) @ vt @ (z - centre).T
    assert len(stretch) > 20
    assert_allclose(stretch["error"], np.mean((predictions - labels) ** 2, axis=1), rtol=0.01)


@pytest.mark.parametrize("name", ["cosine_float64", "box_float64"])
def test_float64_is_right_for_narrow_kernels_and_wrong_for_wide_ones(out, name):
    table = numbers(out, name)
    departure = np.abs(table["float64"] / table["exact"] - 1)
    assert departure[table["sigma"] < 0.04].max() < 1e-5
    assert np.nanmedian(departure[table["sigma"] > 1e7]) > 0.1


@pytest.mark.parametrize("name", ["cosine_selection", "well_selection"])
def test_validation_comes_within_a_decade_of_the_optimum(out, name):
    table = rows(out, name)
    assert [row["method"] for row in table] == [
        "true optimum",
        "hold-out",
        "5-fold",
        "leave-one-out",
    ]
    assert all(1 <= float(row["ratio_to_optimum"]) < 10 for row in table)


def test_a_new_section_stays_text_and_ignores_the_users_style(tmp_path, monkeypatch):
    text = '<i>a & "b", {c}'
    figure = Exhibit("line", text, text, {"x": [1]}, lambda canvas: canvas.subplots().plot([0, 1]))
    table = Exhibit("table", text, text, {text: [text], "value": [2.5e-7]}, tabulated=True)
    section = Section(text, text, [Claim(text, text, text, False, text)], [figure, table])
    monkeypatch.setattr(package, "SECTIONS", [lambda: section])
    (tmp_path / "mine.txt").write_text("kept")
    page = Page(reproduce(tmp_path).page)
    assert "i" not in page.tags
    assert "0 of 1 claims" in page.text
    assert "2.5×10⁻⁷" in page.text
    assert rows(tmp_path, "table") == [{text: text, "value": "2.5e-07"}]

    first = (tmp_path / "line.png").read_bytes()
    with mpl.rc_context({"lines.linewidth": 9}):
        reproduce(str(tmp_path))
        assert mpl.rcParams["lines.linewidth"] == 9
    assert (tmp_path / "line.png").read_bytes() == first
    assert (tmp_path / "mine.txt").read_text() == "kept"


def test_bad_arguments_are_refused_before_any_work(tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(NotADirectoryError, match="not a folder"):
        reproduce(tmp_path / "file")
    with pytest.raises(ValueError, match="progress"):
        reproduce(tmp_path / "new", progress="yes")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_numbers_in_text():
    found = [number(value) for value in (0, 0.01914, -1.0, 3.2e-14, 1e-6, 9.996e-5, 5284.0)]
    assert found == ["0", "0.0191", "−1", "3.2×10⁻¹⁴", "10⁻⁶", "10⁻⁴", "5.28×10³"]


def test_learned_functionals_beat_the_textbook_ones_and_derivatives_beat_both(out):
    table = {
        (row["method"], row["quantity"]): np.array([float(row[f"N = {n}"]) for n in range(1, 5)])
        for row in rows(out, "functional_methods")
    }
    assert table["gradient-corrected", "T of the exact density"].min() > 100
    assert table["plain model", "self-consistent E"].max() < 1
    assert table["with derivatives", "self-consistent E"].max() < 0.01

    curves = numbers(out, "functional_derivative")
    assert np.abs(curves["plain"] - curves["exact"]).max() > 30
    assert np.abs(curves["plain_projected"] - curves["exact_projected"]).max() < 2
    assert np.abs(curves["with_derivatives"] - curves["exact"]).max() < 0.1
