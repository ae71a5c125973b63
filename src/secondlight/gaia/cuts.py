"""The white dwarf paper's selection from Gaia: one colour–magnitude cut and the quality cuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from secondlight.core.columns import Aliases, Columns
from secondlight.core.errors import naming
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia.xp import DR3, Release
from secondlight.spectra.distances import DISTANCE_ALIASES, refuse_arcseconds
from secondlight.surveys.names import gaia_g_column

ALIASES = {
    "source_id": ["GaiaDR4", "GaiaDR3", "GaiaEDR3", "Source"],
    "ra": ["RA_ICRS"],
    "dec": ["DE_ICRS"],
    "pmra": [],
    "pmdec": ["pmDE"],
    "parallax": ["Plx"],
    "parallax_error": ["e_Plx"],
    "parallax_over_error": ["RPlx"],
    "phot_g_mean_mag": ["Gmag"],
    "phot_bp_mean_mag": ["BPmag"],
    "phot_rp_mean_mag": ["RPmag"],
    "bp_rp": [],
    "visibility_periods_used": ["Nper"],
    "phot_bp_n_obs": ["o_BPmag"],
    "phot_rp_n_obs": ["o_RPmag"],
    "phot_bp_rp_excess_factor": ["E(BP/RP)", "E_BP_RP_"],
    "ruwe": [],
    "ipd_gof_harmonic_amplitude": ["IPDgofha"],
    "astrometric_excess_noise_sig": ["sepsi"],
}
# Quantities that follow from other columns when a catalogue lacks them.
FLUXES = tuple(f"phot_{band}_mean_flux" for band in ("bp", "rp", "g"))
DERIVED: dict[str, tuple[tuple[str, ...], Callable]] = {
    "parallax_over_error": (("parallax", "parallax_error"), np.divide),
    "bp_rp": (("phot_bp_mean_mag", "phot_rp_mean_mag"), np.subtract),
    "phot_bp_rp_excess_factor": (FLUXES, lambda bp, rp, g: (bp + rp) / g),
}
EXCESS_IN_DR4 = "({} + {}) / {}".format(*FLUXES)
MOST_ROWS = 50_000  # that ESA gives anyone who is not signed in
ID_LIMIT = 12 << 59  # an id starts with the number of its HEALPix cell on the sky
# Riello et al. (2021): the usual excess factor up to each colour, lowest power first.
EXCESS = (
    (0.5, (1.154360, 0.033772, 0.032277)),
    (4.0, (1.162004, 0.011464, 0.049255, -0.005879)),
    (np.inf, (1.057572, 0.140537)),
)
EXCESS_SCATTER = (0.0059898, 8.817481e-12, 7.618399)


def read_gaia(source: TableLike, more: Aliases, *required: str) -> Columns:
    """A catalogue of Gaia's columns, under the archive's names or VizieR's."""
    table = read_table(source, DISTANCE_ALIASES | ALIASES | dict(more), *required)
    with naming(table.origin):
        g = gaia_g_column(table.table)
    table.aliases = {**table.aliases, "phot_g_mean_mag": [g] if g else []}
    refuse_arcseconds(table)
    return table


