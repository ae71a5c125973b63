import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from archive_files import archive_table
from astropy.table import Table

import secondlight
from secondlight.gaia.calibration import calibrated_flux, calibration_matrix
from secondlight.gaia.instrument import TO_SI, WAVELENGTH, line_spread
from secondlight.sed import grids


def model(grid, teff, logg):
    grid = grids.bundled_grid(grid)
    return grid.interpolate(grid.flux, np.array([teff]), np.array([logg]))[0]


def pair_flux(fraction):
    red = (grids.WAVELENGTH > 0.64) & (grids.WAVELENGTH < 1)
    hot, cool = model("da", 15_000, 8), model("dwarfs", 3000, 5)
    width = np.gradient(grids.WAVELENGTH)[red]
    return (1 - fraction) * hot / (hot[red] @ width) + fraction * cool / (cool[red] @ width)


@pytest.fixture(scope="module")
def scanned(mock):
    return secondlight.scan(mock / "xp.parquet", catalogue=mock / "catalogue.csv")


def test_the_mock_truth_is_recovered(scanned, truth):
    scored, is_pair = scanned["status"] == "ok", truth["label"] == "binary"
    assert scanned["is_candidate"][scored & ~is_pair].mean() < 0.01
    assert scanned["is_candidate"][scored & is_pair].mean() > 0.75
    found = scanned["is_candidate"] & is_pair
    for name in ("companion_fraction", "wd_teff", "companion_teff"):
        assert np.median(scanned[name][found] / truth[name][found]) == pytest.approx(1, abs=0.06)
        inside = (scanned[f"{name}_low"] < truth[name]) & (truth[name] < scanned[f"{name}_high"])
        assert inside[found].mean() > 0.55
    missed = scored & is_pair & ~found
    assert np.mean(truth["companion_fraction"][missed] < scanned["fraction_limit"][missed]) > 0.85


def test_sampled_spectra_and_missing_errors_give_the_same_verdicts(xp):
    bright = xp[xp.snr() > 30][:150]
    error = np.sqrt(bright.errors**2 @ calibration_matrix(xp.release) ** 2)
    sampled = Table(
        {"source_id": bright.source_id, "flux": calibrated_flux(bright), "flux_error": error}
    )
    full = archive_table(bright)
    expected = secondlight.scan(full)["is_candidate"]
    assert expected.sum() > 5
    for table in (
        sampled,
        sampled["source_id", "flux"],
        full["source_id", "bp_coefficients", "rp_coefficients"],
    ):
        assert np.mean(secondlight.scan(table)["is_candidate"] == expected) > 0.97


def test_a_ground_based_spectrum_needs_the_right_flux_unit(tmp_path, rng):
    kept = (grids.WAVELENGTH > 0.37) & (grids.WAVELENGTH < 1.0)
    flux = (pair_flux(0.4) * grids.WAVELENGTH**2)[kept]
    np.savetxt(
        tmp_path / "sdss.txt",
        np.c_[1e4 * grids.WAVELENGTH[kept], flux * rng.normal(1, 0.02, kept.sum())],
    )
    (right,), (wrong,) = (secondlight.scan(tmp_path, flux_unit=unit) for unit in ("fnu", None))
    assert right["is_candidate"] and right["companion_fraction"] == pytest.approx(0.4, abs=0.06)
    assert right["file"].endswith("sdss.txt")
    assert "F_nu" in wrong["status"] and not wrong["is_candidate"]


def test_other_objects_get_a_status_and_no_candidacy(rng):
    spread = line_spread(grids.WAVELENGTH)
    flux = np.array(
        [
            model("dwarfs", 3300, 5) @ spread,
            model("dwarfs", 4500, 5) @ spread,
            WAVELENGTH**-3 * np.exp(8 * WAVELENGTH) * (WAVELENGTH % 0.2 < 0.1) + 1,
        ]
    )
    table = Table(
        {
            "source_id": [1, 2, 3],
            "flux": flux * rng.normal(1, 0.02, flux.shape),
            "flux_error": 0.02 * flux,
        }
    )
    result = secondlight.scan(table)
    assert result["status"].tolist() == [
        "looks like a dwarf",
        "looks like an ordinary star",
        "no model fits",
    ]
    assert not result["is_candidate"].any()


def test_a_parallax_tells_a_white_dwarf_from_a_larger_star(rng):
    star = (
        TO_SI
        * model("da", 30_000, 7)
        * (0.18 * 2.25461e-8 / 1000) ** 2
        @ line_spread(grids.WAVELENGTH)
    )
    table = Table(
        {"source_id": [1], "flux": [rng.normal(star, 0.03 * star)], "flux_error": [0.03 * star]}
    )
    near, far = (
        secondlight.scan(table, catalogue=Table({"source_id": [1], "parallax": [parallax]}))[0]
        for parallax in (12.0, 1.0)
    )
    assert (near["best_model"], far["best_model"]) == ("white_dwarf", "hot_star")
    assert far["wd_radius"] == pytest.approx(0.18, rel=0.15) and np.isnan(far["wd_mass"])


def test_the_scoring_function_suits_map_partitions(xp, scanned, mock):
    table = archive_table(xp[:20])
    frame = pd.DataFrame(
        {name: list(table[name]) for name in table.colnames}, index=range(100, 120)
    )
    for name, values in pd.read_csv(mock / "catalogue.csv")[["parallax", "parallax_error", "av"]][
        :20
    ].items():
        frame[name] = values.to_numpy()
    score = pickle.loads(pickle.dumps(secondlight.score_frame))
    full, empty = score(frame), score(frame[:0])
    assert list(full.index) == list(frame.index)
    np.testing.assert_allclose(full["binary_score"], scanned["binary_score"][:20], atol=0.02)
    assert len(empty) == 0 and empty.dtypes.equals(full.dtypes)


def test_the_signal_to_noise_cut_is_the_papers(xp):
    noisy = replace(xp[:1], errors=np.abs(xp.values[:1]).astype("f4") / np.repeat([50, 9], 55))
    assert noisy.snr() == pytest.approx([9])
    assert noisy.cut_at(10).status[0] == "S/N not above 10" and noisy.cut_at(8).status[0] == "ok"


def test_completeness_falls_for_cooler_companions(tmp_path):
    table = secondlight.completeness(
        wd_teff=[20_000],
        companion_teff=[2000, 3000],
        g_mag=[17],
        trials=40,
        figure=tmp_path / "c.pdf",
    )
    faint, bright, none = table["flagged"]
    assert faint < 0.3 and bright > 0.9 and none < 0.06
    assert (tmp_path / "c.pdf").read_bytes().startswith(b"%PDF")
