"""Every single, peculiar single and pair as a heavy-tailed cloud, as one instrument sees it."""

from dataclasses import dataclass, replace

import numpy as np

from secondlight.core.arrays import row_medians
from secondlight.ultracool.magnitudes import MagnitudeRelation, absolute_j, primary_share
from secondlight.ultracool.mixture.instrument import BLURS, Instrument
from secondlight.ultracool.mixture.variation import Variation, outer
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.templates import NODES

PRIMARY, SECONDARY = np.triu_indices(len(NODES))
NORMAL, PECULIAR, PAIRS = (
    slice(len(NODES)),
    slice(len(NODES), 2 * len(NODES)),
    slice(2 * len(NODES), None),
)
DELTA_J = absolute_j(NODES[SECONDARY]) - absolute_j(NODES[PRIMARY])
SHARE = primary_share(np.zeros(1), DELTA_J)
DELTA_J_SCATTER = 0.4

TAIL = 6  # degrees of freedom of the clouds
MAGNITUDE_TAIL = 4
NOISE_INFLATION = 3  # stated errors leave out correlations and calibration
WEAKEST_AXIS = 0.1  # axes that the instrument passes more weakly than this are dropped
BLUR_EVIDENCE = 4.0  # log-likelihood by which a blur must win
# Young M dwarfs are too bright, and peculiar L and T dwarfs scatter both ways.
PECULIAR_EXCESS, PECULIAR_SCATTER = np.interp(NODES, [18, 22], [0.5, 0.0]), 0.5
SPOILT_BIN = 10  # times the usual noise
CHUNK = 32


@dataclass(frozen=True)
class Observed:
    """Spectra reduced to their shapes along an instrument's axes, each with one noise level."""

    shape: np.ndarray
    noise: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Observed":
        return Observed(self.shape[rows], self.noise[rows])

    def no_better_than(self, noise: float) -> "Observed":
        return Observed(self.shape, np.hypot(self.noise, noise))

    def degraded(self, noise: float, rng: np.random.Generator) -> "Observed":
        added = np.sqrt(np.maximum(noise**2 - self.noise**2, 0))[:, None]
        shape = self.shape + added * rng.standard_normal(self.shape.shape)
        return Observed(shape.astype(np.float32), np.maximum(self.noise, noise))


