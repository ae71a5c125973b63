"""Notes on what a run assumed or left out, from wherever it happens to the closing lines."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MOST_NAMED = 8

_open: ContextVar[dict[str, None] | None] = ContextVar("notes", default=None)


def note(*lines: str) -> None:
    """A line that is noted twice is kept once."""
    if (notes := _open.get()) is not None:
        notes.update(dict.fromkeys(lines))


@contextmanager
def collected() -> Iterator[dict[str, None]]:
    """The keys are the notes made inside the block. They go no further unless noted again."""
    notes: dict[str, None] = {}
    token = _open.set(notes)
    try:
        yield notes
    finally:
        _open.reset(token)


def so_far() -> list[str]:
    return list(_open.get() or ())


def some_of(names: Iterable[object]) -> str:
    listed = list(map(str, names))
    rest = len(listed) - MOST_NAMED
    return ", ".join(listed[:MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
