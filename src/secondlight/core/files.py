"""Paths, size limits, and writing a file whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

PathLike = str | os.PathLike[str]

MEGABYTE = 2**20
BUNDLED = Path(__file__).parent.parent / "data"
TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".txt", ".dat", ".ascii", ".asc", ".tbl", ".ecsv"}
    | {".fits", ".fit", ".fts", ".vot", ".votable", ".xml", ".parquet"}
)


def suffix(name: PathLike) -> str:
    """The lower-case extension, looking through a final `.gz`."""
    return Path(str(name).lower().removesuffix(".gz")).suffix


def identity(path: PathLike) -> tuple[int, int] | None:
    """The same for every name and link of one file; None if there is no such file."""
    try:
        facts = Path(path).stat()
    except OSError:
        return None
    return facts.st_dev, facts.st_ino


def files_below(folder: Path) -> list[Path]:
    """In order of name. Linked folders are followed once; hidden files and checkpoints are not."""
    found, visited = [], {identity(folder)}

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        inner, folders[:] = sorted(folders), []
        for name in inner:
            key = identity(Path(parent, name))
            if key not in visited and not name.startswith(".") and not name.endswith(".parts"):
                visited.add(key)
                folders.append(name)
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


@contextmanager
def written_whole(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` only if the block finishes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        scratch.replace(target)


def cache_folder() -> Path:
    return Path(os.environ.get("SECONDLIGHT_CACHE") or user_cache_path("secondlight"))
