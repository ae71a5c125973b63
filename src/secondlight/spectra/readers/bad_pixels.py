"""The marks by which a table says that a pixel is bad."""

import numpy as np

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError

ALIASES = {
    "bad": ["is_bad", "bad_pixel", "bad_pixels", "badpix", "bpm", "masked", "ignored", "reject"],
    "and_mask": [],
    "good": ["is_good", "gpm", "valid", "use", "ok", "opt_mask"],
    # These three are of either sense.
    "mask": ["pixmask", "flux_mask"],
    "quality": ["qual", "quality_flag", "qflag", "dq", "data_quality"],
    "flag": ["flags", "pixel_flag", "flux_flag"],
}
DO_NOT_USE = 1  # JWST's and Euclid's bit
EUCLID_WORST = 64  # this bit and all above it are bad; the ones between only warn


def bad_pixels(columns: Columns) -> np.ndarray:
    bad = np.zeros(len(columns.table), bool)
    if "inverse_variance" in columns:
        bad |= columns.as_written("inverse_variance") <= 0
    for name in (name for name in ALIASES if name in columns):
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
        return np.where(np.isin(words, ["good", "ok", ""]) == (name == "good"), 1.0, 0.0)
    return np.unique(np.append("", words), return_inverse=True)[1][1:].astype(float)


def _marked(columns: Columns, name: str, values: np.ndarray) -> np.ndarray:
    present = set(map(str.lower, columns.table.colnames))
    if name in ("bad", "and_mask"):
        return values != 0
    if name == "good" or (name == "mask" and {"wave", "ivar", "sigma"} <= present and values.any()):
        return values == 0  # the second is PypeIt's
    if {"signal", "mask"} <= present:  # Euclid, whose QUALITY is a weight and no mark
        return (name == "mask") & ((values % 2 == DO_NOT_USE) | (values >= EUCLID_WORST))
    if columns.name(name) == "DQ" and "flux_error" in present:  # JWST
        return values % 2 == DO_NOT_USE
    # Where the convention is unknown, most pixels are good.
    kinds, counts = np.unique(values, return_counts=True)
    if 2 * counts.max() > len(values) and np.all(kinds == kinds.round()):
        return values != kinds[counts.argmax()]
    if 2 * np.count_nonzero(values) == len(values):
        raise InputError(f"column {columns.name(name)} marks half the pixels; name it good or bad")
    return (values == 0) == (2 * np.count_nonzero(values) > len(values))
