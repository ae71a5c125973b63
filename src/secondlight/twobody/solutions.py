"""What the engine found for a batch of objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from secondlight.sed.masses import SOLAR_RADIUS_PC
from secondlight.twobody.family import Hypothesis
from secondlight.twobody.observation import Observation, Response, Surroundings


@dataclass(frozen=True)
class Fit:
    """One hypothesis, with a row for each object. All but the evidence and draws are of its best.

    `light` is by body and point. A draw is both nodes, and then both ln (R/D)².
    """

    was_tried: np.ndarray
    log_evidence: np.ndarray
    chi2: np.ndarray
    node: np.ndarray
    light: np.ndarray
    av: np.ndarray
    is_bad: np.ndarray
    draws: np.ndarray

    @classmethod
    def empty(cls, count: int, points: int, draws: int) -> "Fit":
        return cls(
            np.zeros(count, bool),
            np.full(count, -np.inf),
            np.full(count, np.inf),
            np.zeros((count, 2), np.int64),
            np.zeros((count, 2, points)),
            np.zeros(count),
            np.zeros((count, points), bool),
            np.zeros((count, draws, 4), np.float32),
        )

    def __getitem__(self, rows: np.ndarray) -> "Fit":
        return Fit(*(values[rows] for values in vars(self).values()))

    def __setitem__(self, rows: np.ndarray, other: "Fit") -> None:
        for name, values in vars(self).items():
            values[rows] = getattr(other, name)

    def without_draws(self) -> "Fit":
        return replace(self, draws=self.draws[:, :0])

    def radius(self, distance: np.ndarray) -> np.ndarray:
        """The first body's, roughly, in R☉."""
        return np.exp(self.draws[:, :16, 2].mean(axis=1) / 2) * distance / SOLAR_RADIUS_PC


def log_odds_of(hypotheses: Sequence[Hypothesis], fits: Sequence[Fit]) -> np.ndarray:
    """By object and hypothesis: evidence times prior odds."""
    pairs = zip(hypotheses, fits, strict=True)
    return np.column_stack([fit.log_evidence + np.log(h.odds) for h, fit in pairs])


@dataclass(frozen=True)
class Solutions:
    response: Response
    hypotheses: Sequence[Hypothesis]
    fits: Sequence[Fit]
    observation: Observation
    around: Surroundings
    seed: int

    def __len__(self) -> int:
        return len(self.observation)

    @cached_property
    def log_odds(self) -> np.ndarray:
        return log_odds_of(self.hypotheses, self.fits).clip(-1e12)

    @cached_property
    def log_evidence(self) -> np.ndarray:
        return np.logaddexp.reduce(self.log_odds, axis=1)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self.log_odds - self.log_evidence[:, None])

    def of_model(self, *models: str) -> np.ndarray:
        """Which hypotheses belong to these models."""
        return np.array([hypothesis.model in models for hypothesis in self.hypotheses])

    def best(self, among: np.ndarray) -> np.ndarray:
        """Each object's likeliest hypothesis of those marked, for all objects or for each."""
        return np.where(among, self.log_odds, -np.inf).argmax(axis=1)

    def kept_limits(self, hypothesis: np.ndarray) -> np.ndarray:
        """The upper limits that each object's fit stays under, which do not show it to be good."""
        return self.picked("light", hypothesis).sum(axis=1) < self.observation.limit

    def picked(self, name: str, hypothesis: np.ndarray) -> np.ndarray:
        """A field of `Fit`, from each object's own hypothesis."""
        values = np.empty_like(getattr(self.fits[0], name))
        for n in np.unique(hypothesis).tolist():
            values[hypothesis == n] = getattr(self.fits[n], name)[hypothesis == n]
        return values
