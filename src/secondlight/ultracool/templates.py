"""The mean spectrum at any type, from a library that samples the types unevenly."""

import numpy as np

from secondlight.ultracool.standards import EARLIEST, LATEST

NODES = np.arange(EARLIEST, LATEST + 1.0)
BANDWIDTH = 1.05  # subtypes; set on unseen library singles and their blends
DAMPING = 0.03  # subtypes², which hold the slope down where the neighbours all have one type
DEEP_BAND = 0.15  # of the J flux


def nearest_node(types: np.ndarray) -> np.ndarray:
    return (types.round() - NODES[0]).clip(0, len(NODES) - 1).astype(int)


def local_means(
    flux: np.ndarray,
    types: np.ndarray,
    at: np.ndarray | None = None,
    weights: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Local linear regression on type. Without `at`: at each star's type, leaving that star out.

    With weights k that sum to 1, offsets d in type, S₁ = Σ k d and S₂ = Σ k d², the line's value
    is Σ k (S₂ − S₁ d) / (S₂ − S₁²) × flux.
    """
    offset = types - (types if at is None else at)[:, None]
    exponent = -0.5 * (offset / BANDWIDTH) ** 2
    if at is None:
        np.fill_diagonal(exponent, -np.inf)
    kernel = np.exp((exponent - exponent.max(axis=1, keepdims=True)).clip(-40)) * weights
    kernel /= kernel.sum(axis=1, keepdims=True)
    first = (kernel * offset).sum(axis=1, keepdims=True)
    second = (kernel * offset**2).sum(axis=1, keepdims=True) + DAMPING
    return (kernel * (second - first * offset) / (second - first**2)) @ flux


def relative_scale(mean: np.ndarray) -> np.ndarray:
    """Stars of one type differ in proportion to the flux, except deep in absorption bands."""
    return np.abs(mean) + DEEP_BAND
