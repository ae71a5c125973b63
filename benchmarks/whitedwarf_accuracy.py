"""The map and the companion test, on real spectra and on a mock survey."""

import numpy as np
import pyarrow.parquet as pq
from astropy.table import Table, join
from common import outside_grids, row, run_sections, share

import secondlight
from secondlight.core.arrow import from_arrow
from secondlight.core.metrics import (
    Rate,
    calibration_error,
    detection_rates,
    threshold_at_precision,
)
from secondlight.gaia.calibration import calibrated_flux
from secondlight.gaia.files import Piece, read_piece
from secondlight.gaia.instrument import TO_SI, WAVELENGTH, coefficients_of, line_spread
from secondlight.sed import grids
from secondlight.sed.grid_files import load_grid

RED = (WAVELENGTH >= 0.64) & (WAVELENGTH <= 1.0)


def _at_precision(title, is_binary, score):
    score = np.nan_to_num(np.ma.filled(score, np.nan), nan=-1e9)
    _rates(
        f"{title}, at precision 0.88",
        is_binary,
        score >= threshold_at_precision(is_binary, score, 0.88),
    )


def _rates(title, is_binary, flagged):
    row(
        title,
        *(
            f"{name} {rate}"
            for name, rate in detection_rates(is_binary, np.asarray(flagged)).items()
        ),
    )


def _map_rates(title, table):
    row(
        title,
        *(
            f"{k} {Rate(**v) if isinstance(v, dict) else round(v, 4)}"
            for k, v in table.meta["metrics"].items()
        ),
    )


def formats(data, scratch):
    """Every continuous format gives the same rows, and calibration agrees with GaiaXPy."""
    import gaiaxpy

    folder = data / "xp/formats"
    for pattern in ("XP_CONTINUOUS_RAW[._][!w]*", "*missing_BP*", "*.zip", "XP_SAMPLED*"):
        tables = [secondlight.scan(path) for path in sorted(folder.glob(pattern))]
        rows = {str(t[[n for n in t.colnames if n != "file"]].as_array().tolist()) for t in tables}
        row(pattern, f"{len(tables)} files", f"{len(rows)} distinct result")
    path = folder / "XP_CONTINUOUS_RAW.csv"
    theirs = np.stack(gaiaxpy.calibrate(str(path), save_file=False, disable_info=True)[0]["flux"])
    row(
        "largest relative difference from GaiaXPy",
        np.abs(calibrated_flux(next(read_piece(Piece(path)))) / theirs - 1).max(),
    )
    (stars,) = read_piece(Piece(data / "xp/full_covariance.parquet"))
    error = np.linalg.norm(coefficients_of(calibrated_flux(stars)) - stars.values, axis=1)
    row(
        "flux back to coefficients, 30 stars that its prior never saw",
        (error / np.linalg.norm(stars.values, axis=1)).max(),
    )


def subdwarfs(data, scratch):
    xp, labels = data / "xp/hot_subdwarfs.parquet", data / "xp/hot_subdwarf_labels.csv"
    maps = [secondlight.train_map(xp, labels, seeds=1, seed=seed) for seed in range(20)]
    _map_rates("map, default seed", maps[0])
    for name in ("precision", "recall"):
        row(
            f"{name} over 20 seeds",
            np.percentile([m.meta["metrics"][name]["value"] for m in maps], [0, 50, 100]).round(3),
        )
    is_binary, combined = np.asarray(maps[0]["label"] == "binary"), secondlight.combine(xp, labels)
    _at_precision("combined score", is_binary, combined["combined_score"])
    _rates("combined score, with the test's refusals", is_binary, combined["is_candidate"])
    _at_precision("label-free test", is_binary, combined["binary_score"])
    score = np.nan_to_num(np.asarray(combined["binary_score"]), nan=-1e9)
    for rate in (0.02, 0.057):
        _rates(
            f"label-free test at FPR {rate}",
            is_binary,
            score > np.quantile(score[~is_binary], 1 - rate),
        )
    _rates("label-free test, default threshold", is_binary, secondlight.scan(xp)["is_candidate"])


def mock(data, scratch):
    """Made of Koester, Montreal DB and CIFIST atmospheres, none of which the test uses."""
    truth = secondlight.simulate(scratch, **outside_grids(data))
    xp, is_binary = scratch / "xp.parquet", np.asarray(truth["label"] == "binary")
    mapped = secondlight.train_map(xp, scratch / "labels.csv")
    usable = np.asarray(mapped["status"] == "ok")
    is_binary, truth = is_binary[usable], truth[usable]
    _map_rates("map, cross-validated on its labels", mapped)
    unlabelled = np.asarray(mapped["label"] == "")[usable]
    _at_precision(
        "map, unlabelled sources",
        is_binary[unlabelled],
        mapped["binary_fraction"][usable][unlabelled],
    )
    catalogue = {"catalogue": scratch / "catalogue.csv"}
    for title, given in (
        ("test", {}),
        ("test with parallax and extinction", catalogue),
        ("test with those and photometry", catalogue | {"photometry": scratch / "photometry.csv"}),
    ):
        result = secondlight.scan(xp, **given)[usable]
        score = np.nan_to_num(np.asarray(result["binary_score"]), nan=-1e9)
        missed = score[is_binary] <= np.quantile(score[~is_binary], 0.997)
        row(f"{title}, pairs missed at 0.3% of singles", missed.sum(), share(missed))
        _rates(
            f"{title}, at precision 0.95",
            is_binary,
            score >= threshold_at_precision(is_binary, score, 0.95),
        )
        _at_precision(
            f"{title}, same sources", is_binary[unlabelled], result["binary_score"][unlabelled]
        )
        _rates(f"{title}, default threshold", is_binary, result["is_candidate"])
        row(
            "helium singles flagged", share(result["is_candidate"][~is_binary & truth["is_helium"]])
        )
        flagged = np.asarray(result["is_candidate"])
        error = calibration_error(
            is_binary[flagged], np.asarray(result["p_binary"])[flagged], np.ones(flagged.sum())
        )
        row(
            "calibration error among candidates",
            error,
            "false",
            np.sum(flagged & ~is_binary),
            "expected",
            np.sum(1 - result["p_binary"][flagged]),
        )
        for name in ("companion_fraction", "wd_teff", "companion_teff", "wd_mass")[
            : 3 + bool(given)
        ]:
            inside = (truth[name] >= result[f"{name}_low"]) & (
                truth[name] <= result[f"{name}_high"]
            )
            found = flagged & is_binary
            row(
                name,
                "median ratio",
                np.nanmedian(result[name][found] / truth[name][found]),
                "inside 68%",
                share(inside[found]),
            )
        missed = is_binary & ~flagged & (result["best_model"] == "white_dwarf")
        row(
            "missed companions under their limit",
            share((truth["companion_fraction"] < result["fraction_limit"])[missed]),
        )


