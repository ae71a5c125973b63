import math
import sqlite3

import numpy as np
import pytest
from astropy.table import Table

import secondlight
from secondlight import InputError

GOOD = {
    "source_id": 1, "parallax": 10.0, "parallax_error": 0.1, "phot_g_mean_mag": 17.0,
    "phot_bp_mean_mag": 17.1, "phot_rp_mean_mag": 16.9, "visibility_periods_used": 20,
    "phot_bp_n_obs": 30, "phot_rp_n_obs": 30, "phot_bp_rp_excess_factor": 1.17, "ruwe": 3.0,
}  # fmt: skip


def test_each_cut_counts_what_it_removed():
    faults = [{}, {"parallax": 0.5}, {"parallax_error": 2.0}, {"visibility_periods_used": 10}]
    faults += [{"phot_bp_n_obs": 10}, {"phot_rp_n_obs": 3}, {"phot_bp_rp_excess_factor": 1.31}]
    table = Table([GOOD | fault for fault in faults])
    selected = secondlight.select(table)
    assert len(selected) == 1 and list(selected.meta["removed"].values()) == [1] * 6
    assert "90%" in selected.meta["notes"][0]
    assert not len(secondlight.select(table, astrometric_cuts=True, skip_missing=True))


def test_viziers_names_are_known_and_missing_columns_are_named():
    table = Table(
        {
            "GaiaEDR3": [1],
            "Plx": [10.0],
            "RPlx": [50.0],
            "Gmag": [17.0],
            "gmag": [3.0],
            "BPmag": [17.1],
            "RPmag": [16.9],
        }
    )
    with pytest.raises(InputError, match="visibility_periods_used, phot_bp_n_obs"):
        secondlight.select(table)
    assert len(secondlight.select(table, skip_missing=True)) == 1


def test_the_adql_selects_the_same_rows(rng):
    frame = Table([GOOD] * 3000).to_pandas()
    frame["source_id"], frame["bp_rp"] = np.arange(3000), rng.uniform(-0.5, 5, 3000)
    frame["parallax"] = 10 ** rng.uniform(0, 5, 3000)
    frame["parallax_over_error"] = rng.uniform(5, 30, 3000)
    frame["phot_bp_rp_excess_factor"], frame["has_xp_continuous"] = rng.uniform(1, 2, 3000), "true"
    database = sqlite3.connect(":memory:")
    database.create_function("POWER", 2, math.pow)
    frame.to_sql("stars", database)
    conditions = secondlight.selection_query().partition("WHERE")[2]
    ids = [row[0] for row in database.execute(f"SELECT source_id FROM stars WHERE {conditions}")]
    database.close()
    assert (
        len(ids) > 100 and ids == secondlight.select(Table.from_pandas(frame))["source_id"].tolist()
    )


def test_crossmatch_by_id_and_by_moved_position():
    ours = Table(
        {
            "source_id": [1, 2, 3],
            "ra": [10.0, 20, 30],
            "dec": [0.0] * 3,
            "pmra": [0.0] * 3,
            "pmdec": [0, 900.0, 0],
        }
    )
    by_id, by_position = (
        Table({"GaiaEDR3": [1]}),
        Table({"RAJ2000": [20.0], "DEJ2000": [-16 * 0.9 / 3600]}),
    )
    result = secondlight.crossmatch(ours, [by_id, by_position])
    assert result["is_new"].tolist() == [False, False, True]
    assert result["in_2"].tolist() == [False, True, False]


def test_photometry_moves_to_each_epoch_and_applies_the_flags(mock, xp):
    stars = Table(
        {
            "source_id": xp.source_id[:2],
            "ra": [10.0, 20.0],
            "dec": [0.0, 0.0],
            "pmra": [0.0, 0.0],
            "pmdec": [500.0, 0.0],
        }
    )
    twomass = Table(
        rows=[
            (10.0, -8.0 / 3600, 15.0, 14.5, 14.0, "ABU", "000"),
            (10.0, 0.0, 9.0, 9.0, 9.0, "AAA", "000"),
            (20.0, 0.0, 16.0, 15.5, 15.0, "AEA", "00c"),
        ],
        names=["RAJ2000", "DEJ2000", "Jmag", "Hmag", "Kmag", "Qflg", "Cflg"],
    )
    twomass["JD"] = 2451545.0
    points = secondlight.photometry(stars, surveys={"2MASS": twomass})
    assert [tuple(row) for row in points["mag", "is_limit"]] == [
        (15, False),
        (14.5, False),
        (14, True),
        (16, False),
    ]
    jpas = secondlight.photometry(stars, xp=mock / "xp.parquet")
    truth = Table.read(mock / "photometry.csv")[0]
    ours = dict(jpas[jpas["name"] == xp.source_id[0]]["band", "mag"].iterrows())
    assert len(ours) > 55 and ours["OAJ/JPAS.rSDSS"] == pytest.approx(
        truth["PAN-STARRS/PS1.r"], abs=0.08
    )


