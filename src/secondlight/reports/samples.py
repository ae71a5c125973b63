"""Figures of a golden sample as a whole."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from secondlight.reports.figures import ORANGE, new_figure
from secondlight.reports.plot import STYLES
from secondlight.sed import masses
from secondlight.sed.samples import Parameters

TITLES = {
    "wd_teff": "White dwarf temperature (K)",
    "companion_teff": "Companion temperature (K)",
    "wd_mass": "White dwarf mass (M☉)",
    "wd_radius": "White dwarf radius (R☉)",
}
TRACKS_DRAWN = (0.2, 0.3, 0.4, 0.6, 0.8, 1.0, 1.3)


def draw_distributions(samples: Mapping[str, Parameters]) -> Figure:
    figure = new_figure(10, 6.5)
    styles = [STYLES[role] for role in ("pair", "single", "primary", "secondary")]
    for axes, (name, title) in zip(figure.subplots(2, 2).flat, TITLES.items(), strict=True):
        edges = np.histogram_bin_edges(np.concatenate([s[name] for s in samples.values()]), 25)
        for (sample, parameters), (colour, dashes) in zip(samples.items(), cycle(styles)):
            if count := len(parameters[name]):
                shares = 100 * np.histogram(parameters[name], edges)[0] / count
                line = (0, dashes) if dashes else "-"
                label = f"{sample}: {count:,}".replace("$", r"\$").lstrip("_")
                axes.stairs(shares, edges, color=colour, linestyle=line, linewidth=1.5, label=label)
                axes.legend(frameon=False)
        axes.set(xlabel=title, ylabel="Share of the sample (%)")
        axes.locator_params("x", nbins=6)
    return figure


def draw_cooling_tracks(golden: Table, core: masses.Core) -> Figure:
    figure = new_figure(7, 5.5)
    axes = figure.subplots()
    tracks = masses.cooling_tracks(core)
    track_masses, log_teff, log_radius = tracks.masses, tracks.log_teff, tracks.log_radius
    for n in {int(np.abs(track_masses - mass).argmin()) for mass in TRACKS_DRAWN}:
        known = np.isfinite(log_radius[:, n]) & (log_teff > 3.6) & (log_teff < 4.9)
        teff = 10 ** log_teff[known]
        luminosity = masses.luminosity(teff, 10 ** log_radius[known, n])
        axes.plot(teff, luminosity, color="0.6", linewidth=1)
        label = f"{track_masses[n]:.2g} M☉ "
        axes.text(teff[-1], luminosity[-1], label, ha="right", va="center", fontsize=8)
    teff, luminosity = golden["wd_teff"], golden["wd_luminosity"]
    y_error, x_error = [
        np.abs([golden[f"{name}_{end}"] - golden[name] for end in ("low", "high")])
        for name in ("wd_luminosity", "wd_teff")
    ]
    axes.errorbar(teff, luminosity, y_error, x_error, fmt="o", ms=3, color=ORANGE, elinewidth=0.5)
    axes.set(
        xscale="log", yscale="log", xlim=(130_000, 3800), title=f"Cooling tracks, {core} cores"
    )
    ticks = [5000, 10_000, 20_000, 40_000, 80_000]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.set(xlabel=TITLES["wd_teff"], ylabel="Luminosity (L☉)")
    return figure
