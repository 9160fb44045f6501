import threading
import time

import pytest

from flowtool.utils.parallel import map_short_tasks

pytestmark = pytest.mark.parametrize("uses_calling_thread", [False, True])


@pytest.fixture(autouse=True)
def use_three_threads(monkeypatch):
    monkeypatch.setenv("FLOWTOOL_THREADS", "3")


def test_short_tasks_return_results_in_order(uses_calling_thread):
    def list_squares(count):
        return map_short_tasks(lambda item: item * item, range(count), uses_calling_thread=uses_calling_thread)

    expected = [[item * item for item in range(count)] for count in range(20)]
    assert map_short_tasks(list_squares, range(20), uses_calling_thread=uses_calling_thread) == expected


def test_short_tasks_raise_the_error_of_a_task(uses_calling_thread):
    with pytest.raises(ZeroDivisionError):
        map_short_tasks(lambda item: 1 / item, range(-5, 5), uses_calling_thread=uses_calling_thread)


def test_cancellation_drops_the_remaining_short_tasks(uses_calling_thread):
    has_started, started_items = threading.Event(), []

    def run_task(item):
        started_items.append(item)
        has_started.set()
        time.sleep(0.005)

    def cancel_once_started():
        if has_started.is_set():
            raise InterruptedError

    with pytest.raises(InterruptedError):
        map_short_tasks(run_task, range(5000), cancel_once_started, uses_calling_thread=uses_calling_thread)
    started_count = len(started_items)
    time.sleep(0.03)
    assert len(started_items) <= started_count + 3 < 5000
