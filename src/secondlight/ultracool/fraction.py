"""From a count of candidates to a binary fraction, through a method's recall and false alarms."""

from typing import Literal

import numpy as np
from astropy.table import Table

from secondlight.ultracool.magnitudes import absolute_j, primary_share
from secondlight.ultracool.population import Binaries
from secondlight.ultracool.sample import snr_group
from secondlight.ultracool.scoring import Scorer
from secondlight.ultracool.standards import LATEST
from secondlight.ultracool.templates import NODES

Limit = Literal["volume", "magnitude"]

FRACTIONS = np.linspace(0, 1, 1001)
TYPE_WIDTH = 2.0  # subtypes over which trials stand in for an object
OTHER_SNR_WEIGHT = 0.05  # trials from other S/N groups only fill in where a group has few


def binary_fraction(
    types: np.ndarray,
    snr: np.ndarray,
    candidates: int,
    limited_by: Limit,
    binaries: Binaries,
    trials: Scorer,
) -> Table:
    """The volume-limited binary fraction under a flat prior, for a sample of these types and S/N.

    Companions later than T9 count as binaries that no method can see.
    """
    column = trials.column
    counts = binaries.type_counts()
    too_cold = (binaries.secondary > LATEST) & (binaries.primary <= LATEST)
    invisible = np.bincount(
        (binaries.primary[too_cold] - NODES[0]).astype(int), minlength=len(NODES)
    )

    # Each simulated pair is stood in for by the blends of the nearest pair of types tested.
    blends = np.flatnonzero(trials.blend & np.isfinite(column["spectral_type"]))
    true = np.round([column["true_primary"][blends], column["true_secondary"][blends]]).T
    tested, cell, per_cell = np.unique(true, axis=0, return_inverse=True, return_counts=True)
    pairs = NODES[np.argwhere(counts)]
    nearest = np.abs(pairs[:, None] - tested).sum(axis=2).argmin(axis=1)
    abundance = (np.bincount(nearest, counts[counts > 0], len(tested)) / per_cell)[cell.ravel()]
    # A pair is seen over a volume larger by its flux to the power 3/2, up to 2.8 times.
    boost = primary_share(*absolute_j(true.T)) ** (-1.5 if limited_by == "magnitude" else 0)

    kinds, sizes = np.unique(
        np.column_stack([types.round(), snr_group(snr)]), axis=0, return_counts=True
    )
    near = np.exp(
        -0.5 * ((kinds[:, :1] - np.nan_to_num(column["spectral_type"])) / TYPE_WIDTH) ** 2
    )
    alike = (near + 1e-12) * np.where(kinds[:, 1:] == snr_group(column["snr"]), 1, OTHER_SNR_WEIGHT)
    weights = np.vstack([np.ones(len(trials.flagged)), trials.weights])

    def mean(values: np.ndarray, rows: np.ndarray, prior: np.ndarray | float = 1.0) -> np.ndarray:
        kernel = (alike[:, rows] * prior).T
        return (weights[:, rows] * values) @ kernel / (weights[:, rows] @ kernel)

    false_alarms = mean(trials.flagged[trials.single], trials.single)
    hidden = np.exp(-0.5 * ((kinds[:, :1] - NODES) / TYPE_WIDTH) ** 2) @ invisible
    hidden /= hidden + near[:, blends] @ abundance
    volume = (1 - hidden) * mean(boost, blends, abundance) + hidden
    found = (1 - hidden) * mean(
        boost * trials.flagged[blends], blends, abundance
    ) + hidden * false_alarms

    # q(f) = (f ⟨b r⟩ + (1 − f) α) / (f ⟨b⟩ + 1 − f), for recall r, false alarms α and boost b.
    fraction = FRACTIONS[:, None, None]
    flagged = (fraction * found + (1 - fraction) * false_alarms) / (
        fraction * volume + 1 - fraction
    )
    rate = (flagged @ sizes / sizes.sum()).clip(1e-9, 1 - 1e-9)
    log_likelihood = candidates * np.log(rate) + (sizes.sum() - candidates) * np.log1p(-rate)
    posterior = np.exp(log_likelihood - log_likelihood.max()).sum(axis=1)
    low, median, limit, high = np.interp(
        [0.025, 0.5, 0.95, 0.975], np.cumsum(posterior) / posterior.sum(), FRACTIONS
    )
    # A measurement must tell the fraction from zero, at the same 95% as its interval.
    is_limit = posterior[0] > np.exp(-1.92) * posterior.max()
    row = {
        "objects": int(sizes.sum()),
        "candidates": candidates,
        "limited_by": limited_by,
        "expected_false_alarms": float(false_alarms[0] @ sizes),
        "recall": float(np.average(found[0] / volume[0], weights=sizes)),
        "binary_fraction": np.nan if is_limit else median,
        "low": 0.0 if is_limit else low,
        "high": limit if is_limit else high,
        "is_upper_limit": bool(is_limit),
    }
    return Table([row])
