"""One kind of body, and a hypothesis of one kind or a sum of two."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from secondlight.sed.grids import WAVELENGTH, Grid
from secondlight.sed.masses import SOLAR_RADIUS_PC
from secondlight.spectra.extinction import REFERENCE_AV, transmission
from secondlight.twobody.observation import Response

REGIMES = 8  # ranges of temperature, within each of which a family's scatter is taken as one
USUAL_AV = (0.08, 0.12)  # mean and spread in mag, for a nearby star
FINE_SHARE = 0.1  # of the variance between a cell's nodes, that which is left between neighbours
# λ F_λ summed over each of ten stretches from 0.35 to 1.4 µm.
BROAD_BANDS = WAVELENGTH[:, None] * (
    np.digitize(WAVELENGTH, np.geomspace(0.35, 1.4, 11))[:, None] == np.arange(1, 11)
)


class Nodes(NamedTuple):
    """A family as one response sees it. The last axis of each array is the node."""

    light: np.ndarray  # surface flux at each point
    log_prior: np.ndarray
    # The mean and variance of ln (R / pc)². The light that arrives is that at the surface, times
    # (R / distance)².
    log_size: np.ndarray
    size_variance: np.ndarray
    cell: np.ndarray
    regime: np.ndarray
    # These have no axis of nodes: the dimming per magnitude of A(V), in ln flux, and by regime the
    # fractional covariance of real stars about their node.
    dimming: np.ndarray
    scatter: np.ndarray


@dataclass(frozen=True, eq=False)
class Family:
    """A grid of nodes, each a model spectrum with its share of the family and its usual radius.

    The engine first tries one node from each `cell`, and then all the nodes of the good cells.
    """

    name: str
    # From a matrix on the grid's wavelengths to each node's surface F_λ through it.
    light: Callable[[np.ndarray], np.ndarray]
    teff: np.ndarray
    prior: np.ndarray
    radius: np.ndarray  # R☉
    radius_scatter: np.ndarray | float  # in ln radius
    cell: np.ndarray
    # From wavelengths in µm and a temperature, to how far real stars stray from the models.
    scatter: Callable[[np.ndarray, float], np.ndarray]
    # The usual A(V) of such a body, and its spread, where neither that nor a distance is known.
    usual_av: tuple[float, float] = USUAL_AV
    # In ln T: how far temperature scales differ, which no fit can show.
    teff_doubt: float = 0.01
    logg: np.ndarray | float = np.nan
    atmosphere: str = ""
    grid: Grid | None = None

    @classmethod
    def sketched(
        cls,
        name: str,
        flux: np.ndarray,
        teff: np.ndarray | float,
        radius: float,
        radius_scatter: float,
        scatter: Callable[[np.ndarray, float], np.ndarray],
        prior: np.ndarray | float = 1.0,
        usual_av: tuple[float, float] = USUAL_AV,
    ) -> "Family":
        """A rival: a few spectra of one usual radius, each in a cell of its own."""
        teff, radii, prior = (np.full(len(flux), x, float) for x in (teff, radius, prior))
        cell = np.arange(len(flux))
        return cls(
            name, flux.__matmul__, teff, prior, radii, radius_scatter, cell, scatter, usual_av
        )

    @cached_property
    def teff_step(self) -> np.ndarray:
        """The width in ln T that each node stands for."""
        values = np.log(np.unique(self.teff))
        steps = np.gradient(values) if len(values) > 1 else np.zeros(1)
        return np.interp(np.log(self.teff), values, steps)

    @cached_property
    def reach(self) -> np.ndarray:
        """The wavelength in µm at which each node's own model ends."""
        if self.grid is None:
            return np.full(len(self.teff), np.inf)
        logg = np.nan_to_num(np.broadcast_to(self.logg, self.teff.shape), nan=5.0)
        return self.grid.interpolate(self.grid.reach[:, 1:].clip(max=1e3), self.teff, logg)[:, 0]

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's cell, each cell's most typical node, and in ln flux how much brighter each
        node is than that one. All rest on `BROAD_BANDS`, and not on which points are observed."""
        cell = np.unique(self.cell, return_inverse=True)[1]
        light = self.light(BROAD_BANDS).clip(1e-200)
        # Shapes are compared where the body is bright, since nothing sees it elsewhere.
        bright = light / light.sum(axis=1, keepdims=True)
        members = (cell == np.arange(cell.max() + 1)[:, None]) * self.prior
        offsets = np.log(light) - (members @ np.log(light) / members.sum(axis=1)[:, None])[cell]
        brightening = (offsets * bright).sum(axis=1)
        distance = ((offsets - brightening[:, None]) ** 2 * bright).sum(axis=1)
        middle = np.where(members > 0, distance - 1e-4 * np.log(self.prior), np.inf).argmin(axis=1)
        return cell, middle, brightening - brightening[middle][cell]

    def seen_by(self, response: Response) -> tuple[Nodes, Nodes, np.ndarray]:
        """One node for each cell; all the nodes; and which of these each of the first is."""
        reddened = response.matrix * transmission(WAVELENGTH, REFERENCE_AV)[:, None]
        light, dimmed = np.split(
            self.light(np.hstack([response.matrix, reddened])).clip(1e-200), 2, 1
        )
        prior = self.prior / self.prior.sum()
        cell, middle, brightening = self._cells
        dimming = prior @ np.log(light / dimmed) / REFERENCE_AV
        log_size = 2 * np.log(self.radius * SOLAR_RADIUS_PC)
        size_variance = np.broadcast_to(2 * self.radius_scatter, prior.shape) ** 2

        cell_prior = np.bincount(cell, prior)
        # The size at which a cell's middle node is as bright as each of the others.
        # A cell's prior on ln (R / pc)² has their mean, and their variance plus each one's own.
        alike, share = log_size + brightening, prior / cell_prior[cell]
        cell_size = np.bincount(cell, share * alike)
        cell_variance = np.bincount(cell, share * (size_variance + (alike - cell_size[cell]) ** 2))
        # How the nodes differ in shape from their middle one adds Σ w δ δᵀ to the scatter.
        offsets = (np.log(light / light[middle][cell]) - brightening[:, None]).clip(-1, 1)

        edges = np.geomspace(self.teff.min(), self.teff.max() * 1.001, REGIMES + 1)
        regime = np.unique(np.digitize(self.teff[middle], edges), return_inverse=True)[1][cell]
        scatter, between = np.empty((2, regime.max() + 1, len(response), len(response)))
        for n in range(len(scatter)):
            weight = prior * (regime == n) / prior[regime == n].sum()
            scatter[n] = self.scatter(
                response.wavelength, float(np.exp(weight @ np.log(self.teff)))
            )
            between[n] = offsets.T * weight @ offsets

        coarse = Nodes(
            np.ascontiguousarray(light[middle].T),
            np.log(cell_prior),
            cell_size,
            cell_variance,
            np.arange(len(middle)),
            regime[middle],
            dimming,
            scatter + between,
        )
        fine = Nodes(
            np.ascontiguousarray(light.T),
            np.log(prior),
            log_size,
            size_variance,
            cell,
            regime,
            dimming,
            scatter + FINE_SHARE * between,
        )
        return coarse, fine, middle


@dataclass(frozen=True)
class Hypothesis:
    """`odds` are against a single white dwarf, in a sample that was chosen as white dwarfs.

    Hypotheses with one `model` add up to it. Those that are `common` are tried on every object,
    and the rest only where these leave doubt.
    """

    model: str
    families: tuple[Family, ...]
    odds: float
    common: bool = False
    # It is tried only on objects with a point redder than this, in µm.
    needs: float = 0.0

    @property
    def is_common_single(self) -> bool:
        return self.common and len(self.families) == 1

    @property
    def name(self) -> str:
        return " + ".join(family.name for family in self.families)


def product(*axes: np.ndarray | list[float]) -> list[np.ndarray]:
    """Every combination of the values, as an array for each axis."""
    return [axis.ravel().astype(float) for axis in np.meshgrid(*axes, indexing="ij")]


def cells(*axes: tuple[np.ndarray, int]) -> np.ndarray:
    """A label shared by the nodes that lie within so many steps of each other on every axis."""
    places = [np.unique(values, return_inverse=True)[1] // steps for values, steps in axes]
    return np.unique(places, axis=1, return_inverse=True)[1].ravel()


def interpolated(
    grid: Grid, teff: np.ndarray, logg: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    return lambda matrix: grid.interpolate(grid.flux @ matrix, teff, logg)


def bell(values: np.ndarray, centre: float, width: float) -> np.ndarray:
    """A Gaussian, up to a constant."""
    return np.exp(-0.5 * ((values - centre) / width) ** 2) / width
