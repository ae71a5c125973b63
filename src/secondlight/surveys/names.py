"""The names that bands go by in catalogues, in VizieR's SED service and in column headings."""

import re
from collections.abc import Collection, Iterable
from functools import cache

import numpy as np
from astropy.table import Table

from secondlight.core.columns import Columns, plain
from secondlight.core.errors import InputError
from secondlight.surveys import known
from secondlight.surveys.columns import error_column, holds_magnitudes
from secondlight.surveys.known import PASSBANDS
from secondlight.surveys.record import Survey

GAIA_G, GAIA_BP, GAIA_RP = (band.id for band in known.GAIA.bands)
# A band's letter with no survey: `Jmag`, `u_mag`, `mag_g`, `yAperMag3`, `V`.
BARE = re.compile(
    r"(?:(?:wavg_)?mag_?(?:psf_)?)?(ks|[ubvgrizyjhk])[_ -]?(?:mag1?|1?apermag3|ap3)?(?: ?\(\w+\))?",
    re.IGNORECASE,
)
# Letters that, standing alone beside the first of each, are velocities and coordinates.
OTHER_LETTERS = {"W": "UV", "X": "YZ", "x": "yz", "l": "b", "L": "B"}
FARTHEST_FROM_COLOURS = 1.5  # mag by which an apparent G, or a g, can lie outside BP and RP


def _shorts(short: str) -> list[str]:
    return ["K", "Ks"] if short == "Ks" else [short]


def _by_letter(survey: Survey) -> dict[str, str]:
    return {short.lower(): band.id for band in survey.bands for short in _shorts(band.short)}


@cache
def _ids() -> dict[str, str]:
    """From a `plain` name that says which survey it is of, to the SVO id."""
    ids: dict[str, str] = {}
    for name, (survey, _, band) in PASSBANDS.items():
        spellings = [name, *band.aliases]
        for prefix in survey.prefixes:
            for short in _shorts(band.short):
                spellings += [prefix + short, short + prefix, f"{short}mag{prefix}"]
        ids |= dict.fromkeys(map(plain, spellings), name)
    return ids


@cache
def _columns() -> dict[str, str]:
    archives = {plain(c): name for name, (_, _, band) in PASSBANDS.items() for c in band.columns}
    prefixed = {
        plain(prefix) + column: name
        for column, name in archives.items()
        for prefix in PASSBANDS[name][0].prefixes
    }
    return prefixed | archives | _ids()


def band_named(name: str) -> str:
    """The SVO id of a band as a cell spells it, or else the name as it is.

    An apostrophe marks another system than SDSS's own, and VizieR's `Gaia:G` is of DR1 or DR2.
    """
    if "'" in name:
        return name
    lookup = _ids() if ":" in name else _columns()
    return lookup.get(plain(name), name)


def _named_columns(names: Iterable[str], own_bands: Collection[str] = ()) -> dict[str, str]:
    lookup = _columns() | {plain(band): band for band in own_bands}
    stems = {
        n: (plain(n), plain(n).removesuffix("mag"), plain(n).removeprefix("mag")) for n in names
    }
    found = {
        n: next((lookup[s] for s in spellings if s in lookup), "") for n, spellings in stems.items()
    }
    found |= {name: lookup.get(plain(name[1:-1]) + "mag", "") for name in found if name[:1] == "["}
    return {name: band for name, band in found.items() if band and "'" not in name}


def _bare_columns(table: Table) -> dict[str, str]:
    """Each with its letter, in the case that it is written in."""
    names = table.colnames
    letters = {name: match[1] for name in names if (match := BARE.fullmatch(name))}
    others = {letter for first, rest in OTHER_LETTERS.items() if first in names for letter in rest}
    return {
        name: letter
        for name, letter in letters.items()
        if name != letter or (name not in others and holds_magnitudes(table, name))
    }


def _is_johnson(letters: Collection[str]) -> bool:
    lower = set(map(str.lower, letters))
    return "b" in lower or ("v" in lower and "z" not in lower)


def _case_counts(table: Table) -> bool:
    """Whether the header tells `Gmag` from `gmag`, as VizieR's do, or is all in one case."""
    colours = [name for name in table.colnames if re.match("(?i)[br]p.?mag", name)]
    return len({band[0].isupper() for band in [*_bare_columns(table).values(), *colours]}) > 1


def gaia_g_column(table: Table) -> str | None:
    """The column of apparent G. VizieR's `GMAG` is absolute, and its `gmag` another survey's."""
    named, bare = _named_columns(table.colnames), _bare_columns(table)
    if explicit := [name for name, band in named.items() if band == GAIA_G]:
        return explicit[0]
    candidates = [n for n, letter in bare.items() if letter in "gG" and not _is_absolute(n, table)]
    if _case_counts(table):
        return next((name for name in candidates if bare[name] == "G"), None)
    others = set(map(str.lower, bare.values())) & set("z" if _is_johnson(bare.values()) else "uriz")
    has_colours = GAIA_BP in named.values() or GAIA_RP in named.values()
    if candidates and others and has_colours:
        raise InputError(
            f"column {candidates[0]} could be Gaia's G or another survey's g; "
            "name it phot_g_mean_mag, sdss_g or ps1_g"
        )
    is_gaia = candidates and not others and (has_colours or bare[candidates[0]] == "G")
    return candidates[0] if is_gaia else None


