"""The time and memory of the commands that have no peer."""

from common import row, run_sections
from speed import command, survey
from splat_library import spectra_folder

import secondlight
from secondlight.core.files import BUNDLED


def fixed_size(data, scratch):
    out = ["-o", scratch / "a.csv"]
    secondlight.classify(BUNDLED / "demo", scratch / "sample.csv")
    calls = {
        "demo": ["demo", "-o", scratch / "demo"],
        "train": ["ultracool", "train", "-o", scratch / "model.npz"],
        "evaluate": ["ultracool", "evaluate", "-o", scratch / "evaluation"],
        "population": ["ultracool", "population", "-o", scratch / "population"],
        "population --sample": [
            "ultracool",
            "population",
            "--sample",
            scratch / "sample.csv",
            "--limited-by",
            "volume",
        ],
        "classify --report, 3,092 files": [
            "ultracool",
            "classify",
            spectra_folder(),
            *out,
            "--report",
            scratch / "a.html",
        ],
        "ultracool inspect": ["ultracool", "inspect", BUNDLED / "demo/L5_standard.fits.gz"],
        "table, 3,092 rows": ["table", scratch / "a.csv", "-o", scratch / "a.mrt"],
        "completeness": ["whitedwarf", "completeness", *out],
        "import-grid, Koester": [
            "whitedwarf",
            "import-grid",
            data / "sed/koester-da.tar.xz",
            "-o",
            scratch / "a.npz",
        ],
    }
    for title, words in calls.items():
        row(title, *command(*words))


def by_size(data, scratch):
    out = ["-o", scratch / "a.csv", "--overwrite"]
    row("command", "1,000 sources: s, MB", "90,667 sources: s, MB")
    timings = []
    for count in (1000, 90_667):
        xp, labels, stars, points = (
            survey(scratch, count) / n
            for n in ("xp.parquet", "labels.csv", "catalogue.csv", "photometry.csv")
        )
        calls = {
            "simulate": ["--sources", count, "-o", scratch / "again"],
            "select": [stars, *out],
            "labels": [labels, *out],
            "crossmatch": [stars, labels, *out],
            "photometry": [stars, *out],
            "inspect": [xp, "--photometry", points, "--name", 9 * 10**18 + 1],
            "combine": [xp, "--labels", labels, *out],
            "run": [
                stars,
                "--xp",
                xp,
                "--photometry",
                points,
                "-o",
                scratch / "run",
                "--report",
                scratch / "a.html",
            ],
        }
        timings.append(
            [
                "{:.1f}, {}".format(*command("whitedwarf", name, *words))
                for name, words in calls.items()
            ]
        )
    for cells in zip(calls, *timings, strict=True):
        row(*cells)


if __name__ == "__main__":
    run_sections(__doc__, fixed_size, by_size)
