"""White dwarfs that no bundled model describes: metal-lined, carbon, magnetic or infrared-faint.

Each is a helium atmosphere behind a sketch of what absorbs its light. The sketches and their depths
were set on the tuning parts of `typed_singles` and `forty_parsec_singles`.
"""

import numpy as np

from secondlight.sed.grids import WAVELENGTH, bundled_grid
from secondlight.sed.masses import cooling_tracks
from secondlight.twobody.families.white_dwarf import by_teff, temperatures
from secondlight.twobody.family import Family, cells, product
from secondlight.twobody.observation import correlated

# Optical depth against wavelength in µm.
CLEAR = np.zeros(len(WAVELENGTH))
METALS = np.interp(
    WAVELENGTH, [0.3, 0.385, 0.4, 0.44, 0.49, 0.515, 0.54], [1.5, 1, 0.5, 0.1, 0.05, 0.2, 0]
)
SWAN_BANDS = np.interp(WAVELENGTH, [0.39, 0.43, 0.465, 0.51, 0.555, 0.6], [0, 0.5, 1, 1, 0.35, 0])
COLLISIONS = np.interp(WAVELENGTH, [0.6, 0.9, 1.25, 2.2, 5], [0, 0.2, 0.55, 1.1, 1.6])
# An optical depth, the hottest star that shows it, and its share of the stars that are cooler.
KINDS = (
    (CLEAR, 30_000, 1.0),
    *((depth * METALS, 13_000, share) for depth, share in ((0.5, 0.3), (1.1, 0.15), (1.9, 0.05))),
    *(
        (depth * SWAN_BANDS, 9000, share)
        for depth, share in ((0.25, 0.3), (0.55, 0.15), (0.9, 0.05))
    ),
    *(
        (depth * COLLISIONS, 6500, share)
        for depth, share in ((0.5, 0.2), (1.1, 0.1), (2, 0.05), (3.2, 0.03))
    ),
)


def unusual() -> Family:
    grid = bundled_grid("db")
    depth, hottest, share = map(np.array, zip(*KINDS, strict=True))
    axis = temperatures(grid, 3800, 30_000, step=0.05)
    kind, teff = product(np.arange(len(KINDS)), axis)
    kind, teff = (values[teff <= hottest[kind.astype(int)]] for values in (kind.astype(int), teff))
    logg = np.full(len(teff), 8.0)

    def light(matrix: np.ndarray) -> np.ndarray:
        passed = (grid.flux * np.exp(-tau) @ matrix for tau in depth)
        return np.vstack(
            [grid.interpolate(f, teff[kind == k], logg[kind == k]) for k, f in enumerate(passed)]
        )

    return Family(
        "unusual white dwarf",
        light,
        teff,
        share[kind] * by_teff(teff, peak=8000),
        cooling_tracks(envelope="thin").radius_at_gravity(teff, logg),
        radius_scatter=0.2,
        cell=cells((teff, 3), (kind, 1)),
        scatter=scatter,
        logg=logg,
        atmosphere="helium",
        grid=grid,
    )


def scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    """Free enough in the blue for any lines; but not in the red, where a companion would show."""
    sizes = (0.38, 0.14), (0.45, 0.07), (0.52, 0.06), (0.6, 0.025), (0.72, 0.01), (0.8, 0.005)
    lines = correlated(wavelength, 0.02, *sizes)
    smooth = correlated(
        wavelength, 0.25, (0.2, 0.7), (0.35, 0.2), (0.55, 0.03), (0.8, 0.01), (2, 0.03)
    )
    cool = np.interp(teff, [4500, 6500], [1, 0])
    return (
        lines
        + smooth
        + cool**2 * correlated(wavelength, 0.3, (0.4, 0.1), (0.7, 0.03), (0.9, 0.04), (1.3, 0.12))
    )
