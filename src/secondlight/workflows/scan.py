"""`whitedwarf scan`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from astropy.table import Table

from secondlight.core.arrays import batches
from secondlight.core.batch import MOST_THREADS, Runner, cores_for, threads_for
from secondlight.core.checkpoints import Checkpoints, Held
from secondlight.core.destination import FIGURES, PAGE, TABLE
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import MEGABYTE, PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
from secondlight.core.options import listed, paths_in
from secondlight.core.output import Legend, described
from secondlight.core.tables import TableLike
from secondlight.gaia.columns import ARRAY_COLUMNS
from secondlight.gaia.files import (
    PIECE,
    XP_SUFFIXES,
    Piece,
    is_xp_table,
    may_hold,
    split_into_pieces,
)
from secondlight.gaia.ids import IdMap, Ids, id_table, needs_mapping, read_ids, release_of
from secondlight.gaia.repeats import repeated_rows
from secondlight.gaia.xp import (
    DR4,
    LOWEST_SNR,
    NO_IDS,
    RELEASES,
    REPEATED,
    Release,
    ReleaseName,
    Xp,
    look_up,
)
from secondlight.sed.masses import Core
from secondlight.spectra.readers import Given
from secondlight.spectra.readers.table import is_spectrum
from secondlight.spectra.units import Units
from secondlight.surveys.curves import known_bands
from secondlight.twobody.analysis import Analysis
from secondlight.whitedwarf.catalogue import Catalogue
from secondlight.whitedwarf.joint import Bands
from secondlight.whitedwarf.map_search import XpMap
from secondlight.whitedwarf.reading import XpSource
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows import twobody_columns
from secondlight.workflows.fit import Photometries, read_sources
from secondlight.workflows.results import (
    FigureFormat,
    Pictures,
    collect,
    prepare,
    run_in_parts,
)
from secondlight.workflows.scan_section import section
from secondlight.workflows.spectrum_files import Spectra

# XP files, folders, tables or frames, and ordinary spectra as `classify` takes them.
XpInput: TypeAlias = Spectra

SMALL_INPUT = 1024 * MEGABYTE  # with less, processes would gain nothing over threads
TABLE_ROWS = 2000
MERITS = ("snr", "binary_score")
MAP_COLUMNS = ("neuron_row", "neuron_col", "binary_fraction", "map_verdict")

LEGEND: Legend = {
    **twobody_columns.LEGEND,
    "source_id": ("", "Gaia's id; -1 for a lone spectrum or an unreadable file"),
    "snr": ("", "Norm of the coefficients over that of their errors, in the worse band"),
    "binary_fraction": ("", "Share of the neuron's known sources that are binaries"),
    "map_verdict": ("", "binary, single, unlabelled (too few known sources) or off the map"),
}


def xp_sources(
    xp: XpInput, with_correlations: bool = True, only: np.ndarray | None = None
) -> list[XpSource]:
    """Bulk files whose names cover none of the sorted ids in `only` are not opened."""
    sources: list[XpSource] = []
    if paths := paths_in(xp):
        files = Job.current().find(paths, XP_SUFFIXES, unless_holding=ARRAY_COLUMNS)
        wanted = [file for file in files if only is None or may_hold(file, only)]
        if len(wanted) < len(files):
            note(f"skipped {len(files) - len(wanted):,} bulk files that cover none of the ids")
        sources += split_into_pieces(wanted, with_correlations)
    for number, one in enumerate(listed(xp)):
        if isinstance(one, Table) and (is_xp_table(one) or not is_spectrum(one)):
            sources += batches(one, TABLE_ROWS) or [one]
        elif not isinstance(one, str | os.PathLike):
            sources.append(Given(f"spectrum {number}", one))
    if not sources and not paths:
        raise InputError("no spectra were given")
    return sources


def inputs_of(sources: Sequence[XpSource]) -> list[Any]:
    """What gives the same sources again, without searching their folders."""
    paths = dict.fromkeys(source.name for source in sources if isinstance(source, Piece))
    return [*paths, *(getattr(s, "source", s) for s in sources if not isinstance(s, Piece))]


@command("whitedwarf scan", output=TABLE, report=PAGE, figures=FIGURES)
def scan(
    xp: XpInput,
    output: PathLike | None = None,
    *,
    catalogue: TableLike | None = None,
    photometry: Photometries | None = None,
    ids: Ids | None = None,
    release: ReleaseName | None = None,
    dr3_ids: bool = False,
    screen: bool = True,
    map: PathLike | None = None,
    map_only: bool = False,
    min_snr: float = LOWEST_SNR,
    pair_rate: float = Analysis.pair_rate,
    min_probability: float = Analysis.min_probability,
    core: Core = Analysis.core,
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: FigureFormat = "png",
    scheduler: str | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
) -> Table:
    """Test each white dwarf's spectrum for a cool companion. No labels are needed.

    Args:
        xp: XP files, folders, tables or frames, or spectra as `classify` takes them.
        output: Table to write. Its extension picks the format.
        catalogue: Table of `source_id` with `parallax`, `parallax_error` and `av`.
        photometry: Bands by source id, to fit together with the spectra.
        ids: Table or list of source ids. Other rows are skipped.
        release: Spectra of the other release are refused. DR3 ids become DR4's by `catalogue`.
        dr3_ids: The ids are DR3's, though the release is DR4.
        screen: Spare ordinary stars the full test, unless they are among `ids`.
        map: A map that `train_map` saved, whose columns are added.
        map_only: Apply the map and skip the test.
        min_snr: Coefficients whose S/N is not above this are refused.
        pair_rate: Share of the sample that is expected to be pairs.
        min_probability: The `p_binary` that makes a candidate.
        core: Cooling tracks to use below 0.5 M☉.
        wavelength_unit: "um", "nm" or "angstrom", in place of what the files say.
        flux_unit: "flam", "fnu" or a unit such as "Jy", in place of what the files say.
        report: HTML page to write, for vetting.
        figures: Folder that gets a figure for each object.
        figure_format: Format of the figures.
        scheduler: Address of a Dask scheduler to run on.
        jobs: Cores to use; by default all.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A row for each spectrum; with `output`, only the best 10,000.

    Example:
        >>> sources = scan("mock/xp.parquet", catalogue="mock/catalogue.csv")
        >>> print(sources["p_binary"][sources["is_candidate"]].min() > 0.5)
        True
    """
    if map_only and map is None:
        raise UsageError("--map-only needs --map")
    if map_only and photometry is not None:
        raise UsageError("the map uses no photometry: drop --map-only or --photometry")
    known = None if catalogue is None else Catalogue.read(catalogue)
    own = RELEASES[release] if release else known.release if known else None
    only, own = (None, own) if ids is None else _wanted(ids, own, dr3_ids, catalogue)
    if known and known.release not in (None, own):
        raise UsageError(
            f"the catalogue is of {known.release.name}; fetch that of the spectra's release"
        )
    sources = xp_sources(xp, not map_only, only)
    scanner = Scanner(
        None if map is None else XpMap.load(map),
        map_only,
        known,
        only,
        min_snr,
        Analysis(pair_rate, min_probability, core),
        Units(wavelength_unit, flux_unit),
        None if photometry is None else read_bands(photometry),
        screen and not map_only and ids is None,
        own,
    )
    table = scanned(scanner, sources, output, scheduler, jobs, map=map)
    Pictures(report, figures, figure_format, jobs).write(
        section(table, sources, scanner, jobs=jobs)
    )
    return table


def _wanted(
    ids: Ids, release: Release | None, dr3_ids: bool, catalogue: TableLike | None
) -> tuple[np.ndarray, Release | None]:
    """The ids as the spectra have them, and their release if anything tells it."""
    table = id_table(ids)
    if release == DR4 and needs_mapping(table, release, dr3_ids):
        return read_ids(IdMap.read(catalogue).mapped(table)), release
    return read_ids(table), release_of(table) or release


def scanned(
    scanner: Scanner,
    sources: list[XpSource],
    output: PathLike | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    **settings: object,
) -> Table:
    """Every row; or, once they are written to `output`, the best."""
    prepare(lambda: scanner.score(Xp.of_fault("")))
    size = sum(path.stat().st_size for path in {s.path for s in sources if isinstance(s, Piece)})
    is_small = size < SMALL_INPUT or cores_for(jobs) <= MOST_THREADS
    runner = Runner(scheduler, jobs, threads=scanner.map_only or is_small)
    if len(sources) == 1 and not scheduler:
        scanner = replace(scanner, threads=threads_for(jobs))
    is_long = all(isinstance(s, Piece) for s in sources) and (len(sources) > 1 or size > PIECE)
    done = run_in_parts(runner, scanner, sources, "Scanning", output if is_long else None)
    settings |= scanner.settings
    table = collect(
        (described(part, LEGEND, **settings) for part in _finished(done, scanner)), output
    )
    _note_matches(table, scanner)
    return table


def read_bands(photometry: Photometries) -> Bands:
    sources = read_sources(photometry, known_bands())
    for (why, band), count in Counter(point for s in sources for point in s.left_out).items():
        note(f"{count:,} points of {band} left out: {why}")
    return Bands.of(sources)


def _note_matches(table: Table, scanner: Scanner) -> None:
    scored = np.asarray(table["source_id"][table["status"] == "ok"])
    if scanner.catalogue:
        known = np.isfinite(scanner.catalogue.of(scored).distance).sum()
        note(f"{known:,} of {len(scored):,} scored rows used a parallax")
    if scanner.bands:
        known = np.isfinite(scanner.bands.points_of(scored).flux).any(axis=1).sum()
        note(f"{known:,} of {len(scored):,} scored rows used photometry")


def _finished(done: Checkpoints | Held, scanner: Scanner) -> Iterator[Table]:
    """The parts with repeated ids refused, and then a row for each wanted id that no file had."""

    def keys_of(part: Table) -> list[np.ndarray]:
        """Of two spectra of one source, that with the higher S/N is kept."""
        merits = [np.asarray(part[name]).round(1) for name in part.colnames if name in MERITS]
        return [np.asarray(part["source_id"]), np.asarray(part["status"] == "ok"), *merits]

    names = ["source_id", "status", *MERITS[: 1 if scanner.map_only else 2]]
    repeated = repeated_rows((keys_of(part[names]) for part in done.read(names)), done.folder)
    wanted = NO_IDS if scanner.only is None else scanner.only
    is_absent, places = np.ones(len(wanted) + 1, bool), np.arange(len(wanted))
    for rows, part in zip(repeated, done.read(), strict=True):
        is_absent[look_up(np.asarray(part["source_id"]), wanted, places, -1)] = False
        if rows.any():
            blank = scanner.score(Xp.of_fault(REPEATED))
            for name in set(blank.colnames) - {"source_id", "snr", *MAP_COLUMNS}:
                part[name] = np.where(
                    rows, blank[name][0], np.ma.filled(part[name], blank[name][0])
                )
        yield part
    if len(absent := wanted[is_absent[:-1]]):
        rest = scanner.score(Xp.of_fault("not in the input files"))[np.zeros(len(absent), int)]
        rest["source_id"], rest["file"] = absent, ""
        yield rest