@dataclass(frozen=True)
class Cut:
    name: str
    columns: tuple[str, ...]
    passes: Callable[..., np.ndarray]
    adql: str

    def lacks(self, table: Columns) -> list[str]:
        return [
            name
            for name in self.columns
            if name not in table
            and not (name in DERIVED and all(part in table for part in DERIVED[name][0]))
        ]

    def apply(self, table: Columns) -> np.ndarray:
        """A source with a blank in a column that the cut needs fails it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.passes(*(values_of(table, name) for name in self.columns))


def values_of(table: Columns, name: str) -> np.ndarray:
    """A column, or what follows from others."""
    if name in table:
        if name in ("parallax", "parallax_error"):
            return table.numbers(name) * table.factor(
                name if table.unit(name) else "parallax", "mas"
            )
        return table.numbers(name, below=99 if name.endswith("_mag") else np.inf)
    parts, combine = DERIVED[name]
    if not all(part in table for part in parts):
        return np.full(len(table.table), np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        return combine(*(values_of(table, part) for part in parts))


def corrected_excess(excess: np.ndarray, colour: np.ndarray) -> np.ndarray:
    usual = [np.polynomial.polynomial.polyval(colour, terms) for _, terms in EXCESS]
    return excess - np.select([colour < limit for limit, _ in EXCESS], usual, np.nan)


def _excess_is_usual(excess: np.ndarray, colour: np.ndarray, g: np.ndarray) -> np.ndarray:
    floor, scale, power = EXCESS_SCATTER
    return np.abs(corrected_excess(excess, colour)) < 5 * (floor + scale * g**power)


def _excess_adql() -> str:
    limit = "5 * ({} + {:E} * POWER(phot_g_mean_mag, {}))".format(*EXCESS_SCATTER)
    ranges = ("bp_rp < 0.5", "bp_rp >= 0.5 AND bp_rp < 4", "bp_rp >= 4")
    usual = (
        " + ".join(f"({c}) * POWER(bp_rp, {n})" if n else str(c) for n, c in enumerate(terms))
        for _, terms in EXCESS
    )
    cases = (
        f"({colours} AND ABS(phot_bp_rp_excess_factor - ({u})) < {limit})"
        for colours, u in zip(ranges, usual, strict=True)
    )
    return "(" + "\n    OR ".join(cases) + ")"


def _above(column: str, limit: float) -> Cut:
    return Cut(column, (column,), lambda values: values > limit, f"{column} > {limit}")


def _below(column: str, limit: float) -> Cut:
    return Cut(column, (column,), lambda values: values < limit, f"{column} < {limit}")


def is_below_colour_cut(g: np.ndarray, parallax: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return g + 5 * np.log10(parallax / 100) > 6 + 5 * colour


COLOUR_CUT = Cut(
    "colour",
    ("phot_g_mean_mag", "parallax", "bp_rp"),
    is_below_colour_cut,
    # Without a logarithm, which a negative parallax would make the archive refuse.
    "parallax > 100 * POWER(10, (6 + 5 * bp_rp - phot_g_mean_mag) / 5)",
)
QUALITY_CUTS = (
    *(
        _above(name, 10)
        for name in (
            "parallax_over_error",
            "visibility_periods_used",
            "phot_bp_n_obs",
            "phot_rp_n_obs",
        )
    ),
    Cut(
        "excess_factor",
        ("phot_bp_rp_excess_factor", "bp_rp", "phot_g_mean_mag"),
        _excess_is_usual,
        _excess_adql(),
    ),
)
# These remove binaries along with bad solutions.
ASTROMETRIC_CUTS = (
    _below("ruwe", 1.1),
    _below("ipd_gof_harmonic_amplitude", 1),
    _below("astrometric_excess_noise_sig", 2),
)


def chosen_cuts(colour_cut: bool, astrometric_cuts: bool) -> list[Cut]:
    return [*[COLOUR_CUT] * colour_cut, *QUALITY_CUTS, *ASTROMETRIC_CUTS * astrometric_cuts]


def source_query(release: Release) -> str:
    """Up to WHERE. `lists_xp` says whether the archive has the source's spectrum."""
    more = ["phot_variable_flag", *(f"{flux}_over_error" for flux in FLUXES)]
    columns = ", ".join(["g.source_id", *list(ALIASES)[1:], *more])
    if release == DR3:
        return f"SELECT {columns}, has_xp_continuous AS lists_xp\nFROM gaiadr3.gaia_source AS g"
    excess = "phot_bp_rp_excess_factor"
    return (
        f"SELECT {_in_dr4(columns).replace(EXCESS_IN_DR4, f'{EXCESS_IN_DR4} AS {excess}')}, "
        "f.has_xp AS lists_xp\nFROM gaiadr4.gaia_source AS g\n"
        "JOIN gaiadr4.all_source_flags AS f ON f.source_id = g.source_id"
    )


def as_adql(cuts: Sequence[Cut], release: Release, ids: tuple[int, int] | None = None) -> str:
    """For the whole sky, or for the slice of it from one id up to another."""
    conditions = [cut.adql if release == DR3 else _in_dr4(cut.adql) for cut in cuts]
    conditions.insert(0, f"{'has_xp_continuous' if release == DR3 else 'f.has_xp'} = 'true'")
    if ids:
        conditions.insert(0, f"g.source_id BETWEEN {ids[0]} AND {ids[1] - 1}")
    return f"{source_query(release)}\nWHERE " + "\n  AND ".join(conditions)


def _in_dr4(adql: str) -> str:
    """Its draft data model has no excess factor."""
    return adql.replace("phot_bp_rp_excess_factor", EXCESS_IN_DR4)
