"""Finding the spectra that repeat a source id, among more of them than memory could hold."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from secondlight.gaia.xp import repeats

KEY = np.dtype([("id", "i8"), ("row", "i8"), ("merits", "f4", 2)])
MOST_HELD = 200_000
BUCKET_BITS = 8
SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, which scatters any run of ids


def repeated_rows(parts: Iterable[list[np.ndarray]], folder: Path | None) -> Iterator[np.ndarray]:
    """As `repeats`, for each part's ids, usable rows and one or two merits.

    Keys wait in `folder`, in buckets by id, and are compared a bucket at a time.
    """
    with TemporaryDirectory(dir=folder, prefix=".partial-") as name:
        scratch, held, lengths, total = Path(name), [np.empty(0, KEY)], [], 0
        for ids, usable, *merits in parts:
            keys = np.empty(np.count_nonzero(usable), KEY)
            keys["id"], keys["row"] = ids[usable], total + np.flatnonzero(usable)
            keys["merits"] = np.column_stack(merits)[usable]
            held.append(keys)
            lengths.append(len(ids))
            total += len(ids)
            if sum(map(len, held)) > MOST_HELD:
                _spill(np.concatenate(held), scratch)
                held = held[:1]
        if any(scratch.iterdir()):
            _spill(np.concatenate(held), scratch)
            buckets: Iterable[np.ndarray] = (
                np.fromfile(path, KEY) for path in list(scratch.iterdir())
            )
        else:
            buckets = [np.concatenate(held)]
        with (scratch / "marks").open("w+b") as marks:
            marks.truncate(total)
            for keys in buckets:
                rows = keys["row"][repeats(keys["id"], np.ones(len(keys), bool), *keys["merits"].T)]
                if len(rows):
                    np.memmap(marks.name, bool, "r+")[rows] = True
            yield from (np.frombuffer(marks.read(length), bool) for length in lengths)


def _spill(keys: np.ndarray, folder: Path) -> None:
    bucket = keys["id"].astype(np.uint64) * SPREAD >> np.uint64(64 - BUCKET_BITS)
    order = np.argsort(bucket, kind="stable")
    edges = np.searchsorted(bucket[order], np.arange(2**BUCKET_BITS + 1))
    for number, (start, end) in enumerate(pairwise(edges)):
        with (folder / str(number)).open("ab") as stream:
            stream.write(keys[order[start:end]].tobytes())
