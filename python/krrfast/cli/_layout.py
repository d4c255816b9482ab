"""Finds the table in a text: its delimiter, its names and the lines that are its rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, filterfalse, takewhile

from ._cells import DELIMITERS, filled, is_missing, is_number, is_value, split
from ._sources import Line, TextOptions
from ._table import fold, listing, shorten

# The top of a file is this many lines, or fewer long ones. Nine in a row show what a row is like.
TOP_LINES, LONG_LINE, TYPICAL_LINES = 400, 2**10, 9

_COMMENT_SIGN = re.compile(r'^(\s*"?)(?:#!\s*FIELDS|#+|[!%]+\s)')
_LEGEND = re.compile(r'@\s*(?:xaxis\s+label|s(\d+)\s+legend)\s+"(.*)"')
# Between two other words, one of these makes a sentence of a line.
_PROSE = re.compile(r"(?i) (?:[-=:]|vs\.?|versus|against|and|by|for|from|in|is|of|the|with) ")


def _typical(lines: list[Line]) -> list[str]:
    """The stretch that is richest in numbers, as text may stand above and below the rows."""
    words = (re.findall(r'[^\s,;"]+', line.text[:200]) or [""] for line in lines)
    shares = [100 * sum(map(bool, map(is_number, found))) // len(found) for found in words]
    end = max(range(len(lines), -1, -1), key=lambda k: sum(shares[:k][-TYPICAL_LINES:]))
    return [line.text for line in lines[:end][-TYPICAL_LINES:]]


def _misfits(text: str, delimiter: str) -> bool:
    """Whether it frees no number, or leaves one stuck to another cell."""
    cells = split(text[:1000], delimiter)
    others = [cell for cell in cells if cell and not is_number(cell)]
    pieces = (piece for cell in others for piece in re.split(r"\s*[,;\t]\s*", cell))
    spaced = any(all(map(is_number, cell.split())) for cell in others)
    return spaced or any(map(is_number, pieces)) or not any(map(is_number, cells))


def _doubt(line: Line, other: str) -> ValueError:
    options = f"--skip-lines {line.number - 1} --header"
    return ValueError(f"line {line.number} may be the header: if so, pass {options}. {other}")


class Layout:
    """``wanted`` holds the names that will be asked for, which tell a header from a title.

    A row has from ``least`` to ``most`` cells, and numbers in the ``numeric`` columns. ``top`` has
    the cells of the first sound ones. ``names`` is empty for a column that has none.
    """

    def __init__(self, lines: Iterator[Line], wanted: Collection[str], options: TextOptions):
        head, size = list[Line](), 0
        while size < TOP_LINES and (line := next(lines, None)):
            head.append(line)
            size += 0 if line.comment else 1 + min(len(line.text) // LONG_LINE, 20)
        self._lines, self.notes = chain(head, lines), list[str]()
        self.header = head[0] if options.header and head else None
        plain = [line for line in head if not line.comment and line != self.header]
        self._study(plain, options)
        legends = [_LEGEND.match(line.text) for line in head if options.header is None]
        labels = {int(match[1] or -1) + 1: match[2] for match in legends if match}
        # With error bars, a curve has several columns.
        if max(labels, default=0) > 1 and max(labels) != self._usual - 1:
            raise ValueError("the legends do not name one column each: pass --no-header")
        if options.header is None and not labels:
            words = {fold(name) for name in wanted if not is_number(name)}
            self.header = self._find_header(head, words) or self._column_numbers()
        unheaded = [labels.get(column, "") for column in range(self._usual)]
        names = self._names(self.header) if self.header else unheaded
        self.most, self.least = len(names), min(self.numeric[-1] + 1, len(names))
        self.names = names[: max(len(filled(names)), self.least)]
        below = (line for line in plain if not self.header or line > self.header)
        starts = (line for line in below if options.header is not None or self.may_be_row(line))
        self.start = next(starts, plain[-1])
        self._note("above the rows", [k for k in plain if k < self.start and k != self.header])

    def rows(self) -> list[Line]:
        """Every line from the first row to the last, but for comments and repeats of the header."""
        rows, others, header = list[Line](), list[Line](), self.header and self.header.text
        for line in self._lines:
            if line.comment and re.match(r'"?#\d', line.text) and self.is_row(line):
                raise ValueError(f"line {line.number} may be a comment or a row: see --no-comments")
            parts = line.text.replace('"', "").split("\n") if "\n" in line.text else ()
            if parts and sum(self.is_row(line._replace(text=part)) for part in parts) > 1:
                raise ValueError(f"a quote on line {line.number} runs on over what may be rows")
            if line >= self.start:
                (others if line.comment or line.text == header else rows).append(line)
        end = next(k for k in range(len(rows), -1, -1) if not k or self.is_row(rows[k - 1]))
        end += len(list(takewhile(self.may_be_row, rows[end:])))
        self._note("as comments or repeats of the header", others)
        self._note("below the rows", rows[end:])
        return rows[:end]

    def _note(self, where: str, lines: list[Line]) -> None:
        if lines:
            numbers, first = listing([str(k.number) for k in lines]), lines[0].text.strip()
            self.notes.append(f"skipped {where}: line {numbers}, starting with {shorten(first)}")

    def _study(self, plain: list[Line], options: TextOptions) -> None:
        text = "".join(typical := _typical(plain))
        unused = "," if options.decimal_comma and '"' not in text else ""
        usable = (sign for sign in DELIMITERS.values() if sign in text + " " and sign != unused)
        best = min(usable, key=lambda sign: sum(_misfits(text, sign) for text in typical))
        self.delimiter = DELIMITERS.get(options.delimiter or "", best)
        rows = [split(text, self.delimiter) for text in reversed(typical)]
        places = [tuple(k for k, cell in enumerate(row) if is_number(cell)) for row in rows]
        if not (counts := Counter(filter(None, places))):
            raise ValueError("the file is empty, or has no rows of numbers: see --no-comments")
        self.numeric = max(counts, key=lambda columns: (counts[columns], len(columns)))
        self.top = {line: self.cells(line) for line in plain if self.is_row(line)}
        self._usual = Counter(map(len, self.top.values())).most_common(1)[0][0]

    def cells(self, line: Line) -> list[str]:
        return split(line.text, self.delimiter)

    def is_row(self, line: Line) -> bool:
        """Whether there are numbers, or gaps between them, wherever the rows have numbers."""
        cells = self.cells(line)
        values = [cells[k] for k in self.numeric] if len(cells) > self.numeric[-1] else []
        return any(map(is_number, values)) and all(map(is_missing, filterfalse(is_number, values)))

    def may_be_row(self, line: Line) -> bool:
        """A damaged row must be reported, and never be skipped as a title, units or a footer."""
        cells = self.cells(line)
        values = [bool(is_value(cells[k])) for k in self.numeric if k < len(cells)]
        return any(values) and (len(cells) == self._usual or 2 * sum(values) >= len(values))

    def _names(self, line: Line) -> list[str]:
        """The first reading that fits. A typed header need not be divided as the rows are: it may
        be "x, E", "x (bohr) E (eV)", "bond length  energy" or "Columns: x E".
        """
        text = _COMMENT_SIGN.sub(r"\1", line.text)
        own = split(text, self.delimiter)
        # "#" may fill a cell, or head the row numbers. R gives its row names no name.
        signed, labels = text != line.text, [cells[0] for cells in self.top.values()]
        counted = labels == [str(k + (labels[0] == "1")) for k in range(len(labels))]
        readings = [own[1:] if signed and own[:1] == [""] and len(own) > self._usual else own]
        if self.delimiter == " " or len(own) < 2:
            own = split(text, " ") if '"' in text else re.split(r"\s+(?![\s(\[])", text.strip())
            spaced, labelled = re.split(r"\s{2,}", text.strip()), text.partition(": ")[2].split()
            readings = [split(text, ","), own, spaced, labelled]
        if (signed and counted) or text.count('"') == 2 * len(filled(own)) or line == self.header:
            readings += [["", *own]]
        return next(filter(self._fits, readings), own)

    def _fits(self, names: list[str]) -> bool:
        named = (width := len(filled(names))) > self.numeric[-1] or sum(map(bool, names)) > 1
        rows = self.top.values()
        return named and any(len(row) == len(names) or len(filled(row)) == width for row in rows)

    def _find_header(self, lines: list[Line], words: set[str]) -> Line | None:
        """The line with most of the wanted names, or else the nearest that names each column."""
        first, places, ranks = min(self.top), {}, {}
        for line in (line for line in lines if line not in self.top):
            names = self._names(line)
            places[line] = {fold(name): k for k, name in enumerate(names) if fold(name) in words}
            heads = "".join(filterfalse(is_missing, names[self.numeric[0] :]))
            wordy = not any(map(is_number, names)) and any(map(str.isalpha, heads))
            prose = names == line.text.split()[-len(names) :] and _PROSE.search(" ".join(names))
            if line < first and self._fits(names) and not prose and (places[line] or wordy):
                alike, whole = self.delimiter in line.text + " ", all(filled(names)[1:])
                ranks[line] = (len(places[line]), alike, whole, not line.comment)
        best = max(reversed(ranks), key=ranks.__getitem__, default=None)
        for line in filter(places.get, reversed(places)):
            if not best or not places[best]:
                cause = f"It does not plainly name the {self._usual} cells of line {first.number}"
                raise _doubt(line, f"{cause}: see --decimal-comma, or choose columns by number")
            # A title stands above its header, but units or a comment may stand on either side.
            rival = ranks.get(line) == ranks[best] and places[line] != places[best]
            if rival and (self.delimiter != " " or best.comment):
                raise _doubt(line, f"For line {best.number}, skip {best.number - 1} lines")
        return best

    def _column_numbers(self) -> Line | None:
        """pandas names bare columns 0, 1, 2, …, which stands out above rows of fractions."""
        first, cells = min(self.top.items())
        numbers = cells if cells[0] else cells[1:]
        whole = all(cell.lstrip("-").isdecimal() for row in self.top.values() for cell in row)
        if len(cells) < 2 or whole or numbers != list(map(str, range(len(numbers)))):
            return None
        if cells[0]:
            raise _doubt(first, "If it is a row, pass --no-header")
        return first
