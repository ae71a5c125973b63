"""Which row of an astrometry table is a spectrum's, and whether its light is that spectrum's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath

import numpy as np

from secondlight.core.errors import InputError
from secondlight.core.matching import base_name, rows_by_file
from secondlight.spectra.sky import moved, pairs_within, separation
from secondlight.ultracool.astrometry import Astrometry
from secondlight.ultracool.identity import Identity, component_of, designated, short_name
from secondlight.ultracool.magnitudes import absolute_j

# These were checked by matching the SpeX library with the UltracoolSheet.
MATCH_RADIUS = 15.0  # arcsec: telescope headers are rough
# A position can date from the first infrared surveys, or from the night itself.
FIRST_YEAR, LAST_YEAR = 1997.0, 2030.0
UNDATED_YEAR = 2015.0
# A row with no proper motion may move at 50 km/s, which is this many times its parallax a year.
USUAL_MOTION = 50 / 4.74
WIDEST_SEARCH = 300.0  # arcsec
LARGEST_TYPE_GAP = 3.5  # subtypes, between a spectrum and its row
SAME_MAGNITUDE = 0.01
UNUSABLE = "needs a J magnitude, and a parallax of four times its stated error"


class Matcher:
    """`files` are all the spectra that it will be asked about, since they may share names."""

    def __init__(self, astrometry: Astrometry, files: Sequence[str]) -> None:
        self.astrometry, text = astrometry, astrometry.text
        self.by_file = rows_by_file(files, text["file"].tolist(), astrometry.origin)
        for file, rows in self.by_file.items():
            if self._best(rows) is None:
                raise InputError(f"the astrometry table has conflicting rows for {file}; keep one")
        # A table that lists files has said which spectra it is for.
        self.is_by_file = bool(np.any(text["file"] != ""))
        self.by_key = _index(text["source_key"].tolist())
        self.by_name = _index(map(_plain_name, astrometry.names))
        self.by_short_name = _index(map(short_name, astrometry.names))

    def match(
        self, identities: Sequence[Identity], types: np.ndarray, names: Sequence[str]
    ) -> tuple[np.ndarray, list[str]]:
        """Each spectrum's row or −1; and `ok`, or why there is none.

        `names` are what the results call them, which for combined repeats is no file.
        """
        nearby = self._nearby(identities)
        matches = [
            self._match(*one, nearby[n])
            for n, one in enumerate(zip(identities, types.tolist(), names, strict=True))
        ]
        return np.array([row for row, _ in matches], int), [status for _, status in matches]

    def _match(self, own: Identity, kind: float, name: str, nearby: list[int]) -> tuple[int, str]:
        rows = self.by_file.get(name) or self.by_file.get(own.file, [])
        if not rows and not self.is_by_file:
            doubts = {}
            if rows := self.by_key.get(own.source_key, []):
                doubts = {row: self._shared_magnitude(row, nearby) for row in rows}
            elif rows := self._named(base_name(name), base_name(own.file)):
                doubts = dict.fromkeys(rows, "")
            elif rows := self._named(own.name) or nearby or self._alike(own):
                doubts = {row: self._doubt(row, own, kind, nearby) for row in rows}
            if doubts and all(doubts.values()):
                return -1, f"{self.astrometry.label(rows[0])} {doubts[rows[0]]}"
            rows = [row for row in rows if not doubts[row]]
        if not rows:
            return -1, "no row"
        row = self._best(rows)
        if row is None or (not self.is_by_file and self._are_several_stars(rows)):
            return -1, f"could be {' or '.join(map(self.astrometry.label, rows[:3]))}"
        return row, "ok" if np.isfinite(self.astrometry.absolute_j[row]) else UNUSABLE

    def _named(self, *names: str) -> list[int]:
        return next(filter(None, (self.by_name.get(_plain_name(name)) for name in names)), [])

    def _alike(self, own: Identity) -> list[int]:
        """Rows whose names shorten to the same, as in J0518-2828, if no position can decide."""
        rows = self.by_short_name.get(short_name(own.name) or short_name(base_name(own.file)), [])
        positions = self.astrometry.positions
        return [row for row in rows if np.isnan(positions[row, 0] + own.position[0])]

    def _best(self, rows: list[int]) -> int | None:
        """The most exact, unless they conflict. Blank ones lose."""
        absolute, error = self.astrometry.absolute_j, self.astrometry.error
        if not (filled := [row for row in rows if np.isfinite(absolute[row])]):
            return rows[0]
        if np.ptp(absolute[filled]) > SAME_MAGNITUDE:
            return None
        return min(filled, key=lambda row: (error[row], absolute[row]))

    def _are_several_stars(self, rows: list[int]) -> bool:
        positions = self.astrometry.positions[rows]
        letters = {component_of(self.astrometry.names[row]) for row in rows}
        return len(letters) > 1 or bool(np.any(separation(positions, positions[:1]) > 3))

    def _doubt(self, row: int, own: Identity, kind: float, nearby: list[int]) -> str:
        """Why a row at the right place may still not hold this spectrum's light."""
        astrometry = self.astrometry
        listed = astrometry.types(row)
        if listed and not min(listed) - LARGEST_TYPE_GAP <= kind <= max(listed) + LARGEST_TYPE_GAP:
            return "" if np.isnan(kind) else "is of another spectral type"
        ours = component_of(own.name) or component_of(PureWindowsPath(own.file).stem)
        theirs = component_of(astrometry.names[row])
        # A wide companion is named after its primary, but catalogued under its own position.
        is_wide = listed and designated(astrometry.names[row]) and not designated(own.name)
        if is_wide and not (theirs or astrometry.lists_a_pair(row)):
            theirs = ours
        if ours != theirs and (len(ours) == 1 or (ours and theirs)):
            return f"is not component {ours} alone"
        if len(ours) < 2 and own.has_neighbour_in_slit and astrometry.lists_a_pair(row):
            return "is the whole system, and the slit resolved it"
        # Only M dwarfs are still contracting when young, and so far brighter than their type.
        excess = absolute_j(np.array(kind)) - astrometry.absolute_j[row]
        if not listed and (excess < -2.5 or excess > np.interp(kind, [18, 22], [4.5, 2])):
            return "is far too bright or too faint for this type"
        return self._shared_magnitude(row, nearby)

    def _shared_magnitude(self, row: int, nearby: list[int]) -> str:
        """Catalogues copy an unresolved survey's magnitude to each component's row."""
        astrometry = self.astrometry
        letters = component_of(self.astrometry.names[row])
        for other in nearby if len(letters) == 1 else ():
            is_sibling = component_of(astrometry.names[other]) not in ("", letters)
            if is_sibling and astrometry.apparent_j[other] == astrometry.apparent_j[row]:
                return f"shares its magnitude with {astrometry.names[other]}"
        return ""

    def _nearby(self, identities: Sequence[Identity]) -> dict[int, list[int]]:
        """For each spectrum, the rows that passed close to its position, nearest first."""
        astrometry = self.astrometry
        nearby: dict[int, list[int]] = defaultdict(list)
        positions = np.array([one.position for one in identities])
        listed = astrometry.positions
        if self.is_by_file or not (np.isfinite(positions).any() and np.isfinite(listed).any()):
            return nearby
        ours, rows = pairs_within(positions, listed, WIDEST_SEARCH)
        years = np.array([one.year for one in identities])[ours]
        motions = astrometry.motions[rows]
        track = np.linspace(FIRST_YEAR, np.nan_to_num(years + 1, nan=LAST_YEAR), 34)
        gap = np.min(
            [
                separation(
                    positions[ours], moved(listed[rows], motions, year - astrometry.epochs[rows])
                )
                for year in track
            ],
            axis=0,
        )
        elapsed = np.abs(np.nan_to_num(years, nan=UNDATED_YEAR) - astrometry.epochs[rows])
        drift = USUAL_MOTION * np.nan_to_num(astrometry.parallax[rows]) / 1000 * elapsed
        is_close = gap < MATCH_RADIUS + np.where(np.isnan(motions).any(axis=1), drift, 0)
        for pair in np.flatnonzero(is_close)[np.argsort(gap[is_close], kind="stable")]:
            nearby[ours[pair]].append(rows[pair])
        return nearby


def _plain_name(name: str) -> str:
    return re.sub(r"[\s_]", "", name.lower().replace("−", "-"))


def _index(keys: Iterable[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    rows.pop("", None)
    return dict(rows)
