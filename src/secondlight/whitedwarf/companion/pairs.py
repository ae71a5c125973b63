"""Every white dwarf with every companion, integrated over the companion's brightness."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from secondlight.core.compiled import compiled
from secondlight.sed.masses import SOLAR_RADIUS_PC, usual_radius
from secondlight.whitedwarf.companion.evidence import Whitened
from secondlight.whitedwarf.companion.templates import Templates, companions

FAINTEST = 0.03  # of the red light; errors in XP's calibration mimic companions fainter than this
LOG_RATIOS = np.linspace(-4.7, 6.0, 215)  # of the companion's red light to the white dwarf's
LOG_RATIO_RANGE = np.log(20 / FAINTEST)  # of the flat prior, where there is no parallax
# A white dwarf that does not dominate the blue cannot be told from a fault in the dwarf's model.
BLUE_DOMINANCE = 2.0
MARGIN = 7.5  # log weight below the best pair beyond which pairs are passed over
POINTS = 6


class Pairs(NamedTuple):
    """Products of whitened spectra. Axes are source, then companion, then white dwarf."""

    chi2_alone: np.ndarray
    alone: np.ndarray
    log_factor: np.ndarray
    # How far the white dwarf's amplitude falls for each unit of the companion's.
    trade: np.ndarray
    # The companion's best amplitude, which may be negative, and its inverse variance.
    amplitude: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, *families: tuple[Whitened, Templates, np.ndarray]) -> "Pairs":
        """Each family of white dwarfs comes with its whitened data and its log prior."""
        ends = np.cumsum([len(family.teff) for _, family, _ in families])
        sources, dwarfs = len(families[0][0].flux), len(companions().teff)
        pairs = cls(
            *np.empty((3, sources, ends[-1]), "f4"), *np.empty((3, sources, dwarfs, ends[-1]), "f4")
        )
        for end, (data, family, log_prior) in zip(ends, families, strict=True):
            own = slice(end - len(family.teff), end)
            first, norm, along = data.project(family)
            second, second_norm, second_along = data.project(companions())
            pairs.alone[:, own] = along / norm
            pairs.chi2_alone[:, own] = data.power[:, None] - along**2 / norm
            pairs.log_factor[:, own] = log_prior - data.log_volume[:, None] - np.log(norm) / 2
            _fill(pairs, own.start, second.mT @ first, norm, second_norm, second_along)
        return pairs

    def best(self) -> "BestPair":
        primary, companion, chi2 = _best(self, companions().log_prior)
        at = (np.arange(len(chi2)), companion, primary)
        second = self.amplitude[at].clip(0)
        first = self.alone[at[0], primary] - self.trade[at] * second
        return BestPair(primary, companion, first.clip(0), second, chi2)

    def integrate(
        self,
        best: "BestPair",
        inflation: np.ndarray,
        primary_blue: np.ndarray,
        distance: np.ndarray,
        distance_error: np.ndarray,
    ) -> "PairPosterior":
        """`distance` is in pc times the root of the flux scale, or NaN. With one, the prior on
        the companion's brightness is that of a dwarf's radius."""
        dwarfs = companions()
        radius, scatter = usual_radius(dwarfs.teff)
        usual = np.log(dwarfs.surface * (radius * SOLAR_RADIUS_PC / distance[:, None]) ** 2)
        width = 2 * np.hypot(np.log(10) * scatter, distance_error[:, None])
        peak = (
            self.log_factor[np.arange(len(inflation)), best.primary]
            + dwarfs.log_prior[best.companion]
        )
        peak -= best.chi2 / (2 * inflation)
        weights = _integrate(
            self, dwarfs.log_prior, peak, inflation, usual, width, primary_blue, dwarfs.blue
        )
        return PairPosterior(peak + np.log(weights[0].sum(axis=1) + 1e-300), *weights)


@dataclass(frozen=True)
class BestPair:
    primary: np.ndarray
    companion: np.ndarray
    primary_amplitude: np.ndarray
    companion_amplitude: np.ndarray
    chi2: np.ndarray


@dataclass(frozen=True)
class PairPosterior:
    log_evidence: np.ndarray
    by_primary: np.ndarray
    by_companion: np.ndarray
    by_ratio: np.ndarray


@compiled(error_model="numpy")
def _fill(
    pairs: Pairs,
    start: int,
    overlap: np.ndarray,
    norm: np.ndarray,
    second_norm: np.ndarray,
    second_along: np.ndarray,
) -> None:
    sources, dwarfs, primaries = overlap.shape
    for n in range(sources):
        alone = pairs.alone[n, start:]
        for c in range(dwarfs):
            trade, precision = pairs.trade[n, c, start:], pairs.precision[n, c, start:]
            amplitude, cross = pairs.amplitude[n, c, start:], overlap[n, c]
            for w in range(primaries):
                trade[w] = cross[w] / norm[n, w]
                precision[w] = max(second_norm[n, c] - trade[w] * cross[w], np.float32(1e-3))
                amplitude[w] = (second_along[n, c] - alone[w] * cross[w]) / precision[w]


@njit(inline="always")
def _chi2(pairs: Pairs, n: int, c: int, w: int, amplitude: float) -> float:
    best = pairs.amplitude[n, c, w]
    return pairs.chi2_alone[n, w] + pairs.precision[n, c, w] * amplitude * (amplitude - 2 * best)


@compiled()
def _best(pairs: Pairs, log_prior: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sources, dwarfs, primaries = pairs.amplitude.shape
    primary, companion = np.zeros(sources, np.int64), np.zeros(sources, np.int64)
    best_chi2 = np.full(sources, 1e30)
    for n in range(sources):
        highest = -1e30
        for c in range(dwarfs):
            for w in range(primaries):
                amplitude = max(pairs.amplitude[n, c, w], FAINTEST)
                chi2 = _chi2(pairs, n, c, w, amplitude)
                weight = pairs.log_factor[n, w] + log_prior[c] - chi2 / 2
                if weight > highest and pairs.alone[n, w] > pairs.trade[n, c, w] * amplitude:
                    highest, primary[n], companion[n], best_chi2[n] = weight, w, c, chi2
    return primary, companion, best_chi2


@compiled(error_model="numpy", fastmath={"afn", "arcp", "contract"})
def _integrate(
    pairs: Pairs,
    log_prior: np.ndarray,
    peak: np.ndarray,
    inflation: np.ndarray,
    usual: np.ndarray,
    width: np.ndarray,
    primary_blue: np.ndarray,
    companion_blue: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sources, dwarfs, primaries = pairs.amplitude.shape
    by_primary, by_companion = np.zeros((sources, primaries)), np.zeros((sources, dwarfs))
    by_ratio = np.zeros((sources, len(LOG_RATIOS)))
    for n in range(sources):
        scale = 1 / (2 * inflation[n])
        for c in range(dwarfs):
            for w in range(primaries):
                centre, shared = (
                    pairs.amplitude[n, c, w],
                    pairs.log_factor[n, w] + log_prior[c] - peak[n],
                )
                if not shared - scale * _chi2(pairs, n, c, w, max(centre, FAINTEST)) > -MARGIN:
                    continue
                sigma = np.sqrt(inflation[n] / pairs.precision[n, c, w])
                low = max(centre - 3 * sigma, FAINTEST)
                step = (
                    max(np.log(min(max(centre + 3 * sigma, low + sigma), 3) / low), 1e-4) / POINTS
                )
                log_amplitude = np.log(low) - step / 2
                amplitude, growth = np.exp(log_amplitude), np.exp(step)
                for _ in range(POINTS):
                    log_amplitude, amplitude = log_amplitude + step, amplitude * growth
                    rest = pairs.alone[n, w] - pairs.trade[n, c, w] * amplitude
                    log_weight = shared - scale * _chi2(pairs, n, c, w, amplitude)
                    if (
                        log_weight < -MARGIN
                        or rest * primary_blue[w] <= BLUE_DOMINANCE * amplitude * companion_blue[c]
                    ):
                        continue
                    if np.isnan(usual[n, c]):
                        density = min(1 + amplitude / rest, 20) / LOG_RATIO_RANGE
                    else:  # a Student t with seven degrees of freedom
                        tail = 1 + ((log_amplitude - usual[n, c]) / width[n, c]) ** 2 / 7
                        density = 0.385 / (width[n, c] * tail**4)
                    weight = density * step * np.exp(min(log_weight, 300))
                    node = (np.log(amplitude / rest) - LOG_RATIOS[0]) / (
                        LOG_RATIOS[1] - LOG_RATIOS[0]
                    )
                    by_ratio[n, int(min(max(node + 0.5, 0), len(LOG_RATIOS) - 1))] += weight
                    by_primary[n, w] += weight
                    by_companion[n, c] += weight
    return by_primary, by_companion, by_ratio
