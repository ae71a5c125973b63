"""What single stars of each type look like, and how they differ from one another."""

from dataclasses import asdict, dataclass

import numpy as np

from secondlight.core import store
from secondlight.ultracool.library import Library
from secondlight.ultracool.magnitudes import at_unit_j, j_flux
from secondlight.ultracool.sample import CLEAR, WAVELENGTH, gaps_filled
from secondlight.ultracool.templates import NODES, local_means, relative_scale

# These were set on unseen library singles and their blends.
COMPONENTS = 50
SLIT_LOSS = 0.15  # scatter of the slope and curvature in log wavelength
WAVELENGTH_ERROR = 0.001  # µm
BACKGROUND_ERROR = 0.005  # of the J flux
TYPE_VARIANCE = 0.5  # subtypes², within one node
POOLED_STARS = 20  # the weight of all types' covariance against that of nearby types
MAIN_AXES = 5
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
class Variation:
    """For each of `KINDS` and type node: a mean at unit J flux, and a covariance in `basis`."""

    means: np.ndarray
    covariances: np.ndarray
    basis: np.ndarray
    # The covariance of the spectrum with the type itself.
    along_type: np.ndarray
    noise_shape: np.ndarray

    @classmethod
    def fit(cls, library: Library) -> "Variation":
        singles, peculiars = (library[(library.kinds == "single") == is_] for is_ in (True, False))
        flux, types = at_unit_j(singles.sample.flux), singles.types
        error = gaps_filled(singles.sample.error) / j_flux(singles.sample.flux)[:, None]
        noise_shape = np.median(error / np.median(error, axis=1, keepdims=True), axis=0)
        whiten, noise = CLEAR / noise_shape, np.median(error / noise_shape, axis=1)

        # Hidden binaries and bad nights are outliers; each pass trusts them less.
        trust = np.ones(len(types))
        for _ in range(2):
            residual = (flux - local_means(flux, types, weights=trust)) * whiten
            trust = _trust((residual**2).mean(axis=1), types)
        weighted = flux * whiten * np.sqrt(trust * _rarity(types))[:, None]
        axes = np.linalg.eigh(weighted.T @ weighted)[1][:, ::-1][
            :, : min(COMPONENTS, len(flux) // 2)
        ]
        project = axes * whiten[:, None]

        for _ in range(3):
            means, own = (local_means(flux, types, at, trust) for at in (NODES, None))
            along_type = np.gradient(means @ project, axis=0)
            normal = _covariances(flux, own, types, trust, means, project, width=3.0)
            # A mean that rests on few stars, as at T9, is itself uncertain.
            leverage = local_means(np.eye(len(types)), types, NODES, trust) ** 2
            normal *= 1 + leverage.sum(axis=1)[:, None, None]
            normal += (leverage @ noise**2)[:, None, None] * np.eye(axes.shape[1])
            normal += _nuisance(means, project) + TYPE_VARIANCE * outer(along_type)
            residual = (flux - own) @ project
            precision = np.linalg.inv(normal + 3e-4 * np.eye(axes.shape[1]))[nearest_node(types)]
            trust = _trust(np.einsum("nk,nkl,nl->n", residual, precision, residual), types)

        odd_flux = at_unit_j(peculiars.sample.flux)
        odd_means = local_means(flux, types, peculiars.types.clip(NODES[0]), trust)
        oddness = (((odd_flux - odd_means) * whiten) ** 2).mean(axis=1)
        odd_trust = 2 / (1 + oddness / np.median(oddness))
        in_range = odd_trust * (peculiars.types > NODES[0] - 0.5)
        odd = _covariances(odd_flux, odd_means, peculiars.types, in_range, means, project, 5.0)
        sizes, directions = (part[..., -MAIN_AXES:] for part in np.linalg.eigh(normal))
        main = (directions * sizes[:, None]) @ directions.mT
        kinds = [(means, normal)]
        for oddity in ODDITIES:
            rows = np.isin(peculiars.kinds, oddity.examples)
            rows &= peculiars.types + oddity.later > NODES[0] - 0.5
            true = peculiars.types[rows] + oddity.later
            stars = (odd_flux[rows], local_means(flux, types, true, trust), true, odd_trust[rows])
            shift, scatter = _common_departure(*stars, means, project, oddity.width)
            added = oddity.own * scatter + oddity.shared * odd + oddity.main * main
            added += oddity.depth * outer(shift @ project)
            added += oddity.bands**2 * sum(outer((means * step) @ project) for step in STEPS)
            kinds.append((at_unit_j(means + shift), normal + added))

        basis = np.linalg.lstsq(flux @ project, flux)[0]  # extends the axes into the telluric bands
        parts = (*zip(*kinds, strict=True), basis, TYPE_VARIANCE * along_type, noise_shape)
        return cls(*(np.array(part, np.float32) for part in parts))

    def to_arrays(self) -> store.Arrays:
        """A covariance is kept as its Cholesky factor, which survives half precision."""
        arrays = asdict(self)
        covariances = arrays.pop("covariances").astype(float)
        factors = np.linalg.cholesky(covariances + 1e-8 * np.eye(len(self.basis)))
        return arrays | {"factors": factors.astype(np.float16)}

    @classmethod
    def from_arrays(cls, arrays: store.Arrays) -> "Variation":
        factors = arrays.pop("factors").astype(np.float32)
        return cls(covariances=factors @ factors.mT, **arrays)


def nearest_node(types: np.ndarray) -> np.ndarray:
    return (types.round() - NODES[0]).clip(0, len(NODES) - 1).astype(int)


def outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None]


