"""Importing model atmospheres: SVO's text files and Montreal's, in a folder or a tar archive."""

import io
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from secondlight.core import store
from secondlight.core.errors import InputError, UsageError, naming, parsing
from secondlight.core.files import MEGABYTE, PathLike
from secondlight.core.job import Job
from secondlight.core.progress import track
from secondlight.core.reading import read_bytes
from secondlight.sed.grids import WAVELENGTH, Atmosphere, Grid, blackbody

FILE_LIMIT = 512 * MEGABYTE
# Fortran runs its numbers together, and drops the E from a three-digit exponent.
FORTRAN_NUMBER = re.compile(r"(\d\.\d+)E?([-+]\d{2,3})")
MONTREAL_HEADING = re.compile(r"Effective temperature\s*=\s*(\S+)\s+gravity\s*=\s*(\S+).*")


def load_grid(source: PathLike) -> Grid:
    """A grid saved by `import-grid`, or model files."""
    if Path(source).suffix == ".npz":
        return Grid(**store.load(source, "model grid")[0])
    if not Path(source).exists():
        raise UsageError(f"{source}: no such file or folder")
    with naming(source):
        return Grid.from_atmospheres(track(_atmospheres(Path(source)), "Reading model atmospheres"))


def _atmospheres(source: Path) -> Iterator[Atmosphere]:
    for name, content in _files(source):
        with naming(name), parsing("model atmosphere"):
            text = content.decode("latin-1")
            yield from (
                parse_montreal(text) if MONTREAL_HEADING.search(text) else _parse_svo(name, text)
            )


def _files(source: Path) -> Iterator[tuple[str, bytes]]:
    if source.is_dir():
        files = Job.current().find([source], suffixes=None)
        yield from ((path.name, read_bytes(path, FILE_LIMIT)) for path in files)
    elif tarfile.is_tarfile(source):
        with parsing("tar archive"), tarfile.open(source, "r|*") as archive:
            for member in archive:
                if member.size > FILE_LIMIT:
                    raise InputError(
                        f"{member.name} is over the limit of {FILE_LIMIT // MEGABYTE} MB"
                    )
                if member.isfile() and (stream := archive.extractfile(member)):
                    yield Path(member.name).name, stream.read()
    else:
        yield source.name, read_bytes(source, FILE_LIMIT)


def parse_montreal(text: str) -> Iterator[Atmosphere]:
    """Wavelengths in Å, then for each model a heading and Eddington fluxes H_ν."""
    axis, *blocks = MONTREAL_HEADING.split(text)
    count, axis = axis.split(maxsplit=1)
    wavelength = np.array(re.findall(r"\d+\.\d\d", axis)[: int(count)], dtype=float)
    for teff, gravity, numbers in zip(blocks[::3], blocks[1::3], blocks[2::3], strict=True):
        eddington = np.array([f"{m}e{e}" for m, e in FORTRAN_NUMBER.findall(numbers)], dtype=float)
        flux = 4 * np.pi * eddington * 2.99792458e18 / wavelength**2
        yield float(teff), round(float(np.log10(float(gravity))), 2), wavelength / 1e4, flux


def _parse_svo(name: str, text: str) -> Iterator[Atmosphere]:
    """Two columns, with `teff` and `logg` in the header or as `_t3000_g5.00` in the name."""
    header = text[:3000]
    teff, logg = (
        re.search(rf"{word}\s*=\s*([\d.]+)", header, re.IGNORECASE)
        or re.search(rf"_{letter}(\d+\.?\d*)", name)
        for word, letter in (("teff", "t"), ("logg", "g"))
    )
    metallicity = re.search(r"(?:meta\s*=\s*|_z)([-+]?\d\.?\d*)", f"{header} {name}")
    if not (teff and logg) or (metallicity and float(metallicity[1]) != 0):
        return  # a README, or a metallicity that the grid has no axis for
    wavelength, flux = np.loadtxt(io.StringIO(text), usecols=(0, 1)).T
    wavelength, first = np.unique(wavelength, return_index=True)
    flux = flux[first]
    if wavelength[-1] > 5000:
        wavelength = wavelength / 1e4
    else:
        flux = flux / 1e4  # µm, and flux per µm
    inside = (wavelength[0] < WAVELENGTH) & (wavelength[-1] > WAVELENGTH)
    ratio = np.trapezoid(np.interp(WAVELENGTH, wavelength, flux)[inside], WAVELENGTH[inside])
    ratio /= np.trapezoid(blackbody(float(teff[1]))[inside], WAVELENGTH[inside])
    if not 0.3 < ratio < 3:
        raise InputError(
            f"holds {ratio:.2g} times a blackbody's flux, so it is not surface F_lambda"
        )
    yield float(teff[1]), float(logg[1]), wavelength, flux
