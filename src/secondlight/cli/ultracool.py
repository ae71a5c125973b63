"""`secondlight ultracool`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from secondlight.cli import options as o
from secondlight.cli.printing import finish, say, say_notes, say_solution, say_table
from secondlight.ultracool.registry import MethodName, PriorName, TrainedName

app = typer.Typer(rich_markup_mode=None)

Method = Annotated[MethodName, Option(help="The detection method.")]
OptionalMethod = Annotated[
    MethodName | None, Option(help="The detection method.  [default: mixture]")
]
SavedModel = Annotated[Path | None, Option(help="A model saved by train.")]
Prior = Annotated[PriorName, Option(help="The prior of p_binary.")]
Age = Annotated[float | None, Option(help="In Gyr, for masses; of all without their own.")]
Astrometry = Annotated[
    Path | None,
    Option(help="Table of parallaxes, J magnitudes and ages, by file, name or position."),
]
Rate = Annotated[float, Option(help="Share of real singles that may be flagged.")]
Singles = Annotated[
    list[Path] | None, Argument(help="Your own singles.  [default: the bundled library]")
]
Objects = Annotated[
    Path | None, Option(help="Table of file and name, to say which spectra are of one star.")
]
PairRange = Annotated[
    Literal["general", "b14", "b10"],
    Option("--range", help="Forest: the pairs of types to train on."),
]
Difference = Annotated[
    bool, Option("--difference", help="Forest: add the difference from the standard.")
]
MaskTellurics = Annotated[
    bool, Option("--mask-tellurics", help="Forest: leave out the telluric bands.")
]
Regressor = Annotated[
    bool, Option("--regressor", help="Forest: type the components by regression.")
]
Search = Annotated[bool, Option("--search", help="Forest: choose hyperparameters by F1.")]
MajorityVote = Annotated[
    bool, Option("--majority-vote", help="Forest: the paper's threshold. Flags most real singles.")
]
Range = tuple[float, float]

HEADLINE_SUBSETS = (
    *("all", "singles within 20 pc", "all presumed singles", "measured magnitudes, spectrum alone"),
    *("confirmed", "confirmed, 3 or more subtypes apart", "peculiar singles"),
)


@app.command()
def classify(
    spectra: Annotated[list[Path], Argument(help="Spectra, or folders of them.")],
    output: o.OutputTable,
    method: OptionalMethod = None,
    astrometry: Astrometry = None,
    model: SavedModel = None,
    combine: Annotated[
        Path | None, Option(help="Table of file and name; repeat spectra are averaged.")
    ] = None,
    false_positive_rate: Rate = 0.05,
    prior: Prior = "field",
    age: Age = None,
    wavelength_unit: o.WavelengthUnit = None,
    flux_unit: o.FluxUnit = None,
    report: o.Report = None,
    figures: o.Figures = None,
    figure_format: o.FigureFormat = "png",
    scheduler: o.Scheduler = None,
    jobs: o.Jobs = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Type spectra, and score each as a binary."""
    arguments = dict(locals())
    from secondlight.workflows.classify import classify

    finish(classify(**arguments))


