"""A scan's part of a report. Its figures come from solving the rows that are shown again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.batch import overlapped, threads_for
from secondlight.core.progress import track
from secondlight.gaia.xp import NO_ID, Xp
from secondlight.reports import citations
from secondlight.reports.html import Section
from secondlight.reports.plot import Decomposition
from secondlight.reports.twobody import Curves
from secondlight.whitedwarf.reading import Item, XpSource
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows.results import RANKED_BY, closing_line
from secondlight.workflows.spectrum_files import holder_of

# A spectrum's file, id and S/N. The last tells apart two that share the others.
Key = tuple[str, int, str]


def section(
    table: Table,
    sources: Sequence[XpSource],
    scanner: Scanner,
    title: str = "White dwarf companions",
    jobs: int | None = None,
) -> Section:
    def plots(rows: np.ndarray) -> Iterator[Decomposition | None]:
        wanted = table[rows]
        files = np.ma.filled(wanted["file"], "").tolist()
        # With no cut on S/N, so that what it refused is drawn too.
        drawing = replace(
            scanner,
            only=np.unique(wanted["source_id"]),
            map_only=False,
            screens=False,
            threads=threads_for(jobs),
        )
        holders = {*files, *map(holder_of, files)}
        curves = _curves(drawing, [s for s in sources if getattr(s, "name", "") in holders])
        found = dict(track(curves, "Explaining", len(rows)))
        for row, key in zip(wanted, _keys(files, wanted["source_id"], wanted["snr"]), strict=True):
            name = Path(key[0]).name if key[1] == NO_ID else str(key[1])
            yield found[key][0].decomposition(found[key][1], name, row) if key in found else None

    return Section(title, table, RANKED_BY, closing_line(table), _cited(table, scanner), plots)


def _cited(table: Table, scanner: Scanner) -> list[str]:
    keys = list(citations.MAP) * ("map_verdict" in table.colnames)
    if "p_binary" in table.colnames:
        bands = scanner.bands.points.bands if scanner.bands else ()
        keys += citations.of_two_bodies(table, bands, own_grids=(False, False))
    return keys + list(citations.XP) * bool(np.any(table["source_id"] != NO_ID))


def _keys(files: list[str], ids: np.ndarray, snr: np.ndarray) -> Iterator[Key]:
    levels = np.ma.filled(snr, np.nan).astype(np.float32).astype(str)
    return zip(files, ids.tolist(), levels.tolist(), strict=True)


def _curves(scanner: Scanner, sources: list[XpSource]) -> Iterator[tuple[Key, tuple[Curves, int]]]:
    """For each spectrum, its batch's curves and its place among them."""

    def solve(batch: Item) -> list[tuple[Key, tuple[Curves, int]]]:
        file, item = batch
        xp = item if isinstance(item, Xp) else Xp.of_fault("ok")
        solved = map(Curves.of, scanner.outcomes(item))
        places = [(curves, place) for curves in solved for place in range(len(curves.light))]
        return list(zip(_keys([file] * len(xp), xp.source_id, xp.snr()), places, strict=True))

    return chain.from_iterable(overlapped(solve, scanner.batches(*sources), scanner.threads))
