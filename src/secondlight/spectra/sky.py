"""Positions on the sky: reading them, moving them between epochs, and matching them."""

import re

import numpy as np

SEXAGESIMAL = re.compile(r"\s*([+-]?)(\d+)[\s:hd]+(\d+)[\s:m']+(\d+\.?\d*)[s\"]?\s*")
GAIA_EPOCH = 2016.0
POSITION_ALIASES = {
    "ra": ["RAJ2000", "RA_ICRS", "_RAJ2000"],
    "dec": ["DEJ2000", "DE_ICRS", "_DEJ2000"],
}
MAS = np.radians(1 / 3.6e6)


def degrees(ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
    """An (n, 2) array from decimal degrees or sexagesimal text; NaN if unreadable or a filler."""
    angles = np.array(
        [[_angle(str(a), 15), _angle(str(d), 1)] for a, d in zip(ra, dec, strict=True)]
    ).reshape(-1, 2)
    return np.where((np.abs(angles) <= [360, 90]).all(axis=1, keepdims=True), angles, np.nan)


def _angle(text: str, degrees_per_unit: int) -> float:
    if parts := SEXAGESIMAL.fullmatch(text):
        size = degrees_per_unit * (int(parts[2]) + int(parts[3]) / 60 + float(parts[4]) / 3600)
        return -size if parts[1] == "-" else size
    try:
        return float(text)
    except ValueError:
        return np.nan


def years_of(date: np.ndarray) -> np.ndarray:
    """From years, modified Julian dates or Julian dates."""
    days = date - np.where(date > 1e6, 2451545, 51544.5)
    return np.where(date > 3000, 2000 + days / 365.25, date)


def unit_vectors(positions: np.ndarray) -> np.ndarray:
    ra, dec = np.radians(positions).T
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def moved(
    positions: np.ndarray, proper_motions: np.ndarray, years: np.ndarray | float
) -> np.ndarray:
    """Positions after `years`, for motions in mas/yr with the cos(dec) factor, as Gaia gives."""
    ra, dec = np.radians(positions).T
    east = np.column_stack([-np.sin(ra), np.cos(ra), 0 * ra])
    north = np.column_stack([-np.sin(dec) * np.cos(ra), -np.sin(dec) * np.sin(ra), np.cos(dec)])
    step = np.nan_to_num(proper_motions) * MAS * np.reshape(years, (-1, 1))
    x, y, z = (unit_vectors(positions) + step[:, :1] * east + step[:, 1:] * north).T
    return np.degrees(
        np.column_stack([np.arctan2(y, x) % (2 * np.pi), np.arctan2(z, np.hypot(x, y))])
    )


def pairs_within(
    positions: np.ndarray, catalogue: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `positions` and of `catalogue` that lie within `radius` arcsec of each other."""
    from scipy.spatial import KDTree

    ours, theirs = (np.flatnonzero(np.isfinite(p).all(axis=1)) for p in (positions, catalogue))
    one = KDTree(unit_vectors(positions[ours]))
    other = KDTree(unit_vectors(catalogue[theirs]))
    close = one.sparse_distance_matrix(other, 1000 * MAS * radius, output_type="ndarray")
    return ours[close["i"]], theirs[close["j"]]


def separation(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In arcsec, for small angles."""
    return np.linalg.norm(unit_vectors(one) - unit_vectors(other), axis=1) / (1000 * MAS)


def nearest_of(
    ours: np.ndarray, theirs: np.ndarray, distance: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of `count` rows: its nearest partner (or −1), the distance, and how many."""
    nearest, gap = np.full(count, -1), np.full(count, np.nan)
    order = np.argsort(distance, kind="stable")
    rows, first = np.unique(ours[order], return_index=True)
    nearest[rows], gap[rows] = theirs[order[first]], distance[order[first]]
    return nearest, gap, np.bincount(ours, minlength=count)


def nearest_within(
    positions: np.ndarray, catalogue: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ours, theirs = pairs_within(positions, catalogue, radius)
    return nearest_of(ours, theirs, separation(positions[ours], catalogue[theirs]), len(positions))
