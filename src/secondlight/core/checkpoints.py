"""Results that are kept on disk as each task finishes, so that a long run can resume."""

import hashlib
import io
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow.parquet as pq
from astropy.table import Table

from secondlight.core.arrow import from_arrow, to_arrow
from secondlight.core.batch import Runner
from secondlight.core.files import PathLike, written_whole
from secondlight.core.notes import collected, note
from secondlight.core.store import code_digest

T = TypeVar("T")
Work = Callable[[T], Table | Iterable[Table]]

ROWS_AT_ONCE = 32_000


class Held:
    """As `Checkpoints`, in memory."""

    folder = None

    def fill(self, runner: Runner, function: Work, tasks: Sequence[Any], description: str) -> None:
        results = runner.map(partial(_all_tables, function), tasks, description)
        self.tables = list(chain.from_iterable(results))

    def read(self, columns: list[str] | None = None) -> Iterator[Table]:
        return (table[columns] if columns else table for table in self.tables)


class Checkpoints:
    """A Parquet part for each finished task, beside the output, until the output is written.

    A part is named after the code, the function with all that it holds, the task, and the size and
    age of the task's files. So changed inputs or settings never find an old part.
    """

    def __init__(self, output: PathLike) -> None:
        self.folder = Path(f"{output}.parts").absolute()
        self.paths: list[Path] = []

    def fill(self, runner: Runner, function: Work, tasks: Sequence[Any], description: str) -> None:
        """A task is a picklable object with `paths`, the files that it reads."""
        import joblib

        run = joblib.hash((code_digest(), function))
        for task in tasks:
            facts = [(f.st_size, f.st_mtime_ns) for f in map(Path.stat, task.paths)]
            name = hashlib.sha256(repr((run, task, facts)).encode()).hexdigest()[:32]
            self.paths.append(self.folder / f"part-{name}.parquet")
        waiting = [pair for pair in zip(tasks, self.paths, strict=True) if not _is_whole(pair[1])]
        if not runner.scheduler:
            list(runner.map(partial(_save, function), waiting, description))
            return
        # A cluster's workers need not see this folder, so they send their parts back.
        parts = runner.map(partial(_as_bytes, function), [task for task, _ in waiting], description)
        for part, (_, path) in zip(parts, waiting, strict=True):
            with written_whole(path) as scratch:
                scratch.write_bytes(part)

    def read(self, columns: list[str] | None = None) -> Iterator[Table]:
        for path in self.paths:
            with pq.ParquetFile(path) as part:
                note(*json.loads(part.metadata.metadata[b"notes"]))
                if part.metadata.num_rows <= ROWS_AT_ONCE:
                    yield from_arrow(part.read(columns, use_threads=False))
                else:
                    for group in range(part.num_row_groups):
                        yield from_arrow(part.read_row_group(group, columns, use_threads=False))

    def discard(self) -> None:
        for path in self.folder.glob(f"part-{'[0-9a-f]' * 32}.parquet"):
            path.unlink()
        for folder in self.folder.glob(".partial-*"):  # left by a run that was killed
            shutil.rmtree(folder)
        with suppress(OSError):  # it holds something else
            self.folder.rmdir()


def _tables(result: Table | Iterable[Table]) -> Iterable[Table]:
    return [result] if isinstance(result, Table) else result


def _all_tables(function: Work, task: Any) -> list[Table]:
    return list(_tables(function(task)))


def _save(function: Work, task_and_path: tuple[Any, Path]) -> None:
    with written_whole(task_and_path[1]) as scratch, scratch.open("wb") as stream:
        _write(function, task_and_path[0], stream)


def _as_bytes(function: Work, task: Any) -> bytes:
    _write(function, task, stream := io.BytesIO())
    return stream.getvalue()


def _write(function: Work, task: Any, stream: IO[bytes]) -> None:
    with collected() as notes:
        tables = map(to_arrow, _tables(function(task)))
        first = next(tables)
        with pq.ParquetWriter(stream, first.schema, write_statistics=False) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
            writer.add_key_value_metadata({"notes": json.dumps(list(notes))})


def _is_whole(part: Path) -> bool:
    try:
        return b"notes" in pq.read_metadata(part).metadata
    except (OSError, ValueError):
        return False
