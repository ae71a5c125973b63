"""From objects' photometry to their rows of results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from secondlight.core.output import scatter
from secondlight.sed import vosa
from secondlight.sed.grids import WAVELENGTH, bundled_grid
from secondlight.sed.source import Source
from secondlight.spectra.bands import Band
from secondlight.twobody.analysis import Analysis, Outcome
from secondlight.twobody.describing import TWO_BODIES
from secondlight.twobody.observation import Response, Surroundings
from secondlight.twobody.photometry import LARGEST_ERROR, Photometry, band_response

FEWEST_POINTS = 4  # one more than a single body has parameters
LEAST_COVERAGE = 0.99  # of a band's response, by a model's own wavelengths
# The paper's rules.
LARGEST_PAPER_ERROR, GOLDEN_LIMIT, GOLDEN_SURVEYS = 0.2, 10.0, ("2MASS/", "WISE/")


@dataclass(frozen=True)
class Fitter:
    """`bands` are all that its sources use, in the order of `response`."""

    bands: Sequence[Band]
    response: Response
    analysis: Analysis
    paper_models: list[vosa.Models]
    # Whether each band starts within the grids' own wavelengths.
    covered: np.ndarray

    @classmethod
    def for_sources(
        cls, sources: Sequence[Source], bands: Mapping[str, Band], analysis: Analysis
    ) -> "Fitter":
        used = {name for source in sources for name in source.bands} or {next(iter(bands))}
        response = band_response({name: bands[name] for name in used})
        curves = [bands[name] for name in response.names]
        grids = (
            analysis.wd_grid or bundled_grid("da"),
            analysis.companion_grid or bundled_grid("btsettl"),
        )
        start = max(WAVELENGTH[0], *(grid.reach[:, 0].max() for grid in grids))
        shares = np.array([band.share_between(start, WAVELENGTH[-1]) for band in curves])
        models = vosa.paper_models(*grids, response.matrix)
        return cls(curves, response, analysis, models, shares >= LEAST_COVERAGE)

    def solve(self, sources: Sequence[Source]) -> Outcome:
        given = Photometry.of(sources, self.response.names)
        around = Surroundings.of(sources)
        beyond = np.isfinite(given.flux) & ~self.covered
        noisy = given.is_noisier_than(LARGEST_ERROR) & ~beyond
        points = given.only(~beyond & ~noisy)
        faults = np.array([s.fault for s in sources])
        enough = points.is_detection.sum(axis=1) >= FEWEST_POINTS
        status = np.select(
            [faults != "", enough], [faults, "ok"], f"fewer than {FEWEST_POINTS} usable points"
        )
        outcome = self.analysis(self.response, points.observation(), around, status)
        table, rows, solutions, best = outcome.table, outcome.rows, outcome.solutions, outcome.best

        is_bad, extended = np.zeros((2, *beyond.shape), bool)
        is_bad[rows] = solutions.picked("is_bad", best)
        extended[rows] = self._extended(outcome, best)
        extended &= np.isfinite(points.flux) & (table["status"] == "ok")[:, None]
        points = points.only(~is_bad)
        av = np.where(np.isfinite(around.av[rows]), around.av[rows], solutions.picked("av", best))
        # Each limit that is kept would be one more degree of freedom, and could pass a bad fit.
        tested = points[rows].only(~solutions.kept_limits(best))
        measures = scatter(self._paper_measures(tested, av), rows, len(table))

        table.add_column([source.name for source in sources], 0, "name")
        table.add_column(measures["is_golden"] & table["is_candidate"], 3, "is_golden")
        table["excess_only_in_wise"] = self._only_in_wise(table, points, around)
        table.update(measures[measures.colnames[1:]], copy=False)
        table["points"] = np.isfinite(points.flux).sum(axis=1)
        by_band = {
            "beyond the grids, left out": beyond,
            f"error over {LARGEST_ERROR:.0%}, left out": noisy,
            "fits no model, left out": is_bad,
            "model extended with a blackbody tail": extended,
        }
        lacks_mass = np.asarray(np.isfinite(table["wd_radius"]) & np.isnan(table["wd_mass"]))
        by_object = {
            "no extinction given": np.isnan(around.av),
            "no distance given: no radii, luminosities or white dwarf mass": np.isnan(
                around.distance
            ),
            f"no mass: off the {self.analysis.core} cooling tracks": lacks_mass,
        }
        table["notes"] = self._notes(sources, by_band, by_object)
        return outcome

    def _extended(self, outcome: Outcome, best: np.ndarray) -> np.ndarray:
        """Where a body's flux rests on the blackbody tail that extends its model to the red."""
        nodes = outcome.solutions.picked("node", best)
        ends = np.full(len(best), 1e3)
        for n in np.unique(best).tolist():
            for body, family in enumerate(outcome.solutions.hypotheses[n].families):
                ends[best == n] = np.minimum(ends[best == n], family.reach[nodes[best == n, body]])
        return np.column_stack(
            [band.share_between(0, ends) < LEAST_COVERAGE for band in self.bands]
        )

    def _paper_measures(self, points: Photometry, av: np.ndarray) -> Table:
        """Whether the golden rule holds, and VOSA's measures of the two-body and one-body fits."""
        points = points.only(~points.is_noisier_than(LARGEST_PAPER_ERROR))
        flux = np.where(points.is_limit, 0, points.flux)
        error = vosa.filled_errors(flux, np.where(points.is_limit, points.flux, points.error))
        alone = vosa.best_fits(flux, error, av, self.paper_models)
        pair = alone.pop("binary")
        rules = [
            *((points.is_detection & self._of_survey(name)).any(axis=1) for name in GOLDEN_SURVEYS),
            np.maximum(pair.reduced_chi2, pair.vgf_b) < GOLDEN_LIMIT,
            *(pair.reduced_chi2 < fit.reduced_chi2 for fit in alone.values()),
        ]
        measures = {"is_golden": np.all(rules, axis=0), **vars(pair)}
        for name, fit in alone.items():
            measures |= {f"{name}_reduced_chi2": fit.reduced_chi2, f"{name}_vgf_b": fit.vgf_b}
        return Table(measures | {"av": av}, copy=False)

    def _of_survey(self, prefix: str) -> np.ndarray:
        return np.strings.startswith(self.response.names, prefix)

    def _only_in_wise(self, table: Table, points: Photometry, around: Surroundings) -> np.ndarray:
        """WISE's wide beam blends sources, so pairs and dusty stars are fitted again without it."""
        is_wise = self._of_survey("WISE/")
        others = points.only(~is_wise)
        wanted = np.isin(table["best_model"], TWO_BODIES) & (points.is_detection & is_wise).any(
            axis=1
        )
        wanted &= others.is_detection.any(axis=1)
        if wanted.any():
            engine = self.analysis.engine(self.response)
            again = engine.solve(others[wanted].observation(), around[wanted], draws=16)
            wanted[wanted] = again.probabilities @ again.of_model(*TWO_BODIES) < 0.5
        return wanted

    def _notes(
        self,
        sources: Sequence[Source],
        by_band: dict[str, np.ndarray],
        by_object: dict[str, np.ndarray],
    ) -> list[str]:
        names: list[dict[str, list[str]]] = [{} for _ in sources]
        for own, source in zip(names, sources, strict=True):
            for why, band in source.left_out:
                own.setdefault(f"{why}, left out", []).append(band)
        for why, marked in by_band.items():
            for row, point in np.argwhere(marked).tolist():
                names[row].setdefault(why, []).append(self.response.names[point])
        notes = [[f"{why}: {' '.join(bands)}" for why, bands in own.items()] for own in names]
        for why, marked in by_object.items():
            for row in np.flatnonzero(marked).tolist():
                notes[row].append(why)
        return ["" if s.fault else "; ".join(own) for s, own in zip(sources, notes, strict=True)]
