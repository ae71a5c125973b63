"""One object's result, which figures and reports draw from."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Row, Table

from secondlight.core.errors import InputError, UsageError
from secondlight.core.journal.shared import intervals
from secondlight.reports.columns import VETTED_BY
from secondlight.reports.plot import Decomposition

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


UNKNOWN = "?"
POSTERIOR_COLUMNS = (
    *("primary_type", "secondary_type", "delta_j", "wd_teff", "wd_mass", "companion_teff"),
    *("companion_fraction", "companion_radius"),
)


@dataclass(frozen=True, repr=False)
class Solution:
    """One object's result. A refused one has a `status` in its row, a figure, and no samples.

    Attributes:
        row: Its row of the results table.
        probabilities: The probability of each hypothesis, by name.
        samples: Posterior draws: of the ultracool pair, or under the best white dwarf model.
        decomposition: What its figure shows.
    """

    row: Row
    probabilities: dict[str, float]
    samples: Table
    decomposition: Decomposition

    @property
    def wavelength(self) -> np.ndarray:
        """Of `components` and `single`, in the units of the figure."""
        return self.decomposition.x

    @property
    def components(self) -> tuple[np.ndarray, np.ndarray]:
        """The best pair's two bodies."""
        return self.decomposition.primary, self.decomposition.secondary

    @property
    def single(self) -> np.ndarray:
        """The best single body."""
        return self.decomposition.single

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """The fit with its residuals, at the width of a journal's column.

        Args:
            ax: Your own axes, which get the fit alone.
        """
        from secondlight.reports.decomposition import draw_decomposition, draw_on

        if ax is None:
            return draw_decomposition(self.decomposition)
        draw_on(ax, self.decomposition)
        return ax.get_figure(root=True)  # type: ignore[return-value]

    def plot_posterior(self, columns: str | Sequence[str] = ()) -> "Figure":
        """The draws, each quantity against each other.

        Args:
            columns: Those of `samples` to show. By default, the three that matter most.
        """
        from secondlight.reports.posterior import draw_posterior

        if not (known := self.samples.colnames):
            raise InputError(f"{self.decomposition.title}; this result has no posterior draws")
        columns = [columns] if isinstance(columns, str) else columns
        if unknown := set(columns) - set(known):
            raise UsageError(f"no draws of {min(unknown)}; choose from {', '.join(known)}")
        return draw_posterior(
            self.samples[list(columns) or [n for n in POSTERIOR_COLUMNS if n in known][:3]]
        )

    def __repr__(self) -> str:
        return f"<Solution {self.decomposition.title}>"

    def __str__(self) -> str:
        lines = [self.decomposition.title]
        for caption, entries in self._summary().items():
            lines += [caption, *(f"  {name:<30} {value}" for name, value in entries.items())]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        tables = (
            f"<table><caption>{caption}</caption>"
            + "".join(
                f"<tr><th>{escape(k)}</th><td>{escape(v)}</td></tr>" for k, v in lines.items()
            )
            + "</table>"
            for caption, lines in self._summary().items()
        )
        return f"<h4>{escape(self.decomposition.title)}</h4>{''.join(tables)}"

    def _summary(self) -> dict[str, dict[str, str]]:
        row, estimates = self.row, {}
        for name, ends in intervals(row.colnames).items():
            value, low, high = (_shown(row[part]) for part in (name, *ends))
            if value != UNKNOWN:
                estimates[name] = (
                    f"{value} ({low} to {high}) {row.columns[name].unit or ''}".strip()
                )
        about = ", if this is a pair" * ("primary_type" in row.colnames)
        names = ("status", "spectral_type", "verdict", "best_model", *VETTED_BY, "notes")
        result = {n: _shown(row[n]) for n in names if n in row.colnames and n not in estimates}
        parts = {
            "Result": {name: value for name, value in result.items() if value != UNKNOWN},
            "Probability": {k: f"{p:.3f}" for k, p in self.probabilities.items() if p >= 0.001},
            f"Median (68% interval){about}": estimates,
        }
        return {caption: entries for caption, entries in parts.items() if entries}


def _shown(value: object) -> str:
    if not isinstance(value, float | np.floating):
        return UNKNOWN if value is np.ma.masked else str(value) or UNKNOWN
    if np.isnan(value):
        return UNKNOWN
    return f"{value:.0f}" if abs(float(value)) > 100 else f"{value:.3g}"
