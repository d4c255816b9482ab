"""Saved objects: a JSON header and plain arrays in one zip file. docs/formats.md describes it."""

import json
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Collection
from typing import IO, Any, TypeAlias

import numpy as np

from .._problem.sets import Sets, restored
from .atomic import PathLike, atomic_write

Record: TypeAlias = dict[str, Any]

FORMAT = 3
HEADER = "krrfast.json"
# No deflated stream grows by more than this.
MOST_INFLATION = 1032


def save(path: PathLike, kind: str, record: Record) -> None:
    """Write nested dicts and lists of JSON values and arrays."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return float(value) if isinstance(value, np.floating) else value.item()
        if isinstance(value, Sets):
            return {"$sets": {name: getattr(value, name) for name in ("members", "kinds", "sizes")}}
        name = f"{len(arrays)}.npy"
        array = np.asarray(value)
        arrays[name] = array.astype(float) if array.dtype in (object, np.longdouble) else array
        return {"$array": name}

    header = json.dumps(
        {"format": FORMAT, "kind": kind, "record": record}, default=set_aside, indent=1
    )
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(HEADER, header)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: PathLike, kinds: Collection[str], restore: Callable[[str, Record], Any]) -> Any:
    """What ``restore`` makes of the file's kind and record. Nothing in the file is executed."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                text = archive.read(HEADER)
                header = json.loads(text)
                if header["format"] <= FORMAT and header["kind"] in kinds:
                    size = os.fstat(file.fileno()).st_size
                    return restore(header["kind"], _record(archive, text, size))
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            NotImplementedError,
            RuntimeError,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            OverflowError,
            SyntaxError,
            tokenize.TokenError,
        ) as error:
            raise ValueError(
                f"{path} is not a krrfast file, or is truncated or damaged: {error}"
            ) from error
    raise ValueError(
        f"{path} holds a {header['kind']} of format {header['format']}, from a newer krrfast. "
        f"This one reads format {FORMAT}: upgrade it"
    )


def _claimed_bytes(member: IO[bytes]) -> int:
    """What NumPy would allocate for an array, before it has read any of it."""
    npy = np.lib.format
    first = npy.read_magic(member) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(member)
    member.seek(0)
    # An empty array, or one of empty items, costs nothing until something is sized after it.
    if 0 in shape:
        return 0 if max(map(abs, shape)) < 2**31 else max(map(abs, shape))
    return abs(math.prod(shape)) * max(dtype.itemsize, 1)


def _record(archive: zipfile.ZipFile, header: bytes, file_size: int) -> Any:
    def fetch(node: Record) -> Any:
        if "$sets" in node:
            return restored(**node["$sets"])
        if "$array" not in node:
            return node
        info = archive.getinfo(node["$array"])
        inflation = 1 if info.compress_type == zipfile.ZIP_STORED else MOST_INFLATION
        with archive.open(info) as member:
            if _claimed_bytes(member) > min(info.file_size, inflation * file_size):
                raise ValueError(f"{info.filename} claims more numbers than the file holds")
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # Reading to the end also verifies the checksum.
                raise ValueError(f"{node['$array']} is longer than its header says")
        return array

    return json.loads(header, object_hook=fetch)["record"]
