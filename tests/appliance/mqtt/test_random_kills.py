"""MIEN_KILL_COUNT=200 runs the full version; add -s to see its totals."""

import os
import random
import time

import pytest

from support.commands import assert_complete_events

KILL_COUNT = int(os.environ.get("MIEN_KILL_COUNT", 5))
# Conditions that become true at different moments of the clip, so that every run has events of several ages.
EXPRESSIONS = "[expressions]\n" + "".join(f'level{index} = "AU12 + AU06 > {index / 2}"\n' for index in range(12))
RECORD_EVENTS = """
import time, mien.mqtt.payloads as payloads
create_message, record = payloads.EventSerializer.create_message, open({path!r}, "a", buffering=1)
def create_and_record(*arguments):
    message = create_message(*arguments)
    record.write(f"{{message.boot}} {{message.seq}} {{time.monotonic()}}\\n")
    return message
payloads.EventSerializer.create_message = create_and_record
"""


@pytest.mark.slow
def test_kills_lose_no_event_older_than_a_second_and_leave_none_open(broker, start_daemon, smile_clip, tmp_path):
    generator, subscriber = random.Random(17), broker.subscribe("mien/hall/event/#")
    required_ids, created_count, offline_kill_count = set(), 0, 0
    (config_path := tmp_path / "mien.toml").write_text(EXPRESSIONS)
    for index in range(KILL_COUNT):
        if generator.random() < 0.4:
            broker.stop() if broker.process.poll() is None else broker.start()
        (record_path := tmp_path / f"created-{index}").touch()
        daemon = start_daemon(
            broker.url,
            smile_clip,
            "--loop",
            "--config",
            config_path,
            prelude=RECORD_EVENTS.format(path=str(record_path)),
        )
        # One kill in five lands near the start, where the previous run's events are recovered.
        is_early = index % 5 == 3
        daemon.wait_for_log("model: running" if is_early else "sending frames")
        time.sleep(generator.uniform(0, 0.1 if is_early else 2.5))
        kill_time = time.monotonic()
        daemon.kill()
        records = [line.split() for line in record_path.read_text().splitlines()]
        required_ids |= {(boot, int(seq)) for boot, seq, created in records if float(created) < kill_time - 1}
        created_count, offline_kill_count = (
            created_count + len(records),
            offline_kill_count + (broker.process.poll() is not None),
        )
    if broker.process.poll() is not None:
        broker.start()
    daemon = start_daemon(broker.url, smile_clip)
    assert daemon.wait_for_exit() == 0
    subscriber.publish("mien/hall/event/marker/last", '{"boot": "", "seq": 0, "name": "last", "phase": "start"}')
    subscriber.wait_for_event("last")
    *events, _ = subscriber.get_events()
    assert_complete_events(events)
    assert required_ids
    assert required_ids <= {(event["boot"], event["seq"]) for event in events}
    assert (recovered_count := sum("recovered" in event for event in events))
    print(
        f"{KILL_COUNT} kills, {offline_kill_count} without a broker: {created_count} events created, {len(required_ids)} older than 1 s; "
        f"{len(events)} received, {recovered_count} of them recovered ends, and {len(subscriber.messages) - 1 - len(events)} duplicates"
    )
