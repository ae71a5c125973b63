"""The one way into the engine, for spectra and photometry alike."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from astropy.table import Table

from secondlight.core.errors import UsageError
from secondlight.core.output import scatter
from secondlight.sed.grids import Grid
from secondlight.sed.masses import Core
from secondlight.twobody.describing import best_hypotheses, describe
from secondlight.twobody.engine import Engine
from secondlight.twobody.hypotheses import PAIR_RATE, hypotheses
from secondlight.twobody.observation import Observation, Response, Surroundings
from secondlight.twobody.solutions import Solutions

_engine = lru_cache(maxsize=8)(Engine)


@dataclass(frozen=True)
class Outcome:
    """`table` and `observation` have a row for every object. `solutions` has an entry for each of
    `rows`, and `best` the hypothesis that describes it."""

    table: Table
    observation: Observation
    rows: np.ndarray
    solutions: Solutions
    best: np.ndarray


@dataclass(frozen=True)
class Analysis:
    """`pair_rate` is the share of the sample expected to be pairs. A candidate's probability of
    being one is above `min_probability`."""

    pair_rate: float = PAIR_RATE
    min_probability: float = 0.5
    core: Core = "carbon-oxygen"
    seed: int = 0
    wd_grid: Grid | None = None
    companion_grid: Grid | None = None

    def __post_init__(self) -> None:
        if not (0 < self.pair_rate < 1 and 0 < self.min_probability < 1):
            raise UsageError("the pair rate and the lowest probability must lie between 0 and 1")

    @property
    def settings(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("pair_rate", "min_probability", "core")}

    def engine(self, response: Response) -> Engine:
        return _engine(response, hypotheses(self.pair_rate, self.wd_grid, self.companion_grid))

    def __call__(
        self,
        response: Response,
        observation: Observation,
        around: Surroundings,
        status: np.ndarray,
        refusing: tuple[str, ...] = (),
    ) -> Outcome:
        """Only objects whose `status` is ok are solved. Those best fitted by a model in `refusing`
        are refused, as those that look like any rival are."""
        rows = np.flatnonzero(status == "ok")
        engine = self.engine(response)
        solutions = engine.solve(observation[rows], around[rows], self.seed)
        best = best_hypotheses(solutions, self.min_probability)
        solved = describe(solutions, best, self.core, refusing)
        accepted = np.asarray(solved["status"] == "ok")
        table = scatter(solved[accepted], rows[accepted], len(status))
        status = status.astype(object)
        status[rows] = solved["status"]
        table["status"] = status.astype(str)
        table.update(scatter(solved["looks_like", "misfit"], rows, len(status)), copy=False)
        return Outcome(table, observation, rows, solutions, best)
