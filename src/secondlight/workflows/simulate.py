"""`whitedwarf simulate` and `whitedwarf completeness`."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
from astropy.table import Table, vstack

from secondlight.core.arrays import batches
from secondlight.core.batch import Runner
from secondlight.core.destination import FIGURE, TABLE, Folder
from secondlight.core.errors import UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.metrics import Rate
from secondlight.core.output import described
from secondlight.core.progress import track
from secondlight.gaia.columns import xp_to_arrow
from secondlight.gaia.xp import Xp
from secondlight.sed.grid_files import load_grid
from secondlight.sed.grids import bundled_grid
from secondlight.whitedwarf import mock
from secondlight.whitedwarf.catalogue import Catalogue
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows.convert import write_xp
from secondlight.workflows.results import prepare

CHUNK, TRIALS_AT_ONCE = 4000, 1000
CELL = ("g_mag", "wd_teff", "companion_teff")
SURVEY = Folder(["truth.csv", "xp.parquet", "catalogue.csv", "photometry.csv", "labels.csv"])


def _universe(
    wd_grid: PathLike | None, helium_grid: PathLike | None, companion_grid: PathLike | None
) -> mock.Universe:
    paths = {"da": wd_grid, "db": helium_grid, "dwarfs": companion_grid}
    return mock.Universe(
        *(load_grid(path) if path else bundled_grid(name) for name, path in paths.items())
    )


@command("whitedwarf simulate", output=SURVEY)
def simulate(
    output: PathLike,
    *,
    sources: int = 90_667,
    pair_rate: float = 0.029,
    labelled: float = 0.153,
    colour_cut: bool = True,
    wd_grid: PathLike | None = None,
    helium_grid: PathLike | None = None,
    companion_grid: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """Write a simulated survey. The defaults have the paper's size, pairs and labels.

    Args:
        output: Folder for xp.parquet, labels.csv, catalogue.csv, photometry.csv and truth.csv.
        sources: How many to make.
        pair_rate: Share of them that are pairs.
        labelled: Share of them that get a label.
        colour_cut: Apply the paper's colour cut, which loses about 90% of all pairs.
        wd_grid: White dwarf atmospheres, in place of the bundled ones.
        helium_grid: Helium atmospheres, in place of the bundled ones.
        companion_grid: Dwarf atmospheres, in place of the bundled ones.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        The truth.

    Example:
        >>> len(simulate("mock", sources=300, pair_rate=0.2, labelled=0.8))
        300
    """
    if not (1 <= sources <= 10**7 and 0 <= pair_rate <= 1 and 0 <= labelled <= 1):
        raise UsageError("give 1 to 10,000,000 sources, and shares between 0 and 1")
    universe = _universe(wd_grid, helium_grid, companion_grid)
    rng = np.random.default_rng(seed)
    folder = Path(output)
    tables = []

    def spectra() -> Iterator[pa.Table]:
        for start in track(range(0, sources, CHUNK), "Simulating"):
            count = min(CHUNK, sources - start)
            pairs = int(rng.binomial(count, pair_rate))
            drawn = [
                universe.draw(n, paired, colour_cut, rng)
                for n, paired in ((pairs, True), (count - pairs, False))
                if n
            ]
            order = rng.permutation(count)
            truth = vstack([stars for stars, _ in drawn])[order]
            flux = np.vstack([flux for _, flux in drawn])[order]
            truth.add_column(mock.FIRST_ID + 1 + start + np.arange(count), 0, "source_id")
            truth.add_column(np.where(order < pairs, "binary", "single"), 1, "label")
            yield xp_to_arrow(mock.observe_xp(np.asarray(truth["source_id"]), flux, rng))
            tables.append((truth, *mock.observe_catalogue(truth, flux, rng)))

    write_xp(spectra(), folder / "xp.parquet")
    truth, catalogue, photometry = (vstack(parts) for parts in zip(*tables, strict=True))
    labels = truth["source_id", "label"][rng.random(sources) < labelled]
    for name, table in (
        ("truth", truth),
        ("catalogue", catalogue),
        ("photometry", photometry),
        ("labels", labels),
    ):
        Job.current().write_table(table, folder / f"{name}.csv")
    return described(truth, {}, simulated=True, seed=seed)


@command("whitedwarf completeness", output=TABLE, figure=FIGURE)
def completeness(
    output: PathLike | None = None,
    *,
    wd_teff: Sequence[float] = (6000, 8000, 11_000, 15_000, 20_000, 30_000, 50_000),
    companion_teff: Sequence[float] = (2000, 2200, 2400, 2600, 2800, 3000, 3300),
    g_mag: Sequence[float] = (15, 17, 18),
    wd_mass: float = 0.6,
    trials: int = 100,
    with_parallax: bool = True,
    wd_grid: PathLike | None = None,
    companion_grid: PathLike | None = None,
    figure: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """The share of simulated pairs that `scan` flags.

    Args:
        output: Table to write. Its extension picks the format.
        wd_teff: White dwarf temperatures, in K.
        companion_teff: Companion temperatures, in K.
        g_mag: G magnitudes.
        wd_mass: In M☉.
        trials: Simulated systems in each cell.
        with_parallax: Give the test parallax and extinction.
        wd_grid: White dwarf atmospheres, in place of the bundled ones.
        companion_grid: Dwarf atmospheres, in place of the bundled ones.
        figure: Figure to write.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A row for each cell. Those without a companion give the false-positive rate.

    Example:
        >>> len(completeness(wd_teff=[10_000], companion_teff=[3000], g_mag=[17], trials=20))
        2
    """
    universe = _universe(wd_grid, None, companion_grid)
    rng = np.random.default_rng(seed)
    axes = {"wd": (wd_teff, universe.hydrogen), "companion": (companion_teff, universe.dwarfs)}
    for name, (values, grid) in axes.items():
        if not grid.teff.min() <= min(values) <= max(values) <= grid.teff.max():
            covered = f"{grid.teff.min():.0f} to {grid.teff.max():.0f} K"
            raise UsageError(f"--{name}-teff must be {covered}, which the grid covers")
    if trials < 1 or not 0.2 <= wd_mass <= 1.3:
        raise UsageError("give one trial or more, and a white dwarf mass of 0.2 to 1.3")
    cells = list(product(sorted(g_mag), sorted(wd_teff), [*sorted(companion_teff), np.nan]))
    parts = batches(cells, max(1, TRIALS_AT_ONCE // trials))
    tasks = list(zip(parts, rng.spawn(len(parts)), strict=True))
    inject = partial(_injected, universe, wd_mass, trials, with_parallax)
    prepare(lambda: Scanner().score(Xp.of_fault("")))
    table = Table(
        rows=[row for rows in Runner(threads=True).map(inject, tasks, "Injecting") for row in rows],
        names=[*CELL, "companion_fraction", "flagged", "low", "high", "n"],
    )
    described(
        table,
        {"wd_teff": ("K", ""), "companion_teff": ("K", "")},
        simulated=True,
        wd_mass=wd_mass,
        with_parallax=with_parallax,
        seed=seed,
    )
    Job.current().write_table(table, output)
    if figure is not None:
        from secondlight.reports.figures import write_figure
        from secondlight.reports.maps import draw_completeness

        write_figure(draw_completeness(table), figure)
    return table


def _injected(
    universe: mock.Universe,
    wd_mass: float,
    trials: int,
    with_parallax: bool,
    task: tuple[list[tuple[float, float, float]], np.random.Generator],
) -> list[tuple]:
    """For each cell: itself, its companions' share of the light, and the rate that is flagged."""
    cells, rng = task
    stars = Table(np.repeat(cells, trials, axis=0).astype(float), names=CELL)
    ids = np.arange(len(stars))
    stars["source_id"], stars["wd_mass"], stars["is_helium"] = ids, float(wd_mass), False
    truth, flux = universe.place(stars, rng)
    known = Catalogue.read(mock.observe_catalogue(truth, flux, rng)[0]) if with_parallax else None
    scored = Scanner(catalogue=known).score(mock.observe_xp(ids, flux, rng))
    shares = np.median(np.reshape(truth["companion_fraction"], (-1, trials)), axis=1)
    rates = map(Rate.of, np.reshape(scored["is_candidate"], (-1, trials)))
    return [
        (*cell, share, *astuple(rate))
        for cell, share, rate in zip(cells, shares, rates, strict=True)
    ]
