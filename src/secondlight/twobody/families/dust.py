"""A disk of warm dust around a white dwarf."""

import numpy as np

from secondlight.sed.grids import blackbody
from secondlight.twobody.family import Family, cells
from secondlight.twobody.observation import correlated


def dust() -> Family:
    """A blackbody, whose radius is that of a sphere with the disk's area."""
    teff = np.geomspace(400, 1600, 24)
    return Family(
        "dust",
        lambda matrix: blackbody(teff) @ matrix,
        teff,
        np.ones(len(teff)),
        0.18 * 1000 / teff,
        0.6,
        cells((teff, 3)),
        lambda wavelength, _: correlated(wavelength, 0.4, (1, 0.15)),
    )
