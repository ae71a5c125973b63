"""Figures of an ultracool method's performance, and of the simulated population."""

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from secondlight.reports.figures import BLUE, ORANGE, new_figure
from secondlight.spectra.spectral_types import type_names
from secondlight.ultracool.forest import Forests
from secondlight.ultracool.sample import CLEAR, SNR_GROUPS, WAVELENGTH, snr_group
from secondlight.ultracool.templates import NODES

BANDS = [
    *(("H₂O", *span) for span in [(0.92, 0.98), (1.11, 1.16), (1.33, 1.50), (1.75, 2.05)]),
    *(("CH₄", *span) for span in [(1.60, 1.74), (2.15, 2.28)]),
    ("FeH", 0.99, 1.02),
    ("K I", 1.235, 1.26),
    ("CO", 2.29, 2.40),
]
MAPS = {
    "recall": ("viridis", 0, 1),
    "primary bias": ("PuOr", -3, 3),
    "primary scatter": ("cividis", 0, 3),
    "secondary bias": ("PuOr", -6, 6),
    "secondary scatter": ("cividis", 0, 6),
}


def draw_roc(trials: Table) -> Figure:
    trials = trials[np.isin(trials["kind"], ["single", "blend"])]
    is_blend = np.asarray(trials["kind"] == "blend")
    score = np.nan_to_num(trials["binary_score"], nan=-1e9)
    figure = new_figure(5.5, 4.5)
    axes = figure.subplots()
    axes.plot(*roc_curve(is_blend, score)[:2], color="black", linewidth=2, label="all")
    for group, (name, colour, line) in enumerate(
        zip(SNR_GROUPS, (BLUE, ORANGE, "#009E73"), (":", "--", "-."), strict=True)
    ):
        rows = snr_group(trials["snr"]) == group
        if len(set(is_blend[rows])) == 2:
            axes.plot(
                *roc_curve(is_blend[rows], score[rows])[:2], line, color=colour, label=f"{name} S/N"
            )
    chance = np.geomspace(1e-3, 1)
    axes.plot(chance, chance, color="0.7", label="chance")
    axes.set(xscale="log", xlim=(2e-3, 1), ylim=(0, 1))
    axes.set(xlabel="False-positive rate on singles", ylabel="Recall of simulated blends")
    axes.legend(frameon=False)
    return figure


def draw_maps(maps: Table) -> Figure:
    metrics = [metric for metric in MAPS if metric in maps["metric"]]
    columns = min(len(metrics), 3)
    rows = -(-len(metrics) // columns)
    figure = new_figure(4.6 * columns, 3.9 * rows)
    figure.suptitle("Simulated blends")
    for number, metric in enumerate(metrics, 1):
        cells = maps[maps["metric"] == metric]
        image = np.full((len(NODES), len(NODES)), np.nan)
        image[tuple(np.searchsorted(NODES, cells[part]) for part in ("primary", "secondary"))] = (
            cells["value"]
        )
        colours, low, high = MAPS[metric]
        label = metric if metric == "recall" else f"{metric} (subtypes)"
        _type_map(
            figure.add_subplot(rows, columns, number),
            image,
            label,
            cmap=colours,
            vmin=low,
            vmax=high,
        )
    return figure


def draw_population(counts: np.ndarray, total: int) -> Figure:
    figure = new_figure(5.8, 4.8)
    share = np.where(counts > 0, 100 * counts / total, np.nan)
    axes = figure.subplots()
    _type_map(axes, share, "Share of binaries (%)", cmap="viridis", norm=LogNorm(0.01, 20))
    axes.set_title("Simulated field binaries")
    return figure


def _type_map(axes: Axes, by_primary: np.ndarray, label: str, **colours: object) -> None:
    mesh = axes.pcolormesh(NODES, NODES, by_primary.T, **colours)  # type: ignore[arg-type]
    ticks = [16, 20, 25, 30, 35, 39]
    axes.set_xticks(ticks, type_names(ticks))
    axes.set_yticks(ticks, type_names(ticks))
    axes.set(xlabel="Primary type", ylabel="Secondary type", facecolor="0.85")
    axes.figure.colorbar(mesh, ax=axes, label=label)


def draw_importance(forests: Forests) -> Figure:
    figure = new_figure(9, 5.5)
    used = CLEAR if forests.settings.mask_tellurics else np.ones(len(WAVELENGTH), bool)
    panels = {"Identification": forests.identifiers, "Component types": forests.components}
    for axes, (name, groups) in zip(figure.subplots(2, sharex=True), panels.items(), strict=True):
        importance = np.mean([trees.importance for trees in groups], axis=0).reshape(-1, used.sum())
        for values, label, colour in zip(
            importance, ("flux", "difference"), (BLUE, ORANGE), strict=False
        ):
            curve = np.full(len(WAVELENGTH), np.nan)
            curve[used] = 100 * values
            axes.plot(WAVELENGTH, curve, color=colour, label=label, linewidth=1)
        for molecule, start, end in BANDS:
            axes.axvspan(start, end, color="0.92", zorder=0)
            axes.text(
                (start + end) / 2, 1.01, molecule, ha="center", transform=axes.get_xaxis_transform()
            )
        axes.set(ylabel=f"{name}:\nimportance (% per bin)", xlim=(0.9, 2.4), ylim=0)
    axes.set_xlabel("Wavelength (µm)")
    axes.legend(frameon=False)
    return figure
