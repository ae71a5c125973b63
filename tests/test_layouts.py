"""Spectra as instruments and archives write them: every object, and every bad-pixel mark."""

import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.io.votable import from_table
from astropy.io.votable.tree import TableElement
from astropy.table import MaskedColumn, Table
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st

import secondlight
from secondlight import InputError, Spectrum, classify, read_spectrum
from secondlight.gaia.instrument import TO_SI
from secondlight.sed import grids
from secondlight.spectra.readers import Given
from secondlight.spectra.units import Units

X = np.linspace(0.9, 2.4, 61)
FLUX, ERROR = 1 + np.sin(5 * X) / 2, np.full(61, 0.05)
BAD = (X > 1.5) & (X < 1.6)
SPOILT, IVAR = np.where(BAD, 9, FLUX), ERROR**-2
LINEAR = {"CRVAL1": 9000.0, "CDELT1": 250.0, "CRPIX1": 1}


def save(path, *parts, header=None):
    """Each part is a name with an image or with columns."""
    hdus = [fits.PrimaryHDU(header=fits.Header(header or {}))]
    for name, data in parts:
        hdus.append(
            fits.BinTableHDU(Table(data), name=name)
            if isinstance(data, dict)
            else fits.ImageHDU(data, name=name)
        )
    fits.HDUList(hdus).writeto(path)
    return path


def entries(path):
    return {e.name: e.spectrum or e.fault for e in Given("f", path).entries(Units())}


def assert_read(spectrum, flux=FLUX, bad=BAD, wavelength=X, has_errors=True):
    np.testing.assert_allclose(spectrum.wavelength, wavelength, rtol=1e-6)
    np.testing.assert_allclose(spectrum.flux, np.where(bad, np.nan, flux), rtol=1e-5)
    np.testing.assert_allclose(spectrum.error[~bad], 0.05 if has_errors else np.nan, rtol=1e-5)


@pytest.mark.parametrize(
    "marks",
    [
        {"error": ERROR, "mask": BAD},
        {"error": ERROR, "mask": ~BAD},
        {"error": ERROR, "Quality": 4 * BAD},
        {"error": ERROR, "flag": 1 + BAD},
        {"error": ERROR, "flag": np.where(BAD, "cr", "")},
        {"error": ERROR, "quality": np.where(BAD, "bad", "good")},
        {"error": ERROR, "DQ": 16 * BAD},
        {"error": ERROR, "is_good": ~BAD},
        *({"error": np.where(BAD, mark, ERROR)} for mark in (np.inf, -999, 0, np.nan)),
        *({"error": ERROR, name: 1 * BAD} for name in ("pixel_mask", "QUAL_REDUCED", "is_masked")),
        {"error": ERROR, "weight": 1.0 * ~BAD},
        {"ivar": IVAR * ~BAD},
        {"sigma": ERROR, "ivar": IVAR * ~BAD},
        {"ivar": IVAR, "and_mask": 2**20 * BAD, "or_mask": 1 + 0 * BAD},
        {"error": ERROR, "flux": MaskedColumn(SPOILT, mask=BAD)},
    ],
    ids=lambda marks: "-".join(marks),
)
@pytest.mark.parametrize("extension", ["csv", "fits"])
def test_bad_pixels_in_tables(tmp_path, marks, extension):
    Table({"wave": X, "flux": SPOILT} | marks).write(path := tmp_path / f"s.{extension}")
    assert_read(read_spectrum(path))


def test_known_conventions_hold_where_most_pixels_are_bad(tmp_path):
    pypeit = {"wave": X, "flux": FLUX, "ivar": IVAR, "sigma": ERROR, "mask": 1 * (X < 1.3)}
    assert_read(read_spectrum(save(tmp_path / "p.fits", ("S", pypeit))), bad=X >= 1.3)
    marks = np.select([X > 1.8, X > 1.3], [64, 3], 2)
    euclid = {"WAVELENGTH": X, "SIGNAL": FLUX, "VAR": ERROR**2, "MASK": marks, "QUALITY": X / 3}
    assert_read(read_spectrum(save(tmp_path / "e.fits", ("S", euclid))), bad=X > 1.3)


