"""Learning the clouds of single stars from a library.

A star's departure from its type's mean m is δ = (flux − m) / `relative_scale`(m). A node's
covariance is a weighted mean of δ δᵀ over the stars near it in type, at that node's own scale.
"""

from dataclasses import dataclass

import numpy as np

from secondlight.core.arrays import nearness, outer
from secondlight.ultracool.library import Library
from secondlight.ultracool.magnitudes import at_unit_j, j_flux
from secondlight.ultracool.mixture.variation import Variation
from secondlight.ultracool.sample import CLEAR, WAVELENGTH, gaps_filled
from secondlight.ultracool.templates import NODES, local_means, nearest_node, relative_scale

# These were set on unseen library singles and their blends.
COMPONENTS = 50
SLIT_LOSS = 0.15  # scatter of the slope and curvature in log wavelength
WAVELENGTH_ERROR = 0.001  # µm
BACKGROUND_ERROR = 0.005  # of the J flux
TYPE_VARIANCE = 0.5  # subtypes², within one node
POOLED_STARS = 20  # the weight of all types' covariance against that of nearby types
MAIN_AXES = 5
# In subtypes: the reach of a normal star's scatter, of an odd one's, and of the pooled scatter.
NORMAL_WIDTH, ODD_WIDTH, POOLED_WIDTH = 3.0, 5.0, 8.0
# Smooth steps at these µm, which let hydrogen's absorption dim each band on its own.
STEPS = [1 / (1 + np.exp((edge - WAVELENGTH) / 0.06)) for edge in (1.1, 1.38, 1.65, 1.9, 2.2)]


@dataclass(frozen=True)
class Oddity:
    """How the cloud of an odd kind of star is made from the normal one and from examples.

    Its mean moves by the examples' average departure, taken over `width` subtypes. They are
    `later` than they look. Its covariance gains multiples of their own scatter, of all odd stars',
    of the departure itself, of the normal stars' main axes, since few odd T dwarfs are known, and
    of steps between `bands`.
    """

    examples: tuple[str, ...]
    width: float
    later: float = 0.0
    own: float = 0.5
    shared: float = 0.3
    depth: float = 0.0
    main: float = 0.0
    bands: float = 0.0


# In the order of `KINDS`. Set on unseen library stars and on half of SPLAT's other odd stars.
ODDITIES = (
    Oddity(("peculiar", "subdwarf"), width=8, main=2),
    Oddity(("young",), width=3, own=1, shared=0),
    Oddity(("subdwarf",), width=50, later=2, depth=0.4, bands=0.07),
)


@dataclass(frozen=True)
class Stars:
    """Spectra at unit J flux, their types, and how far each is trusted."""

    flux: np.ndarray
    types: np.ndarray
    trust: np.ndarray

    def means(self, at: np.ndarray | None = None) -> np.ndarray:
        return local_means(self.flux, self.types, at, self.trust)


def learn(library: Library) -> Variation:
    singles, peculiars = library[library.kinds == "single"], library[library.kinds != "single"]
    error = gaps_filled(singles.sample.error) / j_flux(singles.sample.flux)[:, None]
    noise_shape = np.median(error / np.median(error, axis=1, keepdims=True), axis=0)
    whiten, noise = CLEAR / noise_shape, np.median(error / noise_shape, axis=1)

    # Hidden binaries and bad nights are outliers; each pass trusts them less.
    stars = Stars(at_unit_j(singles.sample.flux), singles.types, np.ones(len(singles)))
    for _ in range(2):
        stars = _retrusted(stars, (((stars.flux - stars.means()) * whiten) ** 2).mean(axis=1))
    project = _principal_axes(stars, whiten) * whiten[:, None]
    for _ in range(3):
        means, own = stars.means(NODES), stars.means()
        along_type = np.gradient(means @ project, axis=0)
        normal = _normal_covariances(stars, own, means, noise, project)
        normal += TYPE_VARIANCE * outer(along_type)
        residual = (stars.flux - own) @ project
        precision = np.linalg.inv(normal + 3e-4 * np.eye(project.shape[1]))
        distance = np.einsum(
            "nk,nkl,nl->n", residual, precision[nearest_node(stars.types)], residual
        )
        stars = _retrusted(stars, distance)

    kinds = [(means, normal), *_odd_clouds(peculiars, stars, means, normal, whiten, project)]
    # This extends the axes into the telluric bands.
    basis = np.linalg.lstsq(stars.flux @ project, stars.flux)[0]
    parts = (*zip(*kinds, strict=True), basis, TYPE_VARIANCE * along_type, noise_shape)
    return Variation(*(np.array(part, np.float32) for part in parts))


def _rarity(types: np.ndarray) -> np.ndarray:
    """Weights that keep hundreds of M dwarfs from drowning a handful of T dwarfs."""
    return 1 / nearness(types, types, 2.0).sum(axis=1)


