"""Per-face state with a timeout."""

from collections.abc import Callable
from typing import Generic, TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")

TRACK_TIMEOUT = 0.8
"""Seconds after which the state of a face that is missing from the frames expires."""
MAX_FRAME_GAP = 2.5
"""Seconds after which it expires if the stream delivered no frames in between."""


class FaceStateStore(Generic[T]):
    """State by face id. Every stage uses one, so that all stages expire a face on the same frame."""

    def __init__(self) -> None:
        self.states: dict[int, T] = {}
        self._last_seen_times: dict[int, float] = {}
        self._previous_time = 0.0

    def expire(self, time: float) -> list[T]:
        """Call first in each frame, with its time in seconds. Removes and returns the expired states."""
        expired_ids = [
            face_id
            for face_id, last_seen_time in self._last_seen_times.items()
            if time - last_seen_time > (TRACK_TIMEOUT if last_seen_time < self._previous_time else MAX_FRAME_GAP)
        ]
        self._previous_time = time
        for face_id in expired_ids:
            del self._last_seen_times[face_id]
        return [self.states.pop(face_id) for face_id in expired_ids]

    def get(self, face_id: int, time: float, factory: Callable[[*Args], T], *args: *Args) -> T:
        """As `touch`, creating the state with `factory(*args)` if the id is new."""
        if face_id not in self.states:
            self.states[face_id] = factory(*args)
        return self.touch(face_id, time)

    def touch(self, face_id: int, time: float) -> T:
        """Restart the face's timeout, and return its state."""
        self._last_seen_times[face_id] = time
        return self.states[face_id]
