"""The commands, against the same calls of the Python API."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import krrfast as kf
from krrfast.cli import main

RNG = np.random.default_rng(0)
X, Z = RNG.uniform(-1, 1, (40, 2)), RNG.uniform(-1, 1, (15, 2))
W, G = RNG.uniform(0.5, 2, 40), RNG.integers(0, 12, 40)
SIGMAS, LAMS = [0.5, 1, 2], [1e-9, 1e-6, 1e-3]
GRID = "--sigmas 0.5,1 2 --lams 1e-9,1e-6,1e-3"
FIT = "fit train.csv --target E --sigma 1 --lam 1e-6 --out model"
COMMAND = [sys.executable, "-m", "krrfast"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, pipes and links")


def f(x):
    return np.sin(2 * x[:, 0]) + x[:, 1] ** 2


def write(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), delimiter=",", header=header, comments="")


def table(text):
    names, *rows = csv.reader(io.StringIO(text))
    return names, np.array(rows, dtype=float)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("train.csv", "a,b,E", X, f(X))
    write("rich.csv", "a,b,E,F,w,g", X, f(X), X[:, 0] ** 3, W, G)
    write("test.csv", "e,B,A", f(Z), Z[:, ::-1])


@pytest.fixture
def run(capsys):
    def run(command):
        status = main(command.split())
        out, err = capsys.readouterr()
        assert status == 0, err
        return out

    return run


@pytest.fixture
def fail(capsys):
    def fail(command, status=1):
        assert main(command.split()) == status
        out, err = capsys.readouterr()
        assert not out
        assert err.startswith("krrfast: error: ")
        assert err.count("\n") == 1
        return err

    return fail


def assert_same_best(output, scan):
    best = json.loads(output)["best"]
    assert (best["sigma"], best["lam"]) == (scan.best.sigma, scan.best.lam)
    assert best["error"] == pytest.approx(scan.best.error, rel=1e-6)


def test_the_default_sweep(run):
    scan = kf.sweep(X, f(X))
    assert_same_best(run("sweep train.csv --target e --json"), scan)
    shown = dict(line.split(None, 1) for line in run("sweep train.csv --target E").splitlines())
    assert float(shown["sigma"]) == pytest.approx(scan.best.sigma, rel=1e-5)
    assert shown["region"].startswith(scan.regions.classify(scan.best.sigma))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--cv 4 --metric mae", {"cv": 4, "metric": "mae"}),
        ("--test test.csv", {"test": (Z, f(Z))}),
        ("--groups g --cv 3 --weight w", {"groups": G, "cv": 3, "sample_weight": W}),
        ("--kernel matern52 --intercept", {"kernel": "matern52", "fit_intercept": True}),
        ("--feature-scales 1,3 --threads 1", {"feature_scales": [1, 3]}),
        ("--backend numpy --precision double", {"backend": "numpy", "precision": "double"}),
    ],
)
def test_options_reach_the_sweep(run, flags, options):
    output = run(f"sweep rich.csv --target E --features a b --json {GRID} {flags}")
    assert_same_best(output, kf.sweep(X, f(X), SIGMAS, LAMS, **options))


def test_the_landscape_and_its_plot_are_saved(run):
    sweep = "sweep train.csv --target E --sigmas 0.1:10:3 --lams 1e-6,1e-3"
    run(f"{sweep} --save scan --plot scan.PNG")
    run(f"{sweep} --save scan.tsv")
    scan = kf.load("scan")
    np.testing.assert_allclose(scan.sigmas, [0.1, 1, 10])
    np.testing.assert_array_equal(np.loadtxt("scan.tsv", skiprows=1, usecols=2), scan.error.ravel())
    assert Path("scan.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_checkpoint_resumes_and_refuses_other_settings(run, fail):
    sweep = f"sweep train.csv --target E {GRID} --checkpoint work"
    assert run(sweep) == run(sweep)
    assert "other data" in fail(f"{sweep} --intercept")


def test_a_sweep_on_a_dask_cluster(run):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        address = cluster.scheduler_address
        output = run(f"sweep train.csv --target E {GRID} --json --scheduler {address}")
        assert cluster.scheduler.n_tasks > 0
    assert_same_best(output, kf.sweep(X, f(X), SIGMAS, LAMS))


def test_predict_matches_columns_by_name_and_keeps_every_digit(run):
    run(f"fit train.csv --target E {GRID} --out model")
    model = kf.KernelRidgeCV(sigmas=SIGMAS, lams=LAMS).fit(X, f(X))
    names, values = table(run("predict model test.csv --std --gradient"))
    assert names == ["E", "E_std", "d(E)/d(a)", "d(E)/d(b)"]
    expected = np.column_stack([*model.predict(Z, return_std=True), model.gradient(Z)])
    np.testing.assert_array_equal(values, expected)
    assert list(kf.load("model").feature_names_in_) == ["a", "b"]
    run("predict model test.csv --out values.npy")
    np.testing.assert_array_equal(np.load("values.npy"), model.predict(Z))


def test_fit_tunes_what_is_not_given(run):
    write("train.csv", "a,b,E", X * [1e5, 1], f(X) - 76)
    write("test.csv", "a,b,E", Z * [1e5, 1], f(Z) - 76)
    model = kf.KernelRidgeCV().fit(X * [1e5, 1], f(X) - 76)
    found = json.loads(run("fit train.csv --target E --out model --json"))
    assert (found["kernel"], found["expected"]) == (model.kernel_, model.error_)
    np.testing.assert_array_equal(
        table(run("predict model test.csv"))[1][:, 0], model.predict(Z * [1e5, 1])
    )


def test_fit_writes_held_out_residuals_and_info_describes_the_model(run, monkeypatch):
    figures = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda self, *_, **__: figures.append(self)
    )
    y = f(X) + 2 * (np.arange(40) == 7)
    write("train.csv", "Title\na,b,E,g", X, y, G)
    text = run("fit train.csv --target E --keep g --out model --residuals r.csv --parity p.svg")
    model = kf.KernelRidgeCV().fit(X, y)
    held = model.held_out_predictions_
    names, values = table(Path("r.csv").read_text())
    assert names == ["row", "line", "g", "E", "E_held_out", "E_residual"]
    rows = np.arange(1, 41)
    np.testing.assert_array_equal(values, np.c_[rows, rows + 2, G, y, held, held - y])
    assert figures[0].axes[1].texts[0].get_text() == "row 8 (line 10)"
    assert figures[0].axes[0].get_xlabel() == "E"

    info = json.loads(run("info model --json"))
    assert (info["rows"], info["features"], info["targets"]) == (40, ["a", "b"], ["E"])
    assert (info["kernel"], info["expected"]) == (model.kernel_, model.error_)
    assert info["feature_scales"] == model.feature_scales_.tolist()
    for output in (text, run("info model")):
        shown = dict(line.split(None, 1) for line in output.splitlines())
        assert shown["scales"] == "a {:.4g}, b {:.4g}".format(*model.feature_scales_)
        assert shown["expected"].startswith(f"{model.error_:.6g}")


def test_gradients_and_labels_from_a_second_file(run, fail):
    slopes = np.c_[2 * np.cos(2 * X[:, 0]), 2 * X[:, 1]]
    model = kf.KernelRidgeCV(sigmas=SIGMAS, lams=LAMS).fit(X, f(X), gradients=slopes)
    write("one.csv", "db,a,b,E,da", slopes[:, 1], X, f(X), slopes[:, 0])
    for name, values in {"x": X, "y": np.c_[f(X), slopes], "z": Z, "yz": f(Z)}.items():
        np.savetxt(name, values)
    for data in ("one.csv --target E --gradients da db", "x --labels y --gradients 2:3"):
        run(f"fit {data} {GRID} --out model")
        found = json.loads(run("predict model z --labels yz --out p.npy --json"))
        np.testing.assert_array_equal(np.load("p.npy"), model.predict(Z))
        (score,) = found["scores"].values()
        assert score["max"] == np.abs(model.predict(Z) - f(Z)).max()
    output = run(f"sweep x --labels y --gradients 2:3 --test z --test-labels yz {GRID} --json")
    assert_same_best(output, kf.sweep(X, f(X), SIGMAS, LAMS, gradients=slopes, test=(Z, f(Z))))
    assert "--gradients needs 3 columns" in fail("sweep one.csv --target E --gradients da")
    assert "--test-labels" in fail("sweep x --labels y --test z", status=2)


def test_predict_gives_intervals_counts_outsiders_and_scores(run, capsys):
    run(f"fit train.csv --target E {GRID} --out model")
    model, z = kf.load("model"), np.r_[Z, [[9, 0]]]
    del model.feature_names_in_
    write("new.csv", "a,b,E", z, np.r_[f(Z), np.nan])
    found = json.loads(
        run("predict model new.csv --interval 0.8 --outside --keep E --out p.csv --json")
    )
    names, values = table(Path("p.csv").read_text())
    assert names == ["E_given", "E", "E_low", "E_high", "outside"]
    mean, (low, high), outside = model.predict(z), model.predict_interval(z, 0.8), model.outside(z)
    np.testing.assert_array_equal(values[:, 1:], np.c_[mean, low, high, outside])
    assert outside[-1]
    assert found["outside"] == {"count": outside.sum(), "checked": 16}
    score = found["scores"]["E"]
    assert (score["rows"], score["mae"]) == (15, np.abs(mean[:-1] - f(Z)).mean())
    assert score["coverage"] == np.mean((low[:-1] <= f(Z)) & (f(Z) <= high[:-1]))

    assert not main(["predict", "model", "new.csv"])
    count, scores = capsys.readouterr().err.splitlines()
    assert f"outside the training data: {outside.sum()} of 16 rows" in count
    assert f"score of E on 15 rows: mse {score['mse']:.6g}" in scores


def test_a_numbered_target_is_scored_only_where_it_is_there(run):
    np.savetxt("train.dat", np.c_[f(X), X])
    np.savetxt("full.dat", np.c_[f(Z), Z])
    np.savetxt("bare.dat", Z)
    run("fit train.dat --target 1 --sigma 1 --lam 1e-6 --out model")
    for data, scored in {"full.dat": 1, "bare.dat": 0, "full.dat --features 2 3": 0}.items():
        assert len(json.loads(run(f"predict model {data} --out p --json"))["scores"]) == scored


@pytest.mark.parametrize(
    ("flags", "sizes", "options"),
    [
        ("", [4, 8, 16, 32], {}),
        ("--test test.csv", [5, 10, 20, 40], {"test": (Z, f(Z))}),
        ("--sizes 20,10 --cv 3 --repeats 2 --seed 4", [20, 10], {"cv": 3, "repeats": 2, "seed": 4}),
    ],
)
def test_learning_curves(run, flags, sizes, options):
    curve = kf.learning_curve(X, f(X), sizes, SIGMAS, LAMS, **options)
    command = f"learning-curve train.csv --target E {GRID} {flags} --json --save"
    for output in (run(f"{command} curve"), run("info curve --json"), run(f"{command} c.csv")):
        found = json.loads(output)
        assert (found["sizes"], found["errors"]) == (sizes, curve.errors.tolist())
    expected = np.c_[sizes, curve.errors, curve.best_errors]
    np.testing.assert_array_equal(table(Path("c.csv").read_text())[1], expected)


@pytest.mark.parametrize("grid", [GRID, ""])
def test_the_error_that_fit_prints_is_the_saved_models(run, grid):
    found = json.loads(
        run(f"fit train.csv --target E {grid} --rank 9 --test test.csv --out m --json")
    )
    residuals = table(run("predict m test.csv"))[1][:, 0] - f(Z)
    assert found["best"]["error"] == pytest.approx(np.mean(residuals**2), rel=1e-4)


def test_several_targets_weights_and_rank(run):
    run("fit rich.csv --target F,E --weight w --ignore g --sigma 1 --lam 1e-4 --rank 9 --out model")
    model = kf.KernelRidge(sigma=1, lam=1e-4, rank=9).fit(X, np.c_[X[:, 0] ** 3, f(X)], W)
    run("predict model test.csv --out values.csv")
    names, values = table(Path("values.csv").read_text())
    assert names == ["F", "E"]
    np.testing.assert_array_equal(values, model.predict(Z))


def test_files_and_models_without_names_go_by_position(run, fail):
    model = kf.KernelRidge(sigma=1, lam=1e-6).fit(X, f(X))
    model.save("python")
    np.savetxt("train.dat", np.c_[f(X), X])
    np.savetxt("full.dat", np.c_[f(Z), Z])
    np.save("bare.npy", Z)
    run(FIT)
    run("fit train.dat --target 1 --sigma 1 --lam 1e-6 --test full.dat --out numbered")
    for arguments in (
        "numbered full.dat",
        "numbered bare.npy",
        "model bare.npy",
        "python bare.npy",
        "python test.csv --features a b",
    ):
        values = table(run(f"predict {arguments}"))[1]
        np.testing.assert_array_equal(values[:, 0], model.predict(Z))
    assert "takes 2 features ('a', 'b'), not 3" in fail("predict model full.dat")


def test_an_intercept_that_tuning_fixed_is_shown_and_scored(run):
    x = np.random.default_rng(0).uniform(-1, 1, (160, 2))
    y = 40 + np.exp(-3 * ((x[:, None] - [[0.2, 0.4], [-0.5, 0]]) ** 2).sum(axis=2)) @ [1, -0.5]
    write("train.csv", "a,b,E", x[:120], y[:120])
    write("test.csv", "a,b,E", x[120:], y[120:])
    found = json.loads(run("fit train.csv --target E --test test.csv --out model --json"))
    assert found["intercept"] == [pytest.approx(40, abs=0.01)]
    assert f"fixed at {found['intercept'][0]:.6g}" in run("info model")
    scored = json.loads(run("predict model test.csv --out p.csv --json"))["scores"]["E"]
    assert found["best"]["error"] == scored["mse"] < 1e-10


def test_names_and_kept_cells_stay_text(run):
    write("train.csv", "a,b,=1+1", X, f(X))
    run(FIT.replace("--target E", "--target 3"))
    Path("new.csv").write_text('@name,a,b\n"=SUM(1,2)",0,0\n-1.5,0,0\n')
    rows = csv.reader(io.StringIO(run("predict model new.csv --keep 1")))
    assert next(rows) == ["'@name", "'=1+1"]
    assert [row[0] for row in rows] == ["'=SUM(1,2)", "-1.5"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sweep absent.csv --target E", "absent.csv: No such file"),
        ("sweep train.csv --target energy", "train.csv: there is no column 'energy'"),
        ("sweep train.csv --target E --features a E", "'E' is asked for twice"),
        ("sweep train.csv --target E --sigmas 0", "sigmas must be positive"),
        ("sweep train.csv --target E --cv 41", "cv must be"),
        ("sweep train.csv --target E --plot a.txt", "must end in"),
        ("sweep train.csv --target E --save no/folder", "does not exist"),
        ("sweep train.csv --target E --save ./train.csv", "also an input"),
        ("sweep train.csv --target E --test test.csv --checkpoint test.csv", "also an input"),
        ("sweep train.csv --target E --save a.png --plot a.png", "also the file of --save"),
        ("sweep train.csv --target E --encoding nonsense", "unknown encoding"),
        ("fit train.csv --target E --out train.csv", "also an input"),
        ("fit train.csv --target E --out m --residuals train.csv", "also an input"),
        ("fit train.csv --labels test.csv --out test.csv", "also an input"),
        ("fit train.csv --target E --out m --residuals r.xlsx", "cannot write .xlsx"),
        (
            "sweep train.csv --target E --lams 1,-1",
            "--lams must not be negative, but has -1 as value 2",
        ),
        ("sweep train.csv --target E --feature-scales 1", "--feature-scales has 1 entries"),
        (
            "sweep rich.csv --target E --groups g --test rich.csv",
            "--test cannot be combined with --cv or --groups",
        ),
        ("fit train.csv --target E --out m --rank 0", "--rank must be"),
        ("learning-curve train.csv --target E --sizes 99", "--sizes reaches 99"),
        ("predict train.csv test.csv", "not a krrfast file"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(fail, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in fail(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["", "sweep train.csv", "sweep x --target E --lams 0:1:3"])
def test_a_usage_error_is_one_line(fail, command):
    assert "--help" in fail(command, status=2)


def test_predict_refuses_a_missing_column_and_a_landscape(run, fail):
    run(f"{FIT} --save scan")
    write("new.csv", "a,c", Z)
    assert "no column 'b'" in fail("predict model new.csv")
    assert "not a model" in fail("predict scan test.csv")


def test_an_error_from_the_api_names_lines_and_options(capsys):
    write("twice.csv", "Title\na,b,E", X[[0, 1, 2, 1]], np.arange(4))
    assert (
        main(["fit", "twice.csv", "--target", "E", "--sigma", "1", "--lam", "0", "--out", "m"]) == 1
    )
    message = capsys.readouterr().err
    assert "rows 2 (line 4) and 4 (line 6) are the same" in message
    assert "at --lam 0." in message


def test_a_read_only_file_is_not_replaced(fail):
    Path("model").write_text("precious")
    Path("model").chmod(0o444)
    assert "read-only" in fail(FIT)
    assert Path("model").read_text() == "precious"


@posix
def test_streams_are_written_to_and_never_replaced():
    assert not main(f"{FIT} --save {os.devnull} --residuals {os.devnull}".split())
    Path("job.log").write_text("before\n")
    kept = os.dup(1)
    with open("job.log", "a") as log:
        os.dup2(log.fileno(), 1)
        try:
            assert not main(["predict", "model", "test.csv", "--out", "/dev/stdout"])
            assert not main(["predict", "model", "test.csv", "--out", f"/dev/fd/{log.fileno()}"])
        finally:
            os.dup2(kept, 1)
            os.close(kept)
    first, *lines = Path("job.log").read_text().splitlines()
    assert (first, len(lines), lines[0], lines[:16]) == ("before", 32, "E", lines[16:])


@posix
def test_a_link_to_an_input_is_not_written(fail):
    os.symlink("train.csv", "soft")
    os.link("train.csv", "hard")
    for link in ("soft", "hard"):
        assert "also an input" in fail(f"fit train.csv --target E --out {link}")


def test_a_missing_extra_says_what_to_install(fail, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in fail("sweep train.csv --target E --scheduler 127.0.0.1:0")


@pytest.mark.filterwarnings("default::krrfast.SelectionWarning")
def test_a_warning_is_one_line(capsys):
    assert main(["sweep", "train.csv", "--target", "E", "--sigmas", "0.01,0.02"]) == 0
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("krrfast: warning: the best sigma")


def test_info(run):
    info = json.loads(run("info --json"))
    assert (info["version"], info["isa"]) == (kf.__version__, kf._core.isa)
    assert info["backends"]["native"] == "available"
    assert "BLAS" in run("info")


def test_reproduce_passes_on_its_folder(run, monkeypatch):
    folders = []
    monkeypatch.setattr("krrfast.reproduce.reproduce", folders.append)
    run("reproduce --out pictures")
    assert folders == ["pictures"]


def test_a_sweep_from_standard_input_loads_no_heavy_library():
    script = (
        "import sys; from krrfast.cli import main; main('sweep - --target E'.split());"
        "assert not {'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    data = Path("train.csv").read_bytes()
    done = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[:2] == [b"rows", b"40"]


@posix
def test_a_closed_pipe_is_one_line():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "sweep", "train.csv", "--target", "E"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141
    assert done.stderr == "krrfast: error: the output was closed before its end\n"


@posix
def test_ctrl_c_is_one_line():
    os.mkfifo("slow.csv")
    with subprocess.Popen(
        [*COMMAND, "fit", "slow.csv", "--target", "E", "--out", "model"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with open("slow.csv", "w"):  # This returns once the command has begun to read.
            process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == "krrfast: error: interrupted\n"
    assert process.returncode == 130
    assert not Path("model").exists()
