"""A table of parallaxes, J magnitudes and ages, as catalogues deliver it."""

import re
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns, plain
from secondlight.core.errors import InputError, naming
from secondlight.core.options import RANGES
from secondlight.core.tables import TableLike, read_table
from secondlight.spectra.distances import parallaxes_in
from secondlight.spectra.sky import GAIA_EPOCH, degrees, years_of
from secondlight.spectra.spectral_types import type_number
from secondlight.ultracool.magnitudes import two_mass
from secondlight.ultracool.sample import Sample

# The names of Gaia, VizieR, the UltracoolSheet and SPLAT.
ALIASES = {
    "file": ["filename"],
    "source_key": [],
    "name": ["object", "designation", "target", "ucs_name"],
    "ra": ["RAJ2000", "RA_ICRS", "ra_deg", "ra_j2000_formula"],
    "dec": ["DEJ2000", "DE_ICRS", "dec_deg", "dec_j2000_formula"],
    "epoch": ["ref_epoch"],
    "pmra": ["pmra_formula", "mu_ra"],
    "pmdec": ["pmDE", "pmdec_formula", "mu_dec"],
    "parallax": ["plx", "plx_formula"],
    "parallax_error": ["parallax_err", "e_plx", "plx_err", "plxerr_formula", "parallax_e"],
    "j_2mass": ["Jmag", "j_m"],
    "j_2mass_error": ["j_2mass_err", "e_Jmag", "j_msigcom", "Jerr_2MASS", "j_2mass_e"],
    "j_mko": [],
    "j_mko_error": ["j_mko_err", "Jerr_MKO"],
    "spectral_type": ["spt", "spt_ir", "lit_type", "sptype"],
    "age": ["age_gyr", "age_myr"],
    "age_error": ["age_err", "e_age", "age_error_gyr", "age_error_myr"],
}
# In mag, and round values: the error of a J that has none, that of turning MKO's into 2MASS's, and
# how much noisier 2MASS's must be for MKO's to be used.
UNKNOWN_J_ERROR, CONVERSION_ERROR, MUCH_NOISIER = 0.15, 0.04, 0.1
AGES = RANGES["age"]  # Gyr; a table's are held to the same range as the option
TYPE = re.compile(r"[FGKMLTY]\s?\d(?:\.\d+)?")
HOT_TYPE = re.compile(r"[OBA]\d|D[ABCOQZ]|WD")
PAIR_OF_TYPES = re.compile(r"\+\s?\(?[a-z]*[MLTY]\d")


