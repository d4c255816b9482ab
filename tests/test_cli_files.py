"""The command line's readers: each spelling of a table gives the same numbers or a clear error."""

import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from krrfast.cli import _text
from krrfast.cli._columns import Roles
from krrfast.cli._data import read_training
from krrfast.cli._sources import TextOptions

VALUES = np.random.default_rng(0).normal(size=(300, 3)) * [1, 1e3, 1e-7]


def body(delimiter=",", spell=repr, values=VALUES):
    return "".join(delimiter.join(map(spell, row)) + "\n" for row in values.tolist())


def savetxt(**options):
    text = io.StringIO()
    np.savetxt(text, VALUES, **options)
    return text.getvalue()


def comma(value):
    return repr(value).replace(".", ",")


def numbered(start, delimiter):
    lines = enumerate(body(delimiter).splitlines(keepends=True), start)
    return "".join(f"{k}{delimiter}{line}" for k, line in lines)


@pytest.fixture
def read(tmp_path):
    def read(content, target="E", options=None, name="data.txt", **roles):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_training(str(path), Roles([target], **roles), TextOptions(**options or {}))

    return read


CLEAN = "a,b,E\n" + body()
SPELLINGS = {
    "csv": CLEAN,
    "tsv": "a\tb\tE\n" + body("\t"),
    "semicolons": "a;b;E\n" + body(";"),
    "decimal commas": "a;b;E\n" + body(";", comma),
    "decimal commas and tabs": "a\tb\tE\n" + body("\t", comma),
    "decimal commas and spaces": "a b E\n" + body("  ", comma),
    "quoted decimal commas": "a,b,E\n" + body(",", lambda v: f'"{comma(v)}"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "quotes": '"a","b","E"\n' + body(",", lambda v: f'"{v!r}"'),
    "padding": "a , b , E \n" + body(", "),
    "commas and tabs": "a,\tb,\tE\n" + body(",\t"),
    "spaces and tabs": "a b\tE\n" + body(" ").replace(" ", "\t").replace("\t-", " -"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Run 12, of 3 May\n\n" + CLEAN,
    "title in a cell": "Energies,,\n" + CLEAN,
    "title as wide as the table": "my first run\na b E\n" + body(" "),
    "title with numbers": "Run 12 results\na b E\n" + body(" "),
    "count above the header": "300\na b E\n" + body(" "),
    "details": "sep=;\nDate;2024-01-02\nRows;300\na;b;E\n" + body(";"),
    "comments": "# made, by, us\n" * 500 + "a,b,E\n# in, atomic, units\n" + body(),
    "units": "a,b,E\nbohr,1/cm,eV\n" + body(),
    "group names": "in,in,out\n" + CLEAN,
    "rule": "  a   b   E\n --- --- ---\n" + body("   "),
    "savetxt": savetxt(header="some more words\na b E"),
    "savetxt with commas": savetxt(header="a,b,E\nE in eV", delimiter=","),
    "savetxt with spaces in the header alone": savetxt(header="a b E", delimiter=","),
    "savetxt with commas in the header alone": savetxt(header="a, b, E"),
    "label before the names": "# Columns: a b E\n" + body(" "),
    "sign over row numbers": "# a b E\n" + numbered(1, " "),
    "sign in its own cell": "#\ta\tb\tE\n" + body("\t"),
    "fortran": " ! a b E\n" + body("", lambda v: f"{v:26.17E}".replace("E", "D")),
    "typographic minus": CLEAN.replace("-", "−"),
    "letter case": "A,B,e\n" + body(),
    "pandas index": ",a,b,E\n" + numbered(0, ","),
    "named index": "Index,a,b,E\n" + numbered(1, ","),
    "R row names": '"a" "b" "E"\n' + numbered(1, " "),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_bits(read, spelling):
    data = read(SPELLINGS[spelling])
    assert [name.lower() for name in data.features] == ["a", "b"]
    np.testing.assert_array_equal(np.c_[data.x, data.y], VALUES)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.tuples(*[st.floats(-1e100, 1e100)] * 2), min_size=1, max_size=8),
    st.sampled_from([(",", "."), ("\t", "."), (" ", "."), (";", "."), (";", ",")]),
    st.sampled_from("eEdD"),
)
def test_any_floats_come_back_exactly(read, rows, marks, letter):
    delimiter, mark = marks
    text = body(
        delimiter, lambda v: repr(v).replace(".", mark).replace("e", letter), np.array(rows)
    )
    data = read(f"x{delimiter}E\n{text}", features=["x"])
    np.testing.assert_array_equal(np.c_[data.x, data.y], rows)


@pytest.mark.parametrize("target", ["3", "-1", "column 3"])
def test_columns_without_a_header_count_from_one(read, target):
    data = read(savetxt(), target)
    assert not data.named
    np.testing.assert_array_equal(np.c_[data.x, data.y], VALUES)


def test_fortran_drops_the_letter_of_a_long_exponent(read):
    data = read("x E\n 0.15D+01 0.25-101\n 0.35d0 -0.45+100\n")
    assert data.x.ravel().tolist() == [1.5, 0.35]
    assert data.y.tolist() == [0.25e-101, -0.45e100]


def test_names_may_hold_spaces_separators_and_numbers(read):
    assert read("x (bohr)  y (bohr)  E\n" + body(" ")).features == ["x (bohr)", "y (bohr)"]
    assert read('"a, b",c,"E, eV"\n' + body(), "e, ev").features == ["a, b", "c"]
    assert read("400.5,410,E\n" + body()).features == ["400.5", "410"]
    assert read(",0,1,2\n" + numbered(0, ","), "2").features == ["0", "1"]
    assert read("e,b,E\n" + body()).features == ["e", "b"]


def test_features_by_list_and_range(read):
    text = "a,b,c,d,E\n" + "0.1,0.2,0.3,0.4,0.5\n" * 3
    assert read(text, features=["d,A", "2"]).features == ["d", "a", "b"]
    assert read(text, features=["b:d"], ignore=["c"]).x.tolist() == [[0.2, 0.4]] * 3


BAD = {
    "a,b,E\n1.5,2,3\n\n4,,6\n": r"row 2 \(line 4\), column 'b': '' is a missing",
    "a,b,E\n1.5,2,\n4,5,6\n": r"row 1 \(line 2\), column 'E': '' is a missing",
    "a,b,E\nnan,nan,nan\n4,5,6\n": r"row 1 \(line 2\), column 'a'",
    "a,b,E\n1.5,2,3\n#N/A,5,6\n7,8,9\n": r"row 2 \(line 3\), column 'a': '#N/A'",
    "a b E\n1.5 2 3\n4 ***** 6\n": r"row 2 \(line 3\), column 'b'",
    "a,b,E\n1.5,2,3\n4,1e400,6\n": r"row 2 \(line 3\), column 'b'",
    "a,b,E\nwater,2,3\nice,5,6\n": r"row 1 \(line 2\), column 'a': 'water' is not a number",
    "a,b,E\n1.5 eV,2,3\n4,5,6\n7,8,9\n": r"row 1 \(line 2\), column 'a'",
    "a,b,E\n1.5,2,3\n4,1_000,6\n": r"row 2 \(line 3\), column 'b'",
    "a b E\n1.5 2\n4 5 6\n7 8 9\n": r"row 1 \(line 2\) .* ends before column 'E'",
    "a,b,E\n1.5,2,3\n4,5,6,0\n7,8,9\n1,1,1\n": r"row 2 \(line 3\) .* after column 'E'",
    "a,b,E\n1,5,2,5,3,5\n4,5,5,5,6,5\n": r"row 1 \(line 2\) should have 3 cells, but has 6",
    "a;b;E\n1,5;2;3\n4;1.234;6\n": r"row 2 \(line 3\), column 'b': '1.234' has '.'",
    "a;b;E\n1,5;2;3\n4;1.234,5;6\n": "thousands separators",
    "a\tb\tE\n1,234\t2\t3\n4\t5,678\t6\n": r"row 1 \(line 2\), column 'a'.*--decimal-comma",
    "# a b E\n# E in eV\n1.5 2 3\n": "line 1 or line 2 may be the header",
    "# E data\n1.5 2 3\n": r"row 1 \(line 2\) should have 2 cells",
    "a,b,E\n": "no rows",
    "\n\n": "empty",
    "a,b,c\n1.5,2,3\n": "no column 'E': the columns are 'a', 'b', 'c'",
    "1.5,2,3\n": "no header was found",
    "E,b,E\n1.5,2,3\n": "names columns 1, 3",
    "a,a,E\n1.5,2,3\n": "several columns are named 'a'",
    "E\n1.5\n2.5\n": "no column is left",
    "step,b,E\n3,0.5,1\n1,0.2,2\n2,0.7,3\n": "column 'step' numbers the rows",
}


@pytest.mark.parametrize("text", BAD)
def test_a_fault_is_named(read, text):
    with pytest.raises(ValueError, match=BAD[text]):
        read(text)


@pytest.mark.parametrize("first", ["n/a,2.5,3.5", "about 1,2.5,3.5", "1.5,2.5"])
def test_a_damaged_first_row_is_neither_header_nor_title(read, first):
    with pytest.raises(ValueError, match=r"row 1 \(line 1\)"):
        read(f"{first}\n{body()}", "3")


@pytest.mark.parametrize("last", ["1;x;3", "1;2", "1;2;3;0", "1;2.5;3", "1;inf;3"])
def test_a_fault_far_down_is_found_on_its_line(read, monkeypatch, last):
    monkeypatch.setattr(_text, "BLOCK_CHARACTERS", 500)
    with pytest.raises(ValueError, match=r"row 301 \(line 303\)"):
        read(f"a;b;E\n{body(';', comma)}\n{last}\n")


def test_a_late_decimal_comma_is_read(read):
    data = read("a\tE\n" + "1\t2\n" * 1000 + "1,250\t2\n0,5\t2\n")
    assert data.x[-2:, 0].tolist() == [1.25, 0.5]


def test_options_settle_an_ambiguous_file(read):
    assert read("a\tE\n1,234\t2\n", options={"decimal_comma": True}).x.item() == 1.234
    counted = "0,1,2\n" + body()
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(counted, "-1")
    assert len(read(counted, "-1", {"header": True}).x) == 300
    assert len(read(counted, "-1", {"header": False}).x) == 301
    assert len(read("300 3\n" + body(" "), "3", {"skip_lines": 1}).x) == 300
    assert len(read("a\t\tb\tE\n" + body("\t\t"), options={"delimiter": "space"}).x) == 300


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    content = ("Å,b,E\n" + body()).encode(encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read(content)
    assert read(content, options={"encoding": encoding}).features == ["Å", "b"]


def test_whatever_is_left_out_is_reported(read, capsys):
    read("A title\nid,a,E\nx7,0.5,1\n#x8,0.6,2\nx9,0.7,3\n")
    title, label, comment = capsys.readouterr().err.splitlines()
    assert "line 1" in title
    assert "'id'" in label
    assert "line 4" in comment


def test_row_numbers_are_a_feature_only_on_request_or_alone(read, capsys):
    text = "j,a,b,E\n" + numbered(1, ",")
    assert read(text, features=["j", "a"]).features == ["j", "a"]
    assert read(text, ignore=["j"]).features == ["a", "b"]
    assert read("index,b,E\n" + body()).features == ["index", "b"]
    assert not capsys.readouterr().err
    assert read(text, ignore=["a:b"]).features == ["j"]
    assert "numbers the rows" in capsys.readouterr().err
    assert read("j,a,E\n1,0.5,1\n2,0.4,2\n7,0.3,3\n").features == ["j", "a"]
    assert "'j' rises like a row number" in capsys.readouterr().err


def test_groups_are_text_and_weights_are_checked(read):
    text = 'g,w,a,E\n"1d, x",1,0.1,1\n"1e, x",0,0.2,2\n"1d, x",2,0.3,3\n'
    data = read(text, groups="g", weight="w")
    assert data.groups.tolist() == ["1d, x", "1e, x", "1d, x"]
    assert data.weights.tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match="row 2, column 'w': the weight -1 is negative"):
        read(text.replace(",0,", ",-1,"), groups="g", weight="w")
    with pytest.raises(ValueError, match="row 2, column 'g': the group is missing"):
        read(text.replace('"1e, x"', ""), groups="g", weight="w")


def test_a_large_file_needs_little_more_memory_than_its_numbers(read, tmp_path, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK_CHARACTERS", 2**14)
    (tmp_path / "data.txt").write_text("a,b,E\n" + body() * 150)
    tracemalloc.start()
    data = read(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(np.c_[data.x, data.y], np.tile(VALUES, (150, 1)))
    assert peak < 1.5 * 150 * VALUES.nbytes


def test_numpy_files(read, tmp_path, capsys):
    x, y = VALUES[:, :2], VALUES[:, 2]
    np.save(tmp_path / "plain.npy", np.asfortranarray(VALUES).astype(">f8"))
    np.save(tmp_path / "fields.npy", np.rec.fromarrays(VALUES.T, names="a,b,E"))
    np.savez(tmp_path / "columns.npz", a=x[:, 0], b=x[:, 1], E=y)
    np.savez_compressed(tmp_path / "matrix.npz", grid=np.ones(7), X=x, E=y)
    for name in ("plain.npy", "fields.npy", "columns.npz", "matrix.npz"):
        data = read(None, "3" if name == "plain.npy" else "e", name=name)
        np.testing.assert_array_equal(np.c_[data.x, data.y], VALUES)
    assert "'grid' (7,)" in capsys.readouterr().err


def test_faults_in_numpy_files(read, tmp_path):
    x, y = VALUES[:, :2], VALUES[:, 2]
    faults = {
        "row 6, column 'E': nan": {"X": x, "E": np.where(np.arange(300) == 5, np.nan, y)},
        "row 1, column 'a'.* not a real number": {"a": y * 1j, "E": y},
        "choose with --features": {"X": x, "Z": x, "E": y},
        "plain arrays": {"X": x.astype(object), "E": y},
        "needs a vector or a matrix": {"E": np.ones((2, 2, 2))},
    }
    for message, arrays in faults.items():
        np.savez(tmp_path / "data.npz", **arrays)
        with pytest.raises(ValueError, match=message):
            read(None, name="data.npz")
    np.save(tmp_path / "data.npy", VALUES)
    for name in ("data.npy", "data.npz"):
        for content in ((tmp_path / name).read_bytes()[:150], b"", b"a,b\n1,2\n"):
            with pytest.raises(ValueError, match="plain arrays"):
                read(content, name=name)
