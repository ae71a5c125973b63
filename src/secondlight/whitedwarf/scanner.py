"""Scoring XP spectra, in a form that can be sent to any worker."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from astropy.table import Table, vstack

from secondlight.core.arrow import from_pandas, to_arrow
from secondlight.core.batch import overlapped
from secondlight.core.columns import Columns
from secondlight.core.errors import InputError
from secondlight.core.output import scatter
from secondlight.gaia.columns import wanted_columns, xp_from_arrow
from secondlight.gaia.files import NotXp, Piece, read_piece, tables_from_astropy
from secondlight.gaia.xp import LOWEST_SNR, SCREENED, Release, Xp
from secondlight.spectra.readers import Given
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units
from secondlight.twobody.analysis import Analysis, Outcome
from secondlight.twobody.hypotheses import DWARF
from secondlight.twobody.observation import Surroundings
from secondlight.whitedwarf.binning import CENTRES, RED, bin_spectrum, bin_xp
from secondlight.whitedwarf.catalogue import ALIASES, Catalogue
from secondlight.whitedwarf.instruments import observed, spectrum_response, status_of
from secondlight.whitedwarf.joint import Bands
from secondlight.whitedwarf.map_search import OFF_THE_MAP, XpMap
from secondlight.whitedwarf.screen import is_ordinary

Source: TypeAlias = Piece | Table | Given

CHUNK = 1024
MOST_JOINED = 4096
FEWEST_SCREENED = 10
USUAL_FLUX = 1e-17  # W/m²/nm
# A spectrum that is offered as a white dwarf's, and is a lone dwarf's, is a mistake.
REFUSED = (DWARF,)
WRONG_UNIT_EVIDENCE = 5.0
WRONG_UNIT = {
    -2: "fits far better as F_nu: see --flux-unit",
    2: "fits far better as F_lambda than as F_nu: see --flux-unit",
}


@dataclass(frozen=True)
class Scanner:
    """With `map_only`, the map alone decides, and the companion test is not run."""

    xp_map: XpMap | None = None
    map_only: bool = False
    catalogue: Catalogue | None = None
    only: np.ndarray | None = None
    min_snr: float = LOWEST_SNR
    analysis: Analysis = field(default_factory=Analysis)
    units: Units = field(default_factory=Units)
    bands: Bands | None = None
    screens: bool = False
    # If it is known, spectra of another release are refused, since their ids mean other stars.
    release: Release | None = None
    threads: int = 1  # for one source, since a gzipped file cannot be cut into pieces

    @property
    def settings(self) -> dict[str, object]:
        """Those that take effect."""
        settings: dict[str, object] = {"min_snr": self.min_snr, "flux_unit": self.units.flux}
        settings["wavelength_unit"] = self.units.wavelength
        if self.map_only:
            return settings
        given = {
            "with_catalogue": self.catalogue is not None,
            "with_photometry": self.bands is not None,
        }
        return settings | self.analysis.settings | {"screen": self.screens} | given

    def __call__(self, source: Source) -> Iterator[Table]:
        """At least one table, though it may have no rows."""
        table = None
        for table in overlapped(self._named, self.batches(source), self.threads):
            yield table
        if table is None:
            yield self._named(("", Xp.of_fault("")))[:0]

    def _named(self, item: tuple[str, Xp | Spectrum]) -> Table:
        table = self.score(item[1])
        table["file"] = item[0]
        return table

    def batches(self, *sources: Source) -> Iterator[tuple[str, Xp | Spectrum]]:
        """As `read`, in sizes that suit the test."""
        return _joined(item for source in sources for item in self.read(source))

    def read(self, source: Source) -> Iterator[tuple[str, Xp | Spectrum]]:
        """Batches of XP, or ordinary spectra, each with its name in the `file` column.

        A file that fails gives what it held up to there, and then one row that says why.
        """
        if isinstance(source, Table):
            batches = (
                xp_from_arrow(part, self.only, self.vet) for part in tables_from_astropy(source)
            )
            yield from (("", xp) for xp in batches if xp)
        elif isinstance(source, Given):
            yield from self._ordinary(source)
        else:
            try:
                for xp in read_piece(source, self.only, not self.map_only, self.vet):
                    yield source.name, xp
            except NotXp as error:
                yield from self._ordinary(Given(source.name, source.path), str(error))
            except InputError as error:
                yield source.name, Xp.of_fault(str(error))

    def vet(self, xp: Xp) -> Xp:
        """The refusals that need no correlations."""
        if self.release:
            xp = xp.refusing(
                xp.release != self.release,
                f"from {xp.release.name}, but the ids are {self.release.name}'s",
            )
        if not self.screens:
            return xp
        xp, distance = xp.cut_at(self.min_snr), np.full(len(xp), np.nan)
        is_plain = is_ordinary(
            xp, self.catalogue.of(xp.source_id).distance if self.catalogue else distance
        )
        if self.bands:  # they can show what the spectrum hides
            is_plain &= ~np.isfinite(self.bands.points_of(xp.source_id).flux).any(axis=1)
        # In a sample of white dwarfs, the few that look ordinary are cool ones, and cheap to test.
        is_worthwhile = is_plain.sum() >= max(FEWEST_SCREENED, len(xp) / 4)
        return xp.refusing(is_plain & is_worthwhile, SCREENED)

    def _ordinary(self, given: Given, not_xp: str = "") -> Iterator[tuple[str, Xp | Spectrum]]:
        for entry in given.entries(self.units):
            fault = not_xp if not_xp and entry.fault.startswith("no column") else entry.fault
            yield entry.name, entry.spectrum or Xp.of_fault(fault)

    def score(self, item: Xp | Spectrum) -> Table:
        xp = Xp.of_fault("ok") if isinstance(item, Spectrum) else item.cut_at(self.min_snr)
        table = Table({"source_id": xp.source_id})
        if self.map_only:
            table["status"] = np.where(
                (xp.status == "ok") & ~xp.has_both_bands, "the map needs XP coefficients", xp.status
            )
        else:
            # The first row is always taken, so that the table has its columns.
            rows = np.union1d(0, np.flatnonzero(xp.status == "ok"))
            tested = (
                item if isinstance(item, Spectrum) else xp if len(rows) == len(xp) else xp[rows]
            )
            found, status = (
                vstack([outcome.table for outcome in self.outcomes(tested)]),
                xp.status.copy(),
            )
            status[rows] = found["status"]
            table.update(
                found if len(rows) == len(xp) else scatter(found, rows, len(xp)), copy=False
            )
            table["status"] = status.astype(str)
        table["snr"] = xp.snr().astype(np.float32)
        if self.xp_map:
            table.update(self.xp_map.apply(xp), copy=False)
        if self.map_only:
            off = (table["map_verdict"] == OFF_THE_MAP) & (table["status"] == "ok")
            table["status"][off] = "unlike every source that trained the map"
            table["is_candidate"] = (table["map_verdict"] == "binary") & (table["status"] == "ok")
        return table

    def outcomes(self, item: Xp | Spectrum) -> Iterator[Outcome]:
        if isinstance(item, Spectrum):
            yield self._test_spectrum(item)
            return
        for start in range(0, len(item), CHUNK):
            yield self._test_xp(item[start : start + CHUNK])

    def _test_xp(self, xp: Xp) -> Outcome:
        status, around = xp.status, Surroundings.unknown(len(xp))
        for known in filter(None, (self.catalogue, self.bands.catalogue if self.bands else None)):
            faults = known.faults_of(xp.source_id)
            status = np.where((status == "ok") & (faults != ""), faults, status)
            around = around.completed_by(known.of(xp.source_id))
        binned = bin_xp(replace(xp, values=np.where((status == "ok")[:, None], xp.values, np.nan)))
        status = np.where(status == "ok", status_of(binned), status)
        response, observation = spectrum_response(), observed(binned)
        if self.bands:
            response, observation = (
                self.bands.response,
                observation + self.bands.points_of(xp.source_id).observation(),
            )
        return self.analysis(response, observation, around, status, REFUSED)

    def _test_spectrum(self, spectrum: Spectrum) -> Outcome:
        """Its scale is taken to mean nothing. Without a stated unit, F_ν for F_λ is tried too."""
        binned, unknown = bin_spectrum(spectrum), Surroundings.unknown(1)
        status, response = status_of(binned), spectrum_response(is_xp=False)

        def test(power: int) -> tuple[Outcome, float]:
            """With the evidence for the spectrum as it was given."""
            tilt = CENTRES**power
            if status[0] == "ok":
                tilt *= USUAL_FLUX / np.nanmean((tilt * binned.flux[0])[RED])
            observation = observed(binned).scaled(tilt)
            outcome = self.analysis(response, observation, unknown, status, REFUSED)
            stretch = np.log(tilt[np.isfinite(binned.flux[0])]).sum()
            return outcome, outcome.solutions.log_evidence.sum() + stretch

        outcome, evidence = test(0)
        for power, fault in WRONG_UNIT.items() if self.units.flux is None else ():
            other, its_evidence = test(power)
            if other.table["status"][0] == "ok" and its_evidence > evidence + WRONG_UNIT_EVIDENCE:
                return self.analysis(response, observed(binned), unknown, np.array([fault]))
        return outcome


def _joined(items: Iterable[tuple[str, Xp | Spectrum]]) -> Iterator[tuple[str, Xp | Spectrum]]:
    """The test has a fixed cost for each batch, so those that hold little to test wait for more."""
    for key, run in groupby(items, lambda item: (item[0], getattr(item[1], "layout", None))):
        waiting: list[Xp] = []
        for name, item in run:
            if isinstance(item, Spectrum):
                yield name, item
                continue
            waiting.append(item)
            tested = sum(np.count_nonzero(xp.status == "ok") for xp in waiting)
            if tested >= CHUNK / 4 or sum(map(len, waiting)) >= MOST_JOINED:
                yield name, Xp.join(waiting)
                waiting = []
        if waiting:
            last = Xp.join(waiting)
            half = max(CHUNK // 16, (len(last) + 1) // 2)  # so that no thread idles at the end
            yield from ((key[0], last[at : at + half]) for at in range(0, len(last), half))


def score_frame(frame: Any) -> Any:
    """The companion test, as LSDB's `map_partitions` calls it.

    Args:
        frame: A pandas frame of XP columns, with any of `parallax`, `parallax_error` and `av`.

    Returns:
        A frame with the same index. An empty one still has the usual columns.

    Example:
        >>> import pandas as pd
        >>> len(score_frame(pd.read_parquet("mock/xp.parquet")[:5]))
        5
    """
    scanner = Scanner()
    table = scanner.score(Xp.of_fault("empty"))  # a stand-in row gives the columns their types
    if len(frame):
        xp = xp_from_arrow(
            pa.Table.from_pandas(
                frame[wanted_columns(list(frame.columns), True)], preserve_index=False
            )
        )
        assert xp is not None
        known = from_pandas(frame.select_dtypes("number").reset_index(drop=True))
        known["source_id"] = rows = np.arange(len(frame))  # a frame may repeat an id, or lack one
        scanner = Scanner(catalogue=Catalogue.of_table(Columns(known, ALIASES)), screens=True)
        table = scanner.score(scanner.vet(replace(xp, source_id=rows)))
        table["source_id"] = xp.source_id
    return to_arrow(table).to_pandas()[: len(frame)].set_axis(frame.index)
