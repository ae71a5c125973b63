"""From the columns of an XP table, in any of its spellings, to arrays."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from secondlight.core.arrow import from_arrow
from secondlight.core.cells import CUT_SHORT, Cells
from secondlight.core.columns import Columns, find_column, plain
from secondlight.core.errors import InputError
from secondlight.gaia.xp import DR3, DR4, NO_ID, SCREENED, Release, Xp, look_up

ID_ALIASES = {
    "source_id": [
        "GaiaDR4",
        "gaia_dr4_source_id",
        "GaiaDR3",
        "GaiaEDR3",
        "gaia_dr3_source_id",
        "gaia_source_id",
        "gaia_id",
        "Source",
        "dr3_source_id",
        "id",
        "designation",
    ]
}
PARTS = ("coefficients", "coefficient_errors", "coefficient_correlations")
ARRAY_COLUMNS = [f"{band}_{part}" for band in ("bp", "rp") for part in PARTS] + [
    "flux",
    "flux_error",
]
# Gaia's truncation zeroes every coefficient past the last that it finds significant.
TRUNCATED = 4
LARGE_FILLERS = [-999, -9999, -99999]
# One column per coefficient: bp_coeff_0, BP01, e_bp_coeff_0, bp_coefficient_errors_0, bp_0_error.
ONE_COEFFICIENT = re.compile(
    r"(e|err|error)?([br]p)(?:coef(?:f|ficient)?s?|c)?(err(?:or)?s?)?(\d+)(err(?:or)?)?"
)
Vet = Callable[[Xp], Xp]


def wanted_columns(names: list[str], with_correlations: bool) -> list[str]:
    """The columns worth parsing. Correlations are nine tenths of an archive file."""
    arrays = {
        plain(name) for name in ARRAY_COLUMNS if with_correlations or "correlations" not in name
    }
    source_id = find_column(names, ["source_id", *ID_ALIASES["source_id"]])
    return [
        n
        for n in names
        if n == source_id or plain(n) in arrays or ONE_COEFFICIENT.fullmatch(plain(n))
    ]


def xp_from_arrow(
    table: pa.Table, only: np.ndarray | None = None, vet: Vet = lambda xp: xp
) -> Xp | None:
    """Ids that are not in the sorted array `only` are dropped before any array is parsed.

    Nor are the correlations of any spectra that `vet` screens out.
    """
    name = find_column(table.column_names, ["source_id", *ID_ALIASES["source_id"]])
    if name is None:
        raise InputError("no column source_id")
    ids = _identifiers(table.select([name]))
    if only is not None:
        kept = look_up(ids, only, only, NO_ID) != NO_ID
        table, ids = table.filter(kept), ids[kept]
    if not len(ids):
        return None
    columns = {
        plain(name): column for name, column in zip(table.column_names, table.columns, strict=True)
    }
    columns = _gathered(columns) | columns
    if "bpcoefficients" in columns or "rpcoefficients" in columns:
        xp = _with_correlations(vet(_continuous(ids, columns)), columns)
    elif "flux" in columns:
        xp = vet(_sampled(ids, columns))
    else:
        raise InputError("no columns bp_coefficients and rp_coefficients, nor arrays of flux")
    return replace(xp, status=np.where(ids == NO_ID, "no source_id", xp.status))


def _identifiers(table: pa.Table) -> np.ndarray:
    if pa.types.is_string(table.schema.types[0]):
        # Plain digits are cast at once. The general reader knows the other spellings.
        with suppress(pa.ArrowInvalid):
            table = table.cast(pa.schema([(table.column_names[0], pa.int64())]))
    return Columns(from_arrow(table), ID_ALIASES).identifiers("source_id")


def _gathered(columns: dict[str, pa.ChunkedArray]) -> dict[str, pa.Array]:
    groups: dict[str, dict[int, pa.ChunkedArray]] = {}
    for name, column in columns.items():
        if match := ONE_COEFFICIENT.fullmatch(name):
            part = "coefficienterrors" if match[1] or match[3] or match[5] else "coefficients"
            groups.setdefault(match[2] + part, {})[int(match[4])] = column
    matrices = {
        name: np.column_stack([group[n].cast(pa.float64()).to_numpy() for n in sorted(group)])
        for name, group in groups.items()
    }
    return {
        name: pa.FixedSizeListArray.from_arrays(m.ravel(), m.shape[1])
        for name, m in matrices.items()
    }


def _continuous(ids: np.ndarray, columns: dict[str, pa.ChunkedArray]) -> Xp:
    absent = pa.nulls(len(ids), pa.string())
    coefficients = {b: Cells.of(columns.get(b + "coefficients", absent)) for b in ("bp", "rp")}
    by_size = {DR3.bp_size: DR3, DR4.bp_size: DR4}
    release = _release(coefficients["bp"], by_size, "BP coefficients")
    sizes = {"bp": release.bp_size, "rp": release.rp_size}
    status = np.full(len(ids), "ok", object)
    bands = [
        _coefficients(band, cells, sizes[band], status) for band, cells in coefficients.items()
    ]
    errors = _part("coefficient_errors", sizes, columns, status)
    return Xp(ids, status, release, np.hstack(bands), None if errors is None else np.hstack(errors))


def _with_correlations(xp: Xp, columns: dict[str, pa.ChunkedArray]) -> Xp:
    sizes = {"bp": xp.release.bp_size, "rp": xp.release.rp_size}
    sizes = {band: n * (n - 1) // 2 for band, n in sizes.items()}
    names = [f"{band}coefficientcorrelations" for band in sizes]
    if not all(name in columns for name in names):
        return xp
    rows = np.flatnonzero(xp.status != SCREENED)
    status = xp.status.copy()
    own = status[rows]
    wanted = {n: columns[n] if len(rows) == len(xp) else columns[n].take(rows) for n in names}
    matrices = [np.zeros((len(xp), size), np.float32) for size in sizes.values()]
    for matrix, parsed in zip(
        matrices, _part("coefficient_correlations", sizes, wanted, own) or (), strict=True
    ):
        matrix[rows] = parsed
    status[rows] = own
    return replace(xp, status=status, correlations=tuple(matrices))


def _part(
    name: str, sizes: dict[str, int], columns: dict[str, pa.ChunkedArray], status: np.ndarray
) -> list[np.ndarray] | None:
    """A matrix for each band. What is wrong with a row goes into its `status`."""
    if not all(band + plain(name) in columns for band in sizes):
        return None
    matrices = []
    for band, size in sizes.items():
        # The archive keeps these in single precision, so every format agrees there.
        cells = Cells.of(columns[band + plain(name)], np.float32)
        wrong = (cells.lengths > 1) & (cells.lengths != size) & (status == "ok")
        status[wrong] = f"{band}_{name} does not have {size:,} numbers"
        status[wrong & cells.is_cut_short] = f"{band}_{name} {CUT_SHORT}"
        matrices.append(cells.matrix(size))
    return matrices


def _coefficients(band: str, cells: Cells, size: int, status: np.ndarray) -> np.ndarray:
    """One band's matrix. What is wrong with a row goes into its `status`."""
    matrix, name = cells.matrix(size), band.upper()
    status[~matrix[:, -TRUNCATED:].any(axis=1) & (status == "ok")] = (
        f"{name} coefficients were truncated to zeros; get them again without truncation"
    )
    faulty = np.flatnonzero(~(np.abs(matrix).sum(axis=1) < 1e15) | ~matrix.any(axis=1))
    lengths = cells.lengths[faulty]
    absent = (lengths <= 1) | ((lengths == size) & np.isnan(matrix[faulty]).all(axis=1))
    status[faulty] = np.where(absent, f"missing {name}", f"damaged {name} coefficients")
    status[np.isin(matrix, LARGE_FILLERS).any(axis=1)] = f"fillers among the {name} coefficients"
    status[cells.is_cut_short] = f"{band}_coefficients {CUT_SHORT}"
    matrix[faulty] = np.nan
    return matrix


