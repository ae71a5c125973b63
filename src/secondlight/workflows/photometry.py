"""`whitedwarf photometry`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from astropy.table import Table, join, vstack

from secondlight.core.columns import Aliases, Columns
from secondlight.core.destination import TABLE
from secondlight.core.errors import InputError, UsageError, naming
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
from secondlight.core.output import Legend, described
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia import cuts
from secondlight.gaia.calibration import corrected_coefficients, covariance_through, jpas_matrix
from secondlight.gaia.columns import ID_ALIASES
from secondlight.gaia.xp import Xp, look_up
from secondlight.spectra.bands import AB
from secondlight.spectra.distances import distances_in, extinctions_in
from secondlight.spectra.sky import GAIA_EPOCH, degrees, moved
from secondlight.surveys.crossmatch import (
    nearest_rows,
    own_positions,
    position_aliases,
    search_radius,
)
from secondlight.surveys.known import SURVEYS
from secondlight.surveys.names import survey_columns
from secondlight.surveys.points import FLAGGED, MAG_TO_FRACTION, Points
from secondlight.surveys.record import Catalogue, Survey
from secondlight.surveys.wide import wide_points
from secondlight.whitedwarf.reading import Reader
from secondlight.workflows.scan import XpInput, xp_sources

ALIASES: Aliases = ID_ALIASES | {"period": [], "is_candidate": []}
CATALOGUES = {name: survey.catalogue for name, survey in SURVEYS.items() if survey.catalogue}
GAIA_ZERO_POINT_ERROR = 0.003
CONES_AT_ONCE = 200

LEGEND: Legend = {
    "name": ("", "Gaia's source id"),
    "band": ("", "SVO's id"),
    "mag": ("mag", "In the band's own system, AB or Vega"),
    "mag_error": ("mag", ""),
    "is_limit": ("", "Whether the star is fainter than this"),
    "distance": ("pc", ""),
    "distance_error": ("pc", ""),
    "av": ("mag", ""),
    "period": ("d", ""),
    "is_corrected": ("", "The survey's corrections are in mag, so that fit does not repeat them"),
}


@command("whitedwarf photometry", output=TABLE)
def photometry(
    candidates: TableLike,
    output: PathLike | None = None,
    *,
    surveys: Mapping[str, TableLike] | None = None,
    vizier: bool = False,
    xp: XpInput | None = None,
    vizier_url: str | None = None,
    overwrite: bool = False,
) -> Table:
    """Gather each candidate's photometry.

    Args:
        candidates: Table with Gaia's columns, such as `fetch` writes.
        output: Table to write. Its extension picks the format.
        surveys: Local tables by survey name, such as `{"2mass": "twomass.csv"}`.
        vizier: Ask VizieR, over the network, for the other surveys.
        xp: XP spectra, for synthetic J-PAS bands.
        vizier_url: A mirror of VizieR.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A row for each point, as `fit` reads it.

    Example:
        >>> points = photometry("mock/catalogue.csv")
        >>> print(points["band"][0][:5])
        GAIA/
    """
    local = {name.lower(): table for name, table in (surveys or {}).items()}
    if unknown := local.keys() - CATALOGUES.keys():
        raise UsageError(f"unknown survey {min(unknown)}; choose from {', '.join(CATALOGUES)}")
    needed = ("ra", "dec") if local or vizier else ()
    stars = cuts.read_gaia(candidates, ALIASES, "source_id", *needed)
    if "is_candidate" in stars:
        stars.table = stars.table[stars.flags("is_candidate")]
    ids = stars.identifiers("source_id")
    positions = degrees(stars.text("ra"), stars.text("dec"))
    motions = np.column_stack([stars.numbers("pmra"), stars.numbers("pmdec")])
    years = GAIA_EPOCH - np.nan_to_num(stars.numbers("ref_epoch"), nan=GAIA_EPOCH)
    positions = moved(positions, motions, years)
    if needed and "pmra" not in stars:
        note("no proper motions given, so positions were not moved")

    parts = [*_gaia(stars), *([] if xp is None else _jpas(xp, ids))]
    for name, catalogue in CATALOGUES.items():
        source = local.get(name)
        if source is None and vizier and catalogue.vizier and len(ids):
            source = _from_vizier(vizier_url, name, catalogue, positions, motions)
        if source is not None and not (isinstance(source, Table) and not len(source)):
            parts.append(_matched(SURVEYS[name], catalogue, source, ids, positions, motions))
    points = Points.join(parts)
    for why, count in Counter(points.left_out[points.left_out != ""]).items():
        note(f"{count:,} points left out: {why}")
    points = points[points.left_out == ""]
    if not len(points):
        raise InputError("found no photometry: give Gaia magnitudes, --survey, --vizier or --xp")

    points = points[np.argsort(points.row, kind="stable")]
    known = (*distances_in(stars), extinctions_in(stars), stars.quantities("period", "d"))
    result = Table(
        [
            *(ids[points.row], points.band.astype(str), points.mag, points.error, points.is_limit),
            *(values[points.row] for values in known),
            np.ones(len(points), bool),
        ],
        names=list(LEGEND),
    )
    if without := len(ids) - len(np.unique(points.row)):
        note(f"{without} of the sources have no photometry at all")
    Job.current().write_table(described(result, LEGEND), output)
    return result


def _matched(
    survey: Survey,
    catalogue: Catalogue,
    source: TableLike,
    ids: np.ndarray,
    positions: np.ndarray,
    motions: np.ndarray,
) -> Points:
    """The survey's points for each star, from the nearest row that has a good one.

    A table with Gaia's `source_id` and no positions has been matched already.
    """
    aliases = {**position_aliases(catalogue), **survey.flag_columns}
    table = read_table(source, aliases)
    if not (is_matched := "source_id" in table and "own_ra" not in table):
        table = read_table(source, aliases, "own_ra", "own_dec")
    table.aliases = {**aliases, **own_positions(table.table.colnames)}
    with naming(table.origin):
        if not (bands := survey_columns(table.table, survey)):
            raise InputError(f"has no column of {survey.name} magnitudes")
        points = wide_points(table, bands).as_measured()
    if absent := [flag for flag in survey.flag_columns if flag not in table]:
        note(f"{survey.name} has no column {', '.join(absent)}, so those flags were not applied")
    if is_matched:
        nearest = look_up(ids, *np.unique(table.identifiers("source_id"), return_index=True), -1)
    else:
        if unplaced := np.isnan(degrees(table.text("own_ra"), table.text("own_dec"))[:, 0]).sum():
            note(f"{table.origin}: rows without a position that can be read: {unplaced:,}")
        usable = np.isin(np.arange(len(table.table)), points.row[points.left_out != FLAGGED])
        nearest = nearest_rows(catalogue, table, usable, positions, motions)
    pairs = Table({"row": points.row, "point": np.arange(len(points))})
    if not len(points) or not (nearest >= 0).any():
        return points[:0]
    pairs = join(pairs, Table({"row": nearest, "star": np.arange(len(nearest))}))
    pairs.sort("point")
    return replace(points[np.asarray(pairs["point"])], row=np.asarray(pairs["star"]))


def _gaia(stars: Columns) -> Iterator[Points]:
    for short, band in zip(("g", "bp", "rp"), SURVEYS["gaia"].bands, strict=True):
        snr = stars.numbers(f"phot_{short}_mean_flux_over_error")
        error = np.hypot(1 / (MAG_TO_FRACTION * snr), GAIA_ZERO_POINT_ERROR)
        yield Points.of(band.id, stars.numbers(f"phot_{short}_mean_mag"), error)


def _jpas(xp: XpInput, ids: np.ndarray) -> Iterator[Points]:
    row_of = {source_id: row for row, source_id in enumerate(ids.tolist())}
    read = Reader(np.unique(ids))
    batches = (item for source in xp_sources(xp, only=read.only) for _, item in read(source))
    usable = (xp[xp.has_both_bands & (xp.status == "ok")] for xp in batches if isinstance(xp, Xp))
    for batch in filter(len, usable):
        bands, matrix = jpas_matrix(batch.release)
        flux = corrected_coefficients(batch) @ matrix
        error = np.sqrt(np.diagonal(covariance_through(batch, matrix), 0, 1, 2))
        rows = np.array([row_of[source_id] for source_id in batch.source_id.tolist()])
        flux = np.where(flux > 0, flux, np.nan)
        for n, band in enumerate(bands.tolist()):
            mag = -2.5 * np.log10(flux[:, n] / AB)
            fraction = error[:, n] / flux[:, n]
            points = Points.of(band, mag, fraction / MAG_TO_FRACTION)
            yield replace(points, row=rows[points.row])


def _from_vizier(
    address: str | None, name: str, catalogue: Catalogue, positions: np.ndarray, motions: np.ndarray
) -> Table:
    from secondlight.archive.asking import in_batches
    from secondlight.archive.services import Services
    from secondlight.archive.vizier import cone_search

    def ask(rows: np.ndarray) -> Table:
        centres = moved(positions[rows], motions[rows], catalogue.epoch - GAIA_EPOCH)
        return cone_search(
            server, catalogue.vizier, centres, search_radius(catalogue, motions[rows])
        )

    server = Services(vizier_url=address).vizier
    placed = np.flatnonzero(np.isfinite(positions[:, 0]))
    # Slow stars go together, so that a few fast ones do not widen every cone.
    placed = placed[np.argsort(np.nan_to_num(np.hypot(*motions[placed].T)))]
    with naming(f"{name} from {server}"):
        replies = list(in_batches(ask, placed, CONES_AT_ONCE, f"Asking VizieR for {name}"))
    return vstack(list(filter(len, replies)) or [Table()], metadata_conflicts="silent")
