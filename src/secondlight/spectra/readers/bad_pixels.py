"""The marks by which a table says that a pixel is bad."""

import re

import numpy as np

from secondlight.core.columns import Columns, plain
from secondlight.core.errors import InputError

# Words in a column's name that make it a mark. The last kind is of either sense.
BAD = re.compile(r"bad|bpm|masked|ignored?$|reject|^andmask$")
GOOD = re.compile(r"good|gpm|^(is)?(valid|use|ok)$|^optmask$")
EITHER = re.compile(r"mask|^qual|quality|^dq|flags?$")
# SDSS's or-mask holds what was wrong in any one exposure, and boxcar columns are another spectrum.
NO_MARK = re.compile(r"^(ormask|box|sky)")
DO_NOT_USE = 1  # JWST's and Euclid's bit
EUCLID_WORST = 64  # this bit and all above it are bad; the ones between only warn


def is_mark(name: str) -> bool:
    return not NO_MARK.search(plain(name)) and any(
        k.search(plain(name)) for k in (BAD, GOOD, EITHER)
    )


def bad_pixels(columns: Columns) -> np.ndarray:
    bad = np.zeros(len(columns.table), bool)
    for weight in (name for name in ("inverse_variance", "weight") if name in columns):
        bad |= columns.as_written(weight) <= 0
    for name in filter(is_mark, columns.table.colnames):
        bad |= _marked(columns, name, _values(columns, name))
    return bad


def _values(columns: Columns, name: str) -> np.ndarray:
    """As numbers, with 0 for a blank. Words other than true and false are numbered."""
    for read in (columns.as_written, columns.flags):
        try:
            return np.nan_to_num(read(name).astype(float))
        except InputError:
            continue
    words = np.strings.lower(columns.text(name))
    if np.isin(words, ["good", "ok"]).any():
        return np.where(
            np.isin(words, ["good", "ok", ""]) == bool(GOOD.search(plain(name))), 1.0, 0.0
        )
    return np.unique(np.append("", words), return_inverse=True)[1][1:].astype(float)


def _marked(columns: Columns, name: str, values: np.ndarray) -> np.ndarray:
    present = set(map(str.lower, columns.table.colnames))
    word = plain(name)
    if BAD.search(word):
        return values != 0
    if GOOD.search(word) or (
        word == "mask" and {"wave", "ivar", "sigma"} <= present and values.any()
    ):
        return values == 0  # the second is PypeIt's
    if {"signal", "mask"} <= present:  # Euclid, whose QUALITY is a weight and no mark
        return (word == "mask") & ((values % 2 == DO_NOT_USE) | (values >= EUCLID_WORST))
    if name == "DQ" and "flux_error" in present:  # JWST
        return values % 2 == DO_NOT_USE
    # Where the convention is unknown, most pixels are good.
    kinds, counts = np.unique(values, return_counts=True)
    if 2 * counts.max() > len(values) and np.all(kinds == kinds.round()):
        return values != kinds[counts.argmax()]
    if 2 * np.count_nonzero(values) == len(values):
        raise InputError(f"column {name} marks half the pixels; name it good or bad")
    return (values == 0) == (2 * np.count_nonzero(values) > len(values))
