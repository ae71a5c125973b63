"""Numba, with a cache on disk that may be read-only, damaged or stale."""

import hashlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable], Callable]:
    """For loops that Python calls. Their helpers take a plain `njit`, in the same folder."""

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
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"njit" in text)).hexdigest()[:12]
