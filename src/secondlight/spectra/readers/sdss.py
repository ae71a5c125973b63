"""SDSS's `spec` and `spSpec` files, through specutils. Later tables hold the coadd's exposures."""

from collections.abc import Iterator, Sequence

from astropy.io import fits

from secondlight.core.reading import Block
from secondlight.spectra.readers.found import Found, target_of
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units

COADD_COLUMNS = {"flux", "loglam", "ivar", "and_mask"}


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    first = blocks[0]
    coadds = [block for block in blocks if block.name == "COADD" and block.kind == "table"]
    if len(coadds) == 1 and set(map(str.lower, coadds[0].hdu.columns.names)) >= COADD_COLUMNS:
        # A bare first header leaves the unit to specutils, which cannot parse all that SDSS wrote.
        hdus, loader = [fits.PrimaryHDU(), coadds[0].hdu], "SDSS-III/IV spec"
    elif first.header.get("TELESCOP") == "SDSS 2.5-M" and first.header.get("NAXIS2") == 5:
        hdus, loader = [first.hdu], "SDSS-I/II spSpec"
    else:
        return

    def read() -> Spectrum:
        import specutils

        spectrum = specutils.Spectrum.read(fits.HDUList(hdus), format=loader)
        return Spectrum.from_specutils(spectrum, units.flux)

    yield Found("", read, target_of(first.header))
