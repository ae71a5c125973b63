"""Classical χ² fitting of library spectra, alone and in pairs (Burgasser et al. 2010)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from secondlight.core import store
from secondlight.core.arrays import batches
from secondlight.core.metrics import share_at_least
from secondlight.ultracool.library import Library
from secondlight.ultracool.magnitudes import absolute_j, at_unit_j
from secondlight.ultracool.model import Choices, Explanation
from secondlight.ultracool.sample import CLEAR, GAPS_TOO_WIDE, Sample, gaps_filled

TEMPLATES_PER_TYPE = 12  # the least noisy, which alone are paired, to save time
CHUNK = 64


def _best_of_each_type(singles: Library) -> np.ndarray:
    by_snr = np.argsort(-singles.sample.snr)
    whole = singles.types.round()[by_snr]
    return np.concatenate([by_snr[whole == t][:TEMPLATES_PER_TYPE] for t in np.unique(whole)])


def calibrated_flux(singles: Library) -> np.ndarray:
    """Each spectrum as bright as its type is at a common distance."""
    return at_unit_j(singles.sample.flux) * 10 ** (-0.4 * (absolute_j(singles.types) - 13))[:, None]


@dataclass(frozen=True)
class PairFitter:
    """The score is the log of the best single's χ² over the best pair's."""

    templates: Library
    unseen_singles: np.ndarray
    has_rate = True

    @classmethod
    def fit(cls, singles: Library, rng: np.random.Generator) -> "PairFitter":
        scores = [_fit(seen, unseen.sample)[0] for seen, unseen in singles.splits(10, rng)]
        return cls(singles, np.sort(np.concatenate(scores)))

    def predict(self, sample: Sample, types: np.ndarray, choices: Choices) -> Table:
        score, _, primary, secondary = _fit(self.templates, sample)
        false_alarm = share_at_least(self.unseen_singles, score)
        return Table(
            {
                "status": np.where(sample.is_like_spex(), "ok", GAPS_TOO_WIDE),
                "binary_score": score,
                "is_candidate": false_alarm <= choices.false_positive_rate,
                "false_alarm": false_alarm,
                "primary_type": self.templates.types[primary],
                "secondary_type": self.templates.types[secondary],
            }
        )

    def explain(self, sample: Sample, types: np.ndarray, choices: Choices) -> Iterator[Explanation]:
        models, weight = calibrated_flux(self.templates), _weights(self.templates)
        for flux, *best in zip(sample.flux, *_fit(self.templates, sample)[1:], strict=True):
            yield Explanation.scaled_to(flux, weight, *models[best])

    def to_arrays(self) -> tuple[store.Arrays, dict[str, Any]]:
        return self.templates.to_arrays() | {"unseen_singles": self.unseen_singles}, {}

    @classmethod
    def from_arrays(cls, arrays: store.Arrays, settings: dict[str, Any]) -> "PairFitter":
        return cls(Library.from_arrays(arrays), arrays["unseen_singles"])


def _weights(templates: Library) -> np.ndarray:
    return CLEAR / np.nanmedian(gaps_filled(templates.sample.error), axis=0)


def _fit(templates: Library, sample: Sample) -> tuple[np.ndarray, ...]:
    """The score, and the rows of the best single, primary and secondary, other than the star's own.

    With one set of weights for all spectra, every pair's χ² follows from one matrix:
    χ² = y·y − (y·s₁ + y·s₂)² / (s₁·s₁ + s₂·s₂ + 2 s₁·s₂).
    """
    weight, itself = _weights(templates), templates.recognise(sample)[:, None]
    models = calibrated_flux(templates) * weight
    flux = gaps_filled(sample.flux) * weight
    overlap, projection = models @ models.T, flux @ models.T
    projection[(itself >= 0) & (templates.stars == templates.stars[itself])] = -np.inf
    own = np.diag(overlap)
    paired = _best_of_each_type(templates)
    # Two stars of nearly one type would only average each other's noise away.
    primary, secondary = paired[
        np.argwhere(templates.types[paired, None] + 2 < templates.types[paired]).T
    ]
    norm = np.sqrt(own[primary] + own[secondary] + 2 * overlap[primary, secondary])
    best = np.zeros(0, int)
    for rows in batches(projection, CHUNK):
        best = np.append(best, ((rows[:, primary] + rows[:, secondary]) / norm).argmax(axis=1))
    primary = primary[best]
    secondary = secondary[best]
    each = np.arange(len(sample))
    # The small excess keeps χ² positive through rounding.
    power = (flux.astype(float) ** 2).sum(axis=1) * (1 + 1e-5)
    explained = projection.clip(0) ** 2 / own
    single_chi2 = power - explained.max(axis=1)
    pair_chi2 = (
        power - ((projection[each, primary] + projection[each, secondary]) / norm[best]) ** 2
    )
    return np.log(single_chi2 / pair_chi2), explained.argmax(axis=1), primary, secondary
