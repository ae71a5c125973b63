"""A survey's rules are the same by every route that its photometry can take."""

import numpy as np
import pytest
from astropy.io.votable import from_table
from astropy.io.votable.tree import Param
from astropy.table import Table

import secondlight
from secondlight import InputError
from secondlight.sed.readers import read_photometry
from secondlight.spectra.bands import AB, JANSKY
from secondlight.surveys.curves import known_bands, read_bands
from secondlight.surveys.names import band_columns, band_named

BANDS = known_bands()
# As the catalogues give them, and as they truly are. Ks is a limit and r is saturated.
CATALOGUED = {"GALEX/GALEX.NUV": 15.0, "SLOAN/SDSS.u": 15.0, "SLOAN/SDSS.r": 13.0}
CATALOGUED |= {"2MASS/2MASS.J": 15.0, "2MASS/2MASS.Ks": 15.0}
TRUE = {"GALEX/GALEX.NUV": 14.915, "SLOAN/SDSS.u": 14.96, "2MASS/2MASS.J": 15, "2MASS/2MASS.Ks": 15}
ERRORS = np.array([0.02, 0.02, 0.02, 0.02, np.nan])
JY = np.array([BANDS[band].zero_point * 10 ** (-0.4 * mag) for band, mag in CATALOGUED.items()])


def magnitudes(source):
    flux = zip(source.bands, source.flux, strict=True)
    return {band: -2.5 * np.log10(jy / BANDS[band].zero_point) for band, jy in flux}


def wide(folder):
    names = ["NUVmag", "sdss_u", "sdss_r", "Jmag", "Kmag"]
    row = dict(zip(names, CATALOGUED.values(), strict=True))
    return Table([{"name": "a"} | row | {f"e_{n}": e for n, e in zip(names, ERRORS, strict=True)}])


def long(folder):
    return Table(
        {
            "name": ["a"] * 5,
            "band": list(CATALOGUED),
            "mag": list(CATALOGUED.values()),
            "e_mag": ERRORS,
        }
    )


def fluxes(folder):
    table = long(folder)["name", "band"]
    table["flux (mJy)"], table["flux_error"] = 1000 * JY, 921 * JY * ERRORS
    return table


def vosa(values, errors, tag):
    def write(folder):
        rows = zip(CATALOGUED, values, errors, strict=True)
        text = "".join(f"a --- --- --- --- {b} {x} {e} {tag}\n" for b, x, e in rows)
        (folder / "a.txt").write_text("# A comment on each band\n" + text.replace("nan", "---"))
        return folder / "a.txt"

    return write


def vizier(folder):
    names = [band.partition("/")[2].replace(".", ":") for band in CATALOGUED]
    return Table({"sed_filter": names, "sed_flux": JY, "sed_eflux": 0.921 * JY * ERRORS})


def gathered(folder):
    place = {"RAJ2000": [10.0], "DEJ2000": [20.0]}
    surveys = {
        "galex": Table(place | {"NUVmag": [15.0], "e_NUVmag": [0.02]}),
        "sdss": Table(place | {"umag": [15.0], "e_umag": [0.02], "rmag": [13.0]}),
        "2mass": Table(
            place | {"Jmag": [15.0], "e_Jmag": [0.02], "Kmag": [15.0], "e_Kmag": [np.nan]}
        ),
    }
    stars = Table({"source_id": [1], "ra": [10.0], "dec": [20.0]})
    written = secondlight.photometry(stars, folder / "points.csv", surveys=surveys)
    assert dict(written["band", "mag"].iterrows()) == pytest.approx(TRUE, abs=1e-3)
    return folder / "points.csv"