def test_bad_pixels_in_rows_and_in_memory(tmp_path):
    rows = np.array([X, SPOILT, ERROR, 4 * BAD])
    fits.writeto(tmp_path / "s.fits", rows)
    np.savetxt(tmp_path / "s.txt", rows.T)
    assert_read(read_spectrum(tmp_path / "s.fits"))
    assert_read(read_spectrum(tmp_path / "s.txt"))
    hdus = [fits.PrimaryHDU(rows[:3]), fits.ImageHDU(1 * BAD, name="BADPIX")]
    fits.HDUList(hdus).writeto(tmp_path / "t.fits")
    assert_read(read_spectrum(tmp_path / "t.fits"))
    for flux in (np.ma.array(SPOILT, mask=BAD), Masked(SPOILT, BAD), pd.Series(SPOILT).mask(BAD)):
        assert_read(Spectrum.from_arrays(X, flux, ERROR))


@pytest.mark.parametrize(
    ("names", "error"),
    [
        (("flux_mjy", "error_ujy"), 1000 * ERROR * X**2),
        (("Flux (mJy)", "Error (microJy)"), 1000 * ERROR * X**2),
        (("flux (mJy)", "var (Jy2)"), (ERROR * X**2 / 1000) ** 2),
        (("flux (mJy)", "error (%)"), 100 * ERROR / FLUX),
        (("flux (mJy)", "error (ergs/s/cm2/A)"), ERROR * 2.99792458e-16),
    ],
)
def test_an_uncertainty_keeps_its_own_unit(tmp_path, names, error):
    Table([X, FLUX * X**2, error], names=["wave", *names]).write(tmp_path / "s.csv")
    assert_read(read_spectrum(tmp_path / "s.csv"), bad=BAD & False)


@pytest.mark.parametrize(
    ("image", "header", "has_errors"),
    [
        (FLUX, LINEAR, False),
        (FLUX, {"CRVAL1": 1000.0, "CD1_1": 25.0, "CRPIX1": 5, "CUNIT1": "nm"}, False),
        (np.array([FLUX, ERROR]), LINEAR, True),
        (np.array([[FLUX], [2 * FLUX], [FLUX / 9], [ERROR]]), LINEAR, True),
        (np.array([[FLUX], [ERROR]]), LINEAR | {"BANDID1": "spectrum", "BANDID2": "sigma"}, True),
    ],
)
def test_wavelengths_in_the_header(tmp_path, image, header, has_errors):
    fits.writeto(tmp_path / "s.fits", image, fits.Header(header))
    assert_read(read_spectrum(tmp_path / "s.fits"), bad=BAD & False, has_errors=has_errors)


@pytest.mark.parametrize(
    "header",
    [
        {"CRVAL1": np.log10(9000), "CD1_1": 0.007, "DC-FLAG": 1},
        {"CRVAL1": 9000.0, "CDELT1": 9000 * 0.007 * np.log(10), "CTYPE1": "WAVE-LOG"},
    ],
)
def test_logarithmic_wavelengths_with_errors_and_a_mask_beside(tmp_path, header):
    hdus = [fits.ImageHDU(IVAR, name="IVAR"), fits.ImageHDU(1 * BAD, name="MASK")]
    fits.HDUList([fits.PrimaryHDU(SPOILT, fits.Header(header)), *hdus]).writeto(tmp_path / "s.fits")
    assert_read(read_spectrum(tmp_path / "s.fits"), wavelength=0.9 * 10 ** (0.007 * np.arange(61)))


