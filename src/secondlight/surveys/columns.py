"""Which columns hold magnitudes, and which hold their errors."""

import re
from collections.abc import Collection

import numpy as np
from astropy.table import Table

from secondlight.core.columns import UNIT_IN_NAME, Columns, plain
from secondlight.surveys.known import PASSBANDS

ERROR_WORDS = ("error", "err", "unc", "sigma", "sig")
OTHER_QUANTITY = re.compile(
    r"(?i)^(ra|de|pm|pl|par|d$|d_|dist|r_?med|rgeo|av|rv|rad|per|age|log|mass|teff|ruwe)"
)
NO_MAGNITUDE = re.compile(r"^[elqfo]_|err|sig|unc$|flag|over|true_|^[Qq]f_|^[Rr]ef|_?limit$", re.I)


def error_column(present: Collection[str], column: str, band: str = "") -> str | None:
    name = UNIT_IN_NAME.sub("", column) or column
    archives = PASSBANDS[band][2].columns if band in PASSBANDS else {}
    spellings = [error for own, error in archives.items() if plain(own) == plain(name)]
    spellings += [name.replace("mpro", "sigmpro"), name.replace("MAG_", "MAGERR_")]
    spellings += [re.sub("(?i)_m$", "_cmsig", name)]
    letter, _, rest = name.partition("_")
    for stem in dict.fromkeys([name, re.sub("(?i)_?mag$", "", name)]):
        spellings += [f"e_{stem}", f"e{stem}"]
        spellings += [form for word in ERROR_WORDS for form in (f"{stem}_{word}", f"{word}_{stem}")]
    return beside(present, column, [*spellings, f"{letter}err_{rest}"])


def beside(present: Collection[str], column: str, spellings: list[str]) -> str | None:
    """`e_gmag` is not the error of `Gmag` where both g and G are columns."""
    has_twin = sum(plain(other) == plain(column) for other in present) > 1
    exact = {UNIT_IN_NAME.sub("", name): name for name in present} | {n: n for n in present}
    loose = {} if has_twin or not plain(column) else {plain(name): name for name in present}
    found = (exact.get(spelling) or loose.get(plain(spelling)) for spelling in spellings)
    return next((name for name in found if name and name != column), None)


def unused_magnitudes(table: Table, used: Collection[str]) -> list[str]:
    """The other columns that hold magnitudes, to judge by their names or units."""
    errors = {error_column(table.colnames, name) for name in table.colnames}
    return [
        name
        for name in table.colnames
        if name not in used
        and name not in errors
        and table[name].dtype.kind == "f"
        and not NO_MAGNITUDE.search(name)
        and (
            re.search(r"mag|^\w[\w -]*/.+\.\w+$", name, re.IGNORECASE)
            or _has_magnitudes(table, name)
        )
    ]


def _has_magnitudes(table: Table, name: str) -> bool:
    """As a column such as `F125W` has, beside its errors."""
    is_other = OTHER_QUANTITY.search(name) or not error_column(table.colnames, name)
    return not is_other and holds_magnitudes(table, name)


def holds_magnitudes(table: Table, name: str) -> bool:
    """As a redshift `z` or a radius `R` does not."""
    if table[name].dtype.kind not in "iuf" or table[name].ndim > 1:
        return False
    values = Columns(table, {}).as_written(name)
    known = values[np.abs(values) < 90]
    return bool(np.sum((known > 3) & (known < 30)) >= 0.8 * np.count_nonzero(known))
