"""Rows that repeat a key, such as a star that a catalogue lists twice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

TOLERANCE = 1e-3  # copies of one value differ this much when one has been rounded


@dataclass(frozen=True)
class Merged:
    """A row for each key, in order. A blank loses to a value; values that differ become NaN."""

    keys: np.ndarray
    columns: dict[str, np.ndarray]
    # The first column on which a key's rows disagree; empty where they agree.
    conflicts: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, columns: Mapping[str, np.ndarray]) -> "Merged":
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        merged, conflicts = {}, np.full(len(distinct), "", object)
        for name, values in columns.items():
            low, high = (end.reduceat(values[order], starts) for end in (np.fmin, np.fmax))
            with np.errstate(invalid="ignore"):
                differ = high - low > TOLERANCE * np.maximum(np.abs(low), np.abs(high))
            merged[name] = np.where(differ, np.nan, low)
            conflicts[differ & (conflicts == "")] = name
        return cls(distinct, merged, conflicts)