def _kernel(at: np.ndarray, types: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((at[:, None] - types) / width) ** 2)


def _rarity(types: np.ndarray) -> np.ndarray:
    """Weights that keep hundreds of M dwarfs from drowning a handful of T dwarfs."""
    return 1 / _kernel(types, types, 2.0).sum(axis=1)


def _trust(misfit: np.ndarray, types: np.ndarray) -> np.ndarray:
    """A weight that falls as a star misses its mean by more than its neighbours in type do."""
    near = _kernel(types, types, 3.0)
    typical = np.exp(near @ np.log(misfit + 1e-12) / near.sum(axis=1))
    return 1.5 / (0.5 + misfit / typical)


def _covariances(
    flux: np.ndarray,
    own_means: np.ndarray,
    types: np.ndarray,
    trust: np.ndarray,
    means: np.ndarray,
    project: np.ndarray,
    width: float,
) -> np.ndarray:
    """At each node, the scatter of nearby stars' fractional departures, applied to its mean."""
    departure = (flux - own_means) / relative_scale(own_means)
    near, pooled = (_kernel(NODES, types, w) * np.sqrt(_rarity(types)) for w in (width, 8.0))
    weights = near / near.max(axis=1, keepdims=True)
    weights += POOLED_STARS * pooled / pooled.sum(axis=1, keepdims=True)
    weights *= trust / weights.sum(axis=1, keepdims=True)
    moved = departure @ (relative_scale(means)[:, :, None] * project)
    return (moved.mT * weights[:, None]) @ moved


def _common_departure(
    flux: np.ndarray,
    own_means: np.ndarray,
    types: np.ndarray,
    trust: np.ndarray,
    means: np.ndarray,
    project: np.ndarray,
    width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """At each node, how stars of one kind depart from normal ones on average, and their scatter."""
    departure = (flux - own_means) / relative_scale(own_means)

    def shift(at: np.ndarray, normal: np.ndarray) -> np.ndarray:
        weights = (_kernel(at, types, width) + 1e-4) * trust * np.sqrt(_rarity(types))
        return weights @ departure / weights.sum(axis=1, keepdims=True) * relative_scale(normal)

    centres = own_means + shift(types, own_means)
    return shift(NODES, means), _covariances(flux, centres, types, trust, means, project, width)


def _nuisance(means: np.ndarray, project: np.ndarray) -> np.ndarray:
    slope = np.log(WAVELENGTH / 1.2)
    faults = (
        SLIT_LOSS * means * slope,
        SLIT_LOSS * means * slope**2,
        WAVELENGTH_ERROR * np.gradient(means, WAVELENGTH, axis=1),
        BACKGROUND_ERROR * np.ones_like(means),
    )
    return np.sum([outer(fault @ project) for fault in faults], axis=0)
