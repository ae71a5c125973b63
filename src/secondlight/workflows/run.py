"""`whitedwarf run`: the white dwarf search from end to end."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table, hstack

from secondlight.core.destination import PAGE, Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import collected
from secondlight.core.options import listed, paths_in
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia import cuts
from secondlight.gaia.ids import IdMap, id_table, needs_mapping, read_ids, with_header
from secondlight.gaia.xp import DR4, RELEASES, Release, ReleaseName
from secondlight.reports import citations
from secondlight.reports.html import Section, write_report
from secondlight.sed.masses import Core
from secondlight.sed.readers import rows_named
from secondlight.sed.samples import Parameters, quartiles, read_parameters
from secondlight.whitedwarf import catalogue as catalogues
from secondlight.whitedwarf.context import Studies
from secondlight.whitedwarf.neurons import read_stars
from secondlight.workflows import scan
from secondlight.workflows.context import CONTEXT_FILES, write_context
from secondlight.workflows.fetch import fetch
from secondlight.workflows.labelled import Tables
from secondlight.workflows.photometry import photometry as gather_photometry
from secondlight.workflows.results import FigureFormat, Pictures
from secondlight.workflows.search import TABLES, Search
from secondlight.workflows.selection import select

RUN_FOLDER = Folder(
    [*TABLES, "quartiles.csv", "distributions.{figure}", "cooling_tracks.{figure}", *CONTEXT_FILES],
    numbered="seds/[0-9][0-9][0-9][0-9]*_*.*",
)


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
    """From a catalogue or a list of ids to a golden sample.

    Args:
        catalogue: Table with Gaia's columns, or a list of ids.
        output: Folder for each stage's table, and the figures.
        xp: XP files, folders, tables or frames.
        labels: Known sources, to try the combined score.
        photometry: Bands by source id, in place of gathering them.
        surveys: Local tables by survey name, such as `{"2mass": "twomass.csv"}`.
        online: Download what is not given, as `fetch` does.
        release: Gaia's data release.
        dr3_ids: The ids are DR3's, though the release is DR4.
        colour_cut: Apply the paper's colour cut, which loses about 90% of all pairs.
        core: Cooling tracks to use below 0.5 M☉.
        compare: Tables of other samples' parameters, to set beside the golden sample's.
        embedding: Another study's `source_id`, `x` and `y`, to draw the candidates on.
        boundaries: Lines for the colour-magnitude diagram: `name`, `bp_rp`, `absolute_g`.
        report: HTML page to write, for vetting.
        figure_format: Format of the figures.
        credentials: File with an ESA user name and password, on two lines.
        user: An ESA user name. The password is asked for.
        gaia_url: A mirror of the Gaia archive, for all Gaia data.
        xp_url: A TAP service with DR3 spectra, in place of AIP's.
        vizier_url: A mirror of VizieR.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        The fits. `meta["stages"]` has a line for each stage.

    Example:
        >>> stars = Table.read("mock/catalogue.csv")[:30]
        >>> fits = run(stars, "search", xp="mock/xp.parquet", photometry="mock/photometry.csv")
        >>> len(fits.meta["stages"])
        3
    """
    if xp is None and not online:
        raise UsageError("give the spectra with --xp, or allow downloads with --online")
    folder, own = Path(output), RELEASES[release]
    others, studies = _other_samples(compare), Studies.read(embedding, boundaries)
    choose = partial(select, colour_cut=colour_cut, skip_missing=True, release=release)
    access: dict[str, Any] = {"credentials": credentials, "user": user, "overwrite": overwrite}
    access |= {"gaia_url": gaia_url, "xp_url": xp_url, "vizier_url": vizier_url}

    stars, dr3_ids = _read_catalogue(catalogue, own, dr3_ids)
    if xp is None:
        with collected():  # what this skips for lack of columns is applied to what is fetched
            wanted = choose(stars)
        known = fetch(wanted, folder / "archive", release=release, dr3_ids=dr3_ids, **access)
        xp, fetched = folder / "archive/xp", folder / "archive/photometry.csv"
    else:
        known, fetched = _as_given(stars, own, dr3_ids), None

    if not len(selected := choose(known)):
        raise InputError("no source passes the cuts")
    labels = [_in_dr4(table, known) if own == DR4 else table for table in listed(labels)]
    xp = scan.inputs_of(scan.xp_sources(xp, only=read_ids(selected)))
    search = Search(selected, known, xp, folder, labels, core, seed)

    points = _photometry_at_hand(search.stars, photometry, surveys, fetched)
    tested = search.test(points)
    if photometry is None:
        tested, points = _with_gathered(search, tested, points, surveys, online, vizier_url)
    if fetched:
        tested = replace(tested, citations=[*tested.citations, *citations.DOWNLOADS])
    sections = search.finish(tested, points)

    write_context(folder, tested.table, read_stars(selected), studies, figure_format)
    for fits in sections[1:]:
        _describe_fits(fits, others, folder, core, figure_format)
    if report is not None:
        write_report(sections, report)
    result = sections[-1].table
    result.meta["stages"] = [
        f"Selected {len(selected):,} of {len(stars):,}.",
        *(f"{s.title}: {s.summary}" for s in sections),
    ]
    return result


def _read_catalogue(catalogue: TableLike, release: Release, dr3_ids: bool) -> tuple[Table, bool]:
    """The catalogue or list of ids, and whether those must be turned from DR3's into DR4's."""
    stars = read_table(catalogue, catalogues.ALIASES | cuts.ALIASES, rewrite=with_header).table
    must_map = needs_mapping(id_table(stars), release, dr3_ids)
    return (Table({"source_id": read_ids(stars)}) if len(stars.colnames) == 1 else stars), must_map


def _as_given(stars: Table, release: Release, must_map: bool) -> Table:
    """For spectra that are already at hand. The epoch tells later steps which release it is of."""
    if must_map:
        raise UsageError("DR3 ids become DR4's through the archive: drop --xp, or run fetch first")
    if release == DR4 and "ref_epoch" not in stars.colnames:
        return hstack([stars, Table({"ref_epoch": np.full(len(stars), release.epoch)})])
    return stars


def _with_gathered(
    search: Search,
    tested: Section,
    at_hand: Table | None,
    surveys: Mapping[str, TableLike] | None,
    online: bool,
    vizier_url: str | None,
) -> tuple[Section, Table | None]:
    """The candidates' photometry. VizieR is asked only about them, and the test is then redone."""
    if not len(candidates := search.candidates(tested)):
        return tested, at_hand
    points = gather_photometry(
        candidates, surveys=surveys, vizier=online, xp=search.xp, vizier_url=vizier_url
    )
    if online:
        rest = [] if at_hand is None else [at_hand[~np.isin(at_hand["name"], points["name"])]]
        tested = search.test([*filter(len, rest), points])
    return tested, points


