"""`ultracool train` and `ultracool evaluate`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

import numpy as np
from astropy.table import Table

from secondlight.core.destination import File, Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.matching import base_name, rows_by_file
from secondlight.core.output import described
from secondlight.core.tables import TableLike, read_table
from secondlight.spectra.spectral_types import type_numbers
from secondlight.spectra.units import Units
from secondlight.ultracool import magnitudes
from secondlight.ultracool.astrometry import Astrometry
from secondlight.ultracool.forest import Forests, ForestSettings
from secondlight.ultracool.identity import Identity
from secondlight.ultracool.library import Library, bundled_singles
from secondlight.ultracool.matching import Matcher
from secondlight.ultracool.methods import Method
from secondlight.ultracool.registry import DEFAULT, MethodName
from secondlight.ultracool.repeats import same_object
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.scoring import Scorer
from secondlight.ultracool.standards import OK, standards
from secondlight.ultracool.trials import Experiment, RealObjects, Split
from secondlight.workflows.results import FigureFormat
from secondlight.workflows.spectrum_files import Loaded, Spectra, list_given, load, object_names

EVALUATION = Folder(
    [
        "summary.csv",
        "maps.csv",
        "trials.parquet",
        "roc.{figure}",
        "maps.{figure}",
        "importance.{figure}",
    ]
)


@command("ultracool train", output=File())
def train(
    output: PathLike,
    singles: Spectra | None = None,
    *,
    method: MethodName = DEFAULT,
    forest: ForestSettings | None = None,
    objects: TableLike | None = None,
    astrometry: TableLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """Train a method on your own singles, or on the bundled ones.

    Args:
        output: Model file to write.
        singles: Spectra of your own single stars; by default the bundled library.
        method: The method to train.
        forest: Settings of the forest method.
        objects: Table of `file` and `name`, to say which spectra are of one star.
        astrometry: Table of parallaxes, J magnitudes and ages, by file, name or position.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        Each spectrum's status.

    Example:
        >>> len(train("model.npz", method="templates")) > 800
        True
    """
    chosen = Method(method, forest or ForestSettings())
    chosen.require_posterior(astrometry=astrometry)
    library, used = _library(singles, objects, astrometry)
    model, job = chosen.fit(library, np.random.default_rng(seed)), Job.current()
    chosen.save(model, job.staged(output), provenance=job.provenance)
    return used


@command("ultracool evaluate", output=EVALUATION)
def evaluate(
    output: PathLike | None = None,
    singles: Spectra | None = None,
    *,
    method: MethodName = DEFAULT,
    forest: ForestSettings | None = None,
    objects: TableLike | None = None,
    astrometry: TableLike | None = None,
    binaries: TableLike | None = None,
    peculiars: TableLike | None = None,
    spectra: PathLike | None = None,
    split: Split = "by-star",
    folds: int = 4,
    blends: int = 8000,
    false_positive_rate: float = 0.05,
    figure_format: FigureFormat = "png",
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """Score a method on stars that it never saw.

    Args:
        output: Folder for the summary, the trials, the type maps and figures.
        singles: Spectra of your own single stars; by default the bundled library.
        method: The detection method.
        forest: Settings of the forest method.
        objects: Table of `file` and `name`, to say which spectra are of one star.
        astrometry: Table of parallaxes, J magnitudes and ages, by file, name or position.
        binaries: Table of confirmed binaries: `file`, `primary_type`, `secondary_type`.
        peculiars: Table of peculiar singles, by `file`.
        spectra: Folder with the files that those two tables name.
        split: "after-augmenting" leaks stars, as the paper's notebooks do.
        folds: Folds of stars.
        blends: Simulated blends to test on.
        false_positive_rate: Share of real singles that may be flagged.
        figure_format: Format of the figures.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        Each metric by subset, with its 95% interval.

    Example:
        >>> summary = evaluate(method="indices", folds=2, blends=200)
        >>> print(summary[0]["subset"], summary[0]["metric"])
        all recall
    """
    if folds < 2 or blends < 10 * folds:
        raise UsageError("evaluation needs 2 folds or more, and 10 blends or more in each")
    chosen = Method(method, forest or ForestSettings())
    chosen.require_posterior(astrometry=astrometry)
    library, _ = _library(singles, objects, astrometry)
    # With fewer, a fold would borrow the bundled relation, which has seen the stars under test.
    needed = magnitudes.FEWEST_PARALLAXES * folds // (folds - 1) + 20
    if astrometry is not None and (matched := magnitudes.has_parallax(library).sum()) < needed:
        raise InputError(
            f"the astrometry matches {matched} of the singles; evaluation needs {needed}"
        )
    real = {
        kind: _real_objects(table, spectra, astrometry)
        for kind, table in (("binary", binaries), ("peculiar", peculiars))
        if table is not None
    }
    experiment = Experiment(
        chosen, library, split, folds, blends, false_positive_rate, astrometry is not None, real
    )
    rng = np.random.default_rng(seed)
    trials, model = experiment.run(rng)
    scorer = Scorer(trials, rng)
    settings: dict[str, object] = {
        "method": method,
        "split": split,
        "folds": folds,
        "blends": blends,
        "seed": seed,
    }
    settings |= {
        "nominal_false_positive_rate": false_positive_rate,
        "with_parallax": astrometry is not None,
    }
    settings |= asdict(chosen.forest) if chosen.can.has_forest_settings else {}
    summary = described(scorer.summary(), {}, **settings)
    if output is not None:
        from secondlight.reports import evaluation
        from secondlight.reports.figures import write_figure

        maps = scorer.maps()
        Job.current().write_table(summary, Path(output, "summary.csv"))
        Job.current().write_table(maps, Path(output, "maps.csv"))
        Job.current().write_table(described(trials, {}, **settings), Path(output, "trials.parquet"))
        figures = {"roc": evaluation.draw_roc(trials), "maps": evaluation.draw_maps(maps)}
        if chosen.can.has_forest_settings:
            figures["importance"] = evaluation.draw_importance(cast(Forests, model))
        for name, figure in figures.items():
            write_figure(figure, Path(output, f"{name}.{figure_format}"))
    return summary


def with_astrometry(library: Library, table: TableLike | None) -> Sample:
    files, faults = library.files.tolist(), np.full(len(library), "")
    identities = [Identity.of(file, {}) for file in files]
    return _matched(Loaded(files, library.sample, faults, identities), table)


def _matched(loaded: Loaded, table: TableLike | None) -> Sample:
    matcher = None if table is None else Matcher(Astrometry.read(table), loaded.names)
    return loaded.matched(matcher)[0]


def _library(
    singles: Spectra | None, objects: TableLike | None, astrometry: TableLike | None
) -> tuple[Library, Table]:
    if singles is None:
        library = replace(bundled_singles(), sample=with_astrometry(bundled_singles(), astrometry))
        return library, Table({"file": library.files, "status": np.full(len(library), OK)})
    loaded = load(list_given(singles), Units())
    types, status = standards().match(loaded.sample)
    status = np.where(
        (status == OK) & ~loaded.sample.is_like_spex(), "does not cover 0.9-2.4 um", status
    )
    status = np.where(loaded.faults == "", status, loaded.faults)
    names = loaded.names if objects is None else object_names(loaded.names, objects)
    files = np.array([Path(name).name for name in loaded.names])
    sample = _matched(loaded, astrometry)
    stars = same_object(names, loaded.sample.positions)
    # Folds and blends are drawn by position, so the spectra are put in an order of their own.
    order = np.lexsort([np.nansum(sample.flux, axis=1), types.round(2)])
    order = order[status[order] == OK]
    first_seen = np.full(len(stars), len(stars))
    np.minimum.at(first_seen, stars[order], np.arange(len(order)))
    library = Library(sample, types, first_seen[stars], files, np.full(len(files), "single"))
    return library[order], Table({"file": loaded.names, "status": status})


def _real_objects(
    source: TableLike, folder: PathLike | None, astrometry: TableLike | None
) -> RealObjects:
    if folder is None:
        raise UsageError(
            "--binaries and --peculiars need --spectra, the folder that holds their files"
        )
    table = read_table(
        source, {"file": ["filename"], "primary_type": [], "secondary_type": []}, "file"
    )
    files = {one.name: one for one in list_given(folder)}
    entries = table.text("file").tolist()
    file_of = {
        row: file
        for file, rows in rows_by_file(list(files), entries, table.origin).items()
        for row in rows
    }
    if missing := [entry for row, entry in enumerate(entries) if row not in file_of]:
        raise InputError(f"{folder} has no spectrum named {missing[0]}, or has several")
    wanted = [base_name(file) for file in entries]
    # Of a file's two apertures, the first is its target.
    loaded = load([files[file] for file in dict.fromkeys(file_of.values())], Units())
    if several := set(file_of.values()) - set(loaded.names):
        raise InputError(f"{min(several)} holds several spectra; save each in a file of its own")
    rows = np.array([loaded.names.index(file_of[row]) for row in range(len(entries))])
    sample = _matched(loaded, astrometry)[rows]
    types = (type_numbers(table.text(name)) for name in ("primary_type", "secondary_type"))
    return RealObjects(sample, np.array(wanted), *types)
