"""One table of named columns, from memory or from all the tables of a file."""

import os
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from astropy.table import MaskedColumn, Table, vstack

from secondlight.core.columns import Aliases, Columns, every_name, plain
from secondlight.core.errors import InputError, UsageError, naming, parsing
from secondlight.core.files import PathLike
from secondlight.core.notes import note
from secondlight.core.reading import Block, read_blocks

TableLike: TypeAlias = Table | PathLike


def origin_of(source: TableLike) -> str:
    if not isinstance(source, Table | str | os.PathLike):
        raise UsageError(f"a {type(source).__name__} is no table; give a table, a frame or a path")
    return "the table" if isinstance(source, Table) else str(source)


def read_table(
    source: TableLike, aliases: Aliases, *required: str, rewrite: Callable[[str], str] = str
) -> Columns:
    """The rows of every table that has the `required` columns. Any other table is named."""
    origin = origin_of(source)
    with naming(origin):
        if isinstance(source, Table):
            parts = [Columns(source, aliases, origin)]
        else:
            blocks = read_blocks(source, every_name(aliases), rewrite=rewrite)
            parts = [Columns(table, aliases, origin) for table in tables_in(blocks)]
        known = [[name for name in required or aliases if name in part] for part in parts]
        fullest = max(known, key=len)
        parts[known.index(fullest)].require(*required)
        used = []
        for number, (part, names) in enumerate(zip(parts, known, strict=True), 1):
            if names == fullest or (names and not required):
                used.append(part)
            else:
                note(f"skipped table {number} of {origin}, which has no {', '.join(fullest[:4])}")
        return Columns(stacked(used), aliases, origin)


def tables_in(blocks: Sequence[Block]) -> list[Table]:
    if not (tables := [block.data for block in blocks if block.kind == "table"]):
        raise InputError("holds no table")
    return tables


def stacked(parts: list[Columns]) -> Table:
    """Each column takes the name, and the unit, that it has in the first table that holds it."""
    if len(parts) == 1:
        return parts[0].table
    first: dict[str, tuple[str, str | None]] = {}
    tables = []
    for part in parts:
        wanted = {part.name(name): name for name in part.aliases if name in part}
        spellings, table = [plain(name) for name in part.table.colnames], Table()
        for name, spelling in zip(part.table.colnames, spellings, strict=True):
            key = wanted.get(name, spelling if spellings.count(spelling) == 1 else name)
            title, unit = first.setdefault(key, (name, part.unit(name)))
            table[title] = part.table[name]
            if unit and part.unit(name) not in (None, unit):
                table[title] = part.quantities(name, unit)
            table[title].unit = unit
        tables.append(table)
    for title, _ in first.values():
        holders = [table for table in tables if title in table.colnames]
        kinds = {table[title].dtype.kind for table in holders}
        if len(kinds) > 1 and kinds - set("iuf"):  # words in one table and numbers in another
            for table in holders:
                mask = np.ma.getmaskarray(table[title])
                table[title] = MaskedColumn(np.asarray(table[title]).astype(str), mask=mask)
    with parsing("set of tables"):
        return vstack(tables, metadata_conflicts="silent")
