"""What to cite for the methods and data that a run used, by their keys in `references.bib`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

ULTRACOOL = ("DraxlGiannoni2025", "Burgasser2017", "Rayner2003", "Kirkpatrick2010", "Burgasser2006")
XP = ("Gaia2023", "DeAngeli2023", "Montegriffo2023")
MAP = ("PerezCouto2025", "Kohonen1982", *XP)
CUTS, DOWNLOADS = ("Riello2021",), ("BailerJones2021", "GentileFusillo2021")
VOSA = ("Bayo2008",)
BY_BAND = {
    "GAIA/": "Gaia2023",
    "GALEX/": "Martin2005",
    "SLOAN/": "York2000",
    "PAN-STARRS/": "Chambers2016",
    "2MASS/": "Skrutskie2006",
    "WISE/": "Wright2010",
    "UKIRT/": "Lawrence2007",
    "Paranal/": "Sutherland2015",
    "Spitzer/": "Fazio2004",
    "SkyMapper/": "Wolf2018",
    "CTIO/": "Flaugher2015",
    "LSST/": "Ivezic2019",
    "OAJ/": "Benitez2014",
}


@dataclass(frozen=True)
class Reference:
    purpose: str
    bibtex: str

    @property
    def short(self) -> str:
        """As in `Dupuy & Liu (2012)`."""
        authors, year = re.findall(r"author = \{(.*)\}, year = \{(\d+)", self.bibtex)[0]
        for tex, letter in ((r"{\'e}", "é"), (r"{\'i}", "í"), (r"{\'c}", "ć")):
            authors = authors.replace(tex, letter)
        names = [name.partition(",")[0].strip("{}") for name in authors.split(" and ")]
        is_many = len(names) > 2 or "others" in names
        return f"{f'{names[0]} et al.' if is_many else ' & '.join(names)} ({year})"


def references(keys: Iterable[str]) -> list[Reference]:
    text = Path(__file__).with_name("references.bib").read_text(encoding="utf-8")
    entries = re.findall(r"% (.*)\n(@\w+\{(\w+),.*\n.*)", text)
    known = {key: Reference(purpose, bibtex) for purpose, bibtex, key in entries}
    return [known[key] for key in dict.fromkeys(keys)]


def of_ultracool(table: Table, of_method: Iterable[str]) -> list[str]:
    used = {"Best2024": "j_excess", "Baraffe2003": "primary_mass"}
    return [*ULTRACOOL, *of_method, *(key for key, name in used.items() if _has(table, name))]


def of_two_bodies(table: Table, bands: Iterable[str], own_grids: tuple[bool, bool]) -> list[str]:
    """`own_grids` says whether the user gave the white dwarfs' atmospheres, and the companions'."""
    keys = ["PerezCouto2025", "Bedard2020", "Pecaut2013", "Fitzpatrick1999", "Indebetouw2005"]
    keys += [] if own_grids[0] else ["Tremblay2013", "Bergeron2011"]
    keys += [] if own_grids[1] else ["Allard2012", "Kesseli2017"]
    keys += ["Althaus2013"] * (table.meta.get("core") == "helium")
    return keys + [
        key for band in bands for start, key in BY_BAND.items() if band.startswith(start)
    ]


def _has(table: Table, name: str) -> bool:
    return name in table.colnames and bool(np.isfinite(table[name]).any())
