"""DESI's spectra and coadds, through specutils: three arms, with a row for each target."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from astropy.io import fits

from secondlight.core.reading import Block
from secondlight.spectra.readers.found import Found, merged
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units

# The data model's units, which specutils wants in each header. The resolution is not needed.
UNITS = {
    "WAVELENGTH": "Angstrom",
    "FLUX": "1e-17 erg / (s cm2 Angstrom)",
    "IVAR": "1e34 s2 cm4 Angstrom2 / erg2",
    "MASK": "",
}
ARM = re.compile(rf"[BRZ]_({'|'.join(UNITS)})")
TARGET = {"name": "TARGETID", "ra": "TARGET_RA", "dec": "TARGET_DEC"}


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    parts = [block for block in blocks if ARM.fullmatch(block.name)]
    if not parts:
        return
    from specutils import SpectrumList

    for part in parts:
        part.hdu.header["BUNIT"] = UNITS[part.name[2:]]
    hdus = fits.HDUList([fits.PrimaryHDU(), *(part.hdu for part in parts)])
    arms = SpectrumList.read(hdus, format="DESI coadd")
    fibres = next((block.data for block in blocks if block.name == "FIBERMAP"), None)
    known = {} if fibres is None else {k: c for k, c in TARGET.items() if c in fibres.colnames}
    for row in range(len(arms[0].flux) if arms[0].flux.ndim > 1 else 1):
        target = {key: fibres[column][row].item() for key, column in known.items()}  # type: ignore[index]
        reads = [partial(_arm, arm, row, units) for arm in arms]
        yield Found(
            str(target["name"]) if "name" in target else None, partial(merged, reads), target
        )


def _arm(arm: Any, row: int, units: Units) -> Spectrum:
    return Spectrum.from_specutils(arm[row] if arm.flux.ndim > 1 else arm, units.flux)
