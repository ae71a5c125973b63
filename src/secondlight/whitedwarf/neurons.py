"""What kind of star lands on each neuron of a trained map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.table import Table

from secondlight.core.arrays import QUARTILES, quartiles_of
from secondlight.core.metrics import Rate
from secondlight.core.notes import note, some_of
from secondlight.core.repeats import Merged
from secondlight.core.tables import TableLike
from secondlight.gaia import cuts
from secondlight.gaia.calibration import at_unit_visual, calibration_matrix
from secondlight.gaia.columns import ID_ALIASES
from secondlight.gaia.xp import NO_ID, Release, look_up
from secondlight.spectra.distances import distances_in
from secondlight.whitedwarf.labels import Labels
from secondlight.whitedwarf.map_search import XpMap

ALIASES = ID_ALIASES | {
    "teff": ["TeffH", "teff_H"],
    "phot_variable_flag": ["VarFlag"],
    "period": [],
}
NEARBY = 100.0  # pc
PARALLAX_CUTS = (1, 2, 3, 5, 7, 10, 15, 20, 30)


def read_stars(catalogue: TableLike) -> Table:
    """A catalogue's quantities in order of `source_id`, with NaN for those that it lacks."""
    table = cuts.read_gaia(catalogue, ALIASES, "source_id")
    distance = distances_in(table)[0]
    flag = np.strings.upper(table.text("phot_variable_flag"))
    stars = Merged.of(
        table.identifiers("source_id"),
        {
            "distance": distance,
            "bp_rp": cuts.values_of(table, "bp_rp"),
            "absolute_g": table.numbers("phot_g_mean_mag", below=99) + 5 - 5 * np.log10(distance),
            "parallax_over_error": cuts.values_of(table, "parallax_over_error"),
            "teff": table.numbers("teff"),
            "period": table.quantities("period", "d"),
            "variable": np.where(flag == "", np.nan, flag == "VARIABLE"),
        },
    )
    for name in sorted(set(stars.conflicts) - {""}):
        ids = some_of(stars.keys[stars.conflicts == name])
        note(f"{table.origin}: rows disagree on {name}, which is left blank, for {ids}")
    return Table({"source_id": stars.keys} | stars.columns)


def contamination(stars: Table, labels: Labels) -> Table:
    """The share of classified stars that are no white dwarfs, above each cut in parallax S/N."""
    is_contaminant = np.isin(stars["source_id"], labels.contaminants)
    classified = is_contaminant | np.isin(stars["source_id"], labels.source_id)
    rates = [
        Rate.of(is_contaminant[classified & (stars["parallax_over_error"] > cut)])
        for cut in PARALLAX_CUTS
    ]
    return Table(
        rows=[
            (c, r.value, r.low, r.high, r.size) for c, r in zip(PARALLAX_CUTS, rates, strict=True)
        ],
        names=["parallax_over_error", "contamination", "low", "high", "n"],
    )


@dataclass(frozen=True)
class Census:
    """The usable sources of a map. `data` are their coefficients, at unit length."""

    xp_map: XpMap
    release: Release
    source_id: np.ndarray
    neurons: np.ndarray
    data: np.ndarray
    labels: np.ndarray
    stars: Table | None = None
    control: np.ndarray | None = None

    def values(self, name: str) -> np.ndarray:
        """A column of `stars` for each source."""
        if self.stars is None:
            return np.full(len(self.source_id), np.nan)
        ids, values = (np.asarray(self.stars[column]) for column in ("source_id", name))
        return look_up(self.source_id, ids, values, np.nan)

    @cached_property
    def members(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.neurons == n) for n in range(self.xp_map.settings.size**2)]

    def quartiles(self, name: str) -> np.ndarray:
        """A row for each neuron."""
        values = self.values(name)
        known = (values[rows][np.isfinite(values[rows])] for rows in self.members)
        return np.array(list(map(quartiles_of, known)))

    def spectrum(self, rows: np.ndarray) -> np.ndarray:
        """The median calibrated flux of these sources, each at 1 near 550 nm."""
        flux = self.data[rows] @ calibration_matrix(self.release)
        return np.median(at_unit_visual(flux, self.release), axis=0)

    def prototype(self, neuron: int) -> int:
        """The row of the member that is nearest to the neuron's median."""
        data = self.data[self.members[neuron]]
        return self.members[neuron][np.square(data - np.median(data, axis=0)).sum(axis=1).argmin()]

    def single_like(self, neuron: int) -> int | None:
        """The single neuron whose members are nearest in colour, which the coefficients give."""
        flux = self.xp_map.som.weights.reshape(len(self.members), -1)
        flux = flux @ calibration_matrix(self.release)
        blue = self.release.wavelength < 0.66
        colour = np.arctan2(flux[:, blue].sum(axis=1), flux[:, ~blue].sum(axis=1))
        singles = np.flatnonzero(self.xp_map.labels.fraction <= 0.5)
        return singles[np.abs(colour[singles] - colour[neuron]).argmin()] if len(singles) else None

    def table(self) -> Table:
        neurons = np.arange(len(self.members))

        def count(chosen: np.ndarray) -> np.ndarray:
            return np.bincount(self.neurons[chosen], minlength=len(neurons))

        table = self.xp_map.columns(neurons)
        table["sources"] = [len(rows) for rows in self.members]
        table["known"], table["binaries"] = self.xp_map.labels.known, self.xp_map.labels.positives
        table["prototype"] = [
            self.source_id[self.prototype(n)] if len(rows) else NO_ID
            for n, rows in enumerate(self.members)
        ]
        if self.stars is not None:
            for name in ("bp_rp", "teff"):
                for suffix, values in zip(QUARTILES, self.quartiles(name).T, strict=True):
                    table[f"{name}_{suffix}"] = values.astype(np.float32)
            flagged = count(np.isfinite(self.values("variable")))
            table["variable_share"] = count(self.values("variable") == 1) / np.where(
                flagged, flagged, np.nan
            )
        if self.control is not None:
            table["control"] = count(np.isin(self.source_id, self.control))
        return table
