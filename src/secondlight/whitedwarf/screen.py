"""A cheap look at each XP spectrum, which spares ordinary stars the full test.

It is a small network that `tools/fit_screen.py` trains to foresee that test's verdict.
"""

from functools import cache

import numpy as np

from secondlight.core import store
from secondlight.core.files import BUNDLED
from secondlight.gaia.calibration import corrected_coefficients
from secondlight.gaia.xp import Xp
from secondlight.whitedwarf.binning import CENTRES, binning_matrix

NOISE_BANDS = np.digitize(CENTRES, [0.42, 0.64])[:, None] == np.arange(3)
# The mean W/m²/nm at 1 pc of a star of M_G = 10. A cool white dwarf can look like an ordinary
# star, but is far fainter than this.
BRIGHTEST_SPARED = 2.5e-13
LOWEST_SCREENED_SNR = 20  # below it, simulated white dwarfs passed for ordinary stars


def features(xp: Xp) -> tuple[np.ndarray, np.ndarray]:
    """Each spectrum's shape and noise, which are NaN where it lacks either; and its flux."""
    assert xp.errors is not None
    matrix = binning_matrix(xp.release)
    flux = corrected_coefficients(xp) @ matrix
    variance = xp.errors**2 @ matrix**2 @ NOISE_BANDS
    mean = flux.mean(axis=1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.log(np.sqrt(variance) / mean)
        return np.hstack([np.arcsinh(flux / mean / 0.03), noise]), mean[:, 0]


def log_odds(values: np.ndarray, network: store.Arrays) -> np.ndarray:
    """That the full test is not needed. Each layer after the first gives max(x, 0) W + b."""
    values = values.astype(np.float32)
    for layer in range(int(network["layers"])):
        values = (values.clip(0) if layer else values) @ network[f"w{layer}"] + network[f"b{layer}"]
    return values[:, 0]


def is_ordinary(xp: Xp, distance: np.ndarray) -> np.ndarray:
    """Only spectra like those that the network learnt from are judged, and no faint nearby star."""
    if xp.is_sampled or xp.errors is None:
        return np.zeros(len(xp), bool)
    (values, flux), network = features(xp), _network()
    in_range = (values > network["lowest"]) & (values < network["highest"])
    is_sure = log_odds(np.where(in_range, values, 0), network) > network["threshold"]
    is_sure &= xp.snr() > LOWEST_SCREENED_SNR
    return in_range.all(axis=1) & is_sure & ~(flux * distance**2 < BRIGHTEST_SPARED)


@cache
def _network() -> store.Arrays:
    return store.load(BUNDLED / "screen.npz", "table")[0]
