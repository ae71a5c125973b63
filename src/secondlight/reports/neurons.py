"""The white dwarf paper's figures of what a map has found."""

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from secondlight.reports.figures import BLUE, ORANGE, new_figure
from secondlight.som.labelling import POSITIVE
from secondlight.whitedwarf.neurons import Census

MOST_PANELS = 12


def draw_confusion(is_binary: np.ndarray, flagged: np.ndarray) -> Figure:
    counts = np.bincount(2 * ~is_binary + ~flagged, minlength=4).reshape(2, 2)
    shares = counts / counts.sum(axis=0).clip(1)
    figure = new_figure(5, 4.4)
    axes = figure.subplots()
    axes.imshow(shares, cmap="cividis", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text, colour = f"{counts[row, column]:,}\n{share:.0%}", "black" if share > 0.5 else "white"
        axes.text(column, row, text, ha="center", va="center", color=colour)
    axes.set_xticks([0, 1], ["binary", "not binary"])
    axes.set_yticks([0, 1], ["binary", "single"])
    axes.set(xlabel="Cross-validated verdict", ylabel="Label", title="Shares are of each column")
    return figure


def draw_binary_neurons(census: Census, neurons: np.ndarray) -> Figure:
    """A row for each of the fullest neurons: its median spectra, and its prototype."""
    neurons = np.array(sorted(neurons, key=lambda n: -len(census.members[n]))[:MOST_PANELS])
    size, wavelength = census.xp_map.settings.size, 1000 * census.release.wavelength
    figure = new_figure(11, 0.6 + 2.4 * len(neurons))
    panels = figure.subplots(len(neurons), 2, sharex=True, sharey="row", squeeze=False)
    for (medians, alone), neuron in zip(panels, neurons, strict=True):
        rows, like = census.members[neuron], census.single_like(neuron)
        confirmed = census.labels[rows] == POSITIVE
        groups = [
            ("confirmed", rows[confirmed], "black", "--"),
            ("others", rows[~confirmed], ORANGE, "-"),
        ]
        if like is not None:
            name = f"single neuron {divmod(int(like), size)}"
            groups.append((name, census.members[like], BLUE, ":"))
        for name, members, colour, line in (group for group in groups if len(group[1])):
            label = f"{name}: {len(members):,}"
            medians.plot(wavelength, census.spectrum(members), line, color=colour, label=label)
        medians.legend(frameon=False)
        medians.set_ylim(0, 1.4 * census.spectrum(rows).max())
        medians.set(title=f"Neuron {divmod(int(neuron), size)}: medians", ylabel="Fλ (1 at 550 nm)")
        prototype = census.prototype(neuron)
        alone.plot(wavelength, census.spectrum(np.array([prototype])), color=ORANGE)
        alone.set_title(f"Its prototype, {census.source_id[prototype]}")
    for axes in panels[-1]:
        axes.set_xlabel("Wavelength (nm)")
    return figure


def draw_colours(census: Census) -> Figure:
    size, figure = census.xp_map.settings.size, new_figure(6, 5)
    axes = figure.subplots()
    image = axes.imshow(census.quartiles("bp_rp")[:, 1].reshape(size, size), cmap="cividis")
    rows, columns = np.divmod(np.flatnonzero(census.xp_map.labels.fraction > 0.5), size)
    axes.scatter(columns, rows, 120, ORANGE, marker="*", edgecolors="white")
    axes.set(xlabel="Neuron column", ylabel="Neuron row", title="Stars mark the binary neurons")
    figure.colorbar(image, ax=axes, label="Median BP − RP (mag)")
    return figure


def draw_contamination(rates: Table) -> Figure:
    figure = new_figure(6, 4)
    axes, cuts = figure.subplots(), rates["parallax_over_error"]
    axes.fill_between(cuts, 100 * rates["low"], 100 * rates["high"], color="0.85", label="95%")
    axes.plot(cuts, 100 * rates["contamination"], "o-", color=BLUE)
    axes.axvline(10, color=ORANGE, linestyle="--", label="the paper's cut")
    axes.set(xlabel="Parallax over error above", ylabel="Not white dwarfs (%)", ylim=(0, None))
    axes.legend(frameon=False)
    return figure
