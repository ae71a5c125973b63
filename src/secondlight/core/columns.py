"""Finding a table's columns under the names that users give them, and reading their values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from astropy.table import Table
from astropy.units import Unit

from secondlight.core.errors import InputError
from secondlight.core.notes import note

# Each column that a reader wants, with the other names that it goes by.
Aliases = Mapping[str, Sequence[str]]

UNIT_IN_NAME = re.compile(r"\s*[(\[](.*)[)\]]\s*$")
UNIT_SPELLINGS = {'"': "arcsec", "as": "arcsec", "days": "d"} | {
    unit.lower(): unit for unit in ("arcsec", "mas", "pc", "kpc", "K", "Gyr", "Myr", "d", "h")
}
SPREADSHEET_DIGITS = 15
# What catalogues write for a missing number. 99 and 999 are left to each quantity's own range,
# since a distance or a count can be either.
FILLERS = np.array(
    [
        *(-99, -99.9, -99.99, -99.999, -999, -999.9, -999.99, -999.999, -9999, -9999.9, -9999.99),
        *(-99999, -999999, 99.99, 99.999, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999),
    ],
    np.float32,
)


def is_filler(values: np.ndarray) -> np.ndarray:
    """Compared in single precision, which is how many catalogues store them."""
    if not np.any(np.abs(values) >= 99):
        return np.zeros(values.shape, bool)
    return np.isin(values.clip(-1e30, 1e30).astype(np.float32), FILLERS)


@lru_cache(maxsize=2**14)
def plain(name: str) -> str:
    """A column name without its case, unit or punctuation: `Flux Error (Jy)` is `fluxerror`."""
    return re.sub(r"[\W_]", "", UNIT_IN_NAME.sub("", name).lower())


def every_name(aliases: Aliases) -> list[str]:
    return [name for wanted, others in aliases.items() for name in (wanted, *others)]


def find_column(present: Sequence[str], names: Iterable[str]) -> str | None:
    """The first of `names` that is present. Exact case wins, for VizieR's `Gmag` and `gmag`."""
    for name in names:
        if name in present:
            return name
        matches = [column for column in present if plain(column) == plain(name)]
        if len(matches) > 1:
            raise InputError(f"columns {' and '.join(matches)} could both be {name}; rename one")
        if matches:
            return matches[0]
    return None


