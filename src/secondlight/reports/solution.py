"""One object's result, which figures and reports draw from."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Row, Table

from secondlight.reports.plot import Decomposition

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Solution:
    """`row` is the object's row of the results, and `probabilities` are by hypothesis. `samples`
    are posterior draws under its best model."""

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
        """The fit with its residuals; or, on `ax`, the fit alone."""
        from secondlight.reports.figures import draw_curves, draw_decomposition

        if ax is None:
            return draw_decomposition(self.decomposition)
        draw_curves(ax, self.decomposition)
        ax.set_xlabel(self.decomposition.x_label)
        return ax.get_figure(root=True)  # type: ignore[return-value]

    def __repr__(self) -> str:
        return f"<Solution {self.decomposition.title}>"

    def _repr_html_(self) -> str:
        likely = {name: f"{p:.3f}" for name, p in self.probabilities.items() if p >= 0.001}
        estimates = {
            name: "{:.4g} ({:.4g} to {:.4g})".format(*self.row[name, f"{name}_low", f"{name}_high"])
            for name in self.samples.colnames
            if f"{name}_low" in self.row.colnames and np.isfinite(self.row[name])
        }
        tables = (
            f"<table><caption>{caption}</caption>"
            + "".join(f"<tr><th>{escape(k)}</th><td>{v}</td></tr>" for k, v in lines.items())
            + "</table>"
            for caption, lines in (("Probability", likely), ("Median (68% interval)", estimates))
        )
        return f"<h4>{escape(self.decomposition.title)}</h4>{''.join(tables)}"
