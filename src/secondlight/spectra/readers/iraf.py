"""IRAF's multispec files, whose dispersion functions specutils works out."""

from collections.abc import Iterator, Sequence

import numpy as np
from astropy.io import fits

from secondlight.core.reading import Block
from secondlight.spectra.readers.found import Found
from secondlight.spectra.readers.images import spectra_in_image
from secondlight.spectra.units import Units


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    for block in blocks:
        if block.kind == "image" and str(block.header.get("CTYPE1")).startswith("MULTISPE"):
            yield from spectra_in_image(block, _microns(block), blocks, units)


def _microns(block: Block) -> np.ndarray:
    """A row for each aperture. specutils is shown one band, since it cannot read several."""
    from specutils import SpectrumCollection

    hdu = fits.PrimaryHDU(block.data.reshape(-1, *np.atleast_2d(block.data).shape[-2:])[0])
    hdu.header.update({key: block.header[key] for key in block.header if key.startswith("WAT")})
    hdu.header.update(WCSDIM=2, CTYPE1="MULTISPE", CTYPE2="MULTISPE", BUNIT="Jy")
    collection = SpectrumCollection.read(fits.HDUList([hdu]), format="iraf")
    return collection.spectral_axis.to_value("um")