def _is_absolute(name: str, table: Table) -> bool:
    if name == "GMAG" and any(other.endswith("mag") for other in table.colnames):
        return True
    colours = [
        n for n, band in _named_columns(table.colnames).items() if band in (GAIA_BP, GAIA_RP)
    ]
    if not colours:
        return False
    g, *others = (Columns(table, {}).as_written(column) for column in (name, *colours))
    gap = np.maximum(np.fmin.reduce(others) - g, g - np.fmax.reduce(others))
    return bool(np.sum(gap > FARTHEST_FROM_COLOURS) > np.sum(gap <= FARTHEST_FROM_COLOURS))


def survey_columns(table: Table, survey: Survey) -> dict[str, str]:
    """The magnitude columns of a table that is known to be this survey's, with their SVO ids.

    A cross-match keeps the user's columns too. The survey's own come later, and have errors.
    """
    ids, names = _by_letter(survey), table.colnames
    found = {name: band for name, band in _named_columns(names).items() if band in ids.values()}
    found |= {n: ids[x.lower()] for n, x in _bare_columns(table).items() if x.lower() in ids}
    if twins := [n for n in names if re.fullmatch(".+_[xy12]", n) and n[:-2] in found]:
        raise InputError(f"{twins[0]} and {twins[0][:-2]} could both be the survey's; keep one")
    archives = [plain(column) for band in survey.bands for column in band.columns]

    def rank(name: str) -> tuple[bool, int, bool, int]:
        has_error = error_column(names, name, found[name]) is not None
        place = archives.index(plain(name)) if plain(name) in archives else len(archives)
        has_our_case = name[0] == PASSBANDS[found[name]][2].short[0]
        return has_error, -place, has_our_case, names.index(name)

    chosen = {found[name]: name for name in sorted(found, key=rank)}
    return {chosen[band.id]: band.id for band in survey.bands if band.id in chosen}


def band_columns(table: Table, own_bands: Collection[str] = ()) -> dict[str, str]:
    """The magnitude columns of a table that has one for each band, with their SVO ids.

    Which survey a bare letter is of follows from the other letters beside it.
    """
    found = _named_columns(table.colnames, own_bands)
    if gaia := gaia_g_column(table):
        found[gaia] = GAIA_G
    case_counts = _case_counts(table)
    bare = {
        name: letter
        for name, letter in _bare_columns(table).items()
        if name not in found
        and not (letter in "gG" and _is_absolute(name, table))
        and not (letter == "G" and case_counts)
    }
    for survey, names in _groups(bare, case_counts):
        ids = _by_letter(survey)
        if odd := [name for name in names if bare[name].lower() not in ids]:
            raise _ambiguous(odd[0], bare[odd[0]])
        found |= {name: ids[bare[name].lower()] for name in names}
    return found


def _groups(bare: dict[str, str], case_counts: bool) -> Iterable[tuple[Survey, list[str]]]:
    def take(letters: Collection[str]) -> list[str]:
        taken = [name for name, x in left.items() if (x if case_counts else x.lower()) in letters]
        for name in taken:
            del left[name]
        return taken

    def lower(names: Iterable[str]) -> set[str]:
        return {bare[name].lower() for name in names}

    left = {
        name: x.upper() if x.lower() in ("j", "h", "k", "ks") else x for name, x in bare.items()
    }
    has_sloan = bool(lower(left) & set("gri"))
    infrared = take(["J", "H", "K", "KS", "Y", "Z"] if case_counts else ["j", "h", "k", "ks"])
    is_aperture = [name for name in left if re.search("(?i)ap(er|3)", name)]
    infrared += take({left[name] for name in is_aperture} & set("yz"))
    infrared += take("yz") if infrared and not has_sloan and not case_counts else []
    if lower(infrared) & set("yz") or any(
        re.search("(?i)ap(er|3)|mag1", name) for name in infrared
    ):
        if not lower(infrared) & {"k", "ks"}:
            raise _ambiguous(infrared[0], bare[infrared[0]])
        yield known.VISTA if "ks" in lower(infrared) else known.UKIDSS, infrared
    else:
        yield known.TWOMASS, infrared

    is_capitals = all(x in "URI" for x in left.values()) and "R" in left.values()
    if case_counts or _is_johnson(left.values()) or is_capitals:
        johnson = take("UBVRI" if case_counts else "ubvri")
        if (left and not case_counts) or lower(johnson) == {"i"}:  # a lone I may be DENIS's
            raise _ambiguous(johnson[-1], bare[johnson[-1]])
        yield known.JOHNSON, johnson

    letters = lower(left)
    if left and "v" not in letters and ("u" in letters) == ("y" in letters):
        name = next(iter(left))
        raise _ambiguous(name, bare[name])
    yield (
        known.SKYMAPPER if "v" in letters else known.SDSS if "u" in letters else known.PANSTARRS,
        list(left),
    )


def _ambiguous(name: str, letter: str) -> InputError:
    if letter in [*"ugrizy"]:
        return InputError(
            f"column {name} could be SDSS or Pan-STARRS, among others; "
            f"name it after its survey, such as sdss_{letter} or ps1_{letter}"
        )
    ids = [i for i, (_, _, band) in PASSBANDS.items() if band.short.lower() == letter.lower()]
    return InputError(
        f"column {name} could be of several surveys; name it after its band, such as "
        + " or ".join(ids[:4])
    )
