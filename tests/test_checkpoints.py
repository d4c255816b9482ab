"""Checkpoints that are shared, damaged, or on an unsuitable file system."""

import errno
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import smooth_problem
from released import CHECKPOINTS
from sklearn.model_selection import cross_val_score

import krrfast as kf
from krrfast._engines.engines import Engines
from krrfast._search import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")

X, Y = smooth_problem(np.random.default_rng(0), 40)
GRIDS = ([1, 2, 3], [1e-4, 1e-2])


@pytest.fixture
def computed(monkeypatch):
    """The σ of every line that is computed from here on."""
    sigmas, run = [], Engines.run

    def counted(self, task, threads):
        sigmas.extend(sigma for sigma, _ in task.lines)
        return run(self, task, threads)

    monkeypatch.setattr(Engines, "run", counted)
    return sigmas


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_clones_share_a_checkpoint(tmp_path, computed, n_jobs):
    # Tuning is not checkpointed, and the Gaussian's rivals would count as lines of the sweep.
    expected = cross_val_score(kf.KernelRidgeCV(kernel="cauchy"), X, Y)
    model = kf.KernelRidgeCV(kernel="cauchy", checkpoint=tmp_path / "work")
    assert_array_equal(cross_val_score(model, X, Y, n_jobs=n_jobs), expected)
    computed.clear()
    assert_array_equal(cross_val_score(model, X, Y), expected)
    assert len(computed) == 5  # Each fit needs the residuals of its chosen cell, and no more.


def flip(path, original, bit):
    data = bytearray(original)
    data[bit // 8] ^= 1 << bit % 8
    path.write_bytes(data)


def test_a_flipped_bit_costs_only_its_unit(tmp_path, computed):
    path = tmp_path / "work"
    expected = kf.sweep(X, Y, *GRIDS, checkpoint=path).error
    original = path.read_bytes()
    with closing(sqlite3.connect(path)) as database:
        sweep, key, scores, method, _ = database.execute("SELECT * FROM units").fetchone()
    row = (sweep + key).encode() + scores + method.encode()
    for offset in (3, 70, 134, len(row) - 1):
        flip(path, original, 8 * (original.index(row) + offset))
        computed.clear()
        for _ in range(2):
            assert_array_equal(kf.sweep(X, Y, *GRIDS, checkpoint=path).error, expected)
        assert computed == [1]


@pytest.mark.parametrize("step", [97, pytest.param(1, marks=pytest.mark.slow)])
def test_a_flipped_bit_anywhere_leaves_the_result_alone(tmp_path, step):
    path = tmp_path / "work"
    expected = kf.sweep(X, Y, *GRIDS, checkpoint=path).error
    original = path.read_bytes()
    used = np.convolve(np.frombuffer(original, np.uint8), np.ones(5), "same").nonzero()[0]
    # These bytes say whose file it is, and of which format. Damage there is refused.
    used = np.setdiff1d(used, np.r_[60:64, 68:72])
    for bit in (8 * used[:, None] + np.arange(8)).ravel()[::step]:
        flip(path, original, int(bit))
        assert_array_equal(kf.sweep(X, Y, *GRIDS, checkpoint=path).error, expected, f"bit {bit}")


def test_a_truncated_checkpoint_is_rebuilt(tmp_path):
    path = tmp_path / "work"
    expected = kf.sweep(X, Y, *GRIDS, checkpoint=path).error
    path.write_bytes(path.read_bytes()[:-5000])
    assert_array_equal(kf.sweep(X, Y, *GRIDS, checkpoint=path).error, expected)


@pytest.mark.skipif(os.name != "posix", reason="needs fcntl")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch, code):
    def refuse(*args):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.lockf", refuse)
    with pytest.raises(OSError, match="file system has no locks"):
        kf.sweep(X, Y, *GRIDS, checkpoint=tmp_path / "work")
    assert not list(tmp_path.iterdir())


def test_an_upgraded_checkpoint_is_not_taken_for_a_damaged_one(tmp_path, monkeypatch):
    path = shutil.copy(Path(__file__).parent / "data/format1/loo.checkpoint", tmp_path)
    monkeypatch.delattr(checkpoint, "_rebuild")
    first, second = (CHECKPOINTS["loo"](checkpoint=path).error for _ in range(2))
    assert_array_equal(first, second)
