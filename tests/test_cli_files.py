"""The command line's readers: each spelling of a table gives the same numbers or a clear error."""

import bz2
import gzip
import io
import lzma
import re
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from krrfast.cli import _text
from krrfast.cli._columns import Roles
from krrfast.cli._data import read_training
from krrfast.cli._sources import TextOptions

INPUTS = Path(__file__).parent / "data/inputs"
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


def noted(notes, delimiter=","):
    """The rows, of which some go on with a cell of ``notes``, by row."""
    lines = enumerate(body(delimiter).splitlines())
    return "".join(line + (delimiter + notes[k] if k in notes else "") + "\n" for k, line in lines)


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
    "cr below empty lines": ("# made by us\n\n" + CLEAN).replace("\n", "\r"),
    "crlf below empty lines": ("# made by us\n\n" + CLEAN).replace("\n", "\r\n"),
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
    "R row names of text": '"a";"b";"E";\n' + re.sub("(?m)^(.+)", r'"x";\1;', body(";")),
    "away from the corner": ",,,\n,Energies,,\n,a,b,E\n" + re.sub("(?m)^(?=.)", ",", body()),
    "an empty column": "a,,b,,E\n" + body(",,"),
    "remarks beside the table": "a,b,E,,\n" + noted({3: ",mean", 4: ",0.25"}),
    "a title on two lines": '"Run\n12",,\n' + CLEAN,
    "a quote in the title": 'The "first" run, 5" wide\n' + CLEAN,
    "units as dashes": "a,b,E\n-,-,-\n" + body(),
    "a sentence below the header": "# a b E\n# E in eV\n" + body(" "),
    "two files in one": "a,b,E\n" + body(values=VALUES[:9]) + "a,b,E\n" + body(values=VALUES[9:]),
    "a footer": CLEAN + "\nSource: run 12,,\nPrinted on 3 May\n",
    "a log": "units lj\nlattice fcc 0.8442\nthermo_style custom a b\n" * 20
    + ("a b E\n" + body(" ") + "Loop time of 0.1 on 1 procs\n")
    + "Pair | 0.1 | 0.1 | 0.0 | 81.2\nNlocal: 32 ave 32 max 32 min\n" * 20,
    "plumed": "#! FIELDS a b E\n#! SET min_a -pi\n" + body(" "),
    "grace": '# E\n@ xaxis label "a"\n@TYPE xy\n@ s1 legend "E"\n@ s0 legend "b"\n'
    + body(" ")
    + "&\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_bits(read, spelling):
    data = read(SPELLINGS[spelling])
    assert [name.lower() for name in data.features] == ["a", "b"]
    np.testing.assert_array_equal(np.c_[data.x, data.y], VALUES)


seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@seeded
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


@settings(seeded, max_examples=50)
@given(
    st.text("0123456789" * 2 + '..,-−+eEdD_x "', max_size=6)
    | st.sampled_from(["True", "nan", "inf", "1e999", "0.5-101", "9" * 19, "9" * 30, "１", "1\0"]),
    st.sampled_from([";", "\t", " ", ","]),
    st.sampled_from(["", "#", "x", None]),
)
def test_pandas_and_the_slow_reading_agree(read, cell, delimiter, start):
    rows = [["id", "a", "E"], *[[f"r{k}", f"{k}.5", "7"] for k in range(12)]]
    rows[6] = [f"{start}r", cell, "7"]
    rows = [row[start is None :] for row in rows]

    def outcome():
        try:
            return read("\n".join(map(delimiter.join, rows))).x.tolist()
        except ValueError as error:
            return str(error)

    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_text.TextTable, "_parse", lambda *_, **__: {})
        assert quick == outcome()


@settings(seeded, max_examples=12)
@given(
    st.dictionaries(
        st.integers(0, 299), st.text('ab 1,;\t"#\n', min_size=1, max_size=9), min_size=1
    ),
    st.sampled_from([",", ";", "\t"]),
)
def test_no_note_moves_a_row_or_its_line(read, notes, delimiter):
    quoted = {k: '"x{}"'.format(note.replace('"', '""')) for k, note in notes.items()}
    header = delimiter.join(["a", "b", "E", "note\n"])
    data = read(header + noted(dict.fromkeys(range(300), "") | quoted, delimiter), keep=["note"])
    np.testing.assert_array_equal(np.c_[data.x, data.y], VALUES)
    cells = [f"x{notes[k]}".rstrip() if k in notes else "" for k in range(300)]
    assert data.kept == [("note", cells)]
    spans = [1 + notes.get(k, "").count("\n") for k in range(299)]
    assert list(data.lines) == np.cumsum([2, *spans]).tolist()


