"""Being a good guest: imports, threads, forks, signals, memory and floating-point state."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import smooth_problem
from threadpoolctl import threadpool_info, threadpool_limits

import krrfast as kf
from krrfast._runtime.threads import thread_count

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def test_importing_is_light_and_leaves_subnormals_alone(run_python):
    code = """
import krrfast as kf, numpy as np
print(list({"sklearn", "matplotlib", "scipy", "pandas", "mpmath"} & set(sys.modules)))
print(sys.float_info.min / 2 > 0)
kf.KernelRidge(sigma=0.01).fit(np.arange(600.0)[:, None] / 600, np.ones(600))
print(sys.float_info.min / 2 > 0)"""
    assert run_python(code).split() == ["[]", "True", "True"]


@posix_only
def test_fitting_in_a_pool_forked_after_a_fit(run_python):
    code = """
import multiprocessing, numpy as np, krrfast as kf, oracle
X, y = oracle.smooth_problem(np.random.default_rng(0), 600, 9)
def fit(_):
    return kf.KernelRidge(threads=2).fit(X, y).predict(X[:1])[0]
first = fit(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit, range(4)) == [first] * 4)"""
    assert run_python(code, timeout=120).strip() == "True"


@posix_only
@pytest.mark.parametrize(
    ("setup", "call"),
    [
        ("", "kf.sweep(X, y, np.arange(1, 300), np.logspace(-20, 0, 20))"),
        (
            "model = kf.KernelRidge(sigma=100, lam=1e-20).fit(X[:2000], y[:2000])",
            "model.predict(np.zeros((30_000_000, 9)))",
        ),
    ],
    ids=["sweep", "predict"],
)
def test_ctrl_c_stops_long_work_and_the_next_call_works(run_python, setup, call):
    # Without the interrupt either call would take far longer than the time limit.
    code = f"""
import os, signal, threading, numpy as np, krrfast as kf, oracle
X, y = oracle.smooth_problem(np.random.default_rng(0), 4000, 9)
{setup}
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {call}
except KeyboardInterrupt:
    print("stopped", kf.sweep(X[:300], y[:300], [2], [1e-3]).reliable.all())"""
    assert run_python(code, timeout=60).split() == ["stopped", "True"]


@pytest.mark.parametrize("backend", ["native", "numpy"])
def test_concurrent_callers_agree_and_restore_the_blas(rng, backend):
    X, y = smooth_problem(rng, 400, 8)

    def call(_):
        return kf.sweep(X, y, [2, 3], np.logspace(-6, 0, 9), backend=backend, threads=1).error

    expected = call(0)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        np.testing.assert_allclose(list(pool.map(call, range(8))), [expected] * 8, rtol=1e-8)
        assert threadpool_info() == before


def test_many_threads_give_the_same_bits(rng):
    X, y = smooth_problem(rng, 1100, 2, noise=0.01)
    for cv in ("loo", 3):
        few, many = (
            kf.sweep(X, y, [0.1, 1], np.logspace(-6, 0, 9), cv=cv, threads=t) for t in (1, 13)
        )
        assert_array_equal(few.error, many.error)


def test_the_default_thread_count_follows_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(), thread_count(5)) == (1, 5)


def test_joblib_workers_are_not_oversubscribed(run_python):
    code = """
import os
os.environ.pop("OMP_NUM_THREADS", None)
import joblib
from krrfast._runtime.threads import thread_count
assert thread_count() == joblib.cpu_count()
print(*joblib.Parallel(max(joblib.cpu_count(), 2))([joblib.delayed(thread_count)()]))"""
    assert run_python(code).strip() == "1"


@pytest.mark.parametrize(
    ("work", "ending", "status"),
    [
        ("kf.KernelRidge(sigma=3, backend='blas').fit(X, y)", "", 0),
        ("kf.KernelRidge(sigma=3).fit(X[:20], y[:20])", "", 0),
        pytest.param(
            "kf.KernelRidge(sigma=100, lam=1e-20).fit(X, y)",
            "raise KeyboardInterrupt",
            -2,
            marks=posix_only,
        ),
    ],
    ids=["the BLAS", "short calls", "Ctrl-C"],
)
def test_exit_while_a_daemon_thread_is_in_the_core(work, ending, status):
    code = f"""
import sys, threading, time, types, numpy as np, krrfast as kf
X = np.random.default_rng(0).normal(size=(1500, 9))
y, started = X[:, 0], threading.Event()
kf.KernelRidge(sigma=3, backend="blas").fit(X[:50], y[:50])
class SlowToGo:  # It gives the thread time to ask for the GIL of a closing interpreter.
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
sys.modules["slow"] = types.ModuleType("slow")
sys.modules["slow"].thing = SlowToGo()
def work():
    started.set()
    while True:
        {work}
threading.Thread(target=work, daemon=True).start()
started.wait()
time.sleep(0.05)
{ending}"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert done.returncode == status, done.stderr.decode()


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="reads Linux's peak memory"
)
@pytest.mark.parametrize(
    ("n", "call", "limit"),
    [
        (3000, "kf.KernelRidge(sigma=3).fit(X, y)", 1.15 * 8 * 3000**2),
        (2000, "kf.sweep(X, y, [2, 3], np.logspace(-6, 0, 20))", 4 * 8 * 2000**2),
        (2000, "kf.sweep(X, y, [2, 3], np.logspace(-6, 0, 20), cv=3)", 4 * 8 * 2000**2),
        (300, "model.predict(Z)", 8e6 + 4e6),
        (5000, "model.predict(Z[:50_000])", 4e5 + 4e6),
    ],
)
def test_peak_memory(run_python, n, call, limit):
    code = f"""
import numpy as np, krrfast as kf, oracle
X, y = oracle.smooth_problem(np.random.default_rng(0), {n}, 12)
Z = np.ones((1_000_000, 12))
model = kf.KernelRidge(sigma=3).fit(X, y)
model.predict(X)
def kibibytes(field):
    return int(open("/proc/self/status").read().split(field)[1].split()[0])
open("/proc/self/clear_refs", "w").write("5")
before = kibibytes("VmRSS:")
{call}
print(1024 * (kibibytes("VmHWM:") - before))"""
    assert int(run_python(code, OMP_NUM_THREADS="2")) < limit
