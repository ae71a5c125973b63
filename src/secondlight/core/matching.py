"""Which row of a table names which input file: by path first, and by bare name if that is safe."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from secondlight.core.files import identity
from secondlight.core.notes import note, some_of

EXTENSIONS = re.compile(r"(\.(fits?|fts|txt|dat|[ect]+sv|vot|xml|parquet|gz))+(?=(\[.*\])?$)")


def _parts(file: str) -> list[str]:
    """Folders of either style and the name, from the name up, without case."""
    return [normalize("NFKC", part.lower()) for part in reversed(PureWindowsPath(file).parts)]


@lru_cache(maxsize=2**12)
def base_name(file: str) -> str:
    """Without folders, case, or the extensions that compression and export add."""
    return EXTENSIONS.sub("", (_parts(file) or [""])[0])


def rows_by_file(files: Sequence[str], entries: Sequence[str], origin: str) -> dict[str, list[int]]:
    """For each file, the rows of the table `origin` that name it most exactly."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[base_name(file)].append(file)
    claims: dict[str, list[tuple[tuple[int, ...], int]]] = defaultdict(list)
    doubtful = []
    for row, entry in enumerate(entries):
        if not (rivals := namesakes.get(base_name(entry))):
            continue
        likeness = {file: _likeness(entry, file, Path(origin).parent) for file in rivals}
        best = max(likeness.values())
        chosen = [file for file in rivals if likeness[file] == best]
        if best[0] < 0 or len({Path(file).parent for file in chosen}) > 1:
            doubtful += [entry] * (best[0] >= 0)
            continue
        for file in chosen:
            claims[file].append((best, row))
    if doubtful:
        note(f"{origin}: not used, since several folders hold such a file: {some_of(doubtful)}")
    return {
        file: [row for likeness, row in rows if likeness == max(rows)[0]]
        for file, rows in claims.items()
    }


def _likeness(entry: str, file: str, table_folder: Path) -> tuple[int, ...]:
    """Whether the entry is this file (1) or another (−1), the folders shared, and the extension."""
    theirs, ours = _parts(entry), _parts(str(Path(file).absolute()))
    shared = 0
    while shared + 1 < min(len(theirs), len(ours)) and theirs[shared + 1] == ours[shared + 1]:
        shared += 1
    # A bare name says nothing of where the file is.
    folders = (Path(), table_folder, *Path(file).parents[1:2])
    places = [folder / entry.replace("\\", "/") for folder in folders]
    existing = [place for place in places if identity(place)] if len(theirs) > 1 else []
    if theirs[0] != ours[0] or not existing or not identity(file):
        return 0, shared, theirs[0] == ours[0]
    if identity(file) in map(identity, existing):
        return 1, shared, True
    return (0 if filecmp.cmp(existing[0], file, shallow=False) else -1), shared, True
