"""Cancellation of a kernel that runs for long in one call."""

from collections.abc import Callable

import numpy as np

from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation
from flowtool.utils.typing import IndexArray


def run_with_cancellation_flag[Output](
    function: Callable[[IndexArray], Output], progress_callback: ProgressCallback, is_short: bool = False
) -> Output:
    """Call `function` with a one-item array that becomes nonzero on cancellation, when it should return at once.

    A call that `is_short` runs on this thread, since starting another would cost more than waiting for its end.
    """
    cancellation_flag = np.zeros(1, np.int64)
    if is_short:
        return function(cancellation_flag)
    try:
        return run_in_thread_with_cancellation(lambda: function(cancellation_flag), progress_callback)
    finally:
        cancellation_flag[0] = 1