@dataclass(frozen=True)
class Fit:
    """By spectrum and hypothesis. `misfit` is the squared distance per axis."""

    log_likelihood: np.ndarray
    misfit: np.ndarray
    absolute_j: np.ndarray
    absolute_j_variance: np.ndarray
    delta_j: np.ndarray
    delta_j_variance: np.ndarray

    def magnitude_log_likelihood(self, measured: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Zero for the spectra that have no measured magnitude."""
        term, known = np.zeros_like(self.absolute_j), np.isfinite(measured + error)
        variance = self.absolute_j_variance[known] + error[known, None] ** 2
        distance = (measured[known, None] - self.absolute_j[known]) ** 2 / variance
        term[known] = _student(distance, np.log(variance), MAGNITUDE_TAIL, 1)
        return term


class Hypotheses:
    def __init__(self, variation: Variation, relation: MagnitudeRelation, instrument: Instrument):
        self.instrument = instrument
        self.noise_shape = variation.noise_shape
        whiten = instrument.seen / variation.noise_shape
        basis = instrument.observe(variation.basis.astype(float))
        self.singles, self.basis = instrument.observe(variation.means), basis
        self.scatter = variation.normal
        axes, strength, _ = np.linalg.svd((basis * whiten).T, full_matrices=False)
        project = axes[:, strength > WEAKEST_AXIS] * whiten[:, None]

        # Turn the axes so that the first measures brightness, which each spectrum is divided by.
        typical = (instrument.observe(variation.means) @ project).mean(axis=0)
        turn = np.linalg.qr(typical[:, None], mode="complete")[0]
        self.project = project @ turn * np.sign(typical @ turn[:, 0])

        def seen_means(blur: float) -> np.ndarray:
            blurred = replace(instrument, blur=blur).observe(variation.means)
            return _for_all_hypotheses(blurred @ self.project)

        means = seen_means(instrument.blur)
        self.centres = _shapes(means)
        self.blurred_centres = np.array([_shapes(seen_means(blur))[NORMAL] for blur in BLURS])
        # How a small change of the spectrum changes its shape.
        identity = np.broadcast_to(
            np.eye(means.shape[1] - 1), (len(means), *2 * [means.shape[1] - 1])
        )
        to_shape = (
            np.concatenate([-self.centres[:, :, None], identity], axis=2) / means[:, :1, None]
        )

        passed = (basis @ self.project).T
        normal, peculiar = (passed @ c @ passed.T for c in (variation.normal, variation.peculiar))
        ratio = np.zeros_like(means)  # the change when the pair's ΔJ moves by its scatter
        ratio[PAIRS] = means[PRIMARY] - means[SECONDARY]
        ratio[PAIRS] *= (0.4 * np.log(10) * DELTA_J_SCATTER * SHARE * (1 - SHARE))[:, None]
        unsure_blur = (seen_means(1.25 * instrument.blur) - seen_means(0.8 * instrument.blur)) / 2
        covariance = np.concatenate([normal, peculiar, _paired(normal)])
        covariance += outer(ratio) + outer(unsure_blur)
        variances, rotation = np.linalg.eigh(to_shape @ covariance @ to_shape.mT)

        self.variances = variances.clip(0).astype(np.float32)
        self.rotation = np.hstack(list(rotation)).astype(np.float32)
        self.rotated_centres = np.einsum("hk,hkl->hl", self.centres, rotation).astype(np.float32)
        self.mean_j, self.variance_j, with_j = _magnitudes(variation, relation)
        # The covariance of each shape with M_J and with ΔJ, along that cloud's own axes.
        links = np.stack([with_j @ passed.T, DELTA_J_SCATTER * ratio], axis=-1)
        self.links = (rotation.mT @ to_shape @ links).astype(np.float32)

    def observe(self, sample: Sample) -> Observed:
        seen, noise = self.instrument.seen, sample.error / self.noise_shape
        spoilt = noise > SPOILT_BIN * row_medians(noise[:, seen])[:, None]
        level = np.mean(noise, axis=1, where=seen & ~spoilt & np.isfinite(noise))
        projected = self._bridged(np.where(spoilt, np.nan, sample.flux), level) @ self.project
        return Observed(_shapes(projected).astype(np.float32), level / np.abs(projected[:, 0]))

    def _bridged(self, flux: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Gaps get what the nearest type's cloud expects there, which is no sign of a companion.

        With the cloud's mean m, basis B and covariance C, and weights W on the known bins, that
        is m + Bᵀ (1 + C B W Bᵀ)⁻¹ C B W (flux − m), at the scale that fits m to the flux.
        """
        known, filled = np.isfinite(flux) & self.instrument.seen, np.nan_to_num(flux)
        for row in np.flatnonzero((known != self.instrument.seen).any(axis=1)):
            weight = known[row] / self.noise_shape**2
            along, power = self.singles @ (weight * filled[row]), self.singles**2 @ weight
            node = np.argmax(along**2 / power)
            scale = along[node] / power[node]
            pull = self.scatter[node] @ (self.basis * weight) * scale**2
            pull /= NOISE_INFLATION * level[row] ** 2 + 1e-7
            offset = np.linalg.solve(
                np.eye(len(pull)) + pull @ self.basis.T,
                pull @ (filled[row] - scale * self.singles[node]),
            )
            expected = scale * self.singles[node] + offset @ self.basis
            filled[row] = np.where(known[row], filled[row], expected)
        return filled

    def fit(self, observed: Observed) -> Fit:
        count, axes = self.variances.shape
        distance, log_volume = np.empty((2, len(observed.noise), count), np.float32)
        shift, explained = np.empty((2, len(observed.noise), count, 2), np.float32)
        # Noise is rounded to 20%, so that spectra share their weights.
        steps = np.round(np.log(observed.noise) / 0.2)
        for step in np.unique(steps):
            rows = np.flatnonzero(steps == step)
            variances = self._with_noise(np.exp(0.2 * step))
            gain, weight = self.links / variances[..., None], 1 / variances[..., None]
            log_volume[rows], explained[rows] = np.log(variances).sum(1), (gain * self.links).sum(1)
            for part in np.array_split(rows, -(-len(rows) // CHUNK)):
                offset = (observed.shape[part] @ self.rotation).reshape(-1, count, axes)
                offset -= self.rotated_centres
                by_cloud = offset.transpose(1, 0, 2)
                shift[part] = (by_cloud @ gain).transpose(1, 0, 2)
                np.square(offset, out=offset)
                distance[part] = (by_cloud @ weight)[..., 0].T
        return Fit(
            _student(distance, log_volume, TAIL, axes),
            distance / axes,
            self.mean_j + shift[..., 0],
            (self.variance_j - explained[..., 0]).clip(0.01),
            (DELTA_J + shift[:, PAIRS, 1]),
            DELTA_J_SCATTER**2 - explained[:, PAIRS, 1],
        )

    def preferred_blur(self, observed: Observed) -> np.ndarray:
        """The blur under which a normal single fits each spectrum best."""
        count, axes = self.variances[NORMAL].shape
        rotation = self.rotation[:, : count * axes]
        rotated = (observed.shape @ rotation).reshape(-1, count, axes)
        variances = self._with_noise(observed.noise[:, None, None], NORMAL)
        log_volume = np.log(variances).sum(axis=2)
        best = []
        for centres in self.blurred_centres:
            centres = np.einsum("hk,khl->hl", centres, rotation.reshape(axes, count, axes))
            distance = ((rotated - centres.astype(np.float32)) ** 2 / variances).sum(axis=2)
            best.append(_student(distance, log_volume, TAIL, axes).max(axis=1))
        best[0] += BLUR_EVIDENCE
        return np.array(BLURS)[np.argmax(best, axis=0)]

    def _with_noise(self, noise: np.ndarray, which: slice = slice(None)) -> np.ndarray:
        return self.variances[which] + np.float32(NOISE_INFLATION * noise**2 + 1e-7)


def _student(distance: np.ndarray, log_volume: np.ndarray, tail: int, axes: int) -> np.ndarray:
    return -0.5 * log_volume - (tail + axes) / 2 * np.log1p(distance / tail)


def _shapes(projected: np.ndarray) -> np.ndarray:
    return projected[:, 1:] / projected[:, :1]


def _for_all_hypotheses(means: np.ndarray) -> np.ndarray:
    pairs = SHARE[:, None] * means[PRIMARY] + (1 - SHARE[:, None]) * means[SECONDARY]
    return np.concatenate([means, means, pairs])


def _paired(moments: np.ndarray) -> np.ndarray:
    """Second moments of pairs. They do not average down: two stars of one age and composition,
    observed together, stray from their means together."""
    weight = (SHARE**2 / (SHARE**2 + (1 - SHARE) ** 2)).reshape(-1, *[1] * (moments.ndim - 1))
    return weight * moments[PRIMARY] + (1 - weight) * moments[SECONDARY]


def _magnitudes(
    variation: Variation, relation: MagnitudeRelation
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each hypothesis: the mean and variance of M_J, and its covariance with the spectrum."""
    mean = relation.zero + (relation.weights * variation.means).sum(axis=1)
    slopes = relation.weights @ variation.basis.T
    # Along the sequence of types, M_J follows that sequence and not the fitted slopes.
    along = variation.along_type / np.linalg.norm(variation.along_type, axis=1, keepdims=True)
    precise = np.linalg.solve(variation.normal, along[..., None])[..., 0]
    step = np.gradient(variation.means @ np.linalg.pinv(variation.basis), axis=0)
    lacking = np.gradient(mean) - (slopes * step).sum(axis=1)
    slopes = slopes + precise * (lacking / (precise * step).sum(axis=1))[:, None]
    link = np.einsum("tkl,tl->tk", variation.normal, slopes)
    variance = relation.scatter**2 + (link * slopes).sum(axis=1)
    pairs = -2.5 * np.log10(10 ** (-0.4 * mean[PRIMARY]) + 10 ** (-0.4 * mean[SECONDARY]))
    return (
        np.concatenate([mean, mean - PECULIAR_EXCESS, pairs]).astype(np.float32),
        np.concatenate([variance, variance + PECULIAR_SCATTER**2, _paired(variance)]).astype(
            np.float32
        ),
        np.concatenate([link, link, _paired(link)]),
    )
