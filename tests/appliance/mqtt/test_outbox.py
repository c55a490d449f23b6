import shutil
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mien.mqtt import event_store, outbox
from mien.mqtt.outbox import Outbox
from support.commands import assert_complete_events, assert_paired_events
from support.events import EventFactory


@pytest.fixture(autouse=True)
def disable_delays(monkeypatch):
    monkeypatch.setattr(outbox, "SYNC_INTERVAL", 0)
    monkeypatch.setattr(outbox, "_RETRY_INTERVAL", 0)


def open_outbox(directory):
    (opened := Outbox(directory)).recover()
    return opened


def deliver_events(source, limit=10**6):
    entries = source.take(limit)
    for entry in entries:
        source.acknowledge(entry)
    return [msgspec.to_builtins(entry.message) for entry in entries] + (
        deliver_events(source, limit - len(entries)) if entries else []
    )


def simulate_kill(directory, name):
    """The files as a kill leaves them: committed, and not closed."""
    return shutil.copytree(directory, directory.with_name(name))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3) | st.sampled_from(["deliver", "send", "sync", "kill"]), min_size=8, max_size=40))
def test_any_interleaving_with_kills_delivers_complete_events(operations):
    with tempfile.TemporaryDirectory() as parent:
        (directory := Path(parent, "state")).mkdir()
        current, factory, open_faces, received = open_outbox(directory), EventFactory(), set(), []
        for index, operation in enumerate([0, *operations, "kill"]):
            if operation == "kill":
                directory = simulate_kill(directory, str(index))
                current.close()
                current, factory, open_faces = open_outbox(directory), EventFactory(), set()
            elif operation == "deliver":
                received += deliver_events(current, 2)
            elif operation == "send":  # received, and the acknowledgements are lost with the connection
                received += [msgspec.to_builtins(entry.message) for entry in current.take(3)]
                current.rewind()
            elif operation == "sync":
                current.maintain()
            else:
                current.append([factory.create_message(operation, "end" if operation in open_faces else "start")])
                open_faces ^= {operation}
        received += deliver_events(current)
        assert_complete_events(list({(event["boot"], event["seq"]): event for event in received}.values()))
        current.close()
        assert not list(directory.iterdir())


@pytest.mark.parametrize(("boot_id", "expected_seq"), [("same", 3), ("rebooted", 3 + event_store.POWER_CUT_SEQ_GAP)])
def test_recovered_end_keeps_boot_and_onset(tmp_path, monkeypatch, boot_id, expected_seq):
    monkeypatch.setattr(event_store, "get_kernel_boot_id", lambda: "same")
    crashed, factory = open_outbox(tmp_path / "state"), EventFactory()
    crashed.append([factory.create_message(7, "start"), *factory.create_pairs(1)])
    start, *_ = deliver_events(crashed)
    crashed.maintain()
    monkeypatch.setattr(event_store, "get_kernel_boot_id", lambda: boot_id)
    (end,) = deliver_events(open_outbox(simulate_kill(tmp_path / "state", "copy")))
    changes = {"seq": expected_seq, "phase": "end", "t": 3.0, "duration": 2.5, "probability": 0, "recovered": True}
    assert end == start | changes | {"time": end["time"]}


def test_full_outbox_drops_whole_events_and_keeps_the_ends_of_queued_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_STORED_EVENTS", 5)
    full, factory = open_outbox(tmp_path), EventFactory()
    full.append([factory.create_message(9, "start"), *factory.create_pairs(6), factory.create_message(9, "end")])
    events = deliver_events(full)
    assert_paired_events(events)
    assert ([event["seq"] for event in events], full.dropped_count) == ([0, 1, 2, 3, 4, 13], 8)


def test_full_disk_keeps_the_order_and_storage_resumes(tmp_path):
    failing, messages = open_outbox(tmp_path / "state"), EventFactory().create_pairs(60)
    failing.append(messages[:10])
    failing._store._database.execute("PRAGMA max_page_count = 1")
    failing.append(messages[10:100])
    assert "disk is full" in failing.storage_error
    received = deliver_events(failing, 30)
    failing._store._database.execute("PRAGMA max_page_count = 100000")
    failing.append(messages[100:])
    failing.maintain()
    assert failing.storage_error is None
    assert_complete_events(received + deliver_events(open_outbox(simulate_kill(tmp_path / "state", "copy"))))


def test_corrupt_database_is_reported_and_replaced(tmp_path):
    (tmp_path / event_store.FILE_NAME).write_bytes(b"not a database" * 100)
    replaced = open_outbox(tmp_path)
    assert "corrupt" in replaced.corruption_error
    replaced.append(EventFactory().create_pairs(1))
    replaced.close()
    assert_complete_events(deliver_events(open_outbox(tmp_path)))


def test_idle_outbox_writes_nothing_and_a_drained_backlog_frees_its_space(tmp_path):
    idle = open_outbox(tmp_path)
    assert (idle.maintain(), list(tmp_path.iterdir())) == (float("inf"), [])
    idle.append(EventFactory().create_pairs(10_000))
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.iterdir())
    deliver_events(idle)
    assert idle.maintain() == float("inf")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 100_000
