"""What the engine is given: fluxes with their covariance, and what is known of the surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

UNKNOWN_DISTANCE_ERROR = 0.05  # of a distance that is given without one


@dataclass(frozen=True, eq=False)
class Response:
    """How an instrument turns a model's F_λ on the grid into its points: `flux @ matrix`.

    `calibration` is the fractional covariance of the errors that its catalogues leave out.
    `is_band` marks the points that can be wrong on their own, as a spectrum's bins cannot.
    """

    names: tuple[str, ...]
    wavelength: np.ndarray
    matrix: np.ndarray
    calibration: np.ndarray
    is_band: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, other: "Response") -> "Response":
        return Response(
            self.names + other.names,
            np.append(self.wavelength, other.wavelength),
            np.hstack([self.matrix, other.matrix]),
            _block_diagonal(self.calibration, other.calibration),
            np.append(self.is_band, other.is_band),
        )


@dataclass(frozen=True)
class Observation:
    """A row for each object, and a column for each point of one response; NaN where unobserved.

    `level` is the flux without its noise, as far as that can be guessed, and is never 0.
    `limit` is NaN except at upper limits, where `flux` and its error only stand in for one.
    """

    flux: np.ndarray
    covariance: np.ndarray
    level: np.ndarray
    limit: np.ndarray

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: np.ndarray | slice) -> "Observation":
        return Observation(*(values[rows] for values in vars(self).values()))

    def __add__(self, other: "Observation") -> "Observation":
        """The same objects, through the sum of the two responses."""
        return Observation(
            np.hstack([self.flux, other.flux]),
            _block_diagonal(self.covariance, other.covariance),
            np.hstack([self.level, other.level]),
            np.hstack([self.limit, other.limit]),
        )

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(np.diagonal(self.covariance, 0, 1, 2))

    def scaled(self, factor: np.ndarray) -> "Observation":
        covariance = self.covariance * factor[..., :, None] * factor[..., None, :]
        return Observation(self.flux * factor, covariance, self.level * factor, self.limit * factor)


@dataclass(frozen=True)
class Surroundings:
    """For each object: distance in pc, A(V), and their errors; NaN where unknown.

    The age in Gyr gives a brown dwarf its mass, and the period in days an orbit its size.
    """

    distance: np.ndarray
    distance_error: np.ndarray
    av: np.ndarray
    av_error: np.ndarray
    age: np.ndarray
    period: np.ndarray

    @classmethod
    def unknown(cls, count: int) -> "Surroundings":
        return cls(*np.full((len(fields(cls)), count), np.nan))

    @classmethod
    def of(cls, objects: Sequence[object]) -> "Surroundings":
        return cls(*(np.array([getattr(x, f.name) for x in objects], float) for f in fields(cls)))

    def __getitem__(self, rows: np.ndarray | slice) -> "Surroundings":
        return Surroundings(*(values[rows] for values in vars(self).values()))

    def completed_by(self, other: "Surroundings") -> "Surroundings":
        """A value comes with its own error, from whichever has the value."""
        filled = {}
        for name, values in vars(self).items():
            lacking = np.isnan(getattr(self, name.removesuffix("_error")))
            filled[name] = np.where(lacking, getattr(other, name), values)
        return Surroundings(**filled)

    @property
    def fractional_distance_error(self) -> np.ndarray:
        return np.nan_to_num(self.distance_error / self.distance, nan=UNKNOWN_DISTANCE_ERROR)


def correlated(wavelength: np.ndarray, length: float, *sizes: tuple[float, float]) -> np.ndarray:
    """The covariance s(λ) s(λ′) exp(−(ln λ/λ′)² / 2 length²) of a smooth fractional error.

    Its size s runs in straight lines through pairs of wavelength in µm and size.
    """
    size = np.interp(wavelength, *np.transpose(sizes))
    distance = np.subtract.outer(np.log(wavelength), np.log(wavelength)) / length
    return np.outer(size, size) * np.exp(-0.5 * distance.clip(-30, 30) ** 2)


def _block_diagonal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    size = first.shape[-1]
    both = np.zeros((*first.shape[:-2], *2 * [size + second.shape[-1]]))
    both[..., :size, :size], both[..., size:, size:] = first, second
    return both