@pytest.mark.parametrize("second_start", [9000, 23000])
def test_iraf_multispec_holds_objects_or_orders(tmp_path, second_start):
    specs = (
        f'spec1 = "1 1 0 9000. 250. 61 0. 1. 2." spec2 = "2 2 0 {second_start}. 250. 61 0. 3. 4."'
    )
    text = f"wtype=multispec {specs}"
    header = {"WCSDIM": 3, "CTYPE1": "MULTISPE", "CTYPE2": "MULTISPE", "CTYPE3": "LINEAR"}
    header |= {"WAT1_001": "wtype=multispec label=Wavelength units=angstroms"}
    header |= {"WAT2_001": text[:68], "WAT2_002": text[68:]}
    image = np.array([[FLUX, 2 * FLUX]] * 3 + [[ERROR, ERROR]])
    fits.writeto(tmp_path / "s.fits", image, fits.Header(header))
    found = entries(tmp_path / "s.fits")
    if second_start == 9000:
        assert_read(found["f[1]"], bad=BAD & False)
        assert_read(found["f[2]"], 2 * FLUX, BAD & False)
    else:
        assert found["f"].wavelength[[0, -1]] == pytest.approx([0.9, 3.8])


def test_rows_that_the_header_does_not_explain_are_refused(tmp_path):
    fits.writeto(tmp_path / "s.fits", np.array([FLUX, FLUX, FLUX]), fits.Header(LINEAR))
    with pytest.raises(InputError, match="does not say what the rows"):
        read_spectrum(tmp_path / "s.fits")


def test_sdss_and_lamost(tmp_path):
    coadd = {"flux": SPOILT, "loglam": np.log10(1e4 * X), "ivar": IVAR, "and_mask": 8 * BAD}
    sdss = save(tmp_path / "a.fits", ("COADD", coadd), ("B1-1", coadd), header={"PLUG_RA": 12.5})
    assert_read(read_spectrum(sdss))
    assert read_spectrum(sdss).target["ra"] == 12.5
    rows = {"FLUX": SPOILT, "IVAR": IVAR, "WAVELENGTH": 1e4 * X, "ANDMASK": BAD, "ORMASK": X > 1}
    fits.writeto(tmp_path / "b.fits", np.array(list(rows.values())), fits.Header(LINEAR))
    assert_read(read_spectrum(tmp_path / "b.fits"))
    later = save(tmp_path / "c.fits", ("COADD", {key: [1.0 * row] for key, row in rows.items()}))
    assert_read(read_spectrum(later))


def desi(path, wavelength, flux, ivar, mask):
    parts = [("FIBERMAP", {"TARGETID": 39627000000000001 + np.arange(len(flux))})]
    for arm, at in zip("BRZ", np.array_split(np.arange(len(wavelength)), 3), strict=True):
        parts += [(f"{arm}_WAVELENGTH", 1e4 * wavelength[at]), (f"{arm}_FLUX", flux[:, at])]
        parts += [(f"{arm}_IVAR", ivar[:, at]), (f"{arm}_MASK", mask[:, at].astype("i4"))]
    return save(path, *parts)


def test_desi_and_euclid_give_every_object(tmp_path):
    flux, ivar = np.array([SPOILT, 2 * FLUX, FLUX]), np.array([IVAR, IVAR, 0 * IVAR])
    path = desi(tmp_path / "d.fits", X, flux, ivar, np.array([BAD, 0 * BAD, BAD]))
    found = entries(path)
    assert_read(found["f[39627000000000001]"])
    assert_read(read_spectrum(path, label="39627000000000002"), 2 * FLUX, BAD & False)
    assert found["f[39627000000000003]"] == "no usable flux"
    with pytest.raises(InputError, match="holds 3 spectra; pick a label from 3962"):
        read_spectrum(path)

    hdus = [fits.PrimaryHDU()]
    for k in (1, 2):
        table = Table(
            {"WAVELENGTH": 1e4 * X, "SIGNAL": k * SPOILT, "MASK": 2 + BAD, "VAR": ERROR**2}
        )
        hdus += [fits.ImageHDU(header=fits.Header({"OBJ_ID": 70 + k}), name=f"{k}_META")]
        hdus += [
            fits.BinTableHDU(table, name=f"{k}_{n}_SIGNAL") for n in ("COMBINED1D", "DITH1D_5")
        ]
    fits.HDUList(hdus).writeto(tmp_path / "e.fits")
    found = entries(tmp_path / "e.fits")
    assert list(found) == ["f[71]", "f[72]"]
    assert_read(found["f[72]"], 2 * FLUX)


