"""The SpeX Prism Library inside the splat wheel, as files and as one catalogue."""

import csv
import re
import zipfile

import numpy as np
from astropy.table import Table
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from wheels import wheel

from secondlight.core.files import cache_folder
from secondlight.spectra.sky import degrees, pairs_within
from secondlight.ultracool.identity import designated
from secondlight.ultracool.library import SAME_STAR

PRISM = "splat/resources/Spectra/Public/SPEX-PRISM/"


def rows(path):
    text = (wheel("splat") / path).read_text(encoding="utf-8-sig", errors="replace")
    return list(csv.DictReader(text.splitlines()))


def spectra_folder():
    target = cache_folder() / "splat"
    if not (target / PRISM).exists():
        with zipfile.ZipFile(wheel("splat").root.filename) as archive:
            names = [n for n in archive.namelist() if n.startswith(PRISM) and n.endswith(".gz")]
            archive.extractall(target, names)
    return target / PRISM


def catalogue():
    """A row per file, with SPLAT's columns and `star`: one value for all keys within 10 arcsec."""
    sources = {int(row["SOURCE_KEY"]): row for row in rows(PRISM + "sources.csv")}
    spectra = {row["FILENAME"] + ".gz": row for row in rows(PRISM + "spectra.csv")}
    star_of = _stars(sources)
    blank = dict.fromkeys(next(iter(sources.values())), "")
    table = []
    for path in sorted(spectra_folder().iterdir()):
        key, spectrum = int(re.findall(r"\d+", path.name)[1]), spectra.get(path.name, {})
        table.append(
            sources.get(key, blank)
            | {"file": path.name, "source_key": key, "star": star_of.get(key, key)}
            | {name: spectrum.get(name, "") for name in ("REFERENCE", "QUALITY_FLAG")}
        )
    return Table(table)


def stars_of(keys):
    star_of = _stars({int(row["SOURCE_KEY"]): row for row in rows(PRISM + "sources.csv")})
    return [star_of.get(key, key) for key in keys]


def _stars(sources):
    keys = np.array(list(sources))
    listed = degrees(*([row[axis] for row in sources.values()] for axis in ("RA", "DEC")))
    # A few rows have a position that differs from their own designation.
    named = degrees(
        *np.array([designated(r["DESIGNATION"]) or ("", "") for r in sources.values()]).T
    )
    named[np.isnan(listed)] = np.nan
    close = tuple(np.hstack([pairs_within(at, at, SAME_STAR) for at in (listed, named)]))
    links = coo_array((np.ones(len(close[0])), close), shape=(len(keys),) * 2)
    group = connected_components(links)[1]
    return {int(key): int(keys[group == g].min()) for key, g in zip(keys, group, strict=True)}
