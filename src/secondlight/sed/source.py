"""One object's photometry, and what else is known of it."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Source:
    """One point per band, in Jy. Distance is in pc, period in days, age in Gyr; NaN is unknown."""

    name: str
    bands: tuple[str, ...] = ()
    flux: np.ndarray = field(default_factory=lambda: np.empty(0))
    error: np.ndarray = field(default_factory=lambda: np.empty(0))
    is_limit: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    distance: float = np.nan
    distance_error: float = np.nan
    av: float = np.nan
    av_error: float = np.nan
    period: float = np.nan
    age: float = np.nan
    # The bands that were given and are not used, each after the reason.
    left_out: tuple[tuple[str, str], ...] = ()
    # Why the object cannot be fitted, if its rows contradict each other.
    fault: str = ""

    def only(self, points: np.ndarray) -> "Source":
        kept = {name: getattr(self, name)[points] for name in ("flux", "error", "is_limit")}
        return replace(self, bands=tuple(self.bands[n] for n in points), **kept)
