"""Imports point one way, in Python and in C++."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each may use those before it.
PYTHON = """_cpu _core _base _runtime _problem _files _plots plotting _engines _search _models
    numerov datasets cosine dft molecules _loading __init__ reproduce cli __main__""".split()  # noqa: SIM905
CPP = ["base", "linalg", "kernels", "gram", "solve", "tasks", "physics", "bindings"]


def test_python():
    for path in (ROOT / "python/krrfast").rglob("*.py"):
        parts = path.relative_to(ROOT / "python").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                for name in module.split(".")[1:2] or [alias.name for alias in node.names]:
                    used = PYTHON.index(name if name in PYTHON else "__init__")
                    assert used <= PYTHON.index(parts[1]), (path, name)


def test_cpp():
    for path in (ROOT / "cpp").rglob("*.?pp"):
        own = CPP.index(path.relative_to(ROOT / "cpp").parts[0])
        for folder in re.findall(r'#include "(\w+)/', path.read_text("utf-8")):
            assert CPP.index(folder) <= own, (path, folder)
