"""Bending a spectrum smoothly until it has given fluxes in a set of bands."""

import numpy as np

from secondlight.sed.grids import WAVELENGTH
from secondlight.spectra.bands import band_matrix
from secondlight.surveys.curves import known_bands

KNOTS = np.log(np.geomspace(0.1, 30, 58))
HATS = np.array([np.interp(np.log(WAVELENGTH), KNOTS, knot) for knot in np.eye(len(KNOTS))])


def pinning(flux, magnitudes, errors, stiffness):
    """The factor, on the grid, that gives surface `flux` these magnitudes by SVO id.

    `stiffness` is, for each step between two knots, the inverse of the change that it may make.
    """
    bands = [known_bands()[name] for name in magnitudes]
    wanted = np.log([b.zero_point for b in bands]) - 0.921 * np.array([*magnitudes.values()])
    matrix, weight = band_matrix(bands, WAVELENGTH), 1 / np.asarray(errors)
    steps, bend = np.diff(np.eye(len(KNOTS)), axis=0) * np.c_[stiffness], np.zeros(len(KNOTS))
    for _ in range(8):
        bent = flux * np.exp(bend @ HATS)
        slopes = (HATS * bent) @ matrix / (bent @ matrix)
        design = np.vstack([(slopes * weight).T, steps])
        misses = np.append((wanted - np.log(bent @ matrix)) * weight, -steps @ bend)
        bend += np.linalg.lstsq(design, misses)[0].clip(-2, 2)
    return np.exp(bend @ HATS)
