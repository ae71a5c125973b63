"""Scoring XP spectra, in a form that can be sent to any worker."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from astropy.table import Table, hstack, vstack

from secondlight.core.arrow import from_pandas, to_arrow
from secondlight.core.columns import Columns
from secondlight.core.errors import InputError
from secondlight.gaia.columns import wanted_columns, xp_from_arrow
from secondlight.gaia.files import NotXp, Piece, read_piece, tables_from_astropy
from secondlight.gaia.xp import LOWEST_SNR, Xp
from secondlight.spectra.readers import Given
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units
from secondlight.whitedwarf.catalogue import ALIASES, Catalogue
from secondlight.whitedwarf.companion.binning import CENTRES, Binned, bin_spectrum, bin_xp
from secondlight.whitedwarf.companion.templates import GROUND_ERRORS
from secondlight.whitedwarf.companion.verdict import Decision, Outcome, Surroundings, run_test
from secondlight.whitedwarf.map_search import OFF_THE_MAP, XpMap

Source: TypeAlias = Piece | Table | Given

CHUNK = 256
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
    decision: Decision = field(default_factory=Decision)
    units: Units = field(default_factory=Units)

    def __call__(self, source: Source) -> Table:
        parts = []
        for name, item in self.read(source):
            parts.append(self.score(item))
            parts[-1]["file"] = name
        if not parts:
            return hstack([self.score(Xp.of_fault("")), Table({"file": [""]})])[:0]
        return vstack(parts) if len(parts) > 1 else parts[0]

    def read(self, source: Source) -> Iterator[tuple[str, Xp | Spectrum]]:
        """Batches of XP, or ordinary spectra, each with its name in the `file` column.

        A file that fails gives what it held up to there, and then one row that says why.
        """
        if isinstance(source, Table):
            batches = (xp_from_arrow(part, self.only) for part in tables_from_astropy(source))
            yield from (("", xp) for xp in batches if xp)
        elif isinstance(source, Given):
            yield from self._ordinary(source)
        else:
            try:
                for xp in read_piece(source, self.only, with_correlations=not self.map_only):
                    yield source.name, xp
            except NotXp as error:
                yield from self._ordinary(Given(source.name, source.path), str(error))
            except InputError as error:
                yield source.name, Xp.of_fault(str(error))

    def _ordinary(self, given: Given, not_xp: str = "") -> Iterator[tuple[str, Xp | Spectrum]]:
        for entry in given.entries(self.units):
            fault = not_xp if not_xp and entry.fault.startswith("no column") else entry.fault
            yield entry.name, entry.spectrum or Xp.of_fault(fault)

    def score(self, item: Xp | Spectrum) -> Table:
        xp = Xp.of_fault("ok") if isinstance(item, Spectrum) else item.cut_at(self.min_snr)
        if self.catalogue and not self.map_only:
            faults = self.catalogue.faults_of(xp.source_id)
            xp = replace(
                xp, status=np.where((xp.status == "ok") & (faults != ""), faults, xp.status)
            )
        table = Table({"source_id": xp.source_id})
        if self.map_only:
            table["status"] = np.where(
                (xp.status == "ok") & ~xp.has_both_bands, "the map needs XP coefficients", xp.status
            )
        else:
            outcomes = self.outcomes(item if isinstance(item, Spectrum) else xp)
            table = hstack([table, vstack([outcome.table for _, outcome in outcomes])])
            table["status"] = np.where(xp.status == "ok", table["status"], xp.status)
        table["snr"] = xp.snr().astype(np.float32)
        if self.xp_map:
            table.update(self.xp_map.apply(xp), copy=False)
        if self.map_only:
            off = (table["map_verdict"] == OFF_THE_MAP) & (table["status"] == "ok")
            table["status"][off] = "unlike every source that trained the map"
            table["is_candidate"] = (table["map_verdict"] == "binary") & (table["status"] == "ok")
        return table

    def outcomes(self, item: Xp | Spectrum) -> Iterator[tuple[Binned, Outcome]]:
        if isinstance(item, Spectrum):
            yield self._test_spectrum(item)
            return
        around = (
            self.catalogue.of(item.source_id) if self.catalogue else Surroundings.unknown(len(item))
        )
        for start in range(0, len(item), CHUNK):
            xp = item[start : start + CHUNK]
            binned = bin_xp(
                replace(xp, values=np.where((xp.status == "ok")[:, None], xp.values, np.nan))
            )
            yield binned, run_test(binned, around[start : start + CHUNK], self.decision)

    def _test_spectrum(self, spectrum: Spectrum) -> tuple[Binned, Outcome]:
        binned, unknown = bin_spectrum(spectrum), Surroundings.unknown(1)
        outcome = run_test(binned, unknown, self.decision, GROUND_ERRORS)
        for power, status in WRONG_UNIT.items() if self.units.flux is None else ():
            tilt = CENTRES**power
            other = run_test(
                Binned(binned.flux * tilt, binned.covariance * np.outer(tilt, tilt)),
                unknown,
                self.decision,
                GROUND_ERRORS,
            )
            evidence = other.log_evidence + np.log(tilt)[np.isfinite(binned.flux[0])].sum()
            if (
                other.table["status"][0] == "ok"
                and evidence[0] > outcome.log_evidence[0] + WRONG_UNIT_EVIDENCE
            ):
                refused = run_test(
                    Binned(binned.flux * np.nan, binned.covariance), unknown, self.decision
                )
                refused.table["status"] = [status]
                return binned, refused
        return binned, outcome


def score_frame(frame: Any) -> Any:
    """The companion test on a pandas frame of XP columns, as LSDB's `map_partitions` calls it.

    Columns `parallax`, `parallax_error` and `av` are used if they are there. The index is kept, and
    an empty frame gives an empty result with the usual columns.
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
        scanner = Scanner(catalogue=Catalogue.of_table(Columns(known, ALIASES)))
        table = scanner.score(replace(xp, source_id=rows))
        table["source_id"] = xp.source_id
    return to_arrow(table).to_pandas()[: len(frame)].set_axis(frame.index)
