import itertools

from mien.core.results import Event
from mien.mqtt.payloads import EventSerializer


class EventFactory:
    """Creates the event messages of one boot."""

    def __init__(self):
        self._serializer, self._times = EventSerializer("hall"), itertools.count(1.0)

    def create_message(self, face, phase):
        time = next(self._times)
        return self._serializer.create_message(Event(time, face, "gesture", "nod", phase, 0.9, onset=time - 0.5), "1")

    def create_pairs(self, count):
        return [self.create_message(face, phase) for face in range(count) for phase in ("start", "end")]
