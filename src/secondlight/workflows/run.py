"""`whitedwarf run` and `demo`: the searches from end to end."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table, hstack, join

from secondlight.core.destination import PAGE, Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import BUNDLED, PathLike
from secondlight.core.job import Job, command
from secondlight.core.options import listed, paths_in
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia import cuts
from secondlight.gaia.ids import IdMap, id_table, needs_mapping, read_ids
from secondlight.gaia.xp import DR4, RELEASES, ReleaseName
from secondlight.reports.html import Section, write_report
from secondlight.sed.masses import Core
from secondlight.sed.readers import rows_named
from secondlight.sed.samples import Parameters, quartiles, read_parameters
from secondlight.sed.source import Source
from secondlight.surveys.curves import known_bands
from secondlight.twobody.analysis import Analysis
from secondlight.whitedwarf import catalogue as catalogues
from secondlight.whitedwarf.context import Studies
from secondlight.whitedwarf.neurons import read_stars
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows import classify, scan
from secondlight.workflows.classifier import Classifier
from secondlight.workflows.context import CONTEXT_FILES, write_context
from secondlight.workflows.fetch import fetch
from secondlight.workflows.fit import Photometries, fit_section, read_sources
from secondlight.workflows.mapping import Tables, combine, train_map
from secondlight.workflows.photometry import photometry as gather_photometry
from secondlight.workflows.results import FigureFormat, Pictures
from secondlight.workflows.selection import select
from secondlight.workflows.simulate import simulate
from secondlight.workflows.spectrum_files import list_given

TABLES = [
    f"{name}.csv" for name in ("candidates", "selected", "sources", "photometry", "fits", "golden")
]
RUN_FOLDER = Folder(
    [*TABLES, "quartiles.csv", "distributions.{figure}", "cooling_tracks.{figure}", *CONTEXT_FILES],
    numbered="seds/[0-9][0-9][0-9][0-9]*_*.*",
)
DEMO_FOLDER = Folder(["report.html", *(f"whitedwarf/{name}" for name in TABLES)])
DEMO_SOURCES = 2000


@command("whitedwarf run", output=RUN_FOLDER, report=PAGE)
def run(
    catalogue: TableLike,
    output: PathLike,
    *,
    xp: scan.XpInput | None = None,
    labels: Tables = (),
    photometry: TableLike | None = None,
    surveys: Mapping[str, TableLike] | None = None,
    online: bool = False,
    release: ReleaseName = "dr3",
    dr3_ids: bool = False,
    colour_cut: bool = True,
    core: Core = "carbon-oxygen",
    compare: Tables = (),
    embedding: TableLike | None = None,
    boundaries: TableLike | None = None,
    report: PathLike | None = None,
    figure_format: FigureFormat = "png",
    credentials: PathLike | None = None,
    user: str | None = None,
    gaia_url: str | None = None,
    xp_url: str | None = None,
    vizier_url: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """From a catalogue or a list of ids to a golden sample, with each stage's table in `output`.

    Spectra come from `xp`, and photometry from `photometry` or from `surveys`. With `online`, what
    is not given is fetched, as by `fetch`. Spectra and photometry are fitted together. `embedding`
    and `boundaries` are as for `train_map`. The golden sample's parameters are set beside those in
    each table of `compare`. Returns the fits; `meta["stages"]` has a line for each stage.
    """
    if xp is None and not online:
        raise UsageError("give the spectra with --xp, or allow downloads with --online")
    folder = Path(output)
    others = {
        f"sample {n}" if isinstance(table, Table) else _title(table, compare): read_parameters(
            table
        )
        for n, table in enumerate(listed(compare), 1)
    }
    studies = Studies.read(embedding, boundaries)
    stars = read_table(catalogue, catalogues.ALIASES | cuts.ALIASES).table
    given, own = id_table(stars), RELEASES[release]
    dr3_ids = needs_mapping(given, own, dr3_ids)
    if len(stars.colnames) == 1:
        stars = Table({"source_id": read_ids(given)})
    choose = partial(select, colour_cut=colour_cut, skip_missing=True, release=release)
    known, fetched = stars, None
    if xp is None:
        access: dict[str, Any] = {"credentials": credentials, "user": user, "xp_url": xp_url}
        access |= {"gaia_url": gaia_url, "vizier_url": vizier_url, "overwrite": overwrite}
        xp, points = (folder / "archive" / name for name in ("xp", "photometry.csv"))
        known = fetch(choose(stars), xp.parent, release=release, dr3_ids=dr3_ids, **access)
        fetched = read_table(points, {}).table if points.exists() else None
    elif dr3_ids:
        raise UsageError("DR3 ids become DR4's through the archive: drop --xp, or run fetch first")
    elif own == DR4 and "ref_epoch" not in stars.colnames:
        known = hstack([stars, Table({"ref_epoch": np.full(len(stars), own.epoch)})])
    labels = [_in_dr4(table, known) if own == DR4 else table for table in listed(labels)]
    if not len(selected := choose(known)):
        raise InputError("no source passes the cuts")
    xp = scan.inputs_of(scan.xp_sources(xp, only=read_ids(selected)))
    sections = search_sections(
        *(selected, known, folder, xp, labels, photometry, surveys, online, core, vizier_url, seed),
        fetched,
    )
    write_context(folder, sections[0].table, read_stars(selected), studies, figure_format)
    _describe_fits(sections[1:], others, folder, core, figure_format)
    if report is not None:
        write_report(sections, report)
    result = sections[-1].table
    result.meta["stages"] = [
        f"Selected {len(selected):,} of {len(stars):,}.",
        *(f"{s.title}: {s.summary}" for s in sections),
    ]
    return result


def _in_dr4(labels: TableLike, catalogue: Table) -> TableLike:
    """Published labels are DR3's, unless they say otherwise."""
    table = id_table(labels)
    return IdMap.read(catalogue).mapped(table) if needs_mapping(table, DR4, True) else labels


