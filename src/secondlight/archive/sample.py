"""The sources that a download is for, and what the archives' tables say of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from astropy.table import Table, join, vstack

from secondlight.archive import catalogues
from secondlight.archive.catalogues import Catalogues, Query
from secondlight.core.columns import Columns
from secondlight.core.errors import InputError
from secondlight.core.notes import note
from secondlight.gaia.cuts import Cut
from secondlight.gaia.ids import IdMap
from secondlight.gaia.xp import DR3, DR4, NO_ID, NO_IDS, Release


@dataclass(frozen=True)
class Sample:
    """`rows` are Gaia's, if they were asked for. `unmapped` are DR3 ids with no match in DR4."""

    release: Release
    ids: np.ndarray
    rows: Table | None
    id_map: IdMap | None = None
    unmapped: np.ndarray | None = None

    @classmethod
    def of_cuts(cls, tables: Catalogues, cuts: Sequence[Cut]) -> "Sample":
        rows = _one_each(tables.selected(cuts))
        if not len(rows):
            raise InputError("no source passes the cuts")
        return cls(tables.services.release, np.asarray(rows["source_id"]), rows)

    @classmethod
    def of_ids(
        cls, tables: Catalogues, ids: np.ndarray, is_dr3: bool, with_columns: bool
    ) -> "Sample":
        release, id_map, unmapped = tables.services.release, None, None
        if is_dr3:
            id_map = IdMap.read(tables.rows(catalogues.neighbours(DR3), ids))
            mapped = id_map.to_dr4(ids)
            ids, unmapped = np.sort(mapped[mapped != NO_ID]), ids[mapped == NO_ID]
        rows = _one_each(tables.rows(catalogues.sources(release), ids)) if with_columns else None
        return cls(release, ids, rows, id_map, unmapped)

    @property
    def listed(self) -> np.ndarray:
        """The ids that the catalogue says have a spectrum."""
        if self.rows is None:
            return NO_IDS
        return np.asarray(self.rows["source_id"])[Columns(self.rows, {}).flags("lists_xp")]

    def catalogue(self, held: np.ndarray) -> Table:
        stars = Table({"source_id": self.ids, "has_xp": np.isin(self.ids, held)})
        if self.id_map:
            stars["dr3_source_id"] = self.id_map.to_dr3(self.ids)
        if self.rows is not None:
            stars = _joined(stars, self.rows[[n for n in self.rows.colnames if n != "lists_xp"]])
            stars["ref_epoch"] = np.full(len(stars), self.release.epoch)
        return stars

    def with_more(self, tables: Catalogues, stars: Table) -> tuple[Table, dict[str, Table]]:
        """With periods, distances and extinctions; and each survey's rows.

        The search can do without any of them, so a table that fails costs only a note.
        """
        id_map = self.id_map

        def rows(query: Query) -> Table:
            is_foreign = query.release != self.release
            ids = (
                id_map.to_dr3(self.ids)
                if is_foreign and id_map
                else self.ids[: 0 if is_foreign else None]
            )
            try:
                found = tables.rows(query, ids[ids != NO_ID])
            except InputError as error:
                note(f"left out {error}; run again to add them")
                return Table({"source_id": NO_IDS})
            if is_foreign and id_map:
                found["source_id"] = id_map.to_dr4(np.asarray(found["source_id"], np.int64))
            return found

        if self.release == DR4 and not id_map and len(pairs := rows(catalogues.neighbours(DR4))):
            id_map = IdMap.read(pairs)
            stars["dr3_source_id"] = np.ma.masked_equal(id_map.to_dr3(self.ids), NO_ID)
        queries = [catalogues.periods(self.release), catalogues.EXTINCTIONS]
        # DR4's parallaxes are better than distances that rest on DR3's.
        for query in queries + [catalogues.DISTANCES] * (self.release == DR3):
            stars = _joined(stars, _one_each(rows(query)))
        if "r_med_geo" in stars.colnames:
            stars.rename_column("r_med_geo", "distance")
        return stars, {name: _one_each(rows(query)) for name, query in catalogues.SURVEYS.items()}

    def without_spectra(self, held: np.ndarray) -> Table:
        ids, name = np.setdiff1d(self.ids, held), self.release.name
        known = ids if self.rows is None else self.rows["source_id"]
        reasons = {
            "listed with a spectrum, but none was sent; run again": np.isin(ids, self.listed),
            f"not in {name}": ~np.isin(ids, known),
        }
        reason = np.select(list(reasons.values()), list(reasons), "no XP spectrum")
        empty = Table({"source_id": ids, "reason": reason})
        if self.unmapped is None:
            return empty
        reason = np.full(len(self.unmapped), "this DR3 id has no probable match in DR4")
        return vstack([empty, Table({"source_id": self.unmapped, "reason": reason})])


def _one_each(rows: Table) -> Table:
    return rows[np.unique(rows["source_id"], return_index=True)[1]]


def _joined(stars: Table, rows: Table) -> Table:
    return join(stars, rows, "source_id", "left") if len(rows) and len(stars) else stars
