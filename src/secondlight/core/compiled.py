"""Numba, with a cache on disk that may be read-only, damaged or stale."""

import hashlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

FAST = {"contract", "reassoc", "nsz", "arcp", "afn"}  # all of fastmath that keeps NaN and infinity


def compiled(**options: Any) -> Callable[[Callable], Callable]:
    """For loops that Python calls. Their helpers take a plain `njit`, here or in their folder."""

    def decorate(function: Callable) -> Callable:
        # Numba watches only the loop's own file, but names the cache after the loop.
        function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
        try:
            fast = njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # there is no folder that the cache can be written to
            return njit(nogil=True, **options)(function)

        @wraps(function)
        def call(*arguments: Any) -> Any:
            if not fast.signatures:
                try:
                    return fast(*arguments)
                except Exception:  # a damaged cache raises anything; a real fault will come again
                    fast.recompile()
            return fast(*arguments)

        return call

    return decorate


def _digest(folder: Path) -> str:
    sources = (path.read_bytes() for path in (Path(__file__), *sorted(folder.glob("*.py"))))
    return hashlib.sha256(b"".join(text for text in sources if b"njit" in text)).hexdigest()[:12]


@njit(inline="always")
def combine(weights: np.ndarray, rows: np.ndarray, size: int, out: np.ndarray) -> None:
    """Σₖ weightsₖ rowsₖ, of the first `size`. Four at a time, to write `out` less often."""
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(0, size - 3, 4):
        w, x, y, z = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(len(out)):
            out[i] += w * rows[k, i] + x * rows[k + 1, i] + y * rows[k + 2, i] + z * rows[k + 3, i]
    for k in range(size - size % 4, size):
        w = weights[k]
        for i in range(len(out)):
            out[i] += w * rows[k, i]
