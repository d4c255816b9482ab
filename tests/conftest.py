import os
import subprocess
import sys
from pathlib import Path

# OpenBLAS's threads spin while they wait, which starves the other workers. So the tests' own NumPy
# gets one thread, and idle ones sleep at once. krrfast sets its own count in each call.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

import joblib
import numpy as np
import pytest

from krrfast import _core
from krrfast._engines.engines import Engines
from krrfast.dft import _training

# The longest files go first, so that the workers finish together.
LONGEST = ["instruction_sets", "reproduce", "docs", "dft", "process", "distributed", "accuracy"]


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="module")
def shared_dft_choices(request, tmp_path_factory):
    """The manual, `reproduce` and the tests train one and the same functional. The sweep that
    chooses its σ and λ takes seconds, and runs once for all the workers of a session.
    """
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if hasattr(request.config, "workerinput") else folder
    with pytest.MonkeyPatch.context() as patch:
        memory = joblib.Memory(folder / "choices", verbose=0)
        patch.setattr(_training, "choose", memory.cache(_training.choose))
        yield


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
