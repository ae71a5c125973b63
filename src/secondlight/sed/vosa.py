"""VOSA's measures of fit (Bayo et al. 2008), on catalogue errors.

Arrays have a row for each object and a column for each band, with NaN flux where it is unused. An
upper limit is a flux of zero with the limit as its error.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from secondlight.core.compiled import compiled

PARAMETERS_PER_BODY = 3
NO_ERROR_KNOWN = 0.1


@dataclass(frozen=True)
class Goodness:
    reduced_chi2: np.ndarray
    vgf: np.ndarray
    vgf_b: np.ndarray


def filled_errors(flux: np.ndarray, error: np.ndarray) -> np.ndarray:
    """A missing error becomes 1.1 times the largest relative error."""
    known = (error > 0) & (flux > 0)
    largest = np.max(error / np.where(known, flux, 1), -1, where=known, initial=0, keepdims=True)
    return np.where(error > 0, error, np.where(largest, 1.1 * largest, NO_ERROR_KNOWN) * flux)


def goodness(flux: np.ndarray, error: np.ndarray, model: np.ndarray, bodies: int) -> Goodness:
    """Vgf and Vgf_b are the reduced χ² with errors of at least 2% and 10%, without refitting."""
    freedom = np.isfinite(flux).sum(axis=-1) - PARAMETERS_PER_BODY * bodies
    sums = (
        np.nansum(((flux - model) / np.maximum(error, floor * flux)) ** 2, axis=-1)
        for floor in (0, 0.02, 0.1)
    )
    return Goodness(*(total / np.where(freedom > 0, freedom, np.nan) for total in sums))


def best_fits(
    flux: np.ndarray, error: np.ndarray, models: list[np.ndarray], passed: list[np.ndarray]
) -> dict[str, Goodness]:
    """The least-χ² fit of a white dwarf, of a dwarf, and of both.

    For each kind, `models` is by band and model, and `passed` is what each object's dust lets by.
    """
    fitted = _least_squares(flux, error, tuple(models), tuple(passed))
    names = ("white_dwarf", "dwarf", "binary")
    return {
        name: goodness(flux, error, model, 1 + (name == "binary"))
        for name, model in zip(names, fitted, strict=True)
    }


@compiled(error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"})
def _least_squares(
    flux: np.ndarray,
    error: np.ndarray,
    models: tuple[np.ndarray, ...],
    passed: tuple[np.ndarray, ...],
) -> np.ndarray:
    """Shapes are scaled to unit length. One at p = s·y along the data then lowers χ² by p². A
    second, at q and with overlap c, lowers it by (q − cp)² / (1 − c²) more."""
    fitted = np.full((3, *flux.shape), np.nan)
    for row in range(len(flux)):
        used = np.flatnonzero(~np.isnan(flux[row]))
        sigma = error[row][used]
        hot = _unit(models[0][used], passed[0][row][used] / sigma)
        cool = _unit(models[1][used], passed[1][row][used] / sigma)
        data = flux[row][used] / sigma
        along_hot, along_cool = _project(data, hot), _project(data, cool)
        one, other = along_hot.argmax(), along_cool.argmax()
        fitted[0, row][used] = along_hot[one] * hot[:, one] * sigma
        fitted[1, row][used] = along_cool[other] * cool[:, other] * sigma
        # The best pair may have one amplitude at zero.
        fitted[2, row] = fitted[int(along_cool[other] > along_hot[one]), row]
        best, gains = max(along_hot[one], along_cool[other]) ** 2, np.empty(len(along_hot))
        for j, q in enumerate(along_cool):
            overlap, better = _project(cool[:, j].copy(), hot), 0
            for i in range(len(along_hot)):
                p, c = along_hot[i], overlap[i]
                is_valid = (q > c * p) & (p > c * q) & (c < 1 - 1e-12)
                gains[i] = p * p + (q - c * p) ** 2 / (1 - c * c) if is_valid else 0.0
                better += gains[i] > best
            if better:
                i = int(gains.argmax())
                best, p, c = gains[i], along_hot[i], overlap[i]
                both = (p - c * q) * hot[:, i] + (q - c * p) * cool[:, j]
                fitted[2, row][used] = both / (1 - c * c) * sigma
    return fitted


@njit(error_model="numpy")
def _unit(shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return shapes * weights.reshape(-1, 1) / np.sqrt(_project(weights**2, shapes * shapes))


@njit(fastmath={"contract", "reassoc", "nsz"})
def _project(vector: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    along = np.zeros(shapes.shape[1])
    for band, weight in enumerate(vector):
        line = shapes[band]
        for model in range(len(along)):
            along[model] += weight * line[model]
    return along
