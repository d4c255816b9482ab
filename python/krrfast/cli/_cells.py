"""One line of a text table: whether it is a comment, its cells, and the numbers in them."""

import csv
import io
import re

# A space stands for any run of white space.
DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "space": " "}

# Fortran writes D for E in double precision, and drops the letter before three digits.
_NUMBER = re.compile(
    r"""(?P<mantissa>[-+−]?(?:\d+\.?|\d*(?P<fraction>[.,]\d+)))
        (?:[eEdD](?P<exponent>[-+−]?\d+)|(?(fraction)(?P<bare>[-+]\d{3})|(?!)))?""",
    re.ASCII | re.VERBOSE,
)
_SPREADSHEET_ERROR = r"#(?:N/A|NV|DIV/0!|NAME\?|[A-Z]+!)"
_NO_NUMBER = rf"[?.]|[-+]?(?:nan|inf|infinity)|n/?a|null|none|\*+|{_SPREADSHEET_ERROR}"

is_number = _NUMBER.fullmatch
is_missing = re.compile(rf"|-|{_NO_NUMBER}", re.IGNORECASE).fullmatch
# A number, a damaged one such as "<5 eV", or a word for its absence. Not a unit such as "1/cm".
is_value = re.compile(rf"(?!1/|10\^)[<>~≈]?[-+−]?[.,]?\d.*|{_NO_NUMBER}", re.IGNORECASE).fullmatch
# A spreadsheet saves an empty row as bare separators.
is_empty = re.compile(r'[\s,;"]*').fullmatch
# Grace's directives, in the .xvg files of GROMACS, start with "@".
is_comment = re.compile(rf'\s*"?(?!{_SPREADSHEET_ERROR})#|@(?:\s|(?i:type|target|with) )').match


def to_number(cell: str) -> float | None:
    """The nearest float64, taking a comma for the decimal mark, or None for anything else."""
    if (match := is_number(cell)) is None:
        return {"true": 1.0, "false": 0.0}.get(cell.lower())
    text = f"{match['mantissa']}e{match['exponent'] or match['bare'] or 0}"
    return float(text.replace(",", ".").replace("−", "-"))


def split(line: str, delimiter: str) -> list[str]:
    """The cells without their quotes and padding."""
    text = " ".join(line.split()) if delimiter == " " else line
    quoted = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in (next(quoted) if '"' in text else text.split(delimiter))]


def filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: next((k + 1 for k in reversed(range(len(cells))) if cells[k]), 0)]
