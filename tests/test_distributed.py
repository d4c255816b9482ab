"""Executors and checkpoints give the landscape of a plain local run."""

import multiprocessing
import os
import pickle
import signal
import sqlite3
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_array_equal, assert_equal
from oracle import smooth_problem
from sklearn.base import clone

import krrfast as kf
from krrfast._engines.engines import Engines
from krrfast._search import driver

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")

X, Y = smooth_problem(np.random.default_rng(0), 300)
GRIDS = (np.logspace(-0.5, 1, 12), [1e-20, 1e-8, 1e-2])


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )


@pytest.fixture(scope="module", params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "dask":
        with local_cluster(2) as cluster, Client(cluster) as client:
            yield client
    elif request.param == "threads":
        with ThreadPoolExecutor(2) as pool:
            yield pool
    else:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool


@pytest.mark.parametrize("options", [{"cv": 3}, {}, {"test": (X + 0.1, Y)}])
def test_a_sweep(executor, options):
    assert_equal(
        vars(kf.sweep(X, Y, *GRIDS, executor=executor, **options)),
        vars(kf.sweep(X, Y, *GRIDS, **options)),
    )


def test_a_learning_curve_and_a_tuned_model(executor, tmp_path):
    assert_array_equal(
        kf.learning_curve(X, Y, [20, 99], *GRIDS, executor=executor).best_errors,
        kf.learning_curve(X, Y, [20, 99], *GRIDS).best_errors,
    )
    model = clone(kf.KernelRidgeCV(executor=executor)).fit(X[:80], Y[:80])
    assert model.executor is executor
    model.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), kf.load(tmp_path / "model")):
        assert_array_equal(copy.predict(X), kf.KernelRidgeCV().fit(X[:80], Y[:80]).predict(X))


def test_large_work_is_split_by_fold(monkeypatch):
    whole = kf.sweep(X, Y, *GRIDS, cv=4)
    monkeypatch.setattr(driver, "LARGEST_UNIT", 1)
    np.testing.assert_allclose(kf.sweep(X, Y, *GRIDS, cv=4).error, whole.error, rtol=1e-5)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_killed_in_the_middle(tmp_path, workers):
    marker = tmp_path / "killed"

    class DieOnce(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **kwargs):
            self.started += finish == "executing"
            if self.started == 3 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    with local_cluster(workers) as cluster, Client(cluster) as client:
        client.register_plugin(DieOnce())
        scan = kf.sweep(X, Y, *GRIDS, cv=3, executor=client)
    assert marker.exists()
    assert_array_equal(scan.error, kf.sweep(X, Y, *GRIDS, cv=3).error)


def count_lines(monkeypatch):
    lines, run = [], Engines.run

    def counted(self, task, *args):
        lines.extend(task.lines)
        return run(self, task, *args)

    monkeypatch.setattr(Engines, "run", counted)
    return lines


@pytest.mark.skipif(os.name != "posix", reason="needs fork and SIGKILL")
@pytest.mark.parametrize("statements", [2, 6, 12, 30, 50])
def test_a_killed_sweep_resumes(tmp_path, monkeypatch, run_python, statements):
    """The process is killed between two SQL statements, inside a transaction or not."""
    path = tmp_path / "work"
    code = f"""
import itertools, os, sqlite3, numpy as np, krrfast as kf, oracle
connect, count = sqlite3.connect, itertools.count(1)
def doomed(path):
    database = connect(path)
    database.set_trace_callback(lambda _: next(count) == {statements} and os.kill(os.getpid(), 9))
    return database
sqlite3.connect = doomed
if os.fork() == 0:
    X, Y = oracle.smooth_problem(np.random.default_rng(0), 300)
    kf.sweep(X, Y, {GRIDS[0].tolist()}, {GRIDS[1]}, checkpoint={str(path)!r})
print(os.wait()[1])"""
    assert run_python(code).strip() == "9"
    lines = count_lines(monkeypatch)
    expected = kf.sweep(X, Y, *GRIDS)
    all_lines = len(lines)
    assert_equal(vars(kf.sweep(X, Y, *GRIDS, checkpoint=path)), vars(expected))
    assert (len(lines) < 2 * all_lines) == (statements == 50)


def test_a_finished_checkpoint_needs_no_work(tmp_path, monkeypatch):
    first = kf.learning_curve(X, Y, [20, 60], checkpoint=tmp_path / "work")
    lines = count_lines(monkeypatch)
    assert_array_equal(
        kf.learning_curve(X, Y, [20, 60], checkpoint=tmp_path / "work").best_errors,
        first.best_errors,
    )
    assert not lines


@pytest.mark.parametrize(
    "change",
    [
        {"y": Y + 1e-15},
        {"X": X[::-1]},
        {"sigmas": [3]},
        {"lams": [1]},
        {"cv": 3},
        {"metric": "mae"},
        {"kernel": "cauchy"},
        {"fit_intercept": True},
        {"precision": "double"},
        {"sample_weight": 2},
        {"feature_scales": [1, 1, 2]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_checkpoint_of_another_sweep_is_refused_and_kept(tmp_path, change):
    call = {"X": X, "y": Y, "sigmas": [1], "lams": [0.1], "checkpoint": tmp_path / "work"}
    kf.sweep(**call)
    before = (tmp_path / "work").read_bytes()
    with pytest.raises(ValueError, match="other data, folds or settings"):
        kf.sweep(**call | change)
    assert (tmp_path / "work").read_bytes() == before


def test_foreign_files_are_refused_and_kept(tmp_path):
    (tmp_path / "byte").write_text("x")
    (tmp_path / "text").write_text("x,y\n1,2\n" * 200)
    with closing(sqlite3.connect(tmp_path / "database")) as database:
        database.execute("CREATE TABLE mine (a)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(ValueError, match="not a krrfast checkpoint"):
            kf.sweep(X, Y, [1], [0.1], checkpoint=path)
        assert path.read_bytes() == before
