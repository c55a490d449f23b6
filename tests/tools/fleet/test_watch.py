import subprocess
import sys

import msgspec

from support import wait_until
from support.commands import run_command
from support.events import EventFactory
from support.mqtt import FaultyProxy


def test_status_lists_devices_and_ignores_invalid_payloads(broker, start_daemon):
    subscriber = broker.subscribe("mien/hall/#")
    subscriber.publish("mien/porch/availability", "offline", retain=True)
    subscriber.publish("mien/porch/health", "\x1b[2J", retain=True)
    start_daemon(broker.url, "/dev/video-none")
    subscriber.wait_for_state("health", camera="failed")
    _, hall, porch = run_command("mienctl", "status", "--broker", broker.url).stdout.splitlines()
    assert (hall.split()[:3], porch.split()) == (["hall", "online", "failed"], ["porch", "offline"])
    assert hall.endswith("camera is not plugged in")


def test_watch_prints_each_event_once_across_a_disconnection(broker, tmp_path):
    device, proxy, output_path = broker.subscribe("nothing"), FaultyProxy(broker.port), tmp_path / "watch.txt"
    device.publish("mien/hall/availability", "online", retain=True)
    first, *rest = (
        (f"mien/hall/{message.topic}", msgspec.json.encode(message)) for message in EventFactory().create_pairs(30)
    )
    command = [sys.executable, "-m", "mienctl", "watch", "--broker", proxy.url]
    with output_path.open("w") as output, subprocess.Popen(command, stdout=output) as watch:
        try:
            wait_until(lambda: device.publish(*first) or output_path.read_text())
            proxy.is_refusing = True
            proxy.drop_connections()
            for message in (first, *rest):
                device.publish(*message)
            proxy.is_refusing = False
            wait_until(lambda: "face 29 end" in output_path.read_text())
        finally:
            watch.terminate()
    assert len(output_path.read_text().splitlines()) == 60
