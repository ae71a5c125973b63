"""`whitedwarf select` and `whitedwarf crossmatch`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns
from secondlight.core.destination import ECHOED_TABLE
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
from secondlight.core.options import listed
from secondlight.core.output import described
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia import cuts
from secondlight.gaia.columns import ID_ALIASES
from secondlight.gaia.xp import NO_ID, RELEASES, ReleaseName
from secondlight.spectra.sky import GAIA_EPOCH, POSITION_ALIASES, degrees, moved, nearest_within

COLOUR_NOTE = "the colour cut loses about 90% of all white dwarf pairs; --no-colour-cut keeps them"
SKY = ID_ALIASES | POSITION_ALIASES | {"pmra": [], "pmdec": ["pmDE"]}


@command("whitedwarf select", output=ECHOED_TABLE)
def select(
    catalogue: TableLike,
    output: PathLike | None = None,
    *,
    colour_cut: bool = True,
    astrometric_cuts: bool = False,
    skip_missing: bool = False,
    release: ReleaseName = "dr3",
    overwrite: bool = False,
) -> Table:
    """Apply the paper's cuts.

    Args:
        catalogue: Table with the archive's or VizieR's Gaia columns.
        output: Table to write. Its extension picks the format.
        colour_cut: Apply the paper's colour cut, which loses about 90% of all pairs.
        astrometric_cuts: Also cut on RUWE and the like, which removes binaries.
        skip_missing: Skip a cut whose column is missing, which is otherwise an error.
        release: Gaia's data release.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        The rows that pass. `meta["removed"]` counts what each cut took, in order.

    Example:
        >>> selected = select("mock/catalogue.csv")
        >>> "colour" in selected.meta["removed"]
        True
    """
    table = cuts.read_gaia(catalogue, {})
    if "source_id" in table:
        table.table = table.table.copy(copy_data=False)
        table.table[table.name("source_id")] = table.identifiers("source_id")
    chosen = cuts.chosen_cuts(colour_cut, astrometric_cuts)
    lacking = {cut.name: cut.lacks(table) for cut in chosen if cut.lacks(table)}
    if lacking and not skip_missing:
        names = ", ".join(dict.fromkeys(name for names in lacking.values() for name in names))
        raise InputError(
            f"{table.origin} has no column {names}; --skip-missing applies the other cuts"
        )
    kept, removed = np.ones(len(table.table), bool), {}
    for cut in (cut for cut in chosen if cut.name not in lacking):
        passes = cut.apply(table)
        removed[cut.name] = int(np.sum(kept & ~passes))
        kept &= passes
    for name, absent in lacking.items():
        note(f"skipped the {name} cut: no column {', '.join(absent)}")
    note(*[COLOUR_NOTE] * ("colour" in removed))
    if release == "dr4" and "excess_factor" in removed:
        note("the excess factor was cut by Riello's fit, which is for DR3")
    if len(kept) == cuts.MOST_ROWS:
        note(f"{table.origin} has {len(kept):,} rows, where ESA cuts a query; see fetch --cuts")
    selected = described(table.table[kept], {}, read=len(kept), removed=removed)
    Job.current().write_table(selected, output)
    return selected


@command("whitedwarf select")
def selection_query(
    *,
    colour_cut: bool = True,
    astrometric_cuts: bool = False,
    release: ReleaseName = "dr3",
    parts: int = 1,
) -> str:
    """The paper's cuts as ADQL for the Gaia archive.

    Args:
        colour_cut: Apply the paper's colour cut, which loses about 90% of all pairs.
        astrometric_cuts: Also cut on RUWE and the like, which removes binaries.
        release: Gaia's data release.
        parts: Slices of the sky, each with a query. ESA cuts an anonymous one at 50,000 rows.

    Example:
        >>> selection_query(parts=4).count("FROM gaiadr3.gaia_source")
        4
    """
    chosen, own = cuts.chosen_cuts(colour_cut, astrometric_cuts), RELEASES[release]
    if parts == 1:
        return cuts.as_adql(chosen, own)
    return ";\n\n".join(
        f"-- Part {n + 1} of {parts}\n"
        + cuts.as_adql(chosen, own, (n * cuts.ID_LIMIT // parts, (n + 1) * cuts.ID_LIMIT // parts))
        for n in range(parts)
    )


@command("whitedwarf crossmatch", output=ECHOED_TABLE)
def crossmatch(
    candidates: TableLike,
    catalogues: TableLike | Sequence[TableLike],
    output: PathLike | None = None,
    *,
    radius: float = 2.0,
    epoch: float = 2000.0,
    overwrite: bool = False,
) -> Table:
    """Mark the candidates that published catalogues hold.

    Rows match by Gaia id where both tables have one, and otherwise by position, both at Gaia's
    epoch and after moving the candidates to `epoch`.

    Args:
        candidates: Table with `source_id`, or `ra` and `dec`.
        catalogues: The published catalogues.
        output: Table to write. Its extension picks the format.
        radius: Of a match, in arcsec.
        epoch: Of the catalogues' positions.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        The candidates, with `in_NAME` for each catalogue and `is_new` for those in none.

    Example:
        >>> marked = crossmatch("mock/catalogue.csv", ["mock/labels.csv"])
        >>> marked.colnames[-2:]
        ['in_labels', 'is_new']
    """
    catalogues = listed(catalogues)
    if not catalogues or radius <= 0:
        raise UsageError("give at least one catalogue, and a positive radius")
    ours = read_table(candidates, SKY)
    if np.all(np.strings.isdigit(ours.text("name")) & (np.strings.str_len(ours.text("name")) > 9)):
        ours.aliases = SKY | {"source_id": [*SKY["source_id"], "name"]}  # as `fit` writes Gaia ids
    result, is_new = ours.table.copy(), np.ones(len(ours.table), bool)
    for number, source in enumerate(catalogues, 1):
        found = _found_in(read_table(source, SKY), ours, radius, epoch)
        stem = str(number) if isinstance(source, Table) else Path(source).name.partition(".")[0]
        name = "in_" + re.sub(r"\W", "_", stem)
        result[f"{name}_{number}" if name in result.colnames else name] = found
        is_new &= ~found
    result["is_new"] = is_new
    Job.current().write_table(result, output)
    return result


def _found_in(theirs: Columns, ours: Columns, radius: float, epoch: float) -> np.ndarray:
    """A column that is just called `id` may be any catalogue's own numbering."""
    by_id = all("source_id" in one and one.name("source_id") != "id" for one in (ours, theirs))
    by_position = all(name in table for table in (ours, theirs) for name in ("ra", "dec"))
    if not (by_id or by_position):
        raise InputError(
            f"{theirs.origin} and the candidates share neither source_id nor ra and dec"
        )
    found, unnamed = np.zeros(len(ours.table), bool), np.ones(len(theirs.table), bool)
    if by_id:
        their_ids = theirs.identifiers("source_id")
        unnamed = their_ids == NO_ID
        found = np.isin(ours.identifiers("source_id"), their_ids[~unnamed])
    if by_position and unnamed.any():
        here, there = (degrees(table.text("ra"), table.text("dec")) for table in (ours, theirs))
        motion = np.column_stack([ours.numbers("pmra"), ours.numbers("pmdec")])
        own_epoch = np.nan_to_num(ours.numbers("ref_epoch"), nan=GAIA_EPOCH)
        for years in (0 * own_epoch, epoch - own_epoch):
            found |= nearest_within(moved(here, motion, years), there[unnamed], radius)[0] >= 0
    return found
