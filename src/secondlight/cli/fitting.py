"""`secondlight whitedwarf`: the commands that lead to masses."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from secondlight.cli import options as o
from secondlight.cli.printing import finish, say, say_notes, say_solution

app = typer.Typer()

Distance = Annotated[float | None, Option(help="Distance in pc, for objects without one.")]
DistanceError = Annotated[float | None, Option(help="Its error.  [default: 5%]")]
Av = Annotated[float | None, Option(help="Extinction, for objects without one.")]


@app.command()
def photometry(
    candidates: Annotated[Path, Argument(help="Table with Gaia's columns, such as fetch writes.")],
    output: o.OutputTable,
    surveys: o.Surveys = None,
    vizier: Annotated[
        bool, Option("--vizier", help="Ask VizieR, over the network, for the other surveys.")
    ] = False,
    xp: Annotated[
        list[Path] | None, Option(help="XP files, for synthetic J-PAS bands. Repeatable.")
    ] = None,
    vizier_url: o.VizierUrl = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Gather the paper's photometry for a list of candidates."""
    arguments: dict[str, Any] = dict(locals()) | {"surveys": o.named_tables(surveys)}
    from secondlight.workflows.photometry import photometry

    table = photometry(**arguments)
    say_notes(table)
    say(f"Gathered {len(table):,} points for {len(set(table['name'])):,} sources.")


@app.command()
def fit(
    photometry: Annotated[
        list[Path], Argument(help="Photometry tables, VOSA input or VizieR SED files.")
    ],
    output: o.OutputTable,
    distance: Distance = None,
    distance_error: DistanceError = None,
    av: Av = None,
    wd_grid: o.WdGrid = None,
    companion_grid: o.CompanionGrid = None,
    filters: Annotated[
        list[Path] | None, Option("--filter", help="Your own filter curve. Repeatable.")
    ] = None,
    pair_rate: o.PairRate = 0.03,
    min_probability: o.MinProbability = 0.5,
    core: o.Core = "carbon-oxygen",
    seed: o.Seed = 0,
    report: o.Report = None,
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "png",
    jobs: o.Jobs = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Fit one and two bodies to photometry, and give their masses."""
    arguments: dict[str, Any] = dict(locals()) | {"filters": filters or ()}
    from secondlight.workflows.fit import fit

    finish(fit(**arguments))


@app.command()
def inspect(
    xp: Annotated[
        list[Path] | None, Argument(metavar="[XP]...", help="XP files or folders, or one spectrum.")
    ] = None,
    photometry: Annotated[list[Path] | None, Option(help="Photometry tables. Repeatable.")] = None,
    name: Annotated[str | None, Option(help="Of several objects, the id or name to take.")] = None,
    catalogue: o.Catalogue = None,
    distance: Distance = None,
    distance_error: DistanceError = None,
    av: Av = None,
    wavelength_unit: o.WavelengthUnit = None,
    flux_unit: o.FluxUnit = None,
    pair_rate: o.PairRate = 0.03,
    core: o.Core = "carbon-oxygen",
    figure: o.OneFigure = None,
    posterior: o.Posterior = None,
    samples: o.Samples = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Look into one object's spectrum, photometry or both."""
    arguments: dict[str, Any] = dict(locals()) | {"xp": xp or None}
    from secondlight.workflows.inspection import inspect_white_dwarf

    say_solution(partial(inspect_white_dwarf, **arguments))


@app.command()
def import_grid(
    models: Annotated[Path, Argument(help="Folder or tar archive of SVO or Montreal model files.")],
    output: Annotated[Path, Option("--output", "-o", help="Grid file to write (.npz).")],
    overwrite: o.Overwrite = False,
) -> None:
    """Store model atmospheres for --wd-grid and --companion-grid."""
    from secondlight.workflows.convert import import_grid

    nodes = import_grid(models, output, overwrite=overwrite)
    say_notes(nodes)
    teff = f"{nodes['teff'].min():.0f}-{nodes['teff'].max():.0f} K"
    reach = f"{nodes['start'].max():.2f}-{nodes['end'].min():.2f} um"
    say(f"Saved {len(nodes):,} models ({teff}, {reach}) to {output}.")


@app.command()
def run(
    catalogue: Annotated[
        Path, Argument(metavar="IDS_OR_CATALOGUE", help="Gaia catalogue, or a list of ids.")
    ],
    output: o.OutputFolder,
    xp: Annotated[list[Path] | None, Option(help="XP files or folders. Repeatable.")] = None,
    labels: Annotated[
        list[Path] | None, Option(help="Known sources, to try the combined score. Repeatable.")
    ] = None,
    photometry: Annotated[
        Path | None, Option(help="Photometry by source id, in place of gathering it.")
    ] = None,
    surveys: o.Surveys = None,
    online: Annotated[
        bool, Option("--online", help="Download what is not given from Gaia and VizieR.")
    ] = False,
    release: o.Release = "dr3",
    dr3_ids: o.Dr3Ids = False,
    colour_cut: o.ColourCut = True,
    core: o.Core = "carbon-oxygen",
    compare: Annotated[
        list[Path] | None, Option(help="Another sample's parameters, to set beside. Repeatable.")
    ] = None,
    embedding: o.Embedding = None,
    boundaries: o.Boundaries = None,
    report: o.Report = None,
    figure_format: o.FigureFormat = "png",
    credentials: o.Credentials = None,
    user: o.User = None,
    gaia_url: o.GaiaUrl = None,
    xp_url: o.XpUrl = None,
    vizier_url: o.VizierUrl = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """The whole search, from a catalogue to a golden sample."""
    arguments: dict[str, Any] = dict(locals()) | {
        "surveys": o.named_tables(surveys),
        "labels": labels or (),
        "compare": compare or (),
    }
    from secondlight.workflows.run import run

    table = run(**arguments)
    say_notes(table)
    say("\n".join(table.meta["stages"]))
    raise typer.Exit(0 if table.meta["counts"]["scored"] else 1)
