"""A job: one run of a command, with its inputs, outputs, checkpoints and provenance.

Outputs are written aside, and take their places together when the job has succeeded. None may be an
input, and none replaces a file that secondlight did not write unless the user says `overwrite`.
"""

import inspect
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import asdict, is_dataclass
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_type_hints

from astropy.table import Table

from secondlight import __version__
from secondlight.core import notes, options
from secondlight.core.checkpoints import Checkpoints
from secondlight.core.destination import Destination, File, Folder
from secondlight.core.errors import InputError, UsageError
from secondlight.core.files import TABLE_SUFFIXES, PathLike, files_below, identity, suffix
from secondlight.core.notes import note, some_of
from secondlight.core.output import WRITERS
from secondlight.core.ownership import Marks, seal

P = ParamSpec("P")
R = TypeVar("R")

MOST_LISTED = 100  # inputs, or members of one setting, that provenance names

_running: ContextVar[tuple["Job", ...]] = ContextVar("jobs", default=())


class Job:
    def __init__(self, command: str, settings: Mapping[str, Any], overwrite: bool = False) -> None:
        self.command, self.settings, self.overwrite = command, settings, overwrite
        self.inputs: dict[tuple[int, int] | None, Path] = {}
        self.destinations: list[Destination] = []
        self._checkpoints: list[Checkpoints] = []
        # The inputs that the user named one by one, and the files that stand where outputs will.
        self._named: set[tuple[int, int] | None] = set()
        self._replaceable: dict[tuple[int, int] | None, Path] = {}

    @staticmethod
    def current() -> "Job":
        return _running.get()[-1]

    @contextmanager
    def running(self, outputs: Iterable[tuple[PathLike, File | Folder]]) -> Iterator["Job"]:
        with ExitStack() as stack:
            self._named = set(self.inputs)
            stack.callback(_running.reset, _running.set((*_running.get(), self)))
            for path, kind in outputs:
                stack.enter_context(self._claim(Path(path), kind).held())
            yield self
            self._publish()

    # Inputs

    def reads(self, path: PathLike) -> None:
        """A job inside another reads for that one too."""
        if Path(path).is_dir() or (key := identity(path)) is None:
            return
        for job in {self, *_running.get()}:
            if key in job._replaceable:
                raise _is_an_input(job._replaceable[key])
            job.inputs.setdefault(key, Path(path))

    def find(
        self,
        inputs: Iterable[PathLike],
        suffixes: Collection[str] | None = TABLE_SUFFIXES,
        unless_holding: Collection[str] = (),
    ) -> list[Path]:
        """The files named, and those with these extensions below the folders named, each once.

        In folders, our own results are passed over, unless they hold one of the columns given.
        """
        found: dict[tuple[int, int] | None, Path] = {}
        skipped, results = [], []
        for path in map(Path, inputs):
            if not path.exists():
                raise UsageError(f"{path}: no such file or folder")
            if not path.is_dir():
                found.setdefault(identity(path), path)
            for file in files_below(path) if path.is_dir() else ():
                if any(identity(file) in job._named for job in _running.get()):
                    continue  # such as a catalogue that lies among the spectra
                if not file.is_file() or not (suffixes is None or suffix(file) in suffixes):
                    skipped += [file] * (identity(file) not in self._replaceable)
                elif self._is_result(file, unless_holding):
                    results += [file] * (identity(file) not in self._replaceable)
                else:
                    found.setdefault(identity(file), file)
        for files, why in ((skipped, "files of unknown type"), (results, "earlier results")):
            if files:
                note(f"skipped {why} ({len(files):,}): {some_of(files)}")
        if not found:
            raise InputError(
                f"found no input files; looked for {' '.join(sorted(suffixes or '*'))}"
            )
        for file in found.values():
            self.reads(file)
        return list(found.values())

    def _is_result(self, file: Path, unless_holding: Collection[str]) -> bool:
        if file.suffix == ".gz":
            return False
        place, marks = self._replaceable.get(identity(file)), Marks.of(file)
        is_earlier_output = place is not None and any(
            place in one.earlier() and one.is_replaceable(place) for one in self.destinations
        )
        if set(unless_holding) & set(
            marks.columns
        ):  # another command may have made it for this one
            return is_earlier_output and marks.command in ("", self.command.replace(" ", "-"))
        return is_earlier_output or marks.began_as_ours

    # Outputs

    def _claim(self, path: Path, kind: File | Folder) -> Destination:
        """Refuses what it can before the work starts, so that a wrong name costs nothing."""
        new = Destination(path, kind, self.command, self.settings.get("figure_format", "png"))
        if any(new.place == other.place for other in self.destinations):
            raise UsageError(f"{path} is named as two outputs; give each its own name")
        self.destinations.append(new)
        for file in new.earlier():
            if identity(file) in self.inputs:
                raise _is_an_input(file)
            self._replaceable[identity(file)] = file
        self._refuse([file for file in new.earlier() if not new.is_replaceable(file)])
        return new

    def _refuse(self, theirs: list[Path]) -> None:
        if folders := [path for path in theirs if path.is_dir()]:
            raise UsageError(f"{_shown(folders[0])} is a folder, where a result would go")
        if theirs and not self.overwrite:
            raise UsageError(
                f"{some_of(map(_shown, theirs))}: not written by secondlight, or changed since; "
                "write the result somewhere else, or pass --overwrite (which spares inputs)"
            )

    def staged(self, path: PathLike) -> Path:
        """Where to write an output, or a file inside an output folder, until the job ends."""
        deepest = sorted(self.destinations, key=lambda one: -len(one.given.parts))
        scratch = next(found for one in deepest if (found := one.staged(Path(path))))
        scratch.parent.mkdir(parents=True, exist_ok=True)
        return scratch

    def write_table(self, parts: Table | Iterable[Table], path: PathLike | None) -> None:
        """The extension picks the format. Nothing is written without a path."""
        if path is not None:
            remaining = iter([parts] if isinstance(parts, Table) else parts)
            first = self.stamped(next(remaining).copy(copy_data=False))
            WRITERS[Path(path).suffix.lower()](first, remaining, self.staged(path))

    def stamped(self, table: Table) -> Table:
        provenance = self.provenance | {"seal": seal(self.command, table.colnames)}
        table.meta = {**table.meta, "secondlight": __version__, "provenance": provenance}
        table.meta["notes"] = notes.so_far()
        return table

    def checkpoints(self, output: PathLike) -> Checkpoints:
        """They are kept if the job fails, and discarded when its outputs are in place."""
        self._checkpoints.append(Checkpoints(output))
        return self._checkpoints[-1]

    @property
    def provenance(self) -> dict[str, Any]:
        return {
            "command": self.command,
            "secondlight": __version__,
            "inputs": _as_json(list(self.inputs.values())),
            "settings": _as_json(self.settings),
        }

    def _publish(self) -> None:
        plans = [(one, one.changes()) for one in self.destinations]
        targets = [path for _, changes in plans for path, new in changes.items() if new]
        if len(set(targets)) < len(targets):
            raise UsageError(f"{_shown(max(targets, key=targets.count))} is named as two outputs")
        theirs = []
        for one, changes in plans:
            for path, new in changes.items():
                if identity(path) in self.inputs:
                    raise _is_an_input(path)
                if new and path.exists() and not one.is_replaceable(path, new):
                    theirs.append(path)
        self._refuse(theirs)
        for publish in [one.prepare(changes, self.provenance) for one, changes in plans]:
            publish()
        for checkpoints in self._checkpoints:
            checkpoints.discard()


