"""Each survey's quality flags. A flag whose column is absent passes every row."""

import numpy as np

from secondlight.core.columns import Columns


def _letters(table: Columns, name: str, place: int, length: int) -> np.ndarray:
    """One band's character of a flag. A CSV reader turns `000` into 0, so zeros are put back."""
    flags, row = np.unique(table.text(name), return_inverse=True)
    whole = [flag.removesuffix(".0") for flag in flags.tolist()]
    padded = [flag.zfill(length) if flag.isdigit() else flag.ljust(length, "0") for flag in whole]
    return np.array([flag[place] if len(flag) == length else "0" for flag in padded], "U1")[row]


def _bits(table: Columns, name: str, absent: int = 0) -> np.ndarray:
    return np.nan_to_num(table.numbers(name), nan=absent).astype(np.int64)


def galex(table: Columns, place: int) -> np.ndarray:
    # Artefact bits 2 and 4 are the window and dichroic reflections.
    return (_bits(table, "FN"[place] + "afl") & 6 > 0) | (_bits(table, "FN"[place] + "exf") > 0)


def sdss(table: Columns, place: int) -> np.ndarray:
    return (_bits(table, "mode", 1) > 1) | np.isin(table.numbers("Q"), [1, 2])


def panstarrs(table: Columns, place: int) -> np.ndarray:
    return _bits(table, "Qual", 4) & 4 == 0


def denis(table: Columns, place: int) -> np.ndarray:
    return table.numbers(f"q_{'IJK'[place]}mag") < 70


def twomass(table: Columns, place: int) -> np.ndarray:
    return ~np.isin(_letters(table, "Qflg", place, 3), [*"ABCU0"]) | (
        _letters(table, "Cflg", place, 3) != "0"
    )


def twomass_limits(table: Columns, place: int) -> np.ndarray:
    return _letters(table, "Qflg", place, 3) == "U"


def wise(table: Columns, place: int) -> np.ndarray:
    """CatWISE's `abf` has a character for W1 and W2 only."""
    artefact = _letters(table, "abf", place, 2) != "0" if place < 2 else False
    unmeasured = np.isin(_letters(table, "qph", place, 4), [*"XZ"])
    return (_letters(table, "ccf", place, 4) != "0") | artefact | unmeasured


def wise_limits(table: Columns, place: int) -> np.ndarray:
    return _letters(table, "qph", place, 4) == "U"


def skymapper(table: Columns, place: int) -> np.ndarray:
    # Source Extractor's bits 1 and 2 only say that the star has a neighbour.
    return _bits(table, "uvgriz"[place] + "_flags") > 3
