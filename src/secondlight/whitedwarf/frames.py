"""The companion test on a pandas frame."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from secondlight.core.arrow import from_pandas, to_arrow
from secondlight.core.columns import Columns
from secondlight.gaia.columns import wanted_columns, xp_from_arrow
from secondlight.gaia.xp import Xp
from secondlight.whitedwarf.catalogue import ALIASES, Catalogue
from secondlight.whitedwarf.scanner import Scanner


def score_frame(frame: Any) -> Any:
    """The companion test, as LSDB's `map_partitions` calls it.

    Args:
        frame: A pandas frame of XP columns, with any of `parallax`, `parallax_error` and `av`.

    Returns:
        A frame with the same index. An empty one still has the usual columns.

    Example:
        >>> import pandas as pd
        >>> len(score_frame(pd.read_parquet("mock/xp.parquet")[:5]))
        5
    """
    scanner = Scanner()
    table = scanner.score(Xp.of_fault("empty"))  # a stand-in row gives the columns their types
    if len(frame):
        spectra = frame[wanted_columns(list(frame.columns), True)]
        xp = xp_from_arrow(pa.Table.from_pandas(spectra, preserve_index=False))
        assert xp is not None
        known = from_pandas(frame.select_dtypes("number").reset_index(drop=True))
        known["source_id"] = rows = np.arange(len(frame))  # a frame may repeat an id, or lack one
        scanner = Scanner(catalogue=Catalogue.of_table(Columns(known, ALIASES)), screens=True)
        table = scanner.score(scanner.vet(replace(xp, source_id=rows)))
        table["source_id"] = xp.source_id
    return to_arrow(table).to_pandas()[: len(frame)].set_axis(frame.index)
