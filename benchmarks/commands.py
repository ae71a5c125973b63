"""Every public function and its command, on a small input and on a large one.

A function is timed on its second call, with its libraries loaded; a command from start to end.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from common import row, run_sections
from speed import archive_csv, command, survey, timed
from splat_library import spectra_folder

import secondlight as sl
from secondlight.core.files import BUNDLED
from secondlight.gaia.files import Piece, read_piece
from secondlight.gaia.xp import Xp

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from archive_servers import Server, Sky

os.environ["no_proxy"] = "127.0.0.1"
ONE_SPECTRUM = BUNDLED / "demo/L5_standard.fits.gz"
LONG = 5  # seconds; a call that takes longer is not repeated


def seconds(function, *inputs, **options):
    first = timed(function, *inputs, **options)
    return first if first > LONG else timed(function, *inputs, **options)


def both(function, words, *inputs, **options):
    """The command takes the function's inputs as its arguments, and its keywords as options."""
    flags = [x for name, value in options.items() for x in (f"--{name.replace('_', '-')}", value)]
    own = seconds(function, *inputs, **options)
    row(words, own, *command(*words.split(), *inputs, *flags))


def alone(title, function, *inputs, **options):
    row(title, seconds(function, *inputs, **options), "", "")


def ultracool(data, scratch):
    row("", "function, s", "command, s", "MB")
    results, out = scratch / "results.csv", {"output": scratch / "a.csv"}
    alone("read_spectrum", sl.read_spectrum, ONE_SPECTRUM)
    for size in (500, 10**6):
        wavelength = np.linspace(0.9, 2.4, size)
        alone(f"from_arrays, {size:,} pixels", sl.Spectrum.from_arrays, wavelength, wavelength)
    both(sl.inspect_ultracool, "ultracool inspect", ONE_SPECTRUM)
    solution = sl.inspect_ultracool(ONE_SPECTRUM)
    for draw in (solution.plot, solution.plot_posterior):
        alone(draw.__name__, lambda draw=draw: draw().savefig(scratch / "a.pdf"))
    for spectra in (ONE_SPECTRUM, spectra_folder()):
        row(spectra.name)
        both(sl.classify, "ultracool classify", spectra, output=results)
        both(sl.classify, "ultracool classify", spectra, **out, report=scratch / "a.html")
        for kind in ("tex", "mrt"):
            both(sl.write_table, "table", results, output=scratch / f"a.{kind}")
        alone("binary_fraction", sl.binary_fraction, results, limited_by="volume")
    row(
        "fraction",
        "",
        *command("ultracool", "population", "--sample", results, "--limited-by", "volume"),
    )
    both(sl.train, "ultracool train", output=scratch / "model.npz")
    for blends in (400, 8000):
        both(sl.evaluate, "ultracool evaluate", output=scratch / "evaluation", blends=blends)
    both(sl.population, "ultracool population", output=scratch / "population")
    alone("population, 1,000,000", sl.population, assumptions=sl.Population(10**6))
    both(sl.demo, "demo", output=scratch / "demo")


def white_dwarfs(data, scratch):
    out, report = {"output": scratch / "b.csv"}, scratch / "b.html"
    for count in (1000, 90_667):
        row(f"{count:,} sources", "function, s", "command, s", "MB")
        xp, labels, stars, points = (
            survey(scratch, count) / name
            for name in ("xp.parquet", "labels.csv", "catalogue.csv", "photometry.csv")
        )
        both(sl.simulate, "whitedwarf simulate", output=scratch / "again", sources=count)
        both(sl.select, "whitedwarf select", stars, output=scratch / "selected.csv")
        both(sl.read_labels, "whitedwarf labels", labels, output=scratch / "labels.csv")
        both(sl.crossmatch, "whitedwarf crossmatch", stars, labels, output=scratch / "matched.csv")
        both(sl.photometry, "whitedwarf photometry", stars, **out)
        both(sl.convert, "whitedwarf convert", xp, output=scratch / "b.parquet")
        both(
            sl.inspect_white_dwarf, "whitedwarf inspect", xp, photometry=points, name=9 * 10**18 + 1
        )
        both(sl.scan, "whitedwarf scan", xp, **out, catalogue=stars)
        alone("score_frame", sl.score_frame, pd.read_parquet(xp))
        both(sl.fit, "whitedwarf fit", points, **out)
        both(sl.train_map, "whitedwarf map", xp, labels=labels, output=scratch / "map")
        both(sl.tune, "whitedwarf tune", xp, labels=labels)
        both(sl.combine, "whitedwarf combine", xp, labels=labels, **out)
        options = {"xp": xp, "photometry": points, "output": scratch / "run", "report": report}
        both(sl.run, "whitedwarf run", stars, **options)


def others(data, scratch):
    row("", "function, s", "command, s", "MB")
    alone("selection_query, 48 parts", sl.selection_query, parts=48)
    for trials in (10, 100):
        both(sl.completeness, "whitedwarf completeness", output=scratch / "c.csv", trials=trials)
    for grid in ("montreal-db", "koester-da"):
        models = data / f"sed/{grid}.tar.xz"
        both(sl.import_grid, "whitedwarf import-grid", models, output=scratch / "c.npz")
    path = archive_csv(data, scratch, 20_000)
    both(sl.convert, "whitedwarf convert", path, output=scratch / "c.parquet")


def downloads(data, scratch):
    """From stand-ins on loopback, whose own time is counted too."""
    folder = survey(scratch, 90_667)
    stars = Table.read(folder / "catalogue.csv")[:10_000]
    sky = Sky(stars, Xp.join(list(read_piece(Piece(folder / "xp.parquet"))))[:10_000])
    with Server("esa", sky) as esa, Server("aip", sky) as aip, Server("vizier", sky) as vizier:
        urls = {"gaia_url": esa.url, "xp_url": f"{aip.url}/tap", "vizier_url": vizier.url}
        alone("check_archives", sl.check_archives, **urls)
        for count in (10, 10_000):
            ids = stars["source_id"][:count].tolist()
            row(f"fetch, {count:,} ids", timed(sl.fetch, ids, scratch / f"got{count}", **urls))


if __name__ == "__main__":
    run_sections(__doc__, ultracool, white_dwarfs, others, downloads)
