"""What both formats need: intervals, digits, and a checksum that tells if a file was edited."""

import json
import re
import textwrap
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from astropy.table import Table, vstack

from secondlight.core.errors import InputError

INTERVAL_ENDS = (("_low", "_high"), ("_early", "_late"))
MOST_ROWS = 100_000
CHECKSUM = re.compile(r"secondlight \S+, checksum (\w{8})")


def intervals(names: Sequence[str]) -> dict[str, list[str]]:
    """For each column that has them, the two that hold the ends of its interval."""
    found = ((name, [name + end for end in ends]) for name in names for ends in INTERVAL_ENDS)
    return {name: ends for name, ends in found if set(ends) <= set(names)}


def is_unedited(text: str) -> bool:
    """People give these tables captions, and such a file is no longer ours to replace."""
    stated = CHECKSUM.search(text)
    return stated is not None and stated[1] == _checksum(text.replace(stated[1], "", 1))


def mantissa_and_power(value: float) -> tuple[str, int]:
    mantissa, power = f"{value:.1e}".split("e")
    return mantissa, int(power)


def decimals_for(size: float, figures: int) -> int:
    return figures - 1 - mantissa_and_power(size)[1]


def joined(first: Table, rest: Iterator[Table]) -> Table:
    parts = [first]
    while sum(map(len, parts)) <= MOST_ROWS:
        if (part := next(rest, None)) is None:
            return vstack(parts, metadata_conflicts="silent")
        parts.append(part)
    raise InputError(f"a table for a journal holds at most {MOST_ROWS:,} rows; write .csv first")


def provenance_lines(table: Table) -> list[str]:
    return textwrap.wrap(json.dumps(table.meta.get("provenance", {})), 76)


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def write_checked(text: str, path: Path) -> None:
    stamped = text.replace(", checksum ", f", checksum {_checksum(text)}", 1)
    path.write_text(stamped, encoding="utf-8")
