"""Typing against the M0–T9 standards, and refusing what is not an M6–T9 dwarf."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from secondlight.ultracool.library import bundled_standards
from secondlight.ultracool.sample import CLEAR, SNR_GROUPS, STEP, WAVELENGTH, Sample

EARLIEST, LATEST = 16, 39  # M6 and T9

# Slit losses and reddening tilt a spectrum by λ to a small power. The wrong flux unit tilts by ±2.
TILTS = np.linspace(-0.6, 0.6, 13)
SLOPE = WAVELENGTH[CLEAR] / 1.27
SLIT_LOSSES = SLOPE ** TILTS[:, None]
TOO_RED, TOO_BLUE = (SLOPE ** (sign * np.array([[1.7], [2.0], [2.3]])) for sign in (1, -1))
# Dust dims by A_J (λ/1.27)^−1.75 magnitudes, which bends a spectrum as no power of λ does.
REDDENED = 10 ** (-0.4 * np.geomspace(0.8, 6, 9)[:, None] * SLOPE**-1.75)
# The values below were checked against the SpeX library's types, and its giants and galaxies.
# Stars of one type differ by about this share of the J peak, however good their spectra.
ERROR_FLOOR = 0.02
# Types are averaged with weight χ² to this negative power, which makes them continuous.
SHARPNESS = 4
FEWEST_BINS = 100
LARGEST_MISFIT = 0.2  # rms, as a share of the flux, once noise is taken out
FAR_BETTER = 3  # times less χ², once noise is taken out

OK = "ok"
NO_COVERAGE = f"covers under {FEWEST_BINS * STEP:.2f} um of 0.9-2.4 um"
NO_SIGNAL = "too noisy"
NO_BANDS = "not an ultracool dwarf: no molecular bands"
NO_MATCH = "unlike every M0-T9 standard"
DUSTY = "heavily reddened"
TOO_EARLY = "earlier than M6"
LOOKS_PER_FREQUENCY = "fits far better as F_nu, or is heavily reddened: see --flux-unit"
LOOKS_PER_WAVELENGTH = "fits far better as F_lambda than as F_nu: see --flux-unit"


@dataclass(frozen=True)
class Standards:
    types: np.ndarray
    flux: np.ndarray

    def match(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Each spectrum's continuous type, NaN if it has none, and its status.

        The type is Σ u t / Σ u over the standards, where u = χ²^−S × (χ² in the blue)^(−S/2).
        """
        seen = np.isfinite(sample.flux[:, CLEAR])
        flux = np.where(seen, sample.flux[:, CLEAR], 0)
        variance = np.where(seen, sample.error[:, CLEAR] ** 2, 0)
        weight = seen / (variance + np.float32(ERROR_FLOOR**2))
        power = (weight * flux**2).sum(axis=1) + 1e-9
        noise = (weight * variance).sum(axis=1)

        by_type = self._chi2(flux, weight, power, SLIT_LOSSES).min(axis=1)
        best = by_type.min(axis=1)
        # M and L types are defined on 0.9–1.4 µm (Kirkpatrick et al. 2010), so it votes again.
        blue = weight * (WAVELENGTH[CLEAR] < 1.4)
        by_blue = self._chi2(flux, blue, (blue * flux**2).sum(axis=1) + 1e-9, 1)[:, 0]
        blue_share = np.count_nonzero(blue, axis=1)[:, None] / np.sum(WAVELENGTH[CLEAR] < 1.4)
        share = (best[:, None] / by_type) ** SHARPNESS
        share *= (by_blue.min(axis=1, keepdims=True) / by_blue) ** (SHARPNESS / 2 * blue_share**2)
        types = share @ self.types / share.sum(axis=1)

        red, blue, reddened = (
            self._chi2(flux, weight, power, tilts).min(axis=(1, 2))
            for tilts in (TOO_RED, TOO_BLUE, REDDENED)
        )
        smooth = _smooth_chi2(flux, weight, power)
        # Noise alone gives χ² = Σ w σ², give or take √(2/n) of that. The margin is three times
        # as much, so that chance does not decide.
        margin = 3 * noise / np.sqrt(seen.sum(axis=1).clip(1) / 2) + 2e-4 * power

        def misfit(chi2: np.ndarray) -> np.ndarray:
            return np.maximum(chi2 - noise, 0) + margin

        def is_far_better(chi2: np.ndarray) -> np.ndarray:
            return misfit(chi2) < misfit(best) / FAR_BETTER

        def is_within(share: float, chi2: np.ndarray) -> np.ndarray:
            return chi2 - noise - margin <= share**2 * power

        other_unit = np.where(sample.unit_doubt > 0, red, blue)
        is_mistaken = is_far_better(other_unit) & is_within(LARGEST_MISFIT / 2, other_unit)
        refusals = {
            NO_COVERAGE: seen.sum(axis=1) < FEWEST_BINS,
            NO_SIGNAL: ~(sample.snr >= SNR_GROUPS["low"][0]),
            NO_BANDS: smooth < np.min([best, red, blue], axis=0),
            LOOKS_PER_FREQUENCY: is_mistaken & (sample.unit_doubt > 0) & (red < reddened),
            LOOKS_PER_WAVELENGTH: is_mistaken & (sample.unit_doubt < 0),
            DUSTY: is_far_better(red),
            # Metal-poor dwarfs are far bluer than their standards.
            NO_MATCH: ~is_within(LARGEST_MISFIT, np.minimum(best, blue)),
            TOO_EARLY: types < EARLIEST - 0.25,
        }
        status = np.select(list(refusals.values()), list(refusals), OK)
        return np.where(np.isin(status, (OK, TOO_EARLY)), types, np.nan), status

    def nearest(self, types: np.ndarray) -> np.ndarray:
        """The standard of the nearest whole type."""
        return self.flux[np.abs(types.round()[:, None] - self.types).argmin(axis=1)]

    def _chi2(
        self, flux: np.ndarray, weight: np.ndarray, power: np.ndarray, tilts: np.ndarray | int
    ) -> np.ndarray:
        """χ² = Σ w y² − (Σ w y s)² / Σ w s² at the best scale, by spectrum, tilt and standard."""
        tilted = self.flux[:, CLEAR] * np.atleast_2d(tilts)[:, None]
        models = tilted.reshape(-1, CLEAR.sum()).astype(np.float32).T
        explained = ((weight * flux) @ models).clip(0) ** 2 / (weight @ models**2 + 1e-9)
        chi2 = np.maximum(power[:, None] - explained, 1e-5 * power[:, None])
        return chi2.reshape(len(flux), len(tilted), len(self.types))


def _smooth_chi2(flux: np.ndarray, weight: np.ndarray, power: np.ndarray) -> np.ndarray:
    """χ² of a cubic in log wavelength, which fits galaxies and warmer stars."""
    basis = np.polynomial.legendre.legvander(np.log(WAVELENGTH[CLEAR] / 1.47) / 0.49, 3)
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    normal = (weight @ products).reshape(-1, 4, 4) + 1e-9 * np.eye(4)
    projected = (weight * flux) @ basis
    return power - (np.linalg.solve(normal, projected[..., None])[..., 0] * projected).sum(axis=1)


@cache
def standards() -> Standards:
    """The bundled standards, then the means of each two neighbours as half subtypes."""
    types, flux = bundled_standards().types, bundled_standards().sample.flux
    halfway = (flux[1:] + flux[:-1]) / 2
    return Standards(np.append(types, types[1:] - 0.5), np.vstack([flux, halfway]))
