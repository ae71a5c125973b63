"""One output of a job: held against other runs, written aside, and put in place at the end."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from secondlight.core.errors import UsageError
from secondlight.core.files import identity, written_whole
from secondlight.core.output import WRITERS
from secondlight.core.ownership import FIGURE_FORMATS, Marks

MANIFEST = ".secondlight.json"


@dataclass(frozen=True)
class File:
    """An output that is one file, with one of these extensions, or with any.

    `echoes` says that its columns come from the input, so that they are known only at the end.
    """

    suffixes: Sequence[str] = ()
    echoes: bool = False


@dataclass(frozen=True)
class Folder:
    """An output folder, with the fixed names that a command may write in it.

    `{figure}` in a name is the figures' format. `numbered` is a pattern for its other files.
    """

    names: Sequence[str] = ()
    numbered: str = ""


TABLE, ECHOED_TABLE = File(tuple(WRITERS)), File(tuple(WRITERS), echoes=True)
PAGE, FIGURE, FIGURES = File(), File(FIGURE_FORMATS), Folder()


@dataclass
class Destination:
    """`given` is the path as the user spelt it."""

    given: Path
    kind: File | Folder
    command: str
    figure_format: str = "png"

    def __post_init__(self) -> None:
        self.place = self.given.resolve()  # a link to a result stays a link
        self.is_folder = isinstance(self.kind, Folder)
        self.root = self.place if self.is_folder else self.place.parent
        self.work = self.root / f".{'secondlight' if self.is_folder else self.place.name}.work"
        self.staging = self.work / "new"
        suffixes = self.kind.suffixes if isinstance(self.kind, File) else ()
        if suffixes and self.given.suffix.lower() not in suffixes:
            endings = " ".join(suffixes)
            raise UsageError(f"{self.given}: give a file name that ends in one of {endings}")
        if self.place.exists() and not (Path.is_dir if self.is_folder else Path.is_file)(
            self.place
        ):
            raise UsageError(f"{self.given} is not a {'folder' if self.is_folder else 'file'}")

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other runs off this output. The system frees the lock if the run is killed."""
        made = [folder for folder in (self.root, *self.root.parents) if not folder.exists()]
        self.work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.work / "lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(f"another run is writing {self.given}; wait for it") from None
        try:
            shutil.rmtree(self.staging, ignore_errors=True)  # what a killed run left
            yield
        finally:
            shutil.rmtree(self.work, ignore_errors=True)
            lock.release()
            for folder in made:
                with suppress(OSError):  # only a run that failed leaves it empty
                    folder.rmdir()

    def staged(self, path: Path) -> Path | None:
        """Where to write `path` for now; None if it is no part of this output."""
        if not self.is_folder:
            return self.staging / self.given.name if path == self.given else None
        return (
            self.staging / path.relative_to(self.given) if path.is_relative_to(self.given) else None
        )

    def earlier(self) -> list[Path]:
        """The files that are there now under this command's fixed names."""
        if isinstance(self.kind, File):
            return [self.place] * self.place.exists()
        paths = (self.place / name.format(figure=self.figure_format) for name in self.kind.names)
        return [path for path in paths if path.exists()]

    def is_replaceable(self, path: Path, new: Path | None = None) -> bool:
        """Without the `new` file, true also where only that could tell."""
        if not path.is_file():
            return False
        if not path.stat().st_size or self._is_as_listed(path):
            return True
        marks = Marks.of(path)
        if marks.is_ours or (new and _digest(new) == _digest(path)):
            return True
        # What has no mark of its own must stand among results that have.
        if marks.is_unsigned_figure:
            is_numbered = re.match(r"\d{4,}_", path.name) is not None
            return (is_numbered and not self._listed) or self._predates_manifests
        if isinstance(self.kind, Folder):
            may_echo = self._name(path) in self._listed or self._predates_manifests
        else:
            may_echo = self.kind.echoes
        return may_echo and (marks.is_like(Marks.of(new)) if new else marks.is_marked)

    def changes(self) -> dict[Path, Path | None]:
        """Each file to write, with its new version; and with None, each outdated one of ours."""
        if isinstance(self.kind, File):
            return {self.place: self.staging / self.given.name}
        staged = (path for path in sorted(self.staging.rglob("*")) if path.is_file())
        written = {self.place / path.relative_to(self.staging): path for path in staged}
        numbered = self.place.glob(self.kind.numbered) if self.kind.numbered else ()
        earlier = {*self.earlier(), *numbered, *(self.place / name for name in self._listed)}
        outdated = sorted(path for path in earlier - written.keys() if self._is_stale(path))
        return {**dict.fromkeys(outdated), **written}

    def prepare(self, changes: dict[Path, Path | None], provenance: Any) -> Callable[[], None]:
        """Does all that is slow or can fail, and returns the few renames that remain."""
        for path in changes:
            path.parent.mkdir(parents=True, exist_ok=True)
        files = {name: entry for name, entry in self._listed.items() if identity(self.place / name)}
        for path, new in changes.items() if self.is_folder else ():
            files.pop(self._name(path), None)
            if new:
                files[self._name(path)] = {"command": self.command, "sha256": _digest(new)}
        manifest = json.dumps({"provenance": provenance, "files": files}, indent=1)

        def publish() -> None:
            for path, new in changes.items():
                new.replace(path) if new else path.unlink()
            if self.is_folder:
                with written_whole(self.place / MANIFEST) as scratch:
                    scratch.write_text(manifest, encoding="utf-8")

        return publish

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @cached_property
    def _listed(self) -> dict[str, dict[str, str]]:
        """A damaged manifest lists nothing, and no manifest can list a file outside its folder."""
        try:
            files = json.loads((self.root / MANIFEST).read_bytes())["files"]
            return {
                name: {"command": entry["command"], "sha256": entry["sha256"]}
                for name, entry in files.items()
                if not Path(name).is_absolute() and ".." not in Path(name).parts
            }
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}

    def _is_as_listed(self, path: Path) -> bool:
        entry = self._listed.get(self._name(path))
        return entry is not None and entry["sha256"] == _digest(path)

    def _is_stale(self, path: Path) -> bool:
        if not path.is_file():
            return False
        if entry := self._listed.get(self._name(path)):
            return entry["command"] == self.command and self._is_as_listed(path)
        marks = Marks.of(path)
        return self._predates_manifests and (marks.is_ours or marks.is_unsigned_figure)

    @cached_property
    def _predates_manifests(self) -> bool:
        """Whether these are results of the first release, whose figures had no provenance."""
        if (self.root / MANIFEST).exists():
            return False
        beside = self.earlier() if self.is_folder else self.root.glob("*")
        commands = (m.command for m in map(Marks.of, beside) if m.is_ours and m.columns)
        return any(self.is_folder or name == self.command.replace(" ", "-") for name in commands)


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
