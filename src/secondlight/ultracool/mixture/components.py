"""What the two stars are, if there are two."""

from functools import cache

import numpy as np

from secondlight.core.arrays import LEVELS, even_deviates, weighted_quantiles
from secondlight.spectra.evolution import mass_at
from secondlight.spectra.spectral_types import dwarf_temperature
from secondlight.ultracool.magnitudes import band_fluxes
from secondlight.ultracool.mixture.hypotheses import IS_PRIMARY, IS_SECONDARY, PRIMARY, SECONDARY
from secondlight.ultracool.mixture.likelihood import Fit
from secondlight.ultracool.templates import NODES

TABLE_DRAWS = 125  # so that the 16th, 50th and 84th percentiles each fall on a draw
# How two library stars' J − H and J − Ks differ beyond what their types say, in mag.
COLOUR_SCATTER = {"delta_h": 0.13, "delta_ks": 0.24}
TEFF_SCATTER = 0.05  # of a field dwarf about the dwarf sequence, as a share; a round value


def draws(fit: Fit, posterior: np.ndarray, known: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """A row of draws for each row of `posterior`, which weighs the pairs of types.

    They are stratified and use no seed, so an object's draws depend on that object alone.
    """
    edges = np.round(np.cumsum(posterior, axis=1, dtype=float) * count).astype(int)
    copies = np.diff(edges, axis=1, prepend=0).ravel()
    pairs = (np.repeat(np.arange(copies.size), copies) % len(PRIMARY)).reshape(-1, count)
    uniform, normal = _deviates(count)
    mean, variance = (np.take_along_axis(values, pairs, axis=1) for values in fit.delta_j)
    drawn = {"delta_j": mean + np.sqrt(variance) * normal[0]}
    colours = -2.5 * np.log10(band_fluxes(fit.clouds.variation.means[0])[:, 1:].T)
    for colour, (name, scatter) in zip(colours, COLOUR_SCATTER.items(), strict=True):
        change = (colour[SECONDARY] - colour[PRIMARY]).astype(np.float32)
        drawn[name] = drawn["delta_j"] + change[pairs] + scatter * normal[1]
    dated = np.isfinite(known["age"])
    age_spread = np.nan_to_num(known["age_error"] / known["age"])[dated, None]
    ages = known["age"][dated, None] * np.exp(age_spread * normal[2])
    for n, (name, node) in enumerate((("primary", PRIMARY), ("secondary", SECONDARY))):
        types = (NODES[:, None] + uniform[n] - 0.5).astype(np.float32)
        teff = (dwarf_temperature(types) * (1 + TEFF_SCATTER * normal[3 + n])).astype(np.float32)
        at = (node[pairs], np.arange(count))
        drawn |= {f"{name}_type": types[at], f"{name}_teff": teff[at]}
        drawn[f"{name}_mass"] = np.full(pairs.shape, np.nan, np.float32)
        if dated.any():
            drawn[f"{name}_mass"][dated] = mass_at(teff[at][dated], ages)
    return drawn


def describe_pair(fit: Fit, posterior: np.ndarray, known: np.ndarray) -> dict[str, np.ndarray]:
    """Medians and 68% intervals."""
    columns = {}
    for name, member in (("primary", IS_PRIMARY), ("secondary", IS_SECONDARY)):
        for suffix, level in zip(("", "_early", "_late"), LEVELS.values(), strict=True):
            columns[f"{name}_type{suffix}"] = weighted_quantiles(NODES, posterior @ member, level)
    drawn = draws(fit, posterior, known, TABLE_DRAWS)
    drawn = {"j_flux_ratio": 10 ** (-0.4 * drawn["delta_j"])} | drawn
    for name in (name for name in drawn if name not in columns):
        ordered = np.sort(drawn[name], axis=1)
        columns |= {name + end: ordered[:, int(at * TABLE_DRAWS)] for end, at in LEVELS.items()}
    return columns


@cache
def _deviates(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Two rows of evenly spread uniform deviates and five of normal ones, each shuffled."""
    (levels, normal), rng = even_deviates(count), np.random.default_rng(0)
    return rng.permuted([levels] * 2, axis=1), rng.permuted([normal.astype("f4")] * 5, axis=1)
