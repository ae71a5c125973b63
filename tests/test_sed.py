import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

import secondlight
from secondlight import InputError, fit
from secondlight.sed import masses, vosa
from secondlight.sed.grids import WAVELENGTH, Grid, blackbody, bundled_grid
from secondlight.spectra.bands import JANSKY, band_matrix
from secondlight.spectra.extinction import transmission
from secondlight.surveys.curves import known_bands
from secondlight.whitedwarf.mock import as_catalogued

BANDS = [
    name
    for name in known_bands()
    if name.startswith(("GALEX", "SLOAN", "2MASS")) or name[-2:] in ("W1", "W2")
]
CURVES = [known_bands()[name] for name in BANDS]


def light(grid, teff, logg, radius):
    grid = bundled_grid(grid)
    return (
        grid.interpolate(grid.flux, np.array([teff]), np.array([logg]))[0]
        * (radius * masses.SOLAR_RADIUS_PC / 100) ** 2
    )


HOT, COOL = light("da", 16_000, 7.7, 0.016), light("dwarfs", 2900, 5, 0.15)


def photometry(flux, av=0.2, **columns):
    jansky = flux * transmission(WAVELENGTH, av) @ band_matrix(CURVES, WAVELENGTH)
    mags = -2.5 * np.log10(jansky / [c.zero_point for c in CURVES])
    table = Table({"band": BANDS, "mag": list(map(as_catalogued, BANDS, mags))})
    for name, value in (
        {"name": "star", "mag_error": 0.02, "distance": 100.0, "distance_error": 1.0, "av": av}
        | columns
    ).items():
        table[name] = value
    return table


@pytest.fixture(scope="module")
def pair():
    return fit(photometry(HOT + COOL, period=0.5))[0]


def test_a_pair_is_recovered(pair):
    assert pair["best_model"] == "binary" and pair["is_golden"]
    for name, true in (
        ("wd_teff", 16_000),
        ("wd_radius", 0.016),
        ("companion_teff", 2900),
        ("companion_radius", 0.15),
    ):
        assert pair[f"{name}_low"] < true < pair[f"{name}_high"] < 1.1 * true
    assert pair["wd_mass"] == pytest.approx(0.47, abs=0.03)
    assert pair["wd_luminosity"] == pytest.approx(0.016**2 * (16_000 / 5772) ** 4, rel=0.05)
    assert pair["companion_type"] in ("M5", "M5.5", "M6")
    assert pair["semi_major_axis"] == pytest.approx(0.0103, rel=0.04)
    assert not (pair["companion_radius_impossible"] or pair["excess_only_in_wise"])


@pytest.mark.parametrize(
    ("flux", "expected"),
    [
        (HOT, "white_dwarf"),
        (COOL, "dwarf"),
        (HOT + blackbody(900) * (0.3 * masses.SOLAR_RADIUS_PC / 100) ** 2, "white_dwarf_with_dust"),
    ],
)
def test_rivals_are_not_called_binary(flux, expected):
    (row,) = fit(photometry(flux))
    assert row["best_model"] == expected and not row["is_golden"]


def test_warning_flags():
    blended = photometry(HOT + blackbody(700) * (0.3 * masses.SOLAR_RADIUS_PC / 100) ** 2)
    assert fit(blended)[0]["excess_only_in_wise"]
    assert fit(photometry(HOT + 30 * COOL))[0]["companion_radius_impossible"]
    assert fit(photometry(light("da", 12_000, 7, 0.026) + COOL))[0]["is_extremely_low_mass"]


def test_a_brown_dwarfs_mass_needs_an_age():
    flux = light("da", 9000, 8, 0.013) + light("dwarfs", 1700, 5, 0.095)
    ageless, young, old = (fit(photometry(flux, age=age))[0] for age in (np.nan, 0.5, 5.0))
    assert ageless["is_brown_dwarf_candidate"] and np.isnan(ageless["companion_mass"])
    assert 0.03 < young["companion_mass"] < old["companion_mass"] < 0.08


def test_masses_are_never_extrapolated():
    teff = np.full(3, 12_000.0)
    usual, helium = (
        masses.cooling_tracks(core).mass_and_age for core in ("carbon-oxygen", "helium")
    )
    assert usual(teff, np.array([0.1, 0.0128, 0.002]))[0] == pytest.approx(
        [-np.inf, 0.6, np.inf], abs=0.02
    )
    light_star = (teff[:1], np.array([0.022]))
    assert helium(*light_star)[0] > usual(*light_star)[0]
    assert np.isnan(fit(photometry(light("da", 30_000, 7, 0.15)))[0]["wd_mass"])


def test_a_missing_extinction_is_stated_and_widens_the_interval(pair):
    table = photometry(HOT + COOL)
    del table["av"]
    (row,) = fit(table)
    assert "no extinction given" in row["notes"] and row["av"] > 0
    assert fit(table, av=0.2)[0]["wd_teff"] == pair["wd_teff"]


def test_limits_noisy_points_and_outliers():
    table = photometry(HOT + COOL, is_limit=False)
    table["mag_error"][0], table["mag"][4] = 1.0, 12
    table["mag"][-1], table["is_limit"][-1] = 10, True
    (row,) = fit(table)
    assert row["points"] == len(BANDS) - 2 and "left out: SLOAN/SDSS.r" in row["notes"]
    assert row["companion_teff"] == pytest.approx(2900, abs=100)
    optical = photometry(HOT, is_limit=False, mag_error=0.1)[:-4]
    optical["is_limit"][-1] = True  # J is no brighter than the white dwarf alone
    assert fit(optical)[0]["binary_score"] < fit(optical[:-1])[0]["binary_score"] - 0.5


