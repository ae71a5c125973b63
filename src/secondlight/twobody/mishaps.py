"""Bands that are simply wrong, as a flare or a mismatch makes them.

A mishap spoils one band, or every band of one survey. The likelihood is a sum over which have
happened, and the engine climbs to its largest term.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secondlight.twobody.observation import Observation, Response
from secondlight.twobody.solutions import Fit

# A mishap's chance, and the share by which it moves a flux. Set on the tuning parts of `sdss_pairs`
# and `typed_singles`.
CHANCE, ULTRAVIOLET_CHANCE, SPREAD = 0.004, 0.012, 0.6
MOST_MISHAPS = 3
FEWEST_LEFT, SHARE_LEFT = 4, 0.55  # so many of the points must be trusted
SUSPECT_BANDS, SUSPECT_SURVEYS = 4, 2  # of those that miss by most, so many are tried
MODEL_ERROR = 0.03  # of the flux; it only ranks the suspects
MANY_POINTS = 20
# With many points the model hardly follows any one, so a smaller miss, in σ, is no mishap.
LEAST_MISS = 2.0


@dataclass(frozen=True)
class Mishaps:
    response: Response
    observation: Observation

    @cached_property
    def _surveys(self) -> np.ndarray:
        """By survey and point."""
        names = np.array([name.partition("/")[0] for name in self.response.names])
        return np.unique(names[self.response.is_band])[:, None] == names

    def log_prior(self, is_bad: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Σ ln chance over the mishaps. A survey whose every band is bad counts as one."""
        seen = np.isfinite(self.observation.flux[rows])
        bad, every = (marks.astype(float) @ self._surveys.T for marks in (is_bad, seen))
        is_ultraviolet = (self._surveys & (self.response.wavelength < 0.3)).any(axis=1)
        chances = np.where(is_ultraviolet, ULTRAVIOLET_CHANCE, CHANCE)
        return np.where(bad == every, bad > 0, bad) @ np.log(chances)

    def variance(self, fit: Fit, rows: np.ndarray) -> np.ndarray:
        larger = np.fmax(fit.light.sum(axis=1), self.observation.level[rows])
        return fit.is_bad * (SPREAD * larger) ** 2

    def most_gain(self, fit: Fit, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """In ln evidence: even a perfect fit gains no more than the whole cost of its χ²."""
        count = np.isfinite(self.observation.flux[rows]).sum(axis=1)
        chi2 = np.nan_to_num(fit.chi2, posinf=0)
        chi2[(count > MANY_POINTS) & (chi2 < count)] = 0  # one wrong point would show more
        return np.minimum(chi2 / 2, count * np.log1p(chi2 / count)) + np.log(ULTRAVIOLET_CHANCE)

    def trials(self, fit: Fit, rows: np.ndarray) -> tuple[np.ndarray, Fit]:
        """Copies of the fits, each with one more mishap; and which fit each is a copy of."""
        data, model = self.observation[rows], fit.light.sum(axis=1)
        seen = np.isfinite(data.flux)
        error = np.hypot(data.error, MODEL_ERROR * np.minimum(model, data.level))
        is_open = seen & self.response.is_band & ~fit.is_bad
        misses = np.where(is_open, np.abs(data.flux - model) / error, 0)
        surveys = self._surveys[np.argsort(-(misses**2) @ self._surveys.T)[:, :SUSPECT_SURVEYS]]
        # The bluest band pulls the fit to itself, so that it can be wrong and hardly miss.
        misses[np.arange(len(rows)), is_open.argmax(axis=1)] = np.inf
        bands = np.eye(len(self.response), dtype=bool)[np.argsort(-misses)[:, :SUSPECT_BANDS]]
        added = np.hstack([bands, surveys]) & is_open[:, None]
        left = (seen & ~fit.is_bad).sum(axis=1, keepdims=True) - added.sum(axis=2)
        needed = np.maximum(FEWEST_LEFT, SHARE_LEFT * seen.sum(axis=1, keepdims=True))
        is_far = np.where(added, misses[:, None] ** 2, 0).sum(axis=2) > LEAST_MISS**2
        is_far |= seen.sum(axis=1, keepdims=True) <= MANY_POINTS
        which, suspect = np.nonzero(added.any(axis=2) & (left >= needed) & is_far)
        copies = fit[which]
        copies.is_bad[:] |= added[which, suspect]
        return which, copies
