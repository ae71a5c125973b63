"""The paper's simulation of a volume-limited field population of very low mass binaries."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from secondlight.core.errors import UsageError
from secondlight.core.options import check_fields
from secondlight.spectra.evolution import temperature
from secondlight.spectra.spectral_types import dwarf_sequence
from secondlight.ultracool.blends import PAIR_RANGES
from secondlight.ultracool.standards import EARLIEST, LATEST
from secondlight.ultracool.templates import NODES


@dataclass(frozen=True)
class Binaries:
    """Whole types of each simulated pair. They can be later than T9."""

    primary: np.ndarray
    secondary: np.ndarray

    def type_counts(self) -> np.ndarray:
        """Pairs by primary and secondary node, leaving out those with a component past T9."""
        edges = np.append(NODES, LATEST + 1) - 0.5
        return np.histogram2d(self.primary, self.secondary, [edges, edges])[0]

    def groups(self, later_than_t9: Literal["as-t9", "drop"]) -> dict[str, np.ndarray]:
        """Whether each pair that counts is in each of the groups that the paper quotes."""
        kept = (self.secondary <= LATEST) | (later_than_t9 == "as-t9")
        primary, secondary = (
            types[kept].clip(max=LATEST) for types in (self.primary, self.secondary)
        )
        return {
            "mid- and late-T pairs": primary >= 35,
            "late-M pairs": secondary < 20,
            "late-M primaries": primary < 20,
            "B10 or B14 range": PAIR_RANGES["b10"].holds(primary, secondary)
            | PAIR_RANGES["b14"].holds(primary, secondary),
        }


@dataclass(frozen=True)
class Population:
    """Field binaries.

    Args:
        size: How many to simulate.
        ages: Their range in Gyr, over which they are uniform.
        masses: The range of the primaries', in M☉.
        mass_slope: The power of M in dN/dM.
        ratios: The range of mass ratios q.
        ratio_slope: The power of q in dN/dq.
    """

    size: int = 100_000
    ages: tuple[float, float] = (0.5, 8.0)
    masses: tuple[float, float] = (0.01, 0.1)
    mass_slope: float = -0.6
    ratios: tuple[float, float] = (0.2, 1.0)
    ratio_slope: float = 4.0

    def __post_init__(self) -> None:
        check_fields(self)
        for name, low, high in (("ages", 0.001, 10), ("masses", 0.003, 0.1), ("ratios", 0.01, 1)):
            if not low <= getattr(self, name)[0] < getattr(self, name)[1] <= high:
                raise UsageError(f"{name} must be a rising pair between {low} and {high}")

    def simulate(self, rng: np.random.Generator) -> Binaries:
        age = rng.uniform(*self.ages, self.size)
        mass = _power_law(self.masses, self.mass_slope, rng.random(self.size))
        ratio = _power_law(self.ratios, self.ratio_slope, rng.random(self.size))
        sequence = dwarf_sequence()
        primary, secondary = (
            np.interp(temperature(m, age), sequence["teff"], sequence["type"])
            .round()
            .clip(EARLIEST)
            for m in (mass, mass * ratio)
        )
        return Binaries(primary, np.maximum(primary, secondary))


def _power_law(limits: tuple[float, float], slope: float, uniform: np.ndarray) -> np.ndarray:
    """Draws from dN/dx ∝ x^slope, by inverting its integral."""
    low, high = limits
    if slope == -1:
        return low * (high / low) ** uniform
    power = slope + 1
    return (low**power + uniform * (high**power - low**power)) ** (1 / power)
