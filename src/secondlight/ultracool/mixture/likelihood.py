"""How well each cloud explains a spectrum and its brightness."""

from dataclasses import dataclass

import numpy as np

from secondlight.ultracool.mixture.clouds import Clouds
from secondlight.ultracool.mixture.hypotheses import (
    DELTA_J,
    DELTA_J_SCATTER,
    NORMAL,
    PAIRS,
    PRIMARY,
    SECONDARY,
)
from secondlight.ultracool.mixture.instrument import BLURS
from secondlight.ultracool.mixture.observed import Observed, noise_variance

# Degrees of freedom of the clouds and of M_J, set on unseen library singles and their blends.
TAIL, MAGNITUDE_TAIL = 6, 4
# On that scale, the likelihood that a parallax or magnitude is simply wrong: 3% over 6 mag. It
# keeps an excess that no pair could give from counting for one.
WRONG_MAGNITUDE = 0.013
BLUR_EVIDENCE = 4.0  # log-likelihood by which a blur must win
NOISE_STEP = 0.2  # in its log; spectra within a step share their weights
CHUNK = 32
WITH_J, WITH_DELTA_J, COMPANIONS = 0, 1, slice(2, None)  # of `Clouds.probes`


@dataclass(frozen=True)
class Fit:
    """By spectrum and hypothesis, for the offset d = x − c and each probe V.

    `distance` is dᵀ Σ⁻¹ d, `along` is dᵀ Σ⁻¹ V and `reach` is Vᵀ Σ⁻¹ V, where Σ includes the noise.
    """

    clouds: Clouds
    axes: np.ndarray
    distance: np.ndarray
    log_volume: np.ndarray
    along: np.ndarray
    reach: np.ndarray

    @classmethod
    def of(cls, observed: Observed, clouds: Clouds, with_companions: bool = False) -> "Fit":
        probes = clouds.probes if with_companions else clouds.probes[..., : COMPANIONS.start]
        size = (len(observed.noise), len(probes))
        distance, log_volume = np.empty((2, *size), np.float32)
        along, reach = np.empty((2, *size, probes.shape[2]), np.float32)
        squared = probes**2
        steps = np.round(np.log(observed.noise) / NOISE_STEP)
        for step in np.unique(steps):
            rows = np.flatnonzero(steps == step)
            noise = noise_variance(np.exp(NOISE_STEP * step))
            weight = 1 / (clouds.variances + noise)[..., None]
            gain = probes * weight
            log_volume[rows] = -np.log(weight).sum((1, 2))
            reach[rows] = (weight.mT @ squared)[:, 0]
            for part in np.array_split(rows, -(-len(rows) // CHUNK)):
                offset = clouds.rotated(observed.shape[part])
                offset -= clouds.rotated_centres
                by_cloud = offset.transpose(1, 0, 2)
                along[part] = (by_cloud @ gain).transpose(1, 0, 2)
                distance[part] = (by_cloud**2 @ weight)[..., 0].T
                for row, own in zip(part, offset, strict=True):
                    if (hidden := observed.hidden[row]) is not None:
                        hidden = clouds.rotated(hidden * np.sqrt(noise)).transpose(1, 0, 2)
                        unseen, growth = _woodbury(hidden, weight, own[..., None], gain)
                        distance[row] -= np.einsum("rh,rh->h", unseen[..., 0], unseen[..., 0])
                        along[row] -= np.einsum("rh,rhp->hp", unseen[..., 0], unseen[..., 1:])
                        reach[row] -= np.einsum("rhp,rhp->hp", unseen[..., 1:], unseen[..., 1:])
                        log_volume[row] += growth
        return cls(clouds, observed.measured_axes[:, None], distance, log_volume, along, reach)

    @property
    def log_likelihood(self) -> np.ndarray:
        return _student(self.distance, self.log_volume, TAIL, self.axes)

    @property
    def misfit(self) -> np.ndarray:
        """The squared distance per axis from the nearest cloud."""
        return (self.distance / self.axes).min(axis=1)

    @property
    def absolute_j(self) -> np.ndarray:
        """What each hypothesis expects of a star with this spectrum: its mean + Vᵀ Σ⁻¹ d."""
        return self.clouds.mean_j + self.along[..., WITH_J]

    @property
    def delta_j(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance for each pair.

        Given the spectrum, the mean moves by Vᵀ Σ⁻¹ d and the variance falls by Vᵀ Σ⁻¹ V. So far
        as that leaves it open, the mean follows the M_J fitted to real singles.
        """
        variance = (DELTA_J_SCATTER**2 - self.reach[:, PAIRS, WITH_DELTA_J]).clip(0)
        fitted = self.clouds.mean_j[SECONDARY] - self.clouds.mean_j[PRIMARY]
        shift = (fitted - DELTA_J) * variance / DELTA_J_SCATTER**2
        return DELTA_J + self.along[:, PAIRS, WITH_DELTA_J] + shift, variance

    def brightness(
        self, measured: np.ndarray, error: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The log-likelihood of a measured M_J for each spectrum, or for `rows`; 0 without one."""
        term = np.zeros((len(measured), self.distance.shape[1]), np.float32)
        known = np.flatnonzero(np.isfinite(measured + error))
        own = known if rows is None else rows[known]
        variance = (self.clouds.variance_j - self.reach[own, :, WITH_J]).clip(0.01)
        variance += error[known, None] ** 2
        offset = measured[known, None] - self.clouds.mean_j - self.along[own, :, WITH_J]
        usual = _student(offset**2 / variance, np.log(variance), MAGNITUDE_TAIL, 1)
        term[known] = np.log(np.exp(usual) + WRONG_MAGNITUDE)
        return term

    def with_companions(self, rows: np.ndarray, nodes: np.ndarray, share: np.ndarray) -> np.ndarray:
        """The log-likelihood once a star of type `nodes` gives a `share` s of each row's light.

        The offset becomes (1 − s) d + s V, where V leads from the cloud to that star.
        """
        probe, s = COMPANIONS.start + nodes, share[:, None].astype(np.float32)
        distance = (1 - s) ** 2 * self.distance[rows] + s**2 * self.reach[rows, :, probe]
        distance += 2 * s * (1 - s) * self.along[rows, :, probe]
        return _student(distance.clip(0), self.log_volume[rows], TAIL, self.axes[rows])


def preferred_blur(observed: Observed, clouds: Clouds) -> np.ndarray:
    """The blur under which a normal single fits each spectrum best."""
    count, axes = clouds.variances[NORMAL].shape
    rotation = clouds.rotation[:, : count * axes]
    rotated = (observed.shape @ rotation).reshape(-1, count, axes)
    variances = clouds.variances[NORMAL] + noise_variance(observed.noise)[:, None, None]
    log_volume = np.log(variances).sum(axis=2)
    best = []
    for centres in clouds.blurred_centres:
        centres = np.einsum("hk,khl->hl", centres, rotation.reshape(axes, count, axes))
        distance = ((rotated - centres.astype(np.float32)) ** 2 / variances).sum(axis=2)
        best.append(_student(distance, log_volume, TAIL, axes).max(axis=1))
    best[0] += BLUR_EVIDENCE
    return np.array(BLURS)[np.argmax(best, axis=0)]


def _woodbury(
    hidden: np.ndarray, weight: np.ndarray, offset: np.ndarray, gain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Z and ln|M|, where (D + UᵀU)⁻¹ = D⁻¹ − D⁻¹ Uᵀ M⁻¹ U D⁻¹ and M = 1 + U D⁻¹ Uᵀ = L Lᵀ.

    Z = L⁻¹ U D⁻¹ [d, V], so that each product loses Zᵀ Z. M is small and the clouds are many, so
    it is eliminated a row at a time for all of them at once.
    """
    rank = hidden.shape[1]
    weighted = hidden * weight.mT
    system = np.concatenate([weighted @ hidden.mT, weighted @ offset, hidden @ gain], axis=2)
    system = np.ascontiguousarray(system.transpose(1, 0, 2))
    growth = np.zeros(len(hidden), np.float32)
    for k, row in enumerate(system):
        pivot = np.maximum(row[:, k] + 1, 1)
        growth += np.log(pivot)
        row /= np.sqrt(pivot)[:, None]
        system[k + 1 :] -= row[:, k + 1 : rank].T[..., None] * row
    return system[..., rank:], growth


def _student(
    distance: np.ndarray, log_volume: np.ndarray, tail: int, axes: np.ndarray | int
) -> np.ndarray:
    """ln L = −½ ln|Σ| − (ν + k)/2 ln(1 + dᵀ Σ⁻¹ d / ν), for k axes, without its constant."""
    return -0.5 * log_volume - (tail + axes) / 2 * np.log1p(distance / tail)
