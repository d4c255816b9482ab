"""What is shipped beside the code: stubs, the API reference, the citation and the extras."""

import ast
import re
import runpy
import sys
import tomllib
from pathlib import Path

import pytest

import krrfast as kf
from krrfast import _core, _cpu

ROOT = Path(__file__).parents[1]
PACKAGE = Path(kf.__file__).parent


def kind(annotation):
    """What a stub's type and pybind11's spelling of it have in common."""
    text = ast.unparse(annotation)
    for spelling, plain in (
        (r"(typing\.Annotated|numpy\.typing\.NDArray)\[[^\]]*numpy\.float64\]", "Floats"),
        (r"(typing\.Annotated|numpy\.typing\.NDArray)\[[^\]]*numpy\.int\d+\]", "Indices"),
        (r"typing\.SupportsFloat( \| typing\.SupportsIndex)?", "float"),
        (r"typing\.SupportsInt( \| typing\.SupportsIndex)?", "int"),
        (r"(typing\.Annotated|numpy\.typing\.NDArray)\[[^\]]*numpy\.bool\]", "NDArray[bool_]"),
        (r"(\w+\.)+", ""),
        (r"Annotated\[(Sequence\[\w+\]), 'FixedSize\(\d\)'\]", r"\1"),
        (r"Callable\[\[.*\], object\]", "Callable"),
        (r"\bbool_\b", "bool"),
    ):
        text = re.sub(spelling, plain, text)
    return text


def assert_same_signature(stub, function):
    """pybind11 has no signatures to inspect, but starts each docstring with one."""
    line = function.__doc__.splitlines()[0]
    (real,) = ast.parse(f"def f{line[line.index('(') :]}: ...").body
    declared, found = (
        [argument for argument in f.args.posonlyargs + f.args.args if argument.arg != "self"]
        for f in (stub, real)
    )
    assert [kind(a.annotation) for a in declared] == [kind(a.annotation) for a in found], stub.name
    # A binding that fills a Python container itself cannot say what is in it.
    returned = kind(stub.returns)
    assert kind(real.returns) in (returned, returned.partition("[")[0]), stub.name
    for a, b in zip(declared, found, strict=True):
        assert a in stub.args.posonlyargs or a.arg == b.arg, stub.name


def assert_matches(body, owner):
    declared = set()
    for node in body:
        if isinstance(node, ast.AnnAssign):
            declared.add(node.target.id)
            expected = ast.unparse(node.annotation).partition("[")[0]
            assert type(getattr(owner, node.target.id)).__name__ == expected
        elif isinstance(node, ast.ClassDef):
            declared.add(node.name)
            assert_matches(node.body, getattr(owner, node.name))
        elif isinstance(node, ast.FunctionDef):
            declared.add(node.name)
            member = getattr(owner, node.name)
            decorators = [ast.unparse(decorator) for decorator in node.decorator_list]
            assert isinstance(member, property) == ("property" in decorators), node.name
            if "property" not in decorators:
                assert_same_signature(node, member)
    assert declared - {"__init__"} == {name for name in vars(owner) if not name.startswith("_")}


@pytest.mark.parametrize(("stub", "module"), [("_core.pyi", _core), ("_cpu.pyi", _cpu)])
def test_the_stubs_describe_the_compiled_modules(stub, module):
    assert (PACKAGE / "py.typed").exists()
    assert_matches(ast.parse((PACKAGE / stub).read_bytes()).body, module)


def test_the_api_reference_is_current(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["api_reference.py", "--check"])
    try:
        runpy.run_path(str(ROOT / "tools" / "api_reference.py"), run_name="__main__")
    except SystemExit as stop:
        pytest.fail(str(stop))


def test_the_notices_of_what_is_compiled_in_are_shipped():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    files = (path for pattern in project["license-files"] for path in ROOT.glob(pattern))
    notices = {path.stem: path.read_text("utf-8") for path in files}
    assert "Mozilla Public License Version 2.0" in notices["Eigen"]
    assert "Wenzel Jakob" in notices["pybind11"]


def test_the_citation_names_this_version():
    assert f"\nversion: {kf.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.parametrize("module", ["pandas", "xarray"])
def test_a_missing_table_library_says_what_to_install(monkeypatch, module):
    scan = kf.sweep([0, 1, 2], [0, 1, 4], [2], [1e-3])
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=re.escape('pip install ".[tables]"')):
        getattr(scan, f"to_{module}")()
