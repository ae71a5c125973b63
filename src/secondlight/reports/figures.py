"""Drawing with matplotlib, off screen. A file's extension picks its format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from secondlight import __version__
from secondlight.core.files import PathLike
from secondlight.core.job import Job
from secondlight.reports.plot import STYLES, Decomposition, Role

BLUE, ORANGE = STYLES["single"][0], STYLES["pair"][0]
METADATA_KEYS = {
    ".png": ("Software", "Description"),
    ".pdf": ("Creator", "Subject"),
    ".svg": ("Creator", "Description"),
}


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=120, layout="constrained")


def write_figure(figure: Figure, path: PathLike) -> None:
    """As an output of the running job."""
    job = Job.current()
    save_figure(figure, job.staged(path), job.provenance)


def save_figure(figure: Figure, path: Path, provenance: Mapping[str, Any]) -> None:
    creator, description = METADATA_KEYS[path.suffix.lower()]
    metadata = {creator: f"secondlight {__version__}", description: json.dumps(provenance)}
    figure.savefig(path, metadata=metadata)


def _style(role: Role) -> dict:
    colour, dashes = STYLES[role]
    return {"color": colour, "linestyle": (0, dashes) if dashes else "-", "linewidth": 1.2}


def draw_decomposition(plot: Decomposition) -> Figure:
    figure = Figure(figsize=(8, 5), dpi=120)
    layout = {"height_ratios": [3, 1], "hspace": 0.06, "left": 0.11, "right": 0.98, "top": 0.93}
    top, bottom = figure.subplots(2, sharex=True, gridspec_kw=layout)
    draw_curves(top, plot)
    error, *residuals = plot.residuals()
    bottom.fill_between(plot.x, -error, error, color="0.85", linewidth=0, label="±1σ")
    bottom.plot(plot.x, residuals[0], **_style("single"))
    bottom.plot(plot.x, residuals[1], **_style("pair"))
    _frame(bottom, plot, plot.limits()[1])
    bottom.set(xlabel=plot.x_label, ylabel=plot.residual_label)
    for axes in (top, bottom):  # placing labels by hand saves matplotlib much of its time
        axes.yaxis.set_label_coords(-0.085, 0.5)
    return figure


def draw_curves(axes: Axes, plot: Decomposition) -> None:
    for role, label, values in plot.curves():
        if role == "data" and plot.is_photometry:
            axes.errorbar(
                plot.x, values, plot.error, fmt="o", ms=4, color=STYLES[role][0], label=label
            )
        else:
            axes.plot(plot.x, values, label=label, **_style(role))
    if plot.is_photometry:
        axes.set(xscale="log", yscale="log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_formatter("{x:g}")
        ticks = [
            x for x in (0.2, 0.3, 0.5, 1, 2, 3, 5, 10) if np.min(plot.x) <= x <= np.max(plot.x)
        ]
        axes.set_xticks(ticks, map(str, ticks))
    _frame(axes, plot, plot.limits()[0])
    axes.set_title(plot.title, y=1, parse_math=False)
    axes.set_ylabel(plot.y_label)
    axes.legend(frameon=False, loc="upper right")


def _frame(axes: Axes, plot: Decomposition, limits: tuple[float, float]) -> None:
    axes.set_ylim(limits)
    for start, end in plot.shaded:
        axes.axvspan(start, end, color="0.95", zorder=0)
    axes.minorticks_off()
