"""Hot and dead pixels that a file does not mark."""

from dataclasses import replace

import numpy as np

from secondlight.spectra.spectrum import Spectrum

WINDOW = np.arange(-3, 4)
SIGNIFICANCE = 5  # errors from the median of the window
SMALLEST_SPIKE = 0.1  # of the mean flux; smaller ones, deep in a band, change nothing
# How far a real pixel stands out from its neighbours, as a share of their flux. Set on the SpeX
# standards; in pixels as wide as SHARP_PEAK (µm), a T dwarf's J peak looks like a spike itself.
SHARPEST_LINE, SHARP_PEAK = 0.3, 0.011
DEEPEST_LINE = 0.6


def without_spikes(spectrum: Spectrum) -> tuple[Spectrum, int]:
    """With gaps for the pixels that stand far from the median of seven; and how many did.

    That median ignores three bad pixels, even side by side, and follows any steady slope.
    """
    good = np.flatnonzero(np.isfinite(spectrum.flux))
    flux, error = spectrum.flux[good], spectrum.error[good]
    if len(flux) < len(WINDOW):
        return spectrum, 0
    # Only a pixel near a jump can be one, and most spectra have none.
    size = np.abs(flux)
    least = SMALLEST_SPIKE * size.mean()
    usual = np.maximum(SHARPEST_LINE * size, SIGNIFICANCE * error).clip(least)
    jumps = np.flatnonzero(2 * np.abs(flux[1:] - flux[:-1]) > np.minimum(usual[1:], usual[:-1]))
    if not len(jumps):
        return spectrum, 0
    last = len(flux) - 1
    odd = np.unique(np.add.outer(jumps, [-1, 0, 1, 2]).clip(0, last))
    around = last - np.abs(last - np.abs(odd[:, None] + WINDOW))  # mirrored at the ends
    # A hot pixel's own error may have grown with it, so that is taken from its neighbours too.
    level, noise = np.sort([flux[around], error[around]])[..., 3]
    width = np.ptp(spectrum.wavelength[good[around]], axis=1) / 6
    excess = flux[odd] - level
    natural = np.where(excess > 0, SHARPEST_LINE, DEEPEST_LINE) + (width / SHARP_PEAK) ** 4
    limit = np.maximum(SIGNIFICANCE * noise, natural * np.abs(level)).clip(least)
    spikes, cleaned = good[odd[np.abs(excess) > limit]], spectrum.flux.copy()
    cleaned[spikes] = np.nan
    return replace(spectrum, flux=cleaned), len(spikes)
