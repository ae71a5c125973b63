"""VOSA's measures of fit (Bayo et al. 2008), on catalogue errors.

Arrays have a row for each object and a column for each band, with NaN flux where it is unused. An
upper limit is a flux of zero with the limit as its error.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from secondlight.core.compiled import FAST, combine, compiled
from secondlight.sed.grids import WAVELENGTH, Grid
from secondlight.spectra.extinction import REFERENCE_AV, transmission

PARAMETERS_PER_BODY = 3
NO_ERROR_KNOWN = 0.1  # of the flux, where no point of an object has an error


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


@dataclass(frozen=True)
class Models:
    """Surface flux by band and model, and each band's mean dimming in ln flux per magnitude."""

    light: np.ndarray
    dimming: np.ndarray

    @classmethod
    def of(
        cls,
        grid: Grid,
        matrix: np.ndarray,
        limits: tuple[float, float],
        gravities: tuple[float, ...],
    ) -> "Models":
        """Temperatures 2% apart within the grid and `limits`, at each gravity."""
        low, high = np.clip(limits, grid.teff.min(), grid.teff.max())
        teff = np.geomspace(low, high, int(np.log(high / low) / 0.02) + 2)
        logg = np.unique(np.clip(gravities, grid.logg.min(), grid.logg.max()))
        nodes = np.tile(teff, len(logg)), np.repeat(logg, len(teff))
        light, dimmed = (
            grid.interpolate(grid.flux * transmission(WAVELENGTH, av) @ matrix, *nodes)
            for av in (0.0, REFERENCE_AV)
        )
        return cls(
            np.ascontiguousarray(light.T), np.log(light / dimmed).mean(axis=0) / REFERENCE_AV
        )


def paper_models(white_dwarfs: Grid, dwarfs: Grid, matrix: np.ndarray) -> list[Models]:
    return [
        Models.of(white_dwarfs, matrix, (3500, 120_000), (6.5, 7, 7.5, 8, 8.5, 9)),
        Models.of(dwarfs, matrix, (1000, 7000), (4.5, 5, 5.5)),
    ]


def best_fits(
    flux: np.ndarray, error: np.ndarray, av: np.ndarray, models: list[Models]
) -> dict[str, Goodness]:
    """The least-χ² fit of a white dwarf, of a dwarf, and of both."""
    passed = tuple(np.exp(-np.outer(av, kind.dimming)) for kind in models)
    fitted = _least_squares(flux, error, tuple(kind.light for kind in models), passed)
    names = ("white_dwarf", "dwarf", "binary")
    return {
        name: goodness(flux, error, model, 1 + (name == "binary"))
        for name, model in zip(names, fitted, strict=True)
    }


@compiled(error_model="numpy", fastmath=FAST)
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
        along_hot = _project(data, hot, np.empty(hot.shape[1]))
        along_cool = _project(data, cool, np.empty(cool.shape[1]))
        one, other = along_hot.argmax(), along_cool.argmax()
        fitted[0, row][used] = along_hot[one] * hot[:, one] * sigma
        fitted[1, row][used] = along_cool[other] * cool[:, other] * sigma
        # The best pair may have one amplitude at zero.
        fitted[2, row] = fitted[int(along_cool[other] > along_hot[one]), row]
        best = max(along_hot[one], along_cool[other]) ** 2
        overlap = np.empty(len(along_hot))
        for j, q in enumerate(along_cool):
            _project(cool[:, j], hot, overlap)
            better = 0
            for i in range(len(overlap)):  # a count first, since that loop can be vectorised
                better += _beats(along_hot[i], q, overlap[i], best)
            for i in range(len(overlap) if better else 0):
                p, c = along_hot[i], overlap[i]
                if _beats(p, q, c, best):
                    best = p * p + (q - c * p) ** 2 / (1 - c * c)
                    for k, band in enumerate(used):
                        both = (p - c * q) * hot[k, i] + (q - c * p) * cool[k, j]
                        fitted[2, row, band] = both / (1 - c * c) * sigma[k]
    return fitted


@njit(inline="always")
def _beats(p: float, q: float, c: float, best: float) -> bool:
    """Whether both amplitudes are positive, and χ² falls by more than `best`."""
    is_valid = (q > c * p) & (p > c * q) & (c < 1 - 1e-12)
    return is_valid & ((q - c * p) ** 2 > (best - p * p) * (1 - c * c))


@njit(error_model="numpy")
def _unit(shapes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    length = np.sqrt(_project(weights**2, shapes * shapes, np.empty(shapes.shape[1])))
    return shapes * weights.reshape(-1, 1) / length


@njit(fastmath=FAST)
def _project(vector: np.ndarray, shapes: np.ndarray, out: np.ndarray) -> np.ndarray:
    combine(vector, shapes, len(vector), out)
    return out
