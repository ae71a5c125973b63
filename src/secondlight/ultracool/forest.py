"""The paper's random forests: one that identifies binaries and one that types their components."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from typing import Any, Literal

import numpy as np
from astropy.table import Table

from secondlight.core import store
from secondlight.core.errors import InputError, UsageError
from secondlight.core.metrics import folds_by_group, share_at_least
from secondlight.core.options import check_fields
from secondlight.core.progress import track
from secondlight.ultracool.blends import PAIR_RANGES, blend, draw_of_type, draw_pairs, within
from secondlight.ultracool.library import Library
from secondlight.ultracool.magnitudes import absolute_j, at_unit_j
from secondlight.ultracool.model import Choices, Explanation
from secondlight.ultracool.sample import (
    CLEAR,
    GAPS_TOO_WIDE,
    SNR_GROUPS,
    Sample,
    gaps_filled,
    snr_group,
)
from secondlight.ultracool.standards import standards
from secondlight.ultracool.trees import Trees

CALIBRATION_FOLDS = 4
FEWEST_IN_GROUP = 100  # real singles, for a threshold in one S/N group
TRAINING_SNR = ((5.0, 50.0), (50.0, 100.0), (100.0, 300.0))
SEARCH = {
    "n_estimators": (25, 50, 100),
    "max_depth": (10, None),
    "min_samples_split": (2, 10),
    "min_samples_leaf": (1, 2, 5),
}


@dataclass(frozen=True)
class ForestSettings:
    """The defaults are the paper's BId1 and BClass1.

    Args:
        pair_range: The pairs of types to train on.
        difference: Add the difference from the standard to the features.
        mask_tellurics: Leave out the telluric bands.
        regressor: Type the components by regression.
        search: Choose the last four of these by F1.
        majority_vote: Use the paper's threshold, which flags most real singles.
        blends: Blends to train each forest on.
        n_estimators: Trees in a forest.
        max_depth: Of a tree; None for no limit.
        min_samples_split: The fewest samples in a node that is split.
        min_samples_leaf: The fewest samples in a leaf.
    """

    pair_range: Literal["general", "b14", "b10"] = "general"
    difference: bool = False
    mask_tellurics: bool = False
    regressor: bool = False
    search: bool = False
    majority_vote: bool = False
    blends: int = 4000
    n_estimators: int = 50
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 2

    def __post_init__(self) -> None:
        check_fields(self)
        if (
            min(self.blends, self.n_estimators, self.min_samples_leaf, self.min_samples_split - 1)
            < 1
        ):
            raise UsageError("a forest needs blends and trees, and two samples or more in a split")

    @property
    def combined_types(self) -> tuple[int, int]:
        """The types that a pair in range can appear as, and so the singles to tell it from."""
        earliest, latest = PAIR_RANGES[self.pair_range].primary
        return earliest, latest + {"general": 0, "b14": 1, "b10": 3}[self.pair_range]

    def features(self, sample: Sample, types: np.ndarray) -> np.ndarray:
        flux = gaps_filled(sample.flux)
        parts = [flux]
        if self.difference:
            standard = standards().nearest(types)
            scale = (flux * standard)[:, CLEAR].sum(axis=1) / (standard**2)[:, CLEAR].sum(axis=1)
            parts.append(flux - scale[:, None] * standard)
        return np.hstack([p[:, CLEAR] if self.mask_tellurics else p for p in parts], dtype="f4")


@dataclass(frozen=True)
class Forests:
    """One identifier and one component forest for each S/N group."""

    settings: ForestSettings
    identifiers: list[Trees]
    components: list[Trees]
    # For each group, the sorted scores of real singles under forests that never saw them.
    unseen_singles: list[np.ndarray]
    # Those singles, their folds, and for each group those forests. Format 1 did not keep them.
    singles: Library | None = None
    fold: np.ndarray | None = None
    partial: list[list[Trees]] = field(default_factory=list)

    @property
    def has_rate(self) -> bool:
        return not self.settings.majority_vote

    @classmethod
    def fit(cls, singles: Library, rng: np.random.Generator, settings: ForestSettings) -> "Forests":
        if settings.search:
            settings = _search(singles, settings, rng)
        identifiers, components, unseen, partial = [], [], [], []
        fold = folds_by_group(singles.stars, singles.types, CALIBRATION_FOLDS, rng)
        for group in track(range(len(SNR_GROUPS)), "Training forests"):
            features, is_binary, pair_types = _training_set(singles, group, settings, rng)
            identifiers.append(_grow(features, is_binary, settings, rng))
            components.append(_grow(features[is_binary], pair_types, settings, rng))
            scores, forests = _score_unseen_singles(singles, fold, group, settings, rng)
            unseen.append(scores)
            partial.append(forests)
        return cls(settings, identifiers, components, unseen, singles, fold, partial)

    def predict(self, sample: Sample, types: np.ndarray, choices: Choices) -> Table:
        folds = np.full(len(sample), -1)
        if self.singles is not None and self.fold is not None:
            folds = np.append(self.fold, -1)[self.singles.recognise(sample)]
        features = self.settings.features(sample, types)
        groups = snr_group(sample.snr)
        score, false_alarm = np.empty((2, len(sample)))
        pair = np.empty((len(sample), 2))
        for group in np.unique(groups):
            rows, components = groups == group, self.components[group]
            for k in np.unique(folds[rows]):
                identifier = self.identifiers[group] if k < 0 else self.partial[group][k]
                score[rows & (folds == k)] = identifier.mean(features[rows & (folds == k)])[:, 0]
            false_alarm[rows] = share_at_least(self.unseen_singles[group], score[rows])
            decide = components.mean if self.settings.regressor else components.majority
            pair[rows] = np.sort(decide(features[rows]), axis=1)
        flagged = false_alarm <= choices.false_positive_rate if self.has_rate else score > 0.5
        status = np.select(
            [~sample.is_like_spex(), ~within(types, self.settings.combined_types)],
            [GAPS_TOO_WIDE, "outside this forest's range of types"],
            "ok",
        )
        return Table(
            {"status": status, "binary_score": score, "is_candidate": flagged}
            | {"false_alarm": false_alarm, "primary_type": pair[:, 0], "secondary_type": pair[:, 1]}
        )

    def explain(self, sample: Sample, types: np.ndarray, choices: Choices) -> Iterator[Explanation]:
        """A forest has no spectra of its own, so these are the standards of the types it gives."""
        table = self.predict(sample, types, choices)
        models = [
            at_unit_j(standards().nearest(of)) * 10 ** (-0.4 * absolute_j(of))[:, None]
            for of in (types, table["primary_type"].value, table["secondary_type"].value)
        ]
        for flux, *best in zip(sample.flux, *models, strict=True):
            yield Explanation.scaled_to(flux, CLEAR, *best)

    def to_arrays(self) -> tuple[store.Arrays, dict[str, Any]]:
        assert self.singles is not None and self.fold is not None
        arrays = store.nest("singles", self.singles.to_arrays()) | {"fold": self.fold}
        for group, name in enumerate(SNR_GROUPS):
            arrays |= store.nest(f"{name}.identifier", asdict(self.identifiers[group]))
            arrays |= store.nest(f"{name}.components", asdict(self.components[group]))
            arrays[f"{name}.unseen_singles"] = self.unseen_singles[group]
            for k, forest in enumerate(self.partial[group]):
                arrays |= store.nest(f"{name}.without{k}", asdict(forest))
        return arrays, asdict(self.settings)

    @classmethod
    def from_arrays(cls, arrays: store.Arrays, settings: dict[str, Any]) -> "Forests":
        singles = store.unnest("singles", arrays)
        folds = np.unique(arrays.get("fold", []))
        return cls(
            ForestSettings(**settings),
            [Trees(**store.unnest(f"{name}.identifier", arrays)) for name in SNR_GROUPS],
            [Trees(**store.unnest(f"{name}.components", arrays)) for name in SNR_GROUPS],
            [arrays[f"{name}.unseen_singles"] for name in SNR_GROUPS],
            Library.from_arrays(singles) if singles else None,
            arrays.get("fold"),
            [
                [Trees(**store.unnest(f"{name}.without{k}", arrays)) for k in folds]
                for name in SNR_GROUPS
            ],
        )


def _training_set(
    singles: Library, group: int, settings: ForestSettings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features and labels of as many noisy singles as blends, and the blends' component types."""
    primary, secondary = draw_pairs(singles, settings.blends, rng, PAIR_RANGES[settings.pair_range])
    if not len(primary):
        raise InputError(f"the library has no pair of stars in the {settings.pair_range} range")
    present = np.unique(singles.types[within(singles.types, settings.combined_types)].round())
    alone = draw_of_type(singles.types, np.resize(present, len(primary)), rng)
    snr = rng.uniform(*TRAINING_SNR[group], (2, len(primary)))
    sample = Sample.join(
        [
            singles.sample[alone].degraded(snr[0], rng),
            blend(singles, primary, secondary, snr[1], rng),
        ]
    )
    types = singles.types[np.append(alone, primary)]
    if settings.difference:
        matched = standards().match(sample)[0]
        types = np.where(np.isnan(matched), types, matched)
    pair_types = singles.types[np.column_stack([primary, secondary])]
    return settings.features(sample, types), np.arange(len(sample)) >= len(alone), pair_types


