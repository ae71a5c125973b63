"""One object's figure as plain data, which matplotlib and the HTML report both draw."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

Role = Literal["data", "single", "pair", "primary", "secondary", "limit"]
Range = tuple[float, float]

# Okabe and Ito's colours, which colour-blind readers can tell apart; dashes back them up.
STYLES: dict[Role, tuple[str, tuple[int, ...]]] = {
    "data": ("#222222", ()),
    "single": ("#0072B2", (5, 2)),
    "pair": ("#D55E00", ()),
    "primary": ("#009E73", (1, 2)),
    "secondary": ("#CC79A7", (6, 2, 1, 2)),
    "limit": ("#222222", ()),
}
NAMES_APART = 0.035  # of an axis, so that the names above it do not overlap


@dataclass(frozen=True)
class Frame:
    """All of a panel that is not its curves. Limits are round, so that many objects share one."""

    labels: tuple[str, str, str]
    x_limits: Range
    y_limits: Range
    reach: float  # of the residuals
    is_log: bool
    legend: tuple[tuple[Role, str], ...]
    named: tuple[tuple[float, str], ...]
    shaded: tuple[Range, ...]


@dataclass(frozen=True)
class Decomposition:
    """Data, and at the same points the best single and the best pair's two parts.

    A model that was not fitted is NaN. `named` holds the places and names of bands or features.
    """

    title: str
    x_label: str
    y_label: str
    x: np.ndarray
    data: np.ndarray
    error: np.ndarray
    single: np.ndarray
    primary: np.ndarray
    secondary: np.ndarray
    model_names: tuple[str, str, str]
    # Photometry is drawn as points on logarithmic axes, with relative residuals.
    is_photometry: bool = False
    shaded: tuple[Range, ...] = ()
    named: tuple[tuple[float, str], ...] = ()
    # Where photometry and a spectrum were fitted together, the spectrum on its own.
    spectrum: "Decomposition | None" = None
    # Upper limits, which are NaN at the other points, as `data` is at these.
    limits: np.ndarray | None = None

    @property
    def panels(self) -> list["Decomposition"]:
        return [self.spectrum, self] if self.spectrum else [self]

    @property
    def scales(self) -> list[tuple[Range, float]]:
        return [(panel.frame.y_limits, panel.frame.reach) for panel in self.panels]

    @cached_property
    def layout(self) -> str:
        """The same for figures whose frames differ only in their `scales`."""
        return repr([replace(panel.frame, y_limits=(0, 0), reach=0) for panel in self.panels])

    def curves(self) -> list[tuple[Role, str, np.ndarray]]:
        every: list[tuple[Role, str, np.ndarray]] = [
            ("data", "data", self.data),
            ("single", self.model_names[0], self.single),
            ("pair", "best pair", self.primary + self.secondary),
            ("primary", self.model_names[1], self.primary),
            ("secondary", self.model_names[2], self.secondary),
            ("limit", "upper limit", np.empty(0) if self.limits is None else self.limits),
        ]
        return [curve for curve in every if np.isfinite(curve[2]).any()]

    def residuals(self) -> np.ndarray:
        """The errors, then what the single and the pair leave over."""
        pair = self.primary + self.secondary
        left = np.array([self.error, self.data - self.single, self.data - pair])
        return left / np.where(self.data > 0, self.data, np.nan) if self.is_photometry else left

    @cached_property
    def frame(self) -> Frame:
        """A few wild points do not set its limits."""
        error, *residuals = np.abs(self.residuals())
        reach = _rounded_up(1.3 * max(_high(residuals, 97), _high(error, 50), 1e-3), (1, 2, 5))
        if self.is_photometry:
            shown = self.data[self.data > 0]
            x = (self.x.min() / 1.15, self.x.max() * 1.15)
            y = (
                1 / _rounded_up(3 / shown.min(), (1, 10 / 3)),
                _rounded_up(1.3 * shown.max(), (1, 3)),
            )
            reach = min(max(reach, 0.5), 2)
        else:
            top = _rounded_up(
                1.05 * _high([self.data, self.single], 99.5), (1, 1.2, 1.5, 2, 3, 4, 6)
            )
            x, y = (self.x.min(), self.x.max()), (-0.03 * top, top)
        return Frame(
            (
                self.x_label,
                self.y_label,
                "1 − model/data" if self.is_photometry else "data − model",
            ),
            (float(x[0]), float(x[1])),
            y,
            reach,
            self.is_photometry,
            tuple((role, label) for role, label, _ in self.curves()),
            self._spaced_names(x),
            self.shaded,
        )

    def _spaced_names(self, limits: Range) -> tuple[tuple[float, str], ...]:
        """Names that would overlap are joined."""
        scale = np.log if self.is_photometry else np.asarray
        apart, groups = NAMES_APART * np.ptp(scale(limits)), [(-np.inf, 0.0, [""])]
        for place, name in sorted(self.named):
            if scale(place) - groups[-1][0] > apart:
                groups.append((float(scale(place)), place, [name]))
            elif name not in groups[-1][2]:
                groups[-1][2].append(name)
        return tuple((place, " ".join(names[:2])) for _, place, names in groups[1:])


def _high(values: np.ndarray | list[np.ndarray], percentile: int | float) -> float:
    ordered = np.sort(np.asarray(values)[np.isfinite(values)])
    return float(ordered[int(percentile / 100 * len(ordered))]) if len(ordered) else 0.0


def _rounded_up(value: float, steps: tuple[float, ...]) -> float:
    """To one of the steps, times a power of ten."""
    power = 10.0 ** np.floor(np.log10(max(value, 1e-30)))
    return float(next(step * power for step in (*steps, 10) if step * power >= value * 0.999))
