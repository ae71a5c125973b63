"""What the commands print. Results go to standard output, and progress to standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from secondlight.core import notes, progress

if TYPE_CHECKING:
    from astropy.table import Table

    from secondlight.reports.solution import Solution

MOST_REASONS = 8
MOST_NOTES = 40
LOG_INTERVAL = 10  # seconds between lines of progress where there is no terminal


def say(line: str) -> None:
    # Names and statuses can quote a user's file, which must not send codes to the terminal.
    typer.echo("".join(c if c.isprintable() or c == "\n" else "?" for c in line))


def say_notes(table: "Table") -> None:
    noted = table.meta.get("notes", [])
    for note in noted[:MOST_NOTES]:
        say(f"Note: {note}.")
    if noted[MOST_NOTES:]:
        say(f"Note: {len(noted) - MOST_NOTES:,} more notes are in any output other than CSV.")


def say_metrics(table: "Table", heading: str) -> None:
    from secondlight.core.metrics import Rate

    say(heading)
    for name, value in table.meta["metrics"].items():
        shown = Rate(**value) if isinstance(value, dict) else f"{value:.4g}"
        say(f"  {name.replace('_', ' ')}: {shown}")


def say_table(table: "Table") -> None:
    shown = table.copy()
    for column in shown.itercols():
        column.format = ".3g" if column.dtype.kind == "f" else None
    say("\n".join(shown.pformat(max_lines=-1, max_width=-1, align="<")))


def say_solution(inspect: Callable[[], "Solution"]) -> None:
    with notes.collected() as noted:
        solution = inspect()
    say("\n".join([*(f"Note: {note}." for note in noted), str(solution)]))
    if solution.row["status"] != "ok":
        raise typer.Exit(1)


def finish(table: "Table") -> None:
    """The reasons for refusals, the closing line, and the exit status."""
    from secondlight.workflows.results import closing_line

    say_notes(table)
    refused = list(table.meta["counts"]["refused"].items())
    for status, count in refused[:MOST_REASONS]:
        say(f"{count:>7,} refused: {status}")
    if rest := refused[MOST_REASONS:]:
        say(f"{sum(count for _, count in rest):>7,} refused for other reasons")
    say(closing_line(table))
    if not table.meta["counts"]["scored"]:
        raise typer.Exit(1)


@contextmanager
def progress_shown() -> Iterator[None]:
    token = progress.display.set(_bar if sys.stderr.isatty() else _log)
    try:
        yield
    finally:
        progress.display.reset(token)


def _bar(steps: Iterable, description: str, total: int | None) -> Iterator:
    from rich.console import Console
    from rich.progress import track

    token = progress.display.set(None)  # work inside this work shows no bar of its own
    try:
        yield from track(steps, description, total, console=Console(stderr=True), transient=True)
    finally:
        progress.display.reset(token)


def _log(steps: Iterable, description: str, total: int | None) -> Iterator:
    last = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() - last > LOG_INTERVAL:
            typer.echo(f"{description}: {done:,}" + (f" of {total:,}" if total else ""), err=True)
            last = time.monotonic()
