"""`whitedwarf fit`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from astropy.table import Table, vstack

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
from secondlight.sed.fitter import Fitter
from secondlight.sed.grid_files import load_grid
from secondlight.sed.masses import Core
from secondlight.sed.readers import read_photometry
from secondlight.sed.source import Source
from secondlight.surveys.curves import known_bands, read_bands
from secondlight.workflows.results import FigureFormat, Pictures, closing_line, counted, tally

BATCH = 25
FEWEST_FOR_PROCESSES = 300
MAGNITUDES = ("mag", "GAIA/GAIA3.G")  # what `photometry` and `simulate` write for `fit` to read
ADVICE = {"no extinction given": ", so a broad one was assumed; give av or --av"}
UNITS = {"teff": "K", "radius": "solRad", "luminosity": "solLum", "mass": "solMass"}

LEGEND: Legend = {
    "status": ("", "ok, or why the object was not fitted"),
    "best_model": ("", "white_dwarf, dwarf, binary or white_dwarf_with_dust, by evidence"),
    "is_golden": ("", "A binary that also passes the paper's golden rule"),
    "p_binary": ("", "Probability of the binary model, against a prior of 1 in 200"),
    **{
        f"{star}_{name}{end}": (unit, "68% interval" if end else "Median")
        for star in ("wd", "companion")
        for name, unit in UNITS.items()
        for end in ("", "_low", "_high")
    },
    "dust_teff": ("K", "Blackbody temperature of the dust"),
    "semi_major_axis": ("AU", "From both masses and the period"),
    "excess_only_in_wise": ("", "No other survey sees the excess, so it may be a blend"),
    "reduced_chi2": ("", "Of the two-body fit, on the catalogue errors"),
    "vgf": ("", "The same with errors of at least 2%"),
    "vgf_b": ("", "The same with errors of at least 10%"),
    "misfit": ("", "Reduced chi-squared of the best model, with model error"),
    "av": ("mag", "The extinction that was used"),
}


@command("whitedwarf fit", output=TABLE, report=PAGE, figures=FIGURES)
def fit(
    photometry: TableLike | Sequence[TableLike],
    output: PathLike | None = None,
    *,
    distance: float | None = None,
    distance_error: float | None = None,
    av: float | None = None,
    wd_grid: PathLike | None = None,
    companion_grid: PathLike | None = None,
    filters: PathLike | Sequence[PathLike] = (),
    core: Core = "carbon-oxygen",
    seed: int = 0,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: FigureFormat = "png",
    jobs: int | None = None,
    overwrite: bool = False,
) -> Table:
    """Fit each object's photometry as a white dwarf, a dwarf, or both, and give their masses.

    `distance` (pc) and `av` stand in for objects that have none of their own.
    """
    tables = [one for one in listed(photometry) if not isinstance(one, str | os.PathLike)]
    paths = paths_in(photometry)
    inputs = [*(Job.current().find(paths, unless_holding=MAGNITUDES) if paths else ()), *tables]
    given = {"distance": distance, "distance_error": distance_error, "av": av}
    if any(value is not None and not 0 <= value < 1e6 for value in given.values()) or distance == 0:
        raise UsageError("a distance must be positive, and an extinction zero or more")
    result = fit_section(inputs, given, wd_grid, companion_grid, listed(filters), core, seed, jobs)
    Job.current().write_table(result.table, output)
    Pictures(report, figures, figure_format).write(result)
    return result.table


def fit_section(
    inputs: Sequence[TableLike],
    given: dict[str, float | None] | None = None,
    wd_grid: PathLike | None = None,
    companion_grid: PathLike | None = None,
    filters: Sequence[PathLike] = (),
    core: Core = "carbon-oxygen",
    seed: int = 0,
    jobs: int | None = None,
    expected: Sequence[str] = (),
) -> Section:
    """An object named in `expected` gets a row even if it has no photometry."""
    bands, sources = known_bands() | read_bands(filters), []
    for table in inputs:
        try:
            sources += read_photometry(table, bands)
        except InputError as error:
            if len(inputs) == 1:
                raise
            sources.append(Source(str(table), fault=str(error)))
    if not sources:
        raise InputError("the photometry has no rows")
    absent = set(expected) - {source.name for source in sources}
    sources += [Source(name, fault="no photometry") for name in sorted(absent)]
    stated: dict[str, Any] = {
        name: value for name, value in (given or {}).items() if value is not None
    }
    sources = [
        replace(s, **{n: v for n, v in stated.items() if np.isnan(getattr(s, n))}) for s in sources
    ]
    used = {name: bands[name] for source in sources for name in source.bands} or dict(
        [bands.copy().popitem()]
    )
    fitter = Fitter.for_bands(
        used, load_grid(wd_grid, "da"), load_grid(companion_grid, "btsettl"), core, seed
    )
    batches = [sources[start : start + BATCH] for start in range(0, len(sources), BATCH)]
    runner = Runner(jobs=jobs if len(sources) >= FEWEST_FOR_PROCESSES else 1)
    table = vstack(list(runner.map(fitter, batches, "Fitting")))
    for name in (name for name in table.colnames if table[name].dtype.kind == "f"):
        table[name] = table[name].astype(np.float32)
    described(
        table,
        LEGEND,
        wd_grid=wd_grid or "bundled DA",
        companion_grid=companion_grid or "bundled BT-Settl",
        core=core,
        seed=seed,
        **stated,
    )
    lines = (notes.split("; ") for notes in table["notes"] if notes)
    kinds = (kind for row in lines for kind in dict.fromkeys(n.partition(": ")[0] for n in row))
    for kind, count in Counter(kinds).most_common():
        note(f"{count:,} of {len(table):,} rows: {kind}{ADVICE.get(kind, '')}")
    counted(table, tally(table, "is_golden"), "is_golden")

    def plots(rows: Table) -> Iterator[Decomposition | None]:
        by_name = {source.name: source for source in sources}
        return (
            _decomposition(fitter, by_name[row["name"]], row["best_model"])
            if row["status"] == "ok"
            else None
            for row in rows
        )

    return Section(
        "SED fits",
        table,
        ("is_golden", "p_binary"),
        closing_line(table, "golden"),
        citations.ATMOSPHERES + citations.MASSES,
        plots,
    )


def _decomposition(fitter: Fitter, source: Source, best_model: str) -> Decomposition:
    source, solution, _ = fitter.solve(source)
    assert solution is not None
    data, fits = solution.data, solution.fits
    single = max(
        (f for f in fits.values() if len(f.bodies) == 1), key=lambda f: f.log_evidence
    ).best_fluxes()[0]
    dusty = best_model == "white_dwarf_with_dust"
    pair = fits.get(best_model if dusty else "binary")
    parts = pair.best_fluxes() if pair else np.full((2, len(single)), np.nan)
    shown = ~source.is_limit
    return Decomposition(
        f"{source.name}: {best_model.replace('_', ' ')}",
        "Wavelength (µm)",
        "Fν (mJy)",
        data.wavelength[shown],
        data=1000 * data.flux[shown],
        error=1000 * np.nan_to_num(source.error[shown]),
        single=1000 * single[shown],
        primary=1000 * parts[0][shown],
        secondary=1000 * parts[1][shown],
        part_names=("white dwarf", "dust" if dusty else "companion"),
        is_photometry=True,
    )