def _photometry_at_hand(
    stars: Table,
    given: TableLike | None,
    surveys: Mapping[str, TableLike] | None,
    fetched: Path | None,
) -> Table | None:
    ids = np.asarray(stars["source_id"])
    if given is not None:
        if not len(points := rows_named(given, ids)):
            raise InputError("the photometry has none of the selected sources")
        return points
    if surveys:
        return gather_photometry(stars, surveys=surveys)
    return rows_named(fetched, ids) if fetched and fetched.exists() else None


def _in_dr4(labels: TableLike, catalogue: Table) -> TableLike:
    """Published labels are DR3's, unless they say otherwise."""
    table = id_table(labels)
    return IdMap.read(catalogue).mapped(table) if needs_mapping(table, DR4, True) else labels


def _other_samples(compare: Tables) -> dict[str, Parameters]:
    """A sample goes by its file's name, unless another has that name too."""
    names, samples = [Path(one).name for one in paths_in(compare)], {}
    for n, table in enumerate(listed(compare), 1):
        name = f"sample {n}" if isinstance(table, Table) else Path(table).name
        samples[str(table) if names.count(name) > 1 else name] = read_parameters(table)
    return samples


def _describe_fits(
    fits: Section, others: dict[str, Parameters], folder: Path, core: Core, kind: FigureFormat
) -> None:
    """Each object's SED, and the golden sample's quartiles, distributions and cooling tracks."""
    from secondlight.reports.figures import write_figure
    from secondlight.reports.samples import draw_cooling_tracks, draw_distributions

    Pictures(None, folder / "seds", kind).write(fits)
    if len(golden := fits.table[fits.table["is_golden"]]):
        samples = {"golden": read_parameters(golden)} | others
        Job.current().write_table(quartiles(samples), folder / "quartiles.csv")
        write_figure(draw_distributions(samples), folder / f"distributions.{kind}")
        write_figure(draw_cooling_tracks(golden, core), folder / f"cooling_tracks.{kind}")
