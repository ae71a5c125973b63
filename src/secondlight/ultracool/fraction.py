"""From a count of candidates to a binary fraction, through a method's recall and false alarms."""

from typing import Literal

import numpy as np
from astropy.table import Table

from secondlight.core.arrays import nearness
from secondlight.ultracool.magnitudes import absolute_j, primary_share
from secondlight.ultracool.population import Binaries
from secondlight.ultracool.sample import snr_group
from secondlight.ultracool.scoring import Scorer
from secondlight.ultracool.standards import LATEST
from secondlight.ultracool.templates import NODES, nearest_node

Limit = Literal["volume", "magnitude"]

FRACTIONS = np.linspace(0, 1, 1001)
# Subtypes over which trials stand in for an object, and the weight of trials from other S/N groups,
# which only fill in where a group has few. Round values, not fitted.
TYPE_WIDTH, OTHER_SNR_WEIGHT = 2.0, 0.05
HALF_CHI2_95 = 1.92


def binary_fraction(
    types: np.ndarray,
    snr: np.ndarray,
    candidates: int,
    limited_by: Limit,
    binaries: Binaries,
    trials: Scorer,
) -> Table:
    """The volume-limited binary fraction under a flat prior, for a sample of these types and S/N.

    An object is flagged with chance q(f) = (f ⟨b r⟩ + (1 − f) α) / (f ⟨b⟩ + 1 − f), for recall r,
    false alarms α and a pair's boost in volume b. The posterior is qᵏ (1 − q)ⁿ⁻ᵏ for k candidates
    among n, summed over the resamplings of the trials.
    """
    kinds, sizes = np.unique(
        np.column_stack([types.round(), snr_group(snr)]), axis=0, return_counts=True
    )
    found, volume, false_alarms = _rates(kinds, limited_by, binaries, trials)
    f = FRACTIONS[:, None, None]
    flagged = (f * found + (1 - f) * false_alarms) / (f * volume + 1 - f)
    rate = (flagged @ sizes / sizes.sum()).clip(1e-9, 1 - 1e-9)
    log_likelihood = candidates * np.log(rate) + (sizes.sum() - candidates) * np.log1p(-rate)
    posterior = np.exp(log_likelihood - log_likelihood.max()).sum(axis=1)
    low, median, limit, high = np.interp(
        [0.025, 0.5, 0.95, 0.975], np.cumsum(posterior) / posterior.sum(), FRACTIONS
    )
    # A measurement must tell the fraction from zero, at the same 95% as its interval.
    is_limit = posterior[0] > np.exp(-HALF_CHI2_95) * posterior.max()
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


def _rates(
    kinds: np.ndarray, limited_by: Limit, binaries: Binaries, trials: Scorer
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """⟨b r⟩, ⟨b⟩ and α, with a column for each of `kinds`, which are a type and an S/N group.

    The first row is of the trials as they are, and the rest are of their resamplings.
    """
    column = trials.column
    blends = np.flatnonzero(trials.blend & np.isfinite(column["spectral_type"]))
    true = np.round([column["true_primary"][blends], column["true_secondary"][blends]]).T
    abundance = _abundance(true, binaries)
    # A pair is seen over a volume larger by its flux to the power 3/2, up to 2.8 times.
    boost = primary_share(*absolute_j(true.T)) ** (-1.5 if limited_by == "magnitude" else 0)
    near = nearness(kinds[:, 0], np.nan_to_num(column["spectral_type"]), TYPE_WIDTH)
    alike = (near + 1e-12) * np.where(kinds[:, 1:] == snr_group(column["snr"]), 1, OTHER_SNR_WEIGHT)
    weights = np.vstack([np.ones(len(trials.flagged)), trials.weights])

    def mean(values: np.ndarray, rows: np.ndarray, prior: np.ndarray | float = 1.0) -> np.ndarray:
        kernel = (alike[:, rows] * prior).T
        return (weights[:, rows] * values) @ kernel / (weights[:, rows] @ kernel)

    # No method can see a companion later than T9, so the share `hidden` of pairs act as singles.
    too_cold = (binaries.secondary > LATEST) & (binaries.primary <= LATEST)
    by_node = np.bincount(nearest_node(binaries.primary[too_cold]), minlength=len(NODES))
    hidden = nearness(kinds[:, 0], NODES, TYPE_WIDTH) @ by_node
    hidden /= hidden + near[:, blends] @ abundance
    false_alarms = mean(trials.flagged[trials.single], trials.single)
    found = mean(boost * trials.flagged[blends], blends, abundance)
    volume = mean(boost, blends, abundance)
    return (
        (1 - hidden) * found + hidden * false_alarms,
        (1 - hidden) * volume + hidden,
        false_alarms,
    )


def _abundance(true: np.ndarray, binaries: Binaries) -> np.ndarray:
    """How many simulated pairs each blend stands for: those whose types are nearest to its own."""
    counts = binaries.type_counts()
    tested, cell, per_cell = np.unique(true, axis=0, return_inverse=True, return_counts=True)
    nearest = np.abs(NODES[np.argwhere(counts)][:, None] - tested).sum(axis=2).argmin(axis=1)
    return (np.bincount(nearest, counts[counts > 0], len(tested)) / per_cell)[cell.ravel()]
