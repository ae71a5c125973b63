"""The headers of the tables that secondlight writes."""

from functools import cache

from secondlight.core.files import BUNDLED


@cache
def released_headers() -> dict[tuple[str, ...], str]:
    """Every fixed header that a release has written, with its command."""
    lines = (BUNDLED / "headers.txt").read_text(encoding="utf-8").splitlines()
    entries = (line.split(": ") for line in lines if not line.startswith("#"))
    return {tuple(header.split()): command for command, header in entries}
