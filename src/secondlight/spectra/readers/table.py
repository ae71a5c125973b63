"""Spectra in tables: a row for each pixel, or arrays in a row for each spectrum."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial

import numpy as np
from astropy.table import Column, Table

from secondlight.core.arrow import arrow_column
from secondlight.core.cells import CUT_SHORT, Cells
from secondlight.core.columns import Columns, is_filler, plain
from secondlight.core.errors import InputError
from secondlight.core.notes import note, some_of
from secondlight.core.reading import Block
from secondlight.spectra.readers import bad_pixels
from secondlight.spectra.readers.found import Found, are_orders, orders_or_objects, target_of
from secondlight.spectra.spectrum import FEWEST_PIXELS, Spectrum
from secondlight.spectra.units import JANSKY, Units, flux_unit, in_flux_unit, to_microns

ERROR_WORDS = r"err(or)?s?|unc(ertainty)?|sig(ma)?|noise|std(ev)?|sem"
ALIASES = {
    "wavelength": [
        "wave",
        "wl",
        "wav",
        "lambda",
        "lam",
        "spectral_axis",
        "λ",
        "opt_wave",
        "loglam",
    ],
    "flux": ["flam", "f_lambda", "fnu", "flux_density", "signal", "opt_flam"],
    "error": [
        *("flux_error", "flux_err", "flux_uncertainty", "flux_unc", "e_flux", "err", "uncertainty"),
        *("unc", "sigma", "noise", "eflux", "opt_flam_sig"),
    ],
    "variance": ["var", "flux_variance", "flux_var"],
    "inverse_variance": ["ivar", "flux_ivar", "invvar", "opt_flam_ivar"],
    "object": [
        *("name", "target", "source_id", "object_id", "targetid", "designation", "star", "id"),
        *("object_name", "obj", "objname", "target_name", "star_name", "source"),
    ],
    "weight": ["weights"],
}
# Units and conventions that are spelt inside a name, as in `wavelength_nm` or `flux_ujy`.
WAVELENGTH_IN_NAME = re.compile(r"(?<=[_ ])(um|microns?|nm|aa|angstroms?)$", re.IGNORECASE)
FLUX_IN_NAME = re.compile(rf"(?<![a-z]){JANSKY.pattern}|jy|f_?nu", re.IGNORECASE)
# Beside one of these, a FITS file's other tables are its pipeline's records and exposures.
MAIN_TABLES = ("COADD", "EXTRACT1D")


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    tables = [block for block in blocks if block.kind == "table"]
    tables = [block for block in tables if block.name in MAIN_TABLES] or tables
    usable = [block for block in tables if is_spectrum(block.data)]
    if not any(block.kind == "image" for block in blocks):
        usable = usable or tables[:1]  # which will say what it lacks
    if skipped := [b.name or n for n, b in enumerate(tables, 1) if not any(b is u for u in usable)]:
        note(f"skipped tables without wavelength and flux: {some_of(skipped)}")
    for block in usable:
        # The first header's target is at most one of several.
        target = target_of(*[blocks[0].header] * (len(usable) == 1), block.header)
        label = str(block.header.get("SOURCEID") or block.name or "") or None
        columns = _columns(block.data)
        columns.require("wavelength", "flux")
        read = {columns.name(name) for name in ALIASES if name in columns}
        unread = [name for name in columns.aliases["flux"] if name in columns.table.colnames]
        if unread := [name for name in dict.fromkeys(unread) if name not in read]:
            note(f"read column {columns.name('flux')}, and not {some_of(unread)}")
        for name, parts in _objects(columns):
            reads = [partial(_spectrum, part, units) for part in parts]
            wavelengths = [part.as_written("wavelength") for part in parts] if parts[1:] else []
            yield from orders_or_objects(
                wavelengths, reads, {"name": name} if name else target, name or label
            )


def spectrum_from_block(block: Block, units: Units) -> Spectrum:
    return spectrum_from_table(block.data, units)


def spectrum_from_table(table: Table, units: Units) -> Spectrum:
    """For a table that is known to hold one spectrum."""
    columns = _columns(table)
    return _spectrum(_pixel_rows(columns)[0] if _holds_arrays(columns) else columns, units)


def is_spectrum(table: Table) -> bool:
    columns = _columns(table)
    has_both = "wavelength" in columns and "flux" in columns
    return has_both and (len(table) >= FEWEST_PIXELS or _holds_arrays(columns))


def _columns(table: Table) -> Columns:
    """The usual names, then names that merely start like them, then position if unnamed."""
    table = _upright(table)
    names = table.colnames
    errors = [name for name in names if re.search(f"({ERROR_WORDS})($|[_ ])", name.lower())]
    others = {plain(name) for key in ALIASES.keys() - {"flux"} for name in ALIASES[key]}
    others |= {plain(name) for name in names if bad_pixels.is_mark(name)}
    fluxes = [n for n in names if plain(n).startswith("flux") and plain(n) not in others]
    waves = [name for name in names if plain(name).startswith(("wave", "lambda"))]
    aliases = ALIASES | {
        "wavelength": ALIASES["wavelength"] + waves,
        "flux": ALIASES["flux"] + [name for name in fluxes if name not in errors],
    }
    named = Columns(table, aliases)
    if "flux" in named:
        # Beside several flux columns, the error is the one named most like the flux that is read.
        errors.sort(key=lambda name: -SequenceMatcher(a=name, b=named.name("flux")).ratio())
        aliases["error"] = ALIASES["error"] + [name for name in errors if name not in waves]
    elif len(names) <= 3 or names[-1] == f"col{len(names)}":
        aliases = {key: [n] for key, n in zip(("wavelength", "flux", "error"), names, strict=False)}
        if len(names) == 4 and _looks_like_flags(table[names[3]]):
            table = Table([table[name] for name in names], names=[*names[:3], "flag"])
    return Columns(table, aliases)


def _upright(table: Table) -> Table:
    """Without names, a table may have been saved on its side, or with pandas' row numbers."""
    names = table.colnames
    if not names or names[-1] != f"col{len(names)}":
        return table
    if len(table) <= 4 and len(names) >= FEWEST_PIXELS:
        columns = list(np.array([Columns(table, {}).as_written(name) for name in names]).T)
    elif len(names) > 2 and table[names[0]].dtype.kind == "i" and _counts_rows(table[names[0]]):
        columns = list(table.itercols())[1:]
    else:
        return table
    return Table(columns, names=[f"col{n}" for n in range(1, len(columns) + 1)])


