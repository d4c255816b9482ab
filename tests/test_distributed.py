"""Executors and checkpoints give the landscape of a plain local run."""

import math
import multiprocessing
import os
import pickle
import signal
import sqlite3
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from joblib.externals import loky
from numpy.testing import assert_array_equal, assert_equal
from oracle import smooth_problem
from sklearn.base import clone

import krrfast as kf
from krrfast._engines.engines import Engines
from krrfast._engines.task import Stage, Task
from krrfast._runtime import dask_environment
from krrfast._runtime.admission import admission
from krrfast._runtime.memory import memory_budget
from krrfast._runtime.threads import thread_count
from krrfast._search import cluster as dask_cluster
from krrfast._search import driver, worker

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")

X, Y = smooth_problem(np.random.default_rng(0), 300)
GRIDS = (np.logspace(-0.5, 1, 12), [1e-20, 1e-8, 1e-2])


def local_cluster(workers, threads=1, **options):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
        **options,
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


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_workers_that_keep_dying_while_the_sweep_progresses(tmp_path, monkeypatch):
    class Walltime(WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **kwargs):
            self.started += finish == "executing" and "run_task" in key
            if self.started == 4:
                (tmp_path / str(os.getpid())).touch()
                os.kill(os.getpid(), signal.SIGKILL)

    # With two rounds allowed, a third death shows that rounds with progress do not count.
    monkeypatch.setattr(dask_cluster, "FRUITLESS_ROUNDS", 2)
    grids = (GRIDS[0][:8], [1e-2])
    with local_cluster(1) as cluster, Client(cluster) as client:
        client.register_plugin(Walltime())
        scan = kf.sweep(X, Y, *grids, executor=client)
    assert len(list(tmp_path.iterdir())) >= 2
    assert_array_equal(scan.error, kf.sweep(X, Y, *grids).error)


def test_a_cluster_that_never_finishes_a_task_is_given_up(monkeypatch):
    def lose(*args, **kwargs):
        raise OSError("the worker is gone")

    monkeypatch.setattr(dask_cluster, "PATIENCE", 0)
    with local_cluster(1, processes=False) as cluster, Client(cluster) as client:
        monkeypatch.setattr(client, "scatter", lose)
        with pytest.raises(RuntimeError, match="4 times in a row without finishing a task"):
            kf.sweep(X, Y, *GRIDS, executor=client)


def test_an_adaptive_cluster_of_one_crowded_worker(rng, monkeypatch):
    """It starts without a worker. Two tasks at once would be too many, and a share too little."""
    for name in ("MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS", "PYTHONHASHSEED"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(dask_environment, "_names_at_start", frozenset)
    threads = thread_count()
    call = (*smooth_problem(rng, 2500, 12), [1, 1.5, 2, 2.5, 3, 3.5], [1e-3])
    with local_cluster(0, 16, memory_limit="330MiB") as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=1000)
        scan = kf.sweep(*call, executor=client)
        assert not any("remove-worker" in str(event) for event in client.get_events("all"))
        assert client.submit(thread_count).result() == 1
    assert_equal(vars(scan), vars(kf.sweep(*call)))
    if os.name == "posix":
        assert (os.environ["OMP_NUM_THREADS"], thread_count()) == ("1", threads)
    os.environ["OMP_NUM_THREADS"] = "1"
    assert thread_count() == 1


@pytest.mark.skipif(os.name != "posix", reason="relies on the order of the environment")
def test_a_thread_limit_from_before_the_cluster_holds(monkeypatch):
    monkeypatch.setattr(dask_environment, "_names_at_start", frozenset)
    for name in ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(name, "1")
    assert thread_count() == 1


def test_tasks_go_to_the_workers_that_can_hold_them():
    def hosts(memory):
        task = Task("native", Stage.QUICK, [], range(1), memory)
        return dask_cluster.Cluster(client, None, 1)._hosts([task])

    with local_cluster(2, processes=False) as cluster, Client(cluster) as client:
        small, large = cluster.scheduler.workers.values()
        small.memory_limit, large.memory_limit = 2**30, 2**33
        assert [hosts(2**20), hosts(2**30), hosts(2**40)] == [None, *[[large.address]] * 2]


def test_a_task_that_runs_alone_takes_its_workers_threads(monkeypatch):
    monkeypatch.setattr(worker, "_dask_worker", lambda: (2**30, 16))
    engines = SimpleNamespace(run=lambda task, threads: threads)
    small, large = (Task("native", Stage.QUICK, [], range(1), size) for size in (2**20, 2**29))
    calls = [(small, None), (large, None), (large, 3)]
    assert [worker.run_task(engines, *call, math.inf) for call in calls] == [1, 16, 3]


def test_the_memory_cap_reaches_every_executor(executor, monkeypatch):
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", str(4 * 300**2 / 2**30))
    with pytest.raises(MemoryError, match=r"leave-one-out on 300 points .* needs"):
        kf.sweep(X, Y, [0.3], [1e-2], executor=executor)


def assert_one_task_at_a_time(executor, monkeypatch):
    def counted(*call, **options):
        futures.append(submit(*call, **options))
        under_way.append(sum(not future.done() for future in futures))
        return futures[-1]

    futures, under_way, submit = [], [], executor.submit
    monkeypatch.setattr(executor, "submit", counted)
    monkeypatch.setenv("KRRFAST_MEMORY_GIB", str(3 * 8 * 300**2 / 2**30))
    scan = kf.sweep(X, Y, GRIDS[0], [1e-2], executor=executor)
    assert max(under_way) == 1
    assert_equal(vars(scan), vars(kf.sweep(X, Y, GRIDS[0], [1e-2])))


def test_workers_on_this_machine_get_no_more_tasks_than_fit(executor, monkeypatch):
    assert_one_task_at_a_time(executor, monkeypatch)


def test_lokys_workers_get_no_more_tasks_than_fit(monkeypatch):
    with loky.ProcessPoolExecutor(2) as pool:
        assert_one_task_at_a_time(pool, monkeypatch)


def test_tasks_in_one_process_take_turns_with_all_the_memory():
    def task(need):
        with admission(need, 1000, math.inf):
            budget = memory_budget(math.inf)
            inside.append(need)
            held = sum(inside)
            if need == 300:
                together.wait()
            time.sleep(0.01)
            inside.remove(need)
        return budget, held

    inside, together = [], threading.Barrier(3, timeout=60)
    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(task, [300] * 6)) == (1000, 900)
        assert list(pool.map(task, [600, 5000, 600])) == [(1000, 600), (1000, 5000), (1000, 600)]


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
