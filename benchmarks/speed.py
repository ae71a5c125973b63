"""Speed beside the peers."""

import subprocess
import sys
import time
import venv
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Table
from common import row, run_sections, write_archive_csv
from minisom import MiniSom
from scipy.optimize import nnls
from splat_library import spectra_folder

import secondlight
from secondlight.core.files import cache_folder
from secondlight.gaia.files import Piece, read_piece
from secondlight.sed import vosa
from secondlight.sed.grids import bundled_grid
from secondlight.som.map import unit_length
from secondlight.som.tuning import PAPER_GRID
from secondlight.surveys.curves import known_bands
from secondlight.twobody.photometry import band_response
from secondlight.ultracool.blends import blend, draw_pairs
from secondlight.ultracool.library import bundled_singles

ROOT = Path(__file__).parent.parent
RELEASED = "812b92a"
FIT_LOOP = """
import sys, timeit, secondlight
print(min(timeit.repeat(lambda: secondlight.fit(sys.argv[1]), number=1, repeat=3)))
"""
SPLAT_LOOP = """
import sys, time, splat
def score(path):
    spectrum = splat.Spectrum(file=path)
    splat.classifyByStandard(spectrum)
    splat.classifySB(spectrum)
score(sys.argv[1])
start = time.perf_counter()
for path in sys.argv[2:]:
    score(path)
print((time.perf_counter() - start) / len(sys.argv[2:]))
"""


def timed(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def measured(*words, folder=None):
    """Seconds, and the peak of the memory in MB that a process and its workers hold together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, *map(str, words)],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while True:
            try:
                process.wait(0.05)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, sum(map(_resident, [process, *process.children(recursive=True)])))
    assert process.returncode == 0, words
    return time.perf_counter() - start, round(peak / 2**20)


def _resident(process):
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def command(*words):
    return measured("-m", "secondlight", *words)


@cache
def released_source(scratch):
    """This needs to be run from a clone."""
    archive = subprocess.check_output(["git", "archive", RELEASED, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    return scratch / "src"


def released(scratch, *words):
    return measured("-m", "secondlight", *words, folder=released_source(scratch))


@cache
def survey(scratch, sources):
    folder = scratch / f"mock{sources}"
    secondlight.simulate(
        folder,
        sources=sources,
        labelled=0.153 if sources > 10_000 else 0.6,
        pair_rate=0.029 if sources > 10_000 else 0.1,
    )
    secondlight.train_map(folder / "xp.parquet", folder / "labels.csv", folder)
    return folder


def archive_csv(data, scratch, count):
    """Simulated white dwarfs in the archive's CSV, with real correlations and other columns."""
    path, spectra = scratch / f"archive{count}.csv", survey(scratch, 90_667) / "xp.parquet"
    with path.open("w") as stream:
        write_archive_csv(stream, pq.read_table(spectra).slice(0, count), data)
    return path


def make_blends():
    singles, rng = bundled_singles(), np.random.default_rng(0)
    return blend(singles, *draw_pairs(singles, 100_000, rng), rng.uniform(10, 200, 100_000), rng)


def ultracool(data, scratch):
    files, python = sorted(spectra_folder().iterdir()), cache_folder() / "splat-venv/bin/python"
    if not python.exists():  # SPLAT pins an old NumPy
        venv.create(python.parent.parent, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "splat==1.14"], check=True)
    printed = subprocess.run(
        [python, "-c", SPLAT_LOOP, *files[100::150]], capture_output=True, text=True, check=True
    )
    splat = float(printed.stdout.split()[-1])
    row("SPLAT, seconds a spectrum", splat)
    row("--help", min(command("--help")[0] for _ in range(3)))
    row(
        "classify, one spectrum",
        *min(
            command("ultracool", "classify", files[152], "-o", scratch / "a.csv") for _ in range(3)
        ),
    )
    seconds, memory = command("ultracool", "classify", spectra_folder(), "-o", scratch / "a.csv")
    row("classify, 3,092 files", seconds, memory, f"{splat * len(files) / seconds:.0f} × SPLAT")
    spectra = [secondlight.read_spectrum(path) for path in files]
    row(
        "classify in memory, first call, 3,092 spectra/s",
        len(spectra) / timed(secondlight.classify, spectra),
    )
    row(
        "classify in memory, 30,920 spectra/s",
        10 * len(spectra) / timed(secondlight.classify, 10 * spectra),
    )
    for method in ("forest", "templates", "indices"):
        first = timed(secondlight.classify, spectra[152], method=method)
        row(
            f"{method}: first use, then spectra/s",
            first,
            len(spectra) / timed(secondlight.classify, spectra, method=method),
        )
    alone = f"import sys; sys.path[:0] = {sys.path}; import speed; speed.make_blends()"
    row("100,000 blends", timed(make_blends), measured("-c", alone)[1])


def scanning(data, scratch):
    import gaiaxpy

    saved = survey(scratch, 90_667) / "map.npz"
    row("sources", "GaiaXPy calibrate", "scan", "map alone", "(sources/s: function; whole process)")
    for count in (200, 20_000):
        path = archive_csv(data, scratch, count)
        calls = [
            lambda path=path: gaiaxpy.calibrate(str(path), save_file=False, disable_info=True),
            lambda path=path: secondlight.scan(path),
            lambda path=path: secondlight.scan(path, map=saved, map_only=True),
        ]
        wholes = [
            measured("-c", f"import gaiaxpy; gaiaxpy.calibrate({str(path)!r}, save_file=False)"),
            command("whitedwarf", "scan", path, "-o", scratch / "a.csv"),
            command(
                "whitedwarf", "scan", path, "-o", scratch / "a.csv", "--map", saved, "--map-only"
            ),
        ]
        rates = [
            f"{count / min(timed(call), timed(call)):,.0f}; {count / whole[0]:,.0f} ({whole[1]} MB)"
            for call, whole in zip(calls, wholes, strict=True)
        ]
        row(count, *rates)
    subprocess.run(["gzip", "-1", "--keep", path], check=True)
    ids = Table({"source_id": 9 * 10**18 + 1 + np.arange(0, count, 200)})
    for title, options in (("every source", {}), ("one id in 200", {"ids": ids})):
        row(
            f"gzipped, one core, {title}, sources/s",
            count / timed(secondlight.scan, f"{path}.gz", jobs=1, **options),
        )


