"""Spextool's images: rows of wavelength, flux, noise and flags; planes of apertures in orders."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns
from secondlight.core.reading import Block
from secondlight.spectra.readers.bad_pixels import bad_pixels, is_mark
from secondlight.spectra.readers.found import Found, merged, target_of
from secondlight.spectra.readers.images import companions, has_own_scale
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
        for name, other in companions(block, blocks).items() if blocks[1:] else ():
            if is_mark(name) and other.data.size == planes[:, 1].size:
                bad = bad_pixels(Columns(Table({name: other.data.ravel()}), {}))
                planes[:, 1][bad.reshape(len(planes), -1)] = np.nan
        apertures = max(len(planes) // int(header.get("NORDERS") or 1), 1)
        for n in range(apertures):
            orders = [partial(_order, plane, **stated) for plane in planes[n::apertures]]
            # The first aperture is the header's target, and goes by the file's own name.
            label = None if len(images) > 1 else str(n + 1) if n else ""
            yield Found(label, partial(merged, orders), {} if n else target_of(header))


def _planes(block: Block) -> np.ndarray:
    """None of them, unless the first row runs steadily up or down, as only wavelengths do."""
    shape = block.hdu.shape
    if has_own_scale(block.header) or "WAT2_001" in block.header or is_mark(block.name):
        return np.empty(0)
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
