"""Linear algebra on the leading parts of arrays, so that the inner loops allocate nothing."""

import math

import numpy as np
from numba import njit

FAST = {"contract", "reassoc", "nsz", "arcp", "afn"}  # all of fastmath that keeps NaN and infinity


@njit(fastmath=FAST, error_model="numpy")
def cholesky(matrix: np.ndarray, size: int) -> float:
    """In place. Returns half the log of the determinant."""
    log_volume = 0.0
    for k in range(size):
        for m in range(k + 1):
            value = matrix[k, m]
            for p in range(m):
                value -= matrix[k, p] * matrix[m, p]
            if m < k:
                matrix[k, m] = value / matrix[m, m]
            else:  # rounded correlations can leave a matrix just short of positive
                matrix[k, k] = math.sqrt(max(value, 1e-6 * matrix[k, k]))
        log_volume += math.log(matrix[k, k])
    return log_volume


@njit(fastmath=FAST, error_model="numpy")
def whiten(factor: np.ndarray, size: int, columns: np.ndarray, count: int) -> None:
    """Forward substitution on the first `count` columns, in place."""
    for k in range(size):
        line = columns[k]
        for m in range(k):
            above, weight = columns[m], factor[k, m]
            for c in range(count):
                line[c] -= weight * above[c]
        for c in range(count):
            line[c] /= factor[k, k]


@njit(fastmath=FAST)
def overlaps(
    first: np.ndarray, ones: int, second: np.ndarray, others: int, size: int, out: np.ndarray
) -> None:
    """secondᵀ first."""
    for j in range(others):
        line = out[j]
        for i in range(ones):
            line[i] = 0.0
        for k in range(0, size - 3, 4):  # four at a time, to write `line` less often
            a, b, c, d = first[k], first[k + 1], first[k + 2], first[k + 3]
            w, x, y, z = second[k, j], second[k + 1, j], second[k + 2, j], second[k + 3, j]
            for i in range(ones):
                line[i] += w * a[i] + x * b[i] + y * c[i] + z * d[i]
        for k in range(size - size % 4, size):
            a, w = first[k], second[k, j]
            for i in range(ones):
                line[i] += w * a[i]


@njit(inline="always")
def rough_log(x: float) -> float:
    """Within 0.04, from the bits of a float, which unlike `math.log` the compiler can vectorise."""
    return (np.float32(x).view(np.int32) - 1_064_866_805) / 12_102_203


@njit(inline="always")
def rough_exp(x: float) -> float:
    return np.int32(max(x, -80.0) * 12_102_203 + 1_064_866_805).view(np.float32)  # type: ignore[return-value]
