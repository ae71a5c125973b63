"""Hot stars in their planetary nebulae, and symbiotic stars, whose nebula lies beside a giant."""

from functools import partial

import numpy as np

from secondlight.sed.grids import blackbody, bundled_grid
from secondlight.twobody.families.emission import BALMER, at_unit, lines, thin_gas
from secondlight.twobody.family import Family, product
from secondlight.twobody.observation import correlated

CENTRAL_TEFF = 60_000.0
# [O III], [Ne III] and [S III]: wavelength in µm, and flux over that of [O III] 5007.
OXYGEN = ((0.5008, 1.0), (0.4960, 0.33), (0.3870, 0.09), (0.9533, 0.05), (0.9071, 0.02))
H_BETA_WIDTH = 0.1  # µm, against the nebula's own continuum


def _nebula(oxygen: np.ndarray) -> np.ndarray:
    """At 1 in the continuum near Hβ. `oxygen` is [O III] 5007 over Hβ."""
    return thin_gas(12_000) + H_BETA_WIDTH * (lines(BALMER) + oxygen[:, None] * lines(OXYGEN))


def nebulae(is_bright: bool) -> Family:
    """In a bright one the lines outshine the star."""
    gas, oxygen = product(
        [0.1, 0.3, 1, 4] if is_bright else [0.0005, 0.002, 0.006, 0.015, 0.04], [0.3, 3, 7, 13]
    )
    at_h_beta = blackbody(CENTRAL_TEFF, np.array([0.4863]))
    return Family.sketched(
        "nebula" if is_bright else "faint nebula",
        blackbody(CENTRAL_TEFF) + gas[:, None] * _nebula(oxygen) * at_h_beta,
        CENTRAL_TEFF,
        radius=0.4,
        radius_scatter=1.2,
        scatter=partial(scatter, lines=0.35) if is_bright else scatter,
        usual_av=(1.0, 1.5),
    )


def symbiotic_stars() -> Family:
    teff, gas, oxygen = product(
        [2700, 2900, 3100, 3300, 3600, 4000, 4800], [0.001, 0.004, 0.012, 0.04, 0.12, 0.4], [0.1, 2]
    )
    dwarfs = bundled_grid("dwarfs")
    giant = dwarfs.interpolate(dwarfs.flux, teff, np.full(len(teff), 5.0))
    flux = giant * (1 + gas[:, None] * _nebula(oxygen) / at_unit(giant, 0.8))
    return Family.sketched(
        "symbiotic star",
        flux,
        teff,
        radius=80,
        radius_scatter=0.8,
        scatter=giant_scatter,
        usual_av=(0.8, 1.5),
    )


def scatter(wavelength: np.ndarray, teff: float, lines: float = 0.025) -> np.ndarray:
    """Line ratios vary widely, and XP rings around strong lines. Having no slit, it also spreads a
    nebula's light over the spectrum, which shows most at the ends.

    The sizes were set on the tuning part of `hot_white_dwarfs_and_nebulae`.
    """
    rough = lines**2 * correlated(wavelength, 0.012, (0.36, 2), (0.5, 1), (0.66, 1), (0.72, 0.6))
    smooth = correlated(wavelength, 0.25, (0.2, 0.4), (0.36, 0.1), (0.6, 0.05), (1, 0.06), (2, 0.5))
    sizes = (0.36, 0.4), (0.42, 0.03), (0.45, 0), (0.88, 0), (0.95, 0.12), (1.01, 0.5), (1.03, 0)
    ends = correlated(wavelength, 0.05, *sizes)
    return rough + smooth + ends


def giant_scatter(wavelength: np.ndarray, teff: float) -> np.ndarray:
    """The giant's spectrum is a dwarf's, and Hα varies most of the lines."""
    h_alpha = correlated(wavelength, 0.015, (0.62, 0), (0.645, 0.2), (0.675, 0.2), (0.7, 0))
    return scatter(wavelength, teff, lines=0.06) + h_alpha
