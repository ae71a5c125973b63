"""One object's posterior draws, each quantity against each other."""

from itertools import product

import numpy as np
from astropy.table import Column, Table
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from secondlight.reports.figures import BLUE, COLUMN_WIDTH, DPI, FONT_SIZE
from secondlight.spectra.spectral_types import type_names

UNITS = {"solMass": "M☉", "solRad": "R☉", "solLum": "L☉"}


def draw_posterior(samples: Table) -> Figure:
    """Dashes mark the median and the 68% interval."""
    columns = list(samples.itercols())
    size = COLUMN_WIDTH * max(1, len(samples.columns) / 3)
    figure = Figure(figsize=(size, size), dpi=DPI, layout="constrained")
    grid = figure.subplots(len(columns), len(columns), sharex="col", squeeze=False)
    for (row, y), (column, x) in product(enumerate(columns), repeat=2):
        axes = grid[row, column]
        axes.set_visible(column <= row)
        axes.tick_params(labelsize=FONT_SIZE - 1, direction="in", length=2, labelleft=column == 0)
        if column == row:
            known = np.asarray(x)[np.isfinite(x)]
            axes.hist(known, 16, color=BLUE, histtype="step", linewidth=0.8)
            for level in np.percentile(known, [16, 50, 84]):
                axes.axvline(level, color="0.4", linewidth=0.5, linestyle="--")
            axes.set_yticks([])
        elif column < row:
            axes.plot(x, y, ".", color=BLUE, markersize=2, alpha=0.4, markeredgewidth=0)
            _label(axes.yaxis, y, column == 0)
        _label(axes.xaxis, x, row == len(columns) - 1)
    return figure


def _label(axis: Axis, values: Column, is_outer: bool) -> None:
    is_type = values.name.endswith("_type")
    axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5], integer=is_type))
    axis.set_major_formatter(
        FuncFormatter(lambda x, _: type_names(np.array([x]))[0] if is_type else f"{x:g}")
    )
    if is_outer:
        unit = f" ({UNITS.get(str(values.unit), values.unit)})" if values.unit else ""
        axis.set_label_text(values.name + unit, size=FONT_SIZE)