@pytest.mark.parametrize(
    ("name", "ignore"),
    [
        ("multiline_note.csv", ["note"]),
        ("table.csv.gz", []),
        ("table.xlsx", []),
        ("r_rownames.tsv", []),
        ("units_dash.csv", ["name"]),
    ],
)
def test_one_table_as_several_programs_save_it(read, name, ignore):
    data = read(None, "energy", name=INPUTS / name, ignore=ignore)
    assert data.features == ["bond", "temperature"]
    np.testing.assert_array_equal(data.x, np.loadtxt(INPUTS / "pair_x.dat"))
    np.testing.assert_array_equal(data.y, np.loadtxt(INPUTS / "pair_y.dat"))


@pytest.mark.parametrize(
    ("name", "target", "feature", "rows", "first"),
    [
        ("three_terms.xvg", "Temperature", "1", 30, (0.25, 300.992198)),
        ("sparse_note.csv", "2", "1", 20, (0.1, 0)),
        ("empty_tail.csv", "y", "x", 14, (0, 0)),
        ("fields.dat", "free", "phi", 20, (-3, -0.989992)),
        ("thermo.log", "PotEng", "Temp", 14, (1, -6)),
    ],
)
def test_files_of_the_field(read, capsys, name, target, feature, rows, first):
    data = read(None, target, name=INPUTS / name, features=[feature])
    assert (len(data.y), data.x[0, 0], data.y[0]) == (rows, *first)
    assert ("skipped below the rows: line 18" in capsys.readouterr().err) == (name == "thermo.log")


def test_a_total_stops_the_reading_until_the_last_line_is_given(read):
    file = {"name": INPUTS / "total_row.csv", "ignore": ["name"]}
    with pytest.raises(ValueError, match=r"row 15 \(line 16\) looks like a total.*--last-line 15"):
        read(None, "energy", **file)
    assert len(read(None, "energy", {"last_line": 15}, **file).y) == 14
    assert len(read(None, "energy", {"last_line": 16}, **file).y) == 15
    with pytest.raises(ValueError, match=r"row 2 \(line 3\) looks like a total.*--last-line 5"):
        read("kind,a,E\npart,1.5,2\ntotal,1.5,2\npart,4,5\ntotal,4,5\n", ignore=["kind"])


@pytest.mark.parametrize("delimiter", [",", " "])
def test_rows_may_leave_out_a_note_at_their_end(read, delimiter):
    header = delimiter.join(["a", "b", "E", "note\n"])
    data = read(header + noted({0: "rerun", 1: "rerun"}, delimiter), "3", features=["1:2"])
    np.testing.assert_array_equal(np.c_[data.x, data.y], VALUES)


@pytest.mark.parametrize("note", ["run 1 of 3", "1 2 x", "2024-01-02 10:30", "a;b", "#1", '5" in'])
def test_text_in_a_comma_file_does_not_divide_it(read, note):
    data = read(f"a,note,E\n1,{note},2\n3,{note},4\n", features=["1"])
    assert (data.x.tolist(), data.y.tolist()) == ([[1], [3]], [2, 4])


def test_a_name_and_a_note_on_two_lines_among_decimal_commas(read):
    data = read('a;"E\n(eV)";note\r\n1,5;2,5;"one\ntwo"\r\n3,5;4;\r\n', "e (ev)", ignore=["note"])
    assert (data.x.tolist(), data.y.tolist(), data.lines) == ([[1.5], [3.5]], [2.5, 4], [3, 5])


def test_a_lone_comma_is_no_decimal_mark(read):
    assert read("a,E\n3,4\n", features=["1"]).x.item() == 3
    with pytest.raises(ValueError, match=r"row 3 \(line 3\) goes on after column 1"):
        _text.TextTable(io.StringIO("1\n2\n3,4\n"), [], TextOptions()).read([[0]], [])


def test_true_and_false_are_numbers(read):
    assert read("a,E\nTrue,1.5\nFALSE,2\nTRUE,3\n").x.ravel().tolist() == [1, 0, 1]


