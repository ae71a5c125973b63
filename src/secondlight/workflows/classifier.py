"""An ultracool method with the user's choices: a batch's rows, and each row's `Solution`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np
from astropy.table import Table

from secondlight.core.errors import UsageError
from secondlight.core.files import PathLike
from secondlight.core.matching import EXTENSIONS
from secondlight.core.output import described
from secondlight.core.tables import TableLike
from secondlight.reports.solution import Solution
from secondlight.reports.ultracool import refusal_of, solution_of
from secondlight.spectra.spectral_types import type_names
from secondlight.spectra.units import Units
from secondlight.ultracool import repeats
from secondlight.ultracool.astrometry import Astrometry
from secondlight.ultracool.matching import Matcher
from secondlight.ultracool.methods import Method, apply, default_model, load_model
from secondlight.ultracool.model import Choices, Explaining, Model
from secondlight.ultracool.registry import DEFAULT
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.standards import standards
from secondlight.workflows.spectrum_files import (
    Batch,
    Item,
    Loaded,
    Repeats,
    holder_of,
    load,
)
from secondlight.workflows.ultracool_columns import LEGEND


@dataclass(frozen=True)
class Classifier:
    """It is sent to every worker."""

    method: Method
    model: Model
    choices: Choices = field(default_factory=Choices)
    units: Units = field(default_factory=Units)
    age: float | None = None
    matcher: Matcher | None = None

    @classmethod
    def of(
        cls,
        name: str | None = None,
        path: PathLike | None = None,
        choices: Choices | None = None,
        units: Units | None = None,
        age: float | None = None,
    ) -> "Classifier":
        method = Method(name or DEFAULT)
        if path is not None:
            method, model = load_model(path)
            if name not in (None, method.name):
                raise UsageError(f"{path} holds a {method.name} model, but {name} was asked for")
        method.require_posterior(age=age)
        model = default_model(method) if path is None else model
        return cls(method, model, choices or Choices(), units or Units(), age)

    def matching(self, table: TableLike | None, items: Sequence[Item]) -> "Classifier":
        """With this astrometry, if any. The files are opened only if it names labels in them."""
        if table is None:
            return self
        self.method.require_posterior(astrometry=table)
        astrometry = Astrometry.read(table)
        names = [e.name for item in items if isinstance(item, Repeats) for e in item.members]
        if np.strings.endswith(astrometry.text["file"], "]").any():
            names += load(items, self.units).names
        names = list(dict.fromkeys([*names, *(item.name for item in items)]))
        return replace(self, matcher=Matcher(astrometry, names))

    def require_explanations(self) -> None:
        if not self.method.can.explains:
            raise UsageError(f"the {self.method.name} method fits no pair to draw or inspect")

    @property
    def settings(self) -> dict[str, object]:
        """Those that took effect."""
        settings: dict[str, object] = {"method": self.method.name, "flux_unit": self.units.flux}
        settings["wavelength_unit"] = self.units.wavelength
        if self.model.has_rate:
            settings["false_positive_rate"] = self.choices.false_positive_rate
        return settings | ({"prior": self.choices.prior} if self.method.can.has_posterior else {})

    def __call__(self, batch: Batch) -> Table:
        loaded = load(batch.items, self.units)
        sample, matches = self._known(loaded)
        table = apply(self.model, sample, self.choices)
        table["status"] = np.where(loaded.faults == "", table["status"], loaded.faults)
        rest = {"bad_pixels": sample.bad_pixels, **self._repeats(loaded, sample, table), **matches}
        for name in [name for name in table.colnames if "_type" in name]:
            table[name] = type_names(table[name])
        names = [
            name if name != one.file else one.name or _stem(name)
            for name, one in zip(loaded.names, loaded.identities, strict=True)
        ]
        first = {"file": loaded.names, "name": names} | {x: sample.known[x] for x in ("ra", "dec")}
        return Table(
            first | dict(table.columns) | rest | {"method": [self.method.name] * len(table)},
            copy=False,
        )

    def solutions(self, rows: Table, items: Sequence[Item]) -> Iterator[Solution | None]:
        """One for each row, in order; None where there is no spectrum to draw."""
        loaded = load(items, self.units)
        place = {name: n for n, name in enumerate(loaded.names)}
        sample = self._known(loaded)[0][np.array([place[file] for file in rows["file"].tolist()])]
        types, is_ok = standards().match(sample)[0], np.asarray(rows["status"] == "ok")
        explain = cast(Explaining, self.model).explain
        explained = explain(sample[is_ok], types[is_ok], self.choices) if is_ok.any() else iter(())
        for row, flux, error in zip(rows, sample.flux, sample.error, strict=True):
            if row["status"] == "ok":
                solution = solution_of(row, flux, error, next(explained))
                described(solution.samples, LEGEND)
                yield solution
            else:
                yield refusal_of(row, flux, error)

    def _known(self, loaded: Loaded) -> tuple[Sample, dict[str, np.ndarray]]:
        sample, matches = loaded.matched(self.matcher)
        if self.age is not None:
            sample = sample.knowing(age=np.nan_to_num(sample.known["age"], nan=self.age))
        return sample, matches

    def _repeats(self, loaded: Loaded, sample: Sample, table: Table) -> dict[str, np.ndarray]:
        """The spectra of each average are also scored one by one."""
        objects, scored = np.arange(len(table)), table
        if loaded.repeats:
            own = [loaded.repeats.get(row, sample[row : row + 1]) for row in objects.tolist()]
            objects = np.repeat(objects, list(map(len, own)))
            scored = apply(
                self.model, replace(Sample.join(own), known=sample.known[objects]), self.choices
            )
        found = repeats.agreement(
            objects, scored["spectral_type"].value, scored["is_candidate"].value
        )
        for row, spectra in loaded.repeats.items():
            found["repeats_agree"][row] &= (
                repeats.largest_difference(spectra) <= repeats.LARGEST_DIFFERENCE
            )
        return agreement_text(found)


def agreement_text(found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A lone spectrum neither agrees nor disagrees."""
    answer = np.select([found["repeats"] < 2, found["repeats_agree"]], ["", "yes"], "no")
    return found | {"repeats_agree": answer}


def _stem(file: str) -> str:
    """The file's own spelling of its name, without folders and extensions."""
    name, label = Path(holder_of(file)).name, file[len(holder_of(file)) :]
    return re.sub(EXTENSIONS.pattern, "", name, flags=re.IGNORECASE) + label
