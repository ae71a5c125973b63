"""Weights on the hypotheses, and the odds that follow from them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from secondlight.core.arrays import nearness
from secondlight.ultracool.library import KINDS
from secondlight.ultracool.mixture.hypotheses import ALONE, PAIRS, PRIMARY, SECONDARY, SHARE
from secondlight.ultracool.population import Population
from secondlight.ultracool.templates import NODES

FIELD_BINARY_FRACTION = 0.2  # a round value, assumed and not fitted
# The share of single stars that are of each of `KINDS`, about as in the SpeX library's field stars.
FIELD_KINDS = (0.85, 0.05, 0.06, 0.04)
# Real singles stray further than any cloud, so strong evidence is worth only its logarithm.
# Set on unseen library singles and their blends.
TRUSTED_EVIDENCE = 1.5
# Pairs are made of normal stars, so they fit a young or metal-poor pair badly. The Bayes factor is
# therefore at least this times the chance that the star is of such a kind. A guess, not fitted.
HIDDEN_BY_ODDNESS = 0.3
# The spectrum's evidence is the more often wrong, so the score counts brightness several times.
# Set on nearby singles and half of the confirmed binaries.
BRIGHTNESS_WEIGHT = 3.0
LATEST_NAMED = 31  # with no young or metal-poor T dwarfs to learn from, odd ones are just peculiar
GAP = SECONDARY - PRIMARY


@dataclass(frozen=True)
class Prior:
    """Weights that sum to 1 over the stars alone, and over the pairs; and the odds of a pair."""

    alone: np.ndarray
    pairs: np.ndarray
    odds: float = 1.0

    @classmethod
    def of(cls, pairs: np.ndarray, kinds: tuple[float, ...], odds: float = 1.0) -> "Prior":
        """Singles get the types that the pairs appear to have, so type alone is no evidence.

        A pair appears as type t = s t₁ + (1 − s) t₂, give or take one subtype.
        """
        pairs = pairs / pairs.sum()
        apparent = SHARE * NODES[PRIMARY] + (1 - SHARE) * NODES[SECONDARY]
        spread = nearness(apparent, NODES, 1.0)
        types = pairs @ (spread / spread.sum(axis=1, keepdims=True))
        return cls(np.outer(kinds, types).ravel().astype("f4"), pairs.astype("f4"), odds)

    def evidence(self, log_likelihood: np.ndarray) -> np.ndarray:
        """The log Bayes factor E = ln Σ w L over the pairs − ln Σ w L over the stars alone."""
        likelihood = relative(log_likelihood)
        return np.log(likelihood[:, PAIRS] @ self.pairs) - np.log(likelihood[:, ALONE] @ self.alone)

    def p_binary(self, spectrum: np.ndarray, total: np.ndarray) -> np.ndarray:
        """From the log-likelihoods without the brightness and with it.

        The spectrum's evidence E counts as T asinh(E / T), which keeps rising but ever more slowly.
        """
        hidden = HIDDEN_BY_ODDNESS * self.kinds(spectrum)[:, 1:].sum(axis=1) + 1e-30
        evidence = np.logaddexp(self.evidence(spectrum), np.log(hidden))
        trusted = TRUSTED_EVIDENCE * np.arcsinh(evidence / TRUSTED_EVIDENCE)
        gain = self.evidence(total) - self.evidence(spectrum)
        return 1 / (1 + np.exp(-trusted - gain) / self.odds)

    def kinds(self, log_likelihood: np.ndarray) -> np.ndarray:
        """The probability of each of `KINDS`, for one star."""
        weighted = relative(log_likelihood[:, ALONE]) * self.alone
        weighted = weighted.reshape(-1, len(KINDS), len(NODES))
        by_kind = weighted.sum(axis=2)
        unnamed = weighted[:, 2:, NODES > LATEST_NAMED].sum(axis=2)
        by_kind[:, 1] += unnamed.sum(axis=1)
        by_kind[:, 2:] = weighted[:, 2:, NODES <= LATEST_NAMED].sum(axis=2)
        return by_kind / by_kind.sum(axis=1, keepdims=True)


def relative(log_likelihood: np.ndarray) -> np.ndarray:
    return np.exp((log_likelihood - log_likelihood.max(axis=1, keepdims=True)).clip(-70))


@cache
def named_prior(name: str) -> Prior:
    """`even`: even odds and all pairs of types alike. `field`: the simulated field population."""
    if name == "even":
        return Prior.of(np.ones(len(GAP)), FIELD_KINDS)
    counts = Population().simulate(np.random.default_rng(0)).type_counts()
    odds = FIELD_BINARY_FRACTION / (1 - FIELD_BINARY_FRACTION)
    return Prior.of(counts[PRIMARY, SECONDARY] + 1.0, FIELD_KINDS, odds)


# The score leans towards pairs of similar types, as real ones do. It gives odd single stars more
# weight than they have in the field, since they are what passes for a pair. Set on unseen library
# singles, peculiar stars and blends.
RANKING = Prior.of(np.exp(-GAP / 8), (0.55, 0.2, 0.15, 0.1))


def score(spectrum: np.ndarray, total: np.ndarray) -> np.ndarray:
    """E₀ + W (E − E₀), from the log-likelihoods without the brightness and with it."""
    evidence, rows = RANKING.evidence(spectrum), total[:, 0] != spectrum[:, 0]
    evidence[rows] += BRIGHTNESS_WEIGHT * (RANKING.evidence(total[rows]) - evidence[rows])
    return evidence
