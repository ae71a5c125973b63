"""Small untidy inputs with known right answers, through the installed command."""

import shutil
import subprocess
import sys

import numpy as np
from astropy.table import Table
from common import row, run_sections


def command(folder, scratch, *words):
    """The result table, if one was written, and all that was printed."""
    output = scratch / "out.ecsv"
    output.unlink(missing_ok=True)
    words = [*words, *(["-o", output] if "-o" not in words else [])]
    done = subprocess.run(
        [sys.executable, "-m", "secondlight", *words], cwd=folder, capture_output=True, text=True
    )
    return Table.read(output) if output.exists() else None, done.stdout + done.stderr


def verdict(name, is_right, *evidence):
    row(name, "right" if is_right else "WRONG", *evidence)


def spectra(data, scratch):
    def classify(case, *words):
        return command(data / "cases" / case, scratch, "ultracool", "classify", *words)[0]

    table = classify("bad_pixels", ".")
    verdict(
        "bad_pixels",
        np.ptp(table["binary_score"]) < 0.01 and not table["is_candidate"].any(),
        table["spectral_type"].tolist(),
    )
    table = classify("cosmic_ray", ".")
    verdict("cosmic_ray", table["is_candidate"].all(), table["binary_score"].round(1).tolist())
    table = classify("header_wavelengths", ".")
    verdict(
        "header_wavelengths",
        table["spectral_type"].tolist() == ["L5"] * 4,
        table["status"].tolist(),
    )
    table = classify("same_name", "night1", "night2", "--combine", "names.csv")
    verdict("same_name, combined", table["file"].tolist() == ["starA", "starB"])
    table = classify("same_name", "night1", "night2", "--astrometry", "astro.csv")
    verdict("same_name, astrometry", np.isfinite(table["j_excess"]).tolist() == [True, False])


def xp(data, scratch):
    def scan(case, *words):
        return command(data / "cases" / case, scratch, "whitedwarf", "scan", *words)

    def same(one, other):
        return len(one) == len(other) and np.allclose(
            one["binary_score"], other["binary_score"], atol=0.02, equal_nan=True
        )

    whole = scan("several_tables", "whole.csv")[0]
    for name in ("cat_with_headers.csv", "three_hdus.fits", "three_tables.xml"):
        verdict(f"several_tables/{name}", same(scan("several_tables", name)[0], whole))
    good, blank, conflict = (
        scan("repeated_rows", "xp.csv", "--catalogue", f"{name}.csv")
        for name in ("good", "dup_blank_first", "dup_conflict")
    )
    verdict("repeated_rows", same(good[0], blank[0]) and "disagree on parallax" in conflict[1])
    table, printed = scan("truncated", "truncated.parquet")
    verdict("truncated", not table["is_candidate"].any() and "truncated to zeros" in printed)

    copy = shutil.copytree(data / "cases/own_files", scratch / "own", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    before = {path: path.read_bytes() for path in copy.iterdir()}
    _, printed = command(
        copy, scratch, "whitedwarf", "run", "gaia.csv", "--xp", "xp.csv", "-o", "."
    )
    verdict(
        "own_files", all(path.read_bytes() == was for path, was in before.items()), printed.strip()
    )


def photometry(data, scratch):
    def fit(case, *words):
        return command(data / "cases" / case, scratch, "whitedwarf", "fit", *words)

    table, _ = fit("parallax_in_arcsec", "phot.csv")
    verdict("parallax_in_arcsec", all("parallax" in status for status in table["status"]))
    verdict("bands/wide.csv", "HST/WFC3_IR.F125W" in fit("bands", "wide.csv")[1])
    table, _ = fit("bands", "johnson.csv")
    published = Table.read(data / "catalogues/gf21_subset.csv")
    teff = dict(zip(map(str, published["GaiaEDR3"]), published["TeffH"], strict=True))
    ratio = np.nanmedian(np.asarray(table["wd_teff"]) / [teff[name] for name in table["name"]])
    verdict("bands/johnson.csv", abs(ratio - 1) < 0.1, "Teff over the published", float(ratio))
    for clean, spoilt, band in (
        ("clean", "y_faint", "PS1.y"),
        ("pairs_clean", "pairs_nuv_faint", "NUV"),
    ):
        before, after = (fit("faint_band", f"{name}.csv")[0] for name in (clean, spoilt))
        shift = np.abs(np.ma.filled(after["wd_teff"] / before["wd_teff"], np.nan) - 1)
        gone = [band in notes for notes in np.ma.filled(after["notes"], "")]
        verdict(
            f"faint_band/{spoilt}",
            np.mean(shift < 0.1) > 0.9 and np.mean(gone) > 0.9,
            len(after),
            float(np.mean(shift < 0.1)),
            float(np.mean(gone)),
        )


if __name__ == "__main__":
    run_sections(__doc__, spectra, xp, photometry)
