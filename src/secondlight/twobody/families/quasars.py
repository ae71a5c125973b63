"""Quasars."""

import numpy as np

from secondlight.sed.grids import WAVELENGTH, blackbody
from secondlight.twobody.families.emission import at_unit, lines
from secondlight.twobody.family import Family, product
from secondlight.twobody.observation import correlated

# Rest wavelength and equivalent width in µm: Lyα, Si IV, C IV, C III], Mg II, Hβ with [O III], Hα.
LINES = (
    *((0.1216, 0.009), (0.140, 0.001), (0.1549, 0.004), (0.1905, 0.0025)),
    *((0.280, 0.004), (0.490, 0.008), (0.6565, 0.025)),
)


def quasars() -> Family:
    """A power law with broad lines. They are given a radius far too large for any real parallax."""
    # 1 + z, and the power of λ in F_λ.
    stretch, slope = product(np.geomspace(1.2, 4.2, 50), [-1.8, -1.3, -0.8])
    rest = WAVELENGTH / stretch[:, None]
    by_stretch = {s: 1 + s * lines(LINES, 0.01, s) for s in set(stretch)}
    emitted = np.array([by_stretch[s] for s in stretch])
    absorbed = np.interp(rest, [0.09, 0.1, 0.12, 0.1205], [0.2, 0.7, 0.7, 1])
    dusty = np.maximum(rest, 1) ** 1.2  # hot dust takes over past 1 µm
    shape = at_unit(rest ** slope[:, None] * emitted * absorbed * dusty, 0.6)
    flux = shape * blackbody(1e4, np.array([0.6]))
    return Family.sketched("quasar", flux, 1e4, radius=1000, radius_scatter=0.5, scatter=scatter)


def scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    rough = correlated(
        wavelength, 0.02, (0.2, 0.3), (0.36, 0.07), (0.55, 0.04), (0.9, 0.04), (1.2, 0.15)
    )
    return rough + correlated(
        wavelength, 0.25, (0.2, 0.4), (0.36, 0.1), (0.55, 0.05), (1, 0.05), (2, 0.3)
    )
