"""XP tables and catalogues as people really have them."""

import numpy as np
import pandas as pd
import pytest
from archive_files import archive_csv, archive_table
from astropy.io import fits
from astropy.table import Table, vstack
from hypothesis import given
from hypothesis import strategies as st

import secondlight
from secondlight import InputError, scan
from secondlight.core.repeats import Merged
from secondlight.core.tables import read_table


@pytest.fixture(scope="module")
def spectra(xp):
    return archive_table(xp[xp.snr() > 20][:8])


@pytest.fixture(scope="module")
def stars(mock, spectra):
    table = Table.read(mock / "catalogue.csv")
    return table[np.isin(table["source_id"], spectra["source_id"])]


def assert_same(result, expected):
    assert result["source_id", "status"].as_array().tolist() == (
        expected["source_id", "status"].as_array().tolist()
    )
    np.testing.assert_allclose(result["binary_score"], expected["binary_score"], atol=0.02)


def test_every_table_of_xp_is_read(tmp_path, spectra):
    halves = spectra[:3], spectra[3:]
    hdus = map(fits.BinTableHDU, [Table({"log": [1]}), *halves])
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "a.fits")
    reordered = halves[1][spectra.colnames[::-1]]
    (tmp_path / "b.csv").write_text(archive_csv(halves[0]) + archive_csv(reordered))
    (tmp_path / "c.csv").write_text("".join(archive_csv(half, ecsv=True) for half in halves))
    (tmp_path / "d.csv").write_text("".join(archive_csv(half).upper() for half in halves))
    (tmp_path / "e.csv").write_text(archive_csv(spectra) + "Total" + "," * 11 + "\n")
    for path in tmp_path.iterdir():
        assert_same(scan(path), scan(spectra))
    assert "skipped table 1" in scan(tmp_path / "a.fits").meta["notes"][0]


@pytest.mark.parametrize("printed", [np.array, list, lambda row: repr(np.array(row))])
def test_arrays_as_numpy_and_pandas_print_them(tmp_path, spectra, printed):
    arrays = [name for name in spectra.colnames if spectra[name].ndim > 1]
    frame = pd.DataFrame({name: list(map(printed, np.array(spectra[name]))) for name in arrays})
    frame.insert(0, "source_id", spectra["source_id"])
    frame.filter(regex="id|coefficients|errors").to_csv(tmp_path / "short.csv", index=False)
    assert_same(scan(tmp_path / "short.csv"), scan(spectra))
    if printed is not list:
        frame.to_csv(tmp_path / "cut.csv")
        assert (
            "bp_coefficient_correlations was cut short" in scan(tmp_path / "cut.csv")["status"][0]
        )


def test_truncated_coefficients_and_fillers_are_noticed(spectra):
    spoilt = spectra[:3].copy()
    spoilt["rp_coefficients"][0, 8:], spoilt["bp_coefficients"][1, 3] = 0, -999
    statuses = scan(spoilt)["status"]
    assert "RP coefficients were truncated" in statuses[0] and "fillers" in statuses[1]
    assert statuses[2] == "ok"


@pytest.mark.parametrize("blank", [np.nan, -999, 99.99])
def test_a_blank_repeat_loses_to_a_filled_row(spectra, stars, blank):
    empty = stars.copy()
    empty["parallax"] = empty["parallax_error"] = empty["av"] = blank
    assert_same(scan(spectra, catalogue=vstack([empty, stars])), scan(spectra, catalogue=stars))


def test_a_conflict_is_named(spectra, stars, tmp_path):
    other = stars[:1].copy()
    other["parallax"] *= 3
    for rows in ([other, stars], [stars, other]):
        result = scan(spectra, catalogue=vstack(rows))
        assert result["status"].tolist() == ["catalogue rows disagree on parallax"] + ["ok"] * 7
    secondlight.run(vstack([other, stars]), tmp_path, xp=spectra)
    assert "disagree on parallax" in (tmp_path / "sources.csv").read_text()


def test_parallaxes_in_arcseconds_are_noticed_or_converted(spectra, stars, mock):
    points = Table.read(mock / "photometry.csv")[:4]
    tables = [stars.copy(), points.copy()]
    for table in tables:
        table["parallax"] /= 1000
        table["parallax_error"] /= 1000
    statuses = [
        *scan(spectra, catalogue=tables[0])["status"],
        *secondlight.fit(tables[1])["status"],
    ]
    assert all("arcseconds" in status for status in statuses)
    with pytest.raises(InputError, match="arcseconds"):
        secondlight.select(tables[0])
    tables[0].rename_column("parallax", "parallax (arcsec)")
    assert_same(scan(spectra, catalogue=tables[0]), scan(spectra, catalogue=stars))
    assert len(secondlight.select(tables[0])) == len(secondlight.select(stars))


@pytest.mark.parametrize("last", ["Total,3.5", "TOTAL:,", ",Grand total", "Total,3\nMean,1.5"])
def test_a_closing_total_is_no_object(tmp_path, last):
    (tmp_path / "a.csv").write_text(f"source_id,parallax\n1,1.5\n2,2\n{last}\n")
    table = read_table(tmp_path / "a.csv", {"source_id": [], "parallax": []})
    assert table.identifiers("source_id").tolist() == [1, 2]


def test_joined_catalogues_are_matched_by_column_and_unit(tmp_path):
    (tmp_path / "a.csv").write_text(
        "source_id,parallax (mas)\n1,1.5\n\ufeffMore\nPlx (arcsec);Source_ID;av\n0,002;2;0,1\n"
    )
    table = read_table(tmp_path / "a.csv", {"source_id": [], "parallax": ["plx"]}, "source_id")
    assert table.identifiers("source_id").tolist() == [1, 2]
    assert table.quantities("parallax", "mas") == pytest.approx([1.5, 2])


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from([np.nan, 1, 2])), min_size=1),
    st.randoms(),
)
def test_merging_repeats_ignores_their_order(rows, random):
    for order in (rows, random.sample(rows, len(rows))):
        keys, values = np.array(order).T
        merged = Merged.of(keys, {"x": values})
        for key, value, conflict in zip(
            merged.keys, merged.columns["x"], merged.conflicts, strict=True
        ):
            given_values = {x for k, x in rows if k == key and not np.isnan(x)}
            assert (conflict == "x") == (len(given_values) > 1)
            assert value == min(given_values) if len(given_values) == 1 else np.isnan(value)


def test_the_order_of_rows_changes_no_result(mock, xp, rng):
    labels, table = Table.read(mock / "labels.csv"), archive_table(xp[:700])
    noisier = table[:50].copy()
    noisier["bp_coefficients"] += rng.normal(0, 2, (50, 55))
    noisier["bp_coefficient_errors"] *= 2
    noisier["rp_coefficient_errors"] *= 2
    table = vstack([table, noisier])
    for function, column in (
        (secondlight.train_map, "stability"),
        (secondlight.combine, "combined_score"),
    ):
        first, second = (
            function(table[rng.permutation(len(table))], labels[rng.permutation(len(labels))])
            for _ in range(2)
        )
        for result in (first, second):
            result.sort(["source_id", "snr"])
        assert first["status", "is_candidate"].as_array().tolist() == (
            second["status", "is_candidate"].as_array().tolist()
        )
        np.testing.assert_allclose(first[column], second[column], atol=1e-3)
        assert first.meta["metrics"] == second.meta["metrics"]
