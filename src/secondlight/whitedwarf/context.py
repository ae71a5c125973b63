"""Candidates beside the rest of their sample, and beside other studies."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from secondlight.core.errors import InputError
from secondlight.core.metrics import Rate
from secondlight.core.repeats import Merged
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia.columns import ID_ALIASES

EMBEDDING_ALIASES = ID_ALIASES | {
    axis: [f"{method}{end}" for method in ("umap", "tsne", "dim") for end in (axis, number)]
    for axis, number in (("x", "1"), ("y", "2"))
}
BOUNDARY_ALIASES = {
    "name": ["boundary"],
    "bp_rp": ["colour", "color"],
    "absolute_g": ["M_G", "GMAG"],
}


@dataclass(frozen=True)
class Studies:
    """`embedding` has `x` and `y` in order of `source_id`. A boundary is rows of BP − RP, M_G."""

    embedding: Table | None
    boundaries: dict[str, np.ndarray]

    @classmethod
    def read(cls, embedding: TableLike | None, boundaries: TableLike | None) -> "Studies":
        return cls(
            None if embedding is None else _read_embedding(embedding),
            {} if boundaries is None else _read_boundaries(boundaries),
        )


def _read_embedding(source: TableLike) -> Table:
    table = read_table(source, EMBEDDING_ALIASES, "source_id", "x", "y")
    places = Merged.of(table.identifiers("source_id"), {axis: table.numbers(axis) for axis in "xy"})
    return Table({"source_id": places.keys} | places.columns)


def _read_boundaries(source: TableLike) -> dict[str, np.ndarray]:
    table = read_table(source, BOUNDARY_ALIASES, "bp_rp", "absolute_g")
    points = np.column_stack([table.numbers("bp_rp"), table.numbers("absolute_g")])
    names = table.text("name")
    lines = {name or "boundary": points[names == name] for name in dict.fromkeys(names.tolist())}
    for name, line in lines.items():
        if np.isfinite(line).all(axis=1).sum() < 2:
            raise InputError(f"{table.origin}: {name!r} needs two points or more to be a line")
    return lines


def variability(stars: Table, is_candidate: np.ndarray) -> Table:
    """The shares of candidates and of the rest that eclipse or vary (the paper's section 3.2)."""
    period, flag = (np.asarray(stars[name]) for name in ("period", "variable"))
    signs = {
        "eclipsing": (period > 0, np.full(len(stars), np.any(period > 0))),
        "variable": (flag == 1, np.isfinite(flag)),
    }
    rows = [
        (sign, group, shows[among].sum(), rate.size, rate.value, rate.low, rate.high)
        for sign, (shows, known) in signs.items()
        for group, among in (
            ("candidates", known & is_candidate),
            ("others", known & ~is_candidate),
        )
        if (rate := Rate.of(shows[among])).size
    ]
    names = ["sign", "sample", "count", "n", "share", "low", "high"]
    return Table(rows=rows or None, names=names, dtype=[str, str, int, int, "f4", "f4", "f4"])
