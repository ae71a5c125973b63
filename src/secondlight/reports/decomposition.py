"""One object's figure, at the width of a journal's column."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from secondlight.reports.figures import COLUMN_WIDTH, DPI, FONT_SIZE
from secondlight.reports.plot import STYLES, Decomposition, Frame, Role

# In inches. Margins are fixed, since working them out would take most of a figure's time.
HEAD, NAMES, FLUX, RESIDUALS, FOOT, LEFT, RIGHT = 0.56, 0.3, 1.55, 0.65, 0.36, 0.58, 0.14
PANEL = NAMES + FLUX + RESIDUALS + FOOT
TITLE = 0.135  # from the top to its middle
LONGEST_TITLE = 58

Curve = tuple[np.ndarray, np.ndarray]


class Sheet:
    """A figure that can show one object after another, if they have one `layout`."""

    def __init__(self, plot: Decomposition) -> None:
        self.figure = figure = _blank([panel.frame for panel in plot.panels])
        self.panels = list(zip(figure.axes[::2], figure.axes[1::2], strict=True))
        middle = (0.5, 1 - TITLE / figure.get_figheight())
        self.title = figure.text(*middle, "", ha="center", va="center", size=FONT_SIZE)
        self.title.set(parse_math=False, linespacing=1)
        self.lines: list[Line2D] = []
        for panel, (top, bottom) in zip(plot.panels, self.panels, strict=True):
            self.lines += map(top.add_line, _flux_lines(panel.frame))
            self.lines += map(bottom.add_line, _residual_lines(panel))

    def scale_to(self, plot: Decomposition) -> None:
        for panel, (top, bottom) in zip(plot.panels, self.panels, strict=True):
            reach = panel.frame.reach
            _scale_flux(top, panel.frame)
            bottom.set(yticks=[-reach / 2, 0, reach / 2], ylim=(-reach, reach))

    def show(self, plot: Decomposition) -> None:
        self.title.set_text(_wrapped(plot.title))
        curves = (curve for p in plot.panels for curve in (*_flux(p), *_residuals(p)))
        for line, curve in zip(self.lines, curves, strict=True):
            line.set_data(*curve)


def draw_decomposition(plot: Decomposition) -> Figure:
    sheet = Sheet(plot)
    sheet.scale_to(plot)
    sheet.show(plot)
    return sheet.figure


def draw_on(axes: Axes, plot: Decomposition) -> None:
    """The fit alone, on a user's own axes."""
    _frame_flux(axes, plot.frame, None)
    _scale_flux(axes, plot.frame)
    for line, curve in zip(_flux_lines(plot.frame), _flux(plot), strict=True):
        line.set_data(*curve)
        axes.add_line(line)
    axes.set_xlabel(plot.x_label)
    axes.legend(handles=_handles(plot.frame), frameon=False)


def _wrapped(title: str) -> str:
    """On two lines at most. A long name is cut in the middle, so that the verdict stays."""
    if len(lines := textwrap.wrap(title, LONGEST_TITLE)) <= 2:
        return "\n".join(lines)
    name, _, verdict = title.rpartition(": ")
    half = LONGEST_TITLE // 2 - 1
    name = name if len(name) <= 2 * half else f"{name[:half]}…{name[-half:]}"
    return f"{name}:\n{textwrap.shorten(verdict, LONGEST_TITLE, placeholder='…')}"


