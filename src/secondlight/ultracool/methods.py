"""The interchangeable methods: training, saving, loading and applying any of them."""

import json
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, Protocol

import numpy as np
from astropy.table import Table

from secondlight.core import store
from secondlight.core.errors import InputError, UsageError, naming, parsing
from secondlight.core.files import BUNDLED, PathLike
from secondlight.core.output import scatter
from secondlight.ultracool.forest import Forests, ForestSettings
from secondlight.ultracool.indices import Indices
from secondlight.ultracool.library import FEWEST_STARS, Library, bundled_singles
from secondlight.ultracool.mixture.detector import Mixture
from secondlight.ultracool.pair_fitting import PairFitter
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.standards import OK, standards

MethodName = Literal["mixture", "forest", "templates", "indices", "b10", "b14"]
Prior = Literal["even", "field"]
TrainedModel = Mixture | Forests | PairFitter

SAVED_CLASSES: dict[str, type[TrainedModel]] = {
    "mixture": Mixture,
    "forest": Forests,
    "templates": PairFitter,
}
INDEX_METHODS = {"indices": Indices(), "b10": Indices(("b10",)), "b14": Indices(("b14",))}
KIND = "ultracool model"


class Model(Protocol):
    def predict(self, sample: Sample, types: np.ndarray) -> Table:
        """At least `status`, `binary_score` and `is_candidate`; any types are numbers."""


@dataclass(frozen=True)
class Method:
    name: MethodName = "mixture"
    forest: ForestSettings = field(default_factory=ForestSettings)

    def __post_init__(self) -> None:
        if self.name != "forest" and self.forest != ForestSettings():
            raise UsageError("the forest options need --method forest")

    def fit(self, singles: Library, rng: np.random.Generator) -> Model:
        if self.name in INDEX_METHODS:
            return INDEX_METHODS[self.name]
        if (stars := len(set(singles.stars))) < FEWEST_STARS:
            raise InputError(f"training needs {FEWEST_STARS} usable M6-T9 stars, and has {stars}")
        if self.name == "forest":
            return Forests.fit(singles, rng, self.forest)
        return (Mixture if self.name == "mixture" else PairFitter).fit(singles, rng)


def name_of(model: Model) -> str:
    saved = [name for name, kind in SAVED_CLASSES.items() if isinstance(model, kind)]
    return (saved or [name for name, indices in INDEX_METHODS.items() if indices == model])[0]


def save_model(model: Model, path: PathLike, **metadata: Any) -> None:
    if not isinstance(model, TrainedModel):
        raise UsageError("the index methods have nothing to train or save")
    arrays, settings = model.to_arrays()
    store.save(path, KIND, arrays, method=name_of(model), settings=settings, **metadata)


def load_model(path: PathLike) -> Model:
    arrays, metadata = store.load(path, KIND)
    with naming(path), parsing(KIND):
        return SAVED_CLASSES[metadata["method"]].from_arrays(arrays, metadata["settings"])


@cache
def default_model(name: MethodName) -> Model:
    """The mixture ships trained. The others train on the bundled library once, and are cached."""
    method = Method(name)
    if method.name in INDEX_METHODS:
        return INDEX_METHODS[method.name]
    if method.name == "mixture":
        return load_model(BUNDLED / "mixture.npz")

    def train() -> store.Arrays:
        model = method.fit(bundled_singles(), np.random.default_rng(0))
        assert isinstance(model, TrainedModel)
        arrays, settings = model.to_arrays()
        return {**arrays, "settings": np.array(json.dumps(settings))}

    arrays = dict(store.cached(method.name, ["scikit-learn"], train))
    settings = json.loads(str(arrays.pop("settings")))
    return SAVED_CLASSES[method.name].from_arrays(arrays, settings)


def configured(model: Any, false_positive_rate: float = 0.05, prior: Prior = "even") -> Model:
    options = {"false_positive_rate": false_positive_rate, "prior": prior}
    return replace(
        model, **{name: value for name, value in options.items() if hasattr(model, name)}
    )


def apply(model: Model, sample: Sample) -> Table:
    """Type and screen every spectrum, and score those that pass. Types are numbers."""
    types, status = standards().match(sample)
    passed = np.flatnonzero(status == OK)
    # With nothing to score, a known star still gives the table its columns.
    tested = (sample[passed], types[passed]) if len(passed) else _one_star()
    scores = model.predict(*tested)[: len(passed)]
    status = status.astype(object)
    status[passed] = scores["status"]
    accepted = np.asarray(scores["status"] == OK)
    del scores["status"]
    result = scatter(scores[accepted], passed[accepted], len(sample))
    basics = [status.astype(str), sample.snr.astype("f4"), types.astype("f4")]
    result.add_columns(basics, [0, 0, 0], ["status", "snr", "spectral_type"])
    return result


def _one_star() -> tuple[Sample, np.ndarray]:
    flux = standards().nearest(np.array([21.0]))
    return Sample.on_grid(flux, np.full_like(flux, 0.01)), np.array([21.0])
