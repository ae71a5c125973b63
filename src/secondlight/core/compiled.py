"""Numba, with a cache on disk that may be read-only or damaged."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable], Callable]:
    """For loops that Python calls. Their helpers take a plain `njit`, and are cached with them."""

    def decorate(function: Callable) -> Callable:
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
