"""`demo`."""

import shutil
from dataclasses import replace
from pathlib import Path

from astropy.table import Table

from secondlight.core.destination import Folder
from secondlight.core.files import BUNDLED, PathLike
from secondlight.core.job import Job, command
from secondlight.reports.html import write_report
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows import classify, scan
from secondlight.workflows.classifier import Classifier
from secondlight.workflows.mapping import train_map
from secondlight.workflows.scan_section import section
from secondlight.workflows.search import TABLES, Search
from secondlight.workflows.selection import select
from secondlight.workflows.simulate import simulate
from secondlight.workflows.spectrum_files import list_given

DEMO_FOLDER = Folder(["report.html", *(f"whitedwarf/{name}" for name in TABLES)])
DEMO_SOURCES = 2000


@command("demo", output=Folder())
def _copy_spectra(output: Path, overwrite: bool) -> list[Path]:
    bundled = sorted((BUNDLED / "demo").iterdir())
    for path in bundled:
        shutil.copyfile(path, Job.current().staged(output / path.name))
    return [output / path.name for path in bundled]


@command("demo", output=DEMO_FOLDER)
def demo(
    output: PathLike = "secondlight-demo",
    *,
    overwrite: bool = False,
) -> Table:
    """Both searches and a fit, on bundled and simulated data.

    The other functions' examples use its folder `spectra`, and the `mock` of `simulate`'s example.

    Args:
        output: Folder for the results and report.html.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A line for each stage.

    Example:
        >>> print(demo(".")["stage"][0])
        Ultracool binaries (real spectra)
    """
    folder, mock = Path(output), Path(output, "simulated")
    files = _copy_spectra(folder / "spectra", overwrite=overwrite)
    spectra = classify.classify(files, folder / "ultracool.csv", overwrite=overwrite)
    simulate(mock, sources=DEMO_SOURCES, pair_rate=0.04, labelled=0.5, overwrite=overwrite)
    mapped = train_map(
        mock / "xp.parquet", mock / "labels.csv", folder / "map", overwrite=overwrite
    )
    selected = select(mock / "catalogue.csv")
    search = Search(selected, selected, mock / "xp.parquet", folder / "whitedwarf")
    points = mock / "photometry.csv"
    found = search.finish(search.test(points), points)
    on_map = section(mapped, scan.xp_sources(mock / "xp.parquet"), Scanner(), "White dwarf map")
    sections = [
        replace(
            classify.section(spectra, list_given(files), Classifier.of()),
            title="Ultracool binaries (real spectra)",
        )
    ]
    sections += [
        replace(s, title=f"{s.title} (simulated)")
        for s in (replace(on_map, picture=folder / "map" / "map.png", plots=None), *found)
    ]
    write_report(sections, folder / "report.html")
    return Table(rows=[(s.title, s.summary) for s in sections], names=["stage", "result"])
