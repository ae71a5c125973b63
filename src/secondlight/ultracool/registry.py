"""The methods, and what each can do. It imports none of them, so that `--help` stays quick."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal


@dataclass(frozen=True)
class Abilities:
    """`model` is `module:name` in this package: a class to train, or else a ready model."""

    model: str
    is_trained: bool = True
    # The file that it ships in. Without one it trains on first use, and is cached.
    bundled: str | None = None
    has_forest_settings: bool = False
    # It takes parallaxes, ages and a prior, and gives probabilities and intervals.
    has_posterior: bool = False
    # It can `explain` a spectrum, which figures need.
    explains: bool = True
    cites: tuple[str, ...] = ("Dupuy2012",)  # keys of `reports/references.bib`

    def load(self) -> Any:
        module, name = self.model.split(":")
        return getattr(import_module(f"{__package__}.{module}"), name)


B10, B14 = ("Burgasser2010",), ("BardalezGagliuffi2014",)
METHODS = {
    "mixture": Abilities(
        "mixture.detector:Mixture",
        bundled="mixture.npz",
        has_posterior=True,
        cites=("Dupuy2012", "Pecaut2013"),
    ),
    "forest": Abilities(
        "forest:Forests", has_forest_settings=True, cites=("Dupuy2012", "Breiman2001")
    ),
    "templates": Abilities("pair_fitting:PairFitter"),
    "indices": Abilities("indices:BOTH", is_trained=False, explains=False, cites=B10 + B14),
    "b10": Abilities("indices:B10", is_trained=False, explains=False, cites=B10),
    "b14": Abilities("indices:B14", is_trained=False, explains=False, cites=B14),
}
DEFAULT = "mixture"

if TYPE_CHECKING:
    MethodName = str
    TrainedName = str
else:
    MethodName = Literal[tuple(METHODS)]
    TrainedName = Literal[tuple(name for name, method in METHODS.items() if method.is_trained)]
PriorName = Literal["field", "even"]
