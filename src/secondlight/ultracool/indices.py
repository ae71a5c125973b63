"""The index methods of Burgasser et al. (2010, B10) and Bardalez Gagliuffi et al. (2014, B14)."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from secondlight.spectra.resample import rebinning_matrix
from secondlight.ultracool.blends import within
from secondlight.ultracool.model import Choices
from secondlight.ultracool.sample import WAVELENGTH, Sample

Window = tuple[float, float]

# Windows in µm: those summed in the numerator, and those summed in the denominator.
INDICES: dict[str, tuple[list[Window], list[Window]]] = {
    "h2o_j": ([(1.14, 1.165)], [(1.26, 1.285)]),
    "ch4_j": ([(1.315, 1.335)], [(1.26, 1.285)]),
    "h2o_h": ([(1.48, 1.52)], [(1.56, 1.60)]),
    "ch4_h": ([(1.635, 1.675)], [(1.56, 1.60)]),
    "h2o_k": ([(1.975, 1.995)], [(2.08, 2.10)]),
    "ch4_k": ([(2.215, 2.255)], [(2.08, 2.12)]),
    "k_j": ([(2.06, 2.10)], [(1.25, 1.29)]),
    "h_dip": ([(1.61, 1.64)], [(1.56, 1.59), (1.66, 1.69)]),
    "k_slope": ([(2.06, 2.10)], [(2.10, 2.14)]),
    "j_slope": ([(1.27, 1.30)], [(1.30, 1.33)]),
    "j_curve": ([(1.04, 1.07), (1.26, 1.29)], [(1.14, 1.17)]),
    "h_bump": ([(1.54, 1.57)], [(1.66, 1.69)]),
    "h2o_y": ([(1.04, 1.07)], [(1.14, 1.17)]),
}


@dataclass(frozen=True)
class Scheme:
    types: Window
    weak: int
    strong: int


SCHEMES = {"b10": Scheme((27, 35), weak=2, strong=3), "b14": Scheme((17, 28), weak=4, strong=8)}


def measure_indices(sample: Sample) -> Table:
    """Each index and its error; NaN where a window was not observed."""
    table = Table()
    for name, (above, below) in INDICES.items():
        (top, top_error), (bottom, bottom_error) = (_integral(sample, w) for w in (above, below))
        with np.errstate(divide="ignore", invalid="ignore"):
            table[name] = top / bottom
            table[f"{name}_error"] = np.hypot(top_error, bottom_error * top / bottom) / abs(bottom)
    return table


def _integral(sample: Sample, windows: list[Window]) -> tuple[np.ndarray, np.ndarray]:
    starts, ends = np.transpose(windows)
    widths = (ends - starts) @ rebinning_matrix(WAVELENGTH, starts, ends)
    bins = np.flatnonzero(widths > 1e-9)
    flux, error = sample.flux[:, bins], sample.error[:, bins]
    return flux @ widths[bins], np.sqrt(error**2 @ widths[bins] ** 2)


def _line(x: np.ndarray, *points: tuple[float, float]) -> np.ndarray:
    """NaN beyond the first and last point, where no comparison holds."""
    xs, ys = np.transpose(points)
    return np.interp(x, xs, ys, left=np.nan, right=np.nan)


def b10_criteria(index: dict[str, np.ndarray], types: np.ndarray) -> np.ndarray:
    h2o_j, h2o_h, ch4_h, ch4_k = (index[name] for name in ("h2o_j", "h2o_h", "ch4_h", "ch4_k"))
    return np.array(
        [
            index["h2o_k"] > _line(h2o_j, (0.325, 0.5), (0.65, 0.7)),
            ch4_k > _line(ch4_h, (0.6, 0.35), (1, 0.775)),
            index["k_j"] > _line(ch4_h, (0.65, 0.25), (1, 0.375)),
            index["h_dip"] < _line(h2o_h, (0.5, 0.49), (0.875, 0.49)),
            h2o_j / h2o_h < _line(types, (28.5, 0.925), (31.5, 0.925), (33.5, 0.85)),
            h2o_j / ch4_k < _line(types, (28.5, 0.625), (34.5, 0.825)),
        ]
    )


def b14_criteria(index: dict[str, np.ndarray], types: np.ndarray) -> np.ndarray:
    h2o_j, ch4_j, ch4_h, h_bump = (index[name] for name in ("h2o_j", "ch4_j", "ch4_h", "h_bump"))
    j_slope, j_curve, k_slope = (index[name] for name in ("j_slope", "j_curve", "k_slope"))
    polyval = np.polyval
    return np.array(
        [
            ch4_h < polyval([-0.00043, 0.0253, 0.6824], types),
            (ch4_h < 1.09 - 0.08 * h2o_j) & (h2o_j < 0.90),
            (h_bump > 0.16 * h2o_j + 0.806) & (h2o_j < 0.90),
            (ch4_h < 1.41 - 0.56 * ch4_j) & (ch4_j < 0.74) & (ch4_h < 1.04),
            (h_bump > ch4_j + 0.24) & (ch4_j < 0.74) & (h_bump > 0.91),
            (j_slope > 1.25 * ch4_h - 0.207) & (ch4_h < 1.03) & (j_slope > 1.03),
            (j_curve > polyval([1.245, -1.565, 2.312], ch4_h)) & (ch4_h < 1.03) & (j_curve > 1.97),
            (h_bump < polyval([1.36, -4.26, 3.877], ch4_h)) & (h_bump < 1.03),
            (index["h_dip"] < 0.20 * j_slope + 0.27) & (j_slope > 1.03),
            (h_bump > 3.84 - 2.75 * j_slope) & (h_bump > 0.91),
            (index["h2o_y"] > polyval([12.036, -20, 9.037], k_slope))
            & (k_slope > 0.93)
            & (k_slope < 0.96),
            (h_bump > polyval([0.269, -1.326, 2.527], j_curve)) & (j_curve > 2.0) & (h_bump > 0.92),
        ]
    )


CRITERIA = {"b10": b10_criteria, "b14": b14_criteria}


@dataclass(frozen=True)
class Indices:
    """The score is the criteria met over the number that make a weak candidate."""

    schemes: tuple[str, ...]
    has_rate = False

    def predict(self, sample: Sample, types: np.ndarray, choices: Choices) -> Table:
        measured = measure_indices(sample)
        index = {name: np.asarray(measured[name]) for name in INDICES}
        result, scores = Table({"status": np.full(len(types), "")}), []
        for name in self.schemes:
            scheme, applies = SCHEMES[name], within(types, SCHEMES[name].types)
            with np.errstate(divide="ignore", invalid="ignore"):
                met = CRITERIA[name](index, types).sum(axis=0)
            grades = [~applies, met >= scheme.strong, met >= scheme.weak]
            result[f"{name}_criteria"] = np.ma.masked_array(met, ~applies)
            result[f"{name}_grade"] = np.select(grades, ["", "strong", "weak"], "none")
            scores.append(np.where(applies, met / scheme.weak, np.nan))
        score = np.fmax.reduce(scores)
        result["status"] = np.select(
            [np.isnan(list(index.values())).any(axis=0), np.isnan(score)],
            ["has a gap in an index window", "outside the index method's range of types"],
            "ok",
        )
        result["binary_score"], result["is_candidate"] = score, score >= 1
        result.update(measured)
        return result


BOTH, B10, B14 = Indices(("b10", "b14")), Indices(("b10",)), Indices(("b14",))
