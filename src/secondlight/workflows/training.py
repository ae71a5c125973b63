"""`ultracool train` and `ultracool evaluate`."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from astropy.table import Table

from secondlight.core.destination import File, Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.matching import base_name, rows_by_file
from secondlight.core.output import described
from secondlight.core.tables import TableLike, read_table
from secondlight.spectra.sky import degrees, pairs_within
from secondlight.spectra.spectral_types import type_numbers
from secondlight.spectra.units import Units
from secondlight.ultracool import magnitudes
from secondlight.ultracool.astrometry import MATCH_RADIUS, Astrometry
from secondlight.ultracool.forest import Forests, ForestSettings
from secondlight.ultracool.library import Library, bundled_singles, bundled_sources
from secondlight.ultracool.methods import Method, MethodName, save_model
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
    method: MethodName = "mixture",
    forest: ForestSettings | None = None,
    objects: TableLike | None = None,
    astrometry: TableLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """Train a method on your own singles, or on the bundled ones, and save it to `output`.

    `objects` is a table of `file` and `name` that says which spectra are of one star. Returns each
    spectrum's status.
    """
    chosen = Method(method, forest or ForestSettings())
    library, used = _library(singles, objects, _astrometry(astrometry, method))
    model, job = chosen.fit(library, np.random.default_rng(seed)), Job.current()
    save_model(model, job.staged(output), provenance=job.provenance)
    return used


@command("ultracool evaluate", output=EVALUATION)
def evaluate(
    output: PathLike | None = None,
    singles: Spectra | None = None,
    *,
    method: MethodName = "mixture",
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
    """Score a method on stars that it never saw, and return the summary.

    `binaries` and `peculiars` are tables that name real objects by `file`, to be found in the
    folder `spectra`. The folder `output` gets the summary, the trials, the type maps and figures.
    """
    if folds < 2 or blends < 10 * folds:
        raise UsageError("evaluation needs 2 folds or more, and 10 blends or more in each")
    chosen, parallaxes = Method(method, forest or ForestSettings()), _astrometry(astrometry, method)
    library, _ = _library(singles, objects, parallaxes)
    # With fewer, a fold would borrow the bundled relation, which has seen the stars under test.
    needed = magnitudes.FEWEST_PARALLAXES * folds // (folds - 1) + 20
    if (
        parallaxes is not None
        and (matched := np.sum(library.sample.absolute_j_error < magnitudes.LARGEST_ERROR)) < needed
    ):
        raise InputError(
            f"the astrometry matches {matched} of the singles; evaluation needs {needed}"
        )
    real = {
        kind: _real_objects(table, spectra, parallaxes, library)
        for kind, table in (("binary", binaries), ("peculiar", peculiars))
        if table is not None
    }
    experiment = Experiment(
        chosen, library, split, folds, blends, false_positive_rate, parallaxes is not None, real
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
        "with_parallax": parallaxes is not None,
    }
    settings |= asdict(chosen.forest) if method == "forest" else {}
    summary = described(scorer.summary(), {}, **settings)
    if output is not None:
        from secondlight.reports import evaluation
        from secondlight.reports.figures import write_figure

        maps = scorer.maps()
        Job.current().write_table(summary, Path(output, "summary.csv"))
        Job.current().write_table(maps, Path(output, "maps.csv"))
        Job.current().write_table(described(trials, {}, **settings), Path(output, "trials.parquet"))
        figures = {"roc": evaluation.draw_roc(trials), "maps": evaluation.draw_maps(maps)}
        if isinstance(model, Forests):
            figures["importance"] = evaluation.draw_importance(model)
        for name, figure in figures.items():
            write_figure(figure, Path(output, f"{name}.{figure_format}"))
    return summary


def _astrometry(table: TableLike | None, method: str) -> TableLike | None:
    if table is not None and method != "mixture":
        raise UsageError("only the default method, mixture, can use --astrometry")
    return table


def _with_astrometry(loaded: Loaded, table: TableLike | None) -> Sample:
    return loaded.with_astrometry(None if table is None else Astrometry.read(table, loaded.names))


def _library(
    singles: Spectra | None, objects: TableLike | None, astrometry: TableLike | None
) -> tuple[Library, Table]:
    if singles is None:
        library, sources = bundled_singles(), bundled_sources()
        sources = sources[sources["set"] == "singles"]
        targets = [{name: row[name] for name in ("name", "ra", "dec")} for row in sources]
        loaded = Loaded(library.files.tolist(), library.sample, np.full(len(library), ""), targets)  # type: ignore[arg-type]
        library = replace(library, sample=_with_astrometry(loaded, astrometry))
        return library, Table({"file": library.files, "status": np.full(len(library), OK)})
    loaded = load(list_given(singles), Units())
    types, status = standards().match(loaded.sample)
    status = np.where(
        (status == OK) & ~loaded.sample.is_like_spex(), "does not cover 0.9-2.4 um", status
    )
    status = np.where(loaded.faults == "", status, loaded.faults)
    names = loaded.names if objects is None else object_names(loaded.names, objects)
    files = np.array([Path(name).name for name in loaded.names])
    sample, stars = _with_astrometry(loaded, astrometry), _stars(loaded, names)
    # Folds and blends are drawn by position, so the spectra are put in an order of their own.
    order = np.lexsort([np.nansum(sample.flux, axis=1), types.round(2)])
    order = order[status[order] == OK]
    first_seen = np.full(len(stars), len(stars))
    np.minimum.at(first_seen, stars[order], np.arange(len(order)))
    return Library(sample, types, first_seen[stars], files)[order], Table(
        {"file": loaded.names, "status": status}
    )


def _stars(loaded: Loaded, names: list[str]) -> np.ndarray:
    """Spectra are of one star if they share a name, or their headers point to the same place."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    positions = degrees(
        *(np.array([t.get(axis, "") for t in loaded.targets]) for axis in ("ra", "dec"))
    )
    _, first, same_name = np.unique(names, return_index=True, return_inverse=True)
    links = np.hstack(
        [
            pairs_within(positions, positions, MATCH_RADIUS),
            [np.arange(len(names)), first[same_name]],
        ]
    )
    return connected_components(coo_array((np.ones(links.shape[1]), tuple(links))))[1]


def _real_objects(
    source: TableLike, folder: PathLike | None, astrometry: TableLike | None, library: Library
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
    if trained_on := set(wanted) & set(map(base_name, library.files)):
        raise InputError(
            f"{min(trained_on)} is one of the training singles, so it cannot test them"
        )
    # Of a file's two apertures, the first is its target.
    loaded = load([files[file] for file in dict.fromkeys(file_of.values())], Units())
    if several := set(file_of.values()) - set(loaded.names):
        raise InputError(f"{min(several)} holds several spectra; save each in a file of its own")
    rows = np.array([loaded.names.index(file_of[row]) for row in range(len(entries))])
    sample = _with_astrometry(loaded, astrometry)[rows]
    types = (type_numbers(table.text(name)) for name in ("primary_type", "secondary_type"))
    return RealObjects(sample, np.array(wanted), *types)
