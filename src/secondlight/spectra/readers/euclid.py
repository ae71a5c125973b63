"""Euclid's combined spectra. Each object has a header `K_META`, a table `K_COMBINED1D_SIGNAL`, and
the dithers that went into that table."""

from collections.abc import Iterator, Sequence
from functools import partial

from secondlight.core.reading import Block
from secondlight.spectra.readers.found import Found, target_of
from secondlight.spectra.readers.table import spectrum_from_block
from secondlight.spectra.units import Units

COMBINED = "_COMBINED1D_SIGNAL"


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    headers = {block.name: block.header for block in blocks}
    for block in (block for block in blocks if block.name.endswith(COMBINED)):
        target = target_of(headers.get(block.name.replace(COMBINED, "_META"), {}), block.header)
        label = str(target["name"]) if "name" in target else None
        yield Found(label, partial(spectrum_from_block, block, units), target)
