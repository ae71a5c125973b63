"""Which catalogue row a spectrum gets."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from secondlight import InputError, classify, read_spectrum

ROW = {"parallax": 100.0, "parallax_error": 1.0, "j_2mass": 13.5, "j_2mass_error": 0.03}
ARCSEC = 1 / 3600


@pytest.fixture(scope="module")
def l5(single_file):
    def observed(**target):
        return replace(read_spectrum(single_file), target={"ra": 10.0, "dec": 0.0} | target)

    return observed


def matched(spectrum, *rows):
    table = Table([ROW | {"name": "", "ra": 10.0, "dec": 0.0} | row for row in rows])
    (result,) = classify(spectrum, astrometry=table)
    assert np.isfinite(result["j_excess"]) == (result["astrometry"] == "ok")
    return result


def test_the_ultracoolsheet_is_read_as_it_comes(tmp_path, l5):
    (tmp_path / "sheet.csv").write_text(
        "name,ra_j2000_formula,dec_j2000_formula,J_2MASS,Jerr_2MASS,J_MKO,Jerr_MKO,plx_formula,"
        "plxerr_formula,spt,comments\n"
        "Far,200,0,15,0.1,NaN,NaN,NaN,NaN,L1,NaN\n"
        "Near,10.001,0,13.5,0.03,13.4,0.01,100,1,L4|L5.2,NaN\n"
    )
    (row,) = classify(l5(), astrometry=tmp_path / "sheet.csv")
    assert (row["astrometry"], row["astrometry_row"], row["ra"]) == ("ok", "Near (row 2)", 10.001)


def test_a_spex_library_file_is_known_by_its_name(tmp_path, single_file):
    shutil.copy(single_file, path := tmp_path / "10351_10583.fits.gz")
    (tmp_path / "sources.csv").write_text(
        "NAME,RA,DEC,SOURCE_KEY,J_2MASS,J_2MASS_E,PARALLAX,PARALLAX_E\r"
        "Saturn,,,11722,,,,\rAny,,,10583,16.1,0.08,30,1\r"
    )
    (row,) = classify(path, astrometry=tmp_path / "sources.csv")
    assert (row["name"], row["astrometry_row"]) == ("SDSS J083506.16+195304.4", "Any (row 2)")
    assert row["dec"] == pytest.approx(19.8847, abs=1e-3)


def test_a_fast_star_is_followed_to_the_night_it_was_observed(l5):
    spectrum = l5(dec=60 * ARCSEC, date="2020-01-01")
    assert matched(spectrum, {"pmra": 0.0, "pmdec": 3000.0})["astrometry"] == "ok"
    assert matched(spectrum, {"pmra": 0.0, "pmdec": -3000.0})["astrometry"] == "no row"
    # With no proper motion, only a star that is near enough can have moved so far.
    assert matched(spectrum, {})["astrometry"] == "no row"
    assert matched(spectrum, {"parallax": 400.0, "j_2mass": 10.5})["astrometry"] == "ok"


@pytest.mark.parametrize(
    ("target", "rows", "reason"),
    [
        ({}, [{"spt": "M8"}], "another spectral type"),
        ({}, [{"spt": "DA"}], "another spectral type"),
        ({}, [{"parallax_error": 30.0}], "four times"),
        ({}, [{"j_2mass": 9.0}], "far too bright"),
        ({"name": "Luhman 16A"}, [{"name": "Luhman 16", "spt": "L5+T0.5"}], "not component A"),
        ({"name": "Gl 1 B"}, [{"name": "Gl 1A"}], "not component B"),
        ({"apertures": 2}, [{"spt": "L5+T0.5"}], "the whole system"),
        ({"name": "Gl 1B"}, [{"name": "Gl 1A"}, {"name": "Gl 1B"}], "shares its magnitude"),
        ({}, [{}, {"dec": 6 * ARCSEC, "j_2mass": 13.0}], "could be"),
        ({}, [{}, {"dec": 6 * ARCSEC, "parallax": np.nan}], "could be"),
    ],
)
def test_the_light_of_a_neighbour_or_a_whole_system_is_not_taken(l5, target, rows, reason):
    assert reason in matched(l5(**target), *rows)["astrometry"]


def test_a_companion_gets_its_own_row_from_beside_its_primary(l5):
    primary = {"name": "first", "spt": "M3", "j_2mass": 8.0}
    companion = {"name": "second", "spt": "L5", "dec": 5 * ARCSEC}
    assert matched(l5(), primary, companion)["astrometry_row"] == "second (row 2)"


def test_a_short_designation_finds_the_long_one(binary_file):
    table = Table([ROW | {"name": "2MASS J05185995-2828372", "j_2mass": 14.0, "epoch": "J2016.0"}])
    assert classify(binary_file, astrometry=table)["astrometry"].tolist() == ["ok"]


def test_masses_need_an_age_and_follow_it(binary_file):
    ages = Table({"file": [binary_file.name], "age (Myr)": [500.0], "age_error": [200.0]})
    (none,), (young,), (old,) = (
        classify(binary_file, **options) for options in ({}, {"astrometry": ages}, {"age": 5})
    )
    assert np.isnan(none["primary_mass"]) and 1400 < none["primary_teff"] < 1750
    assert 0.015 < young["secondary_mass"] < young["primary_mass"] < 0.05 < old["primary_mass"]
    assert young["primary_mass_high"] - young["primary_mass_low"] > 0.01
    assert young["primary_mass_high"] < 0.06
    with pytest.raises(InputError, match="Myr"):
        classify(binary_file, astrometry=Table({"file": [binary_file.name], "age": [500.0]}))
