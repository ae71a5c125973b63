"""Lists of source ids, and their passage from DR3 to DR4, where an id can be another star's."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError, UsageError
from secondlight.core.notes import note
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia.columns import ID_ALIASES
from secondlight.gaia.xp import DR3, DR4, NO_ID, RELEASES, Release, look_up

Ids = TableLike | Sequence[int | str]
LISTED_ID = re.compile(r"""['"]*(Gaia +E?DR\d +)?\d+"?""", re.IGNORECASE)


def id_table(source: Ids) -> Columns:
    """A table with `source_id`, from one that has it or from a bare list."""
    if not isinstance(source, Table | str | os.PathLike):
        source = Table({"source_id": source})
    table = read_table(source, ID_ALIASES, rewrite=with_header)
    if len(table.table.colnames) == 1:
        table.aliases = {"source_id": table.table.colnames}
    table.require("source_id")
    name = table.name("source_id")
    words = table.text("source_id").tolist() if table.table[name].dtype.kind in "OSU" else []
    if earlier := re.search(r"(?i)dr[ _]?[12]\b", " ".join([name.replace("_", " "), *words])):
        raise InputError(
            f"{table.origin} has {earlier[0].upper()} ids, which can be other stars' in DR3; "
            "turn them into DR3's with the archive's dr2_neighbourhood"
        )
    return table


def with_header(text: str) -> str:
    """A list of ids as people type it, as a table of one column; any other text as it is."""
    bare = (line.partition("#")[0].strip(" \t,;[]") for line in text.splitlines())
    lines = list(filter(None, bare))
    if len(lines) == 1 and re.fullmatch(r"\d{7,}([\s,;]+\d{7,})+", lines[0]):
        lines = re.findall(r"\d+", lines[0])
    # pandas heads a list that has no name with a 0.
    has_header = bool(lines[1:]) and (
        (lines[0] == "0" and len(lines[1]) > 6) or not LISTED_ID.fullmatch(lines[0])
    )
    header, rows = (lines[0], lines[1:]) if has_header else ("0", lines)
    if not rows or re.search(r"[,;\t|]", header) or not all(map(LISTED_ID.fullmatch, rows)):
        return text
    releases = {match[1].upper() for row in rows if (match := re.search(r"(?i)(DR\d) ", row))}
    if len(releases) > 1:
        raise InputError(f"mixes ids of {' and '.join(sorted(releases))}; give each its own list")
    header = f"Gaia_{releases.pop()}" if releases else "source_id" if header == "0" else header
    return "\n".join([header.replace(" ", "_"), *(row.split()[-1].strip("'\"") for row in rows)])


def read_ids(source: Ids | Columns) -> np.ndarray:
    """Sorted and distinct."""
    table = source if isinstance(source, Columns) else id_table(source)
    ids = np.unique(table.identifiers("source_id"))
    if not np.any(ids != NO_ID):
        raise InputError(f"{table.origin} has no source ids")
    return ids[ids != NO_ID]


def release_of(table: Columns) -> Release | None:
    """As far as the ids' column, a designation, `ref_epoch` or a second column of ids tells it."""
    name, first = table.name("source_id"), Columns(table.table[:1], table.aliases)
    if named := re.search(r"dr[ _]?([34])", " ".join([name, *first.text("source_id")]).lower()):
        return RELEASES[f"dr{named[1]}"]
    if "dr3_source_id" in table:
        return DR4
    by_epoch = {release.epoch: release for release in RELEASES.values()}
    return next((by_epoch.get(epoch) for epoch in first.numbers("ref_epoch")), None)


def needs_mapping(table: Columns, release: Release, dr3_ids: bool = False) -> bool:
    """Ids that do not say otherwise are of `release`, or with `dr3_ids` of DR3."""
    own = release_of(table) or (DR3 if dr3_ids else release)
    if own == DR4 and release == DR3:
        raise UsageError(f"{table.origin} has DR4 ids; pass --release dr4")
    return own != release


@dataclass(frozen=True)
class IdMap:
    """One star's id in each release, sorted by DR3's."""

    dr3: np.ndarray
    dr4: np.ndarray

    @classmethod
    def read(cls, source: TableLike | None) -> "IdMap":
        """From `dr3_neighbourhood`, or `fetch`'s catalogue. Of rivals the nearest wins."""
        table = None if source is None else read_table(source, {})
        if table is None or "source_id" not in table or "dr3_source_id" not in table:
            raise UsageError(
                "DR3 ids need a catalogue with source_id and dr3_source_id, as fetch writes for DR4"
            )
        pairs = np.array([table.identifiers(name) for name in ("dr3_source_id", "source_id")])
        is_probable = table.flags("probable_match") if "probable_match" in table else True
        rows = np.flatnonzero(is_probable & (pairs != NO_ID).all(axis=0))
        rows = rows[np.argsort(table.numbers("angular_distance")[rows], kind="stable")]
        rows = rows[np.sort(np.unique(pairs[1, rows], return_index=True)[1])]
        return cls(*pairs[:, rows[np.unique(pairs[0, rows], return_index=True)[1]]])

    def to_dr4(self, ids: np.ndarray) -> np.ndarray:
        return look_up(ids, self.dr3, self.dr4, NO_ID)

    def to_dr3(self, ids: np.ndarray) -> np.ndarray:
        order = np.argsort(self.dr4)
        return look_up(ids, self.dr4[order], self.dr3[order], NO_ID)

    def mapped(self, table: Columns) -> Table:
        """The rows that have a DR4 id, under it."""
        ids = table.identifiers("source_id")
        rows = table.table.copy(copy_data=False)
        del rows[table.name("source_id")]
        rows.add_columns([self.to_dr4(ids), ids], [0, 0], ["source_id", "dr3_source_id"])
        if lost := np.sum((rows["source_id"] == NO_ID) & (ids != NO_ID)):
            note(f"{table.origin}: {lost:,} DR3 ids have no DR4 id in the catalogue")
        return rows[rows["source_id"] != NO_ID]
