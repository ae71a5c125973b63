"""`ultracool classify`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.batch import Runner
from secondlight.core.destination import FIGURES, PAGE, TABLE
from secondlight.core.errors import UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.notes import note
from secondlight.core.output import Legend, described
from secondlight.core.progress import track
from secondlight.core.tables import TableLike, read_table
from secondlight.reports import citations
from secondlight.reports.html import Section
from secondlight.reports.plot import Decomposition
from secondlight.spectra.spectral_types import type_names, type_number
from secondlight.spectra.units import Units
from secondlight.ultracool.astrometry import Astrometry
from secondlight.ultracool.library import bundled_singles
from secondlight.ultracool.methods import (
    MethodName,
    Model,
    Prior,
    apply,
    configured,
    default_model,
    load_model,
    name_of,
)
from secondlight.ultracool.pair_fitting import decompose
from secondlight.ultracool.sample import TELLURIC_BANDS, WAVELENGTH
from secondlight.workflows.results import RANKED_BY, FigureFormat, Pictures, closing_line, collect
from secondlight.workflows.spectrum_files import (
    Batch,
    Item,
    Repeats,
    Spectra,
    batches_of,
    grouped,
    holder_of,
    list_given,
    load,
)

LEGEND: Legend = {
    "file": (
        "",
        "The path, with [label] if it holds several; or the name of combined repeats",
    ),
    "status": ("", "ok, or why the object was not scored"),
    "snr": ("", "Median S/N per 3.7 nm bin at 1.2-1.35 um"),
    "spectral_type": ("", "Type of the combined light, against the standards"),
    "binary_score": ("", "Higher means more likely a binary"),
    "is_candidate": ("", "Whether the score passes the threshold"),
    "false_alarm": ("", "Share of similar real singles that score as high"),
    "p_binary": ("", "Probability of a binary under the stated prior"),
    "primary_type": ("", "The primary's type, if this is a pair"),
    "secondary_type": ("", "The secondary's type, if this is a pair"),
    **{
        f"{p}_type_{end}": ("", "68% interval")
        for p in ("primary", "secondary")
        for end in ("early", "late")
    },
    "j_flux_ratio": ("", "Secondary over primary in 2MASS J, if this is a pair"),
    "j_flux_ratio_low": ("", "68% interval"),
    "j_flux_ratio_high": ("", "68% interval"),
    "ruled_out": ("", "Companion types that a single star beats by 20 to 1"),
    "j_excess": ("mag", "How much brighter than a single star with this spectrum"),
    "is_overluminous": ("", "Too bright for one field dwarf: a pair, or else young"),
    "misfit": ("", "Squared distance per axis from the best hypothesis"),
    "blur": ("um", "Extra FWHM found in the spectrum, beyond the library's"),
}


@dataclass(frozen=True)
class Classifier:
    """Scores one batch. It is sent to every worker."""

    model: Model
    astrometry: Astrometry | None
    units: Units

    def __call__(self, batch: Batch) -> Table:
        loaded = load(batch.items, self.units)
        table = apply(self.model, loaded.with_astrometry(self.astrometry))
        table["status"] = np.where(loaded.faults == "", table["status"], loaded.faults)
        for name in [name for name in table.colnames if "_type" in name]:
            table[name] = type_names(table[name])
        table.add_column(loaded.names, 0, "file")
        return table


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
    prior: Prior = "even",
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

    `spectra` are files, folders, tables, frames, `Spectrum` objects or specutils spectra. With
    `output`, every row is streamed to that file, and at most the 10,000 best are returned.

    >>> from secondlight.core.files import BUNDLED
    >>> row = classify(BUNDLED / "demo" / "2MASS_J0518-2828.fits.gz")[0]
    >>> bool(row["is_candidate"]), str(row["spectral_type"])
    (True, 'T0')
    """
    trained = load_model(model) if model is not None else default_model(method or "mixture")
    name = name_of(trained)
    if method not in (None, name):
        raise UsageError(f"{model} holds a {name} model, but the method asked for is {method}")
    if astrometry is not None and name != "mixture":
        raise UsageError("only the default method, mixture, can use --astrometry")
    if figures is not None and name in ("indices", "b10", "b14"):
        raise UsageError("the index methods fit no pair, so they have no --figures")

    units = Units(wavelength_unit, flux_unit)
    given = list_given(spectra)
    items: Sequence[Item] = given
    if combine is not None:
        reading = track(given, "Reading")
        items = grouped([entry for one in reading for entry in one.entries(units)], combine)
    parallaxes = None
    if astrometry is not None:
        parallaxes = Astrometry.read(astrometry, _named_in(astrometry, items, units))
    classifier = Classifier(configured(trained, false_positive_rate, prior), parallaxes, units)
    has_rate = hasattr(trained, "false_positive_rate") and not getattr(
        getattr(trained, "settings", None), "majority_vote", False
    )
    settings = {
        "method": name,
        "model": model,
        "flux_unit": flux_unit,
        "wavelength_unit": wavelength_unit,
    }
    settings |= {"false_positive_rate": false_positive_rate} if has_rate else {}  # type: ignore[dict-item]
    settings |= {"prior": prior} if name == "mixture" else {}

    batches = list(batches_of(items))
    on_disk = all(item.paths for item in items)
    runner = Runner(scheduler, jobs, threads=not on_disk)
    if output is not None and on_disk and len(batches) > 1:
        checkpoints = Job.current().checkpoints(output)
        checkpoints.fill(runner, classifier, batches, "Classifying")
        parts: Iterable[Table] = checkpoints.read()
    else:
        parts = runner.map(classifier, batches, "Classifying")
    table = collect((described(part, LEGEND, **settings) for part in parts), output)
    if parallaxes:
        matched, bright = np.isfinite(table["j_excess"]).sum(), table["is_overluminous"].sum()
        note(f"{matched:,} of {len(table):,} rows used a parallax, and {bright:,} are overluminous")
    Pictures(report, figures, figure_format).write(section(table, items, units))
    return table


