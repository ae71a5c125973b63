"""Photometry by source id, to be fitted together with each source's spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError
from secondlight.gaia.columns import ID_ALIASES
from secondlight.gaia.xp import NO_ID, look_up
from secondlight.sed.source import Source
from secondlight.surveys.curves import known_bands
from secondlight.twobody.observation import Response, Surroundings
from secondlight.twobody.photometry import Photometry, band_response
from secondlight.whitedwarf.catalogue import Catalogue
from secondlight.whitedwarf.instruments import spectrum_response

# Gaia's magnitudes and synthetic J-PAS bands come from the spectrum, and must not count twice.
FROM_XP = ("GAIA/", "OAJ/")


@dataclass(frozen=True)
class Bands:
    """`points` has a row for each id of `catalogue`, and then an empty one for every other id."""

    catalogue: Catalogue
    points: Photometry

    @classmethod
    def of(cls, sources: Sequence[Source]) -> "Bands":
        names = Table({"source_id": [source.name for source in sources]})
        ids = Columns(names, ID_ALIASES, "the photometry").identifiers("source_id")
        ids, first, counts = np.unique(ids, return_index=True, return_counts=True)
        if not np.any(ids != NO_ID):
            raise InputError("the photometry must name its objects by their Gaia source_id")
        kept = [sources[n] for n in first.tolist()]
        faults = np.array([s.fault and f"photometry: {s.fault}" for s in kept])
        faults = np.where(counts > 1, "the photometry lists it more than once", faults)
        given = set[str]().union(*(source.bands for source in kept))
        used = frozenset(band for band in given if not band.startswith(FROM_XP))
        bands = joint_response(used).names[len(spectrum_response()) :]
        return cls(
            Catalogue(ids, Surroundings.of(kept), faults), Photometry.of([*kept, Source("")], bands)
        )

    @property
    def response(self) -> Response:
        return joint_response(frozenset(self.points.bands))

    def points_of(self, source_id: np.ndarray) -> Photometry:
        known = self.catalogue.source_id
        return self.points[look_up(source_id, known, np.arange(len(known)), -1)]


@lru_cache(maxsize=4)
def joint_response(bands: frozenset[str]) -> Response:
    spectrum = spectrum_response()
    return spectrum + band_response({n: known_bands()[n] for n in bands}) if bands else spectrum
