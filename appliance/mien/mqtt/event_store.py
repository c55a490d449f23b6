"""The outbox's SQLite database. Every method raises sqlite3.Error or OSError if the storage fails.

A row is kept while its event is undelivered, while it is a `start` without an `end`, and while it is
the last row, which holds the `boot` and `seq` that recovery continues from.
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

import msgspec

from mien.core.host_identity import get_kernel_boot_id
from mien.mqtt.payloads import EventKey, EventMessage, create_recovered_end

FILE_NAME = "outbox.sqlite"
POWER_CUT_SEQ_GAP = 10_000
"""A power cut can lose rows whose events were delivered. Recovery skips their possible `seq` values."""
_VACUUM_FREE_PAGES = 4096
# A commit appends to the write-ahead log without fsync: it survives a kill at once, and a power cut after `sync`.
# Small pages keep each append small. An exclusive lock needs no shared-memory file.
_SCHEMA = """
    PRAGMA page_size = 1024;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 2097152;
    CREATE TABLE IF NOT EXISTS events (
        id INTEGER PRIMARY KEY,
        start_id INTEGER,  -- NULL for a start. For an end, its start's id, or 0 if the start was not stored.
        is_delivered INTEGER NOT NULL DEFAULT 0,
        payload BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS writer (id INTEGER PRIMARY KEY, kernel_boot_id TEXT NOT NULL);
"""
_SELECT_OPEN_STARTS = """
    SELECT id, payload FROM events
    WHERE start_id IS NULL AND id NOT IN (SELECT start_id FROM events WHERE start_id IS NOT NULL) ORDER BY id
"""


class EventStore:
    def __init__(self, directory: Path) -> None:
        """Open or create the database, and append an `end` for each event that an earlier run left open."""
        self._path = directory / FILE_NAME
        directory.mkdir(0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(0o600)
        self._database = sqlite3.connect(self._path, timeout=0)
        self._open_start_ids: dict[EventKey, int] = {}
        try:
            self._database.executescript(_SCHEMA)
            self._recover_open_events()
        except BaseException:
            self._database.close()
            raise

    def count_undelivered(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM events WHERE NOT is_delivered").fetchone()[0])

    def append(self, messages: list[EventMessage]) -> None:
        """Store all of `messages` in one transaction, or none."""
        open_start_ids = dict(self._open_start_ids)
        with self._database:
            for message in messages:
                start_id = open_start_ids.pop(message.key, 0) if message.phase == "end" else None
                cursor = self._database.execute(
                    "INSERT INTO events (start_id, payload) VALUES (?, ?)", (start_id, msgspec.json.encode(message))
                )
                if start_id is None:
                    open_start_ids[message.key] = cursor.lastrowid or 0
        self._open_start_ids = open_start_ids

    def forget_start(self, key: EventKey) -> None:
        """For an event whose `end` was published without being stored."""
        self._open_start_ids.pop(key, None)

    def read_undelivered(self, after_id: int, limit: int) -> list[tuple[int, EventMessage]]:
        query = "SELECT id, payload FROM events WHERE id > ? AND NOT is_delivered ORDER BY id LIMIT ?"
        return [(row_id, _decode_event(data)) for row_id, data in self._database.execute(query, (after_id, limit))]

    def sync(self, delivered_id: int) -> None:
        """Record that rows up to `delivered_id` were delivered, and flush all commits to the storage device."""
        open_ids = ",".join(map(str, self._open_start_ids.values()))
        with self._database:
            self._database.execute(
                f"DELETE FROM events WHERE id <= ? AND id < (SELECT max(id) FROM events) AND id NOT IN ({open_ids})",
                (delivered_id,),
            )
            self._database.execute(
                "UPDATE events SET is_delivered = 1 WHERE id <= ? AND NOT is_delivered", (delivered_id,)
            )
        with suppress(FileNotFoundError), open(f"{self._path}-wal", "rb+") as log_file:
            os.fsync(log_file.fileno())

    def release_free_pages(self) -> None:
        if self._database.execute("PRAGMA freelist_count").fetchone()[0] > _VACUUM_FREE_PAGES:
            self._database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self, *, is_drained: bool) -> None:
        """Delete the database if every event in it has ended and, by `is_drained`, been delivered."""
        self._database.close()
        if is_drained and not self._open_start_ids:
            delete_database(self._path.parent)

    def _recover_open_events(self) -> None:
        kernel_boot_id = get_kernel_boot_id()
        starts = [(row_id, _decode_event(data)) for row_id, data in self._database.execute(_SELECT_OPEN_STARTS)]
        ends = []
        if starts:
            last = _decode_event(self._database.execute("SELECT payload FROM events ORDER BY id DESC").fetchone()[0])
            is_same_boot = self._database.execute("SELECT kernel_boot_id FROM writer").fetchone() == (kernel_boot_id,)
            first_seq = last.seq + 1 + (0 if is_same_boot else POWER_CUT_SEQ_GAP)
            # In reverse, so that a face's `present` ends after its other events.
            ends = [create_recovered_end(start, seq, last.t) for seq, (_, start) in enumerate(starts[::-1], first_seq)]
        self._open_start_ids = {start.key: row_id for row_id, start in starts}
        self._database.execute("INSERT OR REPLACE INTO writer VALUES (1, ?)", (kernel_boot_id,))
        self.append(ends)  # commits both


def delete_database(directory: Path) -> None:
    for suffix in ("-wal", ""):
        (directory / f"{FILE_NAME}{suffix}").unlink(missing_ok=True)


def is_corruption(error: Exception) -> bool:
    """SQLite reports a malformed file with the base class, and I/O errors and locks with its subclasses."""
    return type(error) is sqlite3.DatabaseError


def _decode_event(payload: bytes) -> EventMessage:
    try:
        return msgspec.json.decode(payload, type=EventMessage)
    except (ValueError, TypeError) as error:
        raise sqlite3.DatabaseError(f"a stored event is malformed: {error}") from error
