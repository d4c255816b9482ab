"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

Progress: TypeAlias = bool | Literal["auto"]
Counter: TypeAlias = Callable[[int], object]


@contextmanager
def progress_bar(progress: Progress, label: str) -> Iterator[tuple[Counter, Counter]]:
    """Gives one function that counts planned work, and one that counts finished work.

    With "auto", a bar appears on a terminal or in a notebook once the work has taken half a second.
    """
    if progress not in (True, False, "auto"):
        raise ValueError(f"progress must be True, False or 'auto', not {progress!r}")
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not progress or (progress == "auto" and not watched):
        yield (lambda _: None), (lambda _: None)
        return
    from tqdm import tqdm

    auto = progress == "auto"
    with tqdm(total=0, desc=label, delay=0.5 * auto, leave=not auto, miniters=0) as bar:

        def plan(count: int) -> None:
            bar.total += count

        yield plan, bar.update
