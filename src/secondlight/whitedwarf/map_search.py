"""The paper's search: a map of XP coefficients whose neurons are labelled by known sources."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from secondlight.core import store
from secondlight.core.errors import InputError, naming, parsing
from secondlight.core.files import PathLike
from secondlight.core.output import scatter
from secondlight.gaia.xp import Xp
from secondlight.som.labelling import FEWEST_KNOWN, NeuronLabels
from secondlight.som.map import MapSettings, Placement, Som, unit_length

KIND = "white dwarf map"
OFF_THE_MAP = "off the map"


@dataclass(frozen=True)
class XpMap:
    som: Som
    labels: NeuronLabels
    release: str
    settings: MapSettings
    # The squared distance from its neuron past which a source is unlike any that trained the map.
    reach: float

    @classmethod
    def train(
        cls,
        data: np.ndarray,
        labels: np.ndarray,
        release: str,
        settings: MapSettings,
        rng: np.random.Generator,
        fewest_known: int = FEWEST_KNOWN,
    ) -> tuple["XpMap", Placement]:
        """`data` are coefficients of unit length."""
        som = Som.train(data, settings, rng)
        placed = som.place(data)
        counted = NeuronLabels.count(placed.neurons, labels, settings.size**2, fewest_known)
        return cls(
            som, counted, release, settings, 2 * float(placed.squared_distances.max())
        ), placed

    def columns(self, neurons: np.ndarray) -> Table:
        fraction = self.labels.fraction
        verdict = np.select([fraction > 0.5, fraction <= 0.5], ["binary", "single"], "unlabelled")
        row, column = np.divmod(neurons, self.settings.size)
        return Table(
            {
                "neuron_row": row,
                "neuron_col": column,
                "binary_fraction": fraction[neurons],
                "map_verdict": verdict[neurons],
            }
        )

    def apply(self, xp: Xp) -> Table:
        """The map's columns for every source that has both bands, whatever its status."""
        rows = np.flatnonzero(xp.has_both_bands)
        if len(rows) and xp.release.name != self.release:
            raise WrongRelease(
                f"the map is of {self.release} coefficients, and these are {xp.release.name}"
            )
        data = unit_length(xp.values[rows]) if len(rows) else self.som.weights[0, :0]
        placed = self.som.place(data)
        columns = self.columns(placed.neurons)
        columns["map_verdict"] = np.where(
            placed.squared_distances > self.reach, OFF_THE_MAP, columns["map_verdict"]
        )
        return scatter(columns, rows, len(xp))

    def save(self, path: PathLike, **metadata: Any) -> None:
        arrays = {
            "weights": self.som.weights,
            "binaries": self.labels.positives,
            "known": self.labels.known,
        }
        store.save(
            path,
            KIND,
            arrays,
            release=self.release,
            reach=self.reach,
            fewest_known=self.labels.fewest_known,
            settings=asdict(self.settings),
            **metadata,
        )

    @classmethod
    def load(cls, path: PathLike) -> "XpMap":
        arrays, metadata = store.load(path, KIND)
        with naming(path), parsing(KIND):
            labels = NeuronLabels(arrays["binaries"], arrays["known"], metadata["fewest_known"])
            return cls(
                Som(arrays["weights"]),
                labels,
                metadata["release"],
                MapSettings(**metadata["settings"]),
                metadata["reach"],
            )


class WrongRelease(InputError):
    """Each release has its own basis functions, so their coefficients cannot be compared."""
