"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

OutputTable = Annotated[
    Path,
    Option(
        "--output", "-o", help="Table to write: .csv, .ecsv, .fits, .vot, .parquet, .tex or .mrt."
    ),
]
OptionalTable = Annotated[Path | None, Option("--output", "-o", help="Table to write.")]
OutputFolder = Annotated[Path, Option("--output", "-o", help="Folder to write.")]
OptionalFolder = Annotated[Path | None, Option("--output", "-o", help="Folder to write.")]
Report = Annotated[Path | None, Option(help="Write a self-contained HTML page for vetting.")]
Figures = Annotated[Path | None, Option(help="Folder that gets a figure for each object.")]
FigureFormat = Annotated[Literal["png", "pdf", "svg"], Option(help="Format of the figures.")]
OneFigure = Annotated[Path | None, Option(help="Figure of the fit to write: .pdf, .png or .svg.")]
Posterior = Annotated[Path | None, Option(help="Figure of the posterior to write.")]
Samples = Annotated[Path | None, Option(help="Table of posterior draws to write.")]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Replace files that secondlight did not write; never an input."),
]
Seed = Annotated[int, Option(min=0, help="Seed of the random numbers.")]
Jobs = Annotated[int | None, Option(min=1, help="Cores to use.  [default: all]")]
Scheduler = Annotated[str | None, Option(help="Address of a Dask scheduler to run on.")]
WavelengthUnit = Annotated[str | None, Option(help="um, nm or angstrom; overrides the files.")]
FluxUnit = Annotated[
    str | None, Option(help="flam, fnu or a unit such as Jy; overrides the files.")
]

XpFiles = Annotated[list[Path], Argument(metavar="XP...", help="XP files or folders.")]
Ids = Annotated[Path | None, Option(help="Table or list of source ids; other rows are skipped.")]
Catalogue = Annotated[
    Path | None, Option(help="Table of source_id with parallax, parallax_error and av.")
]
Photometry = Annotated[
    list[Path] | None, Option(help="Bands by source id, to fit with the spectra. Repeatable.")
]
Embedding = Annotated[
    Path | None, Option(help="Another study's source_id, x and y, to draw the candidates on.")
]
Boundaries = Annotated[
    Path | None, Option(help="Lines for the colour-magnitude diagram: name, bp_rp, absolute_g.")
]
PairRate = Annotated[float, Option(help="Share of the sample expected to be pairs.")]
MinProbability = Annotated[float, Option(help="The p_binary that makes a candidate.")]
Labels = Annotated[
    list[Path], Option(help="Table of source_id with label or a spectral type. Repeatable.")
]
Binaries = Annotated[
    list[Path] | None, Option(help="Catalogue in which every source is a pair. Repeatable.")
]
MinSnr = Annotated[float, Option(help="Refuse coefficients whose S/N is not above this.")]
ColourCut = Annotated[
    bool, Option(help="Apply the colour cut, which loses about 90% of all pairs.")
]
WdGrid = Annotated[Path | None, Option(help="White dwarf atmospheres.  [default: bundled DA]")]
CompanionGrid = Annotated[
    Path | None, Option(help="Companion atmospheres.  [default: bundled BT-Settl]")
]
Core = Annotated[
    Literal["carbon-oxygen", "helium"], Option(help="Cooling tracks below 0.5 solar masses.")
]
Surveys = Annotated[
    list[str] | None,
    Option(
        "--survey",
        metavar="NAME=TABLE",
        help="A local table of galex, sdss, ps1, 2mass, catwise, ukidss and others. Repeatable.",
    ),
]
Release = Annotated[Literal["dr3", "dr4"], Option(help="Gaia's data release.")]
Dr3Ids = Annotated[bool, Option("--dr3-ids", help="With --release dr4: the ids are DR3's.")]
Credentials = Annotated[
    Path | None, Option(help="File with an ESA user name and password, on two lines.")
]
User = Annotated[str | None, Option(help="An ESA user name. The password is asked for.")]
GaiaUrl = Annotated[str | None, Option(help="A mirror of the Gaia archive, for all Gaia data.")]
XpUrl = Annotated[str | None, Option(help="A TAP service with DR3 spectra, in place of AIP's.")]
VizierUrl = Annotated[str | None, Option(help="A mirror of VizieR.")]


def named_tables(pairs: list[str] | None) -> dict[str, Path]:
    if any("=" not in pair for pair in pairs or []):
        raise BadParameter("write --survey as NAME=TABLE, such as 2mass=twomass.csv")
    return {name: Path(path) for name, _, path in (pair.partition("=") for pair in pairs or [])}
