import gzip
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from archive_files import archive_csv, archive_table
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

import secondlight
from secondlight.gaia import files
from secondlight.gaia.calibration import calibrated_flux, calibration_matrix, covariance_through
from secondlight.gaia.files import Piece, read_piece, split_into_pieces
from secondlight.gaia.xp import DR4


@pytest.fixture(scope="module")
def table(xp):
    table = archive_table(xp[xp.snr() > 20][:6], correlation=0.3)
    for part in ("coefficients", "coefficient_errors", "coefficient_correlations"):
        table[f"bp_{part}"][2] = np.nan
    return table


def read(path):
    (batch,) = read_piece(Piece(path))
    return batch


def write_every_format(table, folder):
    text = archive_csv(table)
    (folder / "a.csv").write_text(text)
    (folder / "a.ecsv").write_text(archive_csv(table, ecsv=True))
    (folder / "bulk.csv.gz").write_bytes(gzip.compress(archive_csv(table, ecsv=True).encode()))
    (folder / "windows.csv").write_bytes(
        ("My sources\n\n" + text.upper()).replace("\n", "\r\n").encode("utf-8-sig")
    )
    table.write(folder / "a.fits")
    table.write(folder / "a.xml", format="votable")
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr("MCMC_MSC-Gaia DR3 1.csv", "source_id,teff\n1,2\n")
        archive.writestr("XP_CONTINUOUS_RAW.csv", text)
    secondlight.convert(folder / "a.csv", folder / "a.parquet")
    return sorted(folder.iterdir())


def test_every_format_gives_the_same_result(tmp_path, table):
    results = [secondlight.scan(path) for path in write_every_format(table, tmp_path)]
    assert results[0]["status"].tolist() == ["ok", "ok", "missing BP", "ok", "ok", "ok"]
    assert len(results) == 8
    for result in results:
        for name in ("source_id", "status", "binary_score", "wd_teff"):
            np.testing.assert_array_equal(result[name], results[0][name])


@pytest.mark.parametrize(
    "pattern", [("{b}_coeff_{n}", "e_{b}_coeff_{n}"), ("{b}{n:02}", "{b}{n:02}_err")]
)
def test_one_column_for_each_coefficient(tmp_path, xp, pattern):
    wide = Table({"source_id": xp.source_id[:3]})
    for name, values in zip(pattern, (xp.values, xp.errors), strict=True):
        for k in np.random.default_rng(0).permutation(110):
            wide[name.format(b="bp" if k < 55 else "rp", n=k % 55)] = values[:3, k]
    wide.write(tmp_path / "wide.csv")
    np.testing.assert_array_equal(read(tmp_path / "wide.csv").values, xp.values[:3])
    np.testing.assert_array_equal(read(tmp_path / "wide.csv").errors, xp.errors[:3])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("release", ["DR3", "DR4"])
def test_calibration_agrees_with_gaiaxpy(tmp_path, xp, release):
    import gaiaxpy

    sources = xp[:3]
    if release == "DR4":
        sources = replace(
            sources, release=DR4, values=np.abs(sources.values[:, 4:]), errors=sources.errors[:, 4:]
        )
    table = archive_table(sources, correlation=0.3)
    del table["solution_id"]
    (tmp_path / "xp.csv").write_text(archive_csv(table))
    theirs, _ = gaiaxpy.calibrate(str(tmp_path / "xp.csv"), save_file=False, disable_info=True)
    ours = read(tmp_path / "xp.csv")
    assert ours.release.name == release
    np.testing.assert_allclose(calibrated_flux(ours), np.stack(theirs["flux"]), rtol=1e-6)
    variance = np.diagonal(covariance_through(ours, calibration_matrix(ours.release)), 0, 1, 2)
    np.testing.assert_allclose(np.sqrt(variance), np.stack(theirs["flux_error"]), rtol=1e-4)


@given(size=st.integers(500, 90_000))
def test_pieces_of_any_size_hold_each_row_once(tmp_path_factory, table, size):
    path = tmp_path_factory.getbasetemp() / "pieces.csv"
    if not path.exists():
        path.write_text(archive_csv(table, ecsv=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "PIECE", size * 3)
        patch.setattr("secondlight.gaia.archive_csv.BLOCK", size)
        ids = [
            n
            for piece in split_into_pieces([path])
            for batch in read_piece(piece)
            for n in batch.source_id
        ]
    assert ids == table["source_id"].tolist()


def test_damage_costs_only_the_rows_it_touches(tmp_path, table):
    lines = archive_csv(table).splitlines()
    lines[1] = lines[1].replace(", ", ", oops", 1)
    lines[-1] = lines[-1][:900]
    (tmp_path / "a.csv").write_text("\n".join([*lines[:5], lines[2], *lines[5:]]))
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(archive_csv(table).encode())[:500])
    (tmp_path / "c.parquet").write_bytes(b"PAR1 and no more")
    result = secondlight.scan(tmp_path)
    assert [status.split(":")[0] for status in result["status"]] == [
        *("damaged BP coefficients", "ok", "missing BP", "ok", "repeated source_id", "ok"),
        *("row with the wrong number of cells", "not a readable XP file", "not a readable XP file"),
    ]
    assert result["source_id"][6] == table["source_id"][5]
    assert np.isnan(result["binary_score"][4])


@given(
    position=st.integers(0, 10**6),
    junk=st.sampled_from(["", ",", '"', "\n", "9e99", "-", "(", "nan", "\x00"]),
)
def test_a_changed_character_never_crashes_a_scan(tmp_path_factory, table, position, junk):
    text = archive_csv(
        table[
            "source_id",
            "bp_coefficients",
            "rp_coefficients",
            "bp_coefficient_errors",
            "rp_coefficient_errors",
        ][:2]
    )
    position %= len(text)
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text(text[:position] + junk + text[position + 1 :])
    assert len(secondlight.scan(path)) >= 1


def test_impossible_correlations_are_a_status(table):
    broken = table[:2].copy()
    broken["rp_coefficient_correlations"][0] = -0.9
    assert secondlight.scan(broken)["status"].tolist() == ["damaged errors or correlations", "ok"]


def test_a_zip_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("XP_CONTINUOUS.csv", b"source_id,bp_coefficients\n" + b"\n" * 90_000_000)
    assert "times its size" in secondlight.scan(tmp_path / "bomb.zip")["status"][0]


def test_a_list_of_ids_picks_its_rows_and_reports_the_absent(tmp_path, mock, xp):
    (tmp_path / "ids.txt").write_text(f"{xp.source_id[7]}\n42\n{xp.source_id[3]}\n")
    result = secondlight.scan(mock / "xp.parquet", ids=tmp_path / "ids.txt")
    assert result["source_id"].tolist() == [xp.source_id[3], xp.source_id[7], 42]
    assert result["status"][2] == "not in the input files"
    assert len(secondlight.scan(mock / "xp.parquet", ids=xp.source_id[:2].tolist())) == 2


def test_a_catalogue_that_matches_nothing_is_reported(mock, xp):
    strangers = Table({"source_id": [1, 2], "parallax": [5.0, 6.0], "parallax_error": [0.1, 0.1]})
    result = secondlight.scan(mock / "xp.parquet", ids=xp.source_id[:20], catalogue=strangers)
    assert result.meta["notes"][0].startswith("0 of ")
