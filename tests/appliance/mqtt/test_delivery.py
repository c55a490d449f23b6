import re
import subprocess
import sys
import time
from pathlib import Path

from mien.mqtt.outbox import Outbox
from support import wait_until
from support.commands import assert_complete_events
from support.events import EventFactory
from support.mqtt import FaultyProxy, Mosquitto

MQTT_DOCS = (Path(__file__).parents[3] / "docs" / "mqtt.md").read_text()


def test_events_queued_at_sigterm_arrive_after_the_restart(broker, start_daemon, smile_clip):
    subscriber = broker.subscribe()
    broker.stop()
    daemon = start_daemon(broker.url, smile_clip, "--loop")
    daemon.wait_for_log("cannot be reached")
    wait_until((daemon.state_directory / "outbox.sqlite").exists)
    daemon.stop()
    stored_count = int(re.search(r"(\d+) undelivered events are stored", daemon.read_log())[1])
    broker.start()
    start_daemon(broker.url, "/dev/video-none")
    wait_until(lambda: len(subscriber.get_events()) == stored_count)
    assert_complete_events(subscriber.get_events())


def test_no_gap_when_the_connection_drops_with_events_in_flight(broker, start_daemon, smile_clip):
    subscriber, proxy = broker.subscribe(), FaultyProxy(broker.port)
    daemon = start_daemon(proxy.url, smile_clip, "--loop")
    subscriber.wait_for_more_events()
    proxy.is_discarding = True
    wait_until(lambda: proxy.discarded_event_count > 1)
    proxy.drop_connections()
    subscriber.wait_for_availability("offline")
    subscriber.wait_for_availability("online")
    subscriber.wait_for_more_events()
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())


def test_documented_subscriber_misses_nothing_when_the_broker_loses_its_sessions(
    broker, start_daemon, smile_clip, tmp_path
):
    script = re.search(r"```python\n(.*?)```", MQTT_DOCS, re.DOTALL)[1].replace("1883", str(broker.port))
    observer, output_path = broker.subscribe(), tmp_path / "subscriber.txt"
    with output_path.open("w") as output, subprocess.Popen([sys.executable, "-uc", script], stdout=output) as process:
        try:
            daemon = start_daemon(broker.url, smile_clip, "--loop")
            wait_until(output_path.read_text)
            assert observer.send_request("camera", "OFF")["status"] == "ok"
            observer.wait_for_event("present", "end")
            wait_until(lambda: "present end" in output_path.read_text())
            line_count, event_count = output_path.read_text().count("\n"), len(observer.get_events())
            observer.send_request("camera", "ON")
            broker.process.kill()
            daemon.wait_for_log("cannot be reached")
            broker.start()
            observer.wait_for_more_events()
            daemon.stop()
            observer.wait_for_availability("offline")
            expected_count = line_count + observer.get_events()[-1]["seq"] + 1 - event_count
            wait_until(lambda: output_path.read_text().count("\n") >= expected_count)
        finally:
            process.kill()


def test_backlog_is_paced_for_a_slow_subscriber(start_daemon, tmp_path):
    """The subscriber is slower than the device can publish, and the broker's queue is shorter than the backlog."""
    (backlog := Outbox(tmp_path / "state-hall")).append(EventFactory().create_pairs(350))
    backlog.close()
    with Mosquitto(tmp_path / "broker", "allow_anonymous true\nmax_queued_messages 350") as broker:
        subscriber = broker.subscribe("mien/hall/event/#")
        subscriber.client.on_message = lambda _client, _data, message: (
            time.sleep(0.005) or subscriber.messages.append(message)
        )
        start_daemon(broker.url, "/dev/video-none")
        wait_until(lambda: len(subscriber.messages) >= 700)
        assert_complete_events(subscriber.get_events())
