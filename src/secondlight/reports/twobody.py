"""The two-body engine's outcome for one object, as a figure's data or as a `Solution`."""

from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Row, Table

from secondlight.reports.plot import Decomposition
from secondlight.reports.solution import Solution
from secondlight.sed.masses import Core
from secondlight.twobody.analysis import Outcome
from secondlight.twobody.describing import draws
from secondlight.twobody.hypotheses import BINARY, DUSTY
from secondlight.twobody.observation import Response
from secondlight.whitedwarf.binning import RED

MILLIJANSKY = 1e29 * 1e-3 / 2.99792458e8  # of 1 W/m²/nm at 1 µm
FEATURES = (
    (434, "Hγ"),
    (486, "Hβ"),
    (589, "Na"),
    (656, "Hα"),
    (715, "TiO"),
    (775, "TiO"),
    (850, "TiO"),
)
NARROW_BANDS = "OAJ/"  # J-PAS has too many to name


@dataclass(frozen=True)
class Curves:
    """What the figures of a batch need, which is far less than its solutions.

    `light` holds, for each object and point: the data, its error, the best single, the best
    pair's two bodies, and any upper limit in place of the data.
    """

    response: Response
    light: np.ndarray
    single_names: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome) -> "Curves":
        solutions, rows, data = outcome.solutions, outcome.rows, outcome.observation
        is_dusty = np.asarray(outcome.table["best_model"] == DUSTY)[rows, None]
        alone = solutions.best(np.array([len(h.families) == 1 for h in solutions.hypotheses]))
        pair = solutions.best(
            np.where(is_dusty, solutions.of_model(DUSTY), solutions.of_model(BINARY))
        )
        light = np.full((len(data), 6, len(solutions.response)), np.nan)
        light[:, 0], light[:, 1] = np.where(np.isnan(data.limit), [data.flux, data.error], np.nan)
        light[:, 5] = data.limit
        light[rows, 2] = solutions.picked("light", alone)[:, 0]
        light[rows, 3:5] = solutions.picked("light", pair)
        names = np.full(len(data), "", object)
        names[rows] = np.array([hypothesis.name for hypothesis in solutions.hypotheses])[alone]
        return cls(solutions.response, light, names)

    def decomposition(self, place: int, name: str, row: Row) -> Decomposition | None:
        """Of the object at this place in the batch, whose result is `row`. None without data."""
        light, response = self.light[place], self.response
        single = "best single" if row["status"] == "ok" else self.single_names[place]
        is_dusty = "best_model" in row.colnames and row["best_model"] == DUSTY
        title = f"{name}: {_verdict(row)}"
        names = (single, "white dwarf", "dust" if is_dusty else "companion")
        spectrum, in_spectrum = None, light[:5, ~response.is_band]
        if len(in_spectrum[0]) and (level := np.nansum(in_spectrum[0, RED])) > 0:
            level /= np.isfinite(in_spectrum[0, RED]).sum()
            flux, error, alone, hot, cool = in_spectrum / level
            spectrum = Decomposition(
                *(title, "Wavelength (nm)", "Fλ (1 at 640–1000 nm)"),
                *(1000 * response.wavelength[~response.is_band], flux, error, alone, hot, cool),
                model_names=names,
                named=FEATURES,
            )
        if not (response.is_band & (light[0] > 0)).any():
            return spectrum
        x, shown = (
            response.wavelength,
            np.flatnonzero(np.isfinite(light[0]) | np.isfinite(light[5])),
        )
        shown = shown[np.argsort(x[shown])]
        in_millijansky = light * np.where(response.is_band, 1000, MILLIJANSKY * x**2)
        flux, error, alone, hot, cool, limits = in_millijansky[:, shown]
        bands = [n for n in shown[response.is_band[shown]] if NARROW_BANDS not in response.names[n]]
        return Decomposition(
            *(title, "Wavelength (µm)", "Fν (mJy)"),
            *(x[shown], flux, error, alone, hot, cool),
            model_names=names,
            is_photometry=True,
            named=tuple((float(x[n]), response.names[n].rpartition(".")[2]) for n in bands),
            spectrum=spectrum,
            limits=limits,
        )


def _verdict(row: Row) -> str:
    if row["status"] != "ok":
        return str(row["status"])
    if "looks_like" not in row.colnames:
        return f"{row['map_verdict']} on the map"
    if row["best_model"] == BINARY:
        return f"{row['companion_type']} giving {row['companion_fraction']:.0%} of the red light"
    return str(row["looks_like"])


def solution_of(outcome: Outcome, name: str, core: Core) -> Solution | None:
    """Of the first object. None if it has no data to draw."""
    row, solutions = outcome.table[0], outcome.solutions
    if not (plot := Curves.of(outcome).decomposition(0, name, row)):
        return None
    solution = Solution(row, {}, Table(), plot)
    if len(solutions) and row["looks_like"]:
        names = [hypothesis.name for hypothesis in solutions.hypotheses]
        chances: dict[str, float] = {}
        for n in np.argsort(-solutions.probabilities[0]):
            chances[names[n]] = chances.get(names[n], 0) + solutions.probabilities[0, n].item()
        solution = replace(solution, probabilities=chances)
    if row["status"] == "ok":
        for key, drawn in draws(solutions, solutions.of_model(row["best_model"]), core).items():
            if np.isfinite(drawn[0]).any():
                solution.samples[key] = np.where(np.isfinite(drawn[0]), drawn[0], np.nan)
    return solution
