"""The columns that a reader looks at first."""

from astropy.table import Table

NAMES = ("name", "source_id", "file")
KEY_COLUMNS = (
    *("spectral_type", "verdict", "best_model", "map_verdict", "p_binary", "binary_fraction"),
    *("primary_type", "secondary_type", "delta_j", "wd_teff", "wd_mass"),
    *("companion_type", "companion_teff"),
)
VETTED_BY = (
    *("binary_score", "combined_score", "false_alarm", "snr", "misfit", "is_golden", "j_excess"),
    *("astrometry", "ruled_out", "repeats_agree", "stability", "wd_atmosphere", "wd_radius"),
    *("companion_radius", "companion_fraction", "fraction_limit", "vgf_b", "excess_only_in_wise"),
)


def key_columns(table: Table) -> list[str]:
    """The object's name first."""
    names = [name for name in NAMES if name in table.colnames][:1]
    return names + [name for name in KEY_COLUMNS if name in table.colnames]