def _title(path: PathLike, compare: Tables) -> str:
    """A sample goes by its file's name, unless another has that name too."""
    names = [Path(one).name for one in paths_in(compare)]
    return Path(path).name if names.count(Path(path).name) == 1 else str(path)


def _describe_fits(
    fitted: list[Section],
    others: dict[str, Parameters],
    folder: Path,
    core: Core,
    kind: FigureFormat,
) -> None:
    """Each object's SED, and the golden sample's quartiles, distributions and cooling tracks."""
    from secondlight.reports.figures import write_figure
    from secondlight.reports.samples import draw_cooling_tracks, draw_distributions

    distributions, tracks = (folder / f"{n}.{kind}" for n in ("distributions", "cooling_tracks"))
    for section in fitted:
        Pictures(None, folder / "seds", kind).write(section)
        if len(golden := section.table[section.table["is_golden"]]):
            samples = {"golden": read_parameters(golden)} | others
            Job.current().write_table(quartiles(samples), folder / "quartiles.csv")
            write_figure(draw_distributions(samples), distributions)
            write_figure(draw_cooling_tracks(golden, core), tracks)


def _one_row_each(selected: Table) -> Table:
    """Of a source's rows, that with the fewest blanks."""
    stars = read_table(selected, catalogues.ALIASES, "source_id")
    blanks = sum(np.ma.getmaskarray(c) | (c != c) for c in selected.itercols() if c.ndim == 1)
    fullest = np.argsort(blanks, kind="stable")
    ids, first = np.unique(stars.identifiers("source_id")[fullest], return_index=True)
    details = selected[fullest[first]]
    details.remove_columns({stars.name("source_id"), "is_candidate"} & set(details.colnames))
    details["source_id"] = ids
    return details


