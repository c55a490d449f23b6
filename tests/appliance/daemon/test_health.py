import signal
import subprocess

import numpy as np
import pytest

from support import find_program, require, wait_until
from support.commands import assert_complete_events

FAST_HEALTH = "import mien.daemon.service as s; s.HEALTH_INTERVAL = 0.5"


@pytest.mark.parametrize(
    ("mount_command", "cause"),
    [
        ('mount -t tmpfs -o ro none "$0"', "is read-only"),
        ('mount -t tmpfs -o size=4k none "$0" && echo >"$0/filler"', "full disk"),
    ],
    ids=["read-only", "full"],
)
def test_unwritable_state_directory_is_reported_and_events_continue(
    broker, start_daemon, smile_clip, tmp_path, mount_command, cause
):
    (state_directory := tmp_path / "state-hall").mkdir()
    wrapper = [find_program("unshare"), "-rm", "sh", "-c", f'{mount_command} && exec "$@"', state_directory]
    require(subprocess.run([*wrapper, "true"]).returncode == 0, "mount namespaces")
    subscriber = broker.subscribe()
    daemon = start_daemon(broker.url, smile_clip, "--loop", wrapper=wrapper)
    assert cause in subscriber.wait_for_state("health", storage_warning=bool)["storage_warning"]
    daemon.wait_for_log(cause)
    subscriber.wait_for_event("smile")
    assert "unchanged" in subscriber.send_request("settings", {"zones": {"door": [0, 0, 1, 1]}})["error"]
    subscriber.send_request("camera", "OFF")
    first_boot = subscriber.wait_for_state("health", camera="off")["boot"]
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())
    if cause == "is read-only":  # the broker keeps the OFF that the device could not store
        start_daemon(broker.url, smile_clip, "--loop", wrapper=wrapper)
        subscriber.wait_for_state("health", boot=lambda boot: boot != first_boot, camera="off")
        assert {event["boot"] for event in subscriber.get_events()} == {first_boot}


def test_slow_broker_is_reported_and_loses_nothing(broker, start_daemon, smile_clip):
    subscriber = broker.subscribe()
    daemon = start_daemon(broker.url, smile_clip, "--loop", prelude=FAST_HEALTH)
    subscriber.wait_for_more_events()
    broker.process.send_signal(signal.SIGSTOP)
    daemon.wait_for_log("to acknowledge an event")
    broker.process.send_signal(signal.SIGCONT)
    subscriber.wait_for_state("health", broker_warning=bool, events_queued=0)
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())


@pytest.mark.parametrize(("reason", "max_fps"), [("idle", 6), ("hot", 9.5)])
def test_frame_rate_drops_when_idle_or_hot(broker, start_daemon, pi_camera, tmp_path, reason, max_fps):
    if reason == "idle":
        pi_camera.set_image(np.full((360, 640, 3), 128, np.uint8))
    (temperature_path := tmp_path / "temperature").write_text("85000\n" if reason == "hot" else "40000\n")
    prelude = (
        "import pathlib, mien.daemon.runtime_metrics as m, mien.daemon.service as s\n"
        f"m.TEMPERATURE_PATH, m.IDLE_TIMEOUT, s.HEALTH_INTERVAL = pathlib.Path({str(temperature_path)!r}), 1.5, 2"
    )
    subscriber = broker.subscribe()
    start_daemon(broker.url, "picamera2", env=pi_camera.env, prelude=prelude)
    subscriber.wait_for_state("health", camera="ok", throttled=reason)
    count = len(subscriber.get_json("/health"))
    assert 0 < wait_until(lambda: subscriber.get_json("/health")[count + 1 :])[0]["fps"] <= max_fps