def _counts_rows(column: Column) -> bool:
    numbers = np.ma.compressed(column)
    return np.array_equal(numbers, np.arange(len(numbers)))


def without_brackets(text: str) -> str:
    """A two-dimensional array as NumPy prints it, as a table; any other text as it is."""
    if not re.match(r"\s*(array\()?\[\[", text):
        return text
    if "..." in text:
        raise InputError(f"the array {CUT_SHORT}")
    return "\n".join(
        " ".join(row.replace(",", " ").split()) for row in re.findall(r"\[([^][]*)\]", text)
    )


def _looks_like_flags(column: Column) -> bool:
    """As the fourth column of Spextool's text files does."""
    values = np.asarray(column)
    return values.dtype.kind in "iuf" and not np.any(values % 1) and len(np.unique(values)) <= 8


def _objects(columns: Columns) -> Iterator[tuple[str, list[Columns]]]:
    """Each name in the table, or one blank name, with the stretches of pixels that it has."""
    if _holds_arrays(columns):
        rows, names = _pixel_rows(columns), columns.text("object").tolist()
        for name in dict.fromkeys(names):
            yield name, [row for row, own in zip(rows, names, strict=True) if own == name]
        return
    names, first, member = np.unique(columns.text("object"), return_index=True, return_inverse=True)
    if len(names) < 2 or np.median(np.bincount(member)) < FEWEST_PIXELS:  # pixel numbers, say
        yield "", _passes(columns)
        return
    groups = np.split(np.argsort(member, kind="stable"), np.cumsum(np.bincount(member))[:-1])
    for n in np.argsort(first):
        yield str(names[n]), _passes(Columns(columns.table[groups[n]], columns.aliases))


