"""Non-negative least squares for every pair of two sets of models, in closed form."""

from collections.abc import Callable

import numpy as np

from secondlight.core.compiled import compiled


def fit_singles(data: np.ndarray, models: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """χ² and amplitude of each model. All inputs here are already divided by the errors."""
    projection, norm = models @ data, np.einsum("mb,mb->m", models, models)
    amplitude = projection.clip(0) / norm
    return data @ data - amplitude * projection, amplitude


def close_pairs(
    data: np.ndarray, first: np.ndarray, second: np.ndarray, limit: Callable[[float], float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The pairs with two positive amplitudes and a χ² of at most `limit` of the best such χ².

    Returns their rows in `first` and in `second`, their χ², and their amplitudes.
    """
    first_norm, second_norm = (np.einsum("mb,mb->m", m, m) for m in (first, second))
    along_first, along_second = first @ data, second @ data
    overlap = first @ second.T
    chi2 = _pair_chi2(data @ data, along_first, along_second, first_norm, second_norm, overlap)
    best = chi2.min()
    one, other = np.divmod(np.flatnonzero(chi2 <= min(limit(best), 1e300)), len(second))
    cross, a, b = overlap[one, other], along_first[one], along_second[other]
    determinant = first_norm[one] * second_norm[other] - cross**2
    amplitudes = (
        np.array([a * second_norm[other] - b * cross, b * first_norm[one] - a * cross])
        / determinant
    )
    return one, other, chi2[one, other], amplitudes.T


@compiled(error_model="numpy")
def _pair_chi2(
    power: float,
    along_first: np.ndarray,
    along_second: np.ndarray,
    first_norm: np.ndarray,
    second_norm: np.ndarray,
    overlap: np.ndarray,
) -> np.ndarray:
    chi2 = np.empty_like(overlap)
    for i in range(len(along_first)):
        for j in range(len(along_second)):
            determinant = first_norm[i] * second_norm[j] - overlap[i, j] ** 2
            a = along_first[i] * second_norm[j] - along_second[j] * overlap[i, j]
            b = along_second[j] * first_norm[i] - along_first[i] * overlap[i, j]
            valid = (a > 0) & (b > 0) & (determinant > 1e-12 * first_norm[i] * second_norm[j])
            explained = (a * along_first[i] + b * along_second[j]) / determinant
            chi2[i, j] = power - explained if valid else np.inf
    return chi2
