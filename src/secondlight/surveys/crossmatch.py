"""Finding Gaia's stars in another survey's table."""

from collections.abc import Sequence

import numpy as np

from secondlight.core.columns import Aliases, Columns, plain
from secondlight.spectra.sky import (
    GAIA_EPOCH,
    degrees,
    moved,
    nearest_of,
    pairs_within,
    separation,
    years_of,
)
from secondlight.surveys.record import Catalogue

EPOCH_SPREAD = 8.0  # years by which a row's own epoch may differ from its survey's
POSITIONS = {
    "own_ra": ["RAJ2000", "RA_ICRS", "RAdeg", "raMean", "_RAJ2000", "ra"],
    "own_dec": ["DEJ2000", "DE_ICRS", "DEdeg", "decMean", "_DEJ2000", "dec"],
}


def position_aliases(catalogue: Catalogue) -> Aliases:
    return POSITIONS | {"own_epoch": catalogue.epoch_columns}


def own_positions(names: Sequence[str]) -> Aliases:
    """A cross-match keeps the user's position, and puts the survey's own after it."""
    return {
        axis: [name for name in reversed(names) if plain(name) in map(plain, spellings)]
        for axis, spellings in POSITIONS.items()
    }


def search_radius(catalogue: Catalogue, proper_motions: np.ndarray) -> float:
    fastest = float(np.nan_to_num(np.hypot(*proper_motions.T)).max(initial=0))
    return catalogue.radius + EPOCH_SPREAD * fastest / 1000


def nearest_rows(
    catalogue: Catalogue,
    table: Columns,
    usable: np.ndarray,
    positions: np.ndarray,
    proper_motions: np.ndarray,
) -> np.ndarray:
    """For each Gaia position, the nearest usable row once moved to that row's epoch; or −1."""
    theirs = degrees(table.text("own_ra"), table.text("own_dec"))
    epoch = _epochs(catalogue, table)
    roughly = moved(positions, proper_motions, catalogue.epoch - GAIA_EPOCH)
    star, row = pairs_within(roughly, theirs, search_radius(catalogue, proper_motions))
    gap = separation(
        moved(positions[star], proper_motions[star], epoch[row] - GAIA_EPOCH), theirs[row]
    )
    close = (gap < catalogue.radius) & usable[row]
    return nearest_of(star[close], row[close], gap[close], len(positions))[0]


def _epochs(catalogue: Catalogue, table: Columns) -> np.ndarray:
    years = years_of(table.numbers("own_epoch"))
    return np.where(np.abs(years - catalogue.epoch) < 2 * EPOCH_SPREAD, years, catalogue.epoch)
