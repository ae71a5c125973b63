"""Filter curves: those of the known surveys, and a user's own."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from secondlight.core import store
from secondlight.core.columns import Columns
from secondlight.core.errors import InputError, naming, parsing
from secondlight.core.files import BUNDLED, MEGABYTE, PathLike
from secondlight.core.reading import Block, read_blocks
from secondlight.spectra.bands import AB, Band
from secondlight.spectra.units import to_microns
from secondlight.surveys.known import PASSBANDS
from secondlight.surveys.names import band_named

ENERGY_COUNTER = 0  # SVO's `DetectorType`


@cache
def known_bands() -> dict[str, Band]:
    bundled, metadata = store.load(BUNDLED / "curves.npz", "table")
    curves = bundled | store.cached("bands", ["speclite"], speclite_curves)
    bands = {}
    for name, (_, _, band) in PASSBANDS.items():
        wavelength, response = curves[band.curve] if band.curve in curves else _shape(band.curve)
        bands[name] = Band(wavelength, response, band.zero_point or metadata["vega"][name])
    return bands


def speclite_curves() -> store.Arrays:
    from speclite.filters import load_filter

    keys = [band.curve for _, _, band in PASSBANDS.values() if band.curve.startswith("speclite:")]
    curves = {key: load_filter(key.partition(":")[2]) for key in keys}
    return {key: np.array([c.wavelength / 1e4, c.response]) for key, c in curves.items()}


def _shape(curve: str) -> np.ndarray:
    """A flat top with soft edges."""
    centre, width, softness = map(float, curve.removeprefix("shape:").split(","))
    offset = np.linspace(-1, 1, 200) * (width / 2 + 8 * softness)
    response = 1 / (1 + np.exp((np.abs(offset) - width / 2) / softness))
    return np.array([(centre + offset) / 1000, response])


def read_bands(paths: Iterable[PathLike]) -> dict[str, Band]:
    """A user's curves. SVO's VOTables bring their id and Vega zero point; plain tables of
    wavelength and response are named after their file, and are AB."""
    bands: dict[str, Band] = {}
    for path in map(Path, paths):
        with naming(path), parsing("filter curve"):
            blocks = read_blocks(path, ["wavelength", "transmission", "response"], 16 * MEGABYTE)
            tables = [block for block in blocks if block.kind == "table"]
            if len(tables) != 1 and not (tables and all("filterID" in t.header for t in tables)):
                raise InputError(f"holds {len(tables)} curves; save each in a file of its own")
            bands |= dict(_user_band(block, path.name.rsplit(".", 1)[0]) for block in tables)
    return bands


def _user_band(block: Block, file_name: str) -> tuple[str, Band]:
    table, stated = block.data, block.header
    curve = np.array([Columns(table, {}).as_written(name) for name in table.colnames[:2]])
    wavelength, response = curve[:, np.argsort(curve[0])]
    if not (np.isfinite(curve).all() and response.max() > 0 and wavelength[0] > 0):
        raise InputError("a curve needs positive wavelengths and a response without gaps")
    # Unlike spectra, curves reach the ultraviolet, where Å and nm overlap.
    unit = str(table.columns[0].unit or "") or ("um" if wavelength[0] < 100 else None)
    if unit is None and 1000 < wavelength[0] < 2500:
        raise InputError("wavelengths could be in Å or nm; save the curve in µm")
    if int(stated.get("DetectorType", 1)) == ENERGY_COUNTER:
        response = response / wavelength
    name = str(stated.get("filterID", file_name))
    name = band_named(name) if "filterID" in stated else name
    is_ab = name.startswith("OAJ/") or (name in PASSBANDS and PASSBANDS[name][2].zero_point == AB)
    zero_point = AB if is_ab or stated.get("MagSys") == "AB" else float(stated.get("ZeroPoint", AB))
    return name, Band(to_microns(wavelength, unit), response.clip(0), zero_point)
