"""Scoring XP spectra, in a form that can be sent to any worker."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from astropy.table import Table, vstack

from secondlight.core.arrays import batches
from secondlight.core.batch import overlapped
from secondlight.core.output import scatter
from secondlight.gaia.xp import LOWEST_SNR, SCREENED, Release, Xp
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units
from secondlight.twobody.analysis import Analysis, Outcome
from secondlight.twobody.hypotheses import DWARF
from secondlight.twobody.observation import Surroundings
from secondlight.whitedwarf.binning import CENTRES, RED, bin_spectrum, bin_xp
from secondlight.whitedwarf.catalogue import Catalogue
from secondlight.whitedwarf.instruments import observed, spectrum_response, status_of
from secondlight.whitedwarf.joint import Bands
from secondlight.whitedwarf.map_search import OFF_THE_MAP, XpMap
from secondlight.whitedwarf.reading import Item, Reader, XpSource, rebatched
from secondlight.whitedwarf.screen import is_ordinary

CHUNK = 1024
FEWEST_SCREENED, LEAST_SCREENED_SHARE = 10, 0.25
USUAL_FLUX = 1e-17  # W/m²/nm
# A spectrum that is offered as a white dwarf's, and is a lone dwarf's, is a mistake.
REFUSED = (DWARF,)
WRONG_UNIT_EVIDENCE = 5.0  # in ln Z, by which the other convention must win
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

    def __call__(self, source: XpSource) -> Iterator[Table]:
        """At least one table, though it may have no rows."""
        table = None
        for table in overlapped(self._named, self.batches(source), self.threads):
            yield table
        if table is None:
            yield self._named(("", Xp.of_fault("")))[:0]

    def _named(self, item: Item) -> Table:
        table = self.score(item[1])
        table["file"] = item[0]
        return table

    def batches(self, *sources: XpSource) -> Iterator[Item]:
        read = Reader(self.only, not self.map_only, self.units)
        return rebatched(item for source in sources for item in read(source, self.vet))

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
        is_worthwhile = is_plain.sum() >= max(FEWEST_SCREENED, LEAST_SCREENED_SHARE * len(xp))
        return xp.refusing(is_plain & is_worthwhile, SCREENED)

    def score(self, item: Xp | Spectrum) -> Table:
        """A row for each spectrum."""
        xp = Xp.of_fault("ok") if isinstance(item, Spectrum) else item.cut_at(self.min_snr)
        if self.map_only:
            return self._by_map(xp.for_the_map())
        if isinstance(item, Spectrum):
            return self.rows_of(xp, self._test_spectrum(item).table)
        # The first row is always taken, so that the table has its columns.
        rows = np.union1d(0, np.flatnonzero(xp.status == "ok"))
        is_whole = len(rows) == len(xp)
        found = vstack([outcome.table for outcome in self.outcomes(xp if is_whole else xp[rows])])
        if not is_whole:
            status = xp.status.copy()
            status[rows] = found["status"]
            found = scatter(found, rows, len(xp))
            found["status"] = status.astype(str)
        return self.rows_of(xp, found)

    def rows_of(self, xp: Xp, found: Table) -> Table:
        """What was found, after each spectrum's id and before its S/N and its place on any map."""
        table = Table({"source_id": xp.source_id})
        table.update(found, copy=False)
        table["snr"] = xp.snr().astype(np.float32)
        if self.xp_map:
            table.update(self.xp_map.apply(xp), copy=False)
        return table

    def _by_map(self, xp: Xp) -> Table:
        table = self.rows_of(xp, Table({"status": xp.status}))
        off = (table["map_verdict"] == OFF_THE_MAP) & (table["status"] == "ok")
        table["status"][off] = "unlike every source that trained the map"
        table["is_candidate"] = (table["map_verdict"] == "binary") & (table["status"] == "ok")
        return table

    def outcomes(self, item: Xp | Spectrum) -> Iterator[Outcome]:
        if isinstance(item, Spectrum):
            yield self._test_spectrum(item)
            return
        yield from map(self._test_xp, batches(item, CHUNK))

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
            response = self.bands.response
            observation = observation + self.bands.points_of(xp.source_id).observation()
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
            # Scaling the data by t divides their density by Π t.
            stretch = np.log(tilt[np.isfinite(binned.flux[0])]).sum()
            return outcome, outcome.solutions.log_evidence.sum() + stretch

        outcome, evidence = test(0)
        for power, fault in WRONG_UNIT.items() if self.units.flux is None else ():
            other, its_evidence = test(power)
            if other.table["status"][0] == "ok" and its_evidence > evidence + WRONG_UNIT_EVIDENCE:
                return self.analysis(response, observed(binned), unknown, np.array([fault]))
        return outcome
