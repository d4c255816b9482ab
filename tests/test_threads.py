"""The shared pool: nested loops, thread counts, failures, forks, and results that do not vary."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import smooth_problem

import krrfast as kf
from krrfast import _core

PATIENCE = 60  # seconds after which threads that have not met never will
LAMS = np.logspace(-6, 0, 19)


def meet(threads, outer, at_once, inner):
    """Each inner item waits until all the threads hold one. Gives who took each."""
    together, taken = threading.Barrier(threads, timeout=PATIENCE), {}

    def body(i, j):
        taken[i, j] = threading.get_ident()
        together.wait()

    _core.nested_loops(threads, outer, at_once, inner, body)
    assert len(taken) == outer * inner
    return taken


@pytest.mark.parametrize(
    ("outer", "at_once", "inner"), [(1, 1, 6), (2, 2, 3), (3, 1, 6), (6, 6, 1)]
)
def test_idle_threads_help_inner_loops(outer, at_once, inner):
    assert len(set(meet(6, outer, at_once, inner).values())) >= 6


def test_a_call_obeys_its_limits_in_a_larger_pool():
    meet(8, 1, 1, 8)
    changed, inside, peaks = threading.Condition(), [], []

    def body(i, _):
        with changed:
            inside.append(i)
            peaks.append((len(inside), len(set(inside))))
            changed.wait(0.001)  # A thread too many would come in now.
            inside.remove(i)

    _core.nested_loops(3, 8, 2, 8, body)
    assert len(peaks) == 64
    assert (np.max(peaks, axis=0) <= [3, 2]).all()


def test_a_helpers_exception_reaches_the_caller_and_the_next_call_works():
    together, caller = threading.Barrier(4, timeout=PATIENCE), threading.get_ident()

    def body(*_):
        together.wait()
        if threading.get_ident() != caller:
            raise KeyError("from a helper")

    with pytest.raises(KeyError, match="from a helper"):
        _core.nested_loops(4, 2, 2, 2, body)
    meet(4, 2, 2, 2)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_callers_share_the_workers_and_a_fork_in_mid_call_gets_its_own(run_python):
    code = """
import os, signal, threading, warnings
from krrfast import _core

warnings.simplefilter("ignore", DeprecationWarning)
threads, helpers = os.cpu_count() + 2, set()
held, release = threading.Barrier(threads + 1), threading.Event()

def call(body):
    caller = threading.get_native_id()
    def item(*_):
        helpers.update({threading.get_native_id()} - {caller})
        body()
    _core.nested_loops(threads, 1, 1, threads, item)

other = threading.Thread(target=call, args=[lambda: (held.wait(), release.wait())])
other.start()
held.wait()
call(lambda: None)  # All the workers are taken, so it works alone.
if (child := os.fork()) == 0:
    signal.alarm(60)
    call(threading.Barrier(threads).wait)
    os._exit(0)
release.set()
other.join()
call(threading.Barrier(threads).wait)
print(os.waitpid(child, 0)[1], threads - len(helpers))"""
    assert run_python(code, timeout=120).split() == ["0", "1"]


JOBS = {
    "fit": lambda X, y, t: kf.KernelRidge(sigma=3, lam=1e-3, threads=t).fit(X, y).dual_coef_,
    "folds": lambda X, y, t: kf.sweep(X, y, [2, 3], LAMS, cv=3, threads=t).error,
    "loo": lambda X, y, t: kf.sweep(X, y, [3], LAMS, cv="loo", threads=t).error,
    "blas": lambda X, y, t: kf.sweep(X, y, [3], LAMS, cv=2, backend="blas", threads=t).error,
    "extended": lambda X, y, t: kf.sweep(X[:300], y[:300], [900], LAMS * 1e-12, threads=t).error,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_concurrent_callers_with_any_threads_get_the_same_bits(rng, job):
    X, y = smooth_problem(rng, 760, 12, noise=0.01)
    expected = job(X, y, 1)
    assert np.isfinite(expected).all()
    with ThreadPoolExecutor(3) as callers:
        for found in callers.map(lambda threads: job(X, y, threads), [3, 5, 16]):
            assert_array_equal(found, expected)


def loops_of(work):
    """For each parallel loop, how many items may run at once in it and in those around it."""
    path, found = (), set()
    for kind, _ in _core.record_trace(work):
        path = (*path, kind) if kind > 0 else path[:-1] if kind == -1 else path
        found.add(path)
    return found


def test_cholesky_and_the_band_look_ahead(rng):
    X, y = smooth_problem(rng, 1100, 12, noise=0.01)
    assert any(
        path[:1] == (2,) and path[1:] > (8,) for path in loops_of(lambda: JOBS["fit"](X, y, 16))
    )
    loops = loops_of(lambda: kf.sweep(X, y, [3], np.logspace(-6, 0, 48), test=(X, y), threads=6))
    assert {(2, 2), (2, 6)} <= loops  # a panel's rows, and the update beside them


def test_as_many_jobs_run_side_by_side_as_memory_allows(rng, monkeypatch):
    X, y = smooth_problem(rng, 700, 12, noise=0.01)

    def jobs_at_once():
        loops = loops_of(lambda: kf.sweep(X, y, np.linspace(2, 3, 7), LAMS, threads=16))
        return {path[0] for path in loops if path[1:2] == (2,) and len(path) > 2}  # look-ahead

    assert jobs_at_once() == {7}
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", "0.035")
    assert jobs_at_once() == {3}


def test_the_lambdas_of_one_band_are_factorised_and_solved_side_by_side(rng):
    X, y = smooth_problem(rng, 1100, 12, noise=0.01)
    sets = 32 // {"portable": 2, "avx2": 4, "avx512": 8}[_core.isa]

    def count(lams):
        events = _core.record_trace(lambda: kf.sweep(X, y, [3], lams, test=(X, y), threads=32))
        return sum(kind == sets for kind, _ in events)

    assert count(np.logspace(-3, 0, 32)) == count(np.logspace(-3, 0, 14)) + 2