def _named_in(astrometry: TableLike, items: Sequence[Item], units: Units) -> list[str]:
    """Every name that a row of astrometry could give. Files are opened only if it has labels."""
    if any(
        file.endswith("]") for file in read_table(astrometry, {"file": ["filename"]}).text("file")
    ):
        return load(items, units).names
    members = (entry.name for item in items if isinstance(item, Repeats) for entry in item.members)
    return [*(item.name for item in items), *members]


def section(table: Table, items: Sequence[Item], units: Units) -> Section:
    def plots(rows: Table) -> Iterator[Decomposition | None]:
        names = set(rows["file"][rows["status"] == "ok"].tolist())
        names |= set(map(holder_of, names))
        loaded = load([item for item in items if item.name in names] or items[:1], units)
        place = {name: n for n, name in enumerate(loaded.names)}
        for row in rows:
            if row["status"] != "ok":
                yield None
                continue
            sample = loaded.sample[np.array([place[row["file"]]])]
            pair = [
                row[n] if n in row.colnames else row["spectral_type"]
                for n in ("primary_type", "secondary_type")
            ]
            yield Decomposition(
                f"{Path(row['file']).name}: {row['spectral_type']}, or {pair[0]} + {pair[1]}",
                "Wavelength (µm)",
                "Fλ (1 at 1.2–1.35 µm)",
                WAVELENGTH,
                sample.flux[0],
                sample.error[0],
                *decompose(bundled_singles(), sample.flux[0], *map(type_number, pair)),
                part_names=(f"{pair[0]} primary", f"{pair[1]} secondary"),
                shaded=TELLURIC_BANDS,
            )

    drawn = plots if "primary_type" in table.colnames else None
    return Section(
        "Ultracool binaries", table, RANKED_BY, closing_line(table), citations.ULTRACOOL, drawn
    )
