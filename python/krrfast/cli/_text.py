"""Reads the rows of a text table, with every digit, and says what is wrong with any that is not."""

import re
from array import array
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TextIO

import numpy as np

from .._base.checks import LARGEST, Floats
from .._runtime.threads import thread_count
from ._blocks import Rows, parse
from ._cells import filled, is_comment, is_empty, is_missing, split, to_number
from ._layout import TYPICAL_LINES, Layout
from ._sources import Block, Line, Source, TextOptions
from ._table import Columns, Table, listing, shorten

# The top of a file is this many lines besides comments, or fewer if they are long.
TOP_LINES, TOP_CHARACTERS, PEEKED_LINES = 400, 2**17, 200
# pandas pays for each column of each block, so a block of long lines is larger.
BLOCK_CHARACTERS, BLOCK_LINES, MOST_THREADS = 2**22, 256, 4
# In a smaller table, such as the corners of a square, a row may be the sum of others by design.
LEAST_SUMMED = 6

_MAY_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_GROUPED_DIGITS = re.compile(r"[-+−]?\d{1,3}(?:[.,'’\s]\d{3})+(?:[.,]\d+)?")
_SUMMARY = re.compile(
    r"(?i)(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|mean|average|avg|median|std(?:dev)?)[.:]?"
)


