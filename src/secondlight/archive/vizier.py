"""VizieR's cone search, in the ASU form that it documents for lists of targets."""

import io

import numpy as np
from astropy.io import votable
from astropy.table import Table

from secondlight.archive.asking import Failed, Session, TooMuch, failure


def cone_search(address: str, catalogue: str, positions: np.ndarray, radius: float) -> Table:
    """All columns of a table within `radius` arcsec of any of the positions."""
    lines = [f"-source={catalogue}", "-out.all", "-out.max=unlimited", "-oc.form=d"]
    lines += [f"-c.rs={radius:.2f}", "-c=<<====Targets"]
    lines += [*(f"{ra:.7f}{dec:+.7f}" for ra, dec in positions), "====Targets"]
    with Session() as session:
        reply = session.post(f"{address}/viz-bin/votable", "\n".join(lines)).content
    # Neither a page of HTML nor an error, which comes with HTTP 200, may pass for an empty sky.
    if b"</VOTABLE>" not in reply[-200:]:
        raise Failed("the reply is cut short, or is no table")
    document = votable.parse(io.BytesIO(reply))
    for info in document.iter_info():
        words = f"{info.name} {info.value} {info.content or ''}"
        if info.value == "OVERFLOW" or (info.name == "Warning" and "truncated" in words):
            raise TooMuch(words)
        if info.name == "Error" or info.value == "ERROR":
            raise failure(words)
    tables = (table.to_table(use_names_over_ids=True) for table in document.iter_tables())
    return next(filter(len, tables), Table())
