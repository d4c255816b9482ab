"""Finds a text table's delimiter, names and first row from the top of the file."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property

from ._cells import DELIMITERS, filled, is_missing, is_number, is_value, split
from ._sources import Line, TextOptions
from ._table import fold, shorten

# This many consecutive lines show what a row looks like.
TYPICAL_LINES = 9

_COMMENT_SIGN = re.compile(r'^(\s*"?)(?:#!\s*FIELDS|#+|[!%]+\s)')
_LEGEND = re.compile(r'@\s*(?:xaxis\s+label|s(\d+)\s+legend|legend\s+string\s+(\d+))\s+"(.*)"')
_LABEL = re.compile(r"(?i)[ijn]|id|idx|index|no\.?|nr\.?|row|step|frame|name|label")
# Between two other words, one of these makes a sentence of a line.
_PROSE = re.compile(r"(?i) (?:[-=:]|vs\.?|versus|against|and|by|for|from|in|is|of|the|with) ")


def _share_of_numbers(line: Line) -> float:
    words = re.findall(r'[^\s,;"]+', line.text[:1000])
    return sum(bool(is_number(word)) for word in words) / len(words)


def _find_delimiter(lines: Sequence[str], decimal_comma: bool) -> str:
    """The first that frees the numbers, and leaves none stuck to another cell."""

    def is_stuck(cell: str) -> bool:
        pieces, words = re.split(r"\s*[,;\t]\s*", cell), cell.split()
        return not is_number(cell) and (
            any(map(is_number, pieces)) or (len(words) > 1 and all(map(is_number, words)))
        )

    def failures(delimiter: str) -> int:
        rows = (split(line[:1000], delimiter) for line in lines)
        return sum(any(map(is_stuck, cells)) or not any(map(is_number, cells)) for cells in rows)

    text = "".join(lines)
    unused = "," if decimal_comma and '"' not in text else ""
    return min((d for d in DELIMITERS.values() if d in text + " " and d != unused), key=failures)


class Layout:
    """``wanted`` holds the names that will be asked for, which tell a header from a title.

    A row has from ``least`` to ``most`` cells, and numbers in the ``numeric`` columns. The rows
    start at line ``start``. ``names`` has an entry for each column, which is empty if it has none.
    """

    least: int

    def __init__(
        self, plain: list[Line], comments: list[Line], wanted: Collection[str], options: TextOptions
    ) -> None:
        lines = sorted(plain + comments)
        if len(plain) < 2 < len(comments) and re.match(r'"?#\w', lines[-1].text):
            raise ValueError("there are only comments: if rows start with '#', pass --no-comments")
        self._study_rows([k for k in plain if not options.header or k != lines[0]], options)
        self._plain = plain
        self._first = next((k for k in plain if self.is_row(self.cells(k))), plain[-1])
        self.header = lines[0] if options.header else None
        legends = [_LEGEND.match(line.text) for line in comments if options.header is None]
        labels = {int(m[1] or m[2] or -1) + 1: m[3] for m in legends if m}
        if options.header is None and not labels:
            words = {fold(name) for name in wanted if not is_number(name)}
            self._refuse_split_numbers(lines)
            self.header = self._find_header(lines, set(comments), words)

        below = [line for line in plain if not self.header or line > self.header]
        starts = (k for k in below if options.header is not None or self.may_be_row(self.cells(k)))
        self.start = next(starts, Line(lines[-1].number + 1, "")).number
        self.skipped = [k for k in plain if k.number < self.start and k != self.header]
        self.most = self._usual
        self.names = [""] * max(len(filled(row)) for row in self._rows if len(row) == self._usual)
        if self.header:
            cells = self._names(self.header, forced=bool(options.header))
            self.most = len(cells)
            self.names = cells[: max(len(filled(cells)), self.least)]
            # A row may leave out text at its end, if others show that this is what it lacks.
            if all(len(self.cells(line)) < len(self.names) for line in below):
                self.least = len(self.names)
        if labels:
            # With error bars, a curve has several columns.
            last, spare = max(labels), len(self.names) - 1 - max(labels)
            if spare < 0 or (spare and last > 1):
                raise ValueError("the legends do not name one column each: pass --no-header")
            self.names = [labels.get(column, "") for column in range(len(self.names))]
        self.least = min(self.least, len(self.names))

    def _study_rows(self, plain: list[Line], options: TextOptions) -> None:
        """From the lines that are richest in numbers, as text may stand above and below them."""
        shares = list(map(_share_of_numbers, plain))
        end = max(
            range(len(plain) + 1),
            key=lambda k: (round(sum(shares[max(k - TYPICAL_LINES, 0) : k]), 6), k),
        )
        self._typical = typical = [line.text for line in plain[:end][-TYPICAL_LINES:]]
        given = DELIMITERS.get(options.delimiter or "")
        self.delimiter = given or _find_delimiter(typical, options.decimal_comma)
        rows = [split(text, self.delimiter) for text in reversed(typical)]
        places = [tuple(k for k, cell in enumerate(row) if is_number(cell)) for row in rows]
        if not (counts := Counter(filter(None, places))):
            last = f": line {plain[-1].number} is {shorten(plain[-1].text)}" if plain else ""
            raise ValueError(f"there are no rows of numbers{last}")
        self.numeric = max(counts, key=lambda columns: (counts[columns], len(columns)))
        self._rows = [row for row, at in zip(rows, places, strict=True) if at == self.numeric]
        self._usual = Counter(map(len, self._rows)).most_common(1)[0][0]
        self.least = self.numeric[-1] + 1

    def cells(self, line: Line) -> list[str]:
        return split(line.text, self.delimiter)

    def is_row(self, cells: list[str]) -> bool:
        """Whether there are numbers, or gaps between them, wherever the rows have numbers."""
        values = [cells[k] for k in self.numeric if k < len(cells)]
        return (
            len(values) == len(self.numeric)
            and all(is_number(cell) or is_missing(cell) for cell in values)
            and any(map(is_number, values))
        )

    def may_be_row(self, cells: list[str]) -> bool:
        """A damaged row must be reported, and never be skipped as a title, units or a footer."""
        values = (bool(is_value(cells[k])) for k in self.numeric if k < len(cells))
        if len(cells) == self._usual:
            return any(values)
        return 2 * sum(values) >= max(min(len(self.numeric), len(cells)), 1)

    def _names(self, line: Line, forced: bool = False) -> list[str]:
        """A header that was typed as one string need not be divided as the rows are."""
        text = _COMMENT_SIGN.sub(r"\1", line.text)
        cells = split(text, self.delimiter)
        if self.delimiter == " " or len(cells) < 2:
            words = re.split(r"\s+(?![\s(\[])", text.strip())  # x (bohr) E (hartree)
            readings = [
                split(text, ","),
                split(text, " ") if '"' in text else words,
                re.split(r"\s{2,}", text.strip()),  # bond length  total energy
                split(text.partition(": ")[2], " "),  # Columns: x E
            ]
            cells = next((names for names in readings if len(names) == self._usual), readings[1])
        elif text != line.text and not cells[0] and len(cells) == self._usual + 1:
            return cells[1:]
        # R names no column of row names, and a "#" over row numbers is taken for a comment sign.
        named = len(filled(cells))
        if named == len(filled(self._rows[0])) - 1 and len(cells) < self._usual:
            labels = [row[0] for row in self._rows]
            steps = {int(label) + k for k, label in enumerate(labels) if label.isdecimal()}
            counted = len(steps) == 1 and self.cells(self._first)[0] in ("0", "1")
            quoted = text.count('"') == 2 * named and self._typical[-1].startswith('"')
            if forced or ((counted or quoted) and not _LABEL.fullmatch(cells[0])):
                return ["", *cells]
        return cells

    @cached_property
    def _lengths(self) -> set[int]:
        return {len(cells) for cells in map(self.cells, self._plain) if self.is_row(cells)}

    def _is_sure(self, line: Line, names: list[str]) -> bool:
        """Whether the line names each column, and is no sentence that happens to be as long."""
        if self.delimiter != " " and self.delimiter in line.text:
            several = len(filled(names)) >= self.least or sum(map(bool, names)) > 1
            return len(names) >= self.least and several
        sentence = names == line.text.split()[-len(names) :] and _PROSE.search(" ".join(names))
        return (len(names) == self._usual or len(names) in self._lengths) and not sentence

    def _find_header(self, lines: list[Line], comments: set[Line], words: set[str]) -> Line | None:
        """The line with most of the wanted names, or else the nearest that names each column."""
        ranked, doubts, places, first = [], [], {}, self._first
        for line in lines:
            if line >= first and (not words or self.may_be_row(self.cells(line))):
                continue
            names = self._names(line)
            places[line] = {fold(name): k for k, name in enumerate(names) if fold(name) in words}
            wordy = not any(map(is_number, names)) and any(map(str.isalpha, "".join(names)))
            if line >= first or not self._is_sure(line, names):
                doubts.append((len(places[line]), -line.number, len(names)))
            elif places[line] or wordy:
                alike, whole = self.delimiter in line.text + " ", all(filled(names)[1:])
                wide = len(filled(names)) >= self.least
                rank = (len(places[line]), wide, alike, whole, line not in comments)
                ranked.append((rank, line))
        if max(doubts, default=(0,))[0] and not any(places[line] for _, line in ranked):
            _, number, count = max(doubts)
            raise self._doubt(-number, count, first)
        if not ranked:
            return self._numbered_header(first)
        rank, best = max(ranked)
        # A title stands above its header, but units or a comment may stand on either side.
        for other in (line for other_rank, line in ranked if other_rank == rank):
            if places[other] != places[best] and (self.delimiter != " " or best in comments):
                raise ValueError(
                    f"line {other.number} or line {best.number} may be the header: pass "
                    f"--skip-lines {other.number - 1} --header for the first, "
                    f"or --skip-lines {best.number - 1} --header"
                )
        return best

    def _refuse_split_numbers(self, lines: list[Line]) -> None:
        """One name above rows such as 1,5 may head a single column."""
        above = [line for line in lines if line < self._first][-1:]
        if (
            self.delimiter == ","
            and any(
                re.fullmatch(r"[^\s,]+(?: [(\[][^,]*)?", line.text.lstrip("# ")) for line in above
            )
            and all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in self._rows)
        ):
            raise ValueError(
                f"line {above[0].number} names one column, but commas divide the rows: pass "
                f"--decimal-comma, or --skip-lines {above[0].number} if there are two"
            )

    def _doubt(self, number: int, count: int, first: Line) -> ValueError:
        cause, case = "it reads like a title", "it is"
        if number > first.number:
            cause = f"line {first.number} above it may be a row"
        elif count != self._usual:
            cause = (
                f"then row 1 (line {first.number}) should have {count} cells, but has {self._usual}"
            )
            case = "it names all columns but the first" if count == self._usual - 1 else case
        return ValueError(
            f"line {number} may be the header, but {cause}: pass --skip-lines {number - 1} "
            f"--header if {case}, or choose the columns by number"
        )

    def _numbered_header(self, first: Line) -> Line | None:
        """pandas names bare columns 0, 1, 2, …, which stands out above rows of fractions."""
        cells = self.cells(first)
        numbers = cells if cells[0] else cells[1:]
        whole = all(cell.lstrip("-").isdecimal() for row in self._rows for cell in row)
        if len(cells) < 2 or whole or numbers != [str(k) for k in range(len(numbers))]:
            return None
        if cells[0]:
            raise ValueError(
                f"line {first.number} may be column numbers or data: pass --header or --no-header"
            )
        return first
