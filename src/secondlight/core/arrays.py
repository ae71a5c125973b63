"""Row-wise statistics that NumPy lacks, or has only slowly."""

import numpy as np

# The suffixes of a median and its 68% interval, and the names of quartiles.
LEVELS = {"": 0.5, "_low": 0.16, "_high": 0.84}
QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}


def row_medians(values: np.ndarray) -> np.ndarray:
    """`np.nanmedian` along rows, many times faster, and silent on a row that is all NaN."""
    ordered = np.sort(values, axis=1)
    count, rows = np.count_nonzero(~np.isnan(values), axis=1), np.arange(len(values))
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
