"""Linear algebra on the leading parts of arrays, so that the inner loops allocate nothing."""

import math

import numpy as np
from numba import njit

from secondlight.core.compiled import FAST, combine

# Read as an integer, a float32 x is nearly BITS_OF_ONE + BITS_PER_E ln x (Schraudolph 1999).
BITS_OF_ONE, BITS_PER_E = 1_064_866_805, 12_102_203


@njit(fastmath=FAST, error_model="numpy")
def cholesky(matrix: np.ndarray, size: int) -> float:
    """Turns C into L, where C = L Lᵀ, in place. Returns ln |L|."""
    log_volume = 0.0
    for m in range(size):
        for k in range(m, size):
            value = matrix[np.uint64(k), m]
            for p in range(m):
                value -= matrix[np.uint64(k), p] * matrix[m, p]
            if k > m:
                matrix[k, m] = value / matrix[m, m]
            else:  # rounded correlations can leave a matrix just short of positive
                matrix[m, m] = math.sqrt(max(value, 1e-6 * matrix[m, m]))
        log_volume += math.log(matrix[m, m])
    return log_volume


@njit(fastmath=FAST, error_model="numpy")
def whiten(factor: np.ndarray, size: int, columns: np.ndarray, count: int) -> None:
    """Turns the first `count` columns x into L⁻¹x, in place."""
    line = np.empty(count)
    for k in range(size):
        combine(factor[k], columns, k, line)
        for c in range(count):
            columns[k, c] = (columns[k, c] - line[c]) / factor[k, k]


@njit(fastmath=FAST)
def overlaps(
    first: np.ndarray, ones: int, second: np.ndarray, others: int, size: int, out: np.ndarray
) -> None:
    """secondᵀ first."""
    for j in range(others):
        combine(second[:, j], first, size, out[j, :ones])


@njit(inline="always")
def rough_log(x: float) -> float:
    """Within 0.04, from the bits of a float, which unlike `math.log` the compiler can vectorise."""
    return np.float64(np.float32(x).view(np.int32)) / BITS_PER_E - BITS_OF_ONE / BITS_PER_E


@njit(inline="always")
def rough_exp(x: float) -> float:
    return np.int32(max(x, -80.0) * BITS_PER_E + BITS_OF_ONE).view(np.float32)  # type: ignore[return-value]