def _retrusted(stars: Stars, misfit: np.ndarray) -> Stars:
    """Trust is 1.5 / (0.5 + misfit / the geometric mean of its neighbours' in type)."""
    near = nearness(stars.types, stars.types, NORMAL_WIDTH)
    typical = np.exp(near @ np.log(misfit + 1e-12) / near.sum(axis=1))
    return Stars(stars.flux, stars.types, 1.5 / (0.5 + misfit / typical))


def _principal_axes(stars: Stars, whiten: np.ndarray) -> np.ndarray:
    weighted = stars.flux * whiten * np.sqrt(stars.trust * _rarity(stars.types))[:, None]
    falling = np.linalg.eigh(weighted.T @ weighted)[1][:, ::-1]
    return falling[:, : min(COMPONENTS, len(weighted) // 2)]


def _normal_covariances(
    stars: Stars, own: np.ndarray, means: np.ndarray, noise: np.ndarray, project: np.ndarray
) -> np.ndarray:
    """C (1 + Σ h²) + Σ h² σ² + the faults of an observation.

    A mean gives each star, whose noise is σ, a weight h. So one that rests on few, as at T9, is
    itself uncertain.
    """
    leverage = local_means(np.eye(len(own)), stars.types, NODES, stars.trust) ** 2
    covariances = _covariances(stars, own, means, project, NORMAL_WIDTH)
    covariances *= 1 + leverage.sum(axis=1)[:, None, None]
    covariances += (leverage @ noise**2)[:, None, None] * np.eye(project.shape[1])
    slope = np.log(WAVELENGTH / 1.2)
    faults = (
        SLIT_LOSS * means * slope,
        SLIT_LOSS * means * slope**2,
        WAVELENGTH_ERROR * np.gradient(means, WAVELENGTH, axis=1),
        BACKGROUND_ERROR * np.ones_like(means),
    )
    return covariances + sum(outer(fault @ project) for fault in faults)


def _odd_clouds(
    peculiars: Library,
    stars: Stars,
    means: np.ndarray,
    normal: np.ndarray,
    whiten: np.ndarray,
    project: np.ndarray,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The means and covariances of each of `ODDITIES`."""
    flux, types = at_unit_j(peculiars.sample.flux), peculiars.types
    expected = stars.means(types.clip(NODES[0]))
    oddness = (((flux - expected) * whiten) ** 2).mean(axis=1)
    trust = 2 / (1 + oddness / np.median(oddness))
    every = Stars(flux, types, trust * (types > NODES[0] - 0.5))
    shared = _covariances(every, expected, means, project, ODD_WIDTH)
    sizes, directions = (part[..., -MAIN_AXES:] for part in np.linalg.eigh(normal))
    main = (directions * sizes[:, None]) @ directions.mT
    steps = sum(outer((means * step) @ project) for step in STEPS)
    clouds = []
    for oddity in ODDITIES:
        rows = np.isin(peculiars.kinds, oddity.examples) & (types + oddity.later > NODES[0] - 0.5)
        examples = Stars(flux[rows], types[rows] + oddity.later, trust[rows])
        expected = stars.means(examples.types)
        shift = _shift(examples, expected, NODES, means, oddity.width)
        centres = expected + _shift(examples, expected, examples.types, expected, oddity.width)
        added = oddity.own * _covariances(examples, centres, means, project, oddity.width)
        added += oddity.shared * shared + oddity.main * main
        added += oddity.depth * outer(shift @ project) + oddity.bands**2 * steps
        clouds.append((at_unit_j(means + shift), normal + added))
    return clouds


def _covariances(
    stars: Stars, expected: np.ndarray, means: np.ndarray, project: np.ndarray, width: float
) -> np.ndarray:
    """Σ w δ δᵀ at each node, for departures from what is `expected` of each star."""
    departure = (stars.flux - expected) / relative_scale(expected)
    near, pooled = (
        nearness(NODES, stars.types, reach) * np.sqrt(_rarity(stars.types))
        for reach in (width, POOLED_WIDTH)
    )
    weights = near / near.max(axis=1, keepdims=True)
    weights += POOLED_STARS * pooled / pooled.sum(axis=1, keepdims=True)
    weights *= stars.trust / weights.sum(axis=1, keepdims=True)
    moved = departure @ (relative_scale(means)[:, :, None] * project)
    return (moved.mT * weights[:, None]) @ moved


def _shift(
    stars: Stars, expected: np.ndarray, at: np.ndarray, normal: np.ndarray, width: float
) -> np.ndarray:
    """Σ w δ at these types, on the scale of their `normal` spectra."""
    departure = (stars.flux - expected) / relative_scale(expected)
    weights = (
        (nearness(at, stars.types, width) + 1e-4) * stars.trust * np.sqrt(_rarity(stars.types))
    )
    return weights @ departure / weights.sum(axis=1, keepdims=True) * relative_scale(normal)
