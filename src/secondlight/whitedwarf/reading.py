"""Batches of XP spectra, or ordinary spectra, from whatever the user gave."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

import numpy as np
from astropy.table import Table

from secondlight.core.arrays import batches
from secondlight.core.errors import InputError
from secondlight.gaia.columns import Vet, xp_from_arrow
from secondlight.gaia.files import NotXp, Piece, read_piece, tables_from_astropy
from secondlight.gaia.xp import Xp
from secondlight.spectra.readers import Given
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units

XpSource: TypeAlias = Piece | Table | Given
# What was read, after its name in the `file` column.
Item: TypeAlias = tuple[str, Xp | Spectrum]

# The test has a fixed cost for each batch. One waits for so many to test, or so many in all.
ENOUGH_TESTED, MOST_JOINED = 256, 4096
SMALLEST_HALF = 64


@dataclass(frozen=True)
class Reader:
    """It skips the ids that are not in the sorted array `only`, if there is one."""

    only: np.ndarray | None = None
    with_correlations: bool = True
    units: Units = field(default_factory=Units)

    def __call__(self, source: XpSource, vet: Vet = lambda xp: xp) -> Iterator[Item]:
        """A file that fails gives what it held up to there, and then one row that says why."""
        if isinstance(source, Table):
            read = (xp_from_arrow(part, self.only, vet) for part in tables_from_astropy(source))
            yield from (("", xp) for xp in read if xp)
        elif isinstance(source, Given):
            yield from self._ordinary(source)
        else:
            try:
                for xp in read_piece(source, self.only, self.with_correlations, vet):
                    yield source.name, xp
            except NotXp as error:
                yield from self._ordinary(Given(source.name, source.path), str(error))
            except InputError as error:
                yield source.name, Xp.of_fault(str(error))

    def _ordinary(self, given: Given, not_xp: str = "") -> Iterator[Item]:
        for entry in given.entries(self.units):
            fault = not_xp if not_xp and entry.fault.startswith("no column") else entry.fault
            yield entry.name, entry.spectrum or Xp.of_fault(fault)


def rebatched(items: Iterable[Item]) -> Iterator[Item]:
    """In sizes that suit the test."""
    for key, run in groupby(items, lambda item: (item[0], getattr(item[1], "layout", None))):
        waiting: list[Xp] = []
        for name, item in run:
            if isinstance(item, Spectrum):
                yield name, item
                continue
            waiting.append(item)
            tested = sum(np.count_nonzero(xp.status == "ok") for xp in waiting)
            if tested >= ENOUGH_TESTED or sum(map(len, waiting)) >= MOST_JOINED:
                yield name, Xp.join(waiting)
                waiting = []
        if waiting:
            last = Xp.join(waiting)
            half = max(SMALLEST_HALF, (len(last) + 1) // 2)  # so that no thread idles at the end
            yield from ((key[0], part) for part in batches(last, half))
