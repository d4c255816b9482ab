"""Puts the API's messages in the command line's terms."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ._output import report

_OPTIONS = {"sample_weight": "--weight", "fit_intercept": "--intercept", "coverage": "--interval"}
_PHRASES = {
    "X": "the data",
    "y": "the target",
    "test's Z": "--test",
    "test's yz": "the target of --test",
    "test's weights": "the --weight of --test",
    "return_std and return_cov need": "--std needs",
    "rank=None": "no --rank",
    "leave it at None": "leave it out",
    "fit it with KernelRidgeCV": "fit it again",
}
# A name that is also an everyday word is an argument only where the message begins with it, or
# sets it. No part of a path or of a quotation is one.
_ARGUMENT = re.compile(
    r"""(?<![\w/\\.'-])(?:
        (?P<phrase>{})(?![\w/\\'-]|\.\w)
      | (?P<set>lam|rank|precision|backend)=(?:'(?P<value>\w+)')?
      | (?P<name>sigmas|lams|feature_scales|sample_weight|fit_intercept|cv
          | (?:^|(?<=with[ ])|(?<=or[ ])|(?<=Raise[ ]))
            (?:sigma|lam|rank|groups|gradients|sizes|repeats|seed|threads|test|coverage)
        )(?![\w/\\'-]|\.\w)
    )""".format("|".join(map(re.escape, _PHRASES))),
    re.VERBOSE,
)


def _as_option(match: re.Match[str]) -> str:
    if match["phrase"]:
        return _PHRASES[match["phrase"]]
    if match["set"]:
        return f"--{match['set']} {match['value'] or ''}"
    return _OPTIONS.get(match["name"], "--" + match["name"].replace("_", "-"))


def reword(message: str, lines: Sequence[int]) -> str:
    """``lines`` has the line number of each row of the data, if its file has lines."""

    def place(row: str) -> str:
        return f"{int(row) + 1}" + (f" (line {lines[int(row)]})" if int(row) < len(lines) else "")

    if re.match(r"sigmas|lams|feature_scales", message):
        message = re.sub(r"(?: in|,) row (\d+)", lambda m: f" as value {int(m[1]) + 1}", message)
    else:
        message = re.sub(r"(?<=\brow )\d+|(?<=\brows )\d+(?= and)|(?<=\d and )\d+(?= are the same)",
                         lambda m: place(m[0]), message)  # fmt: skip
    return _ARGUMENT.sub(_as_option, message).replace("  ", " ")


@contextmanager
def reworded(lines: Sequence[int] = ()) -> Iterator[None]:
    """Surrounds calls of the API."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: report(
                "warning", reword(str(text), lines)
            )
            yield
    except (ValueError, MemoryError) as error:
        error.args = (reword(str(error), lines),)
        raise