def _noisy(flux, rng, relative=False):
    """S/N 30 in 20 nm at 750 nm, with noise three times larger at both ends."""
    growth = 1 + 2 * ((WAVELENGTH - 0.75) / np.where(WAVELENGTH > 0.75, 0.25, 0.41)) ** 2
    level = (
        flux
        if relative
        else np.nanmean(flux[:, np.abs(WAVELENGTH - 0.75) < 0.011], axis=1, keepdims=True)
    )
    error = np.abs(level) / 30 * np.sqrt(10) * growth
    return Table(
        {
            "source_id": np.arange(len(flux)),
            "flux": rng.normal(flux, np.nan_to_num(error)),
            "flux_error": error,
        }
    )


def injected(data, scratch):
    """Real M3–M7 spectra added to 20 real white dwarfs. The trials reuse those stars."""
    stars = from_arrow(pq.read_table(data / "xp/white_dwarfs_sampled.parquet"))
    stars, rng = stars[stars["name"] != "HZ43"], np.random.default_rng(7)
    templates = [
        Table.read(data / f"xp/dwarf_templates/Gaia_template_M{n}V.dat", format="ipac")
        for n in range(3, 8)
    ]
    dwarfs = np.array([np.interp(WAVELENGTH, t["Wavelength"] / 1000, t["Flux"]) for t in templates])
    row(
        "white dwarfs",
        "noise",
        "singles flagged",
        "5% found",
        "10% found",
        "5% and 10% at 1% of singles",
    )
    for column in ("flux", "calspec_flux"):
        for relative in (False, True):
            results = []
            for fraction, count in ((0, 10_000), (0.05, 2000), (0.1, 2000)):
                primary, dwarf = (
                    np.stack(stars[column])[np.arange(count) % 20],
                    dwarfs[rng.integers(5, size=count)],
                )
                red = RED & np.isfinite(primary)
                scale = (
                    fraction
                    / (1 - fraction)
                    * np.sum(primary, 1, where=red)
                    / np.sum(dwarf, 1, where=red)
                )
                results.append(
                    secondlight.scan(_noisy(primary + scale[:, None] * dwarf, rng, relative))
                )
            limit = np.nanquantile(results[0]["binary_score"], 0.99)
            row(
                column,
                "relative to each sample" if relative else "absolute",
                *(share(result["is_candidate"]) for result in results),
                *(np.mean(result["binary_score"] > limit) for result in results[1:]),
            )
    helium = load_grid(outside_grids(data)["helium_grid"])
    flux = TO_SI * helium.flux[helium.teff >= 5000] @ line_spread(grids.WAVELENGTH)
    row(
        "Montreal DB models flagged, same noise",
        share(secondlight.scan(_noisy(np.tile(flux, (10, 1)), rng))["is_candidate"]),
    )
    exact = Table({"source_id": np.arange(len(flux)), "flux": flux, "flux_error": 0.003 * flux})
    row("Montreal DB models flagged, without noise", share(secondlight.scan(exact)["is_candidate"]))


def real(data, scratch):
    path = data / "xp/white_dwarfs_sampled.parquet"
    result = join(
        secondlight.scan(path), from_arrow(pq.read_table(path, columns=["source_id", "name"]))
    )
    singles = result[result["name"] != "HZ43"]
    row(
        "real singles flagged",
        share(singles["is_candidate"]),
        "refused",
        np.sum(singles["status"] != "ok"),
    )
    for star in result[np.isin(result["name"], ["HZ43", "LDS749B"])]:
        row(star["name"], star["status"], star["p_binary"])
    for unit in ("fnu", None):
        for star in secondlight.scan(data / "sed/optical_spectra", flux_unit=unit):
            row(
                star["file"].rpartition("/")[2],
                unit,
                *star["status", "is_candidate", "companion_type", "wd_teff"],
            )
    for name in ("field_stars.fits", "dwarf_templates"):
        field = secondlight.scan(data / "xp" / name)
        row(
            name, "refused", share(field["status"] != "ok"), "flagged", share(field["is_candidate"])
        )
    for name in ("mwdd_types.csv", "gf21_sdss_classes.csv"):
        labels = secondlight.read_labels(data / "catalogues" / name)
        row(name, *zip(*np.unique(labels["label"].tolist(), return_counts=True), strict=True))


if __name__ == "__main__":
    run_sections(__doc__, formats, subdwarfs, mock, injected, real)
