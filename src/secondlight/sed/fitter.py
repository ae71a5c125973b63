"""From one object's photometry to its row of results."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from astropy.table import Table

from secondlight.sed import vosa
from secondlight.sed.grids import Grid
from secondlight.sed.masses import Core
from secondlight.sed.models import Models, calibration_covariance
from secondlight.sed.parameters import BLANK_PARAMETERS, describe_bodies
from secondlight.sed.posterior import Body, Measurements
from secondlight.sed.solution import BODIES, Solution
from secondlight.sed.source import Source
from secondlight.spectra.bands import Band

LARGEST_ERROR = 0.2
FEWEST_POINTS = 4
GOLDEN_LIMIT = 10.0
OUTLIER_MISFIT, MOST_OUTLIERS = 4.0, 3
WORST_MISFIT = 5.0
AV_PER_PC, UNKNOWN_AV = 0.0007, 0.2

BLANK_ROW: dict[str, Any] = {
    **{"name": "", "status": "ok", "best_model": "", "is_golden": False, "p_binary": np.nan},
    **BLANK_PARAMETERS,
    **{"excess_only_in_wise": False, "reduced_chi2": np.nan, "vgf": np.nan, "vgf_b": np.nan},
    **{
        f"{body}_{measure}": np.nan
        for body in ("white_dwarf", "dwarf")
        for measure in ("reduced_chi2", "vgf_b")
    },
    **{"misfit": np.nan, "points": 0, "av": np.nan, "notes": ""},
}


@dataclass(frozen=True)
class Fitter:
    """Holds the models' photometry in every band that its sources use."""

    names: list[str]
    wavelength: np.ndarray
    models: dict[str, Models]
    calibration: np.ndarray
    core: Core
    seed: int

    @classmethod
    def for_bands(
        cls,
        bands: dict[str, Band],
        white_dwarfs: Grid,
        dwarfs: Grid,
        core: Core = "carbon-oxygen",
        seed: int = 0,
    ) -> "Fitter":
        names = sorted(bands, key=lambda name: bands[name].pivot)
        curves, wavelength = [bands[n] for n in names], np.array([bands[n].pivot for n in names])
        dust = Grid.of_blackbodies(np.geomspace(400, 1600, 40))
        models = {
            "white_dwarf": Models.from_grid(
                white_dwarfs, curves, (3500, 120_000), 0.02, (6.5, 7, 7.5, 8, 8.5, 9)
            ),
            "dwarf": Models.from_grid(dwarfs, curves, (1000, 7000), 0.02, (4.5, 5, 5.5)),
            "dust": Models.from_grid(dust, curves, (400, 1600), 0.1, (8,)),
        }
        return cls(names, wavelength, models, calibration_covariance(names, wavelength), core, seed)

    def __call__(self, sources: Sequence[Source]) -> Table:
        return Table([BLANK_ROW | {"name": source.name} | self._row(source) for source in sources])

    def solve(self, source: Source) -> tuple[Source, Solution | None, list[str]]:
        """The points that were used, their solution unless they are too few, and notes."""
        source, notes = self._usable(source)
        if np.sum(~source.is_limit) < FEWEST_POINTS:
            return source, None, notes
        solution = self._solution(source)
        # One saturated or mismatched point must not cost the object, but only a few may go.
        for _ in range(min(len(source.bands) // 6, MOST_OUTLIERS)):
            if solution.misfit <= OUTLIER_MISFIT or np.sum(~source.is_limit) <= FEWEST_POINTS:
                break
            worst = solution.worst_point()
            notes.append(f"fits no model, left out: {source.bands[worst]}")
            source = source.only(np.delete(np.arange(len(source.bands)), worst))
            solution = self._solution(source)
        if (extended := np.array(source.bands)[solution.extended_points()]).size:
            notes.append(f"model extended with a blackbody tail: {' '.join(extended)}")
        return source, solution, notes

    def _places(self, source: Source) -> np.ndarray:
        return np.array([self.names.index(band) for band in source.bands], dtype=int)

    def _usable(self, source: Source) -> tuple[Source, list[str]]:
        places = self._places(source)
        covered = (self.models["white_dwarf"].covered & self.models["dwarf"].covered)[places]
        noisy = ~source.is_limit & (source.error > LARGEST_ERROR * source.flux)
        left_out: dict[str, list[str]] = {}
        bands = np.array(source.bands)
        for why, band in (
            *source.left_out,
            *(("beyond the grids", band) for band in bands[~covered]),
            *(("error over 20%", band) for band in bands[covered & noisy]),
        ):
            left_out.setdefault(why, []).append(band)
        notes = [f"{why}, left out: {' '.join(names)}" for why, names in left_out.items()]
        if np.isnan(source.av):
            av = min(AV_PER_PC * source.distance, 1.0) if source.distance > 0 else UNKNOWN_AV
            source = replace(source, av=av, av_error=av)
            notes.append(f"no extinction given: assumed av = {av:.2f} +- {av:.2f}")
        if np.isnan(source.distance):
            notes.append("no distance given: no radii, luminosities or white dwarf mass")
        kept = np.flatnonzero(covered & ~noisy)
        return source.only(kept[np.argsort(places[kept])]), notes

    def _solution(self, source: Source) -> Solution:
        places = self._places(source)
        # The true flux lies between zero and an upper limit, and a model at the limit is 2σ off.
        flux = np.where(source.is_limit, 0.4 * source.flux, source.flux)
        error = np.where(source.error > 0, source.error, vosa.NO_ERROR_KNOWN * flux)
        error = np.where(source.is_limit, 0.3 * source.flux, error)
        data = Measurements(
            self.wavelength[places],
            flux,
            np.diag(error**2) + np.outer(flux, flux) * self.calibration[np.ix_(places, places)],
            float(np.nan_to_num(source.av_error, nan=0.2 * source.av + 0.003)),
            source.distance,
            float(np.nan_to_num(source.distance_error, nan=0.05 * source.distance)),
        )
        bodies = {
            kind: Body(kind, m.seen_through(places, source.av)) for kind, m in self.models.items()
        }
        return Solution.find(data, bodies)

    def _row(self, source: Source) -> dict[str, Any]:
        if source.fault:
            return {"status": source.fault}
        source, solution, notes = self.solve(source)
        row: dict[str, Any] = {
            "points": len(source.bands),
            "av": source.av,
            "notes": "; ".join(notes),
        }
        if solution is None:
            return row | {"status": f"fewer than {FEWEST_POINTS} usable points"}
        measures, passes_golden_rule = _paper_measures(source, solution)
        row |= measures | {"misfit": solution.misfit}
        if solution.misfit > WORST_MISFIT:
            return row | {"status": "no model fits the photometry"}

        best = row["best_model"] = solution.best_model
        row["p_binary"] = solution.probabilities.get("binary", 0.0)
        row["is_golden"] = best == "binary" and passes_golden_rule
        # WISE's wide beam blends sources.
        others = np.flatnonzero([not band.startswith("WISE/") for band in source.bands])
        if len(BODIES[best]) == 2 and 0 < len(others) < len(source.bands):
            row["excess_only_in_wise"] = solution.white_dwarf_explains(others)
        rng = np.random.default_rng([self.seed, zlib.crc32(source.name.encode())])
        row |= describe_bodies(
            BODIES[best], *solution.best.sample(solution.data, rng), source, self.core
        )
        if np.isfinite(row["wd_radius"]) and np.isnan(row["wd_mass"]):
            row["notes"] = "; ".join([*notes, f"no mass: off the {self.core} cooling tracks"])
        return row


def _paper_measures(source: Source, solution: Solution) -> tuple[dict[str, float], bool]:
    """VOSA's measures of the two-body and one-body fits, and whether the golden rule holds."""
    flux = np.where(source.is_limit, 0, source.flux)
    error = vosa.filled_errors(flux, np.where(source.is_limit, source.flux, source.error))
    alone = vosa.best_fits(
        flux, error, *(solution.bodies[kind].models.flux for kind in BODIES["binary"])
    )
    pair = alone.pop("binary")
    measures = asdict(pair)
    for name, fit in alone.items():
        measures |= {f"{name}_reduced_chi2": fit.reduced_chi2, f"{name}_vgf_b": fit.vgf_b}
    surveys = {band.partition("/")[0] for band in np.array(source.bands)[~source.is_limit]}
    return measures, (
        {"2MASS", "WISE"} <= surveys
        and max(pair.reduced_chi2, pair.vgf_b) < GOLDEN_LIMIT
        and all(pair.reduced_chi2 < fit.reduced_chi2 for fit in alone.values())
    )
