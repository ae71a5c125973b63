"""`ultracool classify`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from astropy.table import Table, vstack

from secondlight.core.arrays import batches
from secondlight.core.batch import Runner
from secondlight.core.destination import FIGURES, PAGE, TABLE
from secondlight.core.files import PathLike
from secondlight.core.job import command
from secondlight.core.matching import base_name
from secondlight.core.notes import note, some_of
from secondlight.core.output import described
from secondlight.core.progress import track
from secondlight.core.tables import TableLike
from secondlight.reports import citations
from secondlight.reports.html import Section
from secondlight.reports.plot import Decomposition
from secondlight.spectra.spectral_types import type_numbers
from secondlight.spectra.units import Units
from secondlight.ultracool.identity import component_of
from secondlight.ultracool.model import Choices
from secondlight.ultracool.registry import MethodName, PriorName
from secondlight.ultracool.repeats import agreement, same_object
from secondlight.workflows.classifier import Classifier, agreement_text
from secondlight.workflows.results import (
    RANKED_BY,
    FigureFormat,
    Pictures,
    closing_line,
    collect,
    run_in_parts,
)
from secondlight.workflows.spectrum_files import (
    Item,
    Spectra,
    batches_of,
    grouped,
    items_of,
    list_given,
)
from secondlight.workflows.ultracool_columns import LEGEND

EXPLAINED_AT_ONCE = 125
# What tells which rows are of one object, and whether they agree.
COMPARED = ["file", "name", "ra", "dec", "status", "spectral_type", "is_candidate", "repeats"]


@command("ultracool classify", output=TABLE, report=PAGE, figures=FIGURES)
def classify(
    spectra: Spectra,
    output: PathLike | None = None,
    *,
    method: MethodName | None = None,
    model: PathLike | None = None,
    astrometry: TableLike | None = None,
    combine: TableLike | None = None,
    false_positive_rate: float = 0.05,
    prior: PriorName = "field",
    age: float | None = None,
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: FigureFormat = "png",
    scheduler: str | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
) -> Table:
    """Type near-infrared spectra of M6–T9 dwarfs, and score each as a binary.

    Args:
        spectra: Files, folders, tables, frames, `Spectrum` objects or specutils spectra.
        output: Table to write. Its extension picks the format.
        method: The detection method; by default "mixture".
        model: A model that `train` saved.
        astrometry: Table of parallaxes, J magnitudes and ages, by file, name or position.
        combine: Table of `file` and `name`. Spectra of one name are averaged.
        false_positive_rate: Share of real singles that may be flagged.
        prior: Of `p_binary`: the "field" rate of pairs, or "even" odds.
        age: In Gyr, for the masses of objects without their own.
        wavelength_unit: "um", "nm" or "angstrom", in place of what the files say.
        flux_unit: "flam", "fnu" or a unit such as "Jy", in place of what the files say.
        report: HTML page to write, for vetting.
        figures: Folder that gets a figure for each object.
        figure_format: Format of the figures.
        scheduler: Address of a Dask scheduler to run on.
        jobs: Cores to use; by default all.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        A row for each spectrum; with `output`, only the best 10,000.

    Example:
        >>> row = classify("spectra/2MASS_J0518-2828.fits.gz")[0]
        >>> print(row["verdict"], row["spectral_type"])
        binary T0
    """
    units = Units(wavelength_unit, flux_unit)
    choices = Choices(false_positive_rate, prior)
    classifier = Classifier.of(method, model, choices, units, age)
    if figures is not None:
        classifier.require_explanations()
    given = list_given(spectra)
    items: Sequence[Item] = given
    if combine is not None:
        reading = track(given, "Reading")
        items = grouped([entry for one in reading for entry in one.entries(units)], combine)
    classifier = classifier.matching(astrometry, items)

    tasks = list(batches_of(items))
    on_disk = all(item.paths for item in items)
    runner = Runner(scheduler, jobs, threads=not on_disk)
    beside = output if on_disk and len(tasks) > 1 else None
    done = run_in_parts(runner, classifier, tasks, "Classifying", beside)
    parts = done.read()
    if combine is None:
        parts = _with_agreement(parts, vstack(list(done.read(COMPARED))))
    settings = classifier.settings | {"model": model}
    table = collect((described(part, LEGEND, **settings) for part in parts), output)
    _note_findings(table)
    Pictures(report, figures, figure_format, jobs).write(section(table, items, classifier, runner))
    return table


def _with_agreement(parts: Iterable[Table], rows: Table) -> Iterator[Table]:
    """Rows of one object, which may be in any part, learn whether they agree."""
    scored = np.flatnonzero(rows["status"] == "ok")
    columns = {}
    if len(scored) > 1:
        own, names = rows[scored], rows["name"][scored].tolist()
        # A name that is only the file's says nothing: each night's folder has its target1.
        keys = [
            file if name.lower() == base_name(file) else name
            for file, name in own["file", "name"].iterrows()
        ]
        places = same_object(keys, np.column_stack([own["ra"], own["dec"]]))
        objects = np.unique(
            [f"{p}{component_of(n)}" for p, n in zip(places, names, strict=True)],
            return_inverse=True,
        )[1]
        found = agreement(
            objects, type_numbers(own["spectral_type"]), np.asarray(own["is_candidate"])
        )
        columns = {name: values[objects] for name, values in agreement_text(found).items()}
    start = 0
    for part in parts:
        first, last = np.searchsorted(scored, [start, start + len(part)])
        for name, values in columns.items():
            column = np.ma.filled(part[name], "").astype(values.dtype)
            column[scored[first:last] - start] = values[first:last]
            part[name] = column
        start += len(part)
        yield part


def _note_findings(table: Table) -> None:
    def some(chosen: np.ndarray, column: str = "file") -> str:
        return some_of(dict.fromkeys(table[column][chosen].tolist()))

    if (spiked := np.ma.filled(table["bad_pixels"] > 0, False)).any():
        note(f"hot or dead pixels were left out, and counted in bad_pixels: {some(spiked)}")
    if (differ := table["repeats_agree"] == "no").any():
        note(f"repeated spectra disagree: {some(differ, 'name')}")
    if (table["astrometry"] != "").any():
        used = table["astrometry"] == "ok"
        note(f"{used.sum():,} of {len(table):,} rows have a parallax and a J magnitude")
        if (
            doubted := ~used & (table["astrometry_row"] == "") & (table["astrometry"] != "no row")
        ).any():
            note(f"a row was found but not used, as the astrometry column says: {some(doubted)}")


def section(
    table: Table, items: Sequence[Item], classifier: Classifier, runner: Runner | None = None
) -> Section:
    """Given the `runner` that made the table, figures come from workers that are already warm."""
    by_name = {item.name: item for item in items}

    def plots(rows: np.ndarray) -> Iterator[Decomposition | None]:
        parts = batches(table[rows], EXPLAINED_AT_ONCE)
        tasks = [(part, items_of(part, by_name)) for part in parts]
        draw = partial(_decompositions, classifier)
        return chain.from_iterable((runner or Runner(jobs=1)).map(draw, tasks, "Explaining"))

    can = classifier.method.can
    cited = citations.of_ultracool(table, can.cites)
    drawn = plots if can.explains else None
    return Section("Ultracool binaries", table, RANKED_BY, closing_line(table), cited, drawn)


def _decompositions(
    classifier: Classifier, task: tuple[Table, list[Item]]
) -> list[Decomposition | None]:
    return [one.decomposition if one else None for one in classifier.solutions(*task)]
