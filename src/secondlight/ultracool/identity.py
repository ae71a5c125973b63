"""Which object a spectrum is of, from its file's name and its header."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from secondlight.core import store
from secondlight.core.files import BUNDLED
from secondlight.core.matching import base_name
from secondlight.spectra.sky import degrees

DESIGNATION = re.compile(r"(\d\d)(\d\d)(\d\d)\.?(\d*)([+-]\d\d)(\d\d)(\d\d)")
SHORT_NAME = re.compile(r"(?<!\d)(\d{4})[\d.]*([+-]\d{4})")
COMPONENT = re.compile(r"\d[\s_]?([A-D]{1,3}|b)$")
YEAR = re.compile(r"(19|20)\d\d")
PLACEHOLDER = re.compile(r"(object|target|science|unknown|none)?([\s_]?(observed|name))?", re.I)


@dataclass(frozen=True)
class Identity:
    """`position` is in degrees, and NaN if unknown. `year` is that of the observation."""

    file: str
    name: str = ""
    position: tuple[float, float] = (np.nan, np.nan)
    year: float = np.nan
    source_key: str = ""
    has_neighbour_in_slit: bool = False

    @classmethod
    def of(cls, file: str, target: Mapping[str, str | float]) -> "Identity":
        """A catalogue or a designation is more exact than the telescope's pointing."""
        stem, year = base_name(file), YEAR.search(str(target.get("date", "")))
        name, source_key = str(target.get("name", "")).strip(), ""
        if stem in _spex_library():
            name, position = _spex_library()[stem]
            source_key = stem.partition("_")[2]
        else:
            name = "" if PLACEHOLDER.fullmatch(name) else name
            place = designated(stem) or (target.get("ra"), target.get("dec"))
            if None in place:
                place = designated(name) or place
            position = (
                (np.nan, np.nan) if None in place else tuple(degrees(*np.array([place]).T)[0])
            )
        is_shared = str(target.get("apertures", 1)) != "1"
        return cls(file, name, position, float(year[0]) if year else np.nan, source_key, is_shared)


def designated(name: str) -> tuple[str, str] | None:
    """The position in a name such as J05185995-2828372, as sexagesimal text."""
    if parts := DESIGNATION.search(name.replace("−", "-")):
        return "{}:{}:{}.{}0".format(*parts.groups()[:4]), "{}:{}:{}".format(*parts.groups()[4:])
    return None


def short_name(name: str) -> str:
    """The hours, degrees and minutes of a designation.

    >>> short_name("2MASS J05185995-2828372"), short_name("LHS 2924")
    ('0518-2828', '')
    """
    parts = SHORT_NAME.search(name.replace("−", "-"))
    return parts[1] + parts[2] if parts else ""


def component_of(name: str) -> str:
    """The letters that end a name such as `Gl 417BC`.

    >>> component_of("Gl 417BC"), component_of("LHS 2397a")
    ('BC', '')
    """
    letters = COMPONENT.search(name.strip())
    return letters[1].upper() if letters else ""


@cache
def _spex_library() -> dict[str, tuple[str, tuple[float, float]]]:
    arrays = store.load(BUNDLED / "spex_names.npz", "table")[0]
    files, names, positions = (arrays[name].tolist() for name in ("files", "names", "positions"))
    return {f: (name, tuple(at)) for f, name, at in zip(files, names, positions, strict=True)}
