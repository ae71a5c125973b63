from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import secondlight
from secondlight import InputError, Spectrum, classify, read_spectrum
from secondlight.spectra.resample import resample
from secondlight.spectra.spectral_types import type_number
from secondlight.ultracool import standards
from secondlight.ultracool.library import bundled_singles
from secondlight.ultracool.magnitudes import absolute_j
from secondlight.ultracool.sample import WAVELENGTH


@pytest.mark.parametrize(("method", "subtypes"), [("mixture", 2), ("templates", 3)])
def test_the_prototype_binary_is_found_and_typed(binary_file, single_file, method, subtypes):
    binary, single = classify([binary_file, single_file], method=method)
    assert binary["is_candidate"] and not single["is_candidate"]
    assert single["spectral_type"] == "L5"
    assert abs(type_number(binary["primary_type"]) - 26) <= 2
    assert abs(type_number(binary["secondary_type"]) - 34) <= subtypes


def test_the_index_methods_grade_it_strong(binary_file):
    (row,) = classify(binary_file, method="indices")
    assert (row["b10_grade"], row["b14_grade"]) == ("strong", "")
    assert 0 < row["h_dip_error"] < 0.02


def test_what_is_no_ultracool_dwarf_gets_a_status(rng, single_file):
    x, dwarf = np.linspace(0.8, 2.5, 500), read_spectrum(single_file)
    early = standards.standards().nearest(np.array([12.0]))[0]
    cases = {
        standards.NO_BANDS: Spectrum.from_arrays(x, rng.normal(x**-3.5, 0.001)),
        standards.NO_SIGNAL: Spectrum.from_arrays(x, rng.normal(0, 1, 500), np.ones(500)),
        standards.NO_COVERAGE: Spectrum.from_arrays(x + 2, x),
        standards.TOO_EARLY: Spectrum.from_arrays(WAVELENGTH, early),
        standards.DUSTY: replace(dwarf, flux=dwarf.flux * np.exp(-3 * dwarf.wavelength**-1.75)),
    }
    result = classify(list(cases.values()))
    assert result["status"].tolist() == list(cases)
    assert not result["is_candidate"].any()


@pytest.mark.parametrize("filler", [0, -99.9, -999])
def test_filled_gaps_count_as_gaps(single_file, filler):
    dwarf = read_spectrum(single_file)
    gap = (dwarf.wavelength > 1.3) & (dwarf.wavelength < 1.45)
    filled, blank = classify(
        [
            Table(
                {"wave": dwarf.wavelength, "flux": np.where(gap, x, dwarf.flux), "err": dwarf.error}
            )
            for x in (filler, np.nan)
        ]
    )
    assert filled["status"] == "ok"
    assert filled["binary_score"] == pytest.approx(blank["binary_score"], abs=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("wild", [-1234.0, 1e9, 1e30, -1e300])
def test_wild_pixels_refuse_only_their_spectrum(single_file, wild):
    dwarf = read_spectrum(single_file)
    spoilt = replace(dwarf, flux=np.where(np.abs(dwarf.wavelength - 1.6) < 0.03, wild, dwarf.flux))
    assert [status == "ok" for status in classify([spoilt, dwarf])["status"]] == [False, True]


def test_a_bad_file_gets_a_row_and_stops_nothing(tmp_path, binary_file):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "cut.fits.gz").write_bytes(binary_file.read_bytes()[:3000])
    fits.writeto(tmp_path / "zero.fits", np.array([WAVELENGTH, 0 * WAVELENGTH]))
    result = classify([tmp_path, binary_file])
    assert [status.split(":")[0] for status in result["status"]] == [
        "not a readable file",
        "empty file",
        "no usable flux",
        "ok",
    ]


def test_other_instruments_keep_the_type_and_the_verdict(binary_file, single_file):
    for path, is_binary in ((binary_file, True), (single_file, False)):
        spex = read_spectrum(path)
        grids = [np.linspace(1.0, 1.8, 220), np.linspace(0.9, 2.4, 70), np.linspace(0.9, 2.4, 3000)]
        native, *others = classify([spex, *(resample(spex, grid) for grid in grids)])
        for row in others:
            assert (
                abs(type_number(row["spectral_type"]) - type_number(native["spectral_type"])) <= 1
            )
            assert row["is_candidate"] == is_binary


