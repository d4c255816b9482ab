"""Reads environment variables on the path of every call."""

import os
from collections.abc import Callable


def variable(name: str) -> Callable[[], str]:
    """A function that gives the variable's present value, or "".

    ``os.environ.get`` raises and catches two exceptions for a missing name, which is several
    percent of a small fit. The dictionary behind it answers that case at once.
    """
    key = os.fsencode(name) if os.supports_bytes_environ else name

    def read() -> str:
        stored = getattr(os.environ, "_data", None)
        return os.environ.get(name, "") if stored is None or key in stored else ""

    return read
