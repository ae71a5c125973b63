"""From coefficients to flux. GaiaXPy's calibration is linear, so it is read out as matrices."""

import io
from contextlib import redirect_stderr
from functools import cache
from typing import Any

import numpy as np

from secondlight.core import store
from secondlight.gaia.xp import DR3, Release, Xp


def corrected_coefficients(xp: Xp) -> np.ndarray:
    """With the offsets that GaiaXPy adds to DR4 coefficients, chosen by each band's first."""
    if xp.release == DR3:
        return xp.values
    tables, values = _matrices(xp.release), xp.values.copy()
    for band, at in xp.release.bands.items():
        index = np.searchsorted(tables[f"{band}_limits"][:-1], values[:, at][:, 0])
        values[:, at] += tables[f"{band}_offsets"][index]
    return values


def calibration_matrix(release: Release) -> np.ndarray:
    """Coefficients times this is flux in W/m²/nm at `release.wavelength`."""
    return _matrices(release)["flux"]


def calibrated_flux(xp: Xp) -> np.ndarray:
    return (
        xp.values if xp.is_sampled else corrected_coefficients(xp) @ calibration_matrix(xp.release)
    )


def covariance_through(xp: Xp, matrix: np.ndarray) -> np.ndarray:
    """The covariance of `coefficients @ matrix`; NaN without errors. Missing correlations are 0.

    For each band it is (D A)ᵀ R (D A), with errors D, correlations R and that band's rows A.
    """
    errors = np.full_like(xp.values, np.nan) if xp.errors is None else xp.errors
    errors = np.where((errors > 0) & (errors < np.inf), errors, np.nan)
    covariance = np.zeros((len(xp), matrix.shape[1], matrix.shape[1]))
    for n, band in enumerate(xp.release.bands.values()):
        reached = slice(*np.flatnonzero(matrix[band].any(axis=0))[[0, -1]] + [0, 1])
        scaled = errors[:, band, None] * matrix[band, reached]
        correlated = scaled if xp.correlations is None else _square(xp.correlations[n]) @ scaled
        covariance[:, reached, reached] += scaled.mT @ correlated
    return covariance


def _square(triangles: np.ndarray) -> np.ndarray:
    size = int(np.sqrt(2 * triangles.shape[1])) + 1
    index = np.full((size, size), -1)
    index[np.tril_indices(size, -1)] = np.arange(triangles.shape[1])
    padded = np.ones((len(triangles), triangles.shape[1] + 1))
    padded[:, :-1] = triangles
    padded[~(np.abs(padded) <= 1).all(axis=1), :-1] = 0
    return np.take(padded, np.maximum(index, index.T), axis=1)


@cache
def jpas_matrix(release: Release) -> tuple[np.ndarray, np.ndarray]:
    """Band names, and the matrix from coefficients to their flux in Jy."""
    arrays = store.cached(f"jpas-{release.name}", ["gaiaxpy"], lambda: _read_out_jpas(release))
    return arrays["names"], arrays["flux"]


@cache
def _matrices(release: Release) -> store.Arrays:
    return store.cached(f"xp-{release.name}", ["gaiaxpy"], lambda: _read_out(release))


def _on_unit_vectors(function: Any, release: Release, **options: Any) -> Any:
    import pandas as pd

    identity = np.eye(release.bp_size + release.rp_size)
    columns: dict[str, Any] = {"source_id": np.arange(1, len(identity) + 1)}
    for band, at in release.bands.items():
        size = identity[:, at].shape[1]
        columns[f"{band}_n_parameters"], columns[f"{band}_standard_deviation"] = size, 1.0
        columns[f"{band}_coefficients"] = list(identity[:, at])
        columns[f"{band}_coefficient_errors"] = [np.ones(size)] * len(identity)
        columns[f"{band}_coefficient_correlations"] = [np.zeros(size * (size - 1) // 2)] * len(
            identity
        )
    options |= {"save_file": False, "input_correction": False, "disable_info": True}
    # GaiaXPy prints that these rows have no solution_id, and takes logs of their negative fluxes.
    with redirect_stderr(io.StringIO()), np.errstate(all="ignore"):
        return function(pd.DataFrame(columns), release=release.name.lower(), **options)


def _read_out(release: Release) -> store.Arrays:
    import gaiaxpy

    spectra, _ = _on_unit_vectors(gaiaxpy.calibrate, release)
    arrays = {"flux": np.stack(spectra["flux"])}
    if release != DR3:
        from gaiaxpy.input_reader.input_correction import prepare_corrections

        for band, table in prepare_corrections().items():
            arrays |= {f"{band}_limits": table["mag_max"], f"{band}_offsets": table["corr"]}
    return arrays


def _read_out_jpas(release: Release) -> store.Arrays:
    import gaiaxpy

    system = getattr(gaiaxpy.PhotometricSystem, f"{release.name}_JPAS")
    photometry = _on_unit_vectors(gaiaxpy.generate, release, photometric_system=system)
    columns = [name for name in photometry if "_flux_" in name and "_error_" not in name]
    spelling = {"uJava": "uJAVA", "u": "uJPAS"}
    names = [
        f"OAJ/JPAS.{spelling.get(short, short)}"
        for short in (c.rpartition("_")[2] for c in columns)
    ]
    return {"names": np.array(names), "flux": 1e26 * photometry[columns].to_numpy()}  # from W/m²/Hz


def at_unit_visual(flux: np.ndarray, release: Release) -> np.ndarray:
    """Rows of calibrated flux, scaled to 1 near 550 nm."""
    return flux / flux[:, np.abs(release.wavelength - 0.55) < 0.02].mean(axis=1, keepdims=True)
