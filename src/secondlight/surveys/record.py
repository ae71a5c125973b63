"""What is known of one survey."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from secondlight.core.columns import Columns
from secondlight.spectra.bands import AB

# Takes a table and a band's place in its survey, and picks out rows.
Flags = Callable[[Columns, int], np.ndarray]

VEGA = 0.0  # stands for a zero point that `tools/build_sed.py` works out from Vega's spectrum


def _no_rows(table: Columns, place: int) -> np.ndarray:
    return np.zeros(len(table.table), bool)


@dataclass(frozen=True)
class Passband:
    id: str  # SVO's
    curve: str  # `speclite:NAME`, `splat:NAME`, or `shape:CENTRE,WIDTH,SOFTNESS` in nm
    zero_point: float = AB  # Jy at magnitude zero
    # Names that need no survey beside them: other ids, and archives' columns with their errors'.
    aliases: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    saturates: float = -np.inf  # brighter than this magnitude
    usual_error: float = 0.1  # mag, for a point that comes without one
    # From the catalogue's magnitudes to those of the band's own system.
    correction: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def short(self) -> str:
        return self.id.rpartition(".")[2]


@dataclass(frozen=True)
class Catalogue:
    """How a survey's rows are matched to stars. `photometry --vizier` asks for those with an id."""

    epoch: float
    radius: float = 1.5  # arcsec
    vizier: str = ""
    epoch_columns: Sequence[str] = ()


@dataclass(frozen=True)
class Survey:
    name: str
    bands: Sequence[Passband]
    # Words that, before or after a band's short name, say that it is this survey's.
    prefixes: Sequence[str] = ()
    catalogue: Catalogue | None = None
    # Each flag's column, with the other names that it goes by.
    flag_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_bad: Flags = _no_rows
    is_limit: Flags = _no_rows
    blank_error_is_limit: bool = False
    # Other VizieR tables copy a survey's points, sometimes wrongly, so its own tables win.
    own_tables: Sequence[str] = ()
