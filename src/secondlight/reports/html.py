"""One self-contained page for vetting candidates. Figures are drawn in the browser, on demand."""

import base64
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from astropy.table import Table
from jinja2 import Environment, FileSystemLoader

from secondlight import __version__
from secondlight.core.arrow import to_arrow
from secondlight.core.files import PathLike
from secondlight.core.job import Job
from secondlight.core.notes import so_far
from secondlight.reports.plot import STYLES, Decomposition

MOST_ROWS = 10_000
MOST_FIGURES = 1_000


@dataclass(frozen=True)
class Section:
    """`plots` gives a figure, or None, for each row of the table that it is handed."""

    title: str
    table: Table
    ranked_by: Sequence[str]
    summary: str
    citations: Sequence[str]
    plots: Callable[[Table], Iterable[Decomposition | None]] | None = None
    picture: Path | None = field(default=None)


def write_report(sections: Sequence[Section], path: PathLike) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"), autoescape=True
    )
    page = environment.get_template("report.html").render(
        version=__version__,
        provenance=json.dumps(Job.current().provenance),
        sections=[_prepared(section) for section in sections],
        styles=STYLES,
        citations=dict.fromkeys(citation for section in sections for citation in section.citations),
    )
    Job.current().staged(path).write_text(page, encoding="utf-8")


def ranked(table: Table, ranked_by: Sequence[str]) -> np.ndarray:
    """Rows from the highest down, by the first column named and then the next; blanks last."""
    keys = [
        -np.ma.filled(table[name].astype(float), np.nan)
        for name in reversed(ranked_by)
        if name in table.colnames
    ]
    return np.lexsort(keys)


def _prepared(section: Section) -> dict:
    table = section.table[ranked(section.table, section.ranked_by)[:MOST_ROWS]]
    plots = section.plots(table[:MOST_FIGURES]) if section.plots else []
    columns = [
        {
            "name": c.name,
            "unit": str(c.unit or ""),
            "about": c.description or "",
            "numeric": c.dtype.kind in "fiu",
        }
        for c in table.itercols()
    ]
    # Every cell travels as text: JavaScript would round a 19-digit id.
    cells = [[_text(value) for value in column.to_pylist()] for column in to_arrow(table).columns]
    return {
        "title": section.title,
        "summary": section.summary,
        "settings": {
            key: json.dumps(value)
            for key, value in (table.meta | {"notes": so_far()}).items()
            if key not in ("counts", "provenance")
        },
        "picture": section.picture and base64.b64encode(section.picture.read_bytes()).decode(),
        "data": {
            "columns": columns,
            "rows": list(zip(*cells, strict=True)),
            "plots": [plot and _packed(plot) for plot in plots],
        },
    }


def _text(value: object) -> str:
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)


def _packed(plot: Decomposition) -> dict:
    (low, high), (_, reach) = plot.limits()

    def packed(values: np.ndarray, unit: float) -> str:
        return base64.b64encode((values / unit).clip(-6e4, 6e4).astype("<f2").tobytes()).decode()

    return {
        "title": plot.title,
        "labels": [plot.x_label, plot.y_label, plot.residual_label],
        "log": plot.is_photometry,
        "shaded": plot.shaded,
        "limits": [float(low), float(high), reach],
        "x": base64.b64encode(plot.x.astype("<f4").tobytes()).decode(),
        "curves": [
            [role, label, packed(values, high / 1e3)] for role, label, values in plot.curves()
        ],
        "residuals": [packed(values, reach) for values in plot.residuals()],
    }
