"""Keeps finished units of work in an SQLite file, whose transactions survive a killed process."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._engines.task import Line, Result, Stage, Status, Task
from .._files.atomic import PathLike
from .._problem.folds import Problem

if TYPE_CHECKING:
    import sqlite3

APPLICATION_ID = int.from_bytes(b"krrf")
FORMAT = 2
UNITS = (
    "CREATE TABLE units (sweep TEXT, key TEXT, scores BLOB, method TEXT, checksum INTEGER, "
    "PRIMARY KEY (sweep, key))"
)


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part, "<f8").data)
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


def _checksum(key: str, scores: bytes, method: bytes) -> int:
    return zlib.crc32(key.encode() + scores + method)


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
        query = """SELECT CAST(scores AS BLOB), CAST(method AS BLOB), checksum FROM units
                   WHERE sweep = ? AND key = ?"""
        row = self.database.execute(query, [self.sweep, key]).fetchone()
        if not row or None in row or row[2] != _checksum(key, *row[:2]):
            return None
        scores = np.frombuffer(row[0], "<f8").astype(float).reshape(-1, len(line[1]), 4)
        return Result(scores, row[1].decode())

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
        checksum = _checksum(key, scores, result.method.encode())
        row = (self.sweep, key, scores, result.method, checksum)
        self.database.execute("INSERT OR REPLACE INTO units VALUES (?, ?, ?, ?, ?)", row)


def _upgrade(database: "sqlite3.Connection", sweep: str) -> None:
    """Format 1 held one sweep, without checksums. A stall was a missing loss without strain."""
    units = database.execute("SELECT key, scores, method FROM units").fetchall()
    database.execute("DROP TABLE units")
    database.execute(UNITS)
    for key, saved, method in units:
        scores = np.frombuffer(saved, "<f8").reshape(-1, 3)
        failure = np.where(scores[:, 2] == 0, Status.STALLED, Status.STRAINED)
        status = np.where(np.isnan(scores[:, 0]), failure, Status.SOLVED)
        Checkpoint(database, sweep).insert(key, Result(np.column_stack([scores, status]), method))


def _claim(
    database: "sqlite3.Connection", problem: Problem, settings: Sequence[object], shared: bool
) -> tuple[Problem, str]:
    """Sets up an empty file, or finds this sweep in a used one. Gives a refusal as ValueError."""
    owner, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    )
    if (owner, version) == (0, 0) and not database.execute(
        "SELECT 1 FROM sqlite_master"
    ).fetchall():
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute("CREATE TABLE sweep (fingerprint TEXT)")
        database.execute(UNITS)
    elif owner != APPLICATION_ID:
        raise ValueError("is not a krrfast checkpoint")
    elif version > FORMAT:
        raise ValueError("was written by a newer krrfast")
    known = [sweep for (sweep,) in database.execute("SELECT fingerprint FROM sweep")]
    sweep = _fingerprint(problem, settings)
    # The first release left groups out by refits, and its sweeps go on that way. With thousands
    # of groups, starting afresh is quicker than even listing the folds.
    if known and sweep not in known and problem.groups is not None and len(problem.groups) < 2000:
        refits = problem.as_folds()
        if (earlier := _fingerprint(refits, settings)) in known:
            problem, sweep = refits, earlier
    if sweep not in known:
        if known and not shared:
            raise ValueError(
                "was made from other data, folds or settings: repeat the original call, or choose "
                "another path"
            )
        database.execute("INSERT INTO sweep VALUES (?)", [sweep])
    if version == 1:
        _upgrade(database, known[0])
    if version != FORMAT:
        database.execute(f"PRAGMA user_version = {FORMAT}")
    return problem, sweep


@contextmanager
def open_checkpoint(
    path: PathLike | None, problem: Problem, settings: Sequence[object], shared: bool
) -> Iterator[tuple[Problem, Checkpoint]]:
    """Gives the problem in the form that was saved. A ``shared`` file may hold other sweeps too."""
    if path is None:
        yield problem, Checkpoint()
        return
    import sqlite3

    # SQLite takes a file of one byte for an empty database, and would overwrite it.
    if Path(path).is_file() and Path(path).stat().st_size == 1:
        raise ValueError(f"checkpoint {path} is not a krrfast checkpoint. It was left as it is")
    try:
        with closing(sqlite3.connect(Path(path).absolute())) as database:
            database.execute("PRAGMA busy_timeout = 600000")  # for others that share the file
            try:
                with database:
                    database.execute("BEGIN IMMEDIATE")
                    problem, sweep = _claim(database, problem, settings, shared)
            except ValueError as refusal:
                raise ValueError(f"checkpoint {path} {refusal}. It was left as it is") from None
            yield problem, Checkpoint(database, sweep)
    except sqlite3.OperationalError as error:
        name = getattr(error, "sqlite_errorname", "")
        cause = str(error)
        if name.startswith("SQLITE_IOERR") and name.endswith("LOCK"):
            cause = "its file system has no locks. Put it on another, such as a local disk"
        raise OSError(f"checkpoint {path} cannot be used: {cause}") from error
    except sqlite3.DatabaseError as error:
        raise ValueError(
            f"checkpoint {path} is damaged, or not a krrfast checkpoint: {error}"
        ) from error
