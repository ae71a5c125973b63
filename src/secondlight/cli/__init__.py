"""The `secondlight` command: argument parsing and printing only.

Each command imports its workflow when it runs, so that `--help` starts at once.
"""

import atexit
import gc
import sys
from pathlib import Path
from threading import Timer
from typing import Annotated

import typer

from secondlight import __version__
from secondlight.cli import catalogues, fitting, searching, ultracool
from secondlight.cli import options as o
from secondlight.cli.printing import progress_shown, say
from secondlight.core.errors import InputError, UsageError

LOADING_TIME = 2.0  # seconds

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
)
whitedwarf = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Cool companions to white dwarfs, in Gaia XP spectra.",
)
for commands in (catalogues, searching, fitting):
    whitedwarf.add_typer(commands.app)
app.add_typer(
    ultracool.app,
    name="ultracool",
    help="Binaries among M6-T9 dwarfs, in near-infrared spectra.",
    no_args_is_help=True,
)
app.add_typer(whitedwarf, name="whitedwarf")


def _print_version(asked: bool) -> None:
    if asked:
        say(__version__)
        raise typer.Exit


@app.callback()
def secondlight(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find unresolved companions in low-resolution spectra, and say what the two stars are."""


@app.command()
def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder to write.")] = Path(
        "secondlight-demo"
    ),
    overwrite: o.Overwrite = False,
) -> None:
    """Run both searches and a fit on bundled data, and write a report."""
    from secondlight.workflows.demo import demo

    for stage, result in demo(output, overwrite=overwrite):
        say(f"{stage}: {result}")
    say(f"Open the report: {output / 'report.html'}")


@app.command()
def table(
    results: Annotated[Path, typer.Argument(help="A table that a search wrote.")],
    output: o.OutputTable,
    columns: Annotated[
        str | None,
        typer.Option(help="Names, with commas between.  [default: all; for .tex the main ones]"),
    ] = None,
    candidates: Annotated[bool, typer.Option("--candidates", help="Only the candidates.")] = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Write some of a result's rows and columns for a paper, as .tex or .mrt."""
    from secondlight.workflows.table import write_table

    written = write_table(
        results, output, columns=columns or (), candidates=candidates, overwrite=overwrite
    )
    say(f"Wrote {len(written):,} rows to {output}.")


def start() -> None:
    """Searching the libraries for garbage, as they load and at exit, is a fifth of a short run."""
    gc.disable()
    resume = Timer(LOADING_TIME, _collect_new_garbage)
    resume.daemon = True
    resume.start()
    atexit.register(gc.freeze)
    main()


def _collect_new_garbage() -> None:
    gc.freeze()
    gc.enable()


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        with progress_shown():
            app()
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(
            2
            if isinstance(
                error, UsageError | FileExistsError | NotADirectoryError | IsADirectoryError
            )
            else 1
        )
