"""Runs the tests of the numerics again, on the builds that are not the default here."""

from pathlib import Path

import pytest

from krrfast import _core, _cpu

# By the number of threads: the files, and the tests in them that add nothing about a build.
SUITES = {
    "1": (
        "gradients large cosine dft",
        "numpy or blas or other_draws or each_plateau or one_huge_label or refused",
    ),
    "2": (
        "kernels solve_ridge accuracy numerov sweep estimators leave_out",
        "conventions or numpy or blas or random_problems or every_option or ways or by_default",
    ),
}


@pytest.mark.parametrize("isa", [isa for isa in _cpu.isas if isa != _core.isa])
@pytest.mark.parametrize("threads", SUITES)
def test_the_other_instruction_sets(run_python, isa, threads):
    names, skipped = SUITES[threads]
    files = [str(Path(__file__).with_name(f"test_{name}.py")) for name in names.split()]
    code = f"""
import pytest, krrfast._core
assert krrfast._core.isa == {isa!r}
sys.exit(pytest.main([*{files!r}, "-qx", "-p", "no:cacheprovider", "-k", "not ({skipped})"]))"""
    assert " passed" in run_python(code, timeout=3000, KRRFAST_ISA=isa, OMP_NUM_THREADS=threads)
