"""What lets `scan` take a whole release: the screen, file names, and repeats found on disk."""

import threading
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

import secondlight
from secondlight.core.arrow import from_arrow
from secondlight.core.batch import overlapped
from secondlight.core.notes import collected, note
from secondlight.gaia import repeats as on_disk
from secondlight.gaia.columns import xp_to_arrow
from secondlight.gaia.instrument import usual_errors
from secondlight.gaia.xp import DR3, SCREENED, Xp, repeats
from secondlight.sed.grids import WAVELENGTH, bundled_grid
from secondlight.whitedwarf.binning import CENTRES, binning_matrix
from secondlight.whitedwarf.scanner import Scanner
from secondlight.whitedwarf.screen import is_ordinary


@pytest.fixture(scope="module")
def stars():
    """Simulated K dwarfs near G = 15."""
    grid, teff = bundled_grid("dwarfs"), np.linspace(4200, 5200, 40)
    bins = (np.abs(WAVELENGTH[:, None] - CENTRES) < 0.01).astype(float)
    flux = grid.interpolate(grid.flux @ bins / bins.sum(axis=0), teff, np.full(40, 4.5))
    values = 2e-17 * flux / flux.mean(axis=1, keepdims=True) @ np.linalg.pinv(binning_matrix(DR3))
    return Xp(np.arange(40), np.full(40, "ok", object), DR3, values, usual_errors(values))


def test_ordinary_stars_are_screened_out_unless_asked(stars):
    table = from_arrow(xp_to_arrow(stars))
    assert np.mean(secondlight.scan(table)["status"] == SCREENED) > 0.7
    assert SCREENED not in secondlight.scan(table[:3], screen=False)["status"]
    assert SCREENED not in secondlight.scan(table, ids=[0, 1, 2])["status"]


def test_the_screen_loses_no_pair_and_with_a_distance_no_white_dwarf(xp, truth):
    truth = truth[: len(xp)]
    is_lost = is_ordinary(xp, np.full(len(xp), np.nan))
    assert not is_lost[truth["label"] == "binary"].any()
    assert not is_ordinary(xp, np.asarray(truth["distance"])).any()


def test_a_sample_of_white_dwarfs_is_tested_whole(xp):
    assert SCREENED not in Scanner(screens=True).vet(xp).status


def test_nor_a_star_with_a_hot_white_dwarf_beside_it(stars, xp, truth):
    hot = xp[np.flatnonzero(truth["wd_teff"][: len(xp)] > 15_000)[:40]].values
    share = 0.3 * stars.values[:, :1] / hot[:, :1]
    pairs = replace(stars, values=stars.values + share * hot)
    found = secondlight.scan(from_arrow(xp_to_arrow(pairs)), screen=False)["is_candidate"]
    assert found.sum() > 20 and not is_ordinary(pairs, np.full(40, np.nan))[found].any()


def test_nor_one_that_is_too_faint_for_its_distance(stars):
    assert is_ordinary(stars, np.full(40, 500)).any()
    assert not is_ordinary(stars, np.full(40, 30)).any()


def test_only_bulk_files_that_cover_the_ids_are_opened(xp, tmp_path):
    ids = np.array([3112 << 43, (5264 << 43) - 1])
    held = xp_to_arrow(replace(xp[:2], source_id=ids))
    pq.write_table(held, tmp_path / "XpContinuousMeanSpectrum_003112-005263.parquet")
    for cells in ("000000-003111", "005264-006601"):
        (tmp_path / f"XpContinuousMeanSpectrum_{cells}.csv.gz").write_bytes(b"\x1f\x8b damaged")
    result = secondlight.scan(tmp_path, ids=Table({"source_id": ids}))
    assert result["source_id"].tolist() == ids.tolist()
    assert "skipped 2 bulk files" in str(result.meta["notes"])
    with collected() as noted:
        solution = secondlight.inspect_white_dwarf(tmp_path, name=int(ids[0]))
    assert solution.row["source_id"] == ids[0] and "skipped 2 bulk files" in str(noted)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(-1, 9), st.booleans(), st.integers(0, 3)), min_size=3))
def test_repeats_found_on_disk_are_those_found_in_memory(rows):
    ids, usable, merit = map(np.array, zip(*rows, strict=True))
    parts = zip(*(np.array_split(column, 3) for column in (ids, usable, merit)), strict=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(on_disk, "MOST_HELD", 2)
        patch.setattr(on_disk, "BUCKET_BITS", 2)
        found = np.concatenate(list(on_disk.repeated_rows(map(list, parts), None)))
    assert found.tolist() == repeats(ids, usable, merit).tolist()


def test_overlapped_work_keeps_its_order_and_notes_and_reads_little_ahead():
    read, threads = [], set()

    def work(number):
        threads.add(threading.current_thread())
        note(f"saw {number}")
        return -number

    with collected() as notes:
        results = overlapped(work, (read.append(n) or n for n in range(20)), 2)
        assert next(results) == 0 and len(read) == 3
        assert list(results) == [-n for n in range(1, 20)] and len(notes) == 20
    assert threading.current_thread() not in threads
