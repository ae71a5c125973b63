"""Running one function over many tasks: on every core or on a Dask cluster, and resumably."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pyarrow.parquet as pq
from astropy.table import Table
from threadpoolctl import threadpool_limits

from secondlight.core.arrow import from_arrow, to_arrow
from secondlight.core.errors import UsageError
from secondlight.core.files import PathLike, written_whole
from secondlight.core.notes import collected, note
from secondlight.core.progress import track
from secondlight.core.store import code_digest

T = TypeVar("T")
R = TypeVar("R")

FEWEST_PARALLEL_TASKS = 3  # any fewer, and starting processes costs more than it saves


@dataclass(frozen=True)
class Runner:
    """`scheduler` is a Dask scheduler's address. Otherwise `jobs` local cores work, or all."""

    scheduler: str | None = None
    jobs: int | None = None
    threads: bool = False

    def map(self, function: Callable[[T], R], tasks: Sequence[T], description: str) -> Iterable[R]:
        """Results in the order of the tasks. The workers' notes come back with them."""
        if len(tasks) <= 1 and not self.scheduler:
            return map(function, tasks)
        run = self._on_cluster if self.scheduler else self._locally
        noting: Callable = partial(_with_notes, function)
        return map(_noted, track(run(noting, tasks), description, len(tasks)))

    def _locally(self, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        from joblib import Parallel, delayed

        jobs = (self.jobs or -1) if self.threads or len(tasks) >= FEWEST_PARALLEL_TASKS else 1
        pool = Parallel(
            jobs, prefer="threads" if self.threads else None, return_as="generator", max_nbytes=None
        )
        with threadpool_limits(1):
            yield from pool(delayed(function)(task) for task in tasks)

    def _on_cluster(self, function: Callable[[T], R], tasks: Sequence[T]) -> Iterator[R]:
        try:
            from distributed import Client

            client = Client(self.scheduler, set_as_default=False, timeout=10)
        except ImportError:
            raise UsageError("--scheduler needs the dask extra: pip install '.[dask]'") from None
        except (OSError, ValueError):
            raise UsageError(f"no Dask scheduler answers at {self.scheduler}") from None
        with client:
            # A task, unlike scattered data, is computed again if its worker dies.
            shared = client.submit(partial(partial, function), pure=False)
            pending: deque[Any] = deque()
            for task in tasks:
                pending.append(client.submit(_call, shared, task, pure=False))
                while len(pending) > 4 * sum(client.nthreads().values()) + 4:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def _call(function: Callable[[T], R], task: T) -> R:
    return function(task)


def _with_notes(function: Callable[[T], R], task: T) -> tuple[R, list[str]]:
    with collected() as notes:
        return function(task), list(notes)


def _noted(result: tuple[R, list[str]]) -> R:
    note(*result[1])
    return result[0]


class Checkpoints:
    """A Parquet part for each finished task, beside the output, until the output is written.

    A part is named after the code, the function with all that it holds, the task, and the size and
    age of the task's files. So changed inputs or settings never find an old part.
    """

    def __init__(self, output: PathLike) -> None:
        self.folder = Path(f"{output}.parts")
        self.paths: list[Path] = []

    def fill(
        self, runner: Runner, function: Callable[[T], Table], tasks: Sequence[T], description: str
    ) -> None:
        """A task is a picklable object with `paths`, the files that it reads."""
        import joblib

        run = joblib.hash((code_digest(), function))
        for task in tasks:
            facts = [(f.st_size, f.st_mtime_ns) for f in map(Path.stat, task.paths)]  # type: ignore[attr-defined]
            name = hashlib.sha256(repr((run, task, facts)).encode()).hexdigest()[:32]
            self.paths.append(self.folder / f"part-{name}.parquet")
        waiting = [n for n, path in enumerate(self.paths) if not _is_whole(path)]
        noting: Callable = partial(_with_notes, function)
        results = runner.map(noting, [tasks[n] for n in waiting], description)
        for (table, notes), n in zip(results, waiting, strict=True):
            with written_whole(self.paths[n]) as scratch:
                part = to_arrow(table).replace_schema_metadata({"notes": json.dumps(notes)})
                pq.write_table(part, scratch)

    def read(self, columns: list[str] | None = None) -> Iterator[Table]:
        for path in self.paths:
            with pq.ParquetFile(path) as part:
                note(*json.loads(part.schema_arrow.metadata[b"notes"]))
                table = from_arrow(part.read(columns))
            yield table

    def discard(self) -> None:
        for path in self.folder.glob(f"part-{'[0-9a-f]' * 32}.parquet"):
            path.unlink()
        with suppress(OSError):  # it holds something else
            self.folder.rmdir()


def _is_whole(part: Path) -> bool:
    try:
        return bool(pq.read_schema(part).metadata)
    except (OSError, ValueError):
        return False
