"""What every layout of photometry is read into."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns, plain
from secondlight.core.errors import InputError
from secondlight.spectra.bands import AB, Band
from secondlight.spectra.distances import (
    DISTANCE_ALIASES,
    distances_in,
    extinctions_in,
    in_arcseconds,
)
from secondlight.surveys.names import BARE, band_columns, band_named
from secondlight.surveys.points import MAG_TO_FRACTION, Points

ALIASES = {
    "name": ["object", "source_id", "GaiaEDR3", "GaiaDR3", "id", "Source"],
    "band": ["filter", "sed_filter"],
    "mag": ["magnitude"],
    "mag_error": ["mag_err", "e_mag", "magnitude_error", "mag_unc", "dmag", "mag_sigma", "emag"],
    "system": ["mag_system", "magsys"],
    "quality": ["ph_qual", "qph", "Qflg"],
    "flux": ["flux_jy", "flux_mjy", "flux_ujy", "flux_density", "fnu"],
    "flux_error": [f"flux_{e}{u}" for e in ("error", "err") for u in ("", "_jy", "_mjy", "_ujy")]
    + [f"flux_{u}_{e}" for e in ("error", "err") for u in ("jy", "mjy", "ujy")]
    + ["e_flux", "eflux"],
    "error": ["err", "uncertainty", "sigma"],
    "unit": ["flux_unit"],
    "is_limit": [
        "upper_limit",
        "limit",
        "is_upper_limit",
        "uplim",
        "ul",
        "upper",
        "is_upper",
        "lim",
    ],
    "is_corrected": [],
    **DISTANCE_ALIASES,
    "distance": [*DISTANCE_ALIASES["distance"], "dis"],
    "period": [],
    "age": [],
}


@dataclass(frozen=True)
class Rows:
    """A table's points, and for each of its rows the object's name and what is known of it.

    Without `names`, the table is of one object, which goes by its file's name.
    """

    points: Points
    names: np.ndarray | None
    properties: dict[str, np.ndarray]

    @classmethod
    def of(cls, table: Columns, points: Points, has_names: bool = True) -> "Rows":
        distance, distance_error = distances_in(table)
        properties = {
            "distance": distance,
            "distance_error": distance_error,
            **{name: extinctions_in(table, name) for name in ("av", "av_error")},
            "period": table.quantities("period", "d"),
            "age": table.quantities("age", "Gyr", below=99 / table.factor("age", "Gyr")),
            "in_arcseconds": np.where(in_arcseconds(table), 1.0, np.nan),
        }
        if has_names:
            name = table.name("name")
            is_rounded = table.table[name].dtype.kind == "f" and np.any(
                table.as_written(name) > 1e15
            )
            if is_rounded or plain(name) in ("sourceid", "gaiaedr3", "gaiadr3"):
                table.identifiers("name")  # refuses ids that have been through a float
        return cls(points, table.text("name") if has_names else None, properties)

    def __len__(self) -> int:
        return len(self.properties["distance"])

    def __bool__(self) -> bool:
        return True

    def named(self, default: str) -> "Rows":
        return self if self.names is not None else replace(self, names=np.full(len(self), default))

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        starts = np.cumsum([0, *map(len, parts)])
        return cls(
            Points.join(
                [
                    replace(p.points, row=p.points.row + s)
                    for p, s in zip(parts, starts, strict=False)
                ]
            ),
            np.concatenate([np.asarray(part.names) for part in parts]),
            {
                key: np.concatenate([p.properties[key] for p in parts])
                for key in parts[0].properties
            },
        )


def bands_in(table: Columns, bands: dict[str, Band]) -> np.ndarray:
    """Each row's SVO id; or, where it is no known band, its name as written."""
    spellings, spelling = np.unique(table.text("band"), return_inverse=True)
    own = {plain(name): name for name in bands if "/" not in name}
    ids = [s if s in bands else own.get(plain(s)) or band_named(s) for s in spellings.tolist()]
    with suppress(InputError):  # bare letters that could be of several surveys stay unknown
        bare = [name for name in ids if name not in bands and BARE.fullmatch(name)]
        decided = band_columns(Table([dict.fromkeys(bare, 15.0)])) if bare else {}
        ids = [decided.get(name, name) for name in ids]
    return np.array(ids, object)[spelling]


def as_magnitudes(
    band: np.ndarray, jansky: np.ndarray, error: np.ndarray, bands: dict[str, Band]
) -> tuple[np.ndarray, np.ndarray]:
    zero_point = np.array([bands[name].zero_point if name in bands else AB for name in band])
    jansky = np.where(jansky > 0, jansky, np.nan)
    return -2.5 * np.log10(jansky / zero_point), error / jansky / MAG_TO_FRACTION