def test_contradictory_rows_refuse_only_their_object():
    table = photometry(HOT)
    table["name"][:6], table["distance"][0] = "odd", 50
    assert fit(table)["status"].tolist() == ["rows disagree on distance", "ok"]


def test_every_input_format_gives_the_same_fit(tmp_path, pair):
    table = photometry(HOT + COOL)
    jansky = np.array([c.zero_point for c in CURVES]) * 10 ** (-0.4 * table["mag"])
    wide = Table({"name": ["star"], "parallax": [10.0], "parallax_error": [0.1], "av": [0.2]})
    for row in table:
        short = row["band"].rpartition(".")[2] + "mag"
        wide[short], wide[f"e_{short}"] = row["mag"], 0.02
    wide.write(tmp_path / "wide.csv")
    flam = jansky / JANSKY / np.array([c.pivot for c in CURVES]) ** 2
    rows = (
        f"star --- --- 100+-1 0.2 {b} {f} {0.01842 * f} --- ---\n"
        for b, f in zip(BANDS, flam, strict=True)
    )
    (tmp_path / "vosa.txt").write_text("".join(rows))
    names = [f"{b.partition('/')[2].replace('.', ':')}" for b in BANDS]
    sed = Table(
        {
            "sed_filter": names * 3,
            "sed_flux": np.r_[jansky, jansky, 2 * jansky],
            "sed_eflux": np.tile(0.01842 * jansky, 3),
        }
    )
    sed["_RAJ2000"], sed["_DEJ2000"], sed["_tabname"] = 10.0, 20.0, "J/other"
    sed.write(tmp_path / "star.vot", format="votable")
    for row in fit(tmp_path, distance=100, distance_error=1, av=0.2):
        assert (row["name"], row["points"]) == ("star", len(BANDS))
        assert row["wd_teff"] == pytest.approx(pair["wd_teff"], rel=0.005)


def test_an_ambiguous_column_is_named():
    with pytest.raises(InputError, match="gmag could be SDSS or Pan-STARRS"):
        fit(Table({"name": ["a"], "gmag": [17.0], "rmag": [17.0]}))


def test_imported_grids_and_curves_state_where_they_end(tmp_path):
    (tmp_path / "models").mkdir()
    kept = (WAVELENGTH > 0.3) & (WAVELENGTH < 3)
    for teff in (12_000, 16_000, 20_000):
        flux = light("da", teff, 7.7, 100 / masses.SOLAR_RADIUS_PC)
        np.savetxt(
            tmp_path / "models" / f"{teff}.txt",
            np.c_[1e4 * WAVELENGTH, flux][kept],
            header=f"teff = {teff} K\nlogg = 7.7",
        )
    assert len(secondlight.import_grid(tmp_path / "models", tmp_path / "grid.npz")) == 3
    np.savetxt(tmp_path / "my_r.dat", np.c_[1e4 * CURVES[4].wavelength, CURVES[4].response])
    table = photometry(HOT)
    table["band"][4] = "my_r"
    (row,) = fit(table, wd_grid=tmp_path / "grid.npz", filters=[tmp_path / "my_r.dat"])
    assert row["points"] == len(BANDS) - 2 and row["wd_teff"] == pytest.approx(16_000, rel=0.02)
    assert "beyond the grids, left out: GALEX/GALEX.FUV GALEX/GALEX.NUV" in row["notes"]
    assert "blackbody tail: WISE/WISE.W1 WISE/WISE.W2" in row["notes"]


def test_a_table_that_cannot_be_read_is_named_by_its_place():
    assert fit([photometry(HOT), Table({"colour": [1]})])["name"][1] == "table 2"


def test_grids_interpolate_between_their_nodes():
    teff = np.geomspace(5000, 20_000, 30)
    grid = Grid(teff, np.full(30, 8.0), blackbody(teff), np.zeros((30, 2)))
    between = grid.interpolate(grid.flux, np.array([9123.0]), np.array([8.0]))[0]
    np.testing.assert_allclose(between[600:], blackbody(9123.0)[600:], rtol=0.002)


@given(st.integers(0, 10_000))
def test_the_closed_form_search_agrees_with_nnls(seed):
    rng = np.random.default_rng(seed)
    flux, error, av = rng.random((1, 9)), 0.1 + rng.random((1, 9)), rng.random(1)
    models, flux[0, 3] = [vosa.Models(rng.random((9, n)), rng.random(9)) for n in (5, 4)], np.nan
    used = np.isfinite(flux[0])
    hot, cool = ((m.light.T * np.exp(-av * m.dimming) / error)[:, used] for m in models)
    shapes = {
        "white_dwarf": hot[:, None],
        "dwarf": cool[:, None],
        "binary": [np.array([a, b]) for a in hot for b in cool],
    }
    for name, fast in vosa.best_fits(flux, error, av, models).items():
        slow = min(nnls(s.T, (flux / error)[0, used])[1] for s in shapes[name]) ** 2
        assert fast.reduced_chi2[0] == pytest.approx(slow / (2 if name == "binary" else 5))


def test_vosas_measures():
    flux, error = np.array([100.0, 100, 100, 100, 0]), np.array([1.0, 5, 20, np.nan, 10])
    error = vosa.filled_errors(flux, error)
    assert error[3] == pytest.approx(22)
    result = vosa.goodness(flux, error, flux + np.array([10, 10, 20, 22, 10]), bodies=1)
    assert (result.reduced_chi2, result.vgf, result.vgf_b) == pytest.approx(
        (107 / 2, 32 / 2, 5 / 2)
    )


def test_names_keep_their_leading_zeros(tmp_path):
    (tmp_path / "a.csv").write_text("name,band,mag,mag_error\n007,SLOAN/SDSS.g,17,0.1\n")
    assert fit(tmp_path / "a.csv")["name"].tolist() == ["007"]
