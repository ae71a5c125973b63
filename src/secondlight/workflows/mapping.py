"""`whitedwarf map` and `tune`."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.destination import PAGE, TABLE, Folder
from secondlight.core.errors import UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.metrics import detection_rates
from secondlight.core.output import described, scatter
from secondlight.core.progress import track
from secondlight.core.tables import TableLike
from secondlight.gaia.ids import read_ids
from secondlight.gaia.xp import LOWEST_SNR
from secondlight.reports.html import write_report
from secondlight.som import tuning
from secondlight.som.labelling import FEWEST_KNOWN, POSITIVE, UNKNOWN, cross_validated_fraction
from secondlight.som.map import MapSettings
from secondlight.whitedwarf.context import Studies
from secondlight.whitedwarf.map_search import XpMap
from secondlight.whitedwarf.neurons import Census, read_stars
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows.context import CONTEXT_FILES, write_context
from secondlight.workflows.labelled import LabelledSample, Tables
from secondlight.workflows.results import FigureFormat, counted, tally
from secondlight.workflows.scan import LEGEND, XpInput
from secondlight.workflows.scan_section import section

MAP_FOLDER = Folder(
    [
        *("neurons.csv", "sources.csv", "nearby.csv", "contamination.csv"),
        *("map.npz", "metrics.json", "map.png", "map.{figure}", "confusion.{figure}"),
        *(
            "spectra.{figure}",
            "colours.{figure}",
            *CONTEXT_FILES,
            "contamination.{figure}",
        ),
    ]
)


@command("whitedwarf map", output=MAP_FOLDER, report=PAGE)
def train_map(
    xp: XpInput,
    labels: Tables,
    output: PathLike | None = None,
    *,
    binaries: Tables = (),
    ids: TableLike | None = None,
    catalogue: TableLike | None = None,
    control: TableLike | None = None,
    embedding: TableLike | None = None,
    boundaries: TableLike | None = None,
    settings: MapSettings | None = None,
    min_known: int = FEWEST_KNOWN,
    min_snr: float = LOWEST_SNR,
    seeds: int = 10,
    seed: int = 0,
    report: PathLike | None = None,
    figure_format: FigureFormat = "png",
    overwrite: bool = False,
) -> Table:
    """Train the paper's map, label its neurons, and give every source its neuron and verdict.

    Args:
        xp: XP files, folders, tables or frames.
        labels: Tables of `source_id` with `label` or a spectral type.
        output: Folder for the map, its metrics, and tables and figures of its neurons.
        binaries: Catalogues in which every source is a pair.
        ids: Table or list of source ids. Other rows are skipped.
        catalogue: Gaia's columns by source id, for more tables and figures.
        control: Ids to count on each neuron, such as stars with disks.
        embedding: Another study's `source_id`, `x` and `y`, to draw the candidates on.
        boundaries: Lines for the colour-magnitude diagram: `name`, `bp_rp`, `absolute_g`.
        settings: The map's size and training; by default the paper's.
        min_known: Known sources that a neuron needs to be labelled.
        min_snr: Coefficients whose S/N is not above this are refused.
        seeds: Maps to train. `stability` is the share of them that agree with the verdict.
        seed: Seed of the random numbers.
        report: HTML page to write, for vetting.
        figure_format: Format of the figures.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A row for each source. `meta["metrics"]` has the cross-validated rates.

    Example:
        >>> sources = train_map("mock/xp.parquet", "mock/labels.csv", settings=MapSettings(size=4))
        >>> print(sources["neuron_row"].max())
        3
    """
    if seeds < 1 or min_known < 1:
        raise UsageError("--seeds and --min-known must be at least 1")
    settings = settings or MapSettings()
    sample = LabelledSample.read(xp, labels, binaries, ids, min_snr)
    stars = None if catalogue is None else read_stars(catalogue)
    studies = Studies.read(embedding, boundaries)
    control_ids = None if control is None else read_ids(control)
    rng = np.random.default_rng(seed)
    trained = (
        XpMap.train(sample.data, sample.labels, sample.release.name, settings, r, min_known)
        for r in track(rng.spawn(seeds), "Training maps")
    )
    maps = [
        (xp_map, placed, xp_map.labels.fraction[placed.neurons] > 0.5) for xp_map, placed in trained
    ]
    xp_map, placed, flagged = maps[0]
    columns = xp_map.columns(placed.neurons)
    columns["is_candidate"] = flagged
    columns["stability"] = np.mean([other == flagged for _, _, other in maps], axis=0)
    table = sample.table["source_id", "status"]
    table.update(scatter(columns, sample.rows, len(table)))
    table.update(sample.table["label", "snr", "file"])

    known = sample.labels != UNKNOWN
    held_out = cross_validated_fraction(
        placed.neurons[known], sample.labels[known], settings.size**2, rng, min_known
    )
    rates = detection_rates(sample.labels[known] == POSITIVE, held_out > 0.5)
    metrics = {"qe": placed.quantization_error, "te": placed.topographic_error}
    described(
        table,
        LEGEND,
        **asdict(settings),
        min_known=min_known,
        min_snr=min_snr,
        seed=seed,
        release=sample.release.name,
    )
    table.meta |= {
        "metrics": metrics | {name: asdict(rate) for name, rate in rates.items()},
    }
    counted(table, tally(table))
    picture = None
    if output is not None:
        from secondlight.workflows.map_folder import write_map_folder

        source_id = np.asarray(table["source_id"])[sample.rows]
        census = Census(
            xp_map,
            sample.release,
            source_id,
            placed.neurons,
            sample.data,
            sample.labels,
            stars,
            control_ids,
        )
        write_context(Path(output), table, stars, studies, figure_format)
        write_map_folder(Path(output), table, census, held_out > 0.5, sample.known, figure_format)
        picture = Job.current().staged(Path(output, "map.png"))
    if report is not None:
        write_report(
            [
                replace(
                    section(table, sample.sources, Scanner(), "White dwarf map"), picture=picture
                )
            ],
            report,
        )
    return table


@command("whitedwarf tune", output=TABLE)
def tune(
    xp: XpInput,
    labels: Tables,
    output: PathLike | None = None,
    *,
    binaries: Tables = (),
    min_snr: float = LOWEST_SNR,
    seed: int = 0,
    jobs: int | None = None,
    overwrite: bool = False,
) -> Table:
    """Search the paper's 2,200 settings of the map.

    Args:
        xp: XP files, folders, tables or frames.
        labels: Tables of `source_id` with `label` or a spectral type.
        output: Table to write. Its extension picks the format.
        binaries: Catalogues in which every source is a pair.
        min_snr: Coefficients whose S/N is not above this are refused.
        seed: Seed of the random numbers.
        jobs: Cores to use; by default all.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        Them all, from the lowest cost up. `meta["metrics"]` has the winner's rates on the third
        of the labels that the search never saw.

    Example:
        >>> len(tune("mock/xp.parquet", "mock/labels.csv"))
        2200
    """
    sample = LabelledSample.read(xp, labels, binaries, None, min_snr)
    table, rates = tuning.search(sample.data, sample.labels, seed, jobs=jobs)
    described(
        table,
        {},
        seed=seed,
        metrics={name: asdict(rate) for name, rate in rates.items()},
    )
    Job.current().write_table(table, output)
    return table
