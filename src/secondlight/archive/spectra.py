"""The two routes to XP spectra. Each answers a batch of ids with the archive's own columns."""

import io
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from secondlight.archive.asking import Failed, Session
from secondlight.archive.tap import Tap
from secondlight.core.arrow import to_arrow
from secondlight.core.cells import Cells
from secondlight.core.reading import members
from secondlight.gaia.columns import ARRAY_COLUMNS
from secondlight.gaia.xp import DR3, DR4, Release

PRODUCTS = {DR3: "XP_CONTINUOUS", DR4: "MEAN_SPECTRUM_XP"}
XP_QUERY = (
    "SELECT xp.* FROM gaiadr3.xp_continuous_mean_spectrum AS xp "
    "JOIN TAP_UPLOAD.ids AS wanted ON xp.source_id = wanted.source_id"
)
NO_SPECTRA = pa.table({"source_id": pa.array([], pa.int64())})


@dataclass(frozen=True)
class XpTable:
    """DR3's spectra as a table of a TAP service, as AIP has them."""

    tap: Tap
    name: str = "AIP"
    most_ids: int = 2000

    def __call__(self, ids: np.ndarray) -> pa.Table:
        rows = self.tap.job(XP_QUERY, ids)
        return _checked(to_arrow(rows), ids) if len(rows) else NO_SPECTRA


@dataclass(frozen=True)
class DataLink:
    address: str
    session: Session
    release: Release
    most_ids: int
    name: str = "ESA's DataLink"

    def __call__(self, ids: np.ndarray) -> pa.Table:
        """The reply is a zip, one plain CSV, or no bytes at all if no source has a spectrum."""
        request = {
            "ID": ",".join(map(str, ids)),
            "RELEASE": f"Gaia {self.release.name}",
            "RETRIEVAL_TYPE": PRODUCTS[self.release],
            "DATA_STRUCTURE": "DATAMODEL_GAIA",
            "FORMAT": "csv",
            "VALID_DATA": "false",
            "USE_ZIP_ALWAYS": "true",
        }
        reply = io.BytesIO(self.session.post(self.address, request).content)
        tables = [_csv(text) for file in members(reply, list) if (text := file.read())]
        if not sum(map(len, tables)):
            return NO_SPECTRA
        return _checked(pa.concat_tables(tables, promote_options="permissive"), ids)


def _csv(text: bytes) -> pa.Table:
    types = dict.fromkeys(ARRAY_COLUMNS, pa.string()) | {"source_id": pa.int64()}
    options = pyarrow.csv.ConvertOptions(column_types=types)
    table = pyarrow.csv.read_csv(pa.BufferReader(text), convert_options=options)
    if not text.endswith(b"\n") and text.count(b'"') % 2:
        raise Failed("the reply was cut short")
    return table


def _checked(table: pa.Table, ids: np.ndarray) -> pa.Table:
    """With its arrays as numbers, in the archive's own precision."""
    if not {"source_id", "bp_coefficients"} <= set(table.column_names):
        raise Failed("the reply holds no XP spectra")
    if not np.isin(table["source_id"], ids).all():
        raise Failed("the reply holds sources that were not asked for")
    for name in set(ARRAY_COLUMNS) & set(table.column_names):
        cells = Cells.of(table[name], np.float64 if name.endswith("coefficients") else np.float32)
        arrays = pa.ListArray.from_arrays(np.append(0, np.cumsum(cells.lengths)), cells.values)
        table = table.set_column(table.column_names.index(name), name, arrays)
    return table
