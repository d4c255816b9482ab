import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from krrfast import _core
from krrfast._engines.engines import Engines


@pytest.fixture
def rng():
    return np.random.default_rng(12345)


def numpy_only(run):
    def checked(self, task, *args):
        assert task.backend == "numpy", "the NumPy back end left cells to the core"
        return run(self, task, *args)

    return checked


@pytest.fixture(params=["native", "blas", "numpy"])
def backend(request, monkeypatch):
    """The NumPy back end must do the work itself, unless the test is marked ``needs_core``."""
    if request.param == "numpy" and not request.node.get_closest_marker("needs_core"):
        monkeypatch.setattr(Engines, "run", numpy_only(Engines.run))
        monkeypatch.delattr(_core, "fit")
    return request.param


@pytest.fixture
def run_python():
    """Runs code in a fresh interpreter that can import the tests' helpers, and gives its output."""

    def run(code, timeout=300, **environment):
        prelude = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        done = subprocess.run(
            [sys.executable, "-c", prelude + code],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return run
