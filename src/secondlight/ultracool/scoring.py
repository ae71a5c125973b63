"""Turning trials into figures of merit, each with its sample size and a 95% interval."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from astropy.table import Table

from secondlight.core.metrics import Rate, calibration_error, recall_at
from secondlight.ultracool.blends import PAIR_RANGES, within
from secondlight.ultracool.indices import SCHEMES
from secondlight.ultracool.magnitudes import NEARBY
from secondlight.ultracool.sample import SNR_GROUPS, snr_group
from secondlight.ultracool.trials import BLIND, CONTRASTS, DISTANT

RESAMPLES = 200
TYPE_GROUPS = {
    "M6-M9": (16, 19),
    "L0-L3": (20, 23),
    "L4-L7": (24, 27),
    "L8-T4": (28, 34),
    "T5-T9": (35, 39),
}

# A statistic takes a weight for each trial.
Statistic = Callable[[np.ndarray], float]
Row = tuple[str, str, Rate]


class Scorer:
    """Blends share stars, so intervals come from reweighting the stars, not the trials."""

    def __init__(self, trials: Table, rng: np.random.Generator) -> None:
        self.column = {name: np.asarray(trials[name]) for name in trials.colnames}
        self.flagged = self.column["is_candidate"]
        self.single, self.blend = (self.column["kind"] == kind for kind in ("single", "blend"))
        names, star = np.unique([trials["star"], trials["other_star"]], return_inverse=True)
        one, other = star.reshape(2, -1)
        weights = rng.exponential(size=(RESAMPLES, len(names))).astype(np.float32)
        self.weights = weights[:, one] * np.where(one == other, 1, weights[:, other])

    def summary(self) -> Table:
        rows = [
            *self._overall(),
            *self._by_group(),
            *self._with_parallaxes(),
            *self._real_objects(),
        ]
        return Table(
            rows=[(s, m, r.value, r.low, r.high, r.size) for s, m, r in rows if r.size],
            names=["subset", "metric", "value", "low", "high", "n"],
        )

    def maps(self) -> Table:
        """Recall, and type bias and scatter, for each pair of whole types."""
        cells = np.round([self.column["true_primary"], self.column["true_secondary"]]).T
        rows = [
            (*cell, metric, rate.value, rate.low, rate.high, rate.size)
            for cell in np.unique(cells[self.blend], axis=0)
            for chosen in [self.blend & (cells == cell).all(axis=1)]
            for metric, rate in [
                ("recall", self._share(chosen, self.flagged)),
                *self._type_errors(chosen),
            ]
        ]
        return Table(
            rows=rows, names=["primary", "secondary", "metric", "value", "low", "high", "n"]
        )

    def _overall(self) -> Iterator[Row]:
        from sklearn.metrics import roc_auc_score

        tested = self.single | self.blend
        yield from (("all", *pair) for pair in self._detection(tested))
        is_blend = self.blend[tested]
        score = np.nan_to_num(self.column["binary_score"][tested], nan=-1e9)
        yield (
            "all",
            "area under ROC",
            self._rate(tested, lambda w: roc_auc_score(is_blend, score, sample_weight=w)),
        )
        for rate in (0.01, 0.05):
            recall = self._rate(tested, partial(recall_at, is_blend, score, rate))
            yield "all", f"recall at {rate:.0%} false positives", recall
        if "p_binary" in self.column:
            yield (
                "all",
                "calibration error",
                self._calibration(tested & (self.column["status"] == "ok")),
            )

    def _by_group(self) -> Iterator[Row]:
        for group, name in enumerate(SNR_GROUPS):
            chosen = snr_group(self.column["snr"]) == group
            yield from ((f"{name} S/N", *pair) for pair in self._detection(chosen))
        for name, limits in TYPE_GROUPS.items():
            chosen = within(self.column["spectral_type"], limits)
            yield from ((name, *pair) for pair in self._rates(chosen))
        for name, scheme in SCHEMES.items():
            pairs = PAIR_RANGES[name].holds(
                self.column["true_primary"], self.column["true_secondary"]
            )
            chosen = pairs | (self.single & within(self.column["spectral_type"], scheme.types))
            yield from ((f"{name.upper()} pairs", *pair) for pair in self._rates(chosen))

    def _with_parallaxes(self) -> Iterator[Row]:
        """With them, the singles of every other row are the nearby ones."""
        kind, name = self.column["kind"], "measured magnitudes, spectrum alone"
        if not (blind := kind == f"blend{BLIND}").any():
            return
        for subset, chosen in (
            (f"singles within {NEARBY:g} pc", self.single),
            ("all presumed singles", self.single | (kind == DISTANT)),
            (name, kind == f"single{BLIND}"),
        ):
            yield subset, "false-positive rate", self._share(chosen, self.flagged)
        yield name, "recall", self._share(blind, self.flagged)
        yield from ((name, *pair) for pair in self._coverage(blind))

    def _real_objects(self) -> Iterator[Row]:
        yield (
            "peculiar singles",
            "false-positive rate",
            Rate.of(self.flagged[self.column["kind"] == "peculiar"]),
        )
        confirmed = self.column["kind"] == "binary"
        primary, secondary = self.column["true_primary"], self.column["true_secondary"]
        subsets = {"": confirmed, ", 3 or more subtypes apart": secondary - primary >= 3}
        subsets[", under 3 subtypes apart"] = secondary - primary < 3
        for name, scheme in SCHEMES.items():
            subsets[f", {name.upper()} combined types"] = within(
                self.column["spectral_type"], scheme.types
            )
            subsets[f", {name.upper()} pairs"] = PAIR_RANGES[name].holds(primary, secondary)
        for name, chosen in subsets.items():
            yield f"confirmed{name}", "recall", Rate.of(self.flagged[confirmed & chosen])
            typed = confirmed & chosen & np.isfinite(secondary)
            for metric, outcome in self._types_recovered():
                yield f"confirmed{name}", metric, Rate.of(outcome[typed])

    def _rates(self, chosen: np.ndarray) -> Iterator[tuple[str, Rate]]:
        yield "recall", self._share(chosen & self.blend, self.flagged)
        yield "false-positive rate", self._share(chosen & self.single, self.flagged)

    def _detection(self, chosen: np.ndarray) -> Iterator[tuple[str, Rate]]:
        """Precision and F1 are for equally many singles and blends, as in the paper."""
        chosen = chosen & (self.single | self.blend)
        is_blend, flagged = self.blend[chosen], self.flagged[chosen]
        if is_blend.all() or not is_blend.any():
            return

        def rates(weights: np.ndarray) -> list[float]:
            return [np.average(flagged[of], weights=weights[of]) for of in (is_blend, ~is_blend)]

        yield from self._rates(chosen)
        yield "precision", self._rate(chosen, lambda w: rates(w)[0] / max(sum(rates(w)), 1e-12))
        yield "F1", self._rate(chosen, lambda w: 2 * rates(w)[0] / (1 + sum(rates(w))))
        yield from self._type_errors(chosen & self.blend)
        for metric, outcome in self._types_recovered():
            yield metric, self._share(chosen & self.blend, outcome)
        yield from self._coverage(chosen & self.blend)

    def _coverage(self, chosen: np.ndarray) -> Iterator[tuple[str, Rate]]:
        ends = {p: (f"{p}_type_early", f"{p}_type_late") for p in ("primary", "secondary")}
        ends |= {name: (f"{name}_low", f"{name}_high") for name in CONTRASTS}
        for name, (low, high) in ends.items():
            if low in self.column:
                true = self.column[f"true_{name}"]
                inside = (true >= self.column[low]) & (true <= self.column[high])
                yield f"{name} inside its 68% interval", self._share(chosen, inside)

    def _types_recovered(self) -> Iterator[tuple[str, np.ndarray]]:
        """Types are compared as they are printed, to the half subtype."""
        if "primary_type" not in self.column:
            return
        for limit in (1, 2):
            primary, secondary = (
                np.abs(
                    np.round(2 * self.column[f"{p}_type"]) - np.round(2 * self.column[f"true_{p}"])
                )
                <= 2 * limit
                for p in ("primary", "secondary")
            )
            yield f"primary within {limit}", primary
            yield f"secondary within {limit}", secondary
            yield f"both within {limit}", primary & secondary

    def _type_errors(self, chosen: np.ndarray) -> Iterator[tuple[str, Rate]]:
        for part in ("primary", "secondary") if "primary_type" in self.column else ():
            error = self.column[f"{part}_type"] - self.column[f"true_{part}"]
            typed = chosen & np.isfinite(error)
            weights = np.vstack([np.ones(typed.sum()), self.weights[:, typed]])
            weights /= weights.sum(axis=1, keepdims=True).clip(1e-30)
            bias = weights @ error[typed]
            scatter = np.sqrt((weights @ error[typed] ** 2 - bias**2).clip(0))
            for name, values in (("bias", bias), ("scatter", scatter)):
                yield f"{part} {name}", Rate.from_resamples(values[0], values[1:], int(typed.sum()))

    def _calibration(self, chosen: np.ndarray) -> Rate:
        """The stated prior is even odds at each type, so blends are weighted to match singles."""
        is_blend, probability = self.blend[chosen], self.column["p_binary"][chosen]
        group = np.digitize(self.column["spectral_type"][chosen], np.arange(17.5, 38, 2))

        def error(weights: np.ndarray) -> float:
            singles, blends = (np.bincount(group, weights * of, 12) for of in (~is_blend, is_blend))
            balance = np.where(is_blend, (singles / blends.clip(1e-9))[group], blends[group] > 0)
            return calibration_error(is_blend, probability, weights * balance)

        return self._rate(chosen, error)

    def _share(self, chosen: np.ndarray, outcome: np.ndarray) -> Rate:
        """The wider of the resampled and Wilson intervals; the first vanishes at 0 and 1."""
        plain, weights = Rate.of(outcome[chosen]), self.weights[:, chosen]
        resampled = Rate.from_resamples(
            0, weights @ outcome[chosen] / weights.sum(axis=1).clip(1e-30), 0
        )
        return Rate(
            plain.value, min(plain.low, resampled.low), max(plain.high, resampled.high), plain.size
        )

    def _rate(self, chosen: np.ndarray, statistic: Statistic) -> Rate:
        resampled = np.array([statistic(weights) for weights in self.weights[:, chosen]])
        return Rate.from_resamples(statistic(np.ones(chosen.sum())), resampled, int(chosen.sum()))
