"""A hypothesis as a spectrum: the member of its cloud that is likeliest, given the data."""

import numpy as np

from secondlight.core.arrays import weighted_quantiles
from secondlight.ultracool.magnitudes import primary_share
from secondlight.ultracool.mixture.hypotheses import (
    IS_PRIMARY,
    IS_SECONDARY,
    PAIRS,
    PRIMARY,
    SECONDARY,
)
from secondlight.ultracool.mixture.likelihood import Fit
from secondlight.ultracool.mixture.observed import Observed, noise_variance
from secondlight.ultracool.templates import NODES, nearest_node

# A cloud's further axes trace noise and mimic any flaw, so they would hide what the score saw.
DRAWN_AXES = 8


def best_single(fit: Fit, observed: Observed, row: int, hypothesis: int) -> np.ndarray:
    variation, at = fit.clouds.variation, divmod(hypothesis, len(NODES))
    mean = fit.clouds.instrument.observe(variation.means[at])
    return _fitted(fit, observed, row, hypothesis, mean, variation.covariances[at])


def best_pair(fit: Fit, observed: Observed, row: int, posterior: np.ndarray) -> np.ndarray:
    """The two stars, at the types that the table gives. They share the cloud's departure."""
    one, other = (
        nearest_node(weighted_quantiles(NODES, (posterior @ member)[None], 0.5))[0]
        for member in (IS_PRIMARY, IS_SECONDARY)
    )
    pair = np.flatnonzero((one == PRIMARY) & (max(one, other) == SECONDARY))[0]
    share = primary_share(np.zeros(1), fit.delta_j[0][row, pair])
    parts = fit.clouds.singles[[PRIMARY[pair], SECONDARY[pair]]] * np.array([share, 1 - share])
    weights = parts.sum(axis=1) ** 2
    covariance = np.average(fit.clouds.variation.covariances[0, [one, other]], 0, weights)
    total = _fitted(fit, observed, row, PAIRS.start + pair, parts.sum(axis=0), covariance)
    return total * parts.clip(1e-6) / parts.clip(1e-6).sum(axis=0)


def _fitted(
    fit: Fit,
    observed: Observed,
    row: int,
    hypothesis: int,
    mean: np.ndarray,
    covariance: np.ndarray,
) -> np.ndarray:
    """m + Bᵀ C Jᵀ Σ⁻¹ (x − c), for the cloud's mean m, basis B and covariance C, where J takes the
    basis to shapes. Σ⁻¹ is kept to the cloud's main axes."""
    clouds, size = fit.clouds, observed.shape.shape[1]
    projected = mean @ clouds.project
    centre = projected[1:] / projected[0]
    axes = clouds.rotation[:, hypothesis * size : (hypothesis + 1) * size][:, -DRAWN_AXES:]
    variances = clouds.variances[hypothesis, -DRAWN_AXES:] + noise_variance(observed.noise[row])
    pull = axes @ ((observed.shape[row] - centre) @ axes / variances)
    gradient = np.append(-centre @ pull, pull) / projected[0]
    spectrum = mean + covariance @ (clouds.basis @ (clouds.project @ gradient)) @ clouds.basis
    return spectrum * observed.level[row] / (spectrum @ clouds.project[:, 0])
