"""`whitedwarf labels`, and the labelled spectra that other commands learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from astropy.table import Table, vstack

from secondlight.core.batch import Runner
from secondlight.core.columns import Columns
from secondlight.core.destination import ECHOED_TABLE
from secondlight.core.errors import InputError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.options import listed
from secondlight.core.tables import TableLike
from secondlight.gaia.ids import IdMap, read_ids
from secondlight.gaia.xp import REPEATED, Release, Xp, repeats
from secondlight.som.labelling import UNKNOWN
from secondlight.som.map import unit_length
from secondlight.whitedwarf.labels import Labels
from secondlight.whitedwarf.reading import Reader, XpSource
from secondlight.workflows.scan import XpInput, xp_sources

Tables: TypeAlias = TableLike | Sequence[TableLike]

LABEL_WORDS = np.array(["single", "binary", ""])


@dataclass(frozen=True)
class LabelledSample:
    """`table` has a row for every source; `data` and `labels` one for each of its usable `rows`,
    which are in order of their ids."""

    sources: list[XpSource]
    table: Table
    rows: np.ndarray
    data: np.ndarray
    labels: np.ndarray
    release: Release
    known: Labels

    @classmethod
    def read(
        cls,
        xp: XpInput,
        labels: Tables,
        binaries: Tables,
        ids: TableLike | None,
        min_snr: float,
    ) -> "LabelledSample":
        known = Labels.read(listed(labels), listed(binaries))
        read = Reader(None if ids is None else read_ids(ids), with_correlations=False)
        sources = xp_sources(xp, False, read.only)
        parts = Runner(threads=True).map(partial(_unit_vectors, read, min_snr), sources, "Reading")
        batches = [batch for part in parts for batch in part]
        releases = {release for _, data, release in batches if len(data)}
        if len(releases) != 1:
            first = next((table["status"][0] for table, _, _ in batches), "no rows")
            raise InputError(
                "DR3 and DR4 coefficients cannot share a map"
                if releases
                else f"no usable XP coefficients ({first})"
            )
        table = vstack([table for table, _, _ in batches])
        usable = np.asarray(table["status"] == "ok")
        source_id = np.asarray(table["source_id"])
        data = np.vstack([d for _, d, _ in batches if len(d)])
        first_coefficient = np.zeros(len(table))
        first_coefficient[usable] = data[:, 0]
        repeated = repeats(source_id, usable, np.asarray(table["snr"]), first_coefficient)
        table["status"][repeated] = REPEATED
        # Samples and folds are drawn by position, so the sources are put in order of their ids.
        rows = np.flatnonzero(usable & ~repeated)
        rows = rows[np.argsort(source_id[rows])]
        data, label = data[np.cumsum(usable)[rows] - 1], known.of(source_id)
        table["label"] = LABEL_WORDS[label]
        if len(set(label[rows]) - {UNKNOWN}) < 2:
            raise InputError(
                f"the labels match {np.sum(label[rows] != UNKNOWN)} spectra, "
                "and must include binaries and singles"
            )
        return cls(sources, table, rows, data, label[rows], releases.pop(), known)


def _unit_vectors(
    read: Reader, min_snr: float, source: XpSource
) -> list[tuple[Table, np.ndarray, Release]]:
    """For each batch: a row for every source, and the coefficients of those that are usable."""
    batches = []
    for file, item in read(source):
        xp = (item.cut_at(min_snr) if isinstance(item, Xp) else Xp.of_fault("ok")).for_the_map()
        table = Table(
            {"source_id": xp.source_id, "status": xp.status, "snr": xp.snr().astype("f4")}
        )
        table["file"] = np.full(len(xp), file, object)
        batches.append((table, unit_length(xp.values[xp.status == "ok"]), xp.release))
    return batches


@command("whitedwarf labels", output=ECHOED_TABLE)
def read_labels(
    labels: Tables,
    output: PathLike | None = None,
    *,
    binaries: Tables = (),
    to_dr4: TableLike | None = None,
    overwrite: bool = False,
) -> Table:
    """Turn catalogues of spectral types into `source_id` and `label`, by the paper's rules.

    Args:
        labels: Tables of `source_id` with `label` or a spectral type.
        output: Table to write. Its extension picks the format.
        binaries: Catalogues in which every source is a pair.
        to_dr4: A catalogue with both releases' ids, through which DR3's labels become DR4's.
        overwrite: Replace files that secondlight did not write; never an input.

    Example:
        >>> types = Table({"source_id": [1, 2], "spectral_type": ["DA", "DA+M"]})
        >>> read_labels(types)["label"].tolist()
        ['single', 'binary']
    """
    known = Labels.read(listed(labels), listed(binaries))
    table = Table({"source_id": known.source_id, "label": LABEL_WORDS[known.label]})
    if to_dr4 is not None:
        table = IdMap.read(to_dr4).mapped(Columns(table, {}, "the labels"))
    Job.current().write_table(table, output)
    return table