def test_a_wide_table(read):
    values = np.random.default_rng(1).integers(0, 99, (3, 3000)) / 4
    data = read(",".join(f"x{k}" for k in range(3000)) + "\n" + body(values=values), "x2999")
    np.testing.assert_array_equal(np.c_[data.x, data.y], values)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_files(read, suffix, module):
    content, name = module.compress(CLEAN.encode()), f"data.csv.{suffix}"
    np.testing.assert_array_equal(read(content, name=name).y, VALUES[:, 2])
    for damaged in (content[:-20], b"a,b,E\n1,2,3\n" * 9):
        with pytest.raises(ValueError, match=name):
            read(damaged, name=name)


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_workbooks(read):
    rows = [[0.1, 1e-300, 1234.5678901234], [-2, "0.25", 1 / 8], [7, 0, 3]]
    sheet = [[], ["Run\n12"], [None, "a", "b", "E"], [None, "Å", "-", "eV"]]
    sheet += [[None, *row] for row in rows] + [[], ["Source: our runs"]]
    data = read(workbook(About=[["E", "is the energy"]], Data=sheet), name="data.XLSX")
    np.testing.assert_array_equal(np.c_[data.x, data.y], np.array(rows, dtype=float))
    assert list(data.lines) == [5, 6, 7]

    both = workbook(Old=sheet, New=[["a", "E"], [1.5, 2], ["#DIV/0!", "#N/A"], [4, 5]])
    with pytest.raises(ValueError, match="the sheets 'Old', 'New' with --sheet"):
        read(both, name="data.xlsx")
    with pytest.raises(ValueError, match=r"row 2 \(line 3\), column 'a'.* missing"):
        read(both, options={"sheet": "new"}, name="data.xlsx")
    with pytest.raises(ValueError, match="cannot read this workbook"):
        read(both[:-99], name="data.xlsx")


def test_labels_in_a_second_file(tmp_path):
    def pair(features, labels, *targets):
        (tmp_path / "x").write_text(features)
        (tmp_path / "y").write_text(labels)
        return read_training(f"{tmp_path}/x", Roles(targets), TextOptions(), f"{tmp_path}/y")

    data = pair("id,a,E\np,0.5,0\nq,1.5,0\n", "ID,E\np,7\nq,8\n")
    assert (data.features, data.targets, data.y.tolist()) == (["a"], ["E"], [7, 8])
    assert pair("0.5\n1.5\n", "1.5 7\n2.5 8\n", "2").y.tolist() == [7, 8]
    for labels, message in {
        "id,E\nq,8\np,7\n": r"row 1 \(line 2\), column 'id' is 'p', but 'q' in",
        "7\n8\n9\n": "there are 2 rows, but .* has 3",
        "E,F\n7,1\n8,2\n": "choose among column 'E', 'F' with --target",
    }.items():
        with pytest.raises(ValueError, match=message):
            pair("id,a\np,0.5\nq,1.5\n", labels)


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
    "a b E\n1.5 2\n4 5 6\n7 8 9\n": r"row 1 \(line 2\) ends before column 'E'",
    "a,b,E\n1.5,2,3\n4,5,6,0\n7,8,9\n1,1,1\n": r"row 2 \(line 3\) goes on after column 'E'",
    "a,b,E\n1,5,2,5,3,5\n4,5,5,5,6,5\n": "line 1 may be the header.* the 6 cells of line 2",
    "a;b;E\n1,5;2;3\n4;1.234;6\n": r"row 2 \(line 3\), column 'b': '1.234' has '.'",
    "a;b;E\n1,5;2;3\n4;1.234,5;6\n": "thousands separators",
    "a\tb\tE\n1,234\t2\t3\n4\t5,678\t6\n": r"row 1 \(line 2\), column 'a'.*--decimal-comma",
    "# a b E\n# E a b\n1.5 2 3\n": "line 1 may be the header.* For line 2, skip 1",
    "# E data\n1.5 2 3\n": "line 1 may be the header.* the 3 cells of line 2",
    "# E versus time\n1.5 2 3\n": "line 1 may be the header.* does not plainly name",
    "# E = low\n1.5 2 3\n": "if so, pass --skip-lines 0 --header",
    "E,,\n1.5,2,3\n": "does not plainly name",
    "# E (eV) t (s)\n1.5 2 3 4\n": "no header was found",
    "T,E,p\ne,-,bar\n1.5,2,3\n": "line 1 may be the header.* For line 2",
    "name,b,E\nwater,1.5,2,3\n": "--header. It does not plainly name the 4 cells",
    "step,b,E\n1,1.5,2,3\n2,4,5,6\n": "line 1 may be the header",
    "E\n1,5\n2,5\n": "line 1 may be the header.* --decimal-comma",
    "a,E,b,c\n1.5,2,3\n4,5,6\n": "does not plainly name the 3 cells",
    "1 2 3\na b E\n1.5 2 3\n": "line 2 may be the header: if so, pass --skip-lines 1 --header",
    '@ s2 legend "E"\n1.5 2 3\n': "legends do not name one column each",
    "a b E\n1.5 2 3\nLoop time\na b E\n4 5 6\n": "line 3.* --last-line 2 and --skip-lines",
    "a b E\n1.5 2 3\n4 5 6\n7\n": r"row 3 \(line 4\).*--last-line 3",
    "a,b,E\n1.5,2,3\n4,5,6\n7 eV,8 K,9 s\n": r"row 3 \(line 4\), column 'a'",
    'a,E,id\n1.5,2,"\n4,5,"\n7,8,x\n': "a quote on line 2 runs on over what may be rows",
    "id,a,E\nx,1.5,2\n#2,4,5\ny,7,8\n": "line 3 may be a comment.*--no-comments",
    "id,a,E\n#1,1.5,2\n#2,4,5\n#3,7,8\n": "--no-comments",
    "id,a,E\nx,1.5,2\ny,4,5\nMean:,2.75,3.5\n": r"row 3 \(line 4\) looks like a total",
    "id,a,E\nTotal,5.5,7\nx,1.5,2\ny,4,5\n": r"row 1 \(line 2\) looks like a total",
    "a,E\n" + "1.5,2\n" * 5 + "7.5,10\n": r"row 6 \(line 7\) looks like a total.*--last-line 6",
    "name,a,kind,E,who\nx,1.5,y,2,z\n": "--ignore name kind who",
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


