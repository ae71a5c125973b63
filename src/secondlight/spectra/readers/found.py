"""What a layout yields for each object, and what all layouts use to make it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from astropy.io import fits

from secondlight.spectra.resample import merge_orders
from secondlight.spectra.spectrum import NoUsableFlux, Spectrum

# The later keyword wins.
TARGET_KEYWORDS = {
    "name": ("OBJECT", "TARGNAME", "DESIG", "OBJ_ID"),
    "ra": ("TCS_RA", "RA", "TARG_RA", "PLUG_RA", "RA_OBJ", "SRCRA"),
    "dec": ("TCS_DEC", "DEC", "TARG_DEC", "PLUG_DEC", "DEC_OBJ", "SRCDEC"),
    "date": ("SRT_DATE", "AVE_DATE", "OBSDATE", "DATE_OBS", "DATE-OBS"),
    "apertures": ("NAPS",),
}
SAME_RANGE = 0.8  # echelle orders share far less than this of their wavelengths


@dataclass(frozen=True)
class Found:
    """`read` is called on its own for each object, so that one fault costs only one row.

    Objects without a `label` are numbered.
    """

    label: str | None
    read: Callable[[], Spectrum]
    target: Mapping[str, str | float] = field(default_factory=dict)


def target_of(*headers: Mapping[str, Any]) -> dict[str, str | float]:
    target = {}
    for header in headers:
        for name, keywords in TARGET_KEYWORDS.items():
            for keyword in (keyword for keyword in keywords if keyword in header):
                with suppress(fits.VerifyError):
                    target[name] = header[keyword]
    return target


def are_orders(wavelengths: Sequence[np.ndarray]) -> bool:
    """Whether these are stretches of one spectrum, and not several objects over one range."""
    ranges = sorted((np.nanmin(x), np.nanmax(x)) for x in wavelengths if np.isfinite(x).any())
    return len(ranges) > 1 and all(
        min(end, next_end) - next_start < SAME_RANGE * min(end - start, next_end - next_start)
        for (start, end), (next_start, next_end) in pairwise(ranges)
    )


def merged(orders: Sequence[Callable[[], Spectrum]]) -> Spectrum:
    """An order that cannot be used is a gap, unless all are."""
    usable = []
    for read in orders:
        with suppress(NoUsableFlux):
            usable.append(read())
    return merge_orders(usable) if len(usable) > 1 else usable[0] if usable else orders[0]()


def orders_or_objects(
    wavelengths: Sequence[np.ndarray],
    reads: Sequence[Callable[[], Spectrum]],
    target: Mapping[str, str | float],
    label: str | None = None,
) -> Iterator[Found]:
    if len(reads) == 1 or are_orders(wavelengths):
        yield Found(label, lambda: merged(reads), target)
    else:  # the header's target is at most one of them
        yield from (Found(None, read) for read in reads)
