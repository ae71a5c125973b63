"""Many spectra on the one wavelength grid that every ultracool method works on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache

import numpy as np

from secondlight.core.arrays import FWHM_PER_SIGMA, row_medians
from secondlight.spectra.resample import pixel_limits, resample
from secondlight.spectra.spectrum import FEWEST_PIXELS, Spectrum
from secondlight.spectra.spikes import without_spikes

WAVELENGTH = np.linspace(0.9, 2.4, 409)
STEP = WAVELENGTH[1] - WAVELENGTH[0]
J_PEAK = (WAVELENGTH >= 1.2) & (WAVELENGTH <= 1.35)
TELLURIC_BANDS = ((1.35, 1.42), (1.80, 1.95))
CLEAR = ~np.any([(low < WAVELENGTH) & (high > WAVELENGTH) for low, high in TELLURIC_BANDS], axis=0)

SNR_GROUPS = {"low": (2.0, 50.0), "medium": (50.0, 100.0), "high": (100.0, np.inf)}
LIBRARY_FWHM = 0.010  # µm: the SpeX prism at R ≈ 120
FINE_PIXEL = 0.002  # µm: any finer, and the spectrum resolves more than the library does
COARSE_PIXEL = 1.5 * STEP
WILDEST = 1e5  # times the J peak; larger values would overflow single precision when squared
GAPS_TOO_WIDE = "this method needs all of 0.9-2.4 um at R above 75; the default method does not"

# What is known of an object from elsewhere, or NaN: degrees, 2MASS magnitudes, pc and Gyr.
FACTS = np.dtype(
    [
        (name, float)
        for name in ("ra", "dec", "absolute_j", "absolute_j_error", "distance", "age", "age_error")
    ]
)

Pixels = tuple[tuple[float, ...], tuple[float, ...]]


@dataclass(frozen=True)
class Sample:
    """One row per object. Flux is 1 at the J peak, and NaN where it was not observed."""

    flux: np.ndarray
    error: np.ndarray
    snr: np.ndarray
    # Starts and ends of the original pixels where they are wider than the grid's, else None.
    pixels: np.ndarray
    is_smoothed: np.ndarray  # down to the library's resolution
    # How many hot or dead pixels were left out.
    bad_pixels: np.ndarray
    unit_doubt: np.ndarray  # as `Spectrum.unit_doubt`
    # A record of FACTS for each object.
    known: np.ndarray

    @classmethod
    def on_grid(cls, flux: np.ndarray, error: np.ndarray) -> "Sample":
        """Normalise and measure S/N at 1.2–1.35 µm, or without that range over the rest."""
        flux, error = np.asarray(flux, np.float32), np.asarray(error, np.float32)
        level = row_medians(flux[:, J_PEAK])
        snr = row_medians(flux[:, J_PEAK] / error[:, J_PEAK])
        lacking = np.isfinite(flux[:, J_PEAK]).mean(axis=1) < 0.5
        level[lacking] = row_medians(flux[lacking][:, CLEAR])
        snr[lacking] = row_medians((flux[lacking] / error[lacking])[:, CLEAR])
        level = np.where(level > 0, level, 1)[:, None]
        pixels, none = np.full(len(flux), None), np.zeros(len(flux), int)
        return cls(
            flux / level,
            error / level,
            snr,
            pixels,
            none > 0,
            none,
            none,
            np.full(len(flux), np.nan, FACTS),
        )

    @classmethod
    def from_spectra(cls, spectra: Sequence[Spectrum]) -> "Sample":
        flux, error = np.empty((2, len(spectra), len(WAVELENGTH)))
        pixels, bad = np.full(len(spectra), None), np.zeros(len(spectra), int)
        is_smoothed = np.zeros(len(spectra), bool)
        for row, spectrum in enumerate(spectra):
            cleaned, bad[row] = without_spikes(_near_grid(spectrum.with_errors()))
            flux[row], error[row], pixels[row], is_smoothed[row] = _gridded(cleaned)
        doubt = np.array([spectrum.unit_doubt for spectrum in spectra], int)
        # Fluxes in physical units can be too small for single precision.
        scale = np.nan_to_num(row_medians(np.abs(flux)))[:, None].clip(1e-300)
        limit = WILDEST * scale
        sample = cls.on_grid(flux.clip(-limit, limit) / scale, error.clip(max=limit) / scale)
        flux, error = (x.clip(-WILDEST, WILDEST) for x in (sample.flux, sample.error))
        return replace(
            sample,
            flux=flux,
            error=error,
            pixels=pixels,
            is_smoothed=is_smoothed,
            bad_pixels=bad,
            unit_doubt=doubt,
        )

    @classmethod
    def join(cls, samples: Sequence["Sample"]) -> "Sample":
        return cls(*(np.concatenate([getattr(s, f.name) for s in samples]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: np.ndarray | slice) -> "Sample":
        return Sample(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def positions(self) -> np.ndarray:
        return np.column_stack([self.known["ra"], self.known["dec"]])

    def knowing(self, **facts: np.ndarray | float) -> "Sample":
        known = self.known.copy()
        for name, values in facts.items():
            known[name] = values
        return replace(self, known=known)

    def without_parallaxes(self) -> "Sample":
        return self.knowing(absolute_j=np.nan, absolute_j_error=np.nan)

    def is_like_spex(self) -> np.ndarray:
        """Whether each spectrum is fully sampled and covers nearly all the clear bins."""
        fine = np.array([pixels is None for pixels in self.pixels], dtype=bool)
        return fine & (np.isfinite(self.flux[:, CLEAR]).mean(axis=1) > 0.93)

    def degraded(self, snr: np.ndarray | float, rng: np.random.Generator) -> "Sample":
        """With noise added to bring each spectrum down to `snr`, unless it is already below."""
        factor = np.maximum(self.snr / snr, 1).astype(np.float32)[:, None]
        flux = rng.standard_normal(self.flux.shape, dtype=np.float32)
        flux *= self.error * np.sqrt(factor**2 - 1)
        flux += self.flux
        noisy = Sample.on_grid(flux, self.error * factor)
        return replace(self, flux=noisy.flux, error=noisy.error, snr=noisy.snr)


def snr_group(snr: np.ndarray) -> np.ndarray:
    """The index of each S/N in `SNR_GROUPS`."""
    return np.digitize(snr, [low for low, _ in SNR_GROUPS.values()][1:])


def gaps_filled(flux: np.ndarray) -> np.ndarray:
    """A copy with NaN replaced by straight lines between the observed bins."""
    filled = flux.copy()
    for row in np.flatnonzero(np.isnan(flux).any(axis=1) & np.isfinite(flux).any(axis=1)):
        seen = np.isfinite(flux[row])
        filled[row] = np.interp(WAVELENGTH, WAVELENGTH[seen], flux[row, seen])
    return filled


@cache
def blurring_matrix(fwhm: float) -> np.ndarray:
    """Gaussian smoothing on the grid, by a full width in µm."""
    offset = (WAVELENGTH[:, None] - WAVELENGTH) / max(fwhm / FWHM_PER_SIGMA, 1e-6)
    kernel = np.where(np.abs(offset) < 5, np.exp(-0.5 * offset.clip(-5, 5) ** 2), 0)
    return kernel / kernel.sum(axis=1, keepdims=True)


def _near_grid(spectrum: Spectrum) -> Spectrum:
    """Without the far ends, which hold most of a prism's noise and are not used."""
    first, last = np.searchsorted(spectrum.wavelength, WAVELENGTH[[0, -1]])
    kept = slice(max(first - FEWEST_PIXELS, 0), last + FEWEST_PIXELS)
    return Spectrum(spectrum.wavelength[kept], spectrum.flux[kept], spectrum.error[kept])


def _gridded(spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray, Pixels | None, bool]:
    binned = resample(spectrum, WAVELENGTH)
    flux, seen = binned.flux, np.isfinite(binned.flux)
    first, last = np.searchsorted(spectrum.wavelength, WAVELENGTH[[0, -1]])
    pixel_width = np.count_nonzero(seen) * STEP / max(last - first, 1)
    if pixel_width < FINE_PIXEL and seen.any():
        # Bins far noisier than the rest, as at a grism's ends, must not leak into their neighbours.
        weight = np.minimum(3 * np.median(binned.error[seen]) / binned.error[seen], 1) ** 2
        blur = blurring_matrix(LIBRARY_FWHM)[np.ix_(seen, seen)] * weight
        flux[seen] = blur @ flux[seen] / blur.sum(axis=1)
    if pixel_width < COARSE_PIXEL:
        return flux, binned.error, None, pixel_width < FINE_PIXEL
    starts, ends = pixel_limits(spectrum.wavelength)
    inside = (ends > WAVELENGTH[0]) & (starts < WAVELENGTH[-1])
    return flux, binned.error, (tuple(starts[inside].round(4)), tuple(ends[inside].round(4))), False
