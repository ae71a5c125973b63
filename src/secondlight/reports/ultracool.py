"""An ultracool spectrum and what explains it, as a `Solution`."""

from pathlib import Path

import numpy as np
from astropy.table import Row, Table

from secondlight.reports.plot import Decomposition
from secondlight.reports.solution import Solution
from secondlight.spectra.spectral_types import type_names, type_number
from secondlight.ultracool.model import Explanation
from secondlight.ultracool.sample import CLEAR, TELLURIC_BANDS, WAVELENGTH
from secondlight.ultracool.standards import NO_COVERAGE, standards

FEATURES = (
    *((0.99, "FeH"), (1.15, "H₂O"), (1.25, "K I"), (1.40, "H₂O"), (1.58, "FeH"), (1.67, "CH₄")),
    *((1.87, "H₂O"), (2.20, "CH₄"), (2.30, "CO")),
)


def solution_of(row: Row, flux: np.ndarray, error: np.ndarray, why: Explanation) -> Solution:
    primary, secondary = row["primary_type"], row["secondary_type"]
    either = f"{row['spectral_type']} {row['verdict']}, or " * (not row["is_candidate"])
    names = ("best single", f"{primary} primary", f"{secondary} secondary")
    return _solution(row, f"{either}{primary} + {secondary}", flux, error, why, names)


def refusal_of(row: Row, flux: np.ndarray, error: np.ndarray) -> Solution | None:
    """The spectrum beside the standard that is nearest to it, however far that is."""
    if not np.isfinite(flux[CLEAR]).any():
        return None
    scaled = [Explanation.scaled_to(flux, CLEAR, one, one, one).single for one in standards().flux]
    best = np.nansum(((flux - scaled) * CLEAR) ** 2, axis=1).argmin()
    if row["spectral_type"]:
        best = np.abs(standards().types - type_number(row["spectral_type"])).argmin()
    name, nothing = type_names(standards().types[best]), np.full(len(flux), np.nan)
    why = Explanation(nothing if row["status"] == NO_COVERAGE else scaled[best], nothing, nothing)
    return _solution(row, row["status"], flux, error, why, (f"nearest standard, {name}", "", ""))


def _solution(
    row: Row,
    verdict: str,
    flux: np.ndarray,
    error: np.ndarray,
    why: Explanation,
    names: tuple[str, str, str],
) -> Solution:
    plot = Decomposition(
        f"{Path(row['file']).name}: {verdict}",
        *("Wavelength (µm)", "Fλ (1 at 1.2–1.35 µm)"),
        *(WAVELENGTH, flux, error, why.single, why.primary, why.secondary),
        model_names=names,
        shaded=TELLURIC_BANDS,
        named=FEATURES,
    )
    return Solution(row, why.probabilities, Table(why.samples, copy=False), plot)
