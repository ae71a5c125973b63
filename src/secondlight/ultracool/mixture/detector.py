"""The trained detector."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from astropy.table import Table

from secondlight.core import store
from secondlight.core.files import BUNDLED
from secondlight.core.metrics import folds_by_group
from secondlight.core.progress import track
from secondlight.ultracool.library import Library, bundled_peculiars
from secondlight.ultracool.magnitudes import FEWEST_PARALLAXES, MagnitudeRelation, has_parallax
from secondlight.ultracool.mixture.assessment import Assessment
from secondlight.ultracool.mixture.calibration import NOISE_LEVELS, UnseenSingles
from secondlight.ultracool.mixture.clouds import Clouds
from secondlight.ultracool.mixture.instrument import Instrument, group_by_instrument
from secondlight.ultracool.mixture.learning import learn
from secondlight.ultracool.mixture.likelihood import Fit, preferred_blur
from secondlight.ultracool.mixture.observed import Observed
from secondlight.ultracool.mixture.variation import Variation
from secondlight.ultracool.model import Choices, Explanation
from secondlight.ultracool.sample import Sample

FOLDS = 4
WHOLE = -1  # no star is in this fold, so the model that lacks it has seen them all


@dataclass(frozen=True, eq=False)
class Mixture:
    """`variations` and `relations` are each made without one fold of `library`, and last with all.

    The partial ones calibrate each instrument, and score the library's own stars.
    """

    library: Library
    fold: np.ndarray
    variations: list[Variation]
    relations: list[MagnitudeRelation]
    spex_scores: np.ndarray | tuple[()] = ()
    has_rate = True

    def __hash__(self) -> int:
        return hash(self._digest())

    def __eq__(self, other: object) -> bool:
        """Copies are equal, so that a worker prepares each instrument once for all its batches."""
        return isinstance(other, Mixture) and other._digest() == self._digest()

    def _digest(self) -> bytes:
        whole = self.relations[WHOLE]
        parts = (self.fold, self.variations[WHOLE].along_type, whole.zero, whole.score_offset)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()

    @classmethod
    def fit(
        cls, singles: Library, rng: np.random.Generator, relation: MagnitudeRelation | None = None
    ) -> "Mixture":
        """With too few parallaxes to fit one, the magnitude relation is given or bundled."""
        odd = bundled_peculiars()
        library = Library.join([singles, odd[singles.recognise(odd.sample) < 0]])
        # The odd stars' numbers are not of one series with the singles'.
        stars = np.where(library.kinds == "single", library.stars, -library.stars)
        fold = folds_by_group(stars, library.types + 100 * (stars < 0), FOLDS, rng)
        seen = [library[fold != k] for k in (*range(FOLDS), WHOLE)]
        variations = [learn(part) for part in track(seen, "Training the mixture")]
        if has_parallax(singles).sum() < FEWEST_PARALLAXES:
            relations = [relation or _bundled_relation()] * len(seen)
        else:
            relations = [MagnitudeRelation.fit(part[part.kinds == "single"]) for part in seen]
            unseen = _unseen(cls(library, fold, variations, relations), Instrument())
            relations[WHOLE] = replace(relations[WHOLE], score_offset=unseen.fit_score_offset())
        model = cls(library, fold, variations, relations)
        scores = list(map(_unseen(model, Instrument()).scores, range(len(NOISE_LEVELS))))
        return replace(model, spex_scores=np.array(scores))

    def predict(self, sample: Sample, types: np.ndarray, choices: Choices) -> Table:
        parts = [(rows, part.columns()) for rows, part in self._assess(sample, types, choices)]
        order = np.argsort(np.concatenate([rows for rows, _ in parts]))
        joined = {name: np.concatenate([own[name] for _, own in parts]) for name in parts[0][1]}
        return Table({name: values[order] for name, values in joined.items()}, copy=False)

    def explain(self, sample: Sample, types: np.ndarray, choices: Choices) -> Iterator[Explanation]:
        by_row: dict[int, Explanation] = {}
        for rows, part in self._assess(sample, types, choices):
            by_row |= zip(rows.tolist(), part.explanations(), strict=True)
        return (by_row[row] for row in range(len(sample)))

    def _assess(
        self, sample: Sample, types: np.ndarray, choices: Choices
    ) -> Iterator[tuple[np.ndarray, Assessment]]:
        """In groups of one instrument and one fold, so that no star meets a model made from it."""
        own = self.library.recognise(sample)
        folds = np.where(own < 0, WHOLE, self.fold[own])
        for sharp, seen in group_by_instrument(sample).items():
            for fold in np.unique(folds[seen]).tolist():
                alike = seen[folds[seen] == fold]
                clouds = _clouds(self, sharp, fold)
                as_sharp = Observed.of(sample[alike], clouds)
                blurs = preferred_blur(as_sharp, clouds)
                for blur in np.unique(blurs).tolist():
                    instrument = replace(sharp, blur=blur)
                    rows = alike[blurs == blur]
                    clouds = _clouds(self, instrument, fold)
                    unseen = _unseen(self, instrument)
                    observed = Observed.of(sample[rows], clouds) if blur else as_sharp[blurs == 0]
                    observed = observed.no_better_than(instrument.noise_floor(sample[rows]))
                    fit = Fit.of(observed, clouds, with_companions=True)
                    yield (
                        rows,
                        Assessment(sample[rows], types[rows], observed, fit, unseen, choices),
                    )

    def to_arrays(self) -> tuple[store.Arrays, dict[str, Any]]:
        arrays = {"fold": self.fold, "spex_scores": np.asarray(self.spex_scores)}
        arrays |= store.nest("library", self.library.to_arrays())
        for k, (variation, relation) in enumerate(
            zip(self.variations, self.relations, strict=True)
        ):
            arrays |= store.nest(f"variation{k}", variation.to_arrays())
            arrays |= store.nest(f"relation{k}", asdict(relation))
        return arrays, {}

    @classmethod
    def from_arrays(cls, arrays: store.Arrays, settings: dict[str, Any]) -> "Mixture":
        if singles := store.unnest("singles", arrays):
            # Format 1 has no clouds for young stars and subdwarfs, so it relearns from its stars.
            relation = MagnitudeRelation(**store.unnest("relation", arrays))
            return cls.fit(Library.from_arrays(singles), np.random.default_rng(0), relation)
        return cls(
            Library.from_arrays(store.unnest("library", arrays)),
            arrays["fold"],
            [
                Variation.from_arrays(store.unnest(f"variation{k}", arrays))
                for k in range(FOLDS + 1)
            ],
            [MagnitudeRelation(**store.unnest(f"relation{k}", arrays)) for k in range(FOLDS + 1)],
            arrays["spex_scores"],
        )


@cache
def _bundled_relation() -> MagnitudeRelation:
    arrays, _ = store.load(BUNDLED / "mixture.npz", "ultracool model")
    return MagnitudeRelation(**store.unnest(f"relation{FOLDS}", arrays))


@lru_cache(maxsize=8 * (FOLDS + 1))
def _clouds(model: Mixture, instrument: Instrument, without_fold: int) -> Clouds:
    return Clouds(model.variations[without_fold], model.relations[without_fold], instrument)


@lru_cache(maxsize=16)
def _unseen(model: Mixture, instrument: Instrument) -> UnseenSingles:
    is_single = model.library.kinds == "single"
    clouds = partial(_clouds, model, instrument)
    known = model.spex_scores if instrument == Instrument() else ()
    singles, fold = model.library[is_single], model.fold[is_single]
    return UnseenSingles(singles, fold, clouds, model.relations[WHOLE], known)
