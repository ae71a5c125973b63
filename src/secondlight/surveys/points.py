"""Photometric points from any route, and each survey's rules for them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from secondlight.surveys.known import PASSBANDS

MAG_TO_FRACTION = 0.4 * np.log(10)
FLAGGED, SATURATED, UNKNOWN = "flagged by the survey", "saturated", "unknown bands"
NEIGHBOURHOOD = 1.8  # the ratio of wavelengths within which one band vouches for another


@dataclass(frozen=True)
class Points:
    """Magnitudes in each band's own system, with errors in mag. `row` is in the table of origin."""

    row: np.ndarray
    band: np.ndarray
    mag: np.ndarray
    error: np.ndarray
    is_limit: np.ndarray
    # Why a point is not to be used; empty if it is.
    left_out: np.ndarray

    @classmethod
    def of(
        cls,
        band: np.ndarray | str,
        mag: np.ndarray,
        error: np.ndarray,
        is_limit: np.ndarray | bool = False,
        left_out: np.ndarray | str = "",
    ) -> "Points":
        """A point for each row that has a magnitude. Catalogues write 0 or 99 for one they lack."""
        shape = mag.shape
        points = cls(
            np.arange(len(mag)),
            np.broadcast_to(np.asarray(band, object), shape),
            mag,
            np.where(error > 0, error, np.nan),
            np.broadcast_to(is_limit, shape),
            np.broadcast_to(np.asarray(left_out, object), shape),
        )
        return points[(mag > -5) & (mag < 40) & (mag != 0)]

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, points: np.ndarray | slice) -> "Points":
        return Points(*(getattr(self, field.name)[points] for field in fields(self)))

    def as_measured(self) -> "Points":
        """From a catalogue's magnitudes to true ones, without those that are saturated."""
        mag, left_out = self.mag.copy(), self.left_out.copy()
        for name in PASSBANDS.keys() & set(self.band):
            band, own = PASSBANDS[name][2], self.band == name
            left_out[own & (mag < band.saturates) & ~self.is_limit & (left_out == "")] = SATURATED
            if band.correction:
                mag[own] = band.correction(mag[own])
        return replace(self, mag=mag, left_out=left_out)


def limits_without_errors(bands: np.ndarray, is_blank: np.ndarray) -> np.ndarray:
    """Which points are upper limits, in surveys that mark those by leaving the error out."""
    marking = [name for name, (survey, _, _) in PASSBANDS.items() if survey.blank_error_is_limit]
    return is_blank & np.isin(bands, marking)


def saturated_by_neighbours(
    bands: Sequence[str], wavelength: np.ndarray, flux: np.ndarray, zero_point: np.ndarray
) -> np.ndarray:
    """A saturated star can be measured far too faint, and so pass its band's limit. The nearest
    detections of other surveys, one on each side, show how bright the star is there."""
    survey = np.array([band.partition("/")[0] for band in bands])
    saturates = np.array([PASSBANDS[b][2].saturates if b in PASSBANDS else -np.inf for b in bands])
    limit = zero_point * 10 ** (-0.4 * saturates)
    step = np.log(wavelength / wavelength[:, None])
    near = (survey != survey[:, None]) & (np.abs(step) < np.log(NEIGHBOURHOOD)) & (flux > 0)
    is_saturated = np.ones(len(bands), bool)
    for side in (near & (step < 0), near & (step >= 0)):
        nearest = np.where(side, np.abs(step), np.inf).argmin(axis=1)
        is_saturated &= side.any(axis=1) & (flux[nearest] > limit)
    return is_saturated
