"""A folder of XP spectra that grows a batch at a time, so that a download can always resume."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from secondlight.archive.asking import in_batches
from secondlight.archive.services import MOST_IDS, Services
from secondlight.archive.spectra import DataLink, XpTable
from secondlight.core.errors import InputError, UsageError, naming
from secondlight.core.files import written_whole
from secondlight.core.notes import note
from secondlight.gaia.files import Piece, read_piece
from secondlight.gaia.xp import DR3, NO_IDS, Release


@dataclass(frozen=True)
class Downloads:
    """`records` lists the ids that were asked for and had no spectrum."""

    spectra: Path
    records: Path

    def claim(self, release: Release) -> None:
        """Ids mean different stars in different releases, so a folder holds one."""
        marker = self.records / "release"
        if not marker.exists():
            with written_whole(marker) as scratch:
                scratch.write_text(DR3.name if any(self.spectra.glob("*")) else release.name)
        if (held := marker.read_text()) != release.name:
            raise UsageError(
                f"{self.spectra.parent} holds {held}; give {release.name} another folder"
            )

    def complete(
        self, services: Services, wanted: np.ndarray, listed: np.ndarray, most_ids: int = MOST_IDS
    ) -> np.ndarray:
        """Returns the ids that are held. One that the catalogue has `listed` with a spectrum is
        asked for twice, since a reply that was cut to nothing looks like a true empty one."""
        files = [*self.spectra.glob("*.parquet"), *self.spectra.glob("*.zip")]
        held = np.concatenate([NO_IDS, *(ids for file in files for ids in _ids_in(file))])
        empty = np.concatenate([NO_IDS, *map(np.load, self.records.glob("asked-*.npy"))])
        routes: list[Callable[[], XpTable | DataLink]] = []
        if table := services.xp_table:
            routes.append(lambda: table)
        if services.has_datalink:
            routes.append(lambda: services.datalink)  # it signs in, so only if it is needed
        for number, route in enumerate([*routes, routes[-1]], 1):
            asked = np.setdiff1d(wanted, np.append(held, np.setdiff1d(empty, listed)))
            arrived: list[tuple[np.ndarray, np.ndarray]] = [(held, empty)]
            try:
                for batch in self._download(route(), asked, most_ids) if len(asked) else ():
                    arrived.append(batch)
            except InputError as error:
                is_answered = np.isin(asked, np.concatenate([x for pair in arrived for x in pair]))
                if number >= len(routes) and not is_answered.all():
                    raise InputError(f"{error}; run the same command again to resume") from None
                note(str(error) + "; ESA's DataLink took over" * (number < len(routes)))
            held, empty = (np.concatenate(part) for part in zip(*arrived, strict=True))
        return held

    def _download(
        self, route: XpTable | DataLink, ids: np.ndarray, most_ids: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        def save(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = route(batch)
            name = hashlib.sha256(batch.tobytes()).hexdigest()[:16]
            received = np.asarray(rows["source_id"])
            if len(rows):
                with written_whole(self.spectra / f"{name}.parquet") as scratch:
                    pq.write_table(rows, scratch, use_dictionary=False)
            if len(empty := np.setdiff1d(batch, received)):
                with written_whole(self.records / f"asked-{name}.npy") as scratch:
                    np.save(scratch, empty)
            return received, empty

        with naming(f"spectra from {route.name}"):
            size = min(most_ids, route.most_ids)
            yield from in_batches(save, ids, size, f"Fetching spectra from {route.name}")


def _ids_in(path: Path) -> Iterator[np.ndarray]:
    with naming(path):
        yield from (xp.source_id for xp in read_piece(Piece(path), with_correlations=False))