class TextTable(Table):
    """pandas reads each block. One that it refuses is gone through cell by cell, which finds a
    rarer spelling of a number, the end of the table, or the cell at fault.
    """

    def __init__(self, file: TextIO, wanted: Collection[str], options: TextOptions) -> None:
        self._source, self._options = Source(file, options), options
        self._head: list[Line] = []
        plain: list[Line] = []
        comments: list[Line] = []
        while len(plain) < TOP_LINES and (block := self._source.read(TOP_CHARACTERS // 16)):
            if "\0" in block.text:
                raise ValueError("this is not text, or it needs --encoding, such as utf-16-le")
            for line in block.lines():
                self._head.append(line)
                if not is_empty(line.text):
                    (comments if self._is_comment(line) else plain).append(line)
            if len(plain) > 2 * TYPICAL_LINES and sum(len(k.text) for k in plain) > TOP_CHARACTERS:
                break
        if not plain + comments:
            raise ValueError("the file is empty")
        self._layout = layout = Layout(plain[:TOP_LINES], comments, wanted, options)
        super().__init__(layout.names)
        for line in comments:
            self._refuse_numbered_label(line)
        top = [line for line in plain if line.number >= layout.start][:PEEKED_LINES]
        rows = ((line.number, layout.cells(line)) for line in top)
        self._top = {k: cells for k, cells in rows if k == layout.start or layout.may_be_row(cells)}
        # A repeat of such a header would pass for a row.
        header = layout.header
        self._numbered_header = header and layout.is_row(layout.cells(header)) and header.text
        self._mark = "," if options.decimal_comma else None
        # The first number with a comma, for as long as all of them could be whole thousands.
        self._doubt: str | None = None
        self._comments: list[Line] = []
        self._headers: list[Line] = []
        self._footer: list[Line] = []
        self._note("skipped above the rows", layout.skipped)

    def _note(self, what: str, lines: Sequence[Line]) -> None:
        if lines:
            numbers, first = listing([str(k.number) for k in lines]), lines[0].text.strip()
            self.notes.append(f"{what}: line {numbers}, starting with {shorten(first)}")

    def peek(self, column: int) -> Iterator[str]:
        return (cell for cells in self._top.values() for cell in cells[column : column + 1])

    def number(self, cell: str) -> float | None:
        return None if "," in cell and self._mark != "," else to_number(cell)

    def read(
        self, numbers: Sequence[Columns], texts: Columns
    ) -> tuple[list[Floats], list[list[str]]]:
        # These grow in place, where joining the blocks at the end would double the memory.
        stores, lines = [array("d") for _ in numbers], self.lines
        labels: list[list[str]] = [[] for _ in texts]
        used = sorted(set(chain(*numbers)))
        places = [np.searchsorted(used, columns) for columns in numbers]
        last = deque[Block](maxlen=2)
        for block, ahead in self._blocks(used, texts):
            rows = ahead.result() if ahead and not self._footer else None
            if rows is None:
                plain = list(self._plain(block.lines()))
                if ahead and not self._footer:
                    text = "\n".join(line.text for line in plain)
                    rows = self._quickly(text, [line.number for line in plain], used, texts)
                rows = rows or self._carefully(plain, used, texts)
            for store, columns in zip(stores, places, strict=True):
                store.frombytes(rows.values.T[columns].T.tobytes())
            for label, cells in zip(labels, rows.texts, strict=True):
                label += cells
            lines.extend(rows.lines)
            last.extend([block] if rows.lines else [])
        if not lines:
            raise ValueError("there are no rows below the header")
        if self._doubt:
            raise ValueError(
                f"{self._doubt} may have a decimal comma or a thousands separator: "
                "pass --decimal-comma, or save the file without the separators"
            )
        shapes = [(len(lines), len(columns)) for columns in numbers]
        matrices = [np.reshape(*pair) for pair in zip(stores, shapes, strict=True)]
        if self._options.last_line is None:
            self._refuse_totals(last, matrices)
        self._note("skipped as comments among the rows", self._comments)
        self._note("skipped as repeats of the header", self._headers)
        self._note("skipped below the rows", self._footer)
        return matrices, labels

    def _blocks(
        self, used: Columns, texts: Columns
    ) -> Iterator[tuple[Block, Future[Rows | None] | None]]:
        """Each with pandas' reading of it, which is started a few blocks ahead."""
        head = [line for line in self._head if line.number >= self._layout.start]
        # The first row goes alone, as it usually settles the decimal mark.
        yield Block.of(head[:1]), None
        size = max([BLOCK_CHARACTERS, *(BLOCK_LINES * len(line.text) for line in head[:1])])
        # glibc keeps freed memory up to twice the largest chunk that it has freed. With less,
        # the buffers of each block go back to the system, and their pages are faulted in again.
        np.empty(7 * BLOCK_CHARACTERS, np.uint8)
        threads = min(thread_count(), MOST_THREADS)
        queue = deque[tuple[Block, Future[Rows | None]]]()
        with ThreadPoolExecutor(threads) as pool:
            for block in chain([Block.of(head[1:])], iter(lambda: self._source.read(size), None)):
                work = (block.text, block.numbers, used, texts)
                queue.append((block, pool.submit(self._quickly, *work)))
                if len(queue) > threads:
                    yield queue.popleft()
            yield from queue

    def _quickly(self, text: str, lines: Sequence[int], *columns: Columns) -> Rows | None:
        signed = ("#" in text or "@" in text) and any(map(is_comment, text.split("\n")))
        if self._doubt or (signed and self._options.comments):
            return None
        if self._numbered_header and self._numbered_header in text:
            return None
        return parse(text, lines, self._layout, self._mark, *columns)

    def _is_comment(self, line: Line) -> bool:
        return self._options.comments and bool(is_comment(line.text))

    def _refuse_numbered_label(self, line: Line) -> None:
        if re.match(r'"?#\d+"?[,;\s]', line.text) and self._layout.is_row(self._layout.cells(line)):
            raise ValueError(
                f"line {line.number} may be a comment, or a row whose name starts with '#': "
                "put a space after the '#', or pass --no-comments"
            )

    def _plain(self, lines: Iterable[Line]) -> Iterator[Line]:
        layout = self._layout
        for line in lines:
            if "\n" in line.text:
                parts = line.text.replace('"', "").split("\n")
                if sum(layout.is_row(split(part, layout.delimiter)) for part in parts) > 1:
                    raise ValueError(
                        f"a quote on line {line.number} runs on to line "
                        f"{line.number + len(parts) - 1}, over what may be rows: close or remove it"
                    )
            if self._is_comment(line):
                self._refuse_numbered_label(line)
                self._comments.append(line)
            elif not is_empty(line.text):
                yield line

    def _carefully(self, lines: list[Line], used: Columns, texts: Columns) -> Rows:
        layout, numbers, values = self._layout, list[int](), array("d")
        labels: list[list[str]] = [[] for _ in texts]
        for line in lines:
            cells = layout.cells(line)
            place = f"row {len(self.lines) + len(numbers) + 1} (line {line.number})"
            if self._footer and layout.is_row(cells):
                end = self._footer[0]
                raise ValueError(
                    f"line {end.number}, {shorten(end.text.strip())}, is no row, but line "
                    f"{line.number} is one: remove what lies between the rows, or choose one table "
                    f"with --last-line {end.number - 1} or --skip-lines {end.number}"
                )
            if layout.header and not self._footer and line.text == layout.header.text:
                self._headers.append(line)
            elif self._footer or ((self.lines or numbers) and not layout.may_be_row(cells)):
                self._footer.append(line)
            else:
                if not layout.least <= len(cells) or len(filled(cells)) > layout.most:
                    raise ValueError(f"{place} {self._wrong_width(cells, line)}")
                cells += [""] * (layout.most - len(cells))
                values.extend([self._number(cells, column, place, used) for column in used])
                numbers.append(line.number)
                for label, column in zip(labels, texts, strict=True):
                    label.append(cells[column])
        return Rows(numbers, np.reshape(values, (len(numbers), len(used))), labels)

    def _wrong_width(self, cells: list[str], line: Line) -> str:
        width, count = len(self.names), len(cells)
        fault = (
            f"it ends before {self.describe(count)}"
            if count < width
            else f"it goes on after {self.describe(width - 1)}"
        )
        advice = (
            "use --skip-lines, --delimiter or --decimal-comma"
            if line.number == self._layout.start
            else f"--last-line {line.number - 1} ends the table"
        )
        return f"should have {width} cells, but has {count}: {fault}. If it is no row, {advice}"

    def _number(self, cells: list[str], column: int, place: str, used: Columns) -> float:
        def name_cell() -> str:
            return f"{place}, {self.describe(column)}: {shorten(cell)}"

        if (value := to_number(cell := cells[column])) is None:
            raise ValueError(f"{name_cell()} {self._fault(cell, column, used)}")
        if abs(value) > LARGEST:
            raise ValueError(f"{name_cell()} lies beyond ±{LARGEST:g}")
        if mark := "," if "," in cell else "." if "." in cell else None:
            if self._mark not in (None, mark):
                raise ValueError(
                    f"{name_cell()} has {mark!r} where other numbers have {self._mark!r}: "
                    "save the file with one decimal mark and no thousands separators"
                )
            if self._layout.delimiter == ";" or not _MAY_BE_THOUSANDS.fullmatch(cell):
                self._doubt = None
            elif self._mark is None:
                self._doubt = name_cell()
            self._mark = mark
        return value

    def _fault(self, cell: str, column: int, used: Columns) -> str:
        if _GROUPED_DIGITS.fullmatch(cell):
            return "has thousands separators: save the file without them"
        text = [k for k in used if all(to_number(other) is None for other in self.peek(k))]
        if column in text:
            return f"is not a number. {self.ignoring(text)}"
        if is_missing(cell):
            return "is a missing or non-finite value: fill it in or remove the row"
        advice = "" if self.named else ", or point to a header with --skip-lines and --header"
        return f"is not a number: correct it, end the table above it with --last-line{advice}"

    def _refuse_totals(self, blocks: Iterable[Block], matrices: list[Floats]) -> None:
        """A total is known by a label that no other row has, or as the sum of the rows above it."""
        last = [self.lines[row] for row in range(len(self.lines))[-TYPICAL_LINES:]]
        tail = (line for block in blocks for line in block.tail(last[0]).lines())
        near = self._top | {k.number: self._layout.cells(k) for k in tail if k.number in last}
        text = set(range(self._layout.numeric[-1])).difference(self._layout.numeric)
        found = [
            (number, cells[k].lower())
            for number, cells in near.items()
            for k in text
            if k < len(cells) and _SUMMARY.fullmatch(cells[k])
        ]
        counts = Counter(label for _, label in found)
        totals = [
            k for k, label in found if k <= last[-1] and (counts[label] == 1 or "sub" in label)
        ]
        columns = [column for matrix in matrices for column in matrix.T]
        if (
            len(self.lines) >= LEAST_SUMMED
            and len(columns) > 1
            and all(abs(c[:-1].sum() - c[-1]) <= 1e-4 * abs(c[-1]) for c in columns)
            and any(c[-1] for c in columns)
        ):
            totals.append(self.lines[-1])
        if totals:
            raise ValueError(
                f"{self.place(self.lines.index(min(totals)))} looks like a total of other rows: "
                f"remove it, or end the table with --last-line {min(totals) - 1}. If it is data, "
                f"pass --last-line {self.lines[-1]}"
            )