def several(folder):
    tables = [Table({"wave": X, "flux": k * FLUX, "error": ERROR}) for k in (1, 2)]
    yield save(folder / "a.fits", ("LOG", {"x": [1]}), *(("S", dict(t.columns)) for t in tables))
    document = from_table(tables[0])
    document.resources[0].tables.append(TableElement.from_table(document, tables[1]))
    document.to_xml(str(folder / "b.xml"))
    yield folder / "b.xml"
    frames = [table.to_pandas() for table in tables]
    texts = {
        "cat.csv": frames[0].to_csv(index=False) + frames[1].iloc[:, ::-1].to_csv(index=False),
        "bare.txt": "".join(f.to_csv(index=False, header=False, sep=" ") for f in frames),
        "long.csv": pd.concat(frames, keys=["a", "b"], names=["name", "n"])
        .sort_values("wave")
        .to_csv(),
        "arrays.csv": pd.DataFrame(
            [{n: np.array(t[n]) for n in t.colnames} for t in tables]
        ).to_csv(),
        "lists.csv": pd.DataFrame([{n: list(t[n]) for n in t.colnames} for t in tables]).to_csv(),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
        yield folder / name
    fits.writeto(folder / "rows.fits", np.array([[X, k * FLUX, ERROR] for k in (1, 2)]))
    yield folder / "rows.fits"


def test_every_object_in_a_file_is_read(tmp_path):
    for path in several(tmp_path):
        found = entries(path)
        assert len(found) == 2, path.name
        for spectrum in found.values():
            assert_read(spectrum, spectrum.flux[0] / FLUX[0] * FLUX, BAD & False)
        assert sorted(s.flux[0] / FLUX[0] for s in found.values()) == pytest.approx([1, 2])
    assert "LOG" in classify(tmp_path / "a.fits").meta["notes"][0]


@pytest.mark.parametrize(
    "printed",
    [
        lambda rows: pd.DataFrame(rows).to_csv(),
        lambda rows: pd.DataFrame(rows, columns=["wave", "flux", "err"]).to_string(),
        lambda rows: "\n".join(" ".join(map(str, column)) for column in rows.T),
        str,
    ],
)
def test_spectra_as_numpy_and_pandas_print_them(tmp_path, printed):
    (tmp_path / "s.txt").write_text(printed(np.c_[X, FLUX, ERROR]))
    assert_read(read_spectrum(tmp_path / "s.txt"), bad=BAD & False)


@pytest.mark.parametrize(
    ("name", "image", "header"),
    [("FLUX_ERR", ERROR, {}), ("", ERROR, {}), ("UNCERT", IVAR, {"UTYPE": "InverseVariance"})],
)
def test_an_extension_of_errors_is_no_object(tmp_path, name, image, header):
    hdus = [
        fits.PrimaryHDU(FLUX, fits.Header(LINEAR)),
        fits.ImageHDU(image, fits.Header(LINEAR | header), name),
    ]
    fits.HDUList(hdus).writeto(tmp_path / "s.fits")
    assert_read(read_spectrum(tmp_path / "s.fits"), bad=BAD & False)


def test_a_second_column_of_flux_is_named():
    table = Table({"wave": X, "flux_a": FLUX, "err_a": ERROR, "flux_b": FLUX, "err_b": ERROR})
    assert "not flux_b" in classify(table).meta["notes"][0]


def test_an_array_that_numpy_cut_short_is_refused_by_name(tmp_path):
    long = np.linspace(1, 2, 2000)
    pd.DataFrame([{"wave": long, "flux": long}]).to_csv(tmp_path / "s.csv")
    assert "cut short with ..." in classify(tmp_path / "s.csv")["status"][0]


@given(
    st.lists(st.integers(10, 40), min_size=1, max_size=4), st.sampled_from(",;\t "), st.booleans()
)
def test_joined_files_come_apart_again(tmp_path_factory, lengths, separator, has_header):
    path = tmp_path_factory.getbasetemp() / "joined.txt"
    frames = [pd.DataFrame({"wave": np.linspace(1, 2, n), "flux": 1.5}) for n in lengths]
    path.write_text(
        "".join(f.to_csv(index=False, header=has_header, sep=separator) for f in frames)
    )
    assert [len(spectrum.flux) for spectrum in entries(path).values()] == lengths


def test_both_searches_draw_each_object_of_a_file(tmp_path, rng, single_file, binary_file):
    spectra = map(read_spectrum, (single_file, binary_file))
    parts = [("", {"wave": s.wavelength, "flux": s.flux, "error": s.error}) for s in spectra]
    result = classify(save(tmp_path / "a.fits", *parts), figures=tmp_path / "ultracool")
    assert result["is_candidate"].tolist() == [False, True]

    x = np.linspace(0.36, 0.98, 900)
    hot, cool = (
        np.interp(x, grids.WAVELENGTH, g.interpolate(g.flux, np.array([t]), np.array([logg]))[0])
        for g, t, logg in (
            (grids.bundled_grid("da"), 15e3, 8),
            (grids.bundled_grid("btsettl"), 3e3, 5),
        )
    )
    flux = TO_SI * np.array([hot, hot + cool * hot[-200] / cool[-200]])
    flux, error = rng.normal(flux, 0.03 * flux), 0.03 * flux
    path = desi(tmp_path / "d.fits", x, flux, error**-2, 0 * flux)
    result = secondlight.scan(path, figures=tmp_path / "white")
    assert result["is_candidate"].tolist() == [False, True]
    assert result["file"][1].endswith("d.fits[39627000000000002]")
    assert len(list(tmp_path.glob("*/*.png"))) == 4

    import specutils

    in_memory = [
        Spectrum.from_arrays(x, flux[1], error[1]),
        pd.DataFrame({"wave": x, "flux": flux[1], "error": error[1]}),
        specutils.Spectrum(spectral_axis=x * u.um, flux=flux * u.Unit("W m-2 nm-1")),
    ]
    assert secondlight.scan(iter(in_memory))["is_candidate"].tolist() == [True, True, False, True]


def test_files_of_one_name_in_two_folders_stay_two_objects(command, tmp_path, single_file):
    for night in ("night1", "night2"):
        (tmp_path / night).mkdir()
        spectrum = read_spectrum(single_file)
        np.savetxt(
            tmp_path / night / "spec.txt", np.c_[spectrum.wavelength, spectrum.flux], header=night
        )
    names = Table({"file": ["night1/spec.txt", "night2\\spec.txt"], "name": ["A", "B"]})
    assert classify(["night1", "night2"], combine=names)["file"].tolist() == ["A", "B"]

    def matched(folders, file):
        row = {"file": [file], "parallax": [100], "parallax_error": [1], "j_2mass": [13.0]}
        result = classify(folders, astrometry=Table(row))
        return np.isfinite(result["j_excess"]).tolist(), str(result.meta["notes"])

    assert matched(["night1", "night2"], "night1/spec.txt")[0] == [True, False]
    assert matched(["night2"], "night1/spec.txt")[0] == [False]
    assert matched(["night2"], "spec")[0] == [True]
    found, notes = matched(["night1", "night2"], "spec.txt")
    assert found == [False, False] and "several folders" in notes
