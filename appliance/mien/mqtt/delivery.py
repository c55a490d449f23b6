"""The thread that stores events, publishes them in order, and paces a backlog.

Disk and network delays stay off the frame loop. An event is committed before it is published, so
every `start` that a subscriber receives can be ended after a crash.
"""

import math
import queue
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial

import msgspec

from mien.mqtt.client import Connection
from mien.mqtt.device_client import DeviceClient
from mien.mqtt.outbox import Outbox, OutboxEntry
from mien.mqtt.payloads import EventMessage

RESUBSCRIBE_DELAY = 3.0
"""Seconds for which events wait after an outage, so that subscribers reconnect first."""
SLOW_ACKNOWLEDGEMENT = 2.0
_SLOW_WARNING_EXPIRY = 60.0
_MAX_IN_FLIGHT = 100
_MAX_BURST = 200
_PACING_INTERVAL = 0.05


class EventDelivery:
    def __init__(self, client: DeviceClient, outbox: Outbox, backlog_rate: float) -> None:
        """`backlog_rate` is in events per second, in addition to the rate at which new events arrive."""
        self.outbox = outbox
        self._client, self._backlog_rate = client, backlog_rate
        self._tasks = queue.SimpleQueue[Callable[[], None]]()
        self._connection: Connection | None = None
        self._in_flight = OrderedDict[int, tuple[OutboxEntry, float]]()
        self._acknowledged_ids: set[int] = set()
        self._submitted_count = self._appended_count = 0
        self._send_budget, self._budget_time = float(_MAX_BURST), time.monotonic()
        self._resume_time = self._slow_time = -math.inf
        self._oldest_send_time = math.inf
        self._has_recovered_events = self._is_closing = False
        self._is_recovered = threading.Event()
        self._thread = threading.Thread(target=self._deliver_until_closed, name="delivery", daemon=True)
        client.on_state_change = partial(self._tasks.put, lambda: None)

    @property
    def queued_count(self) -> int:
        return self._submitted_count - self._appended_count + len(self.outbox)

    @property
    def is_drained(self) -> bool:
        return self._is_recovered.is_set() and not self.queued_count

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_broker_stalled(self) -> bool:
        return time.monotonic() - self._oldest_send_time > SLOW_ACKNOWLEDGEMENT

    @property
    def is_broker_slow(self) -> bool:
        """Stays true for a minute after a stall, so that `health` can report it through the same broker."""
        return self.is_broker_stalled or time.monotonic() - self._slow_time < _SLOW_WARNING_EXPIRY

    def start(self) -> None:
        self._thread.start()

    def submit(self, messages: list[EventMessage]) -> None:
        self._submitted_count += len(messages)
        self._tasks.put(partial(self._append, messages))

    def close(self) -> None:
        """Store what is undelivered, and stop."""
        self._tasks.put(partial(setattr, self, "_is_closing", True))
        self._thread.join()

    def _deliver_until_closed(self) -> None:
        self.outbox.recover()
        self._has_recovered_events = len(self.outbox) > 0
        self._is_recovered.set()
        while not self._is_closing:
            self._follow_connection()
            wake_time = min(self._publish_events(), self.outbox.maintain())
            self._run_tasks(None if wake_time == math.inf else max(0, wake_time - time.monotonic()))
        self.outbox.close()

    def _run_tasks(self, timeout: float | None) -> None:
        try:
            self._tasks.get(timeout=timeout)()
        except queue.Empty:
            return
        for _ in range(self._tasks.qsize()):
            self._tasks.get()()

    def _append(self, messages: list[EventMessage]) -> None:
        self.outbox.append(messages)
        self._appended_count += len(messages)
        self._send_budget += len(messages)

    def _follow_connection(self) -> None:
        if (connection := self._client.synchronized_connection) is self._connection:
            return
        self._note_stall()
        self._connection, self._oldest_send_time = connection, math.inf
        self._in_flight.clear()
        self._acknowledged_ids.clear()
        self.outbox.rewind()
        if connection:
            connection.on_acknowledgement = lambda message_id: self._tasks.put(
                partial(self._acknowledge, connection, message_id)
            )
            if self._client.has_failed or (self._has_recovered_events and not connection.has_session):
                self._resume_time = time.monotonic() + RESUBSCRIBE_DELAY

    def _acknowledge(self, connection: Connection, message_id: int) -> None:
        if connection is not self._connection or message_id not in self._in_flight:
            return
        self._note_stall()
        self._acknowledged_ids.add(message_id)
        while (oldest_id := next(iter(self._in_flight), None)) in self._acknowledged_ids:
            self._acknowledged_ids.remove(oldest_id)
            self.outbox.acknowledge(self._in_flight.popitem(last=False)[1][0])
        self._oldest_send_time = next((send_time for _, send_time in self._in_flight.values()), math.inf)

    def _note_stall(self) -> None:
        if self.is_broker_stalled:
            self._slow_time = time.monotonic()

    def _publish_events(self) -> float:
        """Return the monotonic time at which more events may be due without a new task."""
        now = time.monotonic()
        self._send_budget = min(self._send_budget + (now - self._budget_time) * self._backlog_rate, _MAX_BURST)
        self._budget_time = now
        if not self._connection or len(self.outbox) <= len(self._in_flight):
            return math.inf
        if now < self._resume_time:
            return self._resume_time
        for entry in self.outbox.take(min(int(self._send_budget), _MAX_IN_FLIGHT - len(self._in_flight))):
            topic, payload = self._client.prefix + entry.message.topic, msgspec.json.encode(entry.message)
            self._in_flight[self._connection.publish(topic, payload, qos=1)] = entry, now
            self._oldest_send_time = min(self._oldest_send_time, now)
            self._send_budget -= 1
        return now + _PACING_INTERVAL if len(self.outbox) > len(self._in_flight) else math.inf
