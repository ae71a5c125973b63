"""A batch of Gaia XP spectra, as coefficients or as calibrated samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

NO_ID, NO_IDS = -1, np.empty(0, np.int64)
LOWEST_SNR = 10.0
REPEATED = "repeated source_id"
SCREENED = "screened out as an ordinary star"


@dataclass(frozen=True)
class Release:
    name: str
    bp_size: int
    rp_size: int
    samples: int
    epoch: float

    @property
    def bands(self) -> dict[str, slice]:
        return {"bp": slice(self.bp_size), "rp": slice(self.bp_size, self.bp_size + self.rp_size)}

    @property
    def wavelength(self) -> np.ndarray:
        """Of the calibrated samples, in µm."""
        return np.linspace(0.336, 1.020, self.samples)


DR3 = Release("DR3", 55, 55, 343, 2016.0)
DR4 = Release("DR4", 51, 55, 685, 2017.5)
RELEASES = {"dr3": DR3, "dr4": DR4}
ReleaseName = Literal["dr3", "dr4"]


@dataclass(frozen=True)
class Xp:
    """`values` are BP then RP coefficients or, if `is_sampled`, flux in W/m²/nm.

    What a file does not have is NaN, or None if no row has it. Correlations are each band's strict
    lower triangle.
    """

    source_id: np.ndarray
    status: np.ndarray
    release: Release
    values: np.ndarray
    errors: np.ndarray | None = None
    correlations: tuple[np.ndarray, ...] | None = None
    is_sampled: bool = False

    @classmethod
    def of_fault(cls, reason: str, source_id: int = NO_ID) -> "Xp":
        return cls(
            np.array([source_id]), np.array([reason], object), DR3, np.full((1, 110), np.nan)
        )

    @classmethod
    def join(cls, batches: Sequence["Xp"]) -> "Xp":
        """They must have one `layout`."""

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(xp, name) for xp in batches])

        if len(batches) == 1:
            return batches[0]
        first = batches[0]
        bands = zip(*(xp.correlations or () for xp in batches), strict=True)
        return replace(
            first,
            source_id=joined("source_id"),
            status=joined("status"),
            values=joined("values"),
            errors=None if first.errors is None else joined("errors"),
            correlations=tuple(map(np.concatenate, bands)) or None,
        )

    @property
    def layout(self) -> tuple[object, ...]:
        return self.release, self.is_sampled, self.errors is None, self.correlations is None

    def __len__(self) -> int:
        return len(self.source_id)

    def __getitem__(self, rows: np.ndarray | slice) -> "Xp":
        return replace(
            self,
            source_id=self.source_id[rows],
            status=self.status[rows],
            values=self.values[rows],
            errors=None if self.errors is None else self.errors[rows],
            correlations=self.correlations and tuple(band[rows] for band in self.correlations),
        )

    @property
    def has_both_bands(self) -> np.ndarray:
        power = np.einsum("nk,nk->n", self.values, self.values)
        return (power > 0) & (power < np.inf) & (not self.is_sampled)

    def snr(self) -> np.ndarray:
        """The norm of the coefficients over that of their errors, in the worse band."""
        if self.errors is None or self.is_sampled:
            return np.full(len(self), np.nan)

        def norm(values: np.ndarray) -> np.ndarray:
            return np.sqrt(np.einsum("nk,nk->n", values, values))

        with np.errstate(divide="ignore", invalid="ignore"):
            return np.minimum(
                *(
                    norm(self.values[:, b]) / norm(self.errors[:, b])
                    for b in self.release.bands.values()
                )
            )

    def cut_at(self, lowest_snr: float) -> "Xp":
        """Sources without errors pass."""
        return self.refusing(self.snr() <= lowest_snr, f"S/N not above {lowest_snr:g}")

    def for_the_map(self) -> "Xp":
        return self.refusing(~self.has_both_bands, "the map needs XP coefficients")

    def refusing(self, rows: np.ndarray | bool, reason: str) -> "Xp":
        """Those that are refused already keep their reasons."""
        status = self.status.copy()
        status[rows & (status == "ok")] = reason
        return replace(self, status=status)


def repeats(source_id: np.ndarray, usable: np.ndarray, *merits: np.ndarray) -> np.ndarray:
    """True for each usable row whose id a better usable row has, so that order does not decide.

    Rows are compared on each of `merits` in turn.
    """
    repeated = usable & (source_id != NO_ID)
    rows = np.flatnonzero(repeated)
    rows = rows[np.lexsort([-np.nan_to_num(m[rows]) for m in reversed(merits)] + [source_id[rows]])]
    repeated[rows[np.diff(source_id[rows], prepend=NO_ID) != 0]] = False
    return repeated


def look_up(
    source_id: np.ndarray, sorted_ids: np.ndarray, values: np.ndarray, missing: float | str
) -> np.ndarray:
    if not len(sorted_ids):
        return np.full(len(source_id), missing)
    index = np.searchsorted(sorted_ids, source_id).clip(max=len(sorted_ids) - 1)
    return np.where((sorted_ids[index] == source_id) & (source_id != NO_ID), values[index], missing)
