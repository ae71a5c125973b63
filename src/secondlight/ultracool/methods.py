"""Training, saving, loading and applying any method of the registry."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from astropy.table import Table

from secondlight.core import store
from secondlight.core.errors import InputError, UsageError, naming, parsing
from secondlight.core.files import BUNDLED, PathLike
from secondlight.core.output import scatter
from secondlight.ultracool.forest import ForestSettings
from secondlight.ultracool.library import FEWEST_STARS, Library, bundled_singles
from secondlight.ultracool.model import Choices, Model
from secondlight.ultracool.registry import DEFAULT, METHODS, Abilities
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.standards import OK, standards

KIND = "ultracool model"


@dataclass(frozen=True)
class Method:
    name: str = DEFAULT
    forest: ForestSettings = field(default_factory=ForestSettings)

    def __post_init__(self) -> None:
        if not self.can.has_forest_settings and self.forest != ForestSettings():
            raise UsageError("the forest options need --method forest")

    @property
    def can(self) -> Abilities:
        return METHODS[self.name]

    def require_posterior(self, **options: object) -> None:
        for option, value in options.items():
            if value is not None and not self.can.has_posterior:
                raise UsageError(f"only the default method, {DEFAULT}, can use --{option}")

    def fit(self, singles: Library, rng: np.random.Generator) -> Model:
        if not self.can.is_trained:
            return self.can.load()
        if (stars := len(set(singles.stars))) < FEWEST_STARS:
            raise InputError(f"training needs {FEWEST_STARS} usable M6-T9 stars, and has {stars}")
        return self.can.load().fit(singles, rng, *[self.forest] * self.can.has_forest_settings)

    def save(self, model: Any, path: PathLike, **metadata: Any) -> None:
        if not self.can.is_trained:
            raise UsageError(f"the {self.name} method has nothing to train or save")
        arrays, settings = model.to_arrays()
        store.save(path, KIND, arrays, method=self.name, settings=settings, **metadata)


def load_model(path: PathLike) -> tuple[Method, Model]:
    arrays, metadata = store.load(path, KIND)
    with naming(path), parsing(KIND):
        method = Method(metadata["method"])
        return method, method.can.load().from_arrays(arrays, metadata["settings"])


@cache
def default_model(method: Method) -> Model:
    """Trained on the bundled library."""
    if not method.can.is_trained:
        return method.can.load()
    if method.can.bundled:
        return load_model(BUNDLED / method.can.bundled)[1]

    def train() -> store.Arrays:
        model: Any = method.fit(bundled_singles(), np.random.default_rng(0))
        arrays, settings = model.to_arrays()
        return {**arrays, "settings": np.array(json.dumps(settings))}

    arrays = dict(store.cached(method.name, ["scikit-learn"], train))
    settings = json.loads(str(arrays.pop("settings")))
    return method.can.load().from_arrays(arrays, settings)


def apply(model: Model, sample: Sample, choices: Choices = Choices()) -> Table:  # noqa: B008
    """Type and screen every spectrum, and score those that pass. Types are numbers."""
    types, status = standards().match(sample)
    passed = np.flatnonzero(status == OK)
    # With nothing to score, a known star still gives the table its columns.
    tested = (sample[passed], types[passed]) if len(passed) else _one_star()
    scores = model.predict(*tested, choices)[: len(passed)]
    status = status.astype(object)
    status[passed] = scores["status"]
    accepted = np.asarray(scores["status"] == OK)
    verdict = np.where(scores["is_candidate"], "binary", scores.columns.pop("if_alone", "single"))
    scores.rename_column("status", "verdict")
    scores["verdict"] = verdict
    result = scatter(scores[accepted], passed[accepted], len(sample))
    basics = [status.astype(str), sample.snr.astype("f4"), types.astype("f4")]
    result.add_columns(basics, [0, 0, 0], ["status", "snr", "spectral_type"])
    return result


def _one_star() -> tuple[Sample, np.ndarray]:
    flux = standards().nearest(np.array([21.0]))
    return Sample.on_grid(flux, np.full_like(flux, 0.01)), np.array([21.0])
