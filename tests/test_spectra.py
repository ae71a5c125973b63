import gzip

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from secondlight import InputError, Spectrum, read_spectrum
from secondlight.spectra.bands import AB, JANSKY
from secondlight.spectra.extinction import extinction_ratio
from secondlight.spectra.resample import bin_edges, pixel_limits, resample
from secondlight.spectra.sky import degrees, moved, separation
from secondlight.spectra.spectral_types import type_names, type_number
from secondlight.surveys.curves import known_bands

X = np.linspace(0.8, 2.5, 50)
FLUX, ERROR = 1 + np.sin(5 * X) / 2, np.full(50, 0.05)
ROWS = np.array([X, FLUX, ERROR])


def assert_is_the_spectrum(spectrum, has_errors=True):
    np.testing.assert_allclose(spectrum.wavelength, X, rtol=1e-6)
    scale = FLUX[0] / spectrum.flux[0]
    np.testing.assert_allclose(spectrum.flux * scale, FLUX, rtol=1e-5)
    np.testing.assert_allclose(spectrum.error * scale, ERROR if has_errors else np.nan, rtol=1e-5)


@pytest.mark.parametrize(
    ("image", "header"),
    [
        (ROWS, {"XUNITS": "Microns", "YUNITS": "ergs s-1 cm-2 A-1"}),
        (ROWS.T, {}),
        (ROWS[:2], {"XUNITS": ""}),
        (np.vstack([ROWS, 0 * X]), {}),
        (np.array([ROWS, ROWS * [[1], [-1], [9]]]), {"NAPS": 2}),
        (ROWS * [1e4 + 0 * X, X**2, X**2], {"XUNITS": "A", "YUNITS": "mJy"}),
    ],
)
def test_spextool_layouts(tmp_path, image, header):
    fits.writeto(tmp_path / "s.fits.gz", image, fits.Header(header))
    assert_is_the_spectrum(read_spectrum(tmp_path / "s.fits.gz"), has_errors=image.shape != (2, 50))


def test_overlapping_orders_are_merged(tmp_path):
    fits.writeto(
        tmp_path / "s.fits", np.array([ROWS[:, :30], ROWS[:, 20:]]), fits.Header({"NORDERS": 2})
    )
    merged = read_spectrum(tmp_path / "s.fits")
    np.testing.assert_allclose(merged.flux, FLUX)
    assert merged.error[25] == pytest.approx(0.05 / np.sqrt(2))


@pytest.mark.parametrize("extension", ["fits", "ecsv", "vot"])
def test_tables_bring_their_units(tmp_path, extension):
    table = Table(
        [1000 * X * u.nm, FLUX * X**2 * u.Jy, ERROR * X**2 * u.Jy],
        names=["WAVE", "FLUX", "FLUX_ERROR"],
    )
    table.write(
        tmp_path / f"s.{extension}", format={"ecsv": "ascii.ecsv", "vot": "votable"}.get(extension)
    )
    assert_is_the_spectrum(read_spectrum(tmp_path / f"s.{extension}"))


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("", ROWS),
        ("x y dy", ROWS[:, ::-1]),
        ("A title\nerr flux wavelength", ROWS[::-1]),
        ("# lambda (nm) Flux (Jy) Error (Jy)", ROWS * [1e3 + 0 * X, X**2, X**2]),
        ("wavelength_angstrom flux_ujy flux_ujy_err", ROWS * [1e4 + 0 * X, X**2, X**2]),
        ("wave flux ivar", [X, FLUX, ERROR**-2]),
    ],
)
def test_text_spectra(tmp_path, header, rows):
    np.savetxt(tmp_path / "s.txt", np.transpose(rows), header=header, comments="")
    assert_is_the_spectrum(read_spectrum(tmp_path / "s.txt"))


@pytest.mark.parametrize(
    ("unit", "power"),
    [
        *(("W/m2", 1), ("erg s-1 cm-2", 1), ("photlam", 1), ("photons/s/cm2/um", 1), ("photnu", 3)),
        *(("W/m2/um", 0), ("W m-3", 0), ("erg/s/cm2/A", 0), ("W/m2/Hz", 2)),
    ],
)
def test_every_kind_of_flux_becomes_f_lambda(unit, power):
    x = np.linspace(1, 2, 20)
    assert Spectrum.from_arrays(x, x**power, flux_unit=unit).flux == pytest.approx(1)


