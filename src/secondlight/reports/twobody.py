"""The two-body engine's outcome for one object, as a figure's data or as a `Solution`."""

import numpy as np
from astropy.table import Table

from secondlight.reports.plot import Decomposition
from secondlight.reports.solution import Solution
from secondlight.sed.masses import Core
from secondlight.twobody.analysis import Outcome
from secondlight.twobody.describing import draws
from secondlight.twobody.hypotheses import BINARY, DUSTY
from secondlight.whitedwarf.binning import RED

MILLIJANSKY = 1e29 * 1e-3 / 2.99792458e8  # of 1 W/m²/nm at 1 µm


def decomposition_of(outcome: Outcome, place: int, name: str) -> Decomposition:
    """`place` counts the objects that were solved. A spectrum with bands is drawn as photometry."""
    row, solutions = outcome.table[outcome.rows[place]], outcome.solutions
    response, data = solutions.response, solutions.observation[place : place + 1]
    is_dusty = row["best_model"] == DUSTY
    kinds = (
        np.array([len(hypothesis.families) == 1 for hypothesis in solutions.hypotheses]),
        solutions.of_model(DUSTY if is_dusty else BINARY),
    )
    alone, pair = (solutions.fits[solutions.best(among)[place]] for among in kinds)
    curves = np.array([data.flux[0], data.error[0], alone.light[place, 0], *pair.light[place]])
    verdict = row["looks_like"] if row["status"] == "ok" else row["status"]
    if row["is_candidate"]:
        verdict = f"{row['companion_type']} giving {row['companion_fraction']:.0%} of the red light"
    x, is_photometry = response.wavelength, bool((response.is_band & np.isfinite(curves[0])).any())
    if is_photometry:
        curves *= np.where(response.is_band, 1000, MILLIJANSKY * x**2)
        shown = np.flatnonzero(np.isfinite(curves[0]))
        shown, labels = shown[np.argsort(x[shown])], ("Wavelength (µm)", "Fν (mJy)")
    else:
        shown, labels = (
            np.flatnonzero(~response.is_band),
            ("Wavelength (nm)", "Fλ (1 at 640–1000 nm)"),
        )
        x, curves = 1000 * x, curves / np.nanmean(curves[0, shown][RED])
    parts = ("white dwarf", "dust" if is_dusty else "companion")
    flux, error, single, primary, secondary = curves[:, shown]
    return Decomposition(
        f"{name}: {verdict}",
        *labels,
        x[shown],
        flux,
        error,
        single,
        primary,
        secondary,
        parts,
        is_photometry,
    )


def solution_of(outcome: Outcome, name: str, core: Core) -> Solution:
    """Of the first object that was solved."""
    row, solutions = outcome.table[outcome.rows[0]], outcome.solutions
    names = [hypothesis.name for hypothesis in solutions.hypotheses]
    chances = sorted(
        zip(names, solutions.probabilities[0].tolist(), strict=True), key=lambda x: -x[1]
    )
    samples = Table()
    if row["status"] == "ok":
        drawn = draws(solutions, solutions.of_model(row["best_model"]), core)
        known = {
            key: np.where(np.isfinite(rows[0]), rows[0], np.nan) for key, rows in drawn.items()
        }
        samples = Table({key: values for key, values in known.items() if np.isfinite(values).any()})
    return Solution(row, dict(chances), samples, decomposition_of(outcome, 0, name))