F_LAMBDA = JY / JANSKY / np.array([BANDS[band].pivot for band in CATALOGUED]) ** 2
ROUTES = {
    **{route.__name__: route for route in (wide, long, fluxes, vizier, gathered)},
    "vosa mag": vosa(CATALOGUED.values(), ERRORS, "mag"),
    "vosa mJy": vosa(1000 * JY, 921 * JY * ERRORS, "mJy"),
    "vosa flux tagged mag": vosa(F_LAMBDA, 0.921 * F_LAMBDA * ERRORS, "mag"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_corrects_once_and_knows_limits_and_saturation(tmp_path, route):
    (source,) = read_photometry(ROUTES[route](tmp_path), BANDS)
    assert magnitudes(source) == pytest.approx(TRUE, abs=1e-3)
    assert source.is_limit.tolist() == [False, False, False, True]
    assert source.error[:3] / source.flux[:3] == pytest.approx(0.0184, abs=1e-4)


def test_photometry_of_format_1_is_not_corrected_twice(tmp_path):
    (tmp_path / "a.csv").write_text(
        '"name","band","mag","mag_error","is_limit","distance","distance_error","av","period"\n'
        '1,"SLOAN/SDSS.u",14.96,0.02,"False",,,,\n1,"GALEX/GALEX.NUV",15,0.02,"False",,,,\n'
    )
    (source,) = read_photometry(tmp_path / "a.csv", BANDS)
    assert magnitudes(source) == pytest.approx({b: TRUE[b] for b in source.bands}, abs=1e-3)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Umag Bmag Vmag Rmag Imag", "Johnson.U Johnson.B Johnson.V Cousins.R Cousins.I"),
        (
            "umag bmag vmag rmag gmag bpmag",
            "Johnson.U Johnson.B Johnson.V Cousins.R GAIA3.G GAIA3.Gbp",
        ),
        ("Umag Rmag Imag", "Johnson.U Cousins.R Cousins.I"),
        ("UMAG GMAG RMAG IMAG ZMAG", "SDSS.u SDSS.g SDSS.r SDSS.i SDSS.z"),
        ("Gmag GMAG umag gmag Vmag b*", "GAIA3.G - SDSS.u SDSS.g Johnson.V -"),
        ("GMAG gmag ymag z*", "- PS1.g PS1.y -"),
        ("Gmag Jmag Hmag Kmag W1mag", "GAIA3.G 2MASS.J 2MASS.H 2MASS.Ks WISE.W1"),
        ("Vmag u g r i z", "Johnson.V SDSS.u SDSS.g SDSS.r SDSS.i SDSS.z"),
        ("U V W X Y Z Jmag Kmag", "- - - - - - 2MASS.J 2MASS.Ks"),
        ("Yap3 Jap3 Ksap3 [3.6] allwise_w1mpro", "VISTA.Y VISTA.J VISTA.Ks IRAC.I1 WISE.W1"),
        ("yAperMag3 j_1AperMag3 kAperMag3", "UKIDSS.Y UKIDSS.J UKIDSS.K"),
        ("Ymag Jmag Kmag", "UKIDSS.Y UKIDSS.J UKIDSS.K"),
        ("Ymag Jmag Ksmag", "VISTA.Y VISTA.J VISTA.Ks"),
        ("u v g r i z", "SkyMapper.u SkyMapper.v SkyMapper.g SkyMapper.r SkyMapper.i SkyMapper.z"),
        ("J_MKO 3.6mag decam_g lsst_y euclid_h", "NSFCam.J IRAC.I1 DECam.g LSST.y NISP.H"),
        ("psfMag_u gMeanPSFMag j_m w2mpro", "SDSS.u PS1.g 2MASS.J WISE.W2"),
    ],
)
def test_the_whole_set_of_columns_says_what_a_letter_is(header, expected):
    found = band_columns(
        Table([{name.rstrip("*"): 0.1 if "*" in name else 17.0 for name in header.split()}])
    )
    assert [found.get(name, "/-").partition("/")[2] for name in header.split()] == expected.split()


@pytest.mark.parametrize(
    "header",
    ["Imag Jmag Kmag", "gmag bpmag rpmag umag rmag zmag", "Bmag Vmag gmag rmag", "Ymag Jmag"],
)
def test_a_set_that_cannot_decide_is_refused_by_name(header):
    with pytest.raises(InputError, match=r"column \w+mag could be"):
        band_columns(Table([dict.fromkeys(header.split(), 17.0)]))


def test_an_absolute_g_is_never_taken_for_an_apparent_one():
    row = {"SOURCE_ID": 1, "PARALLAX": 10.0, "GMAG": 12.0, "BPMAG": 17.1, "RPMAG": 16.9}
    assert "GMAG" not in band_columns(Table([row]))
    with pytest.raises(InputError, match="phot_g_mean_mag"):
        secondlight.select(Table([row]))
    assert (
        "colour"
        in secondlight.select(Table([row | {"GMAG": 17.0}]), skip_missing=True).meta["removed"]
    )


def test_wide_tables_apply_flags_and_name_what_they_leave_out():
    row = {"name": "a", "Jmag": 15.0, "Hmag": 15.0, "Kmag": 15.0, "Qflg": "AEU", "W1mag": 15.0}
    row |= {"W2mag": 15.0, "ccf": "0h00", "HST/WFC3.F125W": 15.0, "Tmag": 15.0, "teff": 20.0}
    (source,) = read_photometry(Table([row]), BANDS)
    assert [band[-2:] for band in source.bands] == [".J", "Ks", "W1"]
    assert source.is_limit.tolist() == [False, True, False]
    notes = " ".join(secondlight.fit(Table([row])).meta["notes"])
    assert (
        "not used: HST/WFC3.F125W, Tmag" in notes
        and "1 of 1 rows lost bands: flagged by the survey" in notes
    )


