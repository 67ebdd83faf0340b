"""Order and cancellation of parallel tasks."""

import itertools
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

from speedirt.parallel import check_cancelled, map_as_completed, map_in_order


def test_results_are_ordered_when_tasks_complete_out_of_order():
    second_done = threading.Event()

    def run_task(k):
        assert second_done.wait(60) if k == 0 else second_done.set() is None
        return k

    assert list(map_in_order(run_task, range(30), None, 2)) == list(range(30))


@pytest.mark.parametrize("map_tasks", [map_in_order, map_as_completed])
def test_closing_cancels_tasks_without_waiting(map_tasks):
    started, running, closed, cancelled = [], threading.Event(), threading.Event(), threading.Event()

    def run_task(k):
        started.append(k)
        if k == 0:
            return
        running.set()
        closed.wait(60)
        try:
            check_cancelled("working", 0.5)
        except CancelledError:
            cancelled.set()

    results = map_tasks(run_task, itertools.count(), None, 1)
    next(results)
    assert running.wait(60)
    results.close()
    assert not cancelled.is_set()
    closed.set()
    assert cancelled.wait(60)
    assert started == [0, 1]


def test_an_error_cancels_the_rest_and_leaves_the_executor_usable():
    started, released = [], threading.Event()

    def run_task(k):
        started.append(k)
        return released.wait(60) if k else 1 / k

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(ZeroDivisionError):
            list(map_in_order(run_task, range(100), pool, None))
        released.set()
        assert pool.submit(abs, -1).result() == 1
    assert len(started) <= 2
