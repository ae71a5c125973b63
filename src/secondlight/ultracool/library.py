"""Libraries of single stars, which every trained method learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np

from secondlight.core import store
from secondlight.core.arrays import row_medians
from secondlight.core.files import BUNDLED
from secondlight.core.metrics import folds_by_group
from secondlight.spectra.sky import nearest_within
from secondlight.ultracool.sample import CLEAR, Sample, gaps_filled

FEWEST_STARS = 40
# What a star with no companion can be. Odd ones are the rival explanation of an odd spectrum.
KINDS = ("single", "peculiar", "young", "subdwarf")
SAME_STAR = 10.0  # arcsec; these stars move, and catalogues differ in epoch
SAME_SPECTRUM = 0.001  # of the J peak, in the median; any two exposures differ by more


@dataclass(frozen=True)
class Library:
    """Spectra with their continuous types. Rows with the same `stars` value are one star."""

    sample: Sample
    types: np.ndarray
    stars: np.ndarray
    files: np.ndarray
    kinds: np.ndarray

    @classmethod
    def join(cls, libraries: Sequence["Library"]) -> "Library":
        names = ("types", "stars", "files", "kinds")
        columns = (np.concatenate([getattr(one, name) for one in libraries]) for name in names)
        return cls(Sample.join([one.sample for one in libraries]), *columns)

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, rows: np.ndarray) -> "Library":
        return Library(*(getattr(self, field.name)[rows] for field in fields(self)))

    def splits(self, folds: int, rng: np.random.Generator) -> Iterator[tuple["Library", "Library"]]:
        """Training and test libraries that share no star, and are alike in types."""
        fold = folds_by_group(self.stars, self.types, folds, rng)
        return ((self[fold != k], self[fold == k]) for k in range(folds))

    def recognise(self, sample: Sample) -> np.ndarray:
        """For each spectrum, the row that is the same star or −1: by its pixels, or its place."""
        seen = np.isfinite(sample.flux[:, CLEAR])
        flux = np.where(seen, sample.flux[:, CLEAR], 0)
        ours = gaps_filled(self.sample.flux)[:, CLEAR]
        power = seen.astype(np.float32) @ ours.T**2 + 1e-9
        overlap = flux @ ours.T
        rows, each = (overlap**2 / power).argmax(axis=1), np.arange(len(sample))
        likest = ours[rows] * (overlap[each, rows] / power[each, rows])[:, None]
        difference = np.abs(sample.flux[:, CLEAR] - likest)
        rows = np.where(row_medians(difference) < SAME_SPECTRUM, rows, -1)
        if np.isfinite(sample.positions).any():
            nearest = nearest_within(sample.positions, self.sample.positions, SAME_STAR)[0]
            rows = np.where(rows < 0, nearest, rows)
        return rows

    def to_arrays(self) -> store.Arrays:
        """Half precision rounds flux by 0.02%, well under the noise of the best spectrum."""
        return {
            "flux": self.sample.flux.astype(np.float16),
            "error": self.sample.error.clip(1e-4, 1e4).astype(np.float16),
            "types": self.types,
            "stars": self.stars,
            "files": self.files,
            "kinds": self.kinds,
            "ra": self.sample.known["ra"],
            "dec": self.sample.known["dec"],
        }

    @classmethod
    def from_arrays(cls, arrays: store.Arrays) -> "Library":
        """Format 1 held only singles, and no positions."""
        sample = Sample.on_grid(arrays["flux"], arrays["error"])
        sample = sample.knowing(**{axis: arrays.get(axis, np.nan) for axis in ("ra", "dec")})
        kinds = arrays.get("kinds", np.full(len(sample), "single"))
        return cls(sample, arrays["types"], arrays["stars"], arrays["files"], kinds)


@cache
def bundled_singles() -> Library:
    """Clean M6–T9 singles from the SpeX Prism Library, one spectrum for each star."""
    return Library.from_arrays(store.load(BUNDLED / "singles.npz", "library")[0])


@cache
def bundled_peculiars() -> Library:
    """Young, metal-poor, red and blue singles."""
    return Library.from_arrays(store.load(BUNDLED / "peculiars.npz", "library")[0])


@cache
def bundled_standards() -> Library:
    return Library.from_arrays(store.load(BUNDLED / "standards.npz", "library")[0])
