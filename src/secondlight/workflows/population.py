"""`ultracool population`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import numpy as np
from astropy.table import Table

from secondlight.core import store
from secondlight.core.columns import Columns
from secondlight.core.destination import TABLE, Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import PathLike
from secondlight.core.job import Job, command
from secondlight.core.metrics import Rate
from secondlight.core.output import described
from secondlight.core.tables import TableLike, read_table
from secondlight.spectra.spectral_types import type_names, type_numbers
from secondlight.ultracool import fraction
from secondlight.ultracool.library import bundled_singles
from secondlight.ultracool.methods import Method
from secondlight.ultracool.population import Binaries, Population
from secondlight.ultracool.registry import DEFAULT, MethodName
from secondlight.ultracool.scoring import Scorer
from secondlight.ultracool.standards import EARLIEST, LATEST
from secondlight.ultracool.templates import NODES
from secondlight.ultracool.trials import Experiment
from secondlight.workflows.results import FigureFormat

SAMPLE = {"spectral_type": ["spt", "type"], "snr": ["s/n"], "status": [], "is_candidate": []}
TRIAL_COLUMNS = (
    *("kind", "method", "star", "other_star", "true_primary", "true_secondary"),
    *("spectral_type", "snr", "is_candidate", "false_alarm", "j_excess"),
)


@command("ultracool population", output=Folder(["shares.csv", "types.csv", "types.{figure}"]))
def population(
    output: PathLike | None = None,
    *,
    assumptions: Population | None = None,
    later_than_t9: Literal["as-t9", "drop"] = "as-t9",
    figure_format: FigureFormat = "png",
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """Simulate field binaries.

    Args:
        output: Folder for the shares and the map of component types.
        assumptions: The field population.
        later_than_t9: Colder components count "as-t9", or "drop" their pairs.
        figure_format: Format of the figures.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        Each group's share, as the assumptions vary.

    Example:
        >>> shares = population(assumptions=Population(size=2000))
        >>> print(shares["share"].max() < 1)
        True
    """
    base, rng = assumptions or Population(), np.random.default_rng(seed)
    variants = {"as given": base}
    for name, step in (("mass_slope", 0.5), ("ratio_slope", 2.0)):
        for value in (getattr(base, name) - step, getattr(base, name) + step):
            variants[f"{name} {value:g}"] = replace(base, **{name: value})
    simulated = {name: variant.simulate(rng) for name, variant in variants.items()}
    rows = [
        (name, group, *asdict(Rate.of(members)).values())
        for name, binaries in simulated.items()
        for group, members in binaries.groups(later_than_t9).items()
    ]
    shares = Table(rows=rows, names=["assumptions", "group", "share", "low", "high", "n"])
    described(shares, {}, **asdict(base), later_than_t9=later_than_t9, seed=seed, simulated=True)
    if output is not None:
        from secondlight.reports.evaluation import draw_population
        from secondlight.reports.figures import write_figure

        binaries = simulated["as given"]
        if later_than_t9 == "as-t9":
            binaries = Binaries(
                binaries.primary.clip(max=LATEST), binaries.secondary.clip(max=LATEST)
            )
        counts = binaries.type_counts()
        cells = [type_names(NODES[index]) for index in np.nonzero(counts)]
        Job.current().write_table(shares, Path(output, "shares.csv"))
        types = Table(
            [*cells, counts[counts > 0].astype(int)],
            names=["primary_type", "secondary_type", "count"],
        )
        Job.current().write_table(types, Path(output, "types.csv"))
        write_figure(
            draw_population(counts, int(counts.sum())), Path(output, f"types.{figure_format}")
        )
    return shares


@command("ultracool population", output=TABLE)
def binary_fraction(
    sample: TableLike,
    output: PathLike | None = None,
    *,
    limited_by: fraction.Limit,
    candidates: int | None = None,
    method: MethodName = DEFAULT,
    false_positive_rate: float = 0.05,
    evaluation: PathLike | None = None,
    assumptions: Population | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Table:
    """Turn a sample's candidates into a binary fraction, or an upper limit.

    Args:
        sample: Each object's `spectral_type` and `snr`, as `classify` writes them.
        output: Table to write. Its extension picks the format.
        limited_by: How the sample was chosen.
        candidates: Their count; by default from `is_candidate`.
        method: The method that found them, whose recall is then measured.
        false_positive_rate: Share of real singles that may be flagged.
        evaluation: A folder that `evaluate` wrote, in place of `method`.
        assumptions: The field population.
        seed: Seed of the random numbers.
        overwrite: Replace files that secondlight did not write; never an input.

    Returns:
        The fraction with its 95% interval.

    Example:
        >>> sample = Table({"spectral_type": ["L5"] * 100, "snr": [80] * 100})
        >>> len(binary_fraction(sample, limited_by="volume", candidates=12, method="indices"))
        1
    """
    table = read_table(
        sample, SAMPLE, "spectral_type", "snr", *["is_candidate"] * (candidates is None)
    )
    scored = np.isin(table.text("status"), ["", "ok"])
    types = type_numbers(table.text("spectral_type"))[scored]
    snr = table.numbers("snr")[scored]
    if not len(types):
        raise InputError(f"{table.origin} has no object whose status is ok")
    if not np.all((types >= EARLIEST - 0.5) & (types <= LATEST + 0.5) & (snr > 0)):
        raise InputError(
            "every scored object in the sample needs an M6-T9 spectral_type and an snr"
        )
    if candidates is None:
        flagged = table.flags("is_candidate")
        false_alarm = table.numbers("false_alarm")
        if np.any(np.where(flagged, 1, -1) * (false_alarm - false_positive_rate) > 1e-6):
            raise UsageError(
                f"the sample's candidates were not chosen at a rate of {false_positive_rate:g}; "
                "pass the --false-positive-rate that classify was given"
            )
        candidates = int(flagged[scored].sum())
    if not 0 <= candidates <= len(types):
        raise UsageError(f"there cannot be {candidates} candidates among {len(types)} objects")

    trials = _bundled_trials(method, seed) if evaluation is None else _saved_trials(evaluation)
    if "false_alarm" in trials.colnames:
        trials["is_candidate"] = trials["false_alarm"] <= false_positive_rate
    if "binary_score" in table and not _are_alike(table, Columns(trials, {})):
        raise UsageError(
            "the sample was scored by another method, or differs in its use of parallaxes; pass "
            "the same --method, or an --evaluation that was made in the same way"
        )
    rng = np.random.default_rng(seed)
    binaries = (assumptions or Population()).simulate(rng)
    result = fraction.binary_fraction(
        types, snr, candidates, limited_by, binaries, Scorer(trials, rng)
    )
    described(result, {}, method=evaluation or method, seed=seed)
    Job.current().write_table(result, output)
    return result


def _bundled_trials(method: MethodName, seed: int) -> Table:
    """They take long to make and do not depend on the sample, so they are kept."""

    def run() -> store.Arrays:
        trials, _ = Experiment(Method(method), bundled_singles()).run(np.random.default_rng(seed))
        return {name: np.asarray(trials[name]) for name in TRIAL_COLUMNS if name in trials.colnames}

    return Table(store.cached(f"trials-{method}-{seed}", ["scikit-learn"], run))


def _saved_trials(evaluation: PathLike) -> Table:
    Job.current().reads(saved := Path(evaluation, "trials.parquet"))
    trials = read_table(saved, {}, "kind", "is_candidate").table
    for name in (name for name in trials.colnames if trials[name].dtype.kind == "f"):
        trials[name] = np.ma.filled(trials[name], np.nan)
    return trials


def _are_alike(*results: Columns) -> bool:
    """Whether they name no two methods, and all or none of them used parallaxes."""
    methods = {name for table in results for name in np.unique(table.text("method")) if name}
    parallaxes = {np.isfinite(table.numbers("j_excess")).any() for table in results}
    return len(methods) <= 1 and len(parallaxes) == 1
