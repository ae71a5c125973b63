"""Distances and extinctions by source id, from a user's catalogue."""

from dataclasses import dataclass, replace

import numpy as np

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError
from secondlight.core.repeats import Merged
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia.columns import ID_ALIASES
from secondlight.gaia.ids import release_of
from secondlight.gaia.xp import Release, look_up
from secondlight.spectra.distances import (
    DISTANCE_ALIASES,
    IN_ARCSECONDS,
    MOST_AV,
    distances_in,
    extinctions_in,
    in_arcseconds,
)
from secondlight.twobody.observation import Surroundings

ALIASES = ID_ALIASES | DISTANCE_ALIASES


@dataclass(frozen=True)
class Catalogue:
    """`faults` says why a source's rows cannot be trusted, and is empty where they can."""

    source_id: np.ndarray
    around: Surroundings
    faults: np.ndarray
    release: Release | None = None

    @classmethod
    def read(cls, source: TableLike) -> "Catalogue":
        table = read_table(source, ALIASES, "source_id")
        if not any(name in table for name in ("distance", "parallax", "av")):
            raise InputError(f"{table.origin} has none of the columns parallax, distance and av")
        return replace(cls.of_table(table), release=release_of(table))

    @classmethod
    def of_table(cls, table: Columns) -> "Catalogue":
        distance, error = distances_in(table)
        av = extinctions_in(table)
        if np.any((av < -0.1) | (av > MOST_AV)):
            raise InputError(
                f"{table.origin} has an av outside 0 to {MOST_AV}; leave unknown values blank"
            )
        title = "distance" if "distance" in table else "parallax"
        columns = {title: np.where(distance > 0, distance, np.nan), f"{title}_error": error}
        columns |= {"av": av.clip(0), "av_error": extinctions_in(table, "av_error")}
        columns["in_arcseconds"] = np.where(in_arcseconds(table), 1.0, np.nan)
        merged = Merged.of(table.identifiers("source_id"), columns)
        *known, is_in_arcseconds = merged.columns.values()
        faults = np.where(
            merged.conflicts == "", "", "catalogue rows disagree on " + merged.conflicts
        )
        faults[is_in_arcseconds == 1] = IN_ARCSECONDS
        return cls(merged.keys, Surroundings(*known, *np.full((2, len(faults)), np.nan)), faults)

    def of(self, source_id: np.ndarray) -> Surroundings:
        known = vars(self.around).values()
        return Surroundings(
            *(look_up(source_id, self.source_id, values, np.nan) for values in known)
        )

    def faults_of(self, source_id: np.ndarray) -> np.ndarray:
        return look_up(source_id, self.source_id, self.faults, "")
