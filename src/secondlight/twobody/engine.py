"""Weighing every hypothesis for a batch of objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from secondlight.twobody.family import Family, Hypothesis, Nodes
from secondlight.twobody.mishaps import MANY_POINTS, MOST_MISHAPS, Mishaps
from secondlight.twobody.observation import Observation, Response, Surroundings
from secondlight.twobody.solutions import Fit, Solutions, log_odds_of
from secondlight.twobody.sweep import Data, Swept, Trial, sweep

DRAWS = 128
# The mean extinction that is assumed where none is given, in mag: a round value for the local disk.
AV_PER_PC, MOST_AV_ASSUMED = 0.0007, 1.0
# An extinction that is given without an error is taken to be good to this share, and never to
# better than so many mag.
AV_DOUBT, LEAST_AV_ERROR = 0.2, 0.003
LOG_SIZES = (-80, 0)  # of ln (R/D)², which a body that the data hardly see could otherwise leave
UNKNOWN_DISTANCE = (np.log(300.0), 10.0)  # mean and spread of ln pc, which says nothing

# Each body of a pair must give this share of some well-measured point, which errors of calibration
# cannot mimic. Set on field dwarfs for the first, and on the CALSPEC white dwarfs for the second.
LEAST_SHARES = np.array([0.3, 0.09])
WELL_MEASURED = 4.0  # S/N

# The rest only save time, and `tests/test_engine.py` checks that they cost little accuracy.
ROUGH_ERROR = 0.06  # added in the first sweeps, when each body's share of the light is not known
AV_SETTLED, MOST_ROUGH_SWEEPS = 0.15, 6  # these are repeated until A(V) moves by fewer mag
# A plain single's largest χ² per point and offset in ln R, its least lead over a pair in ln odds,
# and the points that it must have more than.
PLAIN_MISFIT, PLAIN_RADIUS, PLAIN_LEAD, FEW_POINTS = 1.5, 0.4, 3.0, 15
HOPELESS = 25.0  # a rival is dropped if its rough χ² is this far past twice the best
CLOSE = 6.0  # hypotheses further than this behind the best, in ln odds, are not refined
FAINTEST_CELL = 2e-3  # nor are cells with less than this share of the best cell's weight
ROUGH_BUDGET, COARSE_BUDGET, FINE_BUDGET = 16, 48, 192  # nodes or pairs that are weighed exactly
# A mishap is tried if it could add this much to ln odds, and bring them this near to the best.
LEAST_GAIN, WITHIN_REACH = 1.0, 2.0


@dataclass(frozen=True, eq=False)
class Engine:
    """Hypotheses as one response sees them. Each family's nodes are worked out on first use."""

    response: Response
    hypotheses: Sequence[Hypothesis]
    _nodes: dict[Family, tuple[Nodes, Nodes, np.ndarray]] = field(default_factory=dict)

    def nodes(self, family: Family) -> tuple[Nodes, Nodes, np.ndarray]:
        if family not in self._nodes:
            self._nodes[family] = family.seen_by(self.response)
        return self._nodes[family]

    def solve(
        self, observation: Observation, around: Surroundings, seed: int = 0, draws: int = DRAWS
    ) -> Solutions:
        """Each object's result depends on nothing but that object and the seed."""
        rng = np.random.default_rng(seed)
        normal = rng.standard_normal((draws // 2, 2))
        deviates = np.column_stack(
            [rng.permutation(draws), np.vstack([normal, -normal])[rng.permutation(draws)]]
        )
        search = _Search(self, observation, around, deviates)
        search.run()
        return Solutions(self.response, self.hypotheses, search.fits, observation, around, seed)


class _Search:
    """Sweeps coarse nodes for the hypotheses worth trying, then fine ones for those in doubt."""

    def __init__(
        self, engine: Engine, observation: Observation, around: Surroundings, deviates: np.ndarray
    ) -> None:
        self.engine, self.observation, self.around = engine, observation, around
        self.deviates, response = deviates, engine.response
        self.seen = np.isfinite(observation.flux)
        self.count = self.seen.sum(axis=1)
        self.reddest = np.where(self.seen, response.wavelength, 0).max(axis=1)
        self.fits = [
            Fit.empty(len(observation), len(response), len(deviates)) for _ in engine.hypotheses
        ]
        self.mishaps = Mishaps(response, observation)
        # By hypothesis: the objects that one more mishap did not help, and the cells to refine.
        self._settled = np.zeros((len(self.fits), len(observation)), bool)
        self._cells: dict[int, list[np.ndarray]] = {}
        self._av_priors: dict[tuple[float, float], np.ndarray] = {}
        # The plain singles with many points that still lead, until a band is found to be wrong.
        self._is_sound = np.zeros(len(observation), bool)

        good = self.seen & (observation.level > WELL_MEASURED * observation.error)
        good = np.where(good.any(axis=1, keepdims=True), good, self.seen)
        has_distance = around.distance > 0
        self.data = Data(
            observation.flux,
            np.nan_to_num(observation.covariance),
            response.calibration,
            np.where(has_distance, np.log(around.distance), UNKNOWN_DISTANCE[0]),
            np.where(has_distance, around.fractional_distance_error, UNKNOWN_DISTANCE[1]) ** 2,
            np.where(good, 1 / observation.level, 0)[:, None] / LEAST_SHARES[:, None],
        )

    def run(self) -> None:
        plain = self._try_common()
        for n, hypothesis in enumerate(self.engine.hypotheses):
            if not hypothesis.is_common_single:
                self._coarse(n, ~plain)
        self._refine()
        is_single = np.array([h.is_common_single for h in self.engine.hypotheses])
        self._is_sound = plain & (self.count > MANY_POINTS) & is_single[self._odds().argmax(axis=1)]
        for _ in range(MOST_MISHAPS if self.engine.response.is_band.any() else 0):
            for n in range(len(self.fits)):
                self._try_mishap(n)

    def _try_common(self) -> np.ndarray:
        """Sweeps the common singles for every object, and returns which are plainly one of them."""
        hypotheses = self.engine.hypotheses
        singles = {h.name: n for n, h in enumerate(hypotheses) if h.is_common_single}
        for n in singles.values():
            self._coarse(n, np.ones(len(self.observation), bool))
        places = np.array(list(singles.values()))
        best = places[self._odds()[:, places].argmax(axis=1)]
        plain = np.zeros(len(best), bool)
        for n, hypothesis in enumerate(hypotheses):
            if hypothesis.common and hypothesis.families[1:]:
                single = singles[hypothesis.families[0].name]
                plain[self._plain(single, n, best == single)] = True
        return plain

    def _refine(self) -> None:
        odds = self._odds()
        for n, is_close in enumerate((odds > odds.max(axis=1, keepdims=True) - CLOSE).T):
            if len(rows := np.flatnonzero(is_close & self.fits[n].was_tried)):
                cells = [marks[rows] for marks in self._cells[n]]
                self.fits[n][rows] = self._sweep(n, rows, self.fits[n][rows], cells=cells)[0]

    def _odds(self) -> np.ndarray:
        return log_odds_of(self.engine.hypotheses, self.fits)

    def _plain(self, single: int, pair: int, wanted: np.ndarray) -> np.ndarray:
        """The objects that this single fits, with a usual radius, and that a companion fits worse.

        Most of a survey is so, and is tried no further. But a few bands fit almost anything.
        """
        alone, (family,) = self.fits[single], self.engine.hypotheses[single].families
        radius = alone.radius(self.around.distance) / family.radius[alone.node[:, 0]]
        fits = (alone.chi2 < PLAIN_MISFIT * self.count) & ~(np.abs(np.log(radius)) > PLAIN_RADIUS)
        rows = np.flatnonzero(wanted & fits & (self.count > FEW_POINTS))
        start = alone[rows]
        start.node[:, 1] = self.engine.hypotheses[pair].families[1].prior.argmax()
        self._keep(pair, rows, *self._sweep(pair, rows, start))
        odds = self._odds()[rows]
        return rows[odds[:, pair] < odds[:, single] - PLAIN_LEAD]

    def _av_prior(self, hypothesis: Hypothesis) -> np.ndarray:
        """Its mean and spread: as given, or else from the distance, or else the family's own."""
        around, usual = self.around, hypothesis.families[0].usual_av
        if usual not in self._av_priors:
            by_distance = np.minimum(AV_PER_PC * around.distance, MOST_AV_ASSUMED)
            error = np.nan_to_num(around.av_error, nan=AV_DOUBT * around.av + LEAST_AV_ERROR)
            choices = [np.isfinite(around.av), np.isfinite(by_distance)]
            mean = np.select(choices, [around.av, by_distance], usual[0])
            spread = np.select(choices, [error, by_distance * max(1, usual[1] / 0.5)], usual[1])
            self._av_priors[usual] = np.column_stack([mean, spread.clip(LEAST_AV_ERROR)])
        return self._av_priors[usual]

    def _sweep(
        self,
        n: int,
        rows: np.ndarray,
        start: Fit,
        slack: np.ndarray | float = 0.0,
        cells: list[np.ndarray] | None = None,
        with_draws: bool = True,
    ) -> tuple[Fit, list[np.ndarray]]:
        """Of the coarse nodes; or, given which `cells` to try, of the fine ones.

        Returns the fit, and for each body the cells that are worth refining.
        """
        hypothesis = self.engine.hypotheses[n]
        views = [self.engine.nodes(family) for family in hypothesis.families]
        nodes = [view[0 if cells is None else 1] for view in views]
        shapes = [(len(rows), len(view[0].cell)) for view in (views[0], views[-1])]
        allowed = cells or [np.ones(shape, bool) for shape in shapes]
        regime = np.column_stack([views[k][1].regime[start.node[:, k]] for k in (0, -1)])
        added = slack + self.mishaps.variance(start, rows)
        trial = Trial(
            start.light, regime, start.av, self._av_prior(hypothesis)[rows], added, *allowed
        )
        deviates = self.deviates[: None if with_draws else 0]
        budget = FINE_BUDGET if cells else COARSE_BUDGET if with_draws else ROUGH_BUDGET
        fit = Fit.empty(len(rows), len(self.engine.response), len(deviates))
        weights = [np.zeros(shape) for shape in shapes]
        out = Swept(
            fit.log_evidence,
            fit.chi2,
            fit.node,
            fit.light,
            fit.av,
            weights[0],
            weights[1],
            fit.draws,
        )
        sweep(self.data, rows, nodes[0], nodes[-1], len(nodes) == 2, trial, budget, deviates, out)
        for k, (_, _, middle) in enumerate(views if cells is None else ()):
            fit.node[:, k] = middle[fit.node[:, k]]
            fit.draws[..., k] = middle[fit.draws[..., k].astype(int)]
        fit.draws[..., 2:].clip(*LOG_SIZES, out=fit.draws[..., 2:])
        fit.is_bad[:], fit.was_tried[:] = start.is_bad, True
        if start.is_bad.any():
            fit.log_evidence[:] += self.mishaps.log_prior(start.is_bad, rows)
        return fit, [w >= FAINTEST_CELL * w.max(axis=1, keepdims=True) for w in weights]

    def _coarse(self, n: int, wanted: np.ndarray) -> None:
        """Rough sweeps find the light and extinction that the covariance needs; then a true one."""
        hypothesis = self.engine.hypotheses[n]
        rows = np.flatnonzero(wanted & (self.reddest > hypothesis.needs))
        if not len(rows):
            return
        level = np.nan_to_num(self.observation.level)
        rough = Fit.empty(len(rows), level.shape[1], 0)
        rough.light[:, 0] = level[rows]
        rough.av[:] = self._av_prior(hypothesis)[rows, 0]
        rough.node[:, 0] = hypothesis.families[0].prior.argmax()
        moving = np.arange(len(rows))
        for _ in range(MOST_ROUGH_SWEEPS):
            start, slack = rough[moving], (ROUGH_ERROR * level[rows[moving]]) ** 2
            rough[moving] = after = self._sweep(n, rows[moving], start, slack, with_draws=False)[0]
            moving = moving[np.abs(after.av - start.av) > AV_SETTLED]
            if not len(moving):
                break
        hopeful = rough.chi2 < HOPELESS + 2 * np.min([fit.chi2[rows] for fit in self.fits], axis=0)
        hopeful |= hypothesis.common
        if hopeful.any():
            self._keep(n, rows[hopeful], *self._sweep(n, rows[hopeful], rough[hopeful]))

    def _keep(self, n: int, rows: np.ndarray, fit: Fit, good_cells: list[np.ndarray]) -> None:
        self.fits[n][rows] = fit
        if n not in self._cells:
            self._cells[n] = [
                np.zeros((len(self.observation), c.shape[1]), bool) for c in good_cells
            ]
        for every, own in zip(self._cells[n], good_cells, strict=True):
            every[rows] = own

    def _try_mishap(self, n: int) -> None:
        """One more, wherever that could make this hypothesis matter."""
        fit = self.fits[n]
        if not len(rows := np.flatnonzero(fit.was_tried & ~self._settled[n])):
            return
        odds, gain = self._odds(), self.mishaps.most_gain(fit)[rows]
        leading = odds.max(axis=1)
        could_win = (gain > LEAST_GAIN) & (odds[rows, n] + gain > leading[rows] - WITHIN_REACH)
        # Where one star fits many points, and with no band wrong, none is wrong for its rivals.
        rows = rows[could_win & (~self._is_sound | (odds[:, n] == leading))[rows]]
        if not len(rows):
            return
        self._settled[n, rows] = True
        rows, tried = self._likeliest_mishap(n, rows)
        # It is refined only if it is close, and could win with a further mishap.
        hope = tried.log_evidence + self.mishaps.most_gain(tried, rows).clip(0)
        is_worthwhile = tried.log_evidence > fit.log_evidence[rows] - CLOSE
        is_worthwhile &= hope + np.log(self.engine.hypotheses[n].odds) > leading[rows] - CLOSE
        if not len(rows := rows[is_worthwhile]):
            return
        coarse, cells = self._sweep(n, rows, tried[is_worthwhile])
        fine = self._sweep(n, rows, coarse, cells=cells)[0]
        is_better = fine.log_evidence > fit.log_evidence[rows]
        mended = rows[is_better]
        fit[mended] = fine[is_better]
        self._settled[n, mended] = self._is_sound[mended] = False

    def _likeliest_mishap(self, n: int, rows: np.ndarray) -> tuple[np.ndarray, Fit]:
        """The rows that can have one more, and the rough fit with it."""
        which, trials = self.mishaps.trials(self.fits[n][rows].without_draws(), rows)
        rows = rows[which]
        tried = self._sweep(n, rows, trials, with_draws=False)[0]
        by_merit = np.argsort(-tried.log_evidence, kind="stable")
        best = by_merit[np.unique(rows[by_merit], return_index=True)[1]]
        return rows[best], tried[best]
