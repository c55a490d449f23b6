import multiprocessing
import time

import pytest

from mien.core.parallel import ordered_map


def test_results_keep_the_input_order():
    assert list(ordered_map(abs, range(0, -12, -1), 2, None)) == list(range(12))


def test_error_terminates_the_running_workers():
    previous_processes = set(multiprocessing.active_children())
    with pytest.raises(ValueError, match="non-negative"):
        list(ordered_map(time.sleep, [-1, 3600, 3600], 2, None))
    assert set(multiprocessing.active_children()) <= previous_processes
