"""What an instrument does to a spectrum on the grid: its coverage, its pixels and its blur."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from secondlight.spectra.resample import bin_edges, rebinning_matrix
from secondlight.ultracool.sample import CLEAR, WAVELENGTH, Pixels, Sample, blurring_matrix

# Coverage is kept in blocks, so that spectra with a few bad pixels share one instrument.
BLOCK_STARTS = np.arange(0, len(WAVELENGTH) - 4, 8)
BLOCK_OF_BIN = np.searchsorted(BLOCK_STARTS, np.arange(len(WAVELENGTH)), side="right") - 1
MOST_BRIDGED = 2  # so few missing blocks are filled in, which needs no instrument of its own
FOREIGN_NOISE = 0.0024  # about S/N 30
BLURS = (0.0, 0.022, 0.035, 0.055)  # µm FWHM, on top of the library's own


@dataclass(frozen=True)
class Instrument:
    """The default is the SpeX prism."""

    missing_blocks: tuple[int, ...] = ()
    pixels: Pixels | None = None
    blur: float = 0.0

    @property
    def seen(self) -> np.ndarray:
        return CLEAR & ~np.isin(BLOCK_OF_BIN, self.missing_blocks)

    @property
    def noise_floor(self) -> float:
        """Another instrument has faults that no SpeX spectrum shows, whatever its errors say."""
        is_spex = self.pixels is None and not self.blur and len(self.missing_blocks) <= 4
        return 0.0 if is_spex else FOREIGN_NOISE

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
    lost = np.add.reduceat(np.isnan(sample.flux) & CLEAR, BLOCK_STARTS, axis=1, dtype=int)
    missing = 4 * lost > np.add.reduceat(CLEAR, BLOCK_STARTS, dtype=int)
    missing[missing.sum(axis=1) <= MOST_BRIDGED] = False
    groups = defaultdict(list)
    for row, pixels in enumerate(sample.pixels):
        groups[missing[row].tobytes(), pixels].append(row)
    return {
        Instrument(tuple(np.flatnonzero(missing[rows[0]]).tolist()), pixels): np.array(rows)
        for (_, pixels), rows in groups.items()
    }
