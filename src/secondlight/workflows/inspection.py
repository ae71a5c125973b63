"""One object at a time, for notebooks."""

import re
from dataclasses import replace
from itertools import compress
from pathlib import Path

from secondlight.core.destination import ECHOED_TABLE, FIGURE
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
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
from secondlight.whitedwarf.reading import Reader
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows.classifier import Classifier
from secondlight.workflows.fit import LEGEND, Photometries, read_sources, stated
from secondlight.workflows.scan import XpInput, xp_sources
from secondlight.workflows.spectrum_files import Batch, Repeats, Spectra, list_given
from secondlight.workflows.ultracool_columns import LEGEND as CLASSIFY_LEGEND


@command("ultracool inspect", figure=FIGURE, posterior=FIGURE, samples=ECHOED_TABLE)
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
    figure: PathLike | None = None,
    posterior: PathLike | None = None,
    samples: PathLike | None = None,
    overwrite: bool = False,
) -> Solution:
    """One spectrum as `classify` sees it.

    Args:
        spectrum: A file, table, frame, `Spectrum` or specutils spectrum.
        label: Of several spectra in the file, picks the one called `file[label]`.
        method: The detection method; by default "mixture".
        model: A model that `train` saved.
        astrometry: Table of parallaxes, J magnitudes and ages, by file, name or position.
        age: In Gyr, for the masses of objects without their own.
        false_positive_rate: Share of real singles that may be flagged.
        prior: Of `p_binary`: the "field" rate of pairs, or "even" odds.
        wavelength_unit: "um", "nm" or "angstrom", in place of what the files say.
        flux_unit: "flam", "fnu" or a unit such as "Jy", in place of what the files say.
        figure: Figure of the fit to write.
        posterior: Figure of the posterior to write.
        samples: Table of posterior draws to write.
        overwrite: Replace files that secondlight did not write; never an input.

    Example:
        >>> solution = inspect_ultracool("spectra/2MASS_J0518-2828.fits.gz")
        >>> solution.probabilities["binary"] > 0.5
        True
        >>> solution.plot().savefig("fit.pdf")
    """
    units = Units(wavelength_unit, flux_unit)
    choices = Choices(false_positive_rate, prior)
    entries = [entry for one in list_given(spectrum) for entry in one.entries(units)]
    items = [
        Repeats(e.name, [e]) for e in entries if label is None or e.name.endswith(f"[{label}]")
    ]
    if len(items) != 1:
        raise InputError(f"found {len(items)} such spectra; give one, or the `label` of one")
    classifier = Classifier.of(method, model, choices, units, age).matching(astrometry, items)
    classifier.require_explanations()
    rows = described(classifier(Batch(items)), CLASSIFY_LEGEND, **classifier.settings)
    if not (solution := next(classifier.solutions(rows, items))):
        raise InputError(f"{items[0].name}: {rows['status'][0]}")
    return _written(solution, figure, posterior, samples)


