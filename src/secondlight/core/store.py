"""Saved models, maps and grids: arrays plus JSON metadata in an `.npz` file, never pickles."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from secondlight import __version__
from secondlight.core.errors import InputError, naming, parsing
from secondlight.core.files import BUNDLED, MEGABYTE, PathLike, cache_folder, written_whole

FORMAT_VERSION = 2
SIZE_LIMIT = 2048 * MEGABYTE

Arrays = dict[str, np.ndarray]


def save(path: PathLike, kind: str, arrays: Mapping[str, Any], **metadata: Any) -> None:
    header = {"kind": kind, "format": FORMAT_VERSION, "secondlight": __version__, **metadata}
    with written_whole(path) as scratch, scratch.open("wb") as stream:
        np.savez_compressed(stream, metadata=json.dumps(header), **arrays)


def load(path: PathLike, kind: str) -> tuple[Arrays, dict[str, Any]]:
    with naming(path), parsing(kind), Path(path).open("rb") as stream:
        stored = np.lib.npyio.NpzFile(stream)
        assert stored.zip is not None
        if sum(member.file_size for member in stored.zip.infolist()) > SIZE_LIMIT:
            raise InputError(f"unpacks to more than the limit of {SIZE_LIMIT // MEGABYTE} MB")
        metadata = json.loads(str(stored["metadata"]))
        if metadata["kind"] != kind:
            raise InputError(f"holds a saved {metadata['kind']}, not a saved {kind}")
        if metadata["format"] > FORMAT_VERSION:
            raise InputError(f"saved by secondlight {metadata['secondlight']}; upgrade to open it")
        return {name: stored[name] for name in stored if name != "metadata"}, metadata


def nest(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


@cache
def code_digest() -> str:
    """Changes with secondlight's source or bundled data, whatever the version says."""
    source = [file.read_bytes() for file in sorted(BUNDLED.parent.rglob("*.py"))]
    sizes = [file.stat().st_size for file in sorted(BUNDLED.glob("*.npz"))]
    return hashlib.sha256(b"".join(source) + repr(sizes).encode()).hexdigest()


def cached(name: str, packages: Sequence[str], compute: Callable[[], Arrays]) -> Arrays:
    """Arrays that are slow to make, kept between runs until they are stale or damaged."""
    made_with = [code_digest(), *map(version, packages)]
    path = cache_folder() / f"{name}-{__version__}.npz"
    with suppress(InputError):
        arrays, metadata = load(path, "cache")
        if metadata.get("made_with") == made_with:
            return arrays
    arrays = compute()
    with suppress(OSError):  # a read-only home only makes each run slower
        save(path, "cache", arrays, made_with=made_with)
    return arrays
