"""`whitedwarf fetch`."""

import hashlib
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from astropy.table import Table, join, vstack

from secondlight.core.arrow import from_arrow, to_arrow
from secondlight.core.destination import Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike, written_whole
from secondlight.core.job import Job, command
from secondlight.core.progress import track
from secondlight.core.tables import TableLike
from secondlight.gaia.archive import MOST_IDS, SOURCE_QUERIES, Archive, with_retries
from secondlight.gaia.files import EmptyZip, Piece, read_piece
from secondlight.whitedwarf.catalogue import read_ids


@command("whitedwarf fetch", output=Folder(["empty.csv", "catalogue.csv"]))
def fetch(
    ids: TableLike,
    output: PathLike,
    *,
    chunk_size: int = MOST_IDS,
    catalogue: bool = True,
    gaia_url: str | None = None,
    vizier_url: str | None = None,
    overwrite: bool = False,
) -> Table:
    """Download DR3 XP spectra into `output`/xp, with catalogue.csv and empty.csv beside them.

    Each chunk is kept once it is complete, so running again resumes. Returns the catalogue: for
    every id, `has_xp`, its Gaia columns, distance, extinction and any eclipsing period.
    """
    if not 1 <= chunk_size <= MOST_IDS:
        raise UsageError(f"the archive takes 1 to {MOST_IDS:,} ids at a time")
    folder, archive = Path(output), Archive(gaia_url, vizier_url)
    wanted = read_ids(ids)
    # What is already on disk is never asked for twice, even if the list or the chunks have changed.
    held = np.concatenate([wanted[:0], *map(_ids_in, sorted(folder.glob("xp/*.zip")))])
    asked = np.concatenate([held, *map(np.load, folder.glob(".fetched/asked-*.npy"))])
    for chunk in track(_chunks(np.setdiff1d(wanted, asked), chunk_size), "Fetching spectra"):
        held = np.append(held, with_retries(partial(_download, archive, chunk, folder)))
    table = Table({"source_id": wanted, "has_xp": np.isin(wanted, held)})
    Job.current().write_table(table[~table["has_xp"]][["source_id"]], folder / "empty.csv")
    for kind in SOURCE_QUERIES if catalogue else ():
        rows = vstack(
            [
                _rows(archive, kind, chunk, folder)
                for chunk in track(_chunks(wanted, chunk_size), f"Fetching {kind}")
            ]
        )
        rows = rows[np.unique(rows["source_id"], return_index=True)[1]]
        if len(rows):
            table = join(table, rows, keys="source_id", join_type="left")
    Job.current().write_table(table, folder / "catalogue.csv")
    return table


def _chunks(ids: np.ndarray, size: int) -> list[np.ndarray]:
    return [ids[start : start + size] for start in range(0, len(ids), size)]


def _name(ids: np.ndarray) -> str:
    return hashlib.sha256(ids.tobytes()).hexdigest()[:16]


def _ids_in(path: Path) -> np.ndarray:
    try:
        return np.concatenate(
            [
                np.empty(0, np.int64),
                *(xp.source_id for xp in read_piece(Piece(path), with_correlations=False)),
            ]
        )
    except EmptyZip:
        return np.empty(0, np.int64)


def _download(archive: Archive, ids: np.ndarray, folder: Path) -> np.ndarray:
    target = folder / "xp" / f"{_name(ids)}.zip"
    with written_whole(target) as scratch:
        archive.download_xp(ids, scratch)
        received = _ids_in(scratch)  # a zip that was cut short fails here, and is asked for again
        if not np.isin(received, ids).all():
            raise InputError("the reply holds sources that were not asked for")
    if not len(received):
        target.unlink()
    with written_whole(folder / ".fetched" / f"asked-{_name(ids)}.npy") as scratch:
        np.save(scratch, np.setdiff1d(ids, received))
    return received


def _rows(archive: Archive, kind: str, ids: np.ndarray, folder: Path) -> Table:
    path = folder / ".fetched" / f"{kind}-{_name(ids)}.parquet"
    if not path.exists():
        with written_whole(path) as scratch:
            pq.write_table(
                to_arrow(with_retries(partial(archive.source_table, kind, ids))), scratch
            )
    return from_arrow(pq.read_table(path))