def _passes(columns: Columns) -> list[Columns]:
    """Cut where the wavelengths start again, as in files without headers that were joined."""
    wavelength = columns.as_written("wavelength")
    steps = np.diff(wavelength)
    back = steps * np.nansum(np.sign(steps)) < 0
    runs = np.split(np.arange(len(wavelength)), np.flatnonzero(back) + 1)
    if len(runs) == 1 or min(map(len, runs)) < FEWEST_PIXELS:
        return [columns]
    if are_orders([wavelength[run] for run in runs]):
        return [columns]
    return [Columns(columns.table[run], columns.aliases) for run in runs]


def _holds_arrays(columns: Columns, name: str = "flux") -> bool:
    column = columns.table[columns.name(name)]
    if column.dtype.kind in "biuf":
        return column.ndim > 1
    cell = next((cell for cell in column[:20] if np.ndim(cell) or isinstance(cell, str)), 0)
    return bool(np.ndim(cell)) or bool(re.match(r"\s*(array)?[\[(]|(\S+ ){9}", str(cell)))


def _pixel_rows(columns: Columns) -> list[Columns]:
    """For each row of arrays, a table with a row for each pixel."""
    tables = [Table() for _ in range(len(columns.table))]
    marks = filter(bad_pixels.is_mark, columns.table.colnames)
    for wanted in (n for n in [*columns.aliases, *marks] if n in columns and n != "object"):
        if _holds_arrays(columns, wanted):
            name = columns.name(wanted)
            cells = Cells.of(arrow_column(columns.table[name]))
            for table, values, is_cut in zip(tables, cells.rows(), cells.is_cut_short, strict=True):
                if is_cut or (table.colnames and len(values) not in (0, len(table))):
                    table.meta["fault"] = f"{name} {CUT_SHORT if is_cut else 'has another length'}"
                elif len(values):
                    table[name] = Column(values, unit=getattr(columns.table[name], "unit", None))
    return [Columns(table, columns.aliases) for table in tables]


def _spectrum(columns: Columns, units: Units) -> Spectrum:
    if fault := columns.table.meta.get("fault"):
        raise InputError(fault)
    columns.require("wavelength", "flux")
    wavelength, flux = (columns.as_written(name) for name in ("wavelength", "flux"))
    if plain(columns.name("wavelength")) == "loglam":
        wavelength, units = 10**wavelength, replace(units, wavelength="angstrom")
    in_name = WAVELENGTH_IN_NAME.search(columns.name("wavelength"))
    unit = units.wavelength or (in_name[0] if in_name else columns.unit("wavelength"))
    placed = np.where(wavelength > 0, wavelength, np.nan)
    microns = to_microns(placed, unit) if np.isfinite(placed).any() else placed
    return Spectrum.from_arrays(
        microns,
        np.where(bad_pixels.bad_pixels(columns), np.nan, flux),
        _errors(columns, flux, microns),
        wavelength_unit="um",
        flux_unit=units.flux or _flux_unit(columns, "flux"),
    )


def _errors(columns: Columns, flux: np.ndarray, microns: np.ndarray) -> np.ndarray | None:
    wanted = _flux_unit(columns, "flux")
    if "error" in columns:
        error = columns.as_written("error")
        error = np.where(is_filler(error), np.nan, error)
        return in_flux_unit(error, _flux_unit(columns, "error"), flux, wanted, microns)
    for name, power in (("variance", 0.5), ("inverse_variance", -0.5)):
        if name in columns:
            with np.errstate(divide="ignore", invalid="ignore"):
                error = columns.as_written(name) ** power
            # Pipelines often label a variance with the flux's own unit, which then says nothing.
            squared = flux_unit(columns.unit(name) or "?")
            target = flux_unit(wanted or "?")
            if squared and target and (squared**power).is_equivalent(target):
                return (squared**power).to(target, error)
            return error
    return None


def _flux_unit(columns: Columns, wanted: str) -> str | None:
    stated = columns.unit(wanted)
    in_name = FLUX_IN_NAME.search(columns.name(wanted))
    return in_name[0] if in_name and not (stated and JANSKY.search(stated)) else stated
