"""The two-body engine on real stars, under default settings.

A third of each sample of over 100 stars was set aside, by a hash of its name, before any constant
was tuned. That third is what is reported; `tuning` shows the rest. Smaller samples are used whole,
and were never tuned on.
"""

import zlib
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
from astropy.table import Table
from common import row, run_sections, share

import secondlight
from secondlight.core.arrow import from_arrow

TWO_BODIES = ("binary", "white_dwarf_with_dust")


def part_of(table, key, held_out):
    third = np.array([zlib.crc32(str(name).encode()) % 3 == 0 for name in table[key]])
    return table[third == held_out]


def stars(data, name):
    return Table.read(data / "sed" / "photometry" / f"{name}.csv")


def fitted(table, *prefixes):
    """Without the published values; and with `prefixes`, on those bands alone."""
    kept = [name for name in table.colnames if not name.startswith(("true_", "TeffHe", "MassHe"))]
    bands = [name for name in kept if "/" not in name or name.startswith(prefixes or "")]
    return secondlight.fit(table[bands])


def numbers(column):
    return np.ma.filled(column.astype(float), np.nan)


def with_m_dwarfs(data):
    pairs = stars(data, "sdss_pairs")
    return pairs[np.strings.endswith(np.ma.filled(pairs["true_class"], ""), "/M")]


def sdss(data, scratch, held_out=True):
    pairs, singles = (
        part_of(t, "name", held_out) for t in (with_m_dwarfs(data), stars(data, "sdss_singles"))
    )
    row("M pairs found, ugriz", share(fitted(pairs, "SLOAN")["is_candidate"]))
    row("singles flagged", share(fitted(singles)["is_candidate"]))
    pairs = pairs[~(pairs["GALEX/GALEX.FUV"].mask & pairs["GALEX/GALEX.NUV"].mask)]
    fits = fitted(pairs)
    found = np.asarray(fits["is_candidate"])
    row("with GALEX: refused", share(fits["status"] != "ok"), "found", share(found))
    subtype = [
        {"K": -8, "M": 0, "L": 10}.get(name[:1], np.nan) + float(name[1:] or 0)
        for name in fits["companion_type"]
    ]
    gap = (subtype - numbers(pairs["true_m_subtype"]))[
        found & (numbers(pairs["true_m_subtype"]) >= 0)
    ]
    row("companion within one subtype", share(np.abs(gap) <= 1), "mean offset", np.nanmean(gap))
    teff = numbers(pairs["true_wd_teff"])
    good = (
        found
        & (pairs["true_class"] == "DA/M")
        & (numbers(pairs["true_wd_teff_error"]) < 0.05 * teff)
    )
    error = (numbers(fits["wd_teff"]) / teff - 1)[good]
    row(
        "white dwarf Teff",
        good.sum(),
        "median error",
        np.median(np.abs(error)),
        "offset",
        np.median(error),
    )


def singles(data, scratch, held_out=True):
    fits = fitted(part_of(stars(data, "typed_singles"), "source_id", held_out))
    row(
        "typed singles",
        *("called a dwarf", share(fits["best_model"] == "dwarf")),
        *("refused", share(fits["status"] != "ok")),
        *("called binary", share(fits["is_candidate"])),
    )
    fits = fitted(part_of(stars(data, "forty_parsec_singles"), "name", held_out))
    row(
        "within 40 pc",
        *("called a white dwarf", share(fits["best_model"] == "white_dwarf")),
        *("called two bodies", share(np.isin(fits["best_model"], TWO_BODIES))),
    )


def nebulae(data, scratch, held_out=True):
    spectra = from_arrow(pq.read_table(data / "xp/hot_white_dwarfs_and_nebulae.parquet"))
    is_white_dwarf = spectra["true_class"] == "white dwarf"
    others = part_of(spectra[~is_white_dwarf], "source_id", held_out)
    result = secondlight.scan(others)
    row("nebulae and symbiotic stars flagged", share(result["is_candidate"]))
    row("they look like", dict(Counter(result["looks_like"].tolist())))
    if held_out:
        result = secondlight.scan(spectra[is_white_dwarf])
        row(
            "hot white dwarfs flagged",
            share(result["is_candidate"]),
            "ok",
            share(result["status"] == "ok"),
        )


def small_samples(data, scratch):
    pairs = stars(data, "sdss_pairs")
    pairs = pairs[np.strings.endswith(np.ma.filled(pairs["true_class"], ""), "/K")]
    fits = fitted(pairs, "SLOAN")
    row(
        "K pairs found, ugriz",
        share(fits["is_candidate"]),
        dict(Counter(fits["looks_like"].tolist())),
    )
    row("K pairs found, all bands", share(fitted(pairs)["is_candidate"]))
    table = stars(data, "helium_singles")
    fits, mass = fitted(table), table["MassHe"]
    row(
        "helium singles",
        *("Teff offset", np.nanmedian(numbers(fits["wd_teff"] / table["TeffHe"])) - 1),
        *("mass offset", np.nanmedian(numbers(fits["wd_mass"] - mass))),
        *(
            "mass in interval",
            share((fits["wd_mass_low"] <= mass) & (mass <= fits["wd_mass_high"])),
        ),
        *("called helium", share(fits["wd_atmosphere"] == "helium")),
    )
    table = stars(data, "sdss_cvs_and_subdwarfs")
    is_variable, fits = np.strings.startswith(table["true_class"], "CV"), fitted(table)
    row("cataclysmic variables called a pair", share(fits["is_candidate"][is_variable]))
    row("hot subdwarfs called a pair", share(fits["is_candidate"][~is_variable]))
    row("close pairs found", share(fitted(stars(data, "close_pairs"))["is_candidate"]))
    for name, distance in (("eg_uma", 28.7), ("cc_cet", 121.0)):
        fit = secondlight.fit(data / f"sed/photometry/{name}_vizier.vot", distance=distance)[0]
        row(name, *fit["status", "is_candidate", "wd_teff", "wd_mass", "companion_type"])


def tuning(data, scratch):
    for section in (sdss, singles, nebulae):
        section(data, scratch, held_out=False)


if __name__ == "__main__":
    run_sections(__doc__, sdss, singles, nebulae, small_samples, tuning)