class Columns:
    """A table seen through `aliases`: each method takes the name that the reader wants."""

    def __init__(self, table: Table, aliases: Aliases, origin: str = "the table") -> None:
        self.table = table
        self.origin = origin
        self.aliases = aliases

    def __contains__(self, wanted: str) -> bool:
        return self._find(wanted) is not None

    def _find(self, wanted: str) -> str | None:
        return find_column(self.table.colnames, (wanted, *self.aliases.get(wanted, ())))

    def require(self, *wanted: str) -> None:
        if missing := [name for name in wanted if name not in self]:
            present = ", ".join(self.table.colnames[:12])
            raise InputError(f"no column {', '.join(missing)} among: {present[:200]}")

    def name(self, wanted: str) -> str:
        self.require(wanted)
        return str(self._find(wanted))

    def unit(self, wanted: str) -> str | None:
        """The column's unit, from the file's metadata or from a name such as `flux (Jy)`."""
        name = self.name(wanted)
        in_name = UNIT_IN_NAME.search(name)
        stated = str(getattr(self.table[name], "unit", None) or "")
        return stated or (in_name[1] if in_name else None)

    def text(self, wanted: str) -> np.ndarray:
        """Stripped strings; empty where the cell is, or the whole column is absent."""
        if wanted not in self:
            return np.full(len(self.table), "")
        column = self.table[self.name(wanted)]
        strings = np.strings.strip(np.asarray(column).astype(str))
        return np.where(np.ma.getmaskarray(column), "", strings)

    def numbers(self, wanted: str, below: float = np.inf) -> np.ndarray:
        """`as_written`, with NaN for fillers and for any value that is not `below` a limit."""
        values = self.as_written(wanted)
        if (filled := is_filler(values) | ((values >= below) & (below < np.inf))).any():
            note(
                f"{self.origin}: fillers such as {values[filled].min():g} in column "
                f"{self.name(wanted)} were read as blanks"
            )
        return np.where(filled, np.nan, values)

    def as_written(self, wanted: str) -> np.ndarray:
        """Floats; NaN where the cell is empty, or the whole column is absent."""
        if wanted not in self:
            return np.full(len(self.table), np.nan)
        column = self.table[self.name(wanted)]
        if column.dtype.kind in "biuf":
            return np.where(np.ma.getmaskarray(column), np.nan, np.asarray(column, dtype=float))
        text = self.text(wanted)
        try:
            return np.where(text == "", "nan", text).astype(float)
        except ValueError:
            row, cell = next((n, x) for n, x in enumerate(text.tolist(), 1) if not _is_number(x))
            advice = "; mark limits in a column is_limit" * cell.startswith(("<", ">"))
            fault = f"holds {cell[:40]!r}, not a number, in row {row}{advice}"
            raise InputError(f"column {self.name(wanted)} {fault}") from None

    def quantities(self, wanted: str, unit: str, below: float = np.inf) -> np.ndarray:
        """Numbers in `unit`, converted if the column names another."""
        return self.numbers(wanted, below) * self.factor(wanted, unit)

    def factor(self, wanted: str, unit: str) -> float:
        """How many of `unit` the column's own unit is; 1 if it has none."""
        stated = self.unit(wanted) if wanted in self else None
        if stated is None or stated.lower() == unit.lower():
            return 1.0
        try:
            return float(Unit(UNIT_SPELLINGS.get(stated.lower(), stated)).to(unit))
        except ValueError:
            raise InputError(
                f"column {self.name(wanted)} is in {stated}; give it in {unit}"
            ) from None

    def flags(self, wanted: str) -> np.ndarray:
        words = np.strings.lower(self.text(wanted))
        is_set = np.isin(words, ["true", "t", "yes", "y", "1", "1.0"])
        if odd := words[
            ~is_set & ~np.isin(words, ["false", "f", "no", "n", "0", "0.0", ""])
        ].tolist():
            raise InputError(f"column {self.name(wanted)} holds {odd[0][:40]!r}, not true or false")
        return is_set

    def identifiers(self, wanted: str) -> np.ndarray:
        """Exact int64 ids, with -1 where the cell is empty. `Gaia DR3 123` is read as 123."""
        column = self.table[self.name(wanted)]
        if column.dtype.kind in "iu":
            ids = np.where(np.ma.getmaskarray(column), -1, np.asarray(column, np.int64).clip(-1))
        else:
            ids = np.array([_identifier(cell) for cell in self.text(wanted).tolist()], np.int64)
        long = ids[ids >= 10 ** (SPREADSHEET_DIGITS + 2)]
        if len(set(long)) > 1 and not any(str(n)[SPREADSHEET_DIGITS:].strip("0") for n in long):
            raise _rounded_ids(str(long[0]))
        return ids


def _is_number(cell: str) -> bool:
    try:
        np.array(cell or "nan").astype(float)
    except ValueError:
        return False
    return True


def _identifier(cell: str) -> int:
    if not cell or re.fullmatch(r"-9+|-1", cell):
        return -1
    if (match := re.fullmatch(r"(?:[A-Za-z].*\s|')?(\d{1,19})", cell)) and int(match[1]) < 2**63:
        return int(match[1])
    if re.fullmatch(r"\d+([.,]\d*)?([eE]\+?\d+)?", cell) and not cell.isdigit():
        raise _rounded_ids(cell)
    raise InputError(f"{cell[:40]!r} is not a source id")


def _rounded_ids(example: str) -> InputError:
    return InputError(
        f"ids such as {example} have been turned into floats, as a spreadsheet does, and have lost "
        "their last digits; export them again with the column kept as text"
    )
