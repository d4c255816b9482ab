"""The commands' options and their help."""

import argparse
from typing import Any, NoReturn

import numpy as np

from .. import __version__
from .._engines.task import BACKENDS, PRECISIONS
from .._problem.folds import METRICS
from .._problem.kernels import KERNELS
from . import _commands
from ._cells import DELIMITERS

MAX_GRID = 10_000

FILES = """\
DATA is CSV, TSV or aligned text (also as .gz, .bz2 or .xz; "-" is standard input), .xlsx, .npy or
.npz. A COLUMN is a name in any letter case, a number from 1 (-1 is the last), a range FIRST:LAST,
or several of these with commas between them."""
FRAMES = """\
For a force field, DATA is a molecule's frames with their energies, forces or both: extended XYZ,
an ASE .traj, or .npz in the layout of sGDML or rMD17. It takes no COLUMN."""
GRIDS = """\
A GRID is numbers such as 0.1,1,10, or LOW:HIGH:COUNT for logarithmic steps. A grid that is not
given is chosen from the data, then extended and refined around the best cell."""


class UsageError(ValueError):
    """The command line itself is at fault."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see '{self.prog} --help')")


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers") from None


def _grid(text: str) -> list[float]:
    if ":" not in text:
        return _numbers(text)
    try:
        low, high, count = text.split(":")
        ends = float(low), float(high)
        if all(0 < end < np.inf for end in ends) and 2 <= int(count) <= MAX_GRID:
            return list(np.geomspace(*ends, int(count)))
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not LOW:HIGH:COUNT, with positive ends and a count from 2 to {MAX_GRID}"
    )


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _counts(text: str) -> list[int]:
    return [_count(part) for part in text.split(",")]


def _folds(text: str) -> int | str:
    return text if text == "loo" else _count(text)


class _Join(argparse.Action):
    """Joins the lists that the option's words stand for."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        known = getattr(namespace, self.dest) or []
        setattr(namespace, self.dest, known + [value for word in values for value in word])


def _add_data(command: argparse.ArgumentParser, *, training: bool) -> None:
    command.add_argument("data", metavar="DATA", help="the table, with one point in each row")
    add = command.add_argument_group("columns").add_argument
    many: dict[str, Any] = {"metavar": "COLUMN", "nargs": "+", "action": "extend", "default": []}
    target: dict[str, Any] = {"metavar": "COLUMN", "action": "append", "default": []}
    if training:
        add("--target", **target, help="what to predict; several targets share one sigma and lam")
        add("--features", **many, help="the inputs (default: all the other columns)")
        add("--gradients", **many, help="the target's derivative by each input, to train on too")
        add("--weight", metavar="COLUMN", help="the weight of each row")
        add("--groups", metavar="COLUMN", help="rows with the same label are held out together")
    else:
        add("--features", **many, help="the inputs in the model's order (default: by name)")
        add("--keep", **many, help="copy these to the output, such as a name for each row")
        add("--target", **target, help="the labels to score against (default: by name, if there)")
    add("--ignore", **many, help="leave these out of the inputs")
    add("--labels", metavar="FILE", help="take the target from this file, with DATA's rows")

    add = command.add_argument_group(
        "text files and workbooks, if their layout is not recognised"
    ).add_argument
    add("--delimiter", choices=DELIMITERS, help="what separates the cells")
    add("--decimal-comma", action="store_true", help="read 1,234 as 1.234")
    add("--skip-lines", metavar="N", type=_count, default=0, help="pass over the first N lines")
    add("--last-line", metavar="N", type=_count, help="the table ends with line N")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first line that is not skipped names the columns",
    )
    add("--no-comments", dest="comments", action="store_false", help="a row may start with #")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--encoding", metavar="NAME", default="utf-8-sig", help="such as cp1252 (default: UTF-8)")


def _add_threads(group: Any) -> None:
    group.add_argument("--threads", metavar="N", type=_count, help="default: all that are allowed")


