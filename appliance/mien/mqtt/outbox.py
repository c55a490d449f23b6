"""The ordered queue of unacknowledged events: on disk, and in memory while the disk fails. Not thread-safe."""

import itertools
import math
import sqlite3
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mien.mqtt.event_store import FILE_NAME, EventStore, delete_database, is_corruption
from mien.mqtt.payloads import EventKey, EventMessage

MAX_STORED_EVENTS = 1_000_000
MAX_UNSTORED_EVENTS = 50_000
SYNC_INTERVAL = 0.9
"""Seconds from a change to its fsync, so that an event is durable within one second."""
_RETRY_INTERVAL = 5.0


class OutboxEntry(NamedTuple):
    row_id: int | None
    """None for an event that is only in memory."""
    message: EventMessage


class Outbox:
    """Stored events precede unstored ones. Call `acknowledge` in the order in which `take` returned entries."""

    def __init__(self, directory: Path) -> None:
        self.dropped_count = 0
        self.storage_error: str | None = None
        self.corruption_error: str | None = None
        self._directory = directory
        self._store: EventStore | None = None
        self._stored_count = self._taken_id = self._delivered_id = 0
        self._unstored: deque[EventMessage] = deque()
        self._taken_unstored_count = 0
        self._dropped_keys: set[EventKey] = set()
        self._retry_time, self._sync_time = -math.inf, math.inf

    def __len__(self) -> int:
        return self._stored_count + len(self._unstored)

    @property
    def unstored_count(self) -> int:
        return len(self._unstored)

    def recover(self) -> None:
        """Load what an earlier run left. Without that, the database is created by the first event."""
        with self._handle_storage_errors():
            if (self._directory / FILE_NAME).exists():
                self._open_store()

    def append(self, messages: list[EventMessage]) -> None:
        """Past the capacity, drop each new `start` together with its `end`, so that queued events stay paired."""
        for message in messages:
            is_full = len(self) >= MAX_STORED_EVENTS or len(self._unstored) >= MAX_UNSTORED_EVENTS
            if message.phase == "start" and is_full:
                self._dropped_keys.add(message.key)
            elif message.phase == "end" and message.key in self._dropped_keys:
                self._dropped_keys.remove(message.key)
            else:
                self._unstored.append(message)
                continue
            self.dropped_count += 1
        self._store_events()

    def take(self, limit: int) -> list[OutboxEntry]:
        """Return up to `limit` entries after those already taken."""
        entries = []
        if self._store and self._stored_count:
            with self._handle_storage_errors():
                entries = [OutboxEntry(*row) for row in self._store.read_undelivered(self._taken_id, limit)]
        if entries:
            self._taken_id = entries[-1].row_id or 0
            return entries
        messages = list(
            itertools.islice(self._unstored, self._taken_unstored_count, self._taken_unstored_count + limit)
        )
        self._taken_unstored_count += len(messages)
        return [OutboxEntry(None, message) for message in messages]

    def acknowledge(self, entry: OutboxEntry) -> None:
        if entry.row_id is None:
            self._unstored.popleft()
            self._taken_unstored_count -= 1
            if self._store and entry.message.phase == "end":
                self._store.forget_start(entry.message.key)
        elif self._delivered_id < entry.row_id <= self._taken_id:  # false for a row of a discarded database
            self._delivered_id, self._stored_count = entry.row_id, self._stored_count - 1
            self._schedule_sync()

    def rewind(self) -> None:
        """Make `take` start again from the first unacknowledged entry."""
        self._taken_id, self._taken_unstored_count = self._delivered_id, 0

    def maintain(self) -> float:
        """Retry failed writes and sync when due. Return the monotonic time at which to call this again."""
        self._store_events()
        if time.monotonic() >= max(self._sync_time, self._retry_time):
            self._sync()
        return max(self._retry_time, time.monotonic() + 0.1 if self._unstored else self._sync_time)

    def close(self) -> None:
        self.rewind()
        self._retry_time = -math.inf
        self._store_events()
        self._sync()
        if self._store:
            with self._handle_storage_errors():
                self._store.close(is_drained=not self._stored_count)

    def _open_store(self) -> EventStore:
        store = EventStore(self._directory)
        self._store, self._stored_count = store, store.count_undelivered()
        self._schedule_sync()
        return store

    def _store_events(self) -> None:
        # Entries that are in flight from memory must be acknowledged first, or they would be sent twice.
        if self._unstored and not self._taken_unstored_count and time.monotonic() >= self._retry_time:
            with self._handle_storage_errors():
                (self._store or self._open_store()).append(list(self._unstored))
                self._stored_count += len(self._unstored)
                self._unstored.clear()
                self.storage_error = None
                self._schedule_sync()

    def _schedule_sync(self) -> None:
        self._sync_time = min(self._sync_time, time.monotonic() + SYNC_INTERVAL)

    def _sync(self) -> None:
        with self._handle_storage_errors():
            if self._store:
                self._store.sync(self._delivered_id)
                if not len(self):
                    self._store.release_free_pages()
                    self.storage_error = None
            self._sync_time = math.inf

    @contextmanager
    def _handle_storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if is_corruption(error):
                self._discard_store(error)
            else:
                reason = getattr(error, "strerror", None) or error
                self.storage_error = f"{self._directory / FILE_NAME} cannot be written ({reason})"
            self._retry_time = time.monotonic() + _RETRY_INTERVAL

    def _discard_store(self, error: Exception) -> None:
        self.corruption_error = f"{self._directory / FILE_NAME} was corrupt ({error}), and its events were discarded"
        with suppress(sqlite3.Error, OSError):
            if self._store:
                self._store.close(is_drained=False)
            delete_database(self._directory)
        self.dropped_count += self._stored_count
        self._store, self._stored_count, self._taken_id, self._delivered_id = None, 0, 0, 0
