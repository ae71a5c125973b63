"""Bringing ultracool spectra from files, or from memory, onto the grid."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from astropy.table import Table

from secondlight.core.errors import InputError
from secondlight.core.files import MEGABYTE, PathLike
from secondlight.core.job import Job
from secondlight.core.matching import rows_by_file
from secondlight.core.notes import note
from secondlight.core.options import listed
from secondlight.core.tables import TableLike, read_table
from secondlight.spectra.readers import Entry, Given
from secondlight.spectra.spectrum import Spectrum
from secondlight.spectra.units import Units
from secondlight.ultracool.identity import Identity
from secondlight.ultracool.matching import Matcher
from secondlight.ultracool.repeats import combined
from secondlight.ultracool.sample import Sample
from secondlight.ultracool.standards import NO_COVERAGE, NO_SIGNAL, OK, TOO_EARLY, standards

# Paths, tables, frames, `Spectrum` objects or specutils spectra: one, or any collection.
Spectra: TypeAlias = PathLike | Spectrum | Iterable[Any] | Any

BATCH = 500
BATCH_BYTES = 64 * MEGABYTE
NOTHING = Spectrum(np.arange(10.0, 20.0), np.ones(10), np.ones(10))


@dataclass(frozen=True)
class Repeats:
    """The spectra of one object, which are averaged."""

    name: str
    members: list[Entry]

    @property
    def paths(self) -> list[Path]:
        return []


Item: TypeAlias = Given | Repeats


@dataclass(frozen=True)
class Batch:
    items: Sequence[Item]

    @property
    def paths(self) -> list[Path]:
        return [path for item in self.items for path in item.paths]


@dataclass(frozen=True)
class Loaded:
    names: list[str]
    sample: Sample
    # Why each object could not be read; empty where it could.
    faults: np.ndarray
    identities: list[Identity]
    # The separate spectra of each row that is an average.
    repeats: dict[int, Sample] = field(default_factory=dict)

    def matched(self, matcher: Matcher | None) -> tuple[Sample, dict[str, np.ndarray]]:
        """The sample with its astrometry, and columns that say which row each object got."""
        sample = self.sample
        rows = [-1] * len(self.names)
        status = [""] * len(self.names)
        if matcher is not None:
            types = standards().match(sample)[0]
            found, status = matcher.match(self.identities, types, self.names)
            sample = matcher.astrometry.given_to(sample, found, types)
            rows = found.tolist()
        labels = [matcher.astrometry.label(row) if matcher and row >= 0 else "" for row in rows]
        return sample, {"astrometry": np.array(status), "astrometry_row": np.array(labels)}


def list_given(spectra: Spectra) -> list[Given]:
    if not (several := listed(spectra)):
        raise InputError("no spectra were given")
    given: list[Given] = []
    for are_paths, run in groupby(
        enumerate(several), lambda p: isinstance(p[1], str | os.PathLike)
    ):
        if are_paths:
            given += map(Given.of_file, Job.current().find([path for _, path in run]))
        else:
            given += [Given(f"spectrum {n}", one) for n, one in run]
    return given


def batches_of(items: Sequence[Item]) -> Iterator[Batch]:
    """A file of many objects is large, and gets a batch to itself."""
    start = size = 0
    for end, item in enumerate(items, 1):
        size += sum(path.stat().st_size for path in item.paths)
        if end - start == BATCH or size > BATCH_BYTES or end == len(items):
            yield Batch(items[start:end])
            start, size = end, 0


def object_names(files: Sequence[str], objects: TableLike) -> list[str]:
    """Each spectrum's `name` in a table of `file` and `name`; its own where it is not listed.

    A row for a file stands for each spectrum in it that has no row, `file[label]`, of its own.
    """
    table = read_table(objects, {"file": ["filename"], "name": ["object"]}, "file", "name")
    holders = [holder_of(file) for file in files]
    rows = rows_by_file(list({*files, *holders}), table.text("file").tolist(), table.origin)
    every_name, names = table.text("name"), []
    for file, holder in zip(files, holders, strict=True):
        stated = sorted(set(every_name[rows.get(file) or rows.get(holder, [])].tolist()) - {""})
        if len(stated) > 1:
            raise InputError(f"{table.origin} names {file} both {stated[0]} and {stated[1]}")
        names.append(stated[0] if stated else file)
    if unlisted := sum(name == file for name, file in zip(names, files, strict=True)):
        note(f"{unlisted:,} of {len(files):,} spectra have no row in {table.origin}")
    return names


def holder_of(name: str) -> str:
    """`a.fits` for `a.fits[2]`."""
    return name.rpartition("[")[0] if name.endswith("]") else name


def items_of(rows: Table, by_name: Mapping[str, Item]) -> list[Item]:
    """Those that these rows of a result came from, each once."""
    names = (file if file in by_name else holder_of(file) for file in rows["file"].tolist())
    return [by_name[name] for name in dict.fromkeys(names)]


def grouped(entries: Sequence[Entry], objects: TableLike) -> list[Repeats]:
    groups: dict[str, list[Entry]] = {}
    for name, entry in zip(object_names([e.name for e in entries], objects), entries, strict=True):
        groups.setdefault(name, []).append(entry)
    return [
        Repeats(name, sorted(members, key=lambda e: e.name)) for name, members in groups.items()
    ]


def _sound(one: Repeats, status: np.ndarray) -> np.ndarray:
    """The spectra to average. A faint or short one adds to the rest; a faulty one does not."""
    sound = np.isin(status, (OK, TOO_EARLY, NO_SIGNAL, NO_COVERAGE))
    if not np.any(status == OK):
        return np.ones(len(status), bool)
    for row in np.flatnonzero(~sound):
        note(f"{one.members[row].name} was left out of {one.name}: {status[row]}")
    return sound


def load(items: Sequence[Item], units: Units) -> Loaded:
    """A row for each object, of which one file can hold many."""
    objects: list[Repeats] = []
    for item in items:
        objects += (
            [item]
            if isinstance(item, Repeats)
            else [Repeats(e.name, [e]) for e in item.entries(units)]
        )
    faults = [next((entry.fault for entry in one.members if entry.fault), "") for one in objects]
    spectra = [[entry.spectrum or NOTHING for entry in one.members] for one in objects]
    sample = Sample.from_spectra([spectrum for repeats in spectra for spectrum in repeats])
    repeats = {}
    if len(sample) > len(objects):
        rows = np.split(np.arange(len(sample)), np.cumsum(list(map(len, spectra)))[:-1])
        repeats = {n: sample[own] for n, own in enumerate(rows) if len(own) > 1}
        status = standards().match(sample)[1]
        parts = [sample[own] for own in rows]
        for n in repeats:
            parts[n] = combined(repeats[n][_sound(objects[n], status[rows[n]])])
        sample = Sample.join(parts)
    identities = [
        Identity.of(one.members[0].name, own[0].target)
        for own, one in zip(spectra, objects, strict=True)
    ]
    ra, dec = np.array([one.position for one in identities]).T
    names = [one.name for one in objects]
    return Loaded(names, sample.knowing(ra=ra, dec=dec), np.array(faults), identities, repeats)
