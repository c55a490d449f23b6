"""An ordered map in this process, in a process pool, or on a Dask cluster."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from mien.core.errors import MienError

T = TypeVar("T")
R = TypeVar("R")


def ordered_map(function: Callable[[T], R], items: Iterable[T], jobs: int, scheduler: str | None) -> Iterator[R]:
    """Yield results in input order. At most two tasks per worker are pending, which bounds memory."""
    if jobs == 1 and not scheduler:
        yield from map(function, items)
        return
    with _create_executor(jobs, scheduler) as (executor, worker_count):
        pending_futures: deque[Future[R]] = deque()
        try:
            for item in items:
                pending_futures.append(executor.submit(function, item))
                if len(pending_futures) > 2 * worker_count:
                    yield pending_futures.popleft().result()
            while pending_futures:
                yield pending_futures.popleft().result()
        finally:
            for future in pending_futures:
                future.cancel()


@contextmanager
def _create_executor(jobs: int, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    if not scheduler:
        other_processes = {*multiprocessing.active_children()}
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            try:
                yield pool, jobs
            except BaseException:  # the pool would otherwise wait for its running tasks, which may take hours
                for process in {*multiprocessing.active_children()} - other_processes:
                    process.terminate()
                raise
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)  # type: ignore[no-untyped-call]
    except ImportError as error:
        raise MienError("--scheduler needs Dask: install the extra mien[dask]") from error
    except (OSError, ValueError) as error:
        raise MienError(f"--scheduler {scheduler}: cannot connect to a Dask scheduler") from error
    with client:
        yield client.get_executor(pure=False), max(jobs, sum(client.nthreads().values()))  # type: ignore[no-untyped-call]