def search_sections(
    selected: Table,
    catalogue: Table,
    folder: Path,
    xp: scan.XpInput,
    labels: Tables,
    photometry: TableLike | None,
    surveys: Mapping[str, TableLike] | None = None,
    online: bool = False,
    core: Core = "carbon-oxygen",
    vizier_url: str | None = None,
    seed: int = 0,
    fetched: Table | None = None,
) -> list[Section]:
    """Distances come from the whole `catalogue`, where no cut has hidden a conflict."""
    stars = read_table(selected, catalogues.ALIASES, "source_id")
    known = catalogue if any(name in stars for name in ("parallax", "distance", "av")) else None
    details = _one_row_each(selected)

    def search(points: Photometries | None) -> tuple[Table, Table]:
        """Every source's row; and the candidates', with what the catalogue says of them."""
        given: dict[str, Any] = {"catalogue": known, "photometry": points, "ids": selected}
        if isinstance(labels, Table) or labels:
            sources = combine(xp, labels, seed=seed, **given)
        else:
            sources = scan.scan(xp, core=core, **given)
        found, extra = (
            sources[sources["is_candidate"]],
            set(details.colnames) - set(sources.colnames),
        )
        more = details[[name for name in details.colnames if name in {*extra, "source_id"}]]
        return sources, join(found, more, "source_id", metadata_conflicts="silent") if len(
            found
        ) else found

    # What is at hand is used for every source, but VizieR is asked only about the candidates.
    points = None
    joint: Any = None
    if photometry is not None:
        points = joint = rows_named(photometry, np.asarray(details["source_id"]))
        if not len(points):
            raise InputError("the photometry has none of the selected sources")
    elif surveys:
        joint = gather_photometry(details, surveys=surveys)
    elif fetched is not None:
        joint = rows_named(fetched, np.asarray(details["source_id"]))
    sources, candidates = search(joint)
    if len(candidates) and photometry is None:
        points = gather_photometry(
            candidates, surveys=surveys, vizier=online, xp=xp, vizier_url=vizier_url
        )
        if online:
            others = [] if joint is None else [joint[~np.isin(joint["name"], points["name"])]]
            joint = [*filter(len, others), points]
            sources, candidates = search(joint)
    for name, table in (("selected", selected), ("sources", sources), ("candidates", candidates)):
        Job.current().write_table(table, folder / f"{name}.csv")
    scanner = Scanner(
        catalogue=None if known is None else catalogues.Catalogue.read(known),
        bands=None if joint is None else scan.read_bands(joint),
    )
    sections = [scan.section(sources, scan.xp_sources(xp), scanner)]
    if points is None or not len(candidates):
        return sections

    ids = np.asarray(candidates["source_id"])
    points = rows_named(points, ids)
    Job.current().write_table(points, folder / "photometry.csv")
    fitted = read_sources(points, known_bands()) if len(points) else []
    absent = sorted(set(map(str, ids)) - {source.name for source in fitted})
    fitted += [Source(name, fault="no photometry") for name in absent]
    fits = fit_section(fitted, known_bands(), Analysis(core=core, seed=seed))
    Job.current().write_table(fits.table, folder / "fits.csv")
    Job.current().write_table(fits.table[fits.table["is_golden"]], folder / "golden.csv")
    return [*sections, fits]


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
    """Both searches and a fit, on bundled and simulated data, with `output`/report.html.

    Returns a line for each stage.
    """
    folder, mock = Path(output), Path(output, "simulated")
    files = _copy_spectra(folder / "spectra", overwrite=overwrite)
    spectra = classify.classify(files, folder / "ultracool.csv", overwrite=overwrite)
    simulate(mock, sources=DEMO_SOURCES, pair_rate=0.04, labelled=0.5, overwrite=overwrite)
    mapped = train_map(
        mock / "xp.parquet", mock / "labels.csv", folder / "map", overwrite=overwrite
    )
    selected = select(mock / "catalogue.csv")
    found = search_sections(
        selected, selected, folder / "whitedwarf", mock / "xp.parquet", (), mock / "photometry.csv"
    )
    on_map = scan.section(
        mapped, scan.xp_sources(mock / "xp.parquet"), Scanner(), "White dwarf map"
    )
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
