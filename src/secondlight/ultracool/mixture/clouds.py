"""Every hypothesis as a heavy-tailed cloud of shapes, as one instrument sees it.

A spectrum is projected on the instrument's axes, p = f P. The first axis measures brightness, and
the shape is x = p[1:] / p[0]. Under hypothesis h it scatters about a centre c with covariance
Σ = R diag(v) Rᵀ, so that adding white noise only adds to v.
"""

from dataclasses import replace

import numpy as np

from secondlight.core.arrays import outer
from secondlight.ultracool.magnitudes import MagnitudeRelation
from secondlight.ultracool.mixture.hypotheses import (
    DELTA_J_SCATTER,
    NORMAL,
    PAIRS,
    PRIMARY,
    SECONDARY,
    SHARE,
    paired_means,
    paired_moments,
)
from secondlight.ultracool.mixture.instrument import BLURS, Instrument
from secondlight.ultracool.mixture.variation import Variation
from secondlight.ultracool.templates import NODES

WEAKEST_AXIS = 0.1  # axes that the instrument passes more weakly than this are dropped
# By type, how much brighter each odd kind is than a normal star, and its added scatter, in mag.
# Read off the bundled peculiar stars that have parallaxes.
ODD_TYPES = (17.5, 20, 22)
ODD_BRIGHTNESS = {
    "peculiar": ((0.2, 0.0, 0.0), (0.5, 0.35, 0.3)),
    "young": ((1.3, 0.7, 0.35), (0.9, 0.55, 0.35)),
    "subdwarf": ((-0.2, -0.2, -0.2), (0.8, 0.8, 0.8)),
}


class Clouds:
    """`project` is P, `centres` are c, `variances` v, and `rotation` holds each R side by side."""

    def __init__(self, variation: Variation, relation: MagnitudeRelation, instrument: Instrument):
        self.instrument, self.variation = instrument, variation
        self.basis = instrument.observe(variation.basis.astype(float))
        self.singles = instrument.observe(variation.means[0])
        whiten = instrument.seen / variation.noise_shape
        self.axes = _axes(self.basis * whiten, self.singles * whiten)
        self.project = self.axes * whiten[:, None]

        means = self._means(instrument.blur)
        self.levels, self.centres = means[:, 0], shapes(means)
        self.blurred_centres = np.array([shapes(self._means(blur))[NORMAL] for blur in BLURS])
        # The Jacobian of the shape: dx = (dp[1:] − x dp[0]) / p[0].
        count, size = self.centres.shape
        identity = np.broadcast_to(np.eye(size), (count, size, size))
        to_shape = np.concatenate([-self.centres[..., None], identity], axis=2) / means[:, :1, None]

        passed = (self.basis @ self.project).T
        alone = passed @ variation.covariances @ passed.T
        # When ΔJ moves by its scatter σ, a pair's mean moves by 0.4 ln 10 σ s (1 − s) (m₁ − m₂).
        ratio = np.zeros_like(means)
        ratio[PAIRS] = means[PRIMARY] - means[SECONDARY]
        ratio[PAIRS] *= (0.4 * np.log(10) * DELTA_J_SCATTER * SHARE * (1 - SHARE))[:, None]
        unsure_blur = (self._means(1.25 * instrument.blur) - self._means(0.8 * instrument.blur)) / 2
        covariance = np.concatenate([*alone, paired_moments(alone[0])])
        covariance += outer(ratio) + outer(unsure_blur)
        # Σ = J C Jᵀ, for that Jacobian J.
        variances, rotation = np.linalg.eigh(to_shape @ covariance @ to_shape.mT)

        self.variances = variances.clip(0).astype(np.float32)
        self.rotation = np.hstack(list(rotation)).astype(np.float32)
        self.rotated_centres = np.einsum("hk,hkl->hl", self.centres, rotation).astype(np.float32)
        self.mean_j, self.variance_j, with_j = _magnitudes(variation, relation)
        # Along each cloud's own axes: the covariance of the shape with M_J and with ΔJ, and then
        # the way from the cloud's centre to each type of companion.
        links = to_shape @ np.stack([with_j @ passed.T, DELTA_J_SCATTER * ratio], axis=-1)
        ways = self.centres[NORMAL].T - self.centres[..., None]
        self.probes = (rotation.mT @ np.concatenate([links, ways], axis=2)).astype(np.float32)

    def rotated(self, vectors: np.ndarray) -> np.ndarray:
        """By vector, hypothesis and that hypothesis's own axis."""
        return (vectors @ self.rotation).reshape(-1, *self.variances.shape)

    def _means(self, blur: float) -> np.ndarray:
        means = replace(self.instrument, blur=blur).observe(self.variation.means) @ self.project
        return np.concatenate([*means, paired_means(means[0])])


def _axes(basis: np.ndarray, singles: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the basis. The first points at a typical star."""
    axes, strength, _ = np.linalg.svd(basis.T, full_matrices=False)
    axes = axes[:, strength > WEAKEST_AXIS]
    typical = (singles @ axes).mean(axis=0)
    turn = np.linalg.qr(typical[:, None], mode="complete")[0]
    return axes @ turn * np.sign(typical @ turn[:, 0])


def shapes(projected: np.ndarray) -> np.ndarray:
    return projected[:, 1:] / projected[:, :1]


def _magnitudes(
    variation: Variation, relation: MagnitudeRelation
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each hypothesis: the mean and variance of M_J, and its covariance with the spectrum.

    With M_J = mean + a·(departure in the basis) + scatter, that covariance is C a.
    """
    means, normal = variation.means[0], variation.covariances[0]
    mean = relation.zero + (relation.weights * means).sum(axis=1)
    slopes = relation.weights @ variation.basis.T
    # Along the sequence of types, M_J follows that sequence and not the fitted slopes: a gains
    # the multiple of C⁻¹t that makes a·(one type's step) the step in M_J, where t is `along`.
    along = variation.along_type / np.linalg.norm(variation.along_type, axis=1, keepdims=True)
    precise = np.linalg.solve(normal, along[..., None])[..., 0]
    step = np.gradient(means @ np.linalg.pinv(variation.basis), axis=0)
    lacking = np.gradient(mean) - (slopes * step).sum(axis=1)
    slopes = slopes + precise * (lacking / (precise * step).sum(axis=1))[:, None]
    link = np.einsum("tkl,tl->tk", normal, slopes)
    variance = relation.scatter**2 + (link * slopes).sum(axis=1)
    pairs = -2.5 * np.log10(10 ** (-0.4 * mean[PRIMARY]) + 10 ** (-0.4 * mean[SECONDARY]))
    excess, scatter = (
        np.array([np.interp(NODES, ODD_TYPES, values) for values in part])
        for part in zip(*ODD_BRIGHTNESS.values(), strict=True)
    )
    return (
        np.concatenate([mean, *(mean - excess), pairs], dtype="f4"),
        np.concatenate([variance, *(variance + scatter**2), paired_moments(variance)], dtype="f4"),
        np.concatenate([*[link] * len(variation.means), paired_moments(link)]),
    )