@app.command()
def inspect(
    spectrum: Annotated[Path, Argument(help="One spectrum.")],
    label: Annotated[str | None, Option(help="Of several in the file, the one to take.")] = None,
    method: OptionalMethod = None,
    astrometry: Astrometry = None,
    model: SavedModel = None,
    false_positive_rate: Rate = 0.05,
    prior: Prior = "field",
    age: Age = None,
    wavelength_unit: o.WavelengthUnit = None,
    flux_unit: o.FluxUnit = None,
    figure: o.OneFigure = None,
    posterior: o.Posterior = None,
    samples: o.Samples = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Look into one spectrum: its probabilities, its two stars and its figures."""
    arguments = dict(locals())
    from secondlight.workflows.inspection import inspect_ultracool

    say_solution(partial(inspect_ultracool, **arguments))


@app.command()
def train(
    output: Annotated[Path, Option("--output", "-o", help="Model file to write (.npz).")],
    singles: Singles = None,
    method: Annotated[TrainedName, Option(help="The method to train.")] = "mixture",
    objects: Objects = None,
    astrometry: Astrometry = None,
    pair_range: PairRange = "general",
    difference: Difference = False,
    mask_tellurics: MaskTellurics = False,
    regressor: Regressor = False,
    search: Search = False,
    majority_vote: MajorityVote = False,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Train a method on a library of singles, and save it."""
    from secondlight.workflows.training import ForestSettings, train

    forest = ForestSettings(
        pair_range, difference, mask_tellurics, regressor, search, majority_vote
    )
    used = train(
        output,
        singles,
        method=method,
        forest=forest,
        objects=objects,
        astrometry=astrometry,
        seed=seed,
        overwrite=overwrite,
    )
    say_notes(used)
    for file, status in used[used["status"] != "ok"]:
        say(f"Left out {file}: {status}")
    say(f"Trained on {(used['status'] == 'ok').sum():,} of {len(used):,} spectra: {output}")


@app.command()
def evaluate(
    singles: Singles = None,
    output: o.OptionalFolder = None,
    method: Method = "mixture",
    objects: Objects = None,
    astrometry: Astrometry = None,
    binaries: Annotated[
        Path | None, Option(help="Confirmed binaries: file, primary_type, secondary_type.")
    ] = None,
    peculiars: Annotated[Path | None, Option(help="Peculiar singles, by file.")] = None,
    spectra: Annotated[
        Path | None, Option(help="Folder with the files that those two tables name.")
    ] = None,
    split: Annotated[
        Literal["by-star", "after-augmenting"],
        Option(help="after-augmenting leaks stars, as the paper's notebooks do."),
    ] = "by-star",
    folds: Annotated[int, Option(help="Folds of stars.")] = 4,
    blends: Annotated[int, Option(help="Simulated blends to test on.")] = 8000,
    false_positive_rate: Rate = 0.05,
    pair_range: PairRange = "general",
    difference: Difference = False,
    mask_tellurics: MaskTellurics = False,
    regressor: Regressor = False,
    search: Search = False,
    majority_vote: MajorityVote = False,
    figure_format: o.FigureFormat = "png",
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Score a method on stars that it never saw."""
    arguments = dict(locals())
    from secondlight.workflows.training import ForestSettings, evaluate

    names = ("pair_range", "difference", "mask_tellurics", "regressor", "search", "majority_vote")
    summary = evaluate(
        forest=ForestSettings(**{name: arguments.pop(name) for name in names}), **arguments
    )
    say_notes(summary)
    say_table(summary[[subset in HEADLINE_SUBSETS for subset in summary["subset"]]])
    near = "" if astrometry is None else " within 20 pc"
    say(f"Subset 'all' is simulated blends against real singles{near}. Intervals are 95%.")
    if split != "by-star":
        say("These figures flatter the method: it was tested on the stars that it was trained on.")


@app.command()
def population(
    output: o.OptionalFolder = None,
    sample: Annotated[
        Path | None, Option(help="A classify table; turns its candidates into a binary fraction.")
    ] = None,
    limited_by: Annotated[
        Literal["volume", "magnitude"] | None,
        Option(help="How the sample was chosen. Required with --sample."),
    ] = None,
    candidates: Annotated[
        int | None, Option(help="The count of candidates.  [default: from is_candidate]")
    ] = None,
    method: Annotated[MethodName, Option(help="The method that found them.")] = "mixture",
    false_positive_rate: Rate = 0.05,
    evaluation: Annotated[
        Path | None, Option(help="A folder written by evaluate, in place of --method.")
    ] = None,
    size: Annotated[int, Option(min=100, max=10**7, help="Binaries to simulate.")] = 100_000,
    ages: Annotated[Range, Option(help="Range of ages in Gyr.")] = (0.5, 8.0),
    masses: Annotated[Range, Option(help="Range of primary masses.")] = (0.01, 0.1),
    mass_slope: Annotated[float, Option(help="Power of M in dN/dM.")] = -0.6,
    ratios: Annotated[Range, Option(help="Range of mass ratios.")] = (0.2, 1.0),
    ratio_slope: Annotated[float, Option(help="Power of q in dN/dq.")] = 4.0,
    later_than_t9: Annotated[
        Literal["as-t9", "drop"], Option(help="How colder components count in the shares.")
    ] = "as-t9",
    figure_format: o.FigureFormat = "png",
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Simulate field binaries, or measure a sample's binary fraction."""
    if (sample is None) != (limited_by is None) or (sample is None and candidates is not None):
        raise typer.BadParameter(
            "a binary fraction needs both --sample and --limited-by (volume or magnitude)"
        )
    from secondlight.workflows.population import Population, binary_fraction, population

    assumptions = Population(size, ages, masses, mass_slope, ratios, ratio_slope)
    if sample is None or limited_by is None:
        say_table(
            population(
                output,
                assumptions=assumptions,
                later_than_t9=later_than_t9,
                figure_format=figure_format,
                seed=seed,
                overwrite=overwrite,
            )
        )
        say(
            "These binaries are simulated. Components later than T9 "
            + ("count as T9." if later_than_t9 == "as-t9" else "are dropped.")
        )
        return
    result = binary_fraction(
        sample,
        output and output / "fraction.csv",
        limited_by=limited_by,
        candidates=candidates,
        method=method,
        false_positive_rate=false_positive_rate,
        evaluation=evaluation,
        assumptions=assumptions,
        seed=seed,
        overwrite=overwrite,
    )
    say_notes(result)
    row = result[0]
    say(
        f"{row['candidates']} candidates among {row['objects']} objects; "
        f"{row['expected_false_alarms']:.1f} false alarms are expected."
    )
    say(f"The method finds {row['recall']:.0%} of field binaries of these types and S/N.")
    if row["is_upper_limit"]:
        say(f"Binary fraction: below {row['high']:.2f} (95% upper limit).")
    else:
        say(
            f"Binary fraction: {row['binary_fraction']:.2f} "
            f"(95% interval {row['low']:.2f}-{row['high']:.2f})."
        )
