"""LAMOST's images of five rows. Its later releases are ordinary tables."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from astropy.table import Table

from secondlight.core.reading import Block
from secondlight.spectra.readers.found import Found, target_of
from secondlight.spectra.readers.table import spectrum_from_table
from secondlight.spectra.units import Units

ROWS = ("flux", "ivar", "wavelength", "and_mask", "or_mask")


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    for block in (block for block in blocks if block.kind == "image"):
        if block.hdu.shape[:-1] == (len(ROWS),) and np.all(np.diff(block.data[2]) > 0):
            table = Table(list(block.data), names=ROWS)
            yield Found(None, partial(spectrum_from_table, table, units), target_of(block.header))
