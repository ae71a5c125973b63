"""Spectral types as numbers, with M0 = 10, L0 = 20 and T0 = 30, and the dwarf sequence."""

import re
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from secondlight.core import store
from secondlight.core.files import BUNDLED

CLASSES = "FGKMLTY"
F0 = -20
TYPE = re.compile(rf"\s*([{CLASSES}])\s?(\d(?:[.,]\d+)?)", re.IGNORECASE)


def type_number(name: str) -> float:
    """NaN for text that does not start with a type.

    >>> type_number("L6.5 pec")
    26.5
    """
    match = TYPE.match(name)
    if not match:
        return np.nan
    return F0 + 10 * CLASSES.index(match[1].upper()) + float(match[2].replace(",", "."))


def type_numbers(names: np.ndarray) -> np.ndarray:
    return np.array([type_number(str(name)) for name in names], dtype=float)


def type_names(numbers: ArrayLike) -> np.ndarray:
    """To the nearest half subtype; empty for NaN.

    >>> type_names([26.4, 30.0, np.nan]).tolist()
    ['L6.5', 'T0', '']
    """
    names = np.array([f"{letter}{half / 2:g}" for letter in CLASSES for half in range(20)] + [""])
    halves = np.round(2 * (np.asarray(numbers, dtype=float) - F0)).clip(0, len(names) - 2)
    return names[np.nan_to_num(halves, nan=-1).astype(int)]


@cache
def dwarf_sequence() -> store.Arrays:
    """Pecaut & Mamajek's `type`, `teff`, `radius` and `mass`, from the coolest dwarf up."""
    return store.load(BUNDLED / "dwarf_sequence.npz", "table")[0]


def dwarf_property(name: str, teff: ArrayLike) -> np.ndarray:
    """A column of the dwarf sequence at these temperatures; NaN where the table has none."""
    sequence = dwarf_sequence()
    known = np.isfinite(sequence[name])
    nodes, values = sequence["teff"][known], sequence[name][known]
    return np.interp(np.asarray(teff, dtype=float), nodes, values, left=np.nan, right=np.nan)


def dwarf_temperature(types: np.ndarray) -> np.ndarray:
    return np.interp(-types, -dwarf_sequence()["type"], dwarf_sequence()["teff"])
