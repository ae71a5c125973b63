"""`whitedwarf fetch`. The archives' clients load on first use, since pyvo is slow to import."""

from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns
from secondlight.core.destination import Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
from secondlight.core.tables import read_table, stacked
from secondlight.gaia.cuts import chosen_cuts
from secondlight.gaia.ids import Ids, id_table, needs_mapping, read_ids
from secondlight.gaia.xp import DR4, RELEASES, ReleaseName
from secondlight.workflows.photometry import photometry

FETCH_FOLDER = Folder(["empty.csv", "catalogue.csv", "photometry.csv"])


@command("whitedwarf fetch", output=FETCH_FOLDER)
def fetch(
    ids: Ids | None,
    output: PathLike,
    *,
    cuts: bool = False,
    release: ReleaseName = "dr3",
    dr3_ids: bool = False,
    chunk_size: int = 5000,
    catalogue: bool = True,
    credentials: PathLike | None = None,
    user: str | None = None,
    gaia_url: str | None = None,
    xp_url: str | None = None,
    vizier_url: str | None = None,
    overwrite: bool = False,
) -> Table:
    """Download XP spectra, catalogue columns and photometry. Running it again resumes.

    Args:
        ids: Table or list of source ids; None with `cuts`.
        output: Folder for xp/, catalogue.csv, photometry.csv and empty.csv.
        cuts: Take all that pass the paper's cuts.
        release: Gaia's data release.
        dr3_ids: The ids are DR3's, though the release is DR4.
        chunk_size: The most ids in one request.
        catalogue: Also gather Gaia's columns, distances, extinctions and photometry.
        credentials: File with an ESA user name and password, on two lines.
        user: An ESA user name. The password is asked for.
        gaia_url: A mirror of the Gaia archive, for all Gaia data.
        xp_url: A TAP service with DR3 spectra, in place of AIP's.
        vizier_url: A mirror of VizieR.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        For every id: `has_xp`, its Gaia columns, distance, extinction and any period.

    Example:
        >>> stars = fetch([5937083312263887616], "sample", catalogue=False)
        >>> stars.colnames
        ['source_id', 'has_xp']
    """
    from secondlight.archive.catalogues import Catalogues
    from secondlight.archive.downloads import Downloads
    from secondlight.archive.sample import Sample
    from secondlight.archive.services import MOST_IDS, Login, Services

    if not 1 <= chunk_size <= MOST_IDS:
        raise UsageError(f"the archives take 1 to {MOST_IDS:,} ids at a time")
    if (ids is None) != cuts:
        raise UsageError("give a list of ids, or --cuts for the paper's sample, and not both")
    folder, own = Path(output), RELEASES[release]
    given = None if ids is None else id_table(ids)
    is_dr3 = given is not None and needs_mapping(given, own, dr3_ids)
    services = Services(own, gaia_url, xp_url, vizier_url, Login.of(credentials, user))
    downloads = Downloads(folder / "xp", folder / ".fetched")
    downloads.claim(own)
    tables = Catalogues(services, downloads.records, chunk_size)

    if given is None:
        sample = Sample.of_cuts(tables, chosen_cuts(colour_cut=True, astrometric_cuts=False))
    else:
        sample = Sample.of_ids(tables, read_ids(given), is_dr3, with_columns=catalogue)
    held = downloads.complete(services, sample.ids, sample.listed, chunk_size)
    stars = sample.catalogue(held)
    points = None
    if catalogue:
        stars, surveys = sample.with_more(tables, stars)
        if np.ma.count(stars.columns.get("phot_g_mean_mag", [])):
            points = photometry(stars, surveys=surveys)
    # The spectra of earlier lists stay in the folder, so their rows do too.
    kept = np.setdiff1d(held, sample.ids) if catalogue else np.union1d(held, sample.ids)
    if (points := _with_earlier(points, folder / "photometry.csv", "name", kept)) is not None:
        Job.current().write_table(points, folder / "photometry.csv")
    every = _with_earlier(stars, folder / "catalogue.csv", "source_id", kept) or stars
    every["has_xp"] = np.isin(every["source_id"], held)
    empty = sample.without_spectra(held)
    if own == DR4 and not is_dr3 and (unknown := np.sum(empty["reason"] == "not in DR4")):
        note(f"{unknown:,} ids are not in DR4; if the list is of DR3's ids, pass --dr3-ids")
    Job.current().write_table(empty, folder / "empty.csv")
    Job.current().write_table(every, folder / "catalogue.csv")
    stars.meta["empty"] = len(empty)
    return stars


def _with_earlier(new: Table | None, path: Path, key: str, kept: np.ndarray) -> Table | None:
    """With the rows that the file has now for the ids `kept`, in place of any new ones."""
    if not (len(kept) and path.exists()):
        return new
    try:
        earlier = read_table(path, {}, key)
        rows = earlier.table[np.isin(earlier.identifiers(key), kept)]
    except InputError:  # it is not ours, and is being overwritten
        return new
    parts = [] if new is None else [new[~np.isin(new[key], rows[key])]]
    parts = list(filter(len, [*parts, rows]))
    return stacked([Columns(part, {}) for part in parts]) if parts else new


@command("whitedwarf fetch")
def check_archives(
    *,
    release: ReleaseName = "dr3",
    credentials: PathLike | None = None,
    user: str | None = None,
    gaia_url: str | None = None,
    xp_url: str | None = None,
    vizier_url: str | None = None,
) -> Table:
    """Make one tiny request to each service that `fetch` would use.

    Args:
        release: Gaia's data release.
        credentials: File with an ESA user name and password, on two lines.
        user: An ESA user name. The password is asked for.
        gaia_url: A mirror of the Gaia archive, for all Gaia data.
        xp_url: A TAP service with DR3 spectra, in place of AIP's.
        vizier_url: A mirror of VizieR.

    Returns:
        A row for each, whose `status` is `ok` or why not.

    Example:
        >>> print(*check_archives()["status"])
        ok ok ok ok ok
    """
    from secondlight.archive.checking import checks
    from secondlight.archive.services import Login, Services

    services = Services(
        RELEASES[release], gaia_url, xp_url, vizier_url, Login.of(credentials, user)
    )
    return Table(rows=list(checks(services)), names=["service", "address", "status"])