def test_a_saturated_point_that_reads_faint_is_caught_by_its_neighbours():
    bands = {"Cousins:I": 11.2, "PAN-STARRS/PS1:y": 14.6, "2MASS:J": 10.0}
    table = Table({"name": ["a"] * 3, "band": list(bands), "mag": list(bands.values())})
    assert read_photometry(table, BANDS)[0].left_out == (("saturated", "PAN-STARRS/PS1.y"),)


def test_a_cross_match_is_matched_on_the_surveys_own_position():
    stars = Table({"source_id": [1], "ra": [10.0], "dec": [0.0], "pmra": [0.0], "pmdec": [400.0]})
    rows = [(10.0, 0.0, 10.0, -6.4 / 3600, 15.0, "AAA"), (10.0, 0.0, 10.0, 0.0, 9.0, "AAA")]
    xmatch = Table(rows=rows, names=["ra", "dec", "RAJ2000", "DEJ2000", "Jmag", "Qfl"])
    xmatch["MeasureJD"] = 2451545.0
    xmatch.add_column(12.0, 2, "J")
    for names in (["ra", "dec"], ["RA_ICRS", "DE_ICRS"]):
        xmatch.rename_columns(xmatch.colnames[:2], names)
        assert secondlight.photometry(stars, surveys={"2mass": xmatch})["mag"].tolist() == [15]


@pytest.mark.parametrize(
    "row",
    [
        {"k_m": 15.0, "k_cmsig": np.nan},
        {"band": "Ks", "mag": 15.0, "mag_unc": np.nan},
        {"band": "2MASS:Ks", "mag": 15.0, "mag_error": 0.1, "ph_qual": "U"},
        {"band": "K", "mag": 16.84, "system": "AB", "uplim": True},
        {"Kmag (AB)": 16.84, "e_Kmag (mmag)": 100.0, "l_Kmag (AB)": ">"},
    ],
)
def test_the_spellings_of_one_upper_limit(row):
    (source,) = read_photometry(Table([{"name": "a"} | row]), BANDS)
    assert magnitudes(source) == pytest.approx({"2MASS/2MASS.Ks": 15}, abs=1e-3)
    assert source.is_limit[0]


@pytest.mark.parametrize(
    ("name", "zero_point"),
    [
        ("Johnson:V", 3636),
        ("UKIDSS:K", 631),
        ("VISTA:J", 1562),
        ("mko_h", 1040),
        ("OAJ/JPAS.u", AB),
    ],
)
def test_zero_points_agree_with_the_published_ones(name, zero_point):
    assert BANDS[band_named(name)].zero_point == pytest.approx(zero_point, rel=0.015)


def test_an_energy_counters_curve_becomes_a_photon_counters(tmp_path):
    document = from_table(Table({"Wavelength": [3000.0, 6000.0], "Transmission": [1.0, 1.0]}))
    for name, value in (("filterID", "OAJ/JPAS.uJava"), ("DetectorType", "0")):
        parameter = Param(document, name=name, value=value, datatype="char", arraysize="*")
        document.get_first_table().params.append(parameter)
    document.to_xml(str(tmp_path / "a.xml"))
    response = read_bands([tmp_path / "a.xml"])["OAJ/JPAS.uJAVA"].response
    assert response[0] == pytest.approx(2 * response[1])


def test_a_bands_column_name_serves_as_its_name_in_a_row(tmp_path):
    names = ["umag", "gmag", "Jmag", "Kmag"]
    rows = "".join(f"a,{name},15.5,0.03\n" for name in names)
    (tmp_path / "a.csv").write_text(f"name,band,mag,mag_error\n{rows}a,Hmag,...,...\n")
    (long,) = read_photometry(tmp_path / "a.csv", BANDS)
    (wide,) = read_photometry(Table([{"name": "a"} | dict.fromkeys(names, 15.5)]), BANDS)
    assert long.bands == wide.bands and len(long.bands) == 4
    (tmp_path / "a.csv").write_text(f"name,band,mag,mag_error\n{rows}a,W3,>11.5,\n")
    with pytest.raises(InputError, match="in row 5; mark limits in a column is_limit"):
        read_photometry(tmp_path / "a.csv", BANDS)
