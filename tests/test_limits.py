"""Planning within the real limits on memory, and flagging what does not fit."""

import io
import os
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import smooth_problem

import krrfast as kf
from krrfast._engines import array_sweep
from krrfast._engines.array_solver import solve
from krrfast._runtime import cgroups, threads
from krrfast._runtime.memory import USABLE, memory_budget

GIB = 2**30
V1, V2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
JOB = {"proc/self/cgroup": "0::/job/step", V2 + "job/step/memory.max": "max"}


def group(folder, limit, usage, name="max", **stat):
    v1 = name == "limit_in_bytes"
    return {
        f"{folder}/memory.{name}": limit * GIB,
        f"{folder}/memory.{'usage_in_bytes' if v1 else 'current'}": usage * GIB,
        f"{folder}/memory.stat": "".join(f"{key} {size * GIB}\n" for key, size in stat.items()),
    }


CGROUPS = {
    "neighbours": (JOB | group(V2 + "job", 8, 7, anon=7), 1),
    "high": (JOB | group(V2 + "job/step", 3, 1, "high") | group(V2 + "job", 8, 1), 2),
    "cache": (JOB | group(V2 + "job", 8, 8, active_file=4, inactive_file=2), 6),
    "shared memory": (JOB | group(V2 + "job", 8, 7, file=7, shmem=6, inactive_file=1), 2),
    "over the limit": (JOB | group(V2 + "job", 2, 3, "high"), 0),
    "no limit": (JOB, 64),
    "no groups": ({}, 64),
    "a container": ({"proc/self/cgroup": "0::/"} | group(V2, 4, 1), 3),
    "version 1": (
        {"proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/id\n0::/"}
        | group(V1, 8, 7, "limit_in_bytes", total_inactive_file=2),
        3,
    ),
    "a hidden parent": (
        {"proc/self/cgroup": "4:memory:/"}
        | group(V1, 2**33, 1, "limit_in_bytes", hierarchical_memory_limit=5),
        4,
    ),
    "mounted elsewhere": (
        {
            "proc/self/cgroup": "4:cpu,memory:/slurm/job",
            "proc/self/mountinfo": "40 36 0:36 /slurm /cg rw - cgroup cgroup rw,cpu,memory",
        }
        | group("cg/job", 4, 2, "limit_in_bytes"),
        2,
    ),
}


@pytest.mark.parametrize(("files", "free"), CGROUPS.values(), ids=CGROUPS)
def test_the_budget_is_the_limit_less_what_cannot_be_reclaimed(tmp_path, monkeypatch, files, free):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GIB))
    assert memory_budget(GIB) == USABLE * free * GIB


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="needs Linux's limits"
)
@pytest.mark.parametrize(
    ("limit", "used"),
    [("RLIMIT_AS", "vms"), pytest.param("RLIMIT_DATA", "data", marks=pytest.mark.slow)],
)
def test_a_fit_under_a_ulimit_goes_on_without_the_matrix(run_python, limit, used):
    code = f"""
import resource, numpy as np, psutil, krrfast as kf, oracle
X, y = oracle.smooth_problem(np.random.default_rng(0), 6000, 10)
model = kf.KernelRidge(lam=0.01, threads=2)
limit = psutil.Process().memory_info().{used} + 250_000_000
resource.setrlimit(resource.{limit}, (limit, limit))
model.fit(X, y)
print(model.method_, np.abs(model.predict(X) + 0.01 * model.dual_coef_ - y).max() / y.std())"""
    method, residual = run_python(code).split()
    assert method == "iterative"
    assert float(residual) < 1e-3


def test_threads_leave_the_address_space_to_the_matrix(monkeypatch):
    monkeypatch.setattr(threads, "address_limit", lambda: 3 * GIB)
    assert (threads.thread_count(4), threads.thread_count(128)) == (4, 11)


def allow(monkeypatch, matrices, n):
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", str(matrices * 8 * n * n / GIB))


def test_cells_that_need_a_larger_matrix_are_flagged_and_not_kept(rng, monkeypatch, tmp_path):
    X, y = smooth_problem(rng, 600, 3)
    call = (X, y, [1.5], [1e-18, 1e-2])
    whole = kf.sweep(*call)
    assert whole.extended.tolist() == [[True, False]]
    allow(monkeypatch, 1.7, 600)
    with pytest.warns(kf.SelectionWarning, match="lack of memory.*needs"):
        scan = kf.sweep(*call, checkpoint=tmp_path / "work")
    assert scan.reliable.tolist() == [[False, True]]
    assert_allclose(scan.error[0, 1], whole.error[0, 1], rtol=1e-6)
    with pytest.raises(MemoryError, match="needs"):
        kf.sweep(X, y, [1.5], [1e-18])
    monkeypatch.delenv("KRRFAST_MEMORY_GIB")
    assert_allclose(kf.sweep(*call, checkpoint=tmp_path / "work").error, whole.error, rtol=1e-6)


def test_the_numpy_back_end_keeps_what_fits(rng, monkeypatch, tmp_path):
    X, y = smooth_problem(rng, 300, 6, noise=0.01)
    options = {"backend": "numpy", "checkpoint": tmp_path / "work"}
    allow(monkeypatch, 2, 300)
    with pytest.raises(MemoryError, match="backend='numpy' on 300 points needs"):
        kf.sweep(X, y, [2], [0.1], **options)
    monkeypatch.delenv("KRRFAST_MEMORY_GIB")
    assert kf.sweep(X, y, [2], [0.1], **options).reliable.all()

    def refuse_one(space, distances, labels, weights, sigma, *args, **kwargs):
        if sigma == 3:
            raise MemoryError
        return solve(space, distances, labels, weights, sigma, *args, **kwargs)

    monkeypatch.setattr(array_sweep, "solve", refuse_one)
    with pytest.warns(kf.SelectionWarning, match="lack of memory"):
        scan = kf.sweep(X, y, [2, 3, 4], [0.1], backend="numpy")
    assert scan.reliable.ravel().tolist() == [True, False, True]


def test_a_rank_with_very_many_test_points(rng):
    X, y = smooth_problem(rng, 201_000, 6, noise=0.01)
    scan = kf.sweep(X[:1000], y[:1000], [2], [1e-2], rank=200, test=(X[1000:], y[1000:]))
    model = kf.KernelRidge(sigma=2, lam=1e-2, rank=200).fit(X[:1000], y[:1000])
    assert scan.best.error == pytest.approx(np.mean((model.predict(X[1000:]) - y[1000:]) ** 2))


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    "shape", [(10**12,), (10**30,), (2**32, 2**32), (0, 10**30), (-1, -(10**12))]
)
def test_a_file_that_claims_a_huge_array(rng, tmp_path, shape, compression):
    X, y = smooth_problem(rng, 20)
    model = kf.KernelRidge().fit(X, y)
    model.save(tmp_path / "model")

    def copy(changes):
        with (
            zipfile.ZipFile(tmp_path / "model") as source,
            zipfile.ZipFile(tmp_path / "copy", "w", compression) as target,
        ):
            for name in source.namelist():
                target.writestr(name, changes.get(name) or source.read(name))
                if name in changes:
                    target.getinfo(name).file_size = 2**60
        return kf.load(tmp_path / "copy")

    assert_array_equal(copy({}).predict(X), model.predict(X))
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    with pytest.raises(ValueError, match="truncated or damaged"):
        copy({"0.npy": header.getvalue() + bytes(64)})
