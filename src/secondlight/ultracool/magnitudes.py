"""J-band brightness: of a spectrum, of a type, and of a single star with a given spectrum."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from secondlight.core import store
from secondlight.core.arrays import even_deviates, nearness
from secondlight.core.files import BUNDLED
from secondlight.ultracool.library import Library
from secondlight.ultracool.sample import CLEAR, gaps_filled
from secondlight.ultracool.templates import NODES, local_means, relative_scale

# Dupuy & Liu (2012), 2MASS M_J against type counted from M0 = 0.
DUPUY_LIU = (-7.84614e-7, 1.00820e-4, -4.82973e-3, 0.111715, -1.33053, 8.16362, -9.67994)
LARGEST_ERROR = 0.3  # mag; poorer parallaxes teach the relation nothing
FEWEST_PARALLAXES = 100
NEARBY = 20.0  # pc; closer stars have been imaged well enough to be trusted as single
# How much too bright a presumed single is if it is single, a hidden pair, or young or mismeasured:
# the mean and the added scatter of each, in mag. Round values, read off the library's parallaxes.
EXCESS, EXCESS_SCATTER = np.array([0.0, 0.65, 0.5]), np.array([0.0, 0.12, 0.8])
EXCESS_LEVELS = even_deviates(50)[0]
PASSES = 12


def absolute_j(types: np.ndarray) -> np.ndarray:
    return np.polyval(DUPUY_LIU, np.asarray(types) - 10)


def primary_share(primary_j: np.ndarray, secondary_j: np.ndarray) -> np.ndarray:
    """The primary's share of a pair's J flux, from the two magnitudes."""
    return 1 / (1 + 10 ** (-0.4 * (secondary_j - primary_j)))


@cache
def two_mass() -> store.Arrays:
    """J, H and Ks `weights` on the grid, and J's `mko_offset` (2MASS − MKO) at each of `types`."""
    return store.load(BUNDLED / "two_mass.npz", "table")[0]


def band_fluxes(flux: np.ndarray) -> np.ndarray:
    """A column each for J, H and Ks."""
    return gaps_filled(flux) @ two_mass()["weights"].T


def j_flux(flux: np.ndarray) -> np.ndarray:
    return band_fluxes(flux)[:, 0]


def at_unit_j(flux: np.ndarray) -> np.ndarray:
    return gaps_filled(flux) / j_flux(flux)[:, None]


def has_parallax(singles: Library) -> np.ndarray:
    return singles.sample.known["absolute_j_error"] < LARGEST_ERROR


@dataclass(frozen=True)
class MagnitudeRelation:
    """At each type node, a single's M_J is `zero + weights @ flux`, for flux at unit J."""

    zero: np.ndarray
    weights: np.ndarray
    scatter: np.ndarray
    # Quantiles of how much brighter than predicted nearby singles are.
    excess: np.ndarray
    # How much higher real nearby singles score than ones simulated from `excess`.
    score_offset: np.ndarray

    @classmethod
    def fit(cls, singles: Library) -> "MagnitudeRelation":
        """Ridge regression on type and on how the spectrum departs from its type's mean.

        Presumed singles are a mixture. Each pass weighs the chance that a star is single, from
        its residual when it is left out and from the share of singles at its distance.

        The offsets y from Dupuy & Liu have covariance K + N, where K = trend + slopes × (δ·δ′) for
        departures δ, and N is each star's variance over its chance of being single. With
        α = (K + N)⁻¹ y, the prediction is K α, and a star that is left out misses by
        αᵢ / (K + N)⁻¹ᵢᵢ. The sizes in K were set on the library's singles with parallaxes.
        """
        flux = at_unit_j(singles.sample.flux)
        means = local_means(flux, singles.types, NODES)
        known = has_parallax(singles)
        types, facts = singles.types[known], singles.sample.known[known]
        own_means = local_means(flux, singles.types, types)
        departure = CLEAR * (flux[known] - own_means) / relative_scale(own_means)
        offset = facts["absolute_j"] - absolute_j(types)

        def trend(at: np.ndarray) -> np.ndarray:
            return 1 + 0.25 * nearness(at, types, 2.5)

        def slopes(at: np.ndarray) -> np.ndarray:
            return 0.1 + 0.3 * nearness(at, types, 5.0)

        covariance = trend(types) + slopes(types) * (departure @ departure.T)
        shell = np.digitize(facts["distance"], [NEARBY, 1.5 * NEARBY])
        in_shell, error = shell == shell[:, None], facts["absolute_j_error"]
        is_single = np.where(shell == 0, 1, 0.1)  # at first, only the nearby ones are trusted
        shares = np.tile([0.8, 0.15, 0.05], (len(types), 1))
        scatter = np.full(len(NODES), 0.15)
        for _ in range(PASSES):
            variance = error**2 + np.interp(types, NODES, scatter) ** 2
            inverse = np.linalg.inv(covariance + np.diag(variance / is_single.clip(1e-3)))
            dual = inverse @ offset
            excess = -dual / np.diag(inverse)
            chance = _kinds_of(excess, variance, shares)
            is_single = chance[:, 0]
            shares = (in_shell @ chance + 1) / (in_shell.sum(axis=1) + len(EXCESS))[:, None]
            near = (nearness(NODES, types, 3.0) + 0.01) * is_single
            scatter = np.sqrt((near @ (excess**2 - error**2) / near.sum(axis=1)).clip(0.01))

        weights = (slopes(NODES) * dual) @ departure / relative_scale(means)
        zero = absolute_j(NODES) + trend(NODES) @ dual - (weights * means).sum(axis=1)
        # Distant stars that are probably single fill out the nearby ones, which count in full.
        standard = excess / np.interp(types, NODES, scatter)
        counted = np.where(shell == 0, 1, is_single)
        quantiles = np.quantile(standard, EXCESS_LEVELS, weights=counted, method="inverted_cdf")
        return cls(zero, weights, scatter, np.outer(scatter, quantiles), np.zeros(()))


def _kinds_of(excess: np.ndarray, variance: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each star's chance of being each kind in `EXCESS`: share × Gaussian, scaled to sum to 1."""
    spread = variance[:, None] + EXCESS_SCATTER**2
    chance = shares * np.exp(-0.5 * (excess[:, None] - EXCESS) ** 2 / spread) / spread**0.5 + 1e-30
    return chance / chance.sum(axis=1, keepdims=True)
