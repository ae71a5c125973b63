"""`whitedwarf scan`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from astropy.table import Table

from secondlight.core.batch import Runner
from secondlight.core.destination import FIGURES, PAGE, TABLE
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import MEGABYTE, PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
from secondlight.core.options import listed, paths_in
from secondlight.core.output import Legend, described
from secondlight.core.tables import TableLike
from secondlight.gaia.columns import ARRAY_COLUMNS
from secondlight.gaia.files import XP_SUFFIXES, Piece, is_xp_table, split_into_pieces
from secondlight.gaia.xp import LOWEST_SNR, NO_ID, REPEATED, Xp, repeats
from secondlight.reports import citations
from secondlight.reports.html import Section
from secondlight.reports.plot import Decomposition
from secondlight.spectra.readers import Given
from secondlight.spectra.readers.table import is_spectrum
from secondlight.spectra.units import Units
from secondlight.whitedwarf.catalogue import Catalogue, read_ids
from secondlight.whitedwarf.companion.binning import CENTRES, RED, Binned
from secondlight.whitedwarf.companion.templates import closest_single
from secondlight.whitedwarf.companion.verdict import Decision, Outcome
from secondlight.whitedwarf.map_search import XpMap
from secondlight.whitedwarf.scanner import Scanner, Source
from secondlight.workflows.results import RANKED_BY, FigureFormat, Pictures, closing_line, collect
from secondlight.workflows.spectrum_files import Spectra, holder_of

# XP files, folders, tables or frames, and ordinary spectra as `classify` takes them.
XpInput: TypeAlias = Spectra

# Below this much input, processes would spend more on starting than they gain over threads.
SMALL_INPUT = 1024 * MEGABYTE
TABLE_ROWS = 2000
MERITS = ("snr", "binary_score")
MAP_COLUMNS = ("neuron_row", "neuron_col", "binary_fraction", "map_verdict")

LEGEND: Legend = {
    "source_id": ("", "Gaia's id; -1 for a lone spectrum or an unreadable file"),
    "status": ("", "ok, or why the source was not scored"),
    "binary_score": ("", "Natural log of the Bayes factor of a pair over a single"),
    "p_binary": ("", "Probability of a pair, at the stated pair rate"),
    "is_candidate": ("", "Whether the source passes the threshold"),
    "companion_fraction": ("", "The companion's share of the 640-1000 nm light, if there is one"),
    "fraction_limit": ("", "For a non-detection, the largest share still allowed (95%)"),
    "companion_type": ("", "The companion's type, if there is one"),
    "companion_teff": ("K", "The companion's temperature, if there is one"),
    "wd_teff": ("K", "The white dwarf's temperature"),
    **{
        f"{star}_teff_{end}": ("K", "68% interval")
        for star in ("wd", "companion")
        for end in ("low", "high")
    },
    **{
        f"companion_{end}": ("", "68% interval")
        for end in ("fraction_low", "fraction_high", "type_early", "type_late")
    },
    "misfit": ("", "Reduced chi-squared of the best model, with model error"),
    "snr": ("", "Norm of the coefficients over that of their errors, in the worse band"),
    "binary_fraction": ("", "Share of the neuron's known sources that are binaries"),
    "map_verdict": ("", "binary, single, unlabelled (too few known sources) or off the map"),
}


def xp_sources(xp: XpInput, with_correlations: bool = True) -> list[Source]:
    sources: list[Source] = []
    if paths := paths_in(xp):
        files = Job.current().find(paths, XP_SUFFIXES, unless_holding=ARRAY_COLUMNS)
        sources += split_into_pieces(files, with_correlations)
    for number, one in enumerate(listed(xp)):
        if isinstance(one, Table) and (is_xp_table(one) or not is_spectrum(one)):
            sources += [one[at : at + TABLE_ROWS] for at in range(0, max(len(one), 1), TABLE_ROWS)]
        elif not isinstance(one, str | os.PathLike):
            sources.append(Given(f"spectrum {number}", one))
    if not sources:
        raise InputError("no spectra were given")
    return sources


def inputs_of(sources: Sequence[Source]) -> list[Any]:
    """What gives the same sources again, without searching their folders."""
    paths = dict.fromkeys(source.name for source in sources if isinstance(source, Piece))
    return [*paths, *(getattr(s, "source", s) for s in sources if not isinstance(s, Piece))]


@command("whitedwarf scan", output=TABLE, report=PAGE, figures=FIGURES)
def scan(
    xp: XpInput,
    output: PathLike | None = None,
    *,
    catalogue: TableLike | None = None,
    ids: TableLike | Sequence[int] | None = None,
    map: PathLike | None = None,
    map_only: bool = False,
    min_snr: float = LOWEST_SNR,
    pair_rate: float = Decision.pair_rate,
    min_probability: float = Decision.min_probability,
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

    `xp` is files, folders, tables or frames of XP, or spectra as `classify` takes them.
    `catalogue` gives parallaxes and extinctions by `source_id`.
    With `output`, every row is streamed to that file, and at most the 10,000 best are returned.
    """
    if map_only and map is None:
        raise UsageError("--map-only needs --map")
    sources = xp_sources(xp, not map_only)
    scanner = Scanner(
        None if map is None else XpMap.load(map),
        map_only,
        None if catalogue is None else Catalogue.read(catalogue),
        None if ids is None else read_ids(ids),
        min_snr,
        Decision(pair_rate, min_probability),
        Units(wavelength_unit, flux_unit),
    )
    settings = {
        "map": map,
        "min_snr": min_snr,
        "flux_unit": flux_unit,
        "wavelength_unit": wavelength_unit,
    }
    settings |= (
        {} if map_only else asdict(scanner.decision) | {"with_catalogue": catalogue is not None}
    )

    paths = {source.path for source in sources if isinstance(source, Piece)}
    small = sum(path.stat().st_size for path in paths) < SMALL_INPUT
    runner, checkpoints = Runner(scheduler, jobs, threads=small or map_only), None
    if output is not None and len(sources) > 1 and all(isinstance(s, Piece) for s in sources):
        checkpoints = Job.current().checkpoints(output)
        checkpoints.fill(runner, scanner, sources, "Scanning")
    held = [] if checkpoints else list(runner.map(scanner, sources, "Scanning"))
    parts = _finished(checkpoints.read if checkpoints else lambda columns=None: iter(held), scanner)
    table = collect((described(part, LEGEND, **settings) for part in parts), output)
    if scanner.catalogue:
        scored = np.asarray(table["source_id"][table["status"] == "ok"])
        known = np.isfinite(scanner.catalogue.of(scored).distance).sum()
        note(f"{known:,} of {len(scored):,} scored rows used a parallax")
    Pictures(report, figures, figure_format).write(section(table, sources, scanner))
    return table


