"""Wavelength and flux units, as files and people spell them."""

import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from astropy import units as u

from secondlight.core.errors import InputError, UsageError

WAVELENGTH_SPELLINGS = {
    r"[uµμ]m|mu|micr[a-z]*": 1.0,
    r"nm|nanomet[a-z]*": 1e-3,
    r"aa?|å|ang[a-z]*|ång[a-z]*": 1e-4,
}
PER_FREQUENCY = re.compile(r"jy|jansk|hz|(f_?|phot)(nu|ν)|maggie", re.IGNORECASE)
PER_WAVELENGTH = re.compile(r"f_?(lam|λ)|(erg|W).*(m|A|Å)", re.IGNORECASE)
PER_DECADE = re.compile(r"[\de]*(w|ergs?)(s1?)?c?m2(s1?)?|nufnu|lam(bda)?flam(bda)?", re.IGNORECASE)
PREFIXES = {"": "", "m": "m", "milli": "m", "n": "n", "nano": "n"}
PREFIXES |= dict.fromkeys(("u", "µ", "μ", "mu", "micro"), "u")
JANSKY = re.compile(rf"({'|'.join(filter(None, PREFIXES))})?(?:jy|jansk(?:y|ies))", re.IGNORECASE)
PHOTONS = re.compile(r"phot(on|lam|nu)|\bph\b", re.IGNORECASE)
NOT_A_DENSITY = re.compile(r"^(ab ?)?mag|^dn|count|^adu|electron|^e-?/s", re.IGNORECASE)


@dataclass(frozen=True)
class Units:
    """Units that a user states for every file, whatever the files say."""

    wavelength: str | None = None
    flux: str | None = None

    def __post_init__(self) -> None:
        try:
            microns_per(self.wavelength or "um")
        except InputError as error:
            raise UsageError(str(error)) from None
        kinds = (PER_FREQUENCY, PER_WAVELENGTH, PHOTONS)
        if self.flux and not any(kind.search(self.flux) for kind in kinds):
            raise UsageError(
                f"unknown flux unit {self.flux!r}; use flam, fnu, or a unit such as Jy"
            )


@lru_cache
def microns_per(unit: str) -> float:
    for spelling, microns in WAVELENGTH_SPELLINGS.items():
        if re.fullmatch(spelling, unit.strip().lower()):
            return microns
    try:
        return float(u.Unit(unit).to(u.um))
    except ValueError:
        raise InputError(
            f"unknown wavelength unit {unit[:20]!r}; pass --wavelength-unit um, nm or angstrom"
        ) from None


def to_microns(wavelength: np.ndarray, unit: str | None) -> np.ndarray:
    """Without a unit, the range decides: no optical or infrared spectrum fits two of them."""
    if not unit:
        shortest = np.nanmin(wavelength)
        unit = "um" if shortest < 100 else "nm" if shortest < 2500 else "angstrom"
    return wavelength * microns_per(unit)


def wavelength_power(unit: str) -> int:
    """The power of λ that turns flux in this unit into F_λ. Only shapes matter, not the scale."""
    if NOT_A_DENSITY.search(unit):
        raise InputError(f"flux in {unit[:20]} is not calibrated; if it is, pass --flux-unit")
    if PER_DECADE.fullmatch(re.sub(r"[\W_]", "", unit)):
        return -1
    return -2 * bool(PER_FREQUENCY.search(unit)) - bool(PHOTONS.search(unit))


@lru_cache
def flux_unit(name: str) -> u.UnitBase | None:
    """As astropy knows it, for the spellings that files use; None if it is not understood."""
    if (jansky := JANSKY.fullmatch(name.strip())) and name != "MJy":
        return u.Unit(PREFIXES[(jansky[1] or "").lower()] + "Jy")
    name = re.sub(r"\b(A|Å|Ang|[Aa]ngstroms?)(?![A-Za-z])", "AA", name.replace("ergs", "erg"))
    try:
        with warnings.catch_warnings(action="ignore"):
            return u.Unit(name)
    except (ValueError, TypeError):
        return None


def in_flux_unit(
    error: np.ndarray, unit: str | None, flux: np.ndarray, wanted: str | None, microns: np.ndarray
) -> np.ndarray:
    """Uncertainties in `unit`, which may be a percentage, as they are in the flux's unit."""
    if unit in ("%", "percent"):
        return np.abs(flux) * error / 100
    if not unit or not wanted or unit == wanted:
        return error
    given, target = flux_unit(unit), flux_unit(wanted)
    try:
        if given and target:
            with np.errstate(divide="ignore", invalid="ignore"):
                return given.to(target, error, u.spectral_density(microns * u.um))
        if wavelength_power(unit) == wavelength_power(wanted):
            return error
    except ValueError:
        pass
    raise InputError(f"the flux is in {wanted[:30]} and its error in {unit[:30]}; use one unit")