def test_every_candidate_of_a_run_has_a_fit_that_can_be_crossmatched(mock, truth, tmp_path):
    stars, points = (Table.read(mock / f"{name}.csv") for name in ("catalogue", "photometry"))
    stars = stars[truth["companion_fraction"] > 0.2][:6]
    points = points[points["source_id"] != stars["source_id"][0]]
    fits = secondlight.run(
        stars,
        tmp_path,
        xp=mock / "xp.parquet",
        photometry=points,
        compare=[Table({"M_WD": [0.5, 0.6, 0.7]})],
    )
    spread = {
        (row["sample"], row["quantity"]): row for row in Table.read(tmp_path / "quartiles.csv")
    }
    assert spread["sample 1", "wd_mass"]["q3"] == pytest.approx(0.65)
    assert spread["golden", "wd_teff"]["median"] == pytest.approx(
        np.median(fits["wd_teff"][fits["is_golden"]])
    )
    assert len(list(tmp_path.glob("seds/*.png"))) == np.sum(fits["status"] == "ok")
    assert (tmp_path / "cooling_tracks.png").exists() and (tmp_path / "distributions.png").exists()
    assert len(fits) == len(Table.read(tmp_path / "candidates.csv"))
    assert fits["status"][-1] == "no photometry"
    matched = secondlight.crossmatch(tmp_path / "fits.csv", [stars[:1]])
    assert matched["is_new"].tolist() == [True] * (len(fits) - 1) + [False]


def test_a_run_fits_spectra_with_photometry_and_sets_its_candidates_in_context(
    mock, truth, tmp_path
):
    stars, is_pair = Table.read(mock / "catalogue.csv")[:200], truth["label"][:200] == "binary"
    stars["period"] = np.where(is_pair | (np.arange(200) < 5), 0.5, np.nan)
    places = Table(
        {"source_id": truth["source_id"], "UMAP1": truth["wd_teff"], "UMAP2": truth["av"]}
    )
    lines = Table({"name": ["_a$", "_a$", "b", "b"], "BP-RP": [0, 1, 0, 1], "M_G": [9, 12, 7, 10]})
    given = {"xp": mock / "xp.parquet", "photometry": mock / "photometry.csv"}
    secondlight.run(
        stars, tmp_path, embedding=places, boundaries=lines, figure_format="svg", **given
    )
    sources = Table.read(tmp_path / "sources.csv")
    joint = secondlight.scan(catalogue=stars, ids=sources["source_id"].tolist(), **given)
    np.testing.assert_allclose(sources["binary_score"].filled(np.nan), joint["binary_score"], 1e-4)

    periodic = np.isin(joint["source_id"], stars["source_id"][stars["period"] > 0])
    found, others = joint["is_candidate"], (joint["status"] == "ok") & ~joint["is_candidate"]
    listed = Table.read(tmp_path / "eclipsing.csv")["source_id"]
    assert set(listed) == set(joint["source_id"][periodic & found]) and len(listed) > 5
    rates = Table.read(tmp_path / "variability.csv")
    assert rates["share"].tolist() == pytest.approx(
        [periodic[found].mean(), periodic[others].mean()]
    )
    assert f"our candidates: {found.sum()}" in (tmp_path / "embedding.svg").read_text()
    assert "<!-- _a$ -->" in (tmp_path / "colour_magnitude.svg").read_text()
    with pytest.raises(InputError, match="'b' needs two points"):
        secondlight.run(stars, tmp_path, boundaries=lines[:3], **given)