def test_errors_are_read_in_their_own_unit(tmp_path):
    rows = "".join(f"{x},2,100\n" for x in np.linspace(1, 2, 20))
    (tmp_path / "a.csv").write_text("Wave (um),Flux (mJy),Error (uJy)\n" + rows)
    spectrum = read_spectrum(tmp_path / "a.csv")
    assert spectrum.flux / spectrum.error == pytest.approx(20)


def test_jwst_x1d_drops_pixels_flagged_do_not_use(tmp_path):
    table = Table(
        {
            "WAVELENGTH": X * u.um,
            "FLUX": FLUX * u.Jy,
            "FLUX_ERROR": ERROR * u.Jy,
            "DQ": np.arange(50) % 4,
        }
    )
    extracted = fits.table_to_hdu(table)
    extracted.name = "EXTRACT1D"
    fits.HDUList([fits.PrimaryHDU(), extracted]).writeto(tmp_path / "x1d.fits")
    spectrum = read_spectrum(tmp_path / "x1d.fits")
    np.testing.assert_allclose(spectrum.flux[::2], (FLUX / X**2)[::2])
    assert np.isnan(spectrum.flux[1::2]).all()


def test_a_stated_flux_unit_overrides_the_file(tmp_path):
    fits.writeto(tmp_path / "s.fits", ROWS, fits.Header({"YUNITS": "Jy"}))
    assert_is_the_spectrum(read_spectrum(tmp_path / "s.fits", flux_unit="flam"))


@given(cut=st.integers(0, 9000), position=st.integers(0, 9000), byte=st.integers(0, 255))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, binary_file, cut, position, byte):
    content = bytearray(gzip.decompress(binary_file.read_bytes()))
    content[position % len(content)] = byte
    path = tmp_path_factory.getbasetemp() / "damaged.fits"
    path.write_bytes(content[: cut if cut % 2 else None])
    try:
        assert len(read_spectrum(path).flux) >= 10
    except InputError as error:
        assert str(error)


@given(st.integers(0, 10_000), st.integers(12, 300), st.integers(3, 300))
def test_resampling_conserves_flux_and_its_variance(seed, pixels, bins):
    rng = np.random.default_rng(seed)
    wavelength = 1 + np.cumsum(rng.uniform(1, 2, pixels)) / 1000
    spectrum = Spectrum(wavelength, rng.normal(1, 1, pixels), rng.uniform(0.1, 1, pixels))
    starts, ends = pixel_limits(wavelength)
    edges = np.linspace(starts[0], ends[-1], bins + 1)
    new = resample(spectrum, (edges[1:] + edges[:-1]) / 2)
    widths = np.diff(bin_edges(new.wavelength))
    assert new.flux @ widths == pytest.approx(spectrum.flux @ (ends - starts))
    assert new.error**2 @ widths**2 == pytest.approx(spectrum.error**2 @ (ends - starts) ** 2)


def test_missing_rows_are_a_gap_and_are_not_bridged():
    kept = (X < 1.3) | (X > 1.9)
    new = resample(Spectrum(X[kept], FLUX[kept], ERROR[kept]), X)
    np.testing.assert_array_equal(np.isfinite(new.flux), kept)


def test_missing_errors_come_from_the_scatter(rng):
    wavelength = np.linspace(1, 2, 2000)
    spectrum = Spectrum.from_arrays(wavelength, rng.normal(wavelength, 0.03)).with_errors()
    assert np.median(spectrum.error) == pytest.approx(0.03, rel=0.1)


@given(st.integers(20, 79))
def test_type_names_and_numbers_are_inverses(half_subtypes):
    assert type_number(str(type_names(half_subtypes / 2))) == half_subtypes / 2


def test_a_flat_f_nu_source_has_its_flux_in_every_band():
    wavelength = np.geomspace(0.1, 30, 20_000)
    flux = AB / JANSKY / wavelength**2
    for name, band in known_bands().items():
        assert flux @ band.weights(wavelength) == pytest.approx(AB, rel=0.003), name


def test_extinction_is_close_to_vosas():
    ratios = extinction_ratio(np.array([0.2305, 0.505, 0.55, 0.623, 0.773]))
    assert ratios == pytest.approx([2.859, 1.105, 1, 0.870, 0.636], rel=0.1)


def test_proper_motion_moves_a_star_by_its_size():
    here = degrees(np.array(["23:59:59.9"]), np.array(["-00 30 00"]))
    assert here[0] == pytest.approx([359.99958, -0.5])
    there = moved(here, np.array([[300.0, -400.0]]), 10)
    assert separation(here, there) == pytest.approx([5])
    assert there[0, 0] < 1 and there[0, 1] < -0.5
