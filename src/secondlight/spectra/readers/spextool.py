"""Spextool's images: rows of wavelength, flux, noise and flags; planes of apertures in orders."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from secondlight.core.reading import Block
from secondlight.spectra.readers.found import Found, merged, target_of
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    images = [(b, planes) for b in blocks if b.kind == "image" and len(planes := _planes(b))]
    for block, planes in images:
        header = block.header
        stated = {
            "wavelength_unit": units.wavelength or header.get("XUNITS"),
            "flux_unit": units.flux or header.get("YUNITS"),
        }
        apertures = max(len(planes) // int(header.get("NORDERS") or 1), 1)
        for n in range(apertures):
            orders = [partial(_order, plane, **stated) for plane in planes[n::apertures]]
            # The first aperture is the header's target, and goes by the file's own name.
            label = None if len(images) > 1 else str(n + 1) if n else ""
            yield Found(label, partial(merged, orders), {} if n else target_of(header))


def _planes(block: Block) -> np.ndarray:
    """None of them, unless the first row runs steadily up or down, as only wavelengths do."""
    shape, header = block.hdu.shape, block.header
    if "XUNITS" not in header and (header.get("CRVAL1", 0) not in (0, 1) or "WAT2_001" in header):
        return np.empty(0)  # the wavelengths are in the header
    is_transposed = len(shape) == 2 and shape[0] > shape[1]
    if len(shape) not in (2, 3) or not 2 <= shape[-1 if is_transposed else -2] <= 4:
        return np.empty(0)
    image = block.data.T if is_transposed else block.data
    planes = image.reshape(-1, *image.shape[-2:])
    steps = np.diff(planes[0, 0])
    rising, falling = np.sum(steps > 0), np.sum(steps < 0)
    return planes if min(rising, falling) < 0.2 * max(rising, falling) else np.empty(0)


def _order(plane: np.ndarray, **units: str | None) -> Spectrum:
    wavelength, flux, *rest = plane
    if len(rest) == 2:
        flux = np.where(np.nan_to_num(rest[1]) == 0, flux, np.nan)
    return Spectrum.from_arrays(wavelength, flux, *rest[:1], **units)
