"""Grids of model atmospheres: surface F_λ in erg/s/cm²/Å on one wavelength axis."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np

from secondlight.core import store
from secondlight.core.arrays import interpolation_weights
from secondlight.core.errors import InputError
from secondlight.core.files import BUNDLED
from secondlight.spectra.resample import bin_edges

WAVELENGTH = np.geomspace(0.1, 30, 2282)  # µm, R = 400
WIEN = 2898.0  # µm K

# Temperature, log g, wavelength in µm, and surface flux.
Atmosphere = tuple[float, float, np.ndarray, np.ndarray]


def blackbody(teff: np.ndarray | float, wavelength: np.ndarray = WAVELENGTH) -> np.ndarray:
    """π B_λ = c₁ / λ⁵ / (exp(c₂ / λT) − 1), with a row for each temperature."""
    exponent = 14387.77 / np.multiply.outer(teff, wavelength)
    return 3.741772e7 / wavelength**5 / np.expm1(exponent.clip(max=80))


@dataclass(frozen=True, eq=False)
class Grid:
    """Past `reach` (start and end in µm, for each model) the flux is not the model's own: in the
    red it is a blackbody tail joined to the model, and in the blue it must not be used."""

    teff: np.ndarray
    logg: np.ndarray
    flux: np.ndarray
    reach: np.ndarray

    @classmethod
    def from_atmospheres(cls, atmospheres: Iterable[Atmosphere]) -> "Grid":
        """Each is binned to `WAVELENGTH`, conserving its flux."""
        rows = {}
        edges = bin_edges(WAVELENGTH)
        for teff, logg, wavelength, flux in atmospheres:
            steps = np.diff(wavelength) * (flux[1:] + flux[:-1]) / 2
            # Summing from the nearer end keeps the faint ends from being rounded off.
            upward = np.diff(np.interp(edges, wavelength, np.append(0, np.cumsum(steps))))
            downward = -np.diff(
                np.interp(edges, wavelength, np.append(np.cumsum(steps[::-1])[::-1], 0))
            )
            is_before_peak = WIEN / teff > WAVELENGTH
            binned = np.where(is_before_peak, upward, downward) / np.diff(edges)
            # Where the model is sampled more coarsely than the bins, a power law joins its points.
            coarse = np.interp(WAVELENGTH, wavelength, np.gradient(wavelength)) > np.diff(edges)
            joined = np.exp(
                np.interp(np.log(WAVELENGTH), np.log(wavelength), np.log(flux.clip(1e-20)))
            )
            binned = np.where(coarse | (edges[:-1] < wavelength[0]), joined, binned)
            beyond, planck = edges[1:] > wavelength[-1], blackbody(teff)
            last = np.flatnonzero(~beyond)[-20:]
            binned[beyond] = planck[beyond] * binned[last].sum() / planck[last].sum()
            rows[logg, teff] = (
                teff,
                logg,
                binned.clip(1e-20).astype("f4"),
                (wavelength[0], wavelength[-1]),
            )
        if len({teff for _, teff in rows}) < 2:
            raise InputError("a grid needs models at two temperatures or more")
        return cls(*map(np.array, zip(*(rows[key] for key in sorted(rows)), strict=True)))

    def interpolate(self, values: np.ndarray, teff: np.ndarray, logg: np.ndarray) -> np.ndarray:
        """Positive `values`, a row for each model, interpolated in logs to these parameters.

        Only gravities that reach a temperature are used at it, and the nearest stands in beyond.
        """
        levels = np.unique(self.logg)
        weights = np.zeros((len(teff), len(self.teff)))
        reached = np.array(
            [
                (teff >= self.teff[self.logg == g].min())
                & (teff <= self.teff[self.logg == g].max())
                for g in levels
            ]
        )
        for pattern in np.unique(reached, axis=1).T:
            rows = (pattern == reached.T).all(axis=1)
            usable = levels[pattern] if pattern.any() else levels
            for level, share in zip(
                usable, interpolation_weights(logg[rows], usable).T, strict=True
            ):
                models = self.logg == level
                weights[np.ix_(rows, models)] = share[:, None] * interpolation_weights(
                    np.log(teff[rows]), np.log(self.teff[models])
                )
        return np.exp(weights @ np.log(values.clip(1e-30)))

    def to_arrays(self) -> store.Arrays:
        return asdict(self)


@cache
def bundled_grid(name: str) -> Grid:
    """`da`, `db` or `btsettl`; or `dwarfs`, which is BT-Settl corrected to real stars."""
    if name == "dwarfs":
        return _as_real_dwarfs(bundled_grid("btsettl"))
    return Grid(**store.load(BUNDLED / f"grid_{name}.npz", "model grid")[0])


def _as_real_dwarfs(grid: Grid) -> Grid:
    """One gravity at each temperature, times the factor of `tools/fit_dwarf_correction.py`."""
    table, _ = store.load(BUNDLED / "dwarf_correction.npz", "table")
    kept = grid.logg == np.where(grid.teff < 4000, 5.0, 4.5)
    order = np.flatnonzero(kept)[np.argsort(grid.teff[kept])]
    by_type = [np.interp(WAVELENGTH, table["wavelength"], row) for row in table["log_factor"]]
    factor = np.exp(interpolation_weights(grid.teff[order], table["teff"]) @ by_type)
    teff, flux = grid.teff[order], grid.flux[order] * factor
    return Grid(teff, np.full(len(teff), 5.0), flux + _chromosphere(teff, flux), grid.reach[order])


def _chromosphere(teff: np.ndarray, flux: np.ndarray) -> np.ndarray:
    """The models have none. These are round values of NUV − J, both AB, for field dwarfs."""
    colour = np.interp(teff, [2500, 3200, 3850, 4440, 5270], [11.6, 11.0, 10.0, 8.8, 7.5])
    j_band = (flux * WAVELENGTH**2)[:, np.abs(WAVELENGTH - 1.24) < 0.08].mean(axis=1)
    shape = np.interp(WAVELENGTH, [0.16, 0.23, 0.36, 0.38], [0.25, 1, 1, 0]) / WAVELENGTH**2
    return np.outer(j_band * 10 ** (-0.4 * colour), shape)
