"""Cataclysmic variables: an accreting white dwarf, its disk, and sometimes its donor."""

import numpy as np

from secondlight.sed.grids import blackbody, bundled_grid
from secondlight.twobody.families.emission import at_unit, lines, thin_gas
from secondlight.twobody.family import Family, product
from secondlight.twobody.observation import correlated

# Dense gas has a flatter decrement than a nebula's, and shows He I.
DISK_LINES = (
    (0.6565, 1.3),
    (0.4863, 1.0),
    (0.4342, 0.85),
    (0.4103, 0.7),
    (0.3971, 0.55),
    (0.389, 0.5),
    (0.5877, 0.2),
)
H_BETA_WIDTH = 0.011  # µm, against the thin gas alone


def cataclysmic_variables() -> Family:
    """Optically thick light, plus thin gas with its Balmer jump in emission, plus an M5 donor."""
    teff, gas, gas_teff, donor = product(
        [8000, 11_000, 15_000, 25_000], [0.15, 0.4, 1, 2.5], [8000, 14_000], [0, 0.15, 0.5]
    )
    dwarfs = bundled_grid("dwarfs")
    cool = at_unit(dwarfs.interpolate(dwarfs.flux, np.array([3000.0]), np.array([5.0]))[0], 0.8)
    glow = np.array([thin_gas(t) for t in gas_teff]) + H_BETA_WIDTH * lines(DISK_LINES, 0.005)
    shape = at_unit(blackbody(teff), 0.52) + gas[:, None] * glow
    shape = at_unit(shape, 0.8) + donor[:, None] * cool
    flux = at_unit(shape, 0.52) * blackbody(12_000.0, np.array([0.52]))
    return Family.sketched(
        "cataclysmic variable",
        flux,
        teff,
        radius=0.035,
        radius_scatter=0.7,
        scatter=scatter,
        prior=np.where(donor > 0.2, 0.3, 1),
    )


def scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    """They flicker, and surveys catch them in different states."""
    rough = correlated(
        wavelength, 0.02, (0.2, 0.3), (0.36, 0.08), (0.45, 0.04), (0.9, 0.03), (1.2, 0.2)
    )
    return rough + correlated(
        wavelength, 0.3, (0.2, 0.5), (0.36, 0.1), (0.5, 0.04), (0.9, 0.04), (2, 0.3)
    )
