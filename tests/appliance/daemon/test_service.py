import json
import socket
from pathlib import Path

import jsonschema
import pytest

from mien.core.resources import DEMO_CLIP
from support import TIMEOUT, wait_until
from support.commands import assert_complete_events, read_events, run_command

PAYLOAD_SCHEMA = json.loads((Path(__file__).parents[3] / "docs" / "payloads.schema.json").read_text())
EVENT_TABLES = '[expressions]\ngrin = "AU12 > 2"\n[zones]\nall = [0, 0, 1, 1]\n[events.AU25]\nenabled = false\n'


def test_subscriber_receives_the_events_of_analyze(broker, start_daemon, tmp_path):
    (config_path := tmp_path / "mien.toml").write_text(EVENT_TABLES)
    subscriber = broker.subscribe()
    daemon = start_daemon(broker.url, DEMO_CLIP, "--config", config_path)
    assert daemon.wait_for_exit() == 0
    subscriber.wait_for_availability("offline")
    events = subscriber.get_events()
    assert_complete_events(events)

    def get_open_names(time):
        return {e["name"] for e in events if e["phase"] == "end" and e["onset"] <= time <= e["t"]}

    # Her eyes are closed at 2 s, and she smiles at 15 s.
    assert {"AU43", "eyes_closed"} <= get_open_names(2.0)
    assert {"AU12", "smile", "joy", "grin", "all"} <= get_open_names(15.0)
    assert not {"anger", "fear", "sadness", "disgust", "frown", "AU25"} & get_open_names(15.0)

    run_command("mien", "analyze", DEMO_CLIP, "--events", tmp_path / "e.jsonl", "--config", config_path)
    run_fields = dict.fromkeys(("device", "boot", "time", "source", "untracked"))
    assert [e | run_fields for e in events] == [e | run_fields for e in read_events(tmp_path / "e.jsonl")]

    payload_types = {
        "/event/": "EventMessage",
        "/faces": "FacesMessage",
        "/health": "Health",
        "/room": "RoomMessage",
        "/settings": "SettingsMessage",
    }
    for topic_part, name in payload_types.items():
        validator = jsonschema.Draft202012Validator({"$defs": PAYLOAD_SCHEMA["$defs"], "$ref": f"#/$defs/{name}"})
        assert subscriber.get_json(topic_part)
        for payload in subscriber.get_json(topic_part):
            validator.validate(payload)
    assert {message.qos for message in subscriber.messages if "/event/" in message.topic} == {1}
    assert 10 < len(subscriber.get_payloads("/faces")) < 2.5 * subscriber.get_json("/health")[-1]["uptime"] + 5
    # No message is large enough to be an image or a mesh, and nothing stays stored.
    assert max(len(message.payload) for message in subscriber.messages if message.topic.startswith("mien/")) < 4000
    assert not list(daemon.state_directory.iterdir())
    # Under an emulator, onnxruntime logs that it cannot identify the processor.
    assert sum("cpuinfo" not in line for line in daemon.read_log().splitlines()) < 8


def test_invalid_requests_get_errors_and_events_continue(broker, start_daemon, smile_clip):
    subscriber = broker.subscribe()
    subscriber.publish("mien/hall/request/settings", "{}", retain=True)
    daemon = start_daemon(broker.url, smile_clip, "--loop")
    assert "retained" in wait_until(lambda: subscriber.get_json("/response/settings"))[0]["error"]
    subscriber.wait_for_availability("online")
    for name, payload in [
        ("snapshot", b""),
        ("camera", b"\xff{"),
        ("camera", b"[" * 900),
        ("update", b"[]"),
        ("rollback", b"{}"),
        ("settings", b"[" * 9000),
        ("settings", b" " * 70_000 + b"{}"),
    ]:
        assert subscriber.send_request(name, payload)["status"] == "error"
    subscriber.wait_for_more_events()
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())


def test_systemd_is_notified_without_broker_or_camera(broker, start_daemon):
    broker.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name := f"\0mien-test-{broker.port}")
        listener.settimeout(TIMEOUT)
        environment = {"NOTIFY_SOCKET": "@" + name[1:], "JOURNAL_STREAM": "1:1"}
        daemon = start_daemon(broker.url, "/dev/video-none", env=environment)
        assert listener.recv(99) == b"READY=1"
        while listener.recv(99) != b"WATCHDOG=1":
            pass
    daemon.wait_for_log("<3>camera: /dev/video-none is not plugged in")
    daemon.wait_for_log("<4>broker: ")


def test_durations_are_unaffected_by_clock_jumps(broker, start_daemon, smile_clip):
    jumping_clock = (
        "import datetime as d, itertools, time, mien.mqtt.payloads as m\n"
        "jumps, real_time = itertools.count(), time.time\n"
        "time.time = lambda: real_time() - 86400 * next(jumps)\n"
        "m.datetime = type('Clock', (), {'now': lambda zone: d.datetime.fromtimestamp(time.time(), zone)})"
    )
    subscriber = broker.subscribe()
    assert start_daemon(broker.url, smile_clip, prelude=jumping_clock).wait_for_exit() == 0
    subscriber.wait_for_availability("offline")
    first, *_, last = events = subscriber.get_events()
    assert_complete_events(events)
    assert last["time"] < first["time"]
    assert last["duration"] == pytest.approx(3, abs=0.1)


def test_demo_runs_without_a_broker(smile_clip):
    assert "mien/demo/event/gesture/smile" in run_command("mien", "demo", "--source", smile_clip).stdout
