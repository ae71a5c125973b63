"""How high real singles score, through one instrument, under models that never saw them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from secondlight.core.arrays import nearness
from secondlight.ultracool.library import Library
from secondlight.ultracool.magnitudes import NEARBY, MagnitudeRelation
from secondlight.ultracool.mixture.clouds import Clouds
from secondlight.ultracool.mixture.hypotheses import NORMAL
from secondlight.ultracool.mixture.likelihood import Fit
from secondlight.ultracool.mixture.observed import Observed
from secondlight.ultracool.mixture.priors import score
from secondlight.ultracool.sample import gaps_filled
from secondlight.ultracool.templates import NODES, nearest_node

# An object is compared with singles at the nearest of these: noise in its shape, and error in M_J.
NOISE_LEVELS = 1.5e-4 * 2.0 ** np.arange(9)
MAGNITUDE_ERRORS = np.array([0.05, 0.15, 0.4])
NO_PARALLAX = -1
NEIGHBOURS = 60  # the fewest stars that a type's false-alarm rate rests on
MAGNITUDE_DRAWS = 5
FEWEST_NEARBY = 60  # with fewer, 5% of them is too few stars to fit an offset to


class UnseenSingles:
    """Scores are computed for each noise level on first use, unless they are passed in.

    `clouds` gives the clouds that were made without a fold. With a parallax, a single's M_J is
    drawn from how nearby singles scatter, so the rate is theirs.
    """

    def __init__(
        self,
        singles: Library,
        fold: np.ndarray,
        clouds: Callable[[int], Clouds],
        relation: MagnitudeRelation,
        known_scores: np.ndarray | tuple[()] = (),
    ) -> None:
        self.singles, self.fold, self.clouds, self.relation = singles, fold, clouds, relation
        self._scores = {(level, NO_PARALLAX): scores for level, scores in enumerate(known_scores)}
        self._tails: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def false_alarm(
        self, scores: np.ndarray, types: np.ndarray, noise: np.ndarray, magnitude_error: np.ndarray
    ) -> np.ndarray:
        """The share of singles of like noise, and type or parallax quality, that score as high."""
        level = _nearest(noise, NOISE_LEVELS)
        has_parallax = np.isfinite(magnitude_error)
        quality = np.where(has_parallax, _nearest(magnitude_error, MAGNITUDE_ERRORS), NO_PARALLAX)
        scores = scores - has_parallax * self.relation.score_offset
        share = np.empty(len(scores))
        for key in set(zip(level.tolist(), quality.tolist(), strict=True)):
            rows = (level == key[0]) & (quality == key[1])
            falling, above = self._tail(*key)
            rank = np.searchsorted(-falling, -scores[rows], side="right")
            share[rows] = above[nearest_node(types[rows]), rank]
        return share

    def scores(self, level: int, quality: int = NO_PARALLAX) -> np.ndarray:
        """A row for each draw of the magnitudes, and a column for each star."""
        if (level, quality) not in self._scores:
            rng = np.random.default_rng([level, quality + 1])
            scores = np.empty((1 if quality == NO_PARALLAX else MAGNITUDE_DRAWS, len(self.singles)))
            for rows, clouds, observed in self._folds:
                fit = Fit.of(observed.degraded(NOISE_LEVELS[level], rng), clouds)
                for draw, drawn in zip(scores, self._drawn_scores(fit, quality, rng), strict=False):
                    draw[rows] = drawn
            self._scores[level, quality] = scores
        return self._scores[level, quality]

    def fit_score_offset(self) -> np.ndarray:
        """The offset at which 5% of the nearby singles are flagged, with their real parallaxes."""
        known = self.singles.sample.known
        scores, noise = np.empty((2, len(known)))
        for rows, clouds, observed in self._folds:
            fit = Fit.of(observed, clouds)
            brightness = fit.brightness(known["absolute_j"][rows], known["absolute_j_error"][rows])
            scores[rows] = score(fit.log_likelihood, fit.log_likelihood + brightness)
            noise[rows] = observed.noise
        near = np.isfinite(known["absolute_j"]) & (known["distance"] < NEARBY)
        if near.sum() < FEWEST_NEARBY:
            return np.zeros(())
        rest = (self.singles.types[near], noise[near], known["absolute_j_error"][near])
        offsets = np.arange(0, 8, 0.05)
        flagged = [np.mean(self.false_alarm(scores[near] - x, *rest) <= 0.05) for x in offsets]
        miss = np.abs(np.array(flagged) - 0.05)
        return np.median(offsets[miss == miss.min()])

    def _drawn_scores(
        self, fit: Fit, quality: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Each with a fresh draw of the magnitudes."""
        spectrum = fit.log_likelihood
        best = spectrum[:, NORMAL].argmax(axis=1)
        expected = fit.absolute_j[np.arange(len(best)), best]
        error = np.full(len(best), np.nan if quality == NO_PARALLAX else MAGNITUDE_ERRORS[quality])
        while True:
            drawn = rng.integers(self.relation.excess.shape[1], size=len(best))
            measured = expected - self.relation.excess[best, drawn]
            measured += np.sqrt(error**2 - MAGNITUDE_ERRORS[0] ** 2) * rng.normal(size=len(best))
            yield score(spectrum, spectrum + fit.brightness(measured, error))

    def _tail(self, level: int, quality: int) -> tuple[np.ndarray, np.ndarray]:
        """The scores from the highest down, and for each type the share that lies above each.

        With weights u by nearness in type, that is (½ + Σ u over the higher scores) / (½ + Σ u).
        """
        if (level, quality) not in self._tails:
            scores = self.scores(level, quality)
            distance = np.abs(NODES[:, None] - self.singles.types)
            reach = np.sort(distance, axis=1)[:, min(NEIGHBOURS, len(self.singles) - 1)]
            weights = nearness(NODES, self.singles.types, np.maximum(reach / 1.5, 1.5)[:, None])
            if quality != NO_PARALLAX:  # too few are nearby to give each type its own rate
                weights = np.ones_like(weights)
            order = np.argsort(-scores, axis=None)
            weights = weights[:, order % len(self.singles)] / len(scores)
            # The object itself counts as one more single, which keeps the share above zero.
            above = np.cumsum(np.pad(weights, [(0, 0), (1, 0)], constant_values=0.5), axis=1)
            self._tails[level, quality] = scores.ravel()[order], above / above[:, -1:]
        return self._tails[level, quality]

    @cached_property
    def _folds(self) -> list[tuple[np.ndarray, Clouds, Observed]]:
        folds = []
        for k in np.unique(self.fold).tolist():
            rows, clouds = self.fold == k, self.clouds(k)
            sample = self.singles.sample[rows]
            sample = replace(sample, flux=clouds.instrument.observe(gaps_filled(sample.flux)))
            folds.append((rows, clouds, Observed.of(sample, clouds)))
        return folds


def _nearest(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return np.digitize(values, np.sqrt(levels[1:] * levels[:-1]))
