"""One object's figure, at the width of a journal's column."""

import textwrap
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator
from PIL import Image, PngImagePlugin

from secondlight.reports.figures import COLUMN_WIDTH, DPI, FONT_SIZE, metadata_of, save_figure
from secondlight.reports.plot import STYLES, Decomposition, Frame, Role

# In inches. Margins are fixed, since working them out would take most of a figure's time.
HEAD, NAMES, FLUX, RESIDUALS, FOOT, LEFT, RIGHT = 0.52, 0.3, 1.55, 0.65, 0.36, 0.58, 0.14
PANEL = NAMES + FLUX + RESIDUALS + FOOT
LONGEST_TITLE = 58


def draw_decomposition(plot: Decomposition) -> Figure:
    figure = _blank(frames_of(plot))
    _fill(figure, plot)
    return figure


def draw_on(axes: Axes, plot: Decomposition) -> None:
    """The fit alone, on a user's own axes."""
    _frame_flux(axes, plot.frame, None)
    _add_curves(axes, plot)
    axes.set_xlabel(plot.x_label)
    axes.legend(handles=_handles(plot.frame), frameon=False)


def frames_of(plot: Decomposition) -> tuple[Frame, ...]:
    return tuple(panel.frame for panel in plot.panels)


def save_decompositions(
    provenance: Mapping[str, Any], plots: Iterable[tuple[Path, Decomposition]]
) -> None:
    """Axes take most of the time, so PNGs that follow one another with the same ones share them."""
    for frames, alike in groupby(plots, lambda item: frames_of(item[1])):
        figure, empty = _blank(frames), None
        canvas = FigureCanvasAgg(figure)
        for path, plot in alike:
            if path.suffix == ".png" and empty is None:
                canvas.draw()
                empty = canvas.copy_from_bbox(figure.bbox)
            artists = _fill(figure, plot)
            if empty is None:
                save_figure(figure, path, provenance)
            else:
                canvas.restore_region(empty)
                for artist in artists:
                    figure.draw_artist(artist)
                _save_pixels(canvas, path, provenance)
            for artist in artists:
                artist.remove()


def _save_pixels(canvas: FigureCanvasAgg, path: Path, provenance: Mapping[str, Any]) -> None:
    text = PngImagePlugin.PngInfo()
    for key, value in metadata_of(path, provenance).items():
        text.add_text(key, value)
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(path, pnginfo=text, dpi=(DPI, DPI), compress_level=1)


def _blank(frames: tuple[Frame, ...]) -> Figure:
    height = HEAD + PANEL * len(frames)
    figure = Figure(figsize=(COLUMN_WIDTH, height), dpi=DPI)
    left, width = LEFT / COLUMN_WIDTH, 1 - (LEFT + RIGHT) / COLUMN_WIDTH
    for n, frame in enumerate(frames):
        base = PANEL * (len(frames) - 1 - n) + FOOT
        top = figure.add_axes((left, (base + RESIDUALS) / height, width, FLUX / height))
        bottom = figure.add_axes((left, base / height, width, RESIDUALS / height), sharex=top)
        _frame_flux(top, frame, FONT_SIZE)
        top.tick_params(labelbottom=False)
        bottom.set_ylim(-frame.reach, frame.reach)
        bottom.set_yticks([-frame.reach / 2, 0, frame.reach / 2])
        bottom.yaxis.set_major_formatter("{x:g}")
        bottom.axhline(0, color="0.6", linewidth=0.5)
        bottom.set_xlabel(frame.labels[0], size=FONT_SIZE, labelpad=2)
        _frame(bottom, frame, frame.labels[2], FONT_SIZE)
        for axes in (top, bottom):
            axes.yaxis.set_label_coords(-0.165, 0.5)
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 1 - 0.24 / height),
        "borderpad": 0,
    }
    figure.legend(
        handles=_handles(frames[0]),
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
        decades = np.log10(frame.y_limits[1] / frame.y_limits[0])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3) if decades < 3.2 else (1,)))
        axes.set_xticks([0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20])
        axes.xaxis.set_major_formatter("{x:g}")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5]))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlim=frame.x_limits, ylim=frame.y_limits)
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


def _frame(axes: Axes, frame: Frame, label: str, size: float | None) -> None:
    axes.set_ylabel(label, size=size)
    for start, end in frame.shaded:
        axes.axvspan(start, end, color="0.95", zorder=0)
    axes.minorticks_off()
    axes.tick_params(direction="in", length=2.5, pad=2, labelsize=size or "medium")


def _handles(frame: Frame) -> list[Line2D]:
    return [_line([], [], role, frame.is_log, label) for role, label in frame.legend]


def _line(x: Any, y: Any, role: Role, is_photometry: bool = False, label: str = "") -> Line2D:
    colour, dashes = STYLES[role]
    if role == "data" and is_photometry:
        return Line2D(x, y, color=colour, linestyle="", marker="o", markersize=2, label=label)
    style: Any = (0, dashes) if dashes else "-"
    return Line2D(x, y, color=colour, linestyle=style, linewidth=0.8, label=label)


def _add_curves(axes: Axes, plot: Decomposition) -> list[Artist]:
    lines = [_line(plot.x, y, role, plot.is_photometry, label) for role, label, y in plot.curves()]
    if plot.is_photometry:
        lines.append(_bars(plot.x, plot.data, plot.error, STYLES["data"][0], 0.6))
    return [axes.add_line(line) for line in lines]


def _bars(x: np.ndarray, y: Any, error: np.ndarray, colour: str, width: float) -> Line2D:
    ends = np.column_stack([y - error, y + error, np.nan * error]).ravel()
    return Line2D(np.repeat(x, 3), ends, color=colour, linewidth=width, solid_capstyle="butt")


def _fill(figure: Figure, plot: Decomposition) -> list[Artist]:
    """Adds all that is this object's own."""
    title = "\n".join(textwrap.wrap(plot.title, LONGEST_TITLE, max_lines=2))
    top_edge = 1 - 0.125 / figure.get_figheight()
    artists: list[Artist] = [
        figure.text(
            0.5,
            top_edge,
            title,
            ha="center",
            va="center",
            size=FONT_SIZE,
            parse_math=False,
            linespacing=1,
        )
    ]
    for panel, top, bottom in zip(plot.panels, figure.axes[::2], figure.axes[1::2], strict=True):
        error, single, pair = panel.residuals()
        width = 1.5 if panel.is_photometry else 72 * COLUMN_WIDTH / len(error)
        lines = [_bars(panel.x, 0, error, "0.85", width)]
        lines += [_line(panel.x, single, "single"), _line(panel.x, pair, "pair")]
        artists += _add_curves(top, panel) + [bottom.add_line(line) for line in lines]
    return artists