def _blank(frames: Sequence[Frame]) -> Figure:
    height = HEAD + PANEL * len(frames)
    figure = Figure(figsize=(COLUMN_WIDTH, height), dpi=DPI)
    left, width = LEFT / COLUMN_WIDTH, 1 - (LEFT + RIGHT) / COLUMN_WIDTH
    for n, frame in enumerate(frames):
        base = PANEL * (len(frames) - 1 - n) + FOOT
        top = figure.add_axes((left, (base + RESIDUALS) / height, width, FLUX / height))
        bottom = figure.add_axes((left, base / height, width, RESIDUALS / height), sharex=top)
        _frame_flux(top, frame, FONT_SIZE)
        top.tick_params(labelbottom=False)
        bottom.yaxis.set_major_formatter("{x:g}")
        bottom.axhline(0, color="0.6", linewidth=0.5)
        bottom.set_xlabel(frame.labels[0], size=FONT_SIZE, labelpad=2)
        _frame(bottom, frame, frame.labels[2], FONT_SIZE)
        for axes in (top, bottom):
            axes.yaxis.set_label_coords(-0.165, 0.5)
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 1 - 0.28 / height),
        "borderpad": 0,
    }
    figure.legend(
        handles=_handles(frames[-1]),
        ncols=3,
        frameon=False,
        fontsize=FONT_SIZE - 0.5,
        borderaxespad=0,
        labelspacing=0.2,
        columnspacing=1,
        **place,
    )
    return figure


def _frame_flux(axes: Axes, frame: Frame, size: float | None) -> None:
    if frame.is_log:
        axes.set(xscale="log", yscale="log")
        axes.set_xticks([0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20])
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xlim(frame.x_limits)
    _frame(axes, frame, frame.labels[1], size)
    for place, name in frame.named:
        axes.axvline(place, 0.975, color="0.4", linewidth=0.5)
        axes.text(
            place,
            1.015,
            name,
            transform=axes.get_xaxis_transform(),
            rotation=90,
            ha="center",
            va="bottom",
            size=size and size - 1,
            color="0.3",
            parse_math=False,
        )


def _scale_flux(axes: Axes, frame: Frame) -> None:
    if frame.is_log:
        decades = np.log10(frame.y_limits[1] / frame.y_limits[0])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if decades < 3.2 else (1,)))
    axes.set_ylim(frame.y_limits)


def _frame(axes: Axes, frame: Frame, label: str, size: float | None) -> None:
    axes.set_ylabel(label, size=size)
    for start, end in frame.shaded:
        axes.axvspan(start, end, color="0.95", zorder=0)
    axes.minorticks_off()
    axes.tick_params(direction="in", length=2.5, pad=2, labelsize=size or "medium")


def _handles(frame: Frame) -> list[Line2D]:
    return [_line(role, frame.is_log, label) for role, label in frame.legend]


def _line(role: Role, is_photometry: bool = False, label: str = "") -> Line2D:
    colour, dashes = STYLES[role]
    if role == "data" and is_photometry:
        return Line2D([], [], color=colour, linestyle="", marker="o", markersize=2, label=label)
    if role == "limit":
        marker: Any = {"marker": "v", "markersize": 3, "markeredgewidth": 0.5, "fillstyle": "none"}
        return Line2D([], [], color=colour, linestyle="", label=label, **marker)
    style: Any = (0, dashes) if dashes else "-"
    return Line2D([], [], color=colour, linestyle=style, linewidth=0.8, label=label)


def _bar_line(colour: str, width: float) -> Line2D:
    return Line2D([], [], color=colour, linewidth=width, solid_capstyle="butt")


def _bars(x: np.ndarray, y: np.ndarray | float, error: np.ndarray) -> Curve:
    return np.repeat(x, 3), np.column_stack([y - error, y + error, np.nan * error]).ravel()


def _flux_lines(frame: Frame) -> list[Line2D]:
    return _handles(frame) + [_bar_line(STYLES["data"][0], 0.6)] * frame.is_log


def _flux(plot: Decomposition) -> list[Curve]:
    curves = [(plot.x, values) for _, _, values in plot.curves()]
    return curves + [_bars(plot.x, plot.data, plot.error)] * plot.is_photometry


def _residual_lines(plot: Decomposition) -> list[Line2D]:
    """A spectrum's error bars are wide enough to touch."""
    width = 1.5 if plot.is_photometry else 72 * COLUMN_WIDTH / len(plot.x)
    return [_bar_line("0.85", width), _line("single"), _line("pair")]


def _residuals(plot: Decomposition) -> list[Curve]:
    error, single, pair = plot.residuals()
    return [_bars(plot.x, 0, error), (plot.x, single), (plot.x, pair)]
