"""Running one function over many tasks: on every core or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from secondlight.core.errors import UsageError
from secondlight.core.notes import collected, note
from secondlight.core.progress import track

T = TypeVar("T")
R = TypeVar("R")

FEWEST_PARALLEL_TASKS = 3  # any fewer, and starting processes costs more than it saves
MOST_THREADS = 4  # any more would wait for the interpreter's lock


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


def cores_for(jobs: int | None) -> int:
    return jobs or os.cpu_count() or 1


def threads_for(jobs: int | None) -> int:
    return min(cores_for(jobs), MOST_THREADS)


def overlapped(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """As `map`, but in other threads while this one reads a few items ahead."""
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _call(function: Callable[[T], R], task: T) -> R:
    return function(task)


def _with_notes(function: Callable[[T], R], task: T) -> tuple[R, list[str]]:
    with collected() as notes:
        return function(task), list(notes)


def _noted(result: tuple[R, list[str]]) -> R:
    note(*result[1])
    return result[0]