def command(name: str, **outputs: File | Folder) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Makes each call of a public function a job. `outputs` says which parameters name outputs.

    Arguments are checked against the annotations, every other path among them is an input, and
    the table that is returned gets the job's notes and provenance.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function)
        annotations = cache(lambda: get_type_hints(function))

        @wraps(function)
        def run(*arguments: P.args, **keywords: P.kwargs) -> R:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            given = {key: options.normalised(value) for key, value in bound.arguments.items()}
            for key, value in given.items():
                options.check(key, value, annotations()[key])
            settings = {k: v for k, v in given.items() if k not in (*outputs, "overwrite")}
            job = Job(name, settings, given.get("overwrite", False))
            for key in (key for key in settings if "PathLike" in str(annotations()[key])):
                for path in options.paths_in(settings[key]):
                    job.reads(path)
            named = [(given[key], kind) for key, kind in outputs.items() if given[key] is not None]
            with notes.collected() as noted, job.running(named):
                result = function(**given)  # type: ignore[call-arg]
                if isinstance(result, Table):
                    job.stamped(result)
            note(*noted)
            return result

        return run

    return decorate


def _is_an_input(path: Path) -> UsageError:
    return UsageError(f"{_shown(path)} is also an input; write the result somewhere else")


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _as_json(value: Any) -> Any:
    """Data in memory is described, not copied, and an address loses any login."""
    if isinstance(value, Table):
        return f"a table of {len(value):,} rows"
    if isinstance(value, Mapping):
        return {str(key): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        rest = len(value) - MOST_LISTED
        return [*map(_as_json, value[:MOST_LISTED]), *[f"and {rest:,} more"] * (rest > 0)]
    if isinstance(value, str | os.PathLike):
        return re.sub(r"(?<=://)[^/]*@", "", os.fspath(value))
    if is_dataclass(value) and not isinstance(value, type) and not hasattr(value, "flux"):
        return _as_json(asdict(value))
    try:
        return json.loads(json.dumps(value.item() if hasattr(value, "item") else value))
    except (TypeError, ValueError):
        return f"a {type(value).__name__}"
