"""What every method is asked, and what it answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from astropy.table import Table

from secondlight.ultracool.sample import Sample


@dataclass(frozen=True)
class Choices:
    """What the user decides, as opposed to what a model learnt."""

    false_positive_rate: float = 0.05
    prior: str = "field"


@dataclass(frozen=True)
class Explanation:
    """The spectra that a method weighed, on the grid and at the data's scale."""

    single: np.ndarray
    primary: np.ndarray
    secondary: np.ndarray
    probabilities: dict[str, float] = field(default_factory=dict)
    samples: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def scaled_to(
        cls, flux: np.ndarray, weight: np.ndarray, single: np.ndarray, *pair: np.ndarray
    ) -> "Explanation":
        """The single, and the pair's two stars together, each at its least-squares scale."""
        weights = np.isfinite(flux) * weight**2

        def scale(model: np.ndarray) -> float:
            return (weights * model) @ np.nan_to_num(flux) / (weights @ model**2)

        return cls(single * scale(single), *np.array(pair) * scale(np.sum(pair, axis=0)))


class Model(Protocol):
    @property
    def has_rate(self) -> bool:
        """Whether its threshold follows the chosen false-positive rate."""

    def predict(self, sample: Sample, types: np.ndarray, choices: Choices) -> Table:
        """At least `status`, `binary_score` and `is_candidate`; any types are numbers."""


class Explaining(Model, Protocol):
    def explain(self, sample: Sample, types: np.ndarray, choices: Choices) -> Iterator[Explanation]:
        """One for each spectrum, in order."""
