"""`whitedwarf combine`."""

from dataclasses import asdict

import numpy as np
from astropy.table import Table

from secondlight.core.destination import TABLE
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.metrics import detection_rates, threshold_at_precision
from secondlight.core.output import described, scatter
from secondlight.core.tables import TableLike
from secondlight.gaia.xp import LOWEST_SNR
from secondlight.som.labelling import POSITIVE, UNKNOWN
from secondlight.som.map import MapSettings
from secondlight.whitedwarf.combined import combined_score, features_of
from secondlight.whitedwarf.map_search import XpMap
from secondlight.workflows.labelled import LabelledSample, Tables
from secondlight.workflows.results import counted, tally
from secondlight.workflows.scan import LEGEND, XpInput, inputs_of, scan

PAPER_PRECISION = 0.88


@command("whitedwarf combine", output=TABLE)
def combine(
    xp: XpInput,
    labels: Tables,
    output: PathLike | None = None,
    *,
    binaries: Tables = (),
    catalogue: TableLike | None = None,
    photometry: Tables | None = None,
    ids: TableLike | None = None,
    precision: float = PAPER_PRECISION,
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """`scan`, with a `combined_score` learnt from the labels, the test, the map and the spectrum.

    That score decides `is_candidate` only if it ranks the labelled sources better than the test.

    Args:
        xp: XP files, folders, tables or frames.
        labels: Tables of `source_id` with `label` or a spectral type.
        output: Table to write. Its extension picks the format.
        binaries: Catalogues in which every source is a pair.
        catalogue: Table of `source_id` with `parallax`, `parallax_error` and `av`.
        photometry: Bands by source id, to fit together with the spectra.
        ids: Table or list of source ids. Other rows are skipped.
        precision: What the threshold must reach on the labelled sources.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A row for each source. `meta["decided_by"]` says which score decided.

    Example:
        >>> combine("mock/xp.parquet", "mock/labels.csv").meta["decided_by"] in ("combined", "test")
        True
    """
    sample = LabelledSample.read(xp, labels, binaries, ids, LOWEST_SNR)
    table = scan(inputs_of(sample.sources), catalogue=catalogue, photometry=photometry, ids=ids)
    table = with_combined_score(table, sample, precision, seed)
    Job.current().write_table(table, output)
    return table


def with_combined_score(
    table: Table, sample: LabelledSample, precision: float = PAPER_PRECISION, seed: int = 0
) -> Table:
    """`table` is the scan of the sample's sources."""
    from sklearn.metrics import average_precision_score

    rng, rows = np.random.default_rng(seed), sample.rows
    xp_map, placed = XpMap.train(
        sample.data, sample.labels, sample.release.name, MapSettings(), rng
    )
    columns = xp_map.columns(placed.neurons)
    columns["combined_score"] = score = combined_score(
        features_of(sample.data, sample.release, table[rows]), placed.neurons, sample.labels, rng
    )
    columns["label"] = sample.table["label"][rows]
    table.update(scatter(columns, rows, len(table)))

    # A source that the test refuses is no candidate, however much it resembles the labelled pairs.
    known = sample.labels != UNKNOWN
    accepted = np.asarray(table["status"][rows] == "ok")
    is_binary = sample.labels[known] == POSITIVE
    score = np.where(accepted, score, -1)
    rivals = {"combined": score, "test": np.nan_to_num(table["binary_score"][rows], nan=-1e9)}
    merit = {
        name: average_precision_score(is_binary, values[known]) for name, values in rivals.items()
    }
    decided_by = max(merit, key=merit.__getitem__)
    if decided_by == "combined":
        table["is_candidate"] = False
        table["is_candidate"][rows] = score >= threshold_at_precision(
            is_binary, score[known], precision
        )
        del table.meta["pair_rate"], table.meta["min_probability"]
    rates = detection_rates(is_binary, np.asarray(table["is_candidate"])[rows][known])
    metrics = {name: asdict(rate) for name, rate in rates.items()}
    described(
        table,
        LEGEND,
        decided_by=decided_by,
        average_precision=merit,
        metrics=metrics,
        seed=seed,
    )
    return counted(table, tally(table))
