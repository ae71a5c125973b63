"""The tables and figures that `whitedwarf map` writes."""

import json
import re
from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.job import Job
from secondlight.gaia.xp import look_up
from secondlight.reports import neurons as drawing
from secondlight.reports.figures import write_figure
from secondlight.reports.maps import draw_map
from secondlight.som.labelling import POSITIVE, UNKNOWN
from secondlight.whitedwarf.labels import Labels
from secondlight.whitedwarf.neurons import NEARBY, Census, contamination


def write_map_folder(
    folder: Path, sources: Table, census: Census, held_out: np.ndarray, known: Labels, kind: str
) -> None:
    """`held_out` is the cross-validated verdict on each labelled source, and `kind` a format."""
    is_binary_neuron = census.xp_map.labels.fraction > 0.5
    flagged, distance = is_binary_neuron[census.neurons], census.values("distance")
    is_binary = census.labels[census.labels != UNKNOWN] == POSITIVE
    tables = {"sources": sources, "neurons": census.table()}
    figures = {
        "map": draw_map(census.xp_map),
        "confusion": drawing.draw_confusion(is_binary, held_out),
    }
    if is_binary_neuron.any():
        figures["spectra"] = drawing.draw_binary_neurons(census, np.flatnonzero(is_binary_neuron))
    if np.isfinite(census.values("bp_rp")).any():
        figures["colours"] = drawing.draw_colours(census)
    if np.isfinite(distance).any():
        nearby = flagged & (distance <= NEARBY)
        rows = (sources["status"] == "ok") & np.isin(sources["source_id"], census.source_id[nearby])
        tables["nearby"] = near = sources[rows]
        near["distance"] = look_up(
            np.asarray(near["source_id"]), census.source_id, distance, np.nan
        )
    if census.stars is not None and np.isin(census.stars["source_id"], known.contaminants).any():
        rates = contamination(census.stars, known)
        if rates["n"].any():
            tables["contamination"] = rates
            figures["contamination"] = drawing.draw_contamination(rates)

    job = Job.current()
    for name, table in tables.items():
        job.write_table(table, folder / f"{name}.csv")
    census.xp_map.save(job.staged(folder / "map.npz"), provenance=job.provenance)
    metrics = json.dumps(job.stamped(sources).meta, indent=2)
    job.staged(folder / "metrics.json").write_text(re.sub(r"(?m)NaN(?=,?$)", "null", metrics))
    for name, figure in figures.items():
        write_figure(figure, folder / f"{name}.{kind}")
    if kind != "png":  # the report embeds this one
        write_figure(figures["map"], folder / "map.png")
