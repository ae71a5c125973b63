"""`whitedwarf convert` and `import-grid`: inputs stored in the forms that load fastest."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Table

from secondlight.core import store
from secondlight.core.destination import File
from secondlight.core.errors import InputError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.output import parquet_schema
from secondlight.core.progress import track
from secondlight.core.tables import TableLike
from secondlight.gaia.columns import xp_to_arrow
from secondlight.gaia.ids import read_ids
from secondlight.gaia.xp import Xp
from secondlight.sed.grid_files import load_grid
from secondlight.whitedwarf.reading import Reader
from secondlight.workflows.scan import XpInput, xp_sources

ROW_GROUP = 2000


@command("whitedwarf convert", output=File([".parquet"]))
def convert(
    xp: XpInput,
    output: PathLike,
    *,
    ids: TableLike | None = None,
    correlations: bool = True,
    overwrite: bool = False,
) -> Table:
    """Store XP spectra as one Parquet file.

    Args:
        xp: XP files, folders, tables or frames.
        output: The file to write.
        ids: Table or list of source ids. Other rows are skipped.
        correlations: Keep them, though they are nine tenths of the size.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        How many rows of each status were met.

    Example:
        >>> print(convert("mock/xp.parquet", "stored.parquet")["status"][0])
        ok
    """
    read = Reader(None if ids is None else read_ids(ids), correlations)
    sources = xp_sources(xp, only=read.only)
    counts: Counter[str] = Counter()

    def tables() -> Iterator[pa.Table]:
        for source in track(sources, "Converting"):
            for _, item in read(source):
                batch = item if isinstance(item, Xp) else Xp.of_fault("not an XP file")
                counts.update(batch.status.tolist())
                if not np.isnan(batch.values).all():
                    yield xp_to_arrow(batch)

    if not write_xp(tables(), output):
        raise InputError(f"no XP spectra to convert ({next(iter(counts), 'none has a wanted id')})")
    return Table(rows=counts.most_common(), names=["status", "rows"])


def write_xp(tables: Iterator[pa.Table], path: PathLike) -> bool:
    """As one Parquet file in the layout that loads fastest. False if there was nothing to write."""
    job, first = Job.current(), next(tables, None)
    if first is None:
        return False
    schema = parquet_schema(job.stamped(Table(names=first.column_names)), first.schema)
    waiting = []
    with pq.ParquetWriter(
        job.staged(path), schema, use_dictionary=False, compression="none"
    ) as writer:
        for table in chain([first], tables):
            if table.schema != first.schema:
                raise InputError(
                    "the inputs differ in release or in columns; convert each kind on its own"
                )
            waiting.append(table)
            if sum(map(len, waiting)) >= ROW_GROUP:
                writer.write_table(pa.concat_tables(waiting), ROW_GROUP * 2)
                waiting = []
        if waiting:
            writer.write_table(pa.concat_tables(waiting))
    return True


@command("whitedwarf import-grid", output=File([".npz"]))
def import_grid(
    models: PathLike,
    output: PathLike,
    *,
    overwrite: bool = False,
) -> Table:
    """Store model atmospheres as a grid that `fit` and `simulate` open quickly.

    Args:
        models: Folder or tar archive of SVO or Montreal model files.
        output: Grid file to write.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        The grid's nodes.

    Example:
        >>> len(import_grid("models", "grid.npz")) > 1
        True
    """
    grid = load_grid(models)
    job = Job.current()
    store.save(job.staged(output), "model grid", grid.to_arrays(), provenance=job.provenance)
    return Table(
        [grid.teff, grid.logg, *grid.reach.T],
        names=["teff", "logg", "start", "end"],
        units=["K", None, "um", "um"],
    )
