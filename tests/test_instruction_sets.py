"""Runs the tests of the vector code again, on the builds that are not the default here."""

from pathlib import Path

import pytest

from krrfast import _core, _cpu

# By the number of threads and the file: words in the names of its tests that add nothing about a
# build, as they are about the Python side, an oracle, or code that the remaining ones check.
SUITES = {
    "1": {
        "gradients": "refuses failure_names",
        "large": "one_huge_label refused converge",
        "shortcuts": "asked_for near_copies iterates_too",
        "force_kernel": "",
        "cosine": "closed_form any_cell plateau limit cusp best_ large_lam bad_input",
        "dft": "targets longer_box given_parameter density_map bad_input",
    },
    "2": {
        "kernels": "",
        "distances": "",
        "solve_ridge": "",
        "accuracy": "random_problems refitted_model",
        "numerov": "any_potential",
        "sweep": "every_option ways conversions progress",
        "estimators": "conventions",
        "leave_out": "by_default with_a_test_set executor",
    },
}
# From files that are mostly about other things.
SINGLE = {
    "1": ["ground_state.py::test_unseen_potentials_of_the_family_converge[1-derivatives]"],
    "2": [
        "sets.py::test_the_kernel_matrix_is_the_sum_over_members_of_one_kind",
        "sets.py::test_the_promise_holds_where_float64_fails",
        "tuning.py::test_the_loss_and_its_gradient",
        "twins.py::test_copies_are_found_in_any_units_and_order",
    ],
}


@pytest.mark.parametrize("isa", [isa for isa in _cpu.isas if isa != _core.isa])
@pytest.mark.parametrize("threads", SUITES)
def test_the_other_instruction_sets(run_python, isa, threads):
    names = [*(f"{name}.py" for name in SUITES[threads]), *SINGLE[threads]]
    tests = [f"{Path(__file__).parent / 'test_'}{name}" for name in names]
    skipped = [
        f"(test_{name}.py and {word})"
        for name, words in SUITES[threads].items()
        for word in words.split()
    ]
    chosen = f"not ({' or '.join(['numpy', 'blas', *skipped])})"
    code = f"""
import pytest, krrfast._core
assert krrfast._core.isa == {isa!r}
sys.exit(pytest.main([*{tests!r}, "-qx", "-p", "no:cacheprovider", "-k", {chosen!r}]))"""
    assert " passed" in run_python(code, timeout=3000, KRRFAST_ISA=isa, OMP_NUM_THREADS=threads)
