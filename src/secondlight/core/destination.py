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
from secondlight.core.files import cache_folder, identity, written_whole
from secondlight.core.output import WRITERS
from secondlight.core.ownership import FIGURE_FORMATS, Marks

MANIFEST = ".secondlight.json"
ONLY_IDS = ("source_id",)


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
    The first name is one that only this command writes, which tells its folder without a manifest.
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
            return (_is_in_sequence(path) and not self._listed) or self._predates_manifests
        if isinstance(self.kind, Folder):
            if self._name(path) not in self._listed and not self._predates_manifests:
                return False
            return marks.is_like(Marks.of(new)) if new else marks.is_marked
        if not (self.kind.echoes and marks.is_marked):
            return False
        # Other programs quote a header as we do, so a header that a user chose proves little.
        return (
            new is None
            or _receipt(path).exists()
            or (marks.is_like(Marks.of(new)) and _has_most_rows_of(new, path))
        )

    def changes(self) -> dict[Path, Path | None]:
        """Each file to write, with its new version; and with None, each outdated one of ours."""
        if isinstance(self.kind, File):
            return {self.place: self.staging / self.given.name}
        staged = (path for path in sorted(self.staging.rglob("*")) if path.is_file())
        written = {self.place / path.relative_to(self.staging): path for path in staged}
        pattern = self.kind.numbered
        numbered = filter(_is_in_sequence, self.place.glob(pattern)) if pattern else ()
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
        if isinstance(self.kind, File) and self.kind.echoes:
            with suppress(OSError):
                receipt = _receipt(self.staging / self.given.name)
                receipt.parent.mkdir(parents=True, exist_ok=True)
                receipt.touch()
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
        if isinstance(self.kind, Folder):
            proofs = [Marks.of(self.place / name) for name in self.kind.names[:1]]
            return any(m.is_marked and (m.began_as_ours or m.columns == ONLY_IDS) for m in proofs)
        beside = map(Marks.of, self.root.glob("*"))
        return any(m.is_ours and m.command == self.command.replace(" ", "-") for m in beside)


def _is_in_sequence(figure: Path) -> bool:
    """Whether it is numbered as one of a run's figures, and not, say, after a year."""
    number = re.match(r"(\d{4,})_", figure.name)
    return number is not None and (
        int(number[1]) == 1 or any(figure.parent.glob(f"{int(number[1]) - 1:04}_*"))
    )


def _receipt(table: Path) -> Path:
    """Says that we wrote a table whose columns were the user's, which CSV has no place to say."""
    return cache_folder() / "written" / _digest(table)


def _has_most_rows_of(new: Path, old: Path) -> bool:
    def keys(path: Path) -> set[bytes]:
        with path.open("rb") as stream:
            return {line.partition(b",")[0] for line in stream}

    return 2 * len(keys(old) & keys(new)) > len(keys(old))


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
