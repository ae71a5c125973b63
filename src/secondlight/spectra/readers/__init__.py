"""Every spectrum in a file, a table or a specutils object, whatever its layout."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from astropy.table import Table

from secondlight.core.columns import every_name
from secondlight.core.errors import InputError, UsageError, parsing
from secondlight.core.files import MEGABYTE, PathLike
from secondlight.core.notes import collected, note, some_of
from secondlight.core.reading import Block, read_blocks
from secondlight.spectra.readers import desi, euclid, images, iraf, lamost, sdss, spextool, table
from secondlight.spectra.readers.found import Found
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units

TEXT_LIMIT = 64 * MEGABYTE

Layout = Callable[[Sequence[Block], Units], Iterable[Found]]

# Each yields nothing for a file that is not its own. The first that yields anything has the file.
LAYOUTS: list[Layout] = [desi.spectra, euclid.spectra, sdss.spectra, lamost.spectra]
# Any other file may mix these.
PLAIN_LAYOUTS: list[Layout] = [spextool.spectra, iraf.spectra, images.spectra, table.spectra]
KNOWN_NAMES = every_name(table.ALIASES)


@dataclass(frozen=True)
class Entry:
    """One object: its spectrum, or why there is none. One of several is named `file[label]`."""

    name: str
    spectrum: Spectrum | None = None
    fault: str = ""


@dataclass(frozen=True)
class Given:
    """A file or an object in memory, under the name that its rows get."""

    name: str
    source: Any

    @classmethod
    def of_file(cls, path: Path) -> "Given":
        return cls(str(path), path.absolute())  # a worker may have been started in another folder

    @property
    def paths(self) -> list[Path]:
        return [self.source] if isinstance(self.source, Path) else []

    def entries(self, units: Units) -> list[Entry]:
        return _entries(self.name, self.source, units)


def _entries(name: str, source: Any, units: Units) -> list[Entry]:
    """`source` is a path, a file's blocks, a table, a `Spectrum` or a specutils spectrum."""
    with collected() as notes:
        try:
            with parsing("spectrum"):
                found = _found(source, units)
        except UsageError:
            if not isinstance(source, str | os.PathLike):
                raise
            return [Entry(name, fault="no such file")]
        except InputError as error:
            return [Entry(name, fault=str(error))]
        is_stated = bool(units.flux) or (isinstance(source, Spectrum) and source.is_unit_stated)
        result = [
            _entry(name, label, one, is_stated)
            for label, one in zip(_labels(found), found, strict=True)
        ]
    note(*(f"{name}: {line}" for line in notes))
    return result


def read_spectrum(
    path: PathLike,
    *,
    wavelength_unit: str | None = None,
    flux_unit: str | None = None,
    label: str | None = None,
) -> Spectrum:
    """Read a spectrum from a file in any known layout.

    Args:
        path: The file.
        wavelength_unit: "um", "nm" or "angstrom", in place of what the files say.
        flux_unit: "flam", "fnu" or a unit such as "Jy", in place of what the files say.
        label: Of several spectra in the file, picks the one called `file[label]`.

    Example:
        >>> spectrum = read_spectrum("spectra/L5_standard.fits.gz")
        >>> print(spectrum.wavelength[-1].round())
        3.0
    """
    found = _entries("", _blocks(path), Units(wavelength_unit, flux_unit))
    by_label = {entry.name[1:-1]: entry for entry in found}
    if (entry := by_label.get(label or "")) is None:
        raise InputError(f"holds {len(found)} spectra; pick a label from {some_of(by_label)}")
    if entry.spectrum is None:
        raise InputError(entry.fault)
    return entry.spectrum


def _blocks(path: PathLike) -> list[Block]:
    return read_blocks(path, KNOWN_NAMES, TEXT_LIMIT, table.without_brackets)


def _found(source: Any, units: Units) -> list[Found]:
    if isinstance(source, Spectrum):
        return [Found("", lambda: source)]
    if hasattr(source, "spectral_axis") and not isinstance(source, Table):
        rows = (
            [source] if source.flux.ndim == 1 else map(source.__getitem__, range(len(source.flux)))
        )
        return [Found(None, partial(Spectrum.from_specutils, one, units.flux)) for one in rows]
    if isinstance(source, str | os.PathLike):
        source = _blocks(source)
    blocks = [Block.of(source)] if isinstance(source, Table) else source
    if not (isinstance(blocks, list) and all(isinstance(block, Block) for block in blocks)):
        raise UsageError(f"a {type(source).__name__} is no spectrum; use Spectrum.from_arrays")
    for layout in LAYOUTS:
        if found := list(layout(blocks, units)):
            return found
    if found := [one for layout in PLAIN_LAYOUTS for one in layout(blocks, units)]:
        return found
    shapes = [block.data.shape for block in blocks if block.kind == "image"]
    raise InputError(
        f"an image of shape {shapes[0]} with no wavelengths in its rows or its header"
        if shapes
        else "holds no spectrum"
    )


def _labels(found: list[Found]) -> list[str]:
    """The objects' own where all differ, and otherwise their numbers."""
    own = [one.label for one in found]
    if len(found) == 1:
        return [""]
    if None not in own and len(set(own)) == len(own):
        return list(map(str, own))
    return [str(number) for number in range(1, len(found) + 1)]


def _entry(name: str, label: str, found: Found, is_unit_stated: bool) -> Entry:
    name += f"[{label}]" * bool(label)
    try:
        with parsing("spectrum"):
            spectrum = found.read()
    except InputError as error:
        return Entry(name, fault=str(error))
    target = {**found.target, **spectrum.target}
    return Entry(name, replace(spectrum, target=target, is_unit_stated=is_unit_stated))
