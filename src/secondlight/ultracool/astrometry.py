"""Matching spectra to a table of parallaxes and J magnitudes."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from secondlight.core.errors import InputError
from secondlight.core.matching import base_name, rows_by_file
from secondlight.core.tables import TableLike, read_table
from secondlight.spectra.distances import parallaxes_in
from secondlight.spectra.sky import degrees, nearest_within
from secondlight.ultracool.magnitudes import j_band

ALIASES = {
    "file": ["filename"],
    "name": ["object", "designation", "target"],
    "ra": ["RAJ2000", "RA_ICRS", "ra_deg"],
    "dec": ["DEJ2000", "DE_ICRS", "dec_deg"],
    "parallax": ["plx"],
    "parallax_error": ["parallax_err", "e_plx", "plx_err"],
    "j_2mass": ["Jmag", "j_m"],
    "j_2mass_error": ["j_2mass_err", "e_Jmag", "j_msigcom"],
    "j_mko": [],
    "j_mko_error": ["j_mko_err"],
}
MATCH_RADIUS = 15.0  # arcsec: telescope headers are rough, and these stars move fast
UNKNOWN_J_ERROR = 0.15
DESIGNATION = re.compile(r"(\d\d)(\d\d)(\d\d)\.?(\d*)([+-]\d\d)(\d\d)(\d\d)")


def _plain_name(name: object) -> str:
    return re.sub(r"[\s_]", "", str(name).lower().replace("−", "-"))


@dataclass(frozen=True)
class Astrometry:
    rows_by_file: dict[str, int]
    rows_by_name: dict[str, int]
    positions: np.ndarray
    absolute_j: np.ndarray
    error: np.ndarray
    is_mko: np.ndarray

    @classmethod
    def read(cls, source: TableLike, files: Sequence[str]) -> "Astrometry":
        """`files` are all the spectra that it will be matched to, since they may share names."""
        table = read_table(source, ALIASES, "parallax", "parallax_error")
        if "j_2mass" not in table and "j_mko" not in table:
            raise InputError("the astrometry table has neither j_2mass nor j_mko")
        if not ("file" in table or "name" in table or ("ra" in table and "dec" in table)):
            raise InputError("the astrometry table needs a file or name column, or ra and dec")
        parallax, parallax_error = parallaxes_in(table)
        (twomass, twomass_error), (mko, mko_error) = (
            (
                table.numbers(name, below=90),
                np.nan_to_num(table.numbers(f"{name}_error", below=9.9), nan=UNKNOWN_J_ERROR),
            )
            for name in ("j_2mass", "j_mko")
        )
        # 2MASS is preferred unless it is much the noisier, since converting costs precision.
        is_mko = np.isfinite(mko) & (np.isnan(twomass) | (twomass_error > 0.1 + mko_error))
        parallax = np.where(parallax_error >= 0, parallax, np.nan)
        absolute_j = np.where(is_mko, mko, twomass) + 5 * np.log10(parallax / 100)
        j_error = np.where(is_mko, np.hypot(mko_error, 0.04), twomass_error)
        error = np.hypot(j_error, 5 / np.log(10) * parallax_error / parallax)
        if np.sum((absolute_j < 5) | (absolute_j > 25)) > np.isfinite(absolute_j).sum() / 2:
            raise InputError("the astrometry table gives impossible M_J; parallaxes must be in mas")
        by_file = "file" in table
        by_name = defaultdict(list)
        for row, name in enumerate([] if by_file else table.text("name")):
            by_name[_plain_name(name)].append(row)
        return cls(
            _index(
                rows_by_file(files, table.text("file").tolist(), table.origin), absolute_j, error
            ),
            _index(by_name, absolute_j, error),
            np.empty((0, 2)) if by_file else degrees(table.text("ra"), table.text("dec")),
            absolute_j,
            np.where(np.isnan(absolute_j), np.nan, error),
            is_mko,
        )

    def match(
        self, files: Sequence[str], targets: Sequence[Mapping[str, str | float]]
    ) -> np.ndarray:
        """Each spectrum's row, or −1: by file, else by name, else by position."""
        rows = np.full(len(files), -1)
        for n, (file, target) in enumerate(zip(files, targets, strict=True)):
            found = [self.rows_by_file.get(str(x), -1) for x in (file, target.get("file", ""))]
            names = (base_name(file), target.get("name", ""))
            found += [self.rows_by_name.get(_plain_name(name), -1) for name in names]
            rows[n] = next((row for row in found if row >= 0), -1)
        if np.isfinite(self.positions).any():
            ra, dec = (
                np.array([_position(*pair) for pair in zip(files, targets, strict=True)])
                .reshape(-1, 2)
                .T
            )
            nearest, _, rivals = nearest_within(degrees(ra, dec), self.positions, MATCH_RADIUS)
            rows = np.where((rows < 0) & (rivals == 1), nearest, rows)
        return rows

    def magnitudes(self, rows: np.ndarray, types: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """2MASS M_J and its error. MKO magnitudes are converted with the standards' colours."""
        offset = np.interp(types, j_band()["types"], j_band()["mko_offset"])
        absolute_j = np.where(
            rows < 0, np.nan, self.absolute_j[rows] + np.where(self.is_mko[rows], offset, 0)
        )
        return absolute_j, np.where(np.isnan(absolute_j), np.nan, self.error[rows])


def _index(
    rows: Mapping[str, list[int]], absolute_j: np.ndarray, error: np.ndarray
) -> dict[str, int]:
    """Of the rows for each key, the most exact. Blank ones lose."""
    index = {}
    for key, own in rows.items():
        if key and (filled := [row for row in own if np.isfinite(absolute_j[row])]):
            if np.ptp(absolute_j[filled]) > 0.01:
                raise InputError(f"the astrometry table has conflicting rows for {key}; keep one")
            index[key] = min(filled, key=lambda row: (error[row], absolute_j[row]))
    return index


def _position(file: str, target: Mapping[str, str | float]) -> tuple[str, str]:
    """A designation in the file's name is more exact than the telescope's pointing."""
    if named := DESIGNATION.search(base_name(file)):
        return "{}:{}:{}.{}0".format(*named.groups()[:4]), "{}:{}:{}".format(*named.groups()[4:])
    return str(target.get("ra", "")), str(target.get("dec", ""))
