"""Keeps finished units of work in an SQLite file, whose transactions survive a killed process."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import numpy as np

from .._base.checks import Floats
from .._engines import Problem, Result, Stage, Task
from .._files.atomic import PathLike

if TYPE_CHECKING:
    import sqlite3

APPLICATION_ID = int.from_bytes(b"krrf")
FORMAT = 1


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part, "<f8").data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()


def _key(stage: Stage, line: tuple[float, Floats], folds: range) -> str:
    return _digest([stage.backend, stage.extended, stage.careful, *line, folds.start, folds.stop])


class Checkpoint:
    """Without a database it keeps nothing."""

    def __init__(self, database: "sqlite3.Connection | None" = None) -> None:
        self._database = database

    def read(self, stage: Stage, line: tuple[float, Floats], folds: range) -> Result | None:
        if self._database is None:
            return None
        query = "SELECT scores, method FROM units WHERE key = ?"
        row = self._database.execute(query, [_key(stage, line, folds)]).fetchone()
        return (np.frombuffer(row[0], "<f8").reshape(-1, len(line[1]), 3), row[1]) if row else None

    def write(self, task: Task, results: Sequence[Result]) -> None:
        if self._database is None:
            return
        rows = [
            (_key(task.stage, line, task.folds), scores.astype("<f8").tobytes(), method)
            for line, (scores, method) in zip(task.lines, results, strict=True)
        ]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO units VALUES (?, ?, ?)", rows)


def _claim(database: "sqlite3.Connection", path: PathLike, fingerprint: str) -> None:
    """Sets up an empty file, or checks that a used one belongs to this sweep."""
    (owner,) = database.execute("PRAGMA application_id").fetchone()
    if database.execute("PRAGMA page_count").fetchone() == (0,):
        database.executescript(f"""
            BEGIN;
            PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = {FORMAT};
            CREATE TABLE sweep AS SELECT '{fingerprint}' AS fingerprint;
            CREATE TABLE units (key TEXT PRIMARY KEY, scores BLOB, method TEXT);
            COMMIT;""")
    elif owner != APPLICATION_ID:
        raise ValueError(f"checkpoint {path} is not a krrfast checkpoint. It was left as it is")
    elif database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
        raise ValueError(f"checkpoint {path} was written by a newer krrfast. It was left as it is")
    elif database.execute("SELECT fingerprint FROM sweep").fetchone() != (fingerprint,):
        raise ValueError(
            f"checkpoint {path} was made from other data, folds or settings. It was left as it "
            "is: repeat the original call, or choose another path"
        )


@contextmanager
def open_checkpoint(
    path: PathLike | None, problem: Problem, settings: Iterable[object]
) -> Iterator[Checkpoint]:
    if path is None:
        yield Checkpoint()
        return
    import sqlite3
    from pathlib import Path

    s = problem.samples
    data = [
        s.kernel,
        s.scales,
        s.x,
        s.intercept,
        problem.test_points,
        problem.labels,
        problem.weights,
    ]
    folds = [side for fold in problem.folds for side in fold]
    fingerprint = _digest([*data, *folds, list(problem.sizes), *settings])
    # SQLite takes a file of one byte for an empty database, and would overwrite it.
    if Path(path).is_file() and Path(path).stat().st_size == 1:
        raise ValueError(f"checkpoint {path} is not a krrfast checkpoint. It was left as it is")
    try:
        with closing(sqlite3.connect(Path(path).absolute())) as database:
            _claim(database, path, fingerprint)
            yield Checkpoint(database)
    except sqlite3.OperationalError as error:
        raise OSError(f"checkpoint {path} cannot be used: {error}") from error
    except sqlite3.DatabaseError as error:
        raise ValueError(
            f"checkpoint {path} is damaged, or not a krrfast checkpoint: {error}"
        ) from error
