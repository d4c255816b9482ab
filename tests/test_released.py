"""What a release saved opens whole, and answers as it did then."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from released import CHECKPOINTS, Y, answers

import krrfast as kf
from krrfast._engines.engines import Engines
from krrfast.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::krrfast.SelectionWarning")
FOLDER = Path(__file__).parent / "data/format1"
with np.load(FOLDER / "expected.npz") as file:
    EXPECTED = dict(file)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "." not in name])
def test_files_and_pickles(name, tmp_path):
    loaded = kf.load(FOLDER / f"{name}.krr")
    loaded.save(tmp_path / "again.krr")
    with pytest.MonkeyPatch.context() as patch:  # The pickle names another scikit-learn.
        patch.setattr("sklearn.base.warnings.warn", lambda *args, **kwargs: None)
        unpickled = pickle.loads((FOLDER / "all.pickle").read_bytes())[name]
    for thing in (loaded, kf.load(tmp_path / "again.krr"), unpickled):
        assert_allclose(answers(name, thing), EXPECTED[name], rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_resumes_without_new_work(name, tmp_path, monkeypatch):
    path = shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path)
    run = Engines.run

    def only_for_new_results(self, task, *args):
        """A learning curve now also asks what each size would choose by itself."""
        assert name == "curve"
        assert not self.problem.sizes
        return run(self, task, *args)

    monkeypatch.setattr(Engines, "run", only_for_new_results)
    for _ in range(2):
        found = answers(name, CHECKPOINTS[name](checkpoint=path))
        assert_allclose(found, EXPECTED[f"{name}.checkpoint"], rtol=1e-12)


def test_a_model_of_the_command_line_keeps_its_column_names(capsys):
    assert not main(["predict", str(FOLDER / "command.krr"), str(FOLDER / "table.csv")])
    header, *rows = capsys.readouterr().out.split()
    assert header == "energy"
    assert_allclose(np.array(rows, float), Y, atol=1e-4)
