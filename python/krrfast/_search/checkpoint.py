"""Keeps finished units of work in an SQLite file, whose transactions survive a killed process."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engines.task import Line, Result, Stage, Status, Task
from .._files.atomic import PathLike, atomic_write
from .._problem.folds import Problem
from .._problem.sets import Sets
from .._runtime.locks import lacks_locks

if TYPE_CHECKING:
    import sqlite3

APPLICATION_ID = int.from_bytes(b"krrf")
FORMAT = 2
SWEEPS = "CREATE TABLE sweep (fingerprint TEXT)"
UNITS = (
    "CREATE TABLE units (sweep TEXT, key TEXT, scores BLOB, method TEXT, checksum INTEGER, "
    "PRIMARY KEY (sweep, key))"
)
DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
NO_LOCKS = "its file system has no locks. Put it on another, such as a local disk"
INSERT = "INSERT OR REPLACE INTO units VALUES (?, ?, ?, ?, ?)"


class _Refusal(Exception):
    """Why a file is left alone."""


class _Damage(Exception):
    """The structure of a checkpoint is broken."""


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part, "<f8").data)
        elif isinstance(part, Sets):
            digest.update(_digest([part.members, part.starts, part.kinds.tolist()]).encode())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()


def _fingerprint(p: Problem, settings: Iterable[object]) -> str:
    s, z = p.samples, p.test.x if p.test else None
    data = [s.kernel, s.scales, s.x, s.intercept, z, p.labels, p.weights]
    folds = [side for fold in p.folds for side in fold]
    extras = [part for part in (s.gradients, p.groups if p.grouped else None) if part is not None]
    return _digest([*data, *folds, list(p.sizes), *settings, *extras])


def _key(backend: str, stage: Stage, line: Line, folds: range) -> str:
    careful = stage in (Stage.CAREFUL, Stage.EXTENDED_CAREFUL)
    arithmetic = "refined" if stage == Stage.REFINED else stage > Stage.REFINED
    return _digest([backend, arithmetic, careful, *line, folds.start, folds.stop])


def _checksum(sweep: str, key: str, scores: bytes, method: str) -> int:
    return zlib.crc32((sweep + key).encode() + scores + method.encode())


def _is_sound(row: Sequence[Any]) -> bool:
    """Whether a row of the units is as it was written."""
    return tuple(map(type, row)) == (str, str, bytes, str, int) and row[4] == _checksum(*row[:4])


@dataclass
class Checkpoint:
    """The units of one sweep. Without a database it keeps nothing."""

    database: "sqlite3.Connection | None" = None
    sweep: str = ""

    def read(self, backend: str, stage: Stage, line: Line, folds: range) -> Result | None:
        """A damaged unit counts as missing."""
        if self.database is None:
            return None
        key = _key(backend, stage, line, folds)
        query = "SELECT scores, method, checksum FROM units WHERE sweep = ? AND key = ?"
        row = self.database.execute(query, [self.sweep, key]).fetchone()
        if not row or not _is_sound((self.sweep, key, *row)):
            return None
        scores = np.frombuffer(row[0], "<f8").astype(float).reshape(-1, len(line[1]), 4)
        return Result(scores, row[1])

    def folds_per_unit(self, backend: str, stage: Stage, lines: Sequence[Line], most: int) -> int:
        """How these lines were split when they were saved, or zero. Releases differ in that."""
        for step in range(most, 0, -1) if self.database and most > 1 else ():
            if any(self.read(backend, stage, line, range(step)) for line in lines):
                return step
        return 0

    def write(self, task: Task, results: Sequence[Result]) -> None:
        """What did not fit into memory is left out, for a larger machine to do."""
        if self.database is None:
            return
        with self.database:
            for line, result in zip(task.lines, results, strict=True):
                if not result.refusal:
                    self.insert(_key(task.backend, task.stage, line, task.folds), result)

    def insert(self, key: str, result: Result) -> None:
        assert self.database is not None
        scores = result.scores.astype("<f8").tobytes()
        row = (self.sweep, key, scores, result.method)
        self.database.execute(INSERT, (*row, _checksum(*row)))


def _upgrade(database: "sqlite3.Connection", sweep: str) -> None:
    """Format 1 held one sweep, without checksums. A stall was a missing loss without strain."""
    units = database.execute("SELECT key, scores, method FROM units").fetchall()
    for table in ("sweep", "units"):
        database.execute(f"DROP TABLE {table}")
    _create(database)
    database.execute("INSERT INTO sweep VALUES (?)", [sweep])
    for key, saved, method in units:
        scores = np.frombuffer(saved, "<f8").reshape(-1, 3)
        failure = np.where(scores[:, 2] == 0, Status.STALLED, Status.STRAINED)
        status = np.where(np.isnan(scores[:, 0]), failure, Status.SOLVED)
        Checkpoint(database, sweep).insert(key, Result(np.column_stack([scores, status]), method))


def _connect(path: Path) -> "sqlite3.Connection":
    import sqlite3

    database = sqlite3.connect(path)
    database.text_factory = lambda text: text.decode(errors="replace")
    database.execute("PRAGMA busy_timeout = 600000")  # for others that share the file
    return database


def _create(database: "sqlite3.Connection") -> None:
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT}")
    database.execute(SWEEPS)
    database.execute(UNITS)


def _is_intact(database: "sqlite3.Connection", version: int) -> bool:
    tables = {sql for (sql,) in database.execute("SELECT sql FROM sqlite_master") if sql}
    if version != 1 and (
        tables != {SWEEPS, UNITS}
        or database.execute("SELECT sweep FROM units EXCEPT SELECT * FROM sweep").fetchall()
    ):
        return False
    return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def _rebuild(path: Path) -> None:
    """Replaces a damaged checkpoint by its sound units."""
    import sqlite3

    rows = []
    with suppress(sqlite3.DatabaseError, UnicodeError), closing(_connect(path)) as damaged:
        for row in damaged.execute("SELECT * FROM units"):
            if _is_sound(row):
                rows.append(row)
    known = {row[0] for row in rows}
    with closing(sqlite3.connect(":memory:")) as fresh, atomic_write(path) as file:
        with fresh:
            _create(fresh)
            fresh.executemany("INSERT INTO sweep VALUES (?)", [[name] for name in known])
            fresh.executemany(INSERT, rows)
        file.write(fresh.serialize())


def _claim(
    database: "sqlite3.Connection", problem: Problem, settings: Sequence[object], shared: bool
) -> tuple[Problem, str]:
    """Sets up an empty file, or finds this sweep in a used one."""
    owner, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    )
    if (owner, version) == (0, 0) and not database.execute(
        "SELECT 1 FROM sqlite_master"
    ).fetchall():
        _create(database)
    elif owner != APPLICATION_ID:
        raise _Refusal("is not a krrfast checkpoint")
    elif version > FORMAT:
        raise _Refusal("was written by a newer krrfast")
    elif not _is_intact(database, version):
        raise _Damage
    known = [sweep for (sweep,) in database.execute("SELECT fingerprint FROM sweep")]
    sweep = _fingerprint(problem, settings)
    # The first release left groups out by refits, and its sweeps go on that way. With thousands
    # of groups, starting afresh is quicker than even listing the folds.
    if known and sweep not in known and problem.groups is not None and len(problem.groups) < 2000:
        refits = problem.as_folds()
        if (earlier := _fingerprint(refits, settings)) in known:
            problem, sweep = refits, earlier
    if sweep not in known and known and not shared:
        raise _Refusal(
            "was made from other data, folds or settings: repeat the original call, or choose "
            "another path"
        )
    if version == 1:
        _upgrade(database, known[0])
    if sweep not in known:
        database.execute("INSERT INTO sweep VALUES (?)", [sweep])
    return problem, sweep


def _open(
    path: Path, problem: Problem, settings: Sequence[object], shared: bool
) -> tuple[Problem, Checkpoint]:
    with ExitStack() as stack:
        database = stack.enter_context(closing(_connect(path)))
        with database:
            database.execute("BEGIN IMMEDIATE")
            problem, sweep = _claim(database, problem, settings, shared)
        stack.pop_all()
        return problem, Checkpoint(database, sweep)


def _open_or_rebuild(
    path: Path, problem: Problem, settings: Sequence[object], shared: bool
) -> tuple[Problem, Checkpoint]:
    import sqlite3

    try:
        return _open(path, problem, settings, shared)
    except (_Damage, sqlite3.DatabaseError, UnicodeError) as error:
        # Other failures are those of the disk. SQLite's own message may quote damaged text.
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        forbidden_by_header = name == "SQLITE_READONLY" and os.access(path, os.W_OK)
        if not (forbidden_by_header or name.startswith(DAMAGED)):
            raise
    with path.open("rb") as file:
        if int.from_bytes(file.read(72)[68:]) != APPLICATION_ID:
            raise _Refusal("is damaged, or not a krrfast checkpoint")
    _rebuild(path)
    return _open(path, problem, settings, shared)


@contextmanager
def open_checkpoint(
    path: PathLike | None, problem: Problem, settings: Sequence[object], shared: bool
) -> Iterator[tuple[Problem, Checkpoint]]:
    """Gives the problem in the form that was saved. A ``shared`` file may hold other sweeps too."""
    if path is None:
        yield problem, Checkpoint()
        return
    import sqlite3

    file = Path(path).absolute()
    # SQLite takes one kind of missing lock for a busy one, and would wait for it.
    if lacks_locks(file.parent):
        raise OSError(f"checkpoint {path} cannot be used: {NO_LOCKS}")
    try:
        # SQLite takes a file of one byte for an empty database, and would overwrite it.
        if file.is_file() and file.stat().st_size == 1:
            raise _Refusal("is not a krrfast checkpoint")
        problem, checkpoint = _open_or_rebuild(file, problem, settings, shared)
        assert checkpoint.database is not None
        with closing(checkpoint.database):
            yield problem, checkpoint
    except _Refusal as refusal:
        raise ValueError(f"checkpoint {path} {refusal}. It was left as it is") from None
    except sqlite3.OperationalError as error:
        name = getattr(error, "sqlite_errorname", "")
        cause = NO_LOCKS if name.startswith("SQLITE_IOERR") and name.endswith("LOCK") else error
        raise OSError(f"checkpoint {path} cannot be used: {cause}") from error
    except sqlite3.DatabaseError as error:
        raise ValueError(
            f"checkpoint {path} is damaged, or not a krrfast checkpoint: {error}"
        ) from error
