"""What the families of white dwarfs share: their nodes, their prior and their radii."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from secondlight.sed.grids import Grid
from secondlight.sed.masses import Envelope, cooling_tracks
from secondlight.twobody.family import Family, bell, cells, interpolated, product
from secondlight.twobody.observation import correlated

# Of white dwarfs in pairs, the light ones that the companion has stripped. A round guess.
STRIPPED_SHARE = 0.4
GRAVITY_STEP = 0.25  # in log g
RADIUS_SCATTER = 0.09  # in ln R: half of what one step in gravity makes


def temperatures(grid: Grid, coolest: float, hottest: float, step: float = 0.03) -> np.ndarray:
    """Steps in ln T, which widen above 25,000 K, where colours change little."""
    teff = [max(coolest, grid.teff.min())]
    while (following := teff[-1] * (1 + step * max(1, teff[-1] / 25_000))) <= min(
        hottest, grid.teff.max()
    ):
        teff.append(following)
    return np.array(teff)


def paired(family: Family) -> Family:
    """Beside a companion, a white dwarf is often light, having been stripped in a common envelope.
    It is also hotter, as in both SDSS's pairs and the paper's."""
    stripped = bell(np.asarray(family.logg), 7.5, 0.22) / _by_gravity(np.asarray(family.logg))
    hotter = by_teff(family.teff, 16_000) / by_teff(family.teff)
    return replace(
        family, prior=family.prior * hotter * (1 - STRIPPED_SHARE + STRIPPED_SHARE * stripped)
    )


def cool_continuum(wavelength: np.ndarray) -> np.ndarray:
    """How far the coolest stars stray from either atmosphere's models."""
    return correlated(wavelength, 0.35, (0.36, 0.1), (0.5, 0.02), (0.9, 0.015), (2, 0.06))


def by_teff(teff: np.ndarray, peak: float = 11_500) -> np.ndarray:
    """Per unit of ln T. The coolest are seen in so small a volume that few are in any sample."""
    return (bell(np.log(teff), np.log(peak), 0.5) + 0.02) * np.minimum(teff / 8000, 1) ** 3


def _by_gravity(logg: np.ndarray) -> np.ndarray:
    return 0.7 * bell(logg, 7.97, 0.17) + 0.3 * bell(logg, 7.85, 0.55)


def white_dwarfs(
    name: str,
    grid: Grid,
    atmosphere: str,
    teff: np.ndarray,
    scatter: Callable[[np.ndarray, float], np.ndarray],
    gravities_in_cell: int = 3,
) -> Family:
    """The prior is that of a flux-limited sample: a peak at 0.6 M☉, with light and heavy wings."""
    widths = np.gradient(np.log(teff)) if len(teff) > 1 else np.ones(1)
    gravities = np.arange(6.5, 9.3, GRAVITY_STEP)
    node_teff, logg = product(teff, gravities)
    envelope: Envelope = "thin" if atmosphere == "helium" else "thick"
    return Family(
        name,
        interpolated(grid, node_teff, logg),
        node_teff,
        np.outer(widths * by_teff(teff), _by_gravity(gravities)).ravel(),
        cooling_tracks(envelope=envelope).radius_at_gravity(node_teff, logg),
        RADIUS_SCATTER,
        cells((node_teff, 3), (logg, gravities_in_cell)),
        scatter,
        logg=logg,
        atmosphere=atmosphere,
        grid=grid,
    )