def _sampled(ids: np.ndarray, columns: dict[str, pa.ChunkedArray]) -> Xp:
    cells = Cells.of(columns["flux"], np.float32)
    release = _release(cells, {DR3.samples: DR3, DR4.samples: DR4}, "flux samples")
    flux, errors = cells.matrix(release.samples).astype(float), None
    if "fluxerror" in columns:
        errors = Cells.of(columns["fluxerror"], np.float32).matrix(release.samples).astype(float)
    flux[~(np.abs(flux) < np.inf) | np.isin(flux, LARGE_FILLERS)] = np.nan
    status = np.where(np.nan_to_num(flux).any(axis=1), "ok", "no usable flux").astype(object)
    status[cells.is_cut_short] = f"flux {CUT_SHORT}"
    return Xp(ids, status, release, flux, errors, is_sampled=True)


def _release(cells: Cells, by_length: dict[int, Release], what: str) -> Release:
    lengths = cells.lengths[~cells.is_cut_short]
    found = [release for length, release in by_length.items() if np.any(lengths == length)]
    if len(found) > 1:
        raise InputError("holds both DR3 and DR4 spectra; keep each release in its own file")
    if not found and len(lengths) > 1 and lengths.min() == lengths.max() > 1:
        expected = " or ".join(
            f"{length} ({release.name})" for length, release in by_length.items()
        )
        raise InputError(f"has {lengths[0]} {what}, not {expected}")
    return found[0] if found else DR3


def xp_to_arrow(xp: Xp) -> pa.Table:
    """Under the archive's column names, so that the result reads like any other XP file."""
    matrices = {"flux": xp.values, "flux_error": xp.errors}
    if not xp.is_sampled:
        matrices = {}
        for n, (band, at) in enumerate(xp.release.bands.items()):
            parts = (
                xp.values[:, at],
                None if xp.errors is None else xp.errors[:, at],
                xp.correlations and xp.correlations[n],
            )
            matrices |= {f"{band}_{name}": part for name, part in zip(PARTS, parts, strict=True)}  # type: ignore[misc]
    arrays = {
        name: pa.FixedSizeListArray.from_arrays(m.ravel(), m.shape[1])
        for name, m in matrices.items()
        if m is not None
    }
    return pa.table({"source_id": xp.source_id} | arrays)
