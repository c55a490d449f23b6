import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from mien.mqtt.payloads import format_current_time
from support import require, wait_until
from support.mqtt import find_free_port

REPOSITORY = Path(__file__).parents[3]
PYTHON = Path(os.environ.get("MIEN_HOME_ASSISTANT_PYTHON") or REPOSITORY / "build/home-assistant/bin/python")


def build_configuration():
    def turn_on(name):
        return [{"action": "input_boolean.turn_on", "target": {"entity_id": f"input_boolean.{name}"}}]

    inputs = {
        "gesture_action": {"event_entity": "event.hall_gesture", "event_type": "smile", "actions": turn_on("smiled")},
        "nod_to_confirm": {
            "prompt_triggers": [{"trigger": "state", "entity_id": "input_boolean.ask", "to": "on"}],
            "gesture_entity": "event.hall_gesture",
            "timeout": 300,
            "confirm_actions": turn_on("confirmed"),
            "decline_actions": turn_on("declined"),
        },
    }
    return {
        "http": {"server_host": "127.0.0.1", "server_port": find_free_port()},
        "input_boolean": dict.fromkeys(("smiled", "ask", "confirmed", "declined")),
        "automation": [
            {"alias": name, "use_blueprint": {"path": f"mien/{name}.yaml", "input": values}}
            for name, values in inputs.items()
        ],
    }


class HomeAssistant:
    def __init__(self, process):
        self._process = process

    def call_service(self, name=None, entity_id=None, **data):
        """Return all states."""
        call = name and [entity_id.split(".")[0], name, {"entity_id": entity_id, **data}]
        print(json.dumps(call), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def get_state(self, entity_id, attribute="state"):
        return self.call_service().get(entity_id, {}).get(attribute)

    def wait_for_states(self, expected):
        try:
            wait_until(lambda: all(self.get_state(entity_id) == state for entity_id, state in expected.items()))
        except AssertionError:
            assert {entity_id: self.get_state(entity_id) for entity_id in expected} == expected


@pytest.fixture
def home_assistant(broker, tmp_path):
    require(PYTHON.exists(), "Home Assistant; see CONTRIBUTING.md")
    shutil.copytree(REPOSITORY / "blueprints", tmp_path / "config/blueprints/automation/mien")
    (tmp_path / "config/configuration.yaml").write_text(json.dumps(build_configuration()))
    command = [PYTHON, "-P", REPOSITORY / "tests/support/home_assistant_core.py", tmp_path / "config", str(broker.port)]
    with (
        (tmp_path / "core.txt").open("w") as log_file,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log_file, text=True) as process,
    ):
        try:
            (core := HomeAssistant(process)).call_service()  # returns once it has started
            yield core
        finally:
            process.kill()
    log = (tmp_path / "core.txt").read_text()
    assert not [
        line
        for line in log.splitlines()
        if line.startswith(
            ("ERROR", "WARNING:homeassistant.components", "WARNING:homeassistant.helpers.template", "Traceback")
        )
    ], log


@pytest.mark.slow
def test_entities_controls_and_blueprints_in_a_running_core(broker, start_daemon, pi_camera, home_assistant, bundle):
    subscriber = broker.subscribe("mien/#")
    daemon = start_daemon(broker.url, "picamera2", env=pi_camera.env)
    home_assistant.wait_for_states(
        {
            "binary_sensor.hall_presence": "on",
            "sensor.hall_faces": "1",
            "sensor.hall_expression": "joy",
            "switch.hall_camera": "on",
            "sensor.hall_camera_state": "ok",
            "automation.gesture_action": "on",
            "automation.nod_to_confirm": "on",
        }
    )
    valence = home_assistant.get_state("sensor.hall_valence")
    assert float(valence) > 0 if "valence" in bundle.manifest.signals else valence == "unknown"
    attention_states = ("on", "off") if "attention" in bundle.manifest.signals else ("unknown",)
    assert home_assistant.get_state("binary_sensor.hall_attention") in attention_states

    home_assistant.call_service("set_value", "number.hall_sensitivity_nod", value=15)
    home_assistant.wait_for_states({"number.hall_sensitivity_nod": "15"})
    assert subscriber.get_json("/hall/settings")[-1]["events"] == {"nod": {"threshold": 0.85}}
    subscriber.send_request("settings", {"zones": {"Küche": [0, 0, 1, 1]}, "expressions": {"grin": "AU12 > 2"}})
    home_assistant.wait_for_states({"binary_sensor.hall_zone_kuche": "on", "binary_sensor.hall_expression_grin": "on"})
    subscriber.send_request("settings", {"zones": None})
    home_assistant.wait_for_states({"binary_sensor.hall_zone_kuche": None})
    home_assistant.call_service("press", "button.hall_calibrate")
    assert wait_until(lambda: subscriber.get_json("/response/calibrate"))[0]["status"] == "ok"

    home_assistant.call_service("turn_off", "switch.hall_camera")
    home_assistant.wait_for_states({"switch.hall_camera": "off", "binary_sensor.hall_presence": "unknown"})
    home_assistant.call_service("turn_off", "input_boolean.smiled")

    def publish_gesture(name, time):
        subscriber.publish(
            f"mien/hall/event/gesture/{name}", json.dumps({"name": name, "phase": "start", "face": 0, "time": time})
        )
        wait_until(lambda: home_assistant.get_state("event.hall_gesture", "time") == time)

    home_assistant.call_service("turn_on", "input_boolean.ask")
    wait_until(lambda: home_assistant.get_state("automation.nod_to_confirm", "current") == 1)
    publish_gesture("smile", "2020-01-01T00:00:00.000Z")
    publish_gesture("shake", "2020-01-01T00:00:01.000Z")
    publish_gesture("nod", format_current_time())
    home_assistant.wait_for_states(
        {"input_boolean.confirmed": "on", "input_boolean.declined": "off", "input_boolean.smiled": "off"}
    )

    home_assistant.call_service("turn_on", "switch.hall_camera")
    home_assistant.wait_for_states(
        {"input_boolean.smiled": "on", "binary_sensor.hall_presence": "on", "sensor.hall_expression": "joy"}
    )
    daemon.kill()
    home_assistant.wait_for_states({"binary_sensor.hall_presence": "unavailable"})
    start_daemon(broker.url, "/dev/video-none")
    home_assistant.wait_for_states(
        dict.fromkeys(("binary_sensor.hall_presence", "sensor.hall_expression", "sensor.hall_faces"), "unknown")
    )
