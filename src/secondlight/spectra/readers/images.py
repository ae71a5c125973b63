"""Images whose wavelengths are in the header, as IRAF and many pipelines write them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from astropy.table import Table

from secondlight.core.errors import InputError
from secondlight.core.reading import Block
from secondlight.spectra.readers.bad_pixels import is_mark
from secondlight.spectra.readers.found import Found, orders_or_objects, target_of
from secondlight.spectra.readers.table import spectrum_from_table
from secondlight.spectra.units import Units, to_microns

# Extensions that describe the flux image beside them, and the columns that they stand for.
COMPANIONS = {
    "ivar": re.compile(r"IVAR|INVERSE|WEIGHT"),
    "variance": re.compile(r"VAR(IANCE)?$|^STAT$|VARIANCE"),
    "error": re.compile(r"ERR|SIG(MA)?$|^STD|NOISE|UNC"),
    "wavelength": re.compile(r"^WAVE"),
}
OTHER_LIGHT = {"SKY", "BACKGROUND", "MODEL", "CONTINUUM"}
IRAF_BANDS = 4  # spectrum, raw spectrum, background and sigma


def spectra(blocks: Sequence[Block], units: Units) -> Iterator[Found]:
    for block in (b for b in blocks if b.kind == "image" and not _role(b, blocks)):
        if block.name in OTHER_LIGHT or str(block.header.get("CTYPE1")).startswith("MULTISPE"):
            continue
        if (axis := companions(block, blocks).get("wavelength")) is not None:
            wavelength, unit = axis.data, axis.header.get("BUNIT")
        elif has_own_scale(block.header) and not re.match(
            "RA|GLON", block.header.get("CTYPE1", "")
        ):
            wavelength, unit = _wavelengths(block.header, block.hdu.shape[-1])
        else:
            continue
        microns = to_microns(wavelength, units.wavelength or unit)
        yield from spectra_in_image(block, microns, blocks, units)


def spectra_in_image(
    block: Block, microns: np.ndarray, blocks: Sequence[Block], units: Units
) -> Iterator[Found]:
    """An object for each row of flux, unless the rows are orders."""
    columns = _flux_and_error(block.data, block.header)
    stated = {"flux": block.header.get("BUNIT")}
    for name, other in companions(block, blocks).items():
        columns[name] = np.atleast_2d(other.data)
        stated[name] = other.header.get("BUNIT")
    columns["wavelength"] = np.broadcast_to(microns, columns["flux"].shape)
    names = [f"{n} ({stated[n]})" if stated.get(n) and n != "wavelength" else n for n in columns]
    reads = [
        partial(spectrum_from_table, Table(row, names=names), replace(units, wavelength="um"))
        for row in zip(*columns.values(), strict=True)
    ]
    label = None if block.name in ("", "PRIMARY") else block.name
    target = target_of(blocks[0].header, block.header)
    yield from orders_or_objects(list(columns["wavelength"]), reads, target, label)


def companions(block: Block, blocks: Sequence[Block]) -> dict[str, Block]:
    return {
        role: other
        for other in blocks
        if other.kind == "image"
        and (role := _role(other, blocks))
        and other.header.get("EXTVER", 1) == block.header.get("EXTVER", 1)
        and other.hdu.shape[-1] == block.hdu.shape[-1]
    }


def _role(block: Block, blocks: Sequence[Block]) -> str:
    """The column that an extension stands for; empty if it is flux."""
    if block is blocks[0]:
        return ""
    title = f"{block.name} {block.header.get('UTYPE', '')}".upper().strip()  # as astropy's CCDData
    if is_mark(block.name):
        return block.name
    if not title and blocks[0].kind == "image" and block.hdu.shape == blocks[0].hdu.shape:
        return "error" if _is_error(blocks[0].data, block.data) else ""
    return next((role for role, pattern in COMPANIONS.items() if pattern.search(title)), "")


def has_own_scale(header: Mapping[str, Any]) -> bool:
    """Whether the header gives wavelengths, and not just the pixel numbers of a bare WCS."""
    is_stated = header.get("CRVAL1", 0) not in (0, 1) or "WAT2_001" in header or "CUNIT1" in header
    return is_stated and "CRVAL1" in header and "XUNITS" not in header


def _wavelengths(header: Mapping[str, Any], count: int) -> tuple[np.ndarray, str | None]:
    """By the FITS standard, but for IRAF's base-10 logarithms and its way of naming the unit."""
    step = header.get("CD1_1") or header.get("CDELT1", 0) * header.get("PC1_1", 1)
    kind, start = str(header.get("CTYPE1", "")).upper(), header["CRVAL1"]
    if not step or re.match(r"PIX|FREQ|WAVN|ENER|VEL|VRAD|VOPT|....-(TAB|GR|F2)", kind):
        raise InputError("the header gives no wavelength scale that can be read")
    offset = step * (np.arange(1, count + 1) - header.get("CRPIX1", 1))
    named = re.search(r"units=(\w+)", header.get("WAT1_001", ""))
    unit = header.get("CUNIT1") or (named and named[1])
    if header.get("DC-FLAG") == 1 or (kind.startswith("LOG") and start < 6):
        return 10 ** (start + offset), unit
    return (start * np.exp(offset / start) if kind.endswith("-LOG") else start + offset), unit


def _flux_and_error(image: np.ndarray, header: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Each with a row for each aperture."""
    described = [str(header.get(f"BANDID{n}", "")) for n in range(1, 10)]
    sigma = next((n for n, band in enumerate(described) if band.startswith("sigma")), None)
    if image.ndim == 3 and (any(described) or len(image) in (1, IRAF_BANDS)):
        sigma = IRAF_BANDS - 1 if not any(described) and len(image) == IRAF_BANDS else sigma
        return {"flux": image[0]} | ({} if sigma is None else {"error": image[sigma]})
    rows = image.reshape(-1, image.shape[-1])
    if len(rows) == 1 or "APNUM2" in header or str(header.get("CTYPE1")).startswith("MULTISPE"):
        return {"flux": rows}
    if len(rows) == 2 and _is_error(*rows):
        return {"flux": rows[:1], "error": rows[1:]}
    raise InputError(
        f"the header does not say what the rows of an image of shape {image.shape} are; "
        "save each spectrum as a table of wavelength, flux and error"
    )


def _is_error(flux: np.ndarray, other: np.ndarray) -> bool:
    """An error is never negative, and is well below the flux of any spectrum that can be used."""
    return not np.any(other < 0) and bool(np.nanmedian(other) < np.nanmedian(np.abs(flux)) / 4)