def _grow(
    features: np.ndarray, target: np.ndarray, settings: ForestSettings, rng: np.random.Generator
) -> Trees:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    options = {name: getattr(settings, name) for name in SEARCH}
    options |= {"max_features": "sqrt", "n_jobs": -1, "random_state": int(rng.integers(2**31))}
    if target.ndim == 1:
        return Trees.from_sklearn(RandomForestClassifier(**options).fit(features, target))
    if settings.regressor:
        return Trees.from_sklearn(RandomForestRegressor(**options).fit(features, target))
    forest = RandomForestClassifier(**options).fit(features, target.round().astype(int))
    return Trees.from_sklearn(forest, as_votes=True)


def _score_unseen_singles(
    singles: Library,
    fold: np.ndarray,
    group: int,
    settings: ForestSettings,
    rng: np.random.Generator,
) -> tuple[np.ndarray, list[Trees]]:
    scores, forests = [], []
    for k in range(CALIBRATION_FOLDS):
        features, is_binary, _ = _training_set(singles[fold != k], group, settings, rng)
        forests.append(_grow(features, is_binary, settings, rng))
        unseen = singles[(fold == k) & within(singles.types, settings.combined_types)]
        sample = unseen.sample
        if np.sum(snr_group(singles.sample.snr) == group) < FEWEST_IN_GROUP:
            # Better spectra are degraded to fill the group.
            above = snr_group(sample.snr) > group
            snr = rng.uniform(*TRAINING_SNR[group], len(sample))
            sample = sample.degraded(np.where(above, snr, np.inf), rng)
        rows = snr_group(sample.snr) == group
        tested = settings.features(sample[rows], unseen.types[rows])
        scores.append(forests[k].mean(tested)[:, 0])
    return np.sort(np.concatenate(scores)), forests


def _search(singles: Library, settings: ForestSettings, rng: np.random.Generator) -> ForestSettings:
    """The hyperparameters with the best F1 on stars held out of training, at medium S/N."""
    from sklearn.metrics import f1_score

    seen, unseen = next(singles.splits(CALIBRATION_FOLDS, rng))
    features, is_binary, _ = _training_set(seen, 1, settings, rng)
    tested, truth, _ = _training_set(unseen, 1, settings, rng)

    def f1(trial: ForestSettings) -> float:
        return f1_score(truth, _grow(features, is_binary, trial, rng).mean(tested)[:, 0] > 0.5)

    grid: list[dict[str, Any]] = [
        dict(zip(SEARCH, v, strict=True)) for v in product(*SEARCH.values())
    ]
    return max(track([replace(settings, **values) for values in grid], "Searching"), key=f1)
