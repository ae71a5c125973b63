"""Spectra that share one set of clouds: their scores, their verdicts and their best models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secondlight.spectra.spectral_types import type_names
from secondlight.ultracool.library import KINDS
from secondlight.ultracool.magnitudes import absolute_j
from secondlight.ultracool.mixture.calibration import UnseenSingles
from secondlight.ultracool.mixture.components import describe_pair, draws
from secondlight.ultracool.mixture.hypotheses import (
    ALONE,
    DELTA_J_SCATTER,
    IS_SECONDARY,
    NORMAL,
    PAIRS,
)
from secondlight.ultracool.mixture.likelihood import WRONG_MAGNITUDE, Fit
from secondlight.ultracool.mixture.observed import Observed
from secondlight.ultracool.mixture.priors import RANKING, named_prior, relative, score
from secondlight.ultracool.mixture.spectra import best_pair, best_single
from secondlight.ultracool.model import Choices, Explanation
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.templates import NODES

EQUAL_PAIR = 0.75  # mag brighter than one of its stars
# At these types. Set on the SpeX library's giants; the few late T dwarfs make coarser clouds.
MISFIT_TYPES, LARGEST_MISFIT = (30, 38), (2.5, 4.0)
NO_MODEL_FITS = "fits no single or pair: a giant, a reddened star or a faulty spectrum"
RULED_OUT_ODDS = 1 / 20
OVERLUMINOUS_ODDS = 10  # by which the brightness must raise the odds of a pair
SAMPLES = 1000


@dataclass(frozen=True)
class Assessment:
    sample: Sample
    types: np.ndarray
    observed: Observed
    fit: Fit
    unseen: UnseenSingles
    choices: Choices

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The log-likelihood of the spectrum under each hypothesis."""
        return self.fit.log_likelihood

    @cached_property
    def total(self) -> np.ndarray:
        """The same with the brightness."""
        known = self.sample.known
        return self.spectrum + self.fit.brightness(known["absolute_j"], known["absolute_j_error"])

    @cached_property
    def pairs(self) -> np.ndarray:
        """The posterior of each pair of types, if this is a pair."""
        weights = relative(self.total[:, PAIRS]) * RANKING.pairs
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def excess(self) -> np.ndarray:
        """Magnitudes brighter than a normal single with this spectrum."""
        weights = relative(self.spectrum[:, NORMAL])
        expected = np.average(self.fit.absolute_j[:, NORMAL], 1, weights)
        return expected - self.sample.known["absolute_j"]

    @property
    def is_beyond_any_pair(self) -> np.ndarray:
        return self.excess - 2 * self.sample.known["absolute_j_error"] > EQUAL_PAIR

    @cached_property
    def kinds(self) -> np.ndarray:
        """Their probabilities for one star. A normal one that is far too bright is peculiar."""
        kinds = named_prior(self.choices.prior).kinds(self.total)
        moved = kinds[:, 0] * self.is_beyond_any_pair
        return kinds + np.outer(moved, [-1, 1, 0, 0])

    def columns(self) -> dict[str, np.ndarray]:
        fit = self.fit
        known = self.sample.known
        prior = named_prior(self.choices.prior)
        scores = score(self.spectrum, self.total)
        false_alarm = self._false_alarm(scores, slice(None))
        flagged = false_alarm <= self.choices.false_positive_rate
        gain = prior.evidence(self.total) - prior.evidence(self.spectrum)
        is_too_bright = (gain > np.log(OVERLUMINOUS_ODDS)) & (self.excess > 0)
        largest_misfit = np.interp(self.types, MISFIT_TYPES, LARGEST_MISFIT)
        return {
            "status": np.where(fit.misfit > largest_misfit, NO_MODEL_FITS, "ok"),
            "if_alone": np.array(KINDS)[self.kinds.argmax(axis=1)],
            "binary_score": scores,
            "is_candidate": flagged,
            "false_alarm": false_alarm,
            "p_binary": prior.p_binary(self.spectrum, self.total),
            **describe_pair(fit, self.pairs, known),
            "ruled_out": _longest_run(self._ruled_out(scores, ~flagged)),
            "j_excess": self.excess,
            "is_overluminous": is_too_bright | self.is_beyond_any_pair,
            "misfit": fit.misfit,
            "blur": np.full(len(scores), fit.clouds.instrument.blur),
        }

    def explanations(self) -> list[Explanation]:
        prior = named_prior(self.choices.prior)
        p_binary = prior.p_binary(self.spectrum, self.total)
        alone = self.kinds * (1 - p_binary[:, None])
        singles = (self.total[:, ALONE] + np.log(prior.alone)).argmax(axis=1)
        samples = draws(self.fit, self.pairs, self.sample.known, SAMPLES)
        explained = []
        for row, hypothesis in enumerate(singles):
            single = best_single(self.fit, self.observed, row, hypothesis)
            primary, secondary = best_pair(self.fit, self.observed, row, self.pairs[row])
            chances = dict(zip(KINDS, alone[row].tolist(), strict=True))
            chances["binary"] = p_binary[row].item()
            own = {name: of[row] for name, of in samples.items() if np.isfinite(of[row]).any()}
            explained.append(Explanation(single, primary, secondary, chances, own))
        return explained

    def _false_alarm(self, scores: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """A magnitude that no hypothesis explains is set aside, as if there were none."""
        explained = self.total.max(axis=1) - self.spectrum.max(axis=1) > np.log(2 * WRONG_MAGNITUDE)
        error = np.where(explained, self.sample.known["absolute_j_error"], np.nan)[rows]
        return self.unseen.false_alarm(scores, self.types[rows], self.observed.noise[rows], error)

    def _ruled_out(self, scores: np.ndarray, tested: np.ndarray) -> np.ndarray:
        """By spectrum and type of companion: one star fits 20 times better, and adding a faint
        star of that type to this very spectrum would raise its odds as much, to a candidate's."""
        likelihood, known = relative(self.total), self.sample.known
        own = self.total[:, ALONE].argmax(axis=1) % len(NODES)
        # Pairs are of normal stars, so they are weighed against those and not against odd ones.
        single = likelihood[:, NORMAL].sum(axis=1, keepdims=True)
        excluded = likelihood[:, PAIRS] @ IS_SECONDARY < RULED_OUT_ODDS * single
        # A companion earlier than the object itself would be the primary.
        excluded &= tested[:, None] & (np.arange(len(NODES)) > own[:, None])
        rows, nodes = np.nonzero(excluded)
        contrast = absolute_j(NODES[nodes]) - absolute_j(self.types[rows]) + DELTA_J_SCATTER
        j_ratio = 10 ** (-0.4 * contrast)
        ratio = j_ratio * self.fit.clouds.levels[nodes] / self.fit.clouds.levels[own[rows]]
        spectrum = self.fit.with_companions(rows, nodes, ratio / (1 + ratio))
        brighter = known["absolute_j"][rows] - 2.5 * np.log10(1 + j_ratio)
        total = spectrum + self.fit.brightness(brighter, known["absolute_j_error"][rows], rows)
        raised = score(spectrum, total)
        is_noticed = self._false_alarm(raised, rows) <= self.choices.false_positive_rate
        excluded[rows, nodes] = is_noticed & (scores[rows] - raised < np.log(RULED_OUT_ODDS))
        return excluded


def _longest_run(excluded: np.ndarray) -> np.ndarray:
    """Of types, as in `L8-T5`."""
    count = np.cumsum(excluded, axis=1)
    run = count - np.maximum.accumulate(np.where(excluded, 0, count), axis=1)
    length, last = run.max(axis=1), NODES[run.argmax(axis=1)]
    first, final = type_names(last - length + 1), type_names(last)
    return np.select([length > 1, length == 1], [first + "-" + final, final], "")
