"""`whitedwarf fit`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from astropy.table import Table, vstack

from secondlight.core.arrays import batches
from secondlight.core.batch import Runner
from secondlight.core.destination import FIGURES, PAGE, TABLE
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
from secondlight.core.options import listed, paths_in
from secondlight.core.output import Legend, described
from secondlight.core.tables import TableLike
from secondlight.reports import citations
from secondlight.reports.html import Section
from secondlight.reports.plot import Decomposition
from secondlight.reports.twobody import Curves
from secondlight.sed.grid_files import load_grid
from secondlight.sed.masses import Core
from secondlight.sed.readers import read_photometry
from secondlight.sed.source import Source
from secondlight.spectra.bands import Band
from secondlight.surveys.curves import known_bands, read_bands
from secondlight.twobody.analysis import Analysis
from secondlight.whitedwarf.fitter import Fitter
from secondlight.workflows import twobody_columns
from secondlight.workflows.results import (
    FigureFormat,
    Pictures,
    closing_line,
    counted,
    prepare,
    tally,
)

Photometries: TypeAlias = TableLike | Sequence[TableLike]

BATCH = 384
MAGNITUDES = ("mag", "GAIA/GAIA3.G")  # what `photometry` and `simulate` write for `fit` to read
ADVICE = {"no extinction given": ", so it was fitted under a broad prior; give av or --av"}

LEGEND: Legend = {
    **twobody_columns.LEGEND,
    "is_golden": ("", "A candidate that also passes the paper's golden rule"),
    "excess_only_in_wise": ("", "No other survey sees the excess, so it may be a blend"),
    "reduced_chi2": ("", "Of the two-body fit, on the catalogue errors"),
    "vgf": ("", "The same with errors of at least 2%"),
    "vgf_b": ("", "The same with errors of at least 10%"),
    "av": ("mag", "The extinction that was given, or else the one fitted"),
}


@command("whitedwarf fit", output=TABLE, report=PAGE, figures=FIGURES)
def fit(
    photometry: Photometries,
    output: PathLike | None = None,
    *,
    distance: float | None = None,
    distance_error: float | None = None,
    av: float | None = None,
    wd_grid: PathLike | None = None,
    companion_grid: PathLike | None = None,
    filters: PathLike | Sequence[PathLike] = (),
    pair_rate: float = Analysis.pair_rate,
    min_probability: float = Analysis.min_probability,
    core: Core = Analysis.core,
    seed: int = 0,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: FigureFormat = "png",
    jobs: int | None = None,
    overwrite: bool = False,
) -> Table:
    """Fit each object's photometry as a white dwarf, a dwarf, or both, and give their masses.

    Args:
        photometry: Tables, VOSA input or VizieR SED files, or folders of them.
        output: Table to write. Its extension picks the format.
        distance: In pc, for objects without one.
        distance_error: Its error; by default 5%.
        av: Extinction in mag, for objects without one.
        wd_grid: White dwarf atmospheres, in place of the bundled ones.
        companion_grid: Dwarf atmospheres, in place of the bundled ones.
        filters: Your own filter curves.
        pair_rate: Share of the sample that is expected to be pairs.
        min_probability: The `p_binary` that makes a candidate.
        core: Cooling tracks to use below 0.5 M☉.
        seed: Seed of the random numbers.
        report: HTML page to write, for vetting.
        figures: Folder that gets a figure for each object.
        figure_format: Format of the figures.
        jobs: Cores to use; by default all.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A row for each object.

    Example:
        >>> fits = fit(Table.read("mock/photometry.csv")[:5])
        >>> print(fits["wd_mass"].unit)
        solMass
    """
    bands = known_bands() | read_bands(listed(filters))
    given = stated(distance=distance, distance_error=distance_error, av=av)
    hot, cool = (None if path is None else load_grid(path) for path in (wd_grid, companion_grid))
    analysis = Analysis(pair_rate, min_probability, core, seed, hot, cool)
    sources = read_sources(photometry, bands, given)
    result = fit_section(sources, bands, analysis, jobs, with_plots=bool(report or figures))
    result.table.meta |= {
        "wd_grid": str(wd_grid or "bundled"),
        "companion_grid": str(companion_grid or "bundled"),
        **given,
    }
    Job.current().write_table(result.table, output)
    Pictures(report, figures, figure_format, jobs).write(result)
    return result.table


def stated(**values: float | None) -> dict[str, Any]:
    """The surroundings that were given as options."""
    given = {name: value for name, value in values.items() if value is not None}
    if any(not 0 <= value < 1e6 for value in given.values()) or given.get("distance") == 0:
        raise UsageError("a distance must be positive, and an extinction zero or more")
    return given


def read_sources(
    photometry: Photometries,
    bands: dict[str, Band],
    given: dict[str, Any] | None = None,
    only: str | None = None,
) -> list[Source]:
    """`given` stands in where an object has no value of its own. See `sources_of` for `only`."""
    tables = [one for one in listed(photometry) if not isinstance(one, str | os.PathLike)]
    paths = paths_in(photometry)
    inputs = [*(Job.current().find(paths, unless_holding=MAGNITUDES) if paths else ()), *tables]
    sources = []
    for number, table in enumerate(inputs, 1):
        try:
            sources += read_photometry(table, bands, only)
        except InputError as error:
            if len(inputs) == 1:
                raise
            name = f"table {number}" if isinstance(table, Table) else str(table)
            sources.append(Source(name, fault=str(error)))
    if not sources:
        raise InputError("the photometry has no rows")
    if not given:
        return sources
    return [
        replace(s, **{n: v for n, v in given.items() if np.isnan(getattr(s, n))}) for s in sources
    ]


def fit_section(
    sources: Sequence[Source],
    bands: dict[str, Band],
    analysis: Analysis,
    jobs: int | None = None,
    with_plots: bool = True,
) -> Section:
    fitter = Fitter.for_sources(sources, bands, analysis)

    def solve(batch: Sequence[Source]) -> tuple[Table, Curves | None]:
        outcome = fitter.solve(batch)
        return outcome.table, Curves.of(outcome) if with_plots else None

    prepare(lambda: fitter.solve([Source("")]))
    solved = Runner(jobs=jobs, threads=True).map(solve, batches(sources, BATCH), "Fitting")
    parts, curves = zip(*solved, strict=True)
    table = described(vstack(parts), LEGEND, seed=analysis.seed, **analysis.settings)
    _note_rows(table)
    counted(table, tally(table))
    table.meta["counts"]["golden"] = int(table["is_golden"].sum())

    def plots(rows: np.ndarray) -> Iterator[Decomposition | None]:
        for row in rows.tolist():
            yield curves[row // BATCH].decomposition(row % BATCH, sources[row].name, table[row])

    own_grids = (analysis.wd_grid is not None, analysis.companion_grid is not None)
    return Section(
        "SED fits",
        table,
        ("is_golden", "is_candidate", "binary_score"),
        closing_line(table),
        [*citations.of_two_bodies(table, fitter.response.names, own_grids), *citations.VOSA],
        plots if with_plots else None,
    )


def _note_rows(table: Table) -> None:
    lines = (notes.split("; ") for notes in table["notes"].tolist() if notes)
    kinds = (kind for row in lines for kind in dict.fromkeys(n.partition(": ")[0] for n in row))
    for kind, count in Counter(kinds).most_common():
        why, lost = kind.removesuffix(", left out"), " lost bands" * kind.endswith(", left out")
        note(f"{count:,} of {len(table):,} rows{lost}: {why}{ADVICE.get(kind, '')}")