@command("whitedwarf inspect", figure=FIGURE, posterior=FIGURE, samples=ECHOED_TABLE)
def inspect_white_dwarf(
    xp: XpInput | None = None,
    photometry: Photometries | None = None,
    *,
    name: str | int | None = None,
    catalogue: TableLike | None = None,
    distance: float | None = None,
    distance_error: float | None = None,
    av: float | None = None,
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
    pair_rate: float = Analysis.pair_rate,
    core: Core = Analysis.core,
    figure: PathLike | None = None,
    posterior: PathLike | None = None,
    samples: PathLike | None = None,
    overwrite: bool = False,
) -> Solution:
    """One object's spectrum, photometry or both, as `scan` or `fit` sees it.

    Args:
        xp: XP files, folders, tables or frames, or one ordinary spectrum.
        photometry: Tables in any layout that `fit` reads.
        name: Of several objects in the input, the source id or name to take.
        catalogue: Table of `source_id` with `parallax`, `parallax_error` and `av`.
        distance: In pc, for objects without one.
        distance_error: Its error; by default 5%.
        av: Extinction in mag, for objects without one.
        wavelength_unit: "um", "nm" or "angstrom", in place of what the files say.
        flux_unit: "flam", "fnu" or a unit such as "Jy", in place of what the files say.
        pair_rate: Share of the sample that is expected to be pairs.
        core: Cooling tracks to use below 0.5 M☉.
        figure: Figure of the fit to write.
        posterior: Figure of the posterior to write.
        samples: Table of posterior draws to write.
        overwrite: Replace files that secondlight did not write; never an input.

    Example:
        >>> name = 9000000000000000001
        >>> solution = inspect_white_dwarf("mock/xp.parquet", "mock/photometry.csv", name=name)
        >>> round(sum(solution.probabilities.values()), 6)
        1.0
    """
    analysis = Analysis(pair_rate, core=core)
    given = stated(distance=distance, distance_error=distance_error, av=av)
    sources = (
        [Source("", **given)]
        if photometry is None
        else read_sources(photometry, known_bands(), given, None if name is None else str(name))
    )
    if xp is not None:
        known = None if catalogue is None else Catalogue.read(catalogue)
        only = None if name is None else read_ids([name])
        scanner = Scanner(
            catalogue=known, only=only, analysis=analysis, units=Units(wavelength_unit, flux_unit)
        )
        title, outcome = _of_spectrum(scanner, xp, sources, photometry is not None or bool(given))
    elif catalogue is not None:
        raise UsageError("a catalogue goes with XP spectra; give a distance and av instead")
    elif photometry is not None:
        chosen = [source for source in sources if name is None or source.name == str(name)]
        _require_one(len(chosen))
        title = chosen[0].name
        outcome = Fitter.for_sources(chosen, known_bands(), analysis).solve(chosen)
    else:
        raise UsageError("give xp, photometry or both")
    described(outcome.table, LEGEND)
    if not (solution := solution_of(outcome, title, core)):
        raise InputError(f"{title}: {outcome.table['status'][0]}")
    described(solution.samples, LEGEND)
    return _written(solution, figure, posterior, samples)


def _written(
    solution: Solution,
    figure: PathLike | None,
    posterior: PathLike | None,
    samples: PathLike | None,
) -> Solution:
    if (samples or posterior) and not len(solution.samples):
        raise InputError(
            f"{solution.decomposition.title}; it has no draws, so ask only for --figure"
        )
    Job.current().write_table(solution.samples, samples)
    for path, draw in ((figure, solution.plot), (posterior, solution.plot_posterior)):
        if path is not None:
            from secondlight.reports.figures import write_figure

            write_figure(draw(), path)
    return solution


def _of_spectrum(
    scanner: Scanner, xp: XpInput, sources: list[Source], needs_id: bool
) -> tuple[str, Outcome]:
    read = Reader(scanner.only, units=scanner.units)
    items = [item for source in xp_sources(xp, only=read.only) for item in read(source)]
    if scanner.only is not None:
        nameless = [not isinstance(item, Xp) or item.source_id[0] == NO_ID for _, item in items]
        note(*(f"skipped {file}, which has no source ids" for file, _ in compress(items, nameless)))
        items = [item for item, is_skipped in zip(items, nameless, strict=True) if not is_skipped]
    _require_one(sum(len(item) if isinstance(item, Xp) else 1 for _, item in items))
    title, item = items[0]
    if isinstance(item, Xp) and item.source_id[0] != NO_ID:
        title = str(item.source_id[0])
        scanner = replace(scanner, bands=Bands.of(_named(title, sources)))
    elif needs_id:
        raise UsageError("photometry, a distance or an extinction needs a Gaia XP spectrum")
    outcome = next(scanner.outcomes(item))
    if isinstance(item, Xp):
        # One that is too noisy was still solved, so that it can be drawn.
        is_refused = item.cut_at(scanner.min_snr).status[0] != "ok"
        table = scanner.score(item) if is_refused else scanner.rows_of(item, outcome.table)
        outcome = replace(outcome, table=table)
    return Path(title).name, outcome


def _named(source_id: str, sources: list[Source]) -> list[Source]:
    """A lone object is taken to be this source, unless it has another Gaia id."""
    if len(sources) == 1 and not re.fullmatch(r"(?i)(gaia\W*e?dr\d\W*)?\d+", sources[0].name):
        return [replace(sources[0], name=source_id)]
    if not (own := [source for source in sources if source.name.rpartition(" ")[2] == source_id]):
        raise InputError(f"the photometry has no object with the id {source_id}")
    return own


def _require_one(count: int) -> None:
    if count != 1:
        raise InputError(f"found {count} such objects; give the `name` of one that is in the input")
