"""Rates with their sample size and 95% interval, and the measures that scikit-learn lacks."""

from dataclasses import dataclass

import numpy as np

Z_95 = 1.959964


@dataclass(frozen=True)
class Rate:
    value: float
    low: float
    high: float
    size: int

    @classmethod
    def of(cls, outcomes: np.ndarray) -> "Rate":
        """The share of independent outcomes that are true, with Wilson's interval.

        That is (p + z²/2n ± √(z² p (1 − p) / n + z⁴/4n²)) / (1 + z²/n).
        """
        size = len(outcomes)
        if not size:
            return cls(np.nan, np.nan, np.nan, 0)
        share, z2 = float(np.mean(outcomes)), Z_95**2 / size
        centre = (share + z2 / 2) / (1 + z2)
        half = float(np.sqrt(z2 * share * (1 - share) + z2**2 / 4)) / (1 + z2)
        return cls(share, max(centre - half, 0.0), min(centre + half, 1.0), size)

    @classmethod
    def from_resamples(cls, value: float, resampled: np.ndarray, size: int) -> "Rate":
        finite = resampled[np.isfinite(resampled)]
        low, high = np.percentile(finite, [2.5, 97.5]) if len(finite) else (np.nan, np.nan)
        return cls(float(value), float(low), float(high), size)

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f}–{self.high:.3f}, n = {self.size:,})"


def detection_rates(is_positive: np.ndarray, flagged: np.ndarray) -> dict[str, Rate]:
    return {
        "precision": Rate.of(is_positive[flagged]),
        "recall": Rate.of(flagged[is_positive]),
        "false_positive_rate": Rate.of(flagged[~is_positive]),
    }


def share_at_least(sorted_negatives: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The chance that a negative scores as high. Counting the object itself keeps it above zero."""
    higher = len(sorted_negatives) - np.searchsorted(sorted_negatives, score, side="left")
    return (higher + 1) / (len(sorted_negatives) + 1)


def recall_at(
    is_positive: np.ndarray,
    score: np.ndarray,
    false_positive_rate: float,
    weights: np.ndarray | None = None,
) -> float:
    from sklearn.metrics import roc_curve

    rates, recall, _ = roc_curve(is_positive, score, sample_weight=weights, drop_intermediate=False)
    return float(recall[rates <= false_positive_rate].max())


def threshold_at_precision(is_positive: np.ndarray, score: np.ndarray, precision: float) -> float:
    """The lowest score such that the sources at or above it reach the given precision."""
    from sklearn.metrics import precision_recall_curve

    precisions, _, thresholds = precision_recall_curve(is_positive, score)
    return float(thresholds[precisions[:-1] >= precision].min(initial=np.inf))


def calibration_error(
    is_positive: np.ndarray, probability: np.ndarray, weights: np.ndarray
) -> float:
    """Mean gap between stated probability and observed frequency, over ten equal bins."""
    gaps = np.bincount(
        np.minimum(probability * 10, 9).astype(int), weights * (probability - is_positive)
    )
    return float(np.abs(gaps).sum() / weights.sum())


def folds_by_group(
    groups: np.ndarray, strata: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A fold for each row. Rows of a group share a fold, and folds are alike in `strata`."""
    _, first, member_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), strata[first]))
    return (np.argsort(order) % count)[member_of]
