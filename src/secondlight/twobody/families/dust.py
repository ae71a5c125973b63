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
        prior=np.ones(len(teff)),
        radius=0.18 * 1000 / teff,
        radius_scatter=0.6,
        cell=cells((teff, 3)),
        scatter=lambda wavelength, _: correlated(wavelength, 0.4, (1, 0.15)),
    )