def test_an_equal_pair_shows_through_its_parallax(single_file):
    def scored(j):
        astrometry = Table(
            {
                "file": [f"elsewhere/{single_file.name}"],
                "parallax": [100.0],
                "parallax_error": [1.0],
                "j_2mass": [j],
                "j_2mass_error": [0.03],
            }
        )
        return classify(single_file, astrometry=astrometry)[0]

    usual = float(absolute_j(25) + scored(float(absolute_j(25)))["j_excess"])
    alone, paired = scored(usual), scored(usual - 0.75)
    assert abs(usual - absolute_j(25)) < 0.4
    assert alone["p_binary"] < 0.2 and not alone["is_overluminous"]
    assert paired["p_binary"] > 0.8 and paired["is_overluminous"]
    assert scored(usual - 2.5)["verdict"] == "peculiar"
    assert paired["verdict"] == "binary" and paired["delta_j_low"] < 0.5


@pytest.mark.parametrize(
    "keys", [{"name": ["2MASS J05185995-2828372"]}, {"ra": [79.74979], "dec": [-28.477]}]
)
def test_astrometry_matches_by_name_or_position(tmp_path, binary_file, keys):
    path = tmp_path / "2MASS_J05185995-2828372.fits.gz"
    path.write_bytes(binary_file.read_bytes())
    astrometry = Table(keys | {"parallax": [43.7], "parallax_error": [0.8], "j_mko": [15.9]})
    assert np.isfinite(classify(path, astrometry=astrometry)[0]["j_excess"])


def test_parallaxes_in_arcseconds_are_refused(binary_file):
    astrometry = Table(
        {
            "file": [binary_file.name],
            "parallax": [0.0437],
            "parallax_error": [0.001],
            "j_2mass": [16.0],
        }
    )
    with pytest.raises(InputError, match="must be in mas"):
        classify(binary_file, astrometry=astrometry)


def test_repeat_spectra_combine(tmp_path, rng, single_file):
    spectrum = resample(read_spectrum(single_file), WAVELENGTH)
    error = np.full(len(WAVELENGTH), np.nanmedian(spectrum.flux) / 10)
    for n in range(4):
        np.savetxt(
            tmp_path / f"{n}.txt",
            np.c_[WAVELENGTH, (n + 1) * rng.normal(spectrum.flux, error), (n + 1) * error],
        )
    (combined,) = classify(
        tmp_path, combine=Table({"file": [f"{n}.txt" for n in range(4)], "name": ["star"] * 4})
    )
    assert combined["file"] == "star"
    assert combined["snr"] == pytest.approx(2 * np.mean(classify(tmp_path)["snr"]), rel=0.1)


def test_a_non_detection_names_the_companions_ruled_out(single_file):
    even, field = (classify(single_file, prior=prior)[0] for prior in ("even", "field"))
    first, last = map(type_number, even["ruled_out"].split("-"))
    assert 25 < first <= 33 and last >= 36
    assert field["p_binary"] < even["p_binary"]


@pytest.mark.parametrize("method", ["mixture", "forest", "templates"])
def test_training_on_your_own_singles(tmp_path, binary_file, method):
    singles = bundled_singles()
    own = singles[np.flatnonzero((singles.types > 27) | (np.arange(len(singles)) % 12 == 0))]
    spectra = [
        Spectrum.from_arrays(WAVELENGTH, *pair)
        for pair in zip(own.sample.flux, own.sample.error, strict=True)
    ]
    forest = secondlight.ForestSettings(blends=600, n_estimators=20) if method == "forest" else None
    used = secondlight.train(tmp_path / "model.npz", spectra, method=method, forest=forest)
    assert np.mean(used["status"] == "ok") > 0.95
    result = classify(binary_file, model=tmp_path / "model.npz")
    assert result.meta["method"] == method
    assert result[0]["false_alarm"] < 0.1


def test_a_short_gap_is_bridged_without_making_candidates():
    singles = bundled_singles().sample[::6]

    def scores(gap):
        rows = zip(np.where(gap, np.nan, singles.flux), singles.error, strict=True)
        return classify([Spectrum(WAVELENGTH, *row) for row in rows])["binary_score"]

    change = scores((WAVELENGTH > 0.99) & (WAVELENGTH < 1.04)) - scores(False)
    assert abs(np.nanmean(change)) < 0.1 and np.nanpercentile(change, 95) < 1
