"""Testing any method on stars that it never saw. Each row of the result is one trial."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from astropy.table import Table, vstack

from secondlight.core.batch import overlapped, threads_for
from secondlight.core.errors import InputError
from secondlight.core.progress import track
from secondlight.ultracool.blends import PAIR_RANGES, blend, contrasts, draw_of_type, draw_pairs
from secondlight.ultracool.library import Library, bundled_standards
from secondlight.ultracool.magnitudes import NEARBY
from secondlight.ultracool.methods import Method, apply
from secondlight.ultracool.model import Choices, Model
from secondlight.ultracool.sample import Sample

Split = Literal["by-star", "after-augmenting"]

CONTRASTS = ("delta_j", "delta_h", "delta_ks")
DISTANT = "distant single"
BLIND = ", parallax withheld"


@dataclass(frozen=True)
class RealObjects:
    """Confirmed binaries or peculiar singles, with published component types where known."""

    sample: Sample
    files: np.ndarray
    primary: np.ndarray
    secondary: np.ndarray


@dataclass(frozen=True)
class Case:
    """Spectra of one `kind` of trial, with what is true of them."""

    kind: str | np.ndarray
    sample: Sample
    truth: dict[str, np.ndarray]
    secondary: np.ndarray | float = np.nan


Fold = tuple[int, Model, list[Case]]


class _Forgetful(Library):
    """A model that knew its own stars would score them as unseen, and so undo the leak."""

    def recognise(self, sample: Sample) -> np.ndarray:
        return np.full(len(sample), -1)


@dataclass(frozen=True)
class Experiment:
    method: Method
    singles: Library
    split: Split = "by-star"
    folds: int = 4
    blends: int = 8000
    false_positive_rate: float = 0.05
    # Test only on stars with parallaxes, and let the method use them.
    with_parallax: bool = False
    real: dict[str, RealObjects] = field(default_factory=dict)

    def run(self, rng: np.random.Generator) -> tuple[Table, Model]:
        """The trials, and the model that the last of them used."""
        # Separate streams give every method the same folds and the same blends.
        splitting, training, testing = rng.spawn(3)
        count = self.folds if self.split == "by-star" else 1
        folds = self._folds(splitting, training, testing, self.blends // count)
        # One fold is tested while the next one trains.
        tested = list(track(overlapped(self._tested, folds, threads_for(None)), "Folds", count))
        parts, model = [part for own, _ in tested for part in own], tested[-1][1]
        if self.real and self.split == "by-star":
            model = self.method.fit(self.singles, training)
        for kind, objects in self.real.items():
            refuse_shared_stars(self.singles, objects.sample, objects.files)
            truth = {"star": objects.files, "true_primary": objects.primary}
            parts.append(self._trials(model, Case(kind, objects.sample, truth, objects.secondary)))
        return vstack(parts), model

    def _folds(
        self,
        splitting: np.random.Generator,
        training: np.random.Generator,
        testing: np.random.Generator,
        blends: int,
    ) -> Iterator[Fold]:
        for number, (seen, unseen) in enumerate(self._libraries(splitting)):
            model = self.method.fit(seen, training)
            # The standards type every spectrum, so no fold has left them out.
            unseen = unseen[bundled_standards().recognise(unseen.sample) < 0]
            if self.with_parallax:
                unseen = unseen[np.isfinite(unseen.sample.known["absolute_j"])]
            yield number, model, list(self._synthetic_cases(unseen, blends, testing))

    def _tested(self, fold: Fold) -> tuple[list[Table], Model]:
        number, model, cases = fold
        parts = [self._trials(model, case) for case in cases]
        for part in parts:
            part["fold"] = number
        return parts, model

    def _libraries(self, rng: np.random.Generator) -> Iterator[tuple[Library, Library]]:
        if self.split != "by-star":
            # Splitting rows after augmenting leaves every star on both sides, with fresh noise.
            yield _Forgetful(**vars(self.singles)), self.singles
            return
        for seen, unseen in self.singles.splits(self.folds, rng):
            refuse_shared_stars(seen, unseen.sample, unseen.files)
            yield seen, unseen

    def _synthetic_cases(
        self, stars: Library, count: int, rng: np.random.Generator
    ) -> Iterator[Case]:
        pair = draw_pairs(stars, count, rng, PAIR_RANGES[self.method.forest.pair_range])
        alone = stars
        if self.split == "by-star":
            # Blends take the real singles' S/N, so that S/N cannot tell the two apart.
            singles, snr = stars.sample, rng.choice(stars.sample.snr, len(pair[0]))
        else:
            alone = stars[
                draw_of_type(stars.types, np.resize(np.unique(stars.types.round()), count), rng)
            ]
            singles = alone.sample.degraded(rng.uniform(5, 150, count), rng)
            snr = rng.uniform(5, 150, len(pair[0]))
        blends = blend(stars, *pair, snr, rng)
        primary, secondary = (stars[rows] for rows in pair)
        of_singles = {"star": alone.stars, "true_primary": alone.types}
        of_blends = {"star": primary.stars, "other_star": secondary.stars}
        of_blends["true_primary"] = primary.types
        of_blends |= zip(
            (f"true_{name}" for name in CONTRASTS), contrasts(stars, *pair), strict=True
        )
        # Nobody has looked closely at a distant star, and many of those too bright are pairs.
        kinds = np.where(
            self.with_parallax & (singles.known["distance"] >= NEARBY), DISTANT, "single"
        )
        yield Case(kinds, singles, of_singles)
        yield Case("blend", blends, of_blends, secondary.types)
        if self.with_parallax:
            # These blends owe nothing to the relation that gives the methods their flux ratios.
            yield Case(f"single{BLIND}", singles.without_parallaxes(), of_singles)
            blind = blends.without_parallaxes()
            yield Case(f"blend{BLIND}", blind, of_blends, secondary.types)

    def _trials(self, model: Model, case: Case) -> Table:
        """Trials hold as many pairs as singles, so their probabilities are at even odds."""
        truth = case.truth
        table = apply(model, case.sample, Choices(self.false_positive_rate, "even"))
        table.add_columns([case.kind, self.method.name], [0, 0], ["kind", "method"])
        for name in ("star", "other_star"):
            table[name] = truth.get(name, truth["star"]).astype(str)
        table["true_primary"], table["true_secondary"] = truth["true_primary"], case.secondary
        for name in CONTRASTS:
            table[f"true_{name}"] = truth.get(f"true_{name}", np.nan)
        return table


def refuse_shared_stars(training: Library, tested: Sample, files: np.ndarray) -> None:
    """It goes by pixels and positions, and so does not rely on the labels that made the split."""
    rows = training.recognise(tested)
    if (shared := np.flatnonzero(rows >= 0)).size:
        raise InputError(
            f"{files[shared[0]]} is the training single {training.files[rows[shared[0]]]}, so it "
            "cannot test it; remove one, or give both one name with --objects"
        )
