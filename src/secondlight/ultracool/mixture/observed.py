"""Spectra as shapes along an instrument's axes, with what their own gaps hide."""

from dataclasses import dataclass, fields, replace

import numpy as np

from secondlight.core.arrays import row_medians
from secondlight.ultracool.mixture.clouds import Clouds, shapes
from secondlight.ultracool.sample import Sample

# These were checked on library singles, with and without random gaps.
NOISE_INFLATION = 1.5  # of the variance: stated errors leave out correlations and calibration
SPOILT_BIN = 5  # times the usual noise
# The share of a direction's weight that gaps must take to matter, and to leave it unmeasured.
WEAKENED, LOST = 0.4, 0.9


@dataclass(frozen=True)
class Observed:
    """The noise in a shape has covariance σ² (1 + UᵀU), where U is `hidden`, or None if no gap."""

    shape: np.ndarray
    level: np.ndarray
    noise: np.ndarray
    hidden: np.ndarray
    measured_axes: np.ndarray

    @classmethod
    def of(cls, sample: Sample, clouds: Clouds) -> "Observed":
        seen, noise = clouds.instrument.seen, sample.error / clouds.variation.noise_shape
        known = seen & np.isfinite(sample.flux)
        known &= noise <= SPOILT_BIN * row_medians(noise[:, seen])[:, None]
        typical = np.mean(noise, axis=1, where=known)
        flux = np.nan_to_num(sample.flux)
        gapped = np.flatnonzero((known != seen).any(axis=1))
        for row in gapped:
            flux[row] = _bridged(flux[row], known[row], typical[row], clouds)
        projected = flux @ clouds.project
        shape, level = shapes(projected).astype(np.float32), projected[:, 0]
        hidden = np.full(len(flux), None)
        measured = np.full(len(flux), shape.shape[1], np.float32)
        for row in gapped:
            hidden[row], lost = _hidden(clouds.axes[seen & ~known[row]], shape[row])
            measured[row] -= lost
        return cls(shape, level, typical / np.abs(level), hidden, measured.clip(1))

    def __getitem__(self, rows: np.ndarray) -> "Observed":
        return Observed(*(getattr(self, field.name)[rows] for field in fields(self)))

    def no_better_than(self, noise: np.ndarray) -> "Observed":
        return replace(self, noise=np.hypot(self.noise, noise))

    def degraded(self, noise: float, rng: np.random.Generator) -> "Observed":
        added = np.sqrt(np.maximum(noise**2 - self.noise**2, 0))[:, None]
        shape = self.shape + added * rng.standard_normal(self.shape.shape)
        return replace(self, shape=shape.astype("f4"), noise=np.maximum(self.noise, noise))


def noise_variance(noise: np.ndarray) -> np.ndarray:
    return np.asarray(NOISE_INFLATION * noise**2 + 1e-7, np.float32)


def _bridged(flux: np.ndarray, known: np.ndarray, noise: float, clouds: Clouds) -> np.ndarray:
    """Gaps get what the nearest type's cloud expects there, which is no sign of a companion.

    With the cloud's mean m, basis B and covariance C, and weights W on the known bins, that is
    m + Bᵀ (1 + C B W Bᵀ)⁻¹ C B W (flux − m), at the scale that fits m to the flux.
    """
    weight = known / clouds.variation.noise_shape**2
    along, power = clouds.singles @ (weight * flux), clouds.singles**2 @ weight
    node = np.argmax(along**2 / power)
    scale = along[node] / power[node]
    mean, weighted = scale * clouds.singles[node], clouds.basis * weight
    scatter = clouds.variation.covariances[0, node] * scale**2 / noise_variance(np.array(noise))
    offset = np.linalg.solve(
        np.eye(len(scatter)) + scatter @ (weighted @ clouds.basis.T),
        scatter @ (weighted @ (flux - mean)),
    )
    return np.where(known, flux, mean + offset @ clouds.basis)


def _hidden(missing: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray | None, int]:
    """From the axes' rows at the missing bins: U, and how many axes are lost.

    A direction with a share λ of its weight in those bins has its noise raised by 1 / (1 − λ).
    """
    if np.sum(missing**2) < WEAKENED:
        return None, 0
    _, strength, directions = np.linalg.svd(missing, full_matrices=False)
    share = strength[strength**2 > WEAKENED] ** 2
    noise = directions[: len(share)] * np.sqrt(share / (1.0001 - share))[:, None]
    hidden = (noise[:, 1:] - noise[:, :1] * shape).astype(np.float32)
    return hidden if len(share) else None, int(np.sum(share > LOST))
