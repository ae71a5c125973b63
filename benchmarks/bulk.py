"""`scan` on files like Gaia's bulk ones: its screen, its speed and its memory. And inside LSDB."""

import gzip
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Table
from common import outside_grids, row, run_sections, share, write_archive_csv
from fit_screen import is_for_training
from speed import command, released

import secondlight
from secondlight.core.arrow import from_arrow
from secondlight.gaia.columns import xp_to_arrow
from secondlight.gaia.files import Piece, read_piece
from secondlight.gaia.instrument import usual_errors
from secondlight.gaia.xp import Xp
from secondlight.whitedwarf.screen import is_ordinary


def _read(path):
    return Xp.join(list(read_piece(Piece(path))))


def _field_stars(data):
    """The half that the screen was not trained on."""
    stars = _read(data / "xp/field_stars.fits")
    return stars[~is_for_training(stars.source_id)]


def _mock(data, scratch, count, pair_rate):
    """On other atmospheres than the screen learnt from, and with bright companions too."""
    options = {"sources": count, "pair_rate": pair_rate, "colour_cut": False, "seed": 7}
    secondlight.simulate(scratch / "mock", **options, **outside_grids(data))
    return _read(scratch / "mock/xp.parquet")


def screen(data, scratch):
    stars, mock = _field_stars(data), _mock(data, scratch, 10_000, 0.5)
    hot, rng = _read(data / "xp/hot_subdwarfs.parquet"), np.random.default_rng(0)
    hosts, dwarfs = stars[rng.integers(len(stars), size=5000)], mock[:5000]
    ratio = 10 ** rng.uniform(-2, 0.5, (5000, 1)) * hosts.values[:, :1] / dwarfs.values[:, :1]
    samples = {
        "field stars (real)": stars,
        "the same with white dwarfs added": replace(
            hosts, source_id=np.arange(5000), values=hosts.values + ratio * dwarfs.values
        ),
        "white dwarfs and pairs (simulated)": mock,
        "hot subdwarfs (real, with median errors)": replace(hot, errors=usual_errors(hot.values)),
        "hot white dwarfs and nebulae (real)": _read(
            data / "xp/hot_white_dwarfs_and_nebulae.parquet"
        ),
    }
    row("sample", "screened out", "the full test's candidates that are lost")
    for name, xp in samples.items():
        table, is_out = from_arrow(xp_to_arrow(xp)), is_ordinary(xp, np.full(len(xp), np.nan))
        row(
            name,
            share(is_out),
            share(is_out[secondlight.scan(table, screen=False)["is_candidate"]]),
        )


def bulk_file(data, scratch, count):
    """Real field stars and 1% of simulated white dwarfs, with real correlations."""
    stars, mock = _field_stars(data), _mock(data, scratch, count // 100, 0.1)
    xp = Xp.join([stars[np.arange(count - len(mock)) % len(stars)], mock])
    xp = replace(xp[np.random.default_rng(0).permutation(count)], source_id=np.arange(count))
    path = scratch / "XpContinuousMeanSpectrum_000000-003111.csv.gz"
    with gzip.open(path, "wt", compresslevel=1) as stream:
        write_archive_csv(stream, xp_to_arrow(xp), data, "[]", ",")
    return path


def speed(data, scratch):
    path, count = bulk_file(data, scratch, 40_000), 40_000
    Table({"source_id": np.arange(0, count, 200)}).write(scratch / "some.csv")
    words = ["whitedwarf", "scan", path, "-o", scratch / "new.csv"]
    command(*words, "--ids", scratch / "some.csv")  # so that neither waits for the disk or compiles
    old, new = released(scratch, *words[:-1], scratch / "old.csv"), command(*words)
    row(
        "0.1.0",
        f"{count / old[0]:,.0f}/s",
        "now",
        f"{count / new[0]:,.0f}/s",
        new[1],
        "MB",
        old[0] / new[0],
    )
    row("on one core", f"{count / command(*words, '--jobs', 1)[0]:,.0f}/s")
    row("one id in 200", f"{count / command(*words, '--ids', scratch / 'some.csv')[0]:,.0f}/s")
    row("without the screen", f"{count / command(*words, '--no-screen')[0]:,.0f}/s")


def memory(data, scratch):
    """In Parquet files of 100,000 sources, without correlations.

    To save time, all but one in 500 are stars that the screen spares. The map takes every source.
    """
    stars, mock = _field_stars(data), _mock(data, scratch, 1000, 0.1)
    stars = stars[is_ordinary(stars, np.full(len(stars), np.nan))]
    xp = Xp.join([stars[np.arange(99_800) % len(stars)], mock[:200]])
    table = xp_to_arrow(xp[np.random.default_rng(0).permutation(len(xp))])
    secondlight.train_map(scratch / "mock/xp.parquet", scratch / "mock/labels.csv", scratch / "map")
    (folder := scratch / "many").mkdir()
    row("sources", "scan: s, MB", "map alone: s, MB")
    for first, last in ((0, 10), (10, 100)):
        for n in range(first, last):
            ids = pa.array(n * len(table) + np.arange(len(table)))
            pq.write_table(table.set_column(0, "source_id", ids), folder / f"{n}.parquet", 2000)
        words = ["whitedwarf", "scan", folder, "-o", scratch / "a.parquet"]
        runs = command(*words), command(*words, "--map", scratch / "map/map.npz", "--map-only")
        row(f"{last * len(table):,}", *(f"{seconds:.0f}, {peak}" for seconds, peak in runs))


def lsdb(data, scratch):
    """It needs `pip install lsdb`."""
    import lsdb

    secondlight.simulate(scratch / "mock", sources=3000, pair_rate=0.1)
    stars = Table.read(scratch / "mock/catalogue.csv")
    frame = pq.read_table(scratch / "mock/xp.parquet").to_pandas().merge(stars.to_pandas())
    lsdb.from_dataframe(frame, partition_rows=400).write_catalog(
        scratch / "hats", catalog_name="xp"
    )
    catalogue = lsdb.open_catalog(scratch / "hats")
    scored = catalogue.map_partitions(secondlight.score_frame).compute().sort_values("source_id")
    expected = secondlight.scan(scratch / "mock/xp.parquet", catalogue=stars)
    agrees = np.allclose(
        scored["p_binary"].to_numpy(float, na_value=np.nan),
        expected["p_binary"],
        atol=1e-3,
        equal_nan=True,
    )
    row(
        "LSDB",
        lsdb.__version__,
        "partitions",
        catalogue.npartitions,
        "rows",
        len(scored),
        "equal to scan",
        agrees,
    )


if __name__ == "__main__":
    run_sections(__doc__, screen, speed, memory, lsdb)
