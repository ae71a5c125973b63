"""Simulated binaries: sums of two real singles, each scaled to its type's absolute magnitude."""

from dataclasses import dataclass

import numpy as np

from secondlight.ultracool.library import Library
from secondlight.ultracool.magnitudes import (
    absolute_j,
    at_unit_j,
    band_fluxes,
    j_flux,
    primary_share,
)
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.standards import EARLIEST, LATEST

CHUNK = 2000


@dataclass(frozen=True)
class PairRange:
    """Inclusive ranges of whole types."""

    primary: tuple[int, int]
    secondary: tuple[int, int]

    def holds(self, primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
        return within(primary, self.primary) & within(secondary, self.secondary)


PAIR_RANGES = {
    "general": PairRange((EARLIEST, LATEST), (EARLIEST, LATEST)),
    "b14": PairRange((17, 27), (31, 37)),  # M7–L7 with T1–T7
    "b10": PairRange((25, 32), (32, 37)),  # L5–T2 with T2–T7
}


def within(types: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    whole = np.round(types)
    return (whole >= limits[0]) & (whole <= limits[1])


def draw_of_type(types: np.ndarray, wanted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each wanted whole type, a random row that has it."""
    order = np.argsort(types.round(), kind="stable")
    first, last = (
        np.searchsorted(types.round()[order], wanted, side) for side in ("left", "right")
    )
    return order[rng.integers(first, last)]


def draw_pairs(
    singles: Library,
    count: int,
    rng: np.random.Generator,
    pair_range: PairRange = PAIR_RANGES["general"],
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of primaries and secondaries, about equally many for each pair of types present.

    A star is never paired with itself, which would only give its own spectrum back.
    """
    present = np.unique(singles.types.round())
    early, late = (present[index] for index in np.triu_indices(len(present)))
    pairs = np.flatnonzero(pair_range.holds(early, late))
    pairs = np.resize(rng.permutation(pairs), 2 * count if len(pairs) else 0)
    one, other = (draw_of_type(singles.types, types[pairs], rng) for types in (early, late))
    distinct = np.flatnonzero(singles.stars[one] != singles.stars[other])[:count]
    one, other = one[distinct], other[distinct]
    swapped = singles.types[one] > singles.types[other]
    return np.where(swapped, other, one), np.where(swapped, one, other)


def blend(
    singles: Library,
    primary: np.ndarray,
    secondary: np.ndarray,
    snr: np.ndarray,
    rng: np.random.Generator,
) -> Sample:
    """Add each two rows, with noise down to `snr`.

    Two stars that both have parallaxes keep their measured magnitudes; others take their type's.
    """
    source = singles.sample
    unit = (1 / j_flux(source.flux)).astype(np.float32)[:, None]
    flux, variance = source.flux * unit, (source.error * unit) ** 2
    first_j, second_j, measured = _magnitudes(singles, primary, secondary)
    share = primary_share(first_j, second_j)
    chunks = []
    for start in range(0, max(len(share), 1), CHUNK):
        rows = slice(start, start + CHUNK)
        one = primary[rows]
        other = secondary[rows]
        part = share[rows, None].astype(np.float32)
        summed = Sample.on_grid(
            part * flux[one] + (1 - part) * flux[other],
            np.sqrt(part**2 * variance[one] + (1 - part) ** 2 * variance[other]),
        )
        chunks.append(summed.degraded(snr[rows], rng))
    return Sample.join(chunks).knowing(
        absolute_j=np.where(measured, first_j + 2.5 * np.log10(share), np.nan),
        absolute_j_error=np.where(measured, source.known["absolute_j_error"][primary], np.nan),
    )


def contrasts(singles: Library, primary: np.ndarray, secondary: np.ndarray) -> np.ndarray:
    """The true ΔJ, ΔH and ΔKs of each blend, as rows."""
    first_j, second_j, _ = _magnitudes(singles, primary, secondary)
    colours = -2.5 * np.log10(band_fluxes(at_unit_j(singles.sample.flux)).clip(1e-6))
    return second_j - first_j + (colours[secondary] - colours[primary]).T


def _magnitudes(singles: Library, *pair: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The M_J of each two rows, and whether both were measured."""
    known = singles.sample.known["absolute_j"]
    measured = np.isfinite(known[pair[0]] + known[pair[1]])
    one, other = (np.where(measured, known[rows], absolute_j(singles.types[rows])) for rows in pair)
    return one, other, measured
