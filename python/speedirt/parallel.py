"""Independent tasks, on this machine's cores or on any `concurrent.futures` executor.

Each task must use one thread. Closing a generator, or an exception in it such as Ctrl-C, cancels the tasks
not yet started, and does not wait for the others. `contextlib.closing` extends that to the caller's loop.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Reversible
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from queue import SimpleQueue

from speedirt._validation import to_native_threads

_PENDING_PER_WORKER = 4  # so that one slow task leaves no worker idle
_MAX_PENDING = 4096  # for a user's executor, whose worker count is unknown
_worker_state = threading.local()


def get_worker_count(threads: int | None) -> int:
    """Return `threads`, or the number of usable cores if it is None."""
    return to_native_threads(threads) or os.process_cpu_count() or 1


def check_cancelled(stage: str, fraction: float) -> None:
    """A `progress` callback for use in a task. It raises CancelledError once the generator is closed."""
    if hasattr(_worker_state, "closed") and _worker_state.closed.is_set():
        raise CancelledError


@contextmanager
def _open_executor[R](
    executor: Executor | None, threads: int | None, pending: Reversible[Future[R]]
) -> Iterator[Executor]:
    """Yield `executor` or a thread pool. On exit, cancel the futures that are then in `pending`."""
    with ExitStack() as stack:
        if executor is None:
            # The C++ library releases the GIL, so threads run in parallel.
            closed = threading.Event()
            executor = ThreadPoolExecutor(
                get_worker_count(threads), initializer=setattr, initargs=(_worker_state, "closed", closed)
            )
            stack.callback(executor.shutdown, wait=False)
            stack.callback(closed.set)
        elif not callable(getattr(executor, "submit", None)) or hasattr(executor, "get_executor"):
            raise ValueError(
                f"executor is a {type(executor).__name__}. Give a concurrent.futures executor, such as "
                "ProcessPoolExecutor() or Dask's client.get_executor()."
            )
        try:
            yield executor
        finally:
            for future in reversed(pending):
                future.cancel()


def _submit_task[T, R](pool: Executor, function: Callable[[T], R], task: T) -> Future[R]:
    try:
        return pool.submit(function, task)
    except BrokenExecutor as error:
        failed: Future[R] = Future()
        failed.set_exception(error)
        return failed


def map_in_order[T, R](
    function: Callable[[T], R], tasks: Iterable[T], executor: Executor | None, threads: int | None
) -> Generator[R]:
    """Yield `function(task)` for each task in order, or raise the first exception."""
    remaining = iter(tasks)
    pending: deque[Future[R]] = deque()
    max_pending = _PENDING_PER_WORKER * get_worker_count(threads) if executor is None else _MAX_PENDING
    with _open_executor(executor, threads, pending) as pool:
        while True:
            for task in islice(remaining, max_pending - len(pending)):
                pending.append(_submit_task(pool, function, task))
            if not pending:
                return
            yield pending[0].result()
            pending.popleft()


def map_as_completed[T, R](
    function: Callable[[T], R], tasks: Iterable[T], executor: Executor | None, threads: int | None
) -> Generator[list[tuple[T, Future[R]]]]:
    """Yield batches of (task, future) for the tasks that have succeeded or failed since the last batch."""
    remaining = iter(tasks)
    pending: dict[Future[R], T] = {}
    completed: SimpleQueue[Future[R]] = SimpleQueue()
    with _open_executor(executor, threads, pending) as pool:
        while True:
            for task in islice(remaining, _MAX_PENDING - len(pending)):
                pending[future := _submit_task(pool, function, task)] = task
                future.add_done_callback(completed.put)
            if not pending:
                return
            batch = [completed.get(), *(completed.get() for _ in range(completed.qsize()))]
            yield [(pending.pop(future), future) for future in batch]
