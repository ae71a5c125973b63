"""Photometry as the engine takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from secondlight.sed.grids import WAVELENGTH
from secondlight.sed.source import Source
from secondlight.spectra.bands import Band, band_matrix
from secondlight.surveys.known import PASSBANDS
from secondlight.surveys.points import MAG_TO_FRACTION
from secondlight.twobody.observation import Observation, Response, correlated

UNKNOWN_ERROR = 0.1  # mag, in a band of no known survey
# Fractional errors that catalogues leave out: of a survey's zero point, and by µm of each band.
# Round values, checked on the tuning parts of the samples in `benchmarks/real_stars.py`.
ZERO_POINT_ERROR = 0.008
BAND_ERRORS = {0.23: 0.04, 0.36: 0.025, 0.42: 0.01, 1.0: 0.01, 1.2: 0.02}
# Past this fractional error, a magnitude is little more than a mark for a missing value.
LARGEST_ERROR = 0.8


def band_response(bands: Mapping[str, Band]) -> Response:
    """In Jy, in order of wavelength.

    Its calibration holds each band's own error and each survey's zero point. Synthetic J-PAS bands
    all come from one XP spectrum, so their errors run together.
    """
    names = sorted(bands, key=lambda name: (bands[name].pivot, name))
    wavelength = np.array([bands[name].pivot for name in names])
    survey = np.array([name.partition("/")[0] for name in names])
    own = np.interp(wavelength, list(BAND_ERRORS), list(BAND_ERRORS.values()))
    is_jpas = survey == "OAJ"
    from_xp = correlated(wavelength, 0.05, (0.35, 0.05), (0.42, 0.01)) * np.outer(is_jpas, is_jpas)
    return Response(
        tuple(names),
        wavelength,
        band_matrix([bands[name] for name in names], WAVELENGTH),
        np.diag(own**2) + ZERO_POINT_ERROR**2 * (survey[:, None] == survey) + from_xp,
        np.ones(len(names), bool),
    )


@dataclass(frozen=True)
class Photometry:
    """A row for each object and a column for each band, in Jy; NaN where there is no value."""

    bands: tuple[str, ...]
    flux: np.ndarray
    error: np.ndarray
    is_limit: np.ndarray

    @classmethod
    def of(cls, sources: Sequence[Source], bands: tuple[str, ...]) -> "Photometry":
        """Their points in other bands than these are left out."""
        place = {name: n for n, name in enumerate(bands)}
        at = (
            np.repeat(np.arange(len(sources)), [len(source.bands) for source in sources]),
            np.array([place.get(band, -1) for source in sources for band in source.bands], int),
        )
        values = np.full((3, len(sources), len(bands) + 1), np.nan)
        for table, name in zip(values, ("flux", "error", "is_limit"), strict=True):
            table[at] = np.concatenate([[], *(getattr(source, name) for source in sources)])
        flux, error, is_limit = values[..., :-1]
        return cls(bands, flux, error, is_limit == 1)

    def __getitem__(self, rows: np.ndarray | slice) -> "Photometry":
        return Photometry(self.bands, self.flux[rows], self.error[rows], self.is_limit[rows])

    def only(self, points: np.ndarray) -> "Photometry":
        flux = np.where(points, self.flux, np.nan)
        return Photometry(self.bands, flux, self.error, self.is_limit & points)

    @property
    def is_detection(self) -> np.ndarray:
        return np.isfinite(self.flux) & ~self.is_limit

    def is_noisier_than(self, fraction: float) -> np.ndarray:
        return ~self.is_limit & (self.error > fraction * self.flux)

    def observation(self) -> Observation:
        """The true flux lies between zero and an upper limit; a model at the limit is 2σ off."""
        usual = [
            PASSBANDS[n][2].usual_error if n in PASSBANDS else UNKNOWN_ERROR for n in self.bands
        ]
        flux = np.where(self.is_noisier_than(LARGEST_ERROR), np.nan, self.flux)
        error = np.where(self.error > 0, self.error, MAG_TO_FRACTION * np.array(usual) * flux)
        limit = np.where(self.is_limit, flux, np.nan)
        flux, error = np.where(self.is_limit, [0.4 * flux, 0.3 * flux], [flux, error])
        covariance = np.nan_to_num(error)[:, :, None] ** 2 * np.eye(len(self.bands))
        return Observation(flux, covariance, flux, limit)