@pytest.mark.parametrize("first", ["n/a,2.5,3.5", "nan,nan,nan", "about 1,2.5,3.5", "1.5,2.5"])
def test_a_damaged_first_row_is_neither_header_nor_title(read, first):
    with pytest.raises(ValueError, match=r"row 1 \(line 1\)"):
        read(f"{first}\n{body()}", "3")


@pytest.mark.parametrize("last", ["1;x;3", "1;2", "1;2;3;0", "1;2.5;3", "1;inf;3"])
def test_a_fault_far_down_is_found_on_its_line(read, last):
    with pytest.raises(ValueError, match=r"row 301 \(line 303\)"):
        read(f"a;b;E\n{body(';', comma)}\n{last}\n")


def test_a_late_decimal_comma_is_read(read):
    data = read("a\tE\n" + "1\t2\n" * 1000 + "1,250\t2\n0,5\t2\n")
    assert data.x[-2:, 0].tolist() == [1.25, 0.5]


def test_options_settle_an_ambiguous_file(read):
    assert read("a\tE\n1,234\t2\n", options={"decimal_comma": True}).x.item() == 1.234
    counted = "0,1,2\n" + body()
    with pytest.raises(ValueError, match="If it is a row, pass --no-header"):
        read(counted, "-1")
    assert len(read(counted, "-1", {"header": True}).x) == 300
    assert len(read(counted, "-1", {"header": False}).x) == 301
    assert read("a b E\nx 1.5 2 3\n", options={"header": True}).y.item() == 3
    assert len(read("id,a,E\nx,1.5,2\n#2,4,5\n", options={"comments": False}).x) == 2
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
    with pytest.raises(ValueError, match=r"row 2 \(line 3\), column 'w': the weight -1 is neg"):
        read(text.replace(",0,", ",-1,"), groups="g", weight="w")
    with pytest.raises(ValueError, match=r"row 2 \(line 3\), column 'g': the group is missing"):
        read(text.replace('"1e, x"', ""), groups="g", weight="w")


def test_a_large_file_needs_little_more_memory_than_pandas_columns_and_its_rows(read, tmp_path):
    (tmp_path / "data.txt").write_text("a,b,E\n" + body() * 300)
    read(CLEAN, name="imports.txt")
    tracemalloc.start()
    data = read(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(np.c_[data.x, data.y], np.tile(VALUES, (300, 1)))
    assert peak < 2.5 * 300 * VALUES.nbytes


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
        "row 6, column 'E': 'nan'": {"X": x, "E": np.where(np.arange(300) == 5, np.nan, y)},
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
