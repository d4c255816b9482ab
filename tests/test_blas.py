"""The core's use of SciPy's BLAS, and the limits on its threads."""

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose
from oracle import smooth_problem
from scipy.linalg import cython_blas
from threadpoolctl import ThreadpoolController, threadpool_limits

import krrfast as kf
from krrfast import _core
from krrfast._runtime import blas
from krrfast._runtime.threads import blas_team
from krrfast.cli import main


def test_overlapping_limits_all_hold_and_are_undone():
    blas.attach_blas()
    shared = blas._libraries()[0]
    if not shared or any(getattr(one, "threading_layer", "") == "disabled" for one in shared):
        pytest.skip("no BLAS with one pool of threads is loaded")

    def counts():
        return {library.get_num_threads() for library in shared}

    first, second = blas_team(3), blas_team(2)
    with threadpool_limits(4, "blas"), ThreadPoolExecutor(1) as other:
        first.__enter__()
        assert counts() == {3}
        other.submit(second.__enter__).result()
        assert counts() == {2}
        first.__exit__(None, None, None)
        assert counts() == {2}
        other.submit(second.__exit__, None, None, None).result()
        assert counts() == {4}


@pytest.fixture
def reattach(monkeypatch):
    def forget():
        blas._libraries.cache_clear()
        blas.attach_blas.cache_clear()

    forget()
    yield
    monkeypatch.undo()
    forget()
    blas.attach_blas()


@pytest.mark.parametrize(
    ("api", "get", "set_"),
    [
        ("mkl", "MKL_Get_Max_Threads", "MKL_Set_Num_Threads_Local"),
        ("openblas", "omp_get_max_threads", "omp_set_num_threads"),
    ],
)
def test_a_limit_for_each_thread_reaches_the_cores_threads(
    rng, monkeypatch, reattach, api, get, set_
):
    counts, limited = {}, set()

    def set_count(count):
        counts[threading.get_ident()] = count
        if count == 1:
            limited.add(threading.get_ident())

    functions = {
        get: ctypes.CFUNCTYPE(ctypes.c_int)(lambda: counts.get(threading.get_ident(), 4)),
        set_: ctypes.CFUNCTYPE(None, ctypes.c_int)(set_count),
    }
    library = SimpleNamespace(
        internal_api=api, threading_layer="openmp", dynlib=SimpleNamespace(**functions)
    )
    selected = SimpleNamespace(lib_controllers=[library])
    with threadpool_limits(1, "blas"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(ThreadpoolController, "select", lambda *args, **kwargs: selected)
        if not blas.attach_blas():
            pytest.skip("the core cannot call this BLAS")
        kf.KernelRidge(backend="blas", threads=3).fit(*smooth_problem(rng, 1500, 12))
    assert limited > {threading.get_ident()}
    assert set(counts.values()) == {4}


def test_a_blas_with_64_bit_integers_is_left_alone(rng, monkeypatch, reattach):
    X, y = smooth_problem(rng, 300, 8)
    expected = kf.KernelRidge().fit(X, y).predict(X)
    blas.attach_blas.cache_clear()
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    signature = b"void (char *, char *, int64_t *, int64_t *, int64_t *, double *)"
    capsule = make(("PyCapsule_New", ctypes.pythonapi))(1, signature, None)
    monkeypatch.setitem(cython_blas.__pyx_capi__, "dgemm", capsule)
    monkeypatch.delattr(_core, "attach_blas")
    assert_allclose(kf.KernelRidge(backend="blas").fit(X, y).predict(X), expected, atol=1e-8)
    assert not main(["info"])
