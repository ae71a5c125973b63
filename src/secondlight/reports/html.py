"""One self-contained page for vetting candidates. Figures are drawn in the browser, on demand."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table

from secondlight import __version__
from secondlight.core.arrow import to_arrow
from secondlight.core.files import PathLike
from secondlight.core.job import Job
from secondlight.core.journal.shared import intervals
from secondlight.core.notes import so_far
from secondlight.core.output import spelt
from secondlight.reports.citations import references
from secondlight.reports.columns import NAMES, VETTED_BY, key_columns
from secondlight.reports.plot import STYLES, Decomposition

MOST_ROWS = 10_000
MOST_FIGURES = 1_000
KINDS = {"f": "number", "i": "integer", "u": "integer", "b": "truth"}


@dataclass(frozen=True)
class Section:
    """`plots` gives a figure, or None, for each row number that it is handed."""

    title: str
    table: Table
    ranked_by: Sequence[str]
    summary: str
    citations: Sequence[str]
    plots: Callable[[np.ndarray], Iterable[Decomposition | None]] | None = None
    picture: Path | None = None


def write_report(sections: Sequence[Section], path: PathLike) -> None:
    from jinja2 import Environment, FileSystemLoader

    job, loader = Job.current(), FileSystemLoader(Path(__file__).parent / "page")
    page = Environment(loader=loader, autoescape=True).get_template("report.html")
    text = page.render(
        version=__version__,
        provenance=job.provenance,
        provenance_text=json.dumps(job.provenance),
        notes=so_far(),
        sections=[_prepared(section, job.provenance["inputs"]) for section in sections],
        styles=STYLES,
        references=references(key for section in sections for key in section.citations),
    )
    job.staged(path).write_text(text, encoding="utf-8")


def ranked(table: Table, ranked_by: Sequence[str]) -> np.ndarray:
    """Rows from the highest down, by the first column named and then the next; blanks last."""
    keys = [
        -np.ma.filled(table[name].astype(float), np.nan)
        for name in reversed(ranked_by)
        if name in table.colnames
    ]
    return np.lexsort(keys)


def _prepared(section: Section, inputs: list[str]) -> dict:
    rows = ranked(section.table, section.ranked_by)[:MOST_ROWS]
    table = section.table[rows]
    plots = section.plots(rows[:MOST_FIGURES]) if section.plots else []
    ends = intervals(table.colnames)
    columns = [
        {"name": c.name, "unit": str(c.unit or ""), "about": c.description or ""}
        | {"kind": KINDS.get(c.dtype.kind, "text"), "ends": ends.get(c.name, [])}
        for c in table.itercols()
    ]
    cells = dict(zip(table.colnames, map(_as_text, to_arrow(table).columns), strict=True))
    # Marks are stored under these, so they follow an object through a rerun on the same inputs.
    objects = [cells[name] for name in (*NAMES, "snr") if name in cells]
    run = hashlib.sha256(json.dumps([section.title, inputs]).encode()).hexdigest()[:16]
    return {
        "title": section.title,
        "summary": section.summary,
        "settings": {
            key: value
            for key, value in table.meta.items()
            if key not in ("counts", "provenance", "notes", "secondlight")
        },
        "picture": section.picture and base64.b64encode(section.picture.read_bytes()).decode(),
        "data": {
            "title": section.title,
            "run": run,
            "total": table.meta["counts"]["read"],
            "columns": columns,
            "listed": key_columns(table),
            "vetted": [name for name in VETTED_BY if name in cells],
            "rows": list(zip(*cells.values(), strict=True)),
            "keys": _keys(objects, rows),
            "plots": [plot and _packed(plot) for plot in plots],
        },
    }


def _as_text(column: pa.ChunkedArray) -> list[str]:
    """With every digit. JavaScript would round a 19-digit id that came as a number."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
    return spelt(column).cast(pa.string()).fill_null("").to_pylist()


def _keys(objects: list[list[str]], rows: np.ndarray) -> list[str]:
    """Objects of one name are told apart by their order in the input."""
    keys, seen = [""] * len(rows), dict[str, int]()
    for n in np.argsort(rows).tolist():
        name = "|".join(column[n] for column in objects)
        seen[name] = seen.get(name, 0) + 1
        keys[n] = hashlib.sha256(f"{name}|{seen[name]}".encode()).hexdigest()[:12]
    return keys


def _packed(plot: Decomposition) -> dict:
    return {"title": plot.title, "panels": [_panel(panel) for panel in plot.panels]}


def _panel(plot: Decomposition) -> dict:
    def packed(values: np.ndarray, unit: float) -> str:
        return base64.b64encode((values / unit).clip(-6e4, 6e4).astype("<f2").tobytes()).decode()

    frame = plot.frame
    unit = frame.y_limits[1] / 1e3
    return vars(frame) | {
        "x": base64.b64encode(plot.x.astype("<f4").tobytes()).decode(),
        "curves": [packed(values, unit) for _, _, values in plot.curves()],
        "error": packed(plot.error, unit),
        "residuals": [packed(values, frame.reach) for values in plot.residuals()],
    }