def _add_search(
    command: argparse.ArgumentParser, result: str = "landscape", scoring: str = "leave-one-out"
) -> None:
    _add_data(command, training=True)
    add = command.add_argument_group("model").add_argument
    many: dict[str, Any] = {"nargs": "+", "action": _Join}
    add("--kernel", choices=KERNELS, help="default: gaussian; fit chooses, without --sigmas")
    add("--sigmas", "--sigma", **many, type=_grid, metavar="GRID", help="length scales")
    add("--lams", "--lam", **many, type=_grid, metavar="GRID", help="regularisation strengths")
    add(
        "--feature-scales",
        **many,
        type=_numbers,
        metavar="SCALE",
        help="one for each input, whose length scale is then sigma times this",
    )
    add(
        "--intercept", action=argparse.BooleanOptionalAction, help="fit a constant, without penalty"
    )

    group = command.add_argument_group(f"scoring (default: {scoring})")
    add = group.add_mutually_exclusive_group().add_argument
    add("--cv", "--folds", metavar="N", type=_folds, help="a number of shuffled folds, or loo")
    add("--test", metavar="FILE", help="score on this table, which has DATA's columns")
    group.add_argument("--test-labels", metavar="FILE", help="what --labels is to DATA")
    group.add_argument("--metric", choices=METRICS, default="mse", help="default: mse")

    group = command.add_argument_group("computing")
    _add_threads(group)
    add = group.add_argument
    add("--backend", choices=BACKENDS, default="native", help="default: native")
    add(
        "--precision",
        choices=PRECISIONS,
        default="auto",
        help="double skips the cells that need more than float64 (default: auto)",
    )
    add("--checkpoint", metavar="FILE", help="keep finished work, so that the same command resumes")
    add("--scheduler", metavar="ADDRESS", help="run the sweep on this Dask cluster")

    add = command.add_argument_group("results").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--save", metavar="FILE", help=f"the {result}: a table if .csv or .tsv, else for load()")
    add("--plot", metavar="FILE", help=f"a picture of the {result}: .png, .pdf or .svg")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="krrfast", description="Kernel ridge regression for noise-free scientific data."
    )
    parser.add_argument("--version", action="version", version=f"krrfast {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add_command(name: str, summary: str, usage: str, *notes: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            prog=f"krrfast {name}",
            usage=f"%(prog)s {usage}",
            description="\n\n".join([f"{summary[0].upper()}{summary[1:]}.", *notes]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(run=getattr(_commands, name.replace("-", "_")), refuse=command.error)
        command.set_defaults(default_of=command.get_default)
        return command

    sweep = add_command(
        "sweep",
        "find the sigma and lam with the least held-out error",
        "DATA --target COLUMN [options]",
        FILES,
        GRIDS,
    )
    _add_search(sweep)

    fit = add_command(
        "fit",
        "choose a model of a table, or a force field, fit it and save it",
        "DATA [--target COLUMN] --out MODEL [options]",
        "Without --sigmas it learns the kernel, and a scale and a warp for each input.\n"
        "With one --sigma and one --lam, and no option that asks for a score, there is no sweep.",
        FILES,
        FRAMES,
        GRIDS,
    )
    fit.add_argument("--out", metavar="MODEL", required=True, help="the file to write")
    fit.add_argument("--rank", metavar="N", type=_count, help="approximate the fit on N centres")
    add = fit.add_argument
    add("--residuals", metavar="FILE", help="each row's held-out prediction and residual")
    add("--keep", metavar="COLUMN", nargs="+", action="extend", default=[], help="for --residuals")
    add("--parity", metavar="FILE", help="a picture of those against the labels: .png, .pdf, .svg")
    _add_search(fit)

    curve = add_command(
        "learning-curve",
        "show how the held-out error falls with the number of training rows",
        "DATA --target COLUMN [options]",
        FILES,
        GRIDS,
    )
    add = curve.add_argument
    add("--sizes", metavar="N", nargs="+", type=_counts, action=_Join, help="default: by halving")
    add("--repeats", metavar="N", type=_count, default=1, help="average over N orders of the rows")
    add("--seed", metavar="N", type=_count, default=0, help="of the first order (default: 0)")
    _add_search(curve, "curve", "five folds")

    predict = add_command(
        "predict",
        "apply a saved model to a table or to frames",
        "MODEL DATA [options]",
        FILES,
        FRAMES,
    )
    predict.add_argument("model", metavar="MODEL", help="a file from 'krrfast fit' or from save()")
    _add_data(predict, training=False)
    predict.add_argument(
        "--out",
        metavar="FILE",
        help=".csv, .tsv or .npy; .xyz or .npz for frames (default: print CSV)",
    )
    predict.add_argument("--std", action="store_true", help="add the standard deviation")
    predict.add_argument("--gradient", action="store_true", help="add the derivative by each input")
    predict.add_argument(
        "--interval",
        metavar="SHARE",
        nargs="?",
        type=float,
        const=0.9,
        help="add the ends of an interval that holds this share of labels (default: 0.9)",
    )
    predict.add_argument(
        "--outside",
        action=argparse.BooleanOptionalAction,
        help="add a column that is 1 where the model extrapolates; or do not even count those rows",
    )
    predict.add_argument("--json", action="store_true", help="print the counts and scores")
    _add_threads(predict)

    info = add_command(
        "info", "describe a saved model, or else this installation", "[MODEL] [--json]"
    )
    info.add_argument("model", metavar="MODEL", nargs="?", help="any file that krrfast has saved")
    info.add_argument("--json", action="store_true", help="print one JSON object")

    reproduce = add_command("reproduce", "compute and draw the paper's figures", "[--out DIR]")
    reproduce.add_argument("--out", metavar="DIR", default="figures", help="default: figures")
    return parser
