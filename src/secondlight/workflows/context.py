"""The tables and figures that set candidates in context, which `map` and `run` both write."""

from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.job import Job
from secondlight.core.notes import note
from secondlight.gaia.xp import look_up
from secondlight.whitedwarf.context import Studies, variability

CONTEXT_FILES = (
    "eclipsing.csv",
    "variability.csv",
    "colour_magnitude.{figure}",
    "embedding.{figure}",
)


def write_context(
    folder: Path, sources: Table, stars: Table | None, studies: Studies, kind: str
) -> None:
    """`stars` is as `read_stars` gives it. Only the `sources` that were scored are counted."""
    from secondlight.reports.context import draw_colour_magnitude, draw_embedding
    from secondlight.reports.figures import write_figure

    scored = sources[sources["status"] == "ok"]
    ids = np.asarray(scored["source_id"])
    is_candidate = np.asarray(scored["is_candidate"])
    if studies.embedding is not None:
        marked = np.isin(studies.embedding["source_id"], ids[is_candidate])
        note(f"{marked.sum():,} of {is_candidate.sum():,} candidates are in the embedding")
        write_figure(draw_embedding(studies.embedding, marked), folder / f"embedding.{kind}")
    has_colours = False
    if stars is not None:
        known = np.asarray(stars["source_id"])
        own = Table(
            {n: look_up(ids, known, np.asarray(stars[n]), np.nan) for n in stars.colnames[1:]}
        )
        if has_colours := bool(np.isfinite(own["bp_rp"] + own["absolute_g"]).any()):
            figure = draw_colour_magnitude(own, is_candidate, studies.boundaries)
            write_figure(figure, folder / f"colour_magnitude.{kind}")
        _write_variables(folder, ids, own, is_candidate)
    if studies.boundaries and not has_colours:
        note("the boundaries were not drawn: that needs a catalogue with G, BP - RP and parallax")


def _write_variables(folder: Path, ids: np.ndarray, stars: Table, is_candidate: np.ndarray) -> None:
    if len(rates := variability(stars, is_candidate)):
        Job.current().write_table(rates, folder / "variability.csv")
    if len(eclipsing := rates[rates["sign"] == "eclipsing"]):
        table = Table({"source_id": ids, "period": stars["period"], "distance": stars["distance"]})
        table = table[is_candidate & (table["period"] > 0)]
        Job.current().write_table(table[table.argsort("period")], folder / "eclipsing.csv")
        shares = (
            f"{r['count']:,} of {r['n']:,} {r['sample']} ({r['share']:.2%})" for r in eclipsing
        )
        note(f"eclipsing: {' against '.join(shares)}")
