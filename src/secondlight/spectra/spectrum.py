"""One spectrum, with its units settled on entry."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from secondlight.core.arrays import SIGMA_PER_MAD
from secondlight.core.columns import is_filler
from secondlight.core.errors import InputError
from secondlight.spectra.units import PER_WAVELENGTH, in_flux_unit, to_microns, wavelength_power

FEWEST_PIXELS = 10


class NoUsableFlux(InputError):
    """Nearly every pixel is a gap."""


@dataclass(frozen=True)
class Spectrum:
    """One spectrum. Build it with `from_arrays`, which takes other units and untidy pixels.

    Args:
        wavelength: Rising, in µm.
        flux: F_λ on any scale. NaN marks a bad pixel.
        error: Of the flux; NaN where it is unknown.
        target: What the file says of the object, such as its name and position.
        flux_unit: The convention that the flux came in.
        is_unit_stated: Whether the user said so, and it is then never doubted.

    Example:
        >>> spectrum = Spectrum.from_arrays(np.arange(900, 2400), np.ones(1500), flux_unit="Jy")
        >>> print(spectrum.wavelength[0])
        0.9
    """

    wavelength: np.ndarray
    flux: np.ndarray
    error: np.ndarray
    target: Mapping[str, str | float] = field(default_factory=dict)
    flux_unit: str = ""
    is_unit_stated: bool = False

    @classmethod
    def from_arrays(
        cls,
        wavelength: ArrayLike,
        flux: ArrayLike,
        error: ArrayLike | None = None,
        *,
        wavelength_unit: str | None = None,
        flux_unit: str | None = None,
    ) -> "Spectrum":
        """Arrays or astropy quantities. A unit given by name overrides a quantity's own.

        A pixel is a gap if it is masked, if its flux is zero or a filler, or if it lacks the
        finite, positive error that most pixels have.

        Args:
            wavelength: In any order.
            flux: On any scale.
            error: Of the flux. Without it, errors are estimated from the scatter.
            wavelength_unit: "um", "nm" or "angstrom"; by default told from the values.
            flux_unit: "flam", "fnu" or a unit such as "Jy"; by default F_λ.
        """
        own_unit = _unit_of(flux)
        x, y = _filled(wavelength), _filled(flux)
        sigma = np.full_like(y, np.nan) if error is None else _filled(error)
        if x.ndim != 1 or not x.shape == y.shape == sigma.shape:
            raise InputError("wavelength, flux and error must be one-dimensional and equally long")

        placed = np.flatnonzero(np.isfinite(x) & (x > 0))
        placed = placed[np.argsort(x[placed], kind="stable")]
        x, y, sigma = x[placed], y[placed], sigma[placed]
        has_error = (sigma > 0) & (sigma < np.inf) & ~is_filler(sigma)
        usable = np.isfinite(y) & ~is_filler(y) & (y != 0) & (sigma != np.inf)
        if 2 * np.count_nonzero(usable & has_error) > np.count_nonzero(usable):
            usable &= has_error
        if len(np.unique(x[usable])) < FEWEST_PIXELS:
            raise NoUsableFlux("no usable flux")
        x = to_microns(x, wavelength_unit or _unit_of(wavelength))
        sigma = np.where(has_error, sigma, np.nan)
        sigma = in_flux_unit(sigma, _unit_of(error), y, own_unit, x)
        unit = flux_unit or own_unit
        scale = x ** wavelength_power(unit)
        return cls(x, np.where(usable, y, np.nan) * scale, sigma * scale, {}, unit, bool(flux_unit))

    @classmethod
    def from_specutils(cls, spectrum: Any, flux_unit: str | None = None) -> "Spectrum":
        from astropy.nddata import StdDevUncertainty

        error = spectrum.uncertainty
        if error is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                error = error.represent_as(StdDevUncertainty).quantity
        flux = spectrum.flux
        if spectrum.mask is not None:
            flux = np.where(spectrum.mask, np.nan, flux.value) * flux.unit
        return cls.from_arrays(spectrum.wavelength, flux, error, flux_unit=flux_unit)

    @property
    def unit_doubt(self) -> int:
        """The power of λ that the flux is off by if its unit was mistaken, or 0 if it is believed.

        Archives do label F_λ as janskys, but a pipeline that writes F_λ means it.
        """
        if self.is_unit_stated:
            return 0
        return wavelength_power(self.flux_unit) or 2 * (not PER_WAVELENGTH.search(self.flux_unit))

    def with_errors(self) -> "Spectrum":
        """Fill unknown errors from the scatter between pixels."""
        good = np.isfinite(self.flux)
        if np.isfinite(self.error[good]).all():
            return self
        error = np.interp(self.wavelength, self.wavelength[good], _scatter(self.flux[good]))
        return replace(self, error=error)


def _unit_of(values: Any) -> str:
    return str(getattr(values, "unit", None) or "")


def _filled(values: Any) -> np.ndarray:
    """NumPy's and astropy's masked arrays both have a `mask`; a pandas series has a method."""
    numbers = np.asarray(getattr(values, "unmasked", values), dtype=float)
    mask = getattr(values, "mask", None)
    return np.where(mask, np.nan, numbers) if isinstance(mask, np.ndarray) else numbers


def _scatter(flux: np.ndarray) -> np.ndarray:
    """Local noise by the DER_SNR estimator of Stoehr et al. (2008), which ignores slopes."""
    from scipy.ndimage import median_filter

    curvature = np.abs(2 * flux[2:-2] - flux[:-4] - flux[4:])
    noise = (
        SIGMA_PER_MAD
        / np.sqrt(6)
        * median_filter(curvature, max(len(flux) // 10, 5), mode="mirror")
    )
    return np.maximum(np.pad(noise, 2, mode="edge"), 1e-4 * np.median(np.abs(flux)))
