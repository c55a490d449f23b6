"""The pipeline's timing hook."""

import time
from collections import defaultdict
from collections.abc import Callable

TimingHook = Callable[[str], None]
"""Called with a stage's name when that stage has finished."""


def ignore_stage(stage_name: str) -> None:
    """The default hook, which measures nothing."""


class StageTimer:
    """Attributes the process's CPU time since the previous `record_stage` call to the named stage."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.seconds_by_stage = defaultdict[str, float](float)
        self._previous_time = time.process_time()

    def record_stage(self, stage_name: str) -> None:
        current_time = time.process_time()
        self.seconds_by_stage[stage_name] += current_time - self._previous_time
        self._previous_time = current_time
