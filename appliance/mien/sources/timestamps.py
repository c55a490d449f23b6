"""Converts a video stream's timestamps to strictly increasing stream times."""

import heapq
import math

_MAX_BACKWARD_JITTER = 0.5
"""Seconds. A larger step backward is a restart of the clock."""
_MIN_INCREMENT = 0.001


class TimestampSorter:
    """Restores presentation timestamps for reordered (B) frames whose container stores only the decoding order.

    Call `add_packet` for each packet and `get_timestamp` for each decoded frame. Units are the stream's time base.
    """

    def __init__(self, has_presentation_timestamps: bool) -> None:
        self._has_presentation_timestamps = has_presentation_timestamps
        self._has_reordered_packets = False
        self._pending_timestamps: list[int] = []

    def add_packet(self, pts: int | None, dts: int | None) -> None:
        if not self._has_presentation_timestamps:
            pts = dts
        if pts is not None and not self._has_reordered_packets:
            self._has_reordered_packets = pts != dts or pts < max(self._pending_timestamps, default=pts)
            heapq.heappush(self._pending_timestamps, pts)

    def get_timestamp(self, frame_pts: int | None, reorder_depth: int) -> int | None:
        if self._has_reordered_packets or not self._pending_timestamps:
            return frame_pts
        # Drop the timestamps of packets that gave no frame. A decoder may also hold more than `reorder_depth`.
        while self._pending_timestamps[0] != frame_pts and len(self._pending_timestamps) > reorder_depth + 1:
            heapq.heappop(self._pending_timestamps)
        return heapq.heappop(self._pending_timestamps)


class StreamClock:
    """All values are in seconds. `origin` is the timestamp of stream time 0; None selects the first frame's.

    A missing timestamp, a restart of the clock, or a jump above `max_jump` advances the time by `frame_period`.
    """

    def __init__(self, frame_period: float, origin: float | None, max_jump: float = math.inf) -> None:
        self._frame_period, self._origin, self._max_jump = frame_period, origin, max_jump
        self._time = -math.inf
        self._previous_timestamp = math.nan
        self._repeat_count = 0

    def convert_timestamp(self, timestamp: float | None) -> float:
        is_first = self._time < 0
        next_time = 0.0 if is_first else self._time + self._frame_period
        if timestamp is None:
            self._time = next_time
            return round(next_time, 6)
        self._repeat_count = self._repeat_count + 1 if timestamp == self._previous_timestamp else 0
        step, self._previous_timestamp = timestamp - self._previous_timestamp, timestamp
        is_discontinuity = step < -_MAX_BACKWARD_JITTER or step > self._max_jump or self._repeat_count > 1
        if self._origin is None or is_discontinuity or (is_first and timestamp < self._origin):
            self._origin = timestamp - next_time
        self._time = max(timestamp - self._origin, self._time + min(_MIN_INCREMENT, self._frame_period / 2))
        return round(self._time, 6)