def scaling(data, scratch):
    base, saved = (
        pq.read_table(survey(scratch, 90_667) / "xp.parquet"),
        survey(scratch, 90_667) / "map.npz",
    )
    row("sources", "map alone: s, MB, sources/s", "scan: s, MB, sources/s")
    for count in (100_000, 1_000_000):
        with pq.ParquetWriter(
            scratch / "many.parquet", base.schema, use_dictionary=False, compression="none"
        ) as writer:
            for start in range(0, count, 4000):
                writer.write_table(
                    base.slice(start % 80_000, 4000).set_column(
                        0, "source_id", pa.array(start + np.arange(4000))
                    )
                )
        words = ["whitedwarf", "scan", scratch / "many.parquet", "-o", scratch / "a.parquet"]
        runs = command(*words, "--map", saved, "--map-only"), command(*words)
        row(
            count, *(f"{seconds:.1f}, {memory}, {count / seconds:,.0f}" for seconds, memory in runs)
        )
    row(
        "map alone as a function, sources/s",
        count / timed(secondlight.scan, *words[2::2], map=saved, map_only=True),
    )


def mapping(data, scratch):
    folder = survey(scratch, 90_667)
    inputs = [folder / "xp.parquet", "--labels", folder / "labels.csv"]
    batches = [xp[xp.snr() > 10] for xp in read_piece(Piece(folder / "xp.parquet"))]
    vectors = np.vstack([unit_length(xp.values) for xp in batches]).astype(float)
    known = vectors[
        np.isin(
            np.concatenate([xp.source_id for xp in batches]),
            Table.read(folder / "labels.csv")["source_id"],
        )
    ]

    def minisom(settings):
        """Winners are found for labelled sources alone, and all at once."""
        som = MiniSom(settings.size, settings.size, 110, settings.sigma, settings.rate)
        som.train_random(vectors, settings.iterations)
        return (
            som.quantization_error(vectors),
            som.topographic_error(vectors),
            som._distance_from_weights(known).argmin(axis=1),
        )

    sample = np.random.default_rng(0).choice(PAPER_GRID, 40, replace=False)
    peer = np.mean([timed(minisom, settings) for settings in sample]) * len(PAPER_GRID)
    seconds, memory = command("whitedwarf", "tune", *inputs)
    row(
        "tune, 2,200 settings",
        seconds,
        memory,
        f"MiniSom {peer:.0f} s from 40 settings: {peer / seconds:.1f} ×",
    )


def fitting(data, scratch):
    pairs, path = Table.read(data / "sed/photometry/sdss_pairs.csv"), scratch / "seven.csv"
    pairs[[n for n in pairs.colnames if n.startswith(("name", "GALEX", "SLOAN"))]].write(path)
    now, then = (
        len(pairs)
        / float(subprocess.check_output([sys.executable, "-c", FIT_LOOP, path], cwd=folder))
        for folder in (ROOT / "src", released_source(scratch))
    )
    row(
        f"fit, {len(pairs):,} real pairs in 7 bands, objects/s",
        now,
        f"{RELEASED}: {then:.0f}",
        now / then,
    )

    rng = np.random.default_rng(0)
    bands = {
        n: b for n, b in known_bands().items() if n.startswith(("OAJ", "PAN", "2MASS", "SLOAN"))
    }
    response = band_response(bands)
    models = vosa.paper_models(bundled_grid("da"), bundled_grid("btsettl"), response.matrix)
    hot, cool = (kind.light for kind in models)
    first, second = rng.integers(580, 630, 993), rng.integers(140, 158, 993)
    flux = (hot[:, first] * 0.013**2 + cool[:, second] * 0.15**2).T * (2.25461e-8 / 100) ** 2
    mags = rng.normal(-2.5 * np.log10(flux / [bands[n].zero_point for n in response.names]), 0.03)
    table = Table(
        {
            "name": np.repeat(np.arange(993), len(bands)),
            "band": np.tile(response.names, 993),
            "mag": mags.ravel(),
        }
    )
    table["mag_error"], table["distance"], table["av"] = 0.03, 100.0, 0.0
    for count in (1, 993):
        table[: len(bands) * count].write(scratch / "points.csv", overwrite=True)
        row(
            f"fit, {count} × {len(bands)} bands",
            *command("whitedwarf", "fit", scratch / "points.csv", "-o", scratch / "a.csv"),
        )
    error = 0.03 * flux[:1]
    ours = min(timed(vosa.best_fits, flux[:1], error, np.zeros(1), models) for _ in range(10))
    white, red, target = hot.T / error, cool.T / error, (flux / error)[0]
    peer = timed(lambda: [nnls(np.column_stack([w, r]), target) for w in white for r in red])
    row(
        f"search of {len(white) * len(red):,} pairs",
        ours,
        f"nnls loop {peer:.2f} s: {peer / ours:,.0f} ×",
    )


if __name__ == "__main__":
    run_sections(__doc__, ultracool, scanning, scaling, mapping, fitting)
