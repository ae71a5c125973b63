"""Rows of the archives' tables, by id or by the paper's cuts, kept on disk as they arrive."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from astropy.table import Table, vstack

from secondlight.archive.asking import Failed, TooMuch, in_batches, with_retries
from secondlight.archive.services import MOST_IDS, Services
from secondlight.core.arrow import from_arrow, to_arrow
from secondlight.core.errors import naming
from secondlight.core.files import written_whole
from secondlight.core.progress import track
from secondlight.gaia import cuts
from secondlight.gaia.xp import DR3, DR4, NO_IDS, Release

FIRST_SLICES = 48
QUICK_JOB = 12  # seconds; an anonymous one is ended at 60
NARROWEST_SLICE = cuts.ID_LIMIT >> 24


@dataclass(frozen=True)
class Query:
    """`adql` ends with the column that holds the ids. It gives them back as `source_id`."""

    title: str
    adql: str
    release: Release = DR3
    is_vizier: bool = False

    def of(self, ids: np.ndarray) -> str:
        return f"{self.adql} IN ({', '.join(map(str, ids))})"


def sources(release: Release) -> Query:
    return Query("Gaia's columns", f"{cuts.source_query(release)} WHERE g.source_id", release)


def periods(release: Release) -> Query:
    table = f"gaia{release.name.lower()}.vari_eclipsing_binary"
    adql = f"SELECT source_id, 1 / frequency AS period FROM {table} WHERE source_id"
    return Query("periods", adql, release)


def neighbours(known: Release) -> Query:
    adql = (
        "SELECT source_id, dr3_source_id, angular_distance, probable_match "
        f"FROM gaiadr4.dr3_neighbourhood WHERE {'source_id' if known == DR4 else 'dr3_source_id'}"
    )
    return Query("ids in both releases", adql, known)


def _photometry(title: str, columns: str, match: str, survey: str) -> Query:
    return Query(
        title,
        f"SELECT m.source_id, {', '.join(f's.{name}' for name in columns.split(', '))} "
        f"FROM gaiadr3.{match}_best_neighbour AS m JOIN gaiadr1.{survey}_original_valid AS s "
        "ON m.original_ext_source_id = s.designation WHERE m.source_id",
    )


# DISTANCE and EXTERNAL are reserved words in ADQL.
DISTANCES = Query(
    "distances",
    "SELECT source_id, r_med_geo, (r_hi_geo - r_lo_geo) / 2 AS distance_error "
    'FROM "external".gaiaedr3_distance WHERE source_id',
)
EXTINCTIONS = Query(
    "extinctions",
    'SELECT GaiaEDR3 AS source_id, meanAV AS av FROM "J/MNRAS/508/3877/maincat" WHERE GaiaEDR3',
    is_vizier=True,
)
SURVEYS = {
    "2mass": _photometry(
        "2MASS",
        "j_m, j_msigcom, h_m, h_msigcom, ks_m, ks_msigcom, ph_qual",
        "tmass_psc_xsc",
        "tmass",
    ),
    "catwise": _photometry(
        "AllWISE",
        "w1mpro, w1mpro_error AS w1sigmpro, w2mpro, w2mpro_error AS w2sigmpro, cc_flags, ph_qual",
        "allwise",
        "allwise",
    ),
}


@dataclass(frozen=True)
class Catalogues:
    services: Services
    folder: Path
    most_ids: int = MOST_IDS

    def rows(self, query: Query, ids: np.ndarray) -> Table:
        tap = self.services.vizier_tap if query.is_vizier else self.services.gaia_tap

        def ask(batch: np.ndarray) -> Table:
            return self._kept(query.of(batch), tap.query)

        with naming(f"{query.title} from {tap.address}"):
            return _stacked(list(in_batches(ask, ids, self.most_ids, f"Fetching {query.title}")))

    def selected(self, chosen: Sequence[cuts.Cut]) -> Table:
        """Slices of the sky, as wide as the archive can answer for within its time and its rows."""
        with naming(f"the selection from {self.services.gaia_tap.address}"):
            return _stacked(list(self._slices(chosen)))

    def _slices(self, chosen: Sequence[cuts.Cut]) -> Iterator[Table]:
        release, start, width = self.services.release, 0, cuts.ID_LIMIT // FIRST_SLICES
        prefix = _digest(cuts.as_adql(chosen, release))
        ends = {int(p.stem.split("-")[1]): p for p in self.folder.glob(f"{prefix}-*.parquet")}
        for stage in track(range(1, FIRST_SLICES + 1), "Selecting"):
            while start < stage * (cuts.ID_LIMIT // FIRST_SLICES):
                if start not in ends:
                    end, began = min(start + width, cuts.ID_LIMIT), time.monotonic()
                    adql = cuts.as_adql(chosen, release, (start, end))
                    try:
                        rows = with_retries(partial(self.services.gaia_tap.job, adql))
                    except TooMuch as error:
                        if (width := width // 4) < NARROWEST_SLICE:
                            raise Failed(f"even the narrowest slice is too much: {error}") from None
                        continue
                    ends[start] = _save(rows, self.folder / f"{prefix}-{start}-{end}.parquet")
                    is_easy = (
                        time.monotonic() - began < QUICK_JOB and 4 * len(rows) < cuts.MOST_ROWS
                    )
                    width *= 2 if is_easy else 1
                yield from_arrow(pq.read_table(ends[start]))
                start = int(ends[start].stem.split("-")[2])

    def _kept(self, adql: str, ask: Callable[[str], Table]) -> Table:
        if not (path := self.folder / f"{_digest(adql)}.parquet").exists():
            _save(ask(adql), path)
        return from_arrow(pq.read_table(path))


def _digest(adql: str) -> str:
    return hashlib.sha256(adql.encode()).hexdigest()[:16]


def _save(rows: Table, path: Path) -> Path:
    with written_whole(path) as scratch:
        pq.write_table(to_arrow(rows), scratch)
    return path


def _stacked(parts: list[Table]) -> Table:
    """A reply with no rows does not say what types its columns have."""
    return vstack(list(filter(len, parts)) or parts[:1] or [Table({"source_id": NO_IDS})])