@dataclass(frozen=True)
class Astrometry:
    """`absolute_j` is NaN in the rows that lack a parallax or a magnitude."""

    origin: str
    # Each row's `file`, `source_key`, `name` and `spectral_type`; empty where it has none.
    text: dict[str, np.ndarray]
    positions: np.ndarray
    epochs: np.ndarray
    motions: np.ndarray
    parallax: np.ndarray
    apparent_j: np.ndarray
    absolute_j: np.ndarray
    error: np.ndarray
    is_mko: np.ndarray
    ages: np.ndarray

    @classmethod
    def read(cls, source: TableLike) -> "Astrometry":
        table = read_table(source, ALIASES)
        if "parallax" in table or "age" not in table:
            table = read_table(source, ALIASES, "parallax", "parallax_error")
            if "j_2mass" not in table and "j_mko" not in table:
                raise InputError("the astrometry table has neither j_2mass nor j_mko")
        with naming(table.origin):
            return cls._of(table)

    @classmethod
    def _of(cls, table: Columns) -> "Astrometry":
        if not any(key in table for key in ("file", "source_key", "name", "dec")):
            raise InputError("the astrometry table needs a file or name column, or ra and dec")
        parallax, parallax_error = parallaxes_in(table)
        (twomass, twomass_error), (mko, mko_error) = (
            (
                table.numbers(name, below=90),
                np.nan_to_num(table.numbers(f"{name}_error", below=9.9), nan=UNKNOWN_J_ERROR),
            )
            for name in ("j_2mass", "j_mko")
        )
        is_mko = np.isfinite(mko) & (np.isnan(twomass) | (twomass_error > MUCH_NOISIER + mko_error))
        parallax = np.where(parallax_error >= 0, parallax, np.nan)
        j = np.where(is_mko, mko, twomass)
        absolute_j = j + 5 * np.log10(parallax / 100)
        j_error = np.where(is_mko, np.hypot(mko_error, CONVERSION_ERROR), twomass_error)
        error = np.hypot(j_error, 5 / np.log(10) * parallax_error / parallax)
        if np.sum((absolute_j < 5) | (absolute_j > 25)) > np.isfinite(absolute_j).sum() / 2:
            raise InputError("the astrometry table gives impossible M_J; parallaxes must be in mas")
        positions = degrees(table.text("ra"), table.text("dec"))
        error = np.where(np.isnan(absolute_j), np.nan, error)
        epochs = Columns(Table({"epoch": np.strings.lstrip(table.text("epoch"), "Jj")}), {})
        # Real proper motions are often −99, so they are not taken for fillers.
        motions = [
            table.as_written(name) * table.factor(name, "mas/yr") for name in ("pmra", "pmdec")
        ]
        is_gaia = "ra" in table and table.name("ra") == "RA_ICRS"
        return cls(
            table.origin,
            {name: table.text(name) for name in ("file", "source_key", "name", "spectral_type")},
            positions,
            np.nan_to_num(
                years_of(epochs.as_written("epoch")), nan=GAIA_EPOCH if is_gaia else 2000
            ),
            np.transpose(motions),
            *(parallax, j, absolute_j, error, is_mko, _ages(table)),
        )

    @property
    def names(self) -> np.ndarray:
        return self.text["name"]

    def label(self, row: int) -> str:
        return f"{self.names[row]} (row {row + 1})" if self.names[row] else f"row {row + 1}"

    def types(self, row: int) -> list[float]:
        """Those listed, as in `L0|M9.4` or `L7.5+T0.5`. Subdwarfs have a scale of their own."""
        text = self.text["spectral_type"][row]
        if HOT_TYPE.match(text):
            return [-np.inf]
        return [] if "sd" in text else list(map(type_number, TYPE.findall(text)))

    def lists_a_pair(self, row: int) -> bool:
        return bool(PAIR_OF_TYPES.search(self.text["spectral_type"][row]))

    def given_to(self, sample: Sample, rows: np.ndarray, types: np.ndarray) -> Sample:
        """Each spectrum with its row's facts, or with none for row −1.

        MKO magnitudes become 2MASS's through the colours of the standards.
        """
        offset = np.interp(np.nan_to_num(types), two_mass()["types"], two_mass()["mko_offset"])
        facts = {
            "absolute_j": self.absolute_j[rows] + np.where(self.is_mko[rows], offset, 0),
            "absolute_j_error": self.error[rows],
            "distance": 1000 / self.parallax[rows],
        }
        facts |= zip(("age", "age_error"), self.ages[rows].T, strict=True)
        facts |= zip(("ra", "dec"), self.positions[rows].T, strict=True)
        return sample.knowing(
            **{
                name: np.where((rows < 0) | np.isnan(values), sample.known[name], values)
                for name, values in facts.items()
            }
        )


def _ages(table: Columns) -> np.ndarray:
    """Columns of ages and their errors, in Gyr. A unit is often stated only once."""

    def factor(name: str, otherwise: float) -> float:
        if name in table and table.unit(name):
            return table.factor(name, "Gyr")
        stated = plain(table.name(name))[-3:] if name in table else ""
        return {"myr": 1e-3, "gyr": 1.0}.get(stated, otherwise)

    scale = factor("age", 1.0)
    ages = table.numbers("age") * scale
    if np.any((ages < AGES[0]) | (ages > AGES[1])):
        raise InputError("ages must be 0.001 to 14 Gyr; for Myr, name the column age (Myr)")
    return np.column_stack([ages, table.numbers("age_error") * factor("age_error", scale)])