def _finished(read: Callable[..., Iterable[Table]], scanner: Scanner) -> Iterator[Table]:
    """The parts with repeated ids refused, and then a row for each wanted id that no file had."""

    def keys_of(part: Table) -> list[np.ndarray]:
        """Of two spectra of one source, that with the higher S/N is kept."""
        merits = [np.asarray(part[name]).round(1) for name in part.colnames if name in MERITS]
        return [np.asarray(part["source_id"]), np.asarray(part["status"] == "ok"), *merits]

    names = ["source_id", "status", *MERITS[: 1 if scanner.map_only else 2]]
    keys = [keys_of(part[names]) for part in read(names)]
    every_id, *merits = (np.concatenate(column) for column in zip(*keys, strict=True))
    repeated = np.split(repeats(every_id, *merits), np.cumsum([len(key[0]) for key in keys]))
    for part, rows in zip(read(), repeated, strict=False):
        if rows.any():
            blank = scanner.score(Xp.of_fault(REPEATED))
            for name in set(blank.colnames) - {"source_id", "snr", *MAP_COLUMNS}:
                part[name] = np.where(
                    rows, blank[name][0], np.ma.filled(part[name], blank[name][0])
                )
        yield part
    absent = every_id[:0] if scanner.only is None else np.setdiff1d(scanner.only, every_id)
    if len(absent):
        rest = scanner.score(Xp.of_fault("not in the input files"))[np.zeros(len(absent), int)]
        rest["source_id"], rest["file"] = absent, ""
        yield rest


def section(
    table: Table,
    sources: Sequence[Source],
    scanner: Scanner,
    title: str = "White dwarf companions",
) -> Section:
    def plots(rows: Table) -> Iterator[Decomposition | None]:
        wanted = rows[rows["status"] == "ok"]
        files = set(np.ma.filled(wanted["file"], "").tolist())
        files |= set(map(holder_of, files))
        drawing = replace(scanner, only=np.unique(wanted["source_id"]), map_only=False)
        drawn: dict[tuple[str, int], Decomposition] = {}
        for source in sources:
            if getattr(source, "name", "") in files:
                for key, plot in _decompositions(drawing, source):
                    drawn.setdefault(key, plot)
        keys = zip(np.ma.filled(rows["file"], "").tolist(), rows["source_id"].tolist(), strict=True)
        return (
            drawn.get(key) if status == "ok" else None
            for key, status in zip(keys, rows["status"], strict=True)
        )

    return Section(
        title, table, RANKED_BY, closing_line(table), citations.GAIA + citations.ATMOSPHERES, plots
    )


def _decompositions(
    scanner: Scanner, source: Source
) -> Iterator[tuple[tuple[str, int], Decomposition]]:
    for file, item in scanner.read(source):
        ids = iter(item.source_id.tolist() if isinstance(item, Xp) else [NO_ID])
        for binned, outcome in scanner.outcomes(item):
            for n, source_id in zip(range(len(outcome.table)), ids, strict=False):
                if np.isfinite(outcome.log_evidence[n]):
                    name = Path(file).name if source_id == NO_ID else str(source_id)
                    yield (file, source_id), _decomposition(name, binned, outcome, n)


def _decomposition(name: str, binned: Binned, outcome: Outcome, n: int) -> Decomposition:
    row, flux, error = outcome.table[n], binned.flux[n], np.sqrt(np.diag(binned.covariance[n]))
    share = f"{row['companion_type']} giving {row['companion_fraction']:.0%} of the red light"
    unit, pair = np.nanmean(flux[RED]), outcome.primary[n] + outcome.secondary[n]
    # The fit lets calibration errors take up a common scale, which the picture puts back.
    pair_scale = np.nanmedian(flux / pair) / unit
    return Decomposition(
        f"{name}: {share if row['is_candidate'] else 'no companion found'}",
        "Wavelength (nm)",
        "Fλ (1 at 640–1000 nm)",
        1000 * CENTRES,
        data=flux / unit,
        error=error / unit,
        single=closest_single(flux / unit, error / unit),
        primary=pair_scale * outcome.primary[n],
        secondary=pair_scale * outcome.secondary[n],
        part_names=("white dwarf", "companion"),
    )
