"""`secondlight whitedwarf`: the commands that score XP spectra."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from secondlight.cli import options as o
from secondlight.cli.printing import finish, say, say_metrics, say_notes, say_table

app = typer.Typer()


@app.command()
def scan(
    xp: o.XpFiles,
    output: o.OutputTable,
    catalogue: o.Catalogue = None,
    photometry: o.Photometry = None,
    ids: o.Ids = None,
    release: Annotated[
        Literal["dr3", "dr4"] | None, Option(help="Refuse spectra of the other release.")
    ] = None,
    dr3_ids: o.Dr3Ids = False,
    screen: Annotated[bool, Option(help="Spare ordinary stars the full test.")] = True,
    map: Annotated[Path | None, Option(help="A saved map, whose columns are added.")] = None,
    map_only: Annotated[
        bool, Option("--map-only", help="Apply the map and skip the companion test.")
    ] = False,
    min_snr: o.MinSnr = 10.0,
    pair_rate: o.PairRate = 0.03,
    min_probability: o.MinProbability = 0.5,
    core: o.Core = "carbon-oxygen",
    wavelength_unit: o.WavelengthUnit = None,
    flux_unit: o.FluxUnit = None,
    report: o.Report = None,
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "png",
    scheduler: o.Scheduler = None,
    jobs: o.Jobs = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Test each spectrum for a cool companion. Needs no labels."""
    arguments = dict(locals())
    from secondlight.workflows.scan import scan

    finish(scan(**arguments))


@app.command("map")
def train_map(
    xp: o.XpFiles,
    labels: o.Labels,
    output: o.OutputFolder,
    binaries: o.Binaries = None,
    ids: o.Ids = None,
    catalogue: Annotated[
        Path | None, Option(help="Gaia's columns by source id, for more tables and figures.")
    ] = None,
    control: Annotated[
        Path | None, Option(help="Ids to count on each neuron, such as stars with disks.")
    ] = None,
    embedding: o.Embedding = None,
    boundaries: o.Boundaries = None,
    size: Annotated[int, Option(help="Neurons along each side.")] = 8,
    sigma: Annotated[float, Option(help="Starting width of the neighbourhood.")] = 1.4,
    rate: Annotated[float, Option(help="Starting learning rate.")] = 0.4,
    iterations: Annotated[int, Option(help="Single samples to train on.")] = 5000,
    epochs: Annotated[
        int | None, Option(help="Train on whole passes over the data instead.")
    ] = None,
    min_known: Annotated[int, Option(help="Known sources that a neuron needs to be labelled.")] = 5,
    min_snr: o.MinSnr = 10.0,
    seeds: Annotated[int, Option(help="Maps that the stability column is measured over.")] = 10,
    seed: o.Seed = 0,
    report: o.Report = None,
    figure_format: o.FigureFormat = "png",
    overwrite: o.Overwrite = False,
) -> None:
    """Train the paper's self-organising map, and label it with known sources."""
    arguments: dict[str, Any] = dict(locals()) | {"binaries": binaries or ()}
    from secondlight.workflows.mapping import MapSettings, train_map

    settings = MapSettings(
        *(arguments.pop(name) for name in ("size", "sigma", "rate", "iterations", "epochs"))
    )
    table = train_map(settings=settings, **arguments)
    say_metrics(table, "The map, with cross-validated rates and their 95% intervals:")
    finish(table)


@app.command()
def tune(
    xp: o.XpFiles,
    labels: o.Labels,
    output: o.OptionalTable = None,
    binaries: o.Binaries = None,
    min_snr: o.MinSnr = 10.0,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Search the paper's 2,200 settings of the map."""
    from secondlight.workflows.mapping import tune

    table = tune(
        xp,
        labels,
        output,
        binaries=binaries or (),
        min_snr=min_snr,
        seed=seed,
        jobs=jobs,
        overwrite=overwrite,
    )
    say_notes(table)
    say_table(table[:5])
    say_metrics(table, "The winner, on labels that the search never saw (95% intervals):")
    say("Use it with: map --size {} --sigma {} --rate {} --iterations {}".format(*table[0]))


@app.command()
def combine(
    xp: o.XpFiles,
    labels: o.Labels,
    output: o.OutputTable,
    binaries: o.Binaries = None,
    catalogue: o.Catalogue = None,
    photometry: o.Photometry = None,
    ids: o.Ids = None,
    precision: Annotated[
        float, Option(min=0, max=1, help="Precision to reach on the labelled sources.")
    ] = 0.88,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Scan, and learn a better score from labels, the test and the map."""
    arguments: dict[str, Any] = dict(locals()) | {"binaries": binaries or ()}
    from secondlight.workflows.combine import combine

    table = combine(**arguments)
    say_metrics(
        table,
        f"The {table.meta['decided_by']} score decides. On the labelled sources (95% intervals):",
    )
    finish(table)


@app.command()
def completeness(
    output: o.OutputTable,
    wd_teff: Annotated[
        list[float] | None, Option(help="White dwarf temperature. Repeatable.")
    ] = None,
    companion_teff: Annotated[
        list[float] | None, Option(help="Companion temperature. Repeatable.")
    ] = None,
    g_mag: Annotated[list[float] | None, Option(help="G magnitude. Repeatable.")] = None,
    wd_mass: Annotated[float, Option(help="White dwarf mass.")] = 0.6,
    trials: Annotated[int, Option(help="Simulated systems in each cell.")] = 100,
    with_parallax: Annotated[
        bool, Option("--parallax/--no-parallax", help="Give the test parallax and extinction.")
    ] = True,
    wd_grid: o.WdGrid = None,
    companion_grid: o.CompanionGrid = None,
    figure: Annotated[Path | None, Option(help="Figure to write (.png or .pdf).")] = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Measure the share of simulated pairs that scan finds."""
    arguments = {name: value for name, value in locals().items() if value is not None}
    from secondlight.workflows.simulate import completeness

    say(f"Wrote {len(completeness(**arguments)):,} cells of simulated systems to {output}.")
