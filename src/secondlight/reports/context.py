"""Candidates on the colour-magnitude diagram, and on another study's embedding."""

from itertools import cycle

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from secondlight.reports.figures import BLUE, ORANGE, new_figure
from secondlight.whitedwarf.neurons import NEARBY

LINES = (("black", "-"), ("#009E73", "-."), ("#CC79A7", ":"), ("#56B4E9", "--"))


def draw_colour_magnitude(
    stars: Table, flagged: np.ndarray, boundaries: dict[str, np.ndarray]
) -> Figure:
    figure = new_figure(6, 6)
    axes, places = figure.subplots(), (stars["bp_rp"], stars["absolute_g"])
    _points(axes, places, ~flagged, "other sources", color="0.75", ms=1.5)
    _points(axes, places, flagged, "candidates", color=ORANGE, ms=4)
    nearby = flagged & (stars["distance"] <= NEARBY)
    _points(axes, places, nearby, f"within {NEARBY:g} pc", color="black", fillstyle="none", ms=10)
    axes.axline((0, 6), slope=5, color=BLUE, linestyle="--", label="the colour cut")
    for (name, line), (colour, style) in zip(boundaries.items(), cycle(LINES)):
        axes.plot(*line.T, color=colour, linestyle=style, label=f" {name}")  # "_x" would be hidden
    axes.invert_yaxis()
    axes.set(xlabel="BP − RP (mag)", ylabel="Absolute G (mag)")
    for text in axes.legend(frameon=False, loc="upper right").get_texts():
        text.set(parse_math=False, text=text.get_text().strip())
    return figure


def draw_embedding(embedding: Table, flagged: np.ndarray) -> Figure:
    figure = new_figure(6, 6)
    axes, places = figure.subplots(), (embedding["x"], embedding["y"])
    _points(axes, places, ~flagged, "the study's other sources", color="0.75", ms=1.5)
    _points(axes, places, flagged, "our candidates", color=ORANGE, ms=4)
    axes.set(xlabel="First axis", ylabel="Second axis")
    figure.legend(frameon=False, loc="outside upper center", ncols=2, markerscale=3)
    return figure


def _points(axes: Axes, places: tuple, rows: np.ndarray, name: str, **style: object) -> None:
    (points,) = axes.plot(places[0][rows], places[1][rows], ".", rasterized=True)
    points.set(label=f"{name}: {rows.sum():,}", **style)
