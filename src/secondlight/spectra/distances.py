"""A table's distances and extinctions, whether it gives distances as such or as parallaxes."""

import numpy as np

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError

DISTANCE_ALIASES = {
    "distance": ["dist", "r_med_geo", "rgeo", "d_pc"],
    "distance_error": ["distance_err", "dist_err", "e_dist", "ed_pc"],
    "parallax": ["plx"],
    "parallax_error": ["e_plx", "parallax_err", "plx_err"],
    "av_error": ["av_err", "e_av"],
    "av": ["meanAV"],
}
LOWEST_PARALLAX_SNR = 4  # below it, the inverse of a parallax is no distance
NEAREST_STAR = 0.8  # arcsec
MOST_AV = 20  # mag; nothing is seen in the optical through more
IN_ARCSECONDS = "parallax seems to be in arcseconds; give it in mas, or name it parallax (arcsec)"


def parallaxes_in(table: Columns) -> tuple[np.ndarray, np.ndarray]:
    """In mas, with their errors; NaN where they give no distance."""
    parallax = table.quantities("parallax", "mas")
    error = table.quantities("parallax_error", "mas", below=99)
    if "parallax_error" in table and "parallax" in table and not table.unit("parallax_error"):
        error = error * table.factor("parallax", "mas")  # a unit is often stated only once
    usable = (parallax > 0) & ~(parallax < LOWEST_PARALLAX_SNR * error)
    return np.where(usable, parallax, np.nan), error


def in_arcseconds(table: Columns) -> np.ndarray:
    """The rows whose parallax is, as mas, smaller or more exact than any telescope has measured.

    Gaia's best errors are near 0.01 mas. If most rows are such, so is every row that could be.
    """
    parallax, error = parallaxes_in(table)
    possible = parallax < NEAREST_STAR
    sure = possible & np.where(error > 0, (error < 0.003) | (parallax < 0.04), parallax < 0.1)
    is_mostly = 2 * sure.sum() > np.isfinite(parallax).sum()
    return (possible if is_mostly else sure) & np.isnan(table.quantities("distance", "pc"))


def refuse_arcseconds(table: Columns) -> None:
    """For a command that has no row in which to say so."""
    if 2 * in_arcseconds(table).sum() > np.isfinite(parallaxes_in(table)[0]).sum():
        raise InputError(f"{table.origin}: {IN_ARCSECONDS}")


def distances_in(table: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Distances and their errors in pc; NaN where unknown."""
    parallax, error = parallaxes_in(table)
    distance, distance_error = (
        table.quantities(name, "pc") for name in ("distance", "distance_error")
    )
    distance = np.where(np.isnan(distance), 1000 / parallax, distance)
    return distance, np.where(np.isnan(distance_error), distance * error / parallax, distance_error)


def extinctions_in(table: Columns, name: str = "av") -> np.ndarray:
    return table.quantities(name, "mag", below=99)
