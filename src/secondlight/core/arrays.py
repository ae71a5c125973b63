"""Statistics and weights that NumPy lacks, or has only slowly."""

from statistics import NormalDist
from typing import Any, TypeVar

import numpy as np

Sliceable = TypeVar("Sliceable", bound=Any)

# The suffixes of a median and its 68% interval, and the names of quartiles.
LEVELS = {"": 0.5, "_low": 0.16, "_high": 0.84}
QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
# A Gaussian's σ over its median absolute deviation, and its full width at half maximum over σ.
SIGMA_PER_MAD, FWHM_PER_SIGMA = 1.4826, 2.355


def batches(items: Sliceable, size: int) -> list[Sliceable]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def nearness(at: np.ndarray, values: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    """exp(−(at − value)² / 2 width²), with a row for each of `at`."""
    return np.exp(-0.5 * ((at[:, None] - values) / width) ** 2)


def outer(vectors: np.ndarray) -> np.ndarray:
    """v vᵀ for each row."""
    return vectors[:, :, None] * vectors[:, None]


def interpolation_weights(at: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Linear interpolation as weights on the nodes, with a row for each of `at`."""
    position = np.interp(at, nodes, np.arange(len(nodes)))
    return (1 - np.abs(position[:, None] - np.arange(len(nodes)))).clip(0)


def even_deviates(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Uniform and normal deviates at evenly spaced quantiles, which unlike draws add no noise."""
    levels = (np.arange(count) + 0.5) / count
    return levels, np.array([NormalDist().inv_cdf(level) for level in levels.tolist()])


def row_medians(values: np.ndarray) -> np.ndarray:
    """`np.nanmedian` along rows, many times faster, and silent on a row that is all NaN."""
    ordered = np.sort(values, axis=1)
    count = np.count_nonzero(~np.isnan(values), axis=1)
    rows = np.arange(len(values))
    return (ordered[rows, np.maximum(count - 1, 0) // 2] + ordered[rows, count // 2]) / 2


def weighted_quantiles(nodes: np.ndarray, weights: np.ndarray, level: float) -> np.ndarray:
    """For each row of weights on evenly spaced nodes, each spread over the step around it."""
    cumulative, rows = np.cumsum(weights, axis=1), np.arange(len(weights))
    wanted = level * cumulative[:, -1]
    node = (cumulative >= wanted[:, None]).argmax(axis=1)
    with np.errstate(invalid="ignore"):
        past = (cumulative[rows, node] - wanted) / weights[rows, node]
    return (nodes[node] + (0.5 - past) * (nodes[1] - nodes[0])).clip(nodes[0], nodes[-1])


def quartiles_of(values: np.ndarray) -> np.ndarray:
    """NaN if there are no values."""
    return np.quantile(values, list(QUARTILES.values())) if len(values) else np.full(3, np.nan)
