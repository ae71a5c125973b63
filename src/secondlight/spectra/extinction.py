"""Interstellar extinction: Fitzpatrick (1999), with Indebetouw et al. (2005) in the infrared."""

from functools import cache

import numpy as np

from secondlight.core import store

# A(λ)/A(V) at J, H, Ks, W1 and W2, as VOSA applies that law.
INFRARED = {1.235: 0.305, 1.662: 0.193, 2.159: 0.125, 3.353: 0.071, 4.603: 0.050}
REFERENCE_AV = 0.3  # at which a broad band's dimming per magnitude is worked out


def extinction_ratio(wavelength: np.ndarray) -> np.ndarray:
    """A(λ)/A(V) for R(V) = 3.1, at wavelengths in µm. It is flat beyond 0.1 and 4.6 µm."""
    curve = _curve()
    return np.exp(
        np.interp(np.log(wavelength), np.log(curve["wavelength"]), np.log(curve["ratio"]))
    )


def transmission(wavelength: np.ndarray, av: np.ndarray | float) -> np.ndarray:
    return 10 ** (-0.4 * np.multiply.outer(av, extinction_ratio(wavelength)))


@cache
def _curve() -> store.Arrays:
    return store.cached("extinction", ["dust_extinction"], _compute_curve)


def _compute_curve() -> store.Arrays:
    from astropy import units as u
    from dust_extinction.parameter_averages import F99

    optical = np.geomspace(0.1001, 0.8, 300)
    ratio = np.append(F99(Rv=3.1)(optical * u.um), list(INFRARED.values()))
    return {"wavelength": np.append(optical, list(INFRARED)), "ratio": ratio}
