"""One object at a time, for notebooks."""

from dataclasses import replace
from pathlib import Path

from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import command
from secondlight.core.output import described
from secondlight.core.tables import TableLike
from secondlight.gaia.ids import read_ids
from secondlight.gaia.xp import NO_ID, Xp
from secondlight.reports.solution import Solution
from secondlight.reports.twobody import solution_of
from secondlight.sed.masses import Core
from secondlight.sed.source import Source
from secondlight.spectra.units import Units
from secondlight.surveys.curves import known_bands
from secondlight.twobody.analysis import Analysis, Outcome
from secondlight.ultracool.model import Choices
from secondlight.ultracool.registry import MethodName, PriorName
from secondlight.whitedwarf.catalogue import Catalogue
from secondlight.whitedwarf.fitter import Fitter
from secondlight.whitedwarf.joint import Bands
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows.classifier import LEGEND as CLASSIFY_LEGEND
from secondlight.workflows.classifier import Classifier
from secondlight.workflows.fit import LEGEND, Photometries, read_sources, stated
from secondlight.workflows.scan import XpInput, xp_sources
from secondlight.workflows.spectrum_files import Batch, Repeats, Spectra, list_given


@command("inspect")
def inspect_ultracool(
    spectrum: Spectra,
    *,
    label: str | None = None,
    method: MethodName | None = None,
    model: PathLike | None = None,
    astrometry: TableLike | None = None,
    age: float | None = None,
    false_positive_rate: float = Choices.false_positive_rate,
    prior: PriorName = "field",
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
) -> Solution:
    """One spectrum as `classify` sees it. Of several in a file, `label` picks `file[label]`.

    >>> from secondlight.core.files import BUNDLED
    >>> solution = inspect_ultracool(BUNDLED / "demo" / "2MASS_J0518-2828.fits.gz")
    >>> str(solution.row["verdict"]), solution.probabilities["binary"] > 0.5
    ('binary', True)
    """
    units, choices = Units(wavelength_unit, flux_unit), Choices(false_positive_rate, prior)
    entries = [entry for one in list_given(spectrum) for entry in one.entries(units)]
    items = [
        Repeats(e.name, [e]) for e in entries if label is None or e.name.endswith(f"[{label}]")
    ]
    if len(items) != 1:
        raise InputError(f"found {len(items)} such spectra; give one, or the `label` of one")
    classifier = Classifier.of(method, model, choices, units, age).matching(astrometry, items)
    classifier.require_explanations()
    rows = described(classifier(Batch(items)), CLASSIFY_LEGEND, **classifier.settings)
    if rows["status"][0] != "ok":
        raise InputError(f"{items[0].name}: {rows['status'][0]}")
    (solution,) = classifier.solutions(rows, items)
    return solution


@command("inspect")
def inspect_white_dwarf(
    xp: XpInput | None = None,
    photometry: Photometries | None = None,
    *,
    name: str | int | None = None,
    catalogue: TableLike | None = None,
    distance: float | None = None,
    distance_error: float | None = None,
    av: float | None = None,
    flux_unit: str | None = None,
    pair_rate: float = Analysis.pair_rate,
    core: Core = Analysis.core,
) -> Solution:
    """One object's spectrum, photometry or both, as `scan` or `fit` sees it.

    Where the input holds several objects, `name` is the source id or name of the one to take.
    """
    analysis = Analysis(pair_rate, core=core)
    given = stated(distance=distance, distance_error=distance_error, av=av)
    sources = (
        [Source("", **given)]
        if photometry is None
        else read_sources(photometry, known_bands(), given)
    )
    if xp is not None:
        known = None if catalogue is None else Catalogue.read(catalogue)
        only = None if name is None else read_ids([int(name)])
        scanner = Scanner(
            catalogue=known, only=only, analysis=analysis, units=Units(None, flux_unit)
        )
        title, outcome = _of_spectrum(scanner, xp, sources, photometry is not None or bool(given))
    elif photometry is not None:
        chosen = [source for source in sources if name is None or source.name == str(name)]
        _require_one(len(chosen))
        title, outcome = (
            chosen[0].name,
            Fitter.for_sources(chosen, known_bands(), analysis).solve(chosen),
        )
    else:
        raise UsageError("give xp, photometry or both")
    if not len(outcome.rows):
        raise InputError(f"{title}: {outcome.table['status'][0]}")
    described(outcome.table, LEGEND)
    return solution_of(outcome, title, core)


def _of_spectrum(
    scanner: Scanner, xp: XpInput, sources: list[Source], needs_id: bool
) -> tuple[str, Outcome]:
    items = [item for source in xp_sources(xp) for item in scanner.read(source)]
    _require_one(sum(len(item) if isinstance(item, Xp) else 1 for _, item in items))
    title, item = items[0]
    if isinstance(item, Xp) and item.source_id[0] != NO_ID:
        title, item = str(item.source_id[0]), item.cut_at(scanner.min_snr)
        bands = Bands.of([replace(sources[0], name=title)] if len(sources) == 1 else sources)
        scanner = replace(scanner, bands=bands)
    elif needs_id:
        raise UsageError("photometry, a distance or an extinction needs a Gaia XP spectrum")
    return Path(title).name, next(scanner.outcomes(item))


def _require_one(count: int) -> None:
    if count != 1:
        raise InputError(f"found {count} such objects; give the `name` of one that is in the input")
