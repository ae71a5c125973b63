"""`secondlight whitedwarf`: the commands that prepare a sample."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from secondlight.cli import options as o
from secondlight.cli.printing import say, say_notes, say_table

app = typer.Typer()

# The paper's cuts keep 90,667 sources of DR3, and DR4 has eight times the spectra.
ANONYMOUS_PARTS = {"dr3": 4, "dr4": 48}
ADQL_ADVICE = (
    "Run each part on its own. Without a login ESA ends a query at 50,000 rows or one minute; "
    "`whitedwarf fetch --cuts` keeps within both."
)


@app.command()
def select(
    catalogue: Annotated[
        Path | None, Argument(help="Table with the archive's or VizieR's Gaia columns.")
    ] = None,
    output: o.OptionalTable = None,
    colour_cut: o.ColourCut = True,
    astrometric_cuts: Annotated[
        bool, Option(help="Also cut on RUWE and the like, which removes binaries.")
    ] = False,
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Skip cuts whose columns are missing.")
    ] = False,
    adql: Annotated[bool, Option("--adql", help="Print the cuts as ADQL, and stop.")] = False,
    parts: Annotated[
        int | None,
        Option(help="Queries to print; 1 needs a login.  [default: enough for 50,000 rows each]"),
    ] = None,
    release: o.Release = "dr3",
    overwrite: o.Overwrite = False,
) -> None:
    """Apply the paper's colour and quality cuts."""
    from secondlight.workflows.selection import select, selection_query

    if adql:
        cuts = {"colour_cut": colour_cut, "astrometric_cuts": astrometric_cuts}
        say(selection_query(release=release, parts=parts or ANONYMOUS_PARTS[release], **cuts))
        typer.echo(ADQL_ADVICE, err=True)
        return
    if catalogue is None or output is None:
        raise typer.BadParameter("give a catalogue and -o, or --adql")
    table = select(
        catalogue,
        output,
        colour_cut=colour_cut,
        astrometric_cuts=astrometric_cuts,
        skip_missing=skip_missing,
        release=release,
        overwrite=overwrite,
    )
    for name, count in table.meta["removed"].items():
        say(f"{count:>9,} removed by the {name} cut")
    say_notes(table)
    say(f"Read {table.meta['read']:,}, kept {len(table):,}.")
    raise typer.Exit(0 if len(table) else 1)


@app.command()
def fetch(
    ids: Annotated[Path | None, Argument(help="Table or list of Gaia source ids.")] = None,
    output: o.OptionalFolder = None,
    cuts: Annotated[bool, Option("--cuts", help="Fetch all that pass the paper's cuts.")] = False,
    check: Annotated[bool, Option("--check", help="Try each service, and stop.")] = False,
    release: o.Release = "dr3",
    dr3_ids: o.Dr3Ids = False,
    chunk_size: Annotated[int, Option(help="The most ids in one request.")] = 5000,
    catalogue: Annotated[
        bool, Option(help="Also gather Gaia columns, distances, extinctions and photometry.")
    ] = True,
    credentials: o.Credentials = None,
    user: o.User = None,
    gaia_url: o.GaiaUrl = None,
    xp_url: o.XpUrl = None,
    vizier_url: o.VizierUrl = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Download XP spectra, catalogue columns and photometry. Run again to resume."""
    arguments: dict[str, Any] = dict(locals())
    from secondlight.workflows.fetch import check_archives, fetch

    if arguments.pop("check"):
        names = ("release", "credentials", "user", "gaia_url", "xp_url", "vizier_url")
        services = check_archives(**{name: arguments[name] for name in names})
        for service, address, status in services:
            say(f"{service} at {address}: {status}")
        raise typer.Exit(0 if (services["status"] == "ok").all() else 1)
    if output is None:
        raise typer.BadParameter("give a folder with -o, or --check")
    table = fetch(**arguments)
    say_notes(table)
    found, empty = table["has_xp"].sum(), table.meta["empty"]
    rest = f"; {output / 'empty.csv'} accounts for the other {empty:,}" * bool(empty)
    say(f"Fetched {found:,} of {found + empty:,} spectra{rest}.")
    raise typer.Exit(0 if found else 1)


@app.command()
def labels(
    catalogues: Annotated[list[Path], Argument(help="MWDD, SDSS or LAMOST style tables.")],
    output: o.OutputTable,
    binaries: o.Binaries = None,
    to_dr4: Annotated[
        Path | None, Option(help="A DR4 catalogue from fetch, to give the labels DR4's ids.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Turn catalogues of spectral types into binary and single labels."""
    from secondlight.workflows.labelled import read_labels

    table = read_labels(
        catalogues, output, binaries=binaries or (), to_dr4=to_dr4, overwrite=overwrite
    )
    binaries_found = (table["label"] == "binary").sum()
    say_notes(table)
    say(f"Labelled {binaries_found:,} binaries and {len(table) - binaries_found:,} singles.")


@app.command()
def convert(
    xp: o.XpFiles,
    output: Annotated[Path, Option("--output", "-o", help="Parquet file to write.")],
    ids: o.Ids = None,
    correlations: Annotated[
        bool, Option(help="Keep the correlations, which are nine tenths of the size.")
    ] = True,
    overwrite: o.Overwrite = False,
) -> None:
    """Store XP spectra as Parquet, for repeated work."""
    from secondlight.workflows.convert import convert

    table = convert(xp, output, ids=ids, correlations=correlations, overwrite=overwrite)
    say_notes(table)
    say_table(table)


@app.command()
def simulate(
    output: o.OutputFolder,
    sources: Annotated[int, Option(help="Number of sources.")] = 90_667,
    pair_rate: Annotated[float, Option(help="Share of them that are pairs.")] = 0.029,
    labelled: Annotated[float, Option(help="Share of them that get a label.")] = 0.153,
    colour_cut: o.ColourCut = True,
    wd_grid: o.WdGrid = None,
    helium_grid: Annotated[
        Path | None, Option(help="Helium atmospheres.  [default: bundled]")
    ] = None,
    companion_grid: o.CompanionGrid = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a mock survey with known truth."""
    arguments = dict(locals())
    from secondlight.workflows.simulate import simulate

    truth = simulate(**arguments)
    pairs = (truth["label"] == "binary").sum()
    say(f"Simulated {len(truth):,} sources, {pairs:,} of them pairs, in {output}.")


@app.command()
def crossmatch(
    candidates: Annotated[Path, Argument(help="Table with source_id, or ra and dec.")],
    catalogues: Annotated[list[Path], Argument(help="Published catalogues.")],
    output: o.OutputTable,
    radius: Annotated[float, Option(help="Match radius in arcsec.")] = 2.0,
    epoch: Annotated[float, Option(help="Epoch of the catalogues' positions.")] = 2000.0,
    overwrite: o.Overwrite = False,
) -> None:
    """Mark which candidates are already in published catalogues."""
    arguments = dict(locals())
    from secondlight.workflows.selection import crossmatch

    table = crossmatch(**arguments)
    say_notes(table)
    say(f"{table['is_new'].sum():,} of {len(table):,} are in none of the catalogues.")
