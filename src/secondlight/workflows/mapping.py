"""`whitedwarf map`, `tune`, `combine` and `labels`: the commands that learn from known sources."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from astropy.table import Table, vstack

from secondlight.core.batch import Runner
from secondlight.core.columns import Columns
from secondlight.core.destination import ECHOED_TABLE, PAGE, TABLE, Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.metrics import detection_rates, threshold_at_precision
from secondlight.core.options import listed
from secondlight.core.output import described, scatter
from secondlight.core.progress import track
from secondlight.core.tables import TableLike
from secondlight.gaia.ids import IdMap, read_ids
from secondlight.gaia.xp import LOWEST_SNR, REPEATED, Release, Xp, repeats
from secondlight.reports.html import write_report
from secondlight.som import tuning
from secondlight.som.labelling import FEWEST_KNOWN, POSITIVE, UNKNOWN, cross_validated_fraction
from secondlight.som.map import MapSettings, unit_length
from secondlight.whitedwarf.combined import combined_score, features_of
from secondlight.whitedwarf.context import Studies
from secondlight.whitedwarf.labels import Labels
from secondlight.whitedwarf.map_search import XpMap
from secondlight.whitedwarf.neurons import Census, read_stars
from secondlight.whitedwarf.scanner import Scanner, Source
from secondlight.workflows.context import CONTEXT_FILES, write_context
from secondlight.workflows.results import FigureFormat, counted, tally
from secondlight.workflows.scan import LEGEND, XpInput, inputs_of, scan, section, xp_sources

Tables: TypeAlias = TableLike | Sequence[TableLike]

PAPER_PRECISION = 0.88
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
LABEL_WORDS = np.array(["single", "binary", ""])


@dataclass(frozen=True)
class LabelledSample:
    """`table` has a row for every source; `data` and `labels` one for each of its usable `rows`,
    which are in order of their ids."""

    sources: list[Source]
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
        reader = Scanner(map_only=True, only=None if ids is None else read_ids(ids))
        sources = xp_sources(xp, False, reader.only)

        def read_one(source: Source) -> list[tuple[Table, np.ndarray, Release]]:
            batches = []
            for file, item in reader.read(source):
                xp = item.cut_at(min_snr) if isinstance(item, Xp) else Xp.of_fault("ok")
                status = np.where(
                    (xp.status == "ok") & ~xp.has_both_bands,
                    "the map needs XP coefficients",
                    xp.status,
                )
                table = Table(
                    {"source_id": xp.source_id, "status": status, "snr": xp.snr().astype("f4")}
                )
                table["file"] = np.full(len(xp), file, object)
                batches.append((table, unit_length(xp.values[status == "ok"]), xp.release))
            return batches

        batches = [
            b for part in Runner(threads=True).map(read_one, sources, "Reading") for b in part
        ]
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
        source_id, data = (
            np.asarray(table["source_id"]),
            np.vstack([d for _, d, _ in batches if len(d)]),
        )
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

    `to_dr4` is a catalogue with both releases' ids, through which DR3's labels become DR4's.
    """
    known = Labels.read(listed(labels), listed(binaries))
    table = Table({"source_id": known.source_id, "label": LABEL_WORDS[known.label]})
    if to_dr4 is not None:
        table = IdMap.read(to_dr4).mapped(Columns(table, {}, "the labels"))
    Job.current().write_table(table, output)
    return table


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

    `stability` is the share of `seeds` maps that agree with the verdict. The folder `output` gets
    the map, its metrics (also in the table's `meta`), and tables and figures of its neurons. Those
    use Gaia's columns from `catalogue`, and count where the ids in `control` land. Candidates are
    drawn on another study's `embedding`, and its `boundaries` on the colour-magnitude diagram.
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
    """Search the paper's 2,200 settings, and return them from the lowest cost up.

    `meta["metrics"]` has the winner's rates on the third of the labels that the search never saw.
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

    The combined score decides `is_candidate` only if it ranks the labelled sources better than the
    test alone; `meta["decided_by"]` says which did. Its threshold reaches `precision` on them.
    """
    from sklearn.metrics import average_precision_score

    sample = LabelledSample.read(xp, labels, binaries, ids, LOWEST_SNR)
    table = scan(inputs_of(sample.sources), catalogue=catalogue, photometry=photometry, ids=ids)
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
    known, accepted = sample.labels != UNKNOWN, np.asarray(table["status"][rows] == "ok")
    is_binary, score = sample.labels[known] == POSITIVE, np.where(accepted, score, -1)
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
    Job.current().write_table(table, output)
    return counted(table, tally(table))
