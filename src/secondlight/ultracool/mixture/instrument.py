"""What an instrument does to a spectrum on the grid: its coverage, its pixels and its blur."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from secondlight.spectra.resample import bin_edges, rebinning_matrix
from secondlight.ultracool.sample import CLEAR, WAVELENGTH, Pixels, Sample, blurring_matrix

# An instrument's ends are rounded outwards to these, in µm, so that a night's spectra share one.
# What a spectrum lacks between them is its own gap.
STARTS, ENDS = np.array([0.9, 1.05, 1.2, 1.42, 1.95]), np.array([1.35, 1.8, 2.2, 2.4])
FOREIGN_NOISE = 0.0024  # about S/N 30; a round guess
BLURS = (0.0, 0.022, 0.035, 0.055)  # µm FWHM, on top of the library's own


@dataclass(frozen=True)
class Instrument:
    """The default is the SpeX prism."""

    span: tuple[float, float] = (0.9, 2.4)
    pixels: Pixels | None = None
    blur: float = 0.0

    @property
    def seen(self) -> np.ndarray:
        return CLEAR & (self.span[0] <= WAVELENGTH) & (self.span[1] >= WAVELENGTH)

    def noise_floor(self, sample: Sample) -> np.ndarray:
        """Another instrument has faults that no SpeX spectrum shows, whatever its errors say."""
        return FOREIGN_NOISE * (sample.is_smoothed | (self != Instrument()))

    def observe(self, flux: np.ndarray) -> np.ndarray:
        """Library spectra, as they would reach the grid through this instrument."""
        if self.blur:
            flux = flux @ blurring_matrix(self.blur).T
        if self.pixels is None:
            return flux
        starts, ends = np.array(self.pixels)
        edges = bin_edges(WAVELENGTH)
        overlap = (
            np.minimum(ends[:, None], edges[1:]) - np.maximum(starts[:, None], edges[:-1])
        ).clip(0)
        spread = overlap / overlap.sum(axis=0).clip(1e-30)
        return flux @ rebinning_matrix(WAVELENGTH, starts, ends).T @ spread


def group_by_instrument(sample: Sample) -> dict[Instrument, np.ndarray]:
    """Rows by coverage and pixels. Blur cannot be read off a file, so it is left at zero."""
    seen = np.isfinite(sample.flux) & CLEAR
    first = WAVELENGTH[seen.argmax(axis=1)]
    last = WAVELENGTH[::-1][seen[:, ::-1].argmax(axis=1)]
    starts = STARTS[np.searchsorted(STARTS, first, side="right") - 1].tolist()
    ends = ENDS[np.searchsorted(ENDS, last)].tolist()
    groups = defaultdict(list)
    for row, (start, end, pixels) in enumerate(zip(starts, ends, sample.pixels, strict=True)):
        groups[(start, end), pixels].append(row)
    return {Instrument(*key): np.array(rows) for key, rows in groups.items()}
