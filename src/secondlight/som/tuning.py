"""The paper's search for a map's settings."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from astropy.table import Table

from secondlight.core.arrays import batches
from secondlight.core.batch import Runner
from secondlight.core.metrics import Rate, detection_rates, folds_by_group
from secondlight.som.labelling import POSITIVE, UNKNOWN, NeuronLabels
from secondlight.som.map import MapSettings, Placement, Som, place_on_each

PAPER_GRID = [
    MapSettings(size, sigma / 10, rate / 10, iterations)
    for size, sigma, rate, iterations in product(
        range(5, 9), range(5, 16), range(1, 11), (100, 500, 1000, 5000, 10_000)
    )
]
HELD_OUT = 3  # one label in this many is kept from the search
BATCH = 10


def search(
    data: np.ndarray,
    labels: np.ndarray,
    seed: int,
    grid: Sequence[MapSettings] = PAPER_GRID,
    jobs: int | None = None,
) -> tuple[Table, dict[str, Rate]]:
    """Every setting's scores from the best down, and the winner's rates on the held-out labels."""
    from sklearn.metrics import f1_score

    known = np.flatnonzero(labels != UNKNOWN)
    held = folds_by_group(known, labels[known], HELD_OUT, np.random.default_rng(seed)) == 0
    is_positive = labels[known] == POSITIVE

    def trials(batch: Sequence[MapSettings]) -> Iterator[tuple[Placement, np.ndarray]]:
        soms = [Som.train(data, settings, np.random.default_rng(seed)) for settings in batch]
        for settings, placed in zip(batch, place_on_each(soms, data), strict=True):
            neurons = placed.neurons[known]
            counted = NeuronLabels.count(neurons[~held], labels[known][~held], settings.size**2)
            yield placed, counted.fraction[neurons] > 0.5

    def scores(batch: Sequence[MapSettings]) -> list[tuple]:
        return [
            (
                *(settings.size, settings.sigma, settings.rate, settings.iterations),
                *(placed.quantization_error, placed.topographic_error),
                f1_score(is_positive[~held], flagged[~held], zero_division=0),
            )
            for settings, (placed, flagged) in zip(batch, trials(batch), strict=True)
        ]

    parts = Runner(jobs=jobs, threads=True).map(scores, batches(grid, BATCH), "Tuning")
    rows = [row for part in parts for row in part]
    table = Table(rows=rows, names=["size", "sigma", "rate", "iterations", "qe", "te", "f1"])
    # The paper's cost is the worst of the three, each scaled to run from 0 to 1.
    table["cost"] = np.max(
        [_scaled(table["qe"]), _scaled(table["te"]), _scaled(-table["f1"])], axis=0
    )
    order = np.argsort(table["cost"], kind="stable")
    ((_, flagged),) = trials([grid[order[0]]])
    return table[order], detection_rates(is_positive[held], flagged[held])


def _scaled(values: np.ndarray) -> np.ndarray:
    return (values - np.min(values)) / (np.ptp(values) or 1)
