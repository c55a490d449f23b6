import msgspec
import pytest

from mien.core.config import validate_settings
from mien.core.errors import MienError
from mien.daemon.live_settings import LiveSettings
from mien.mqtt.payloads import SettingsRequest
from support import wait_until
from support.commands import assert_complete_events

CONFIGURED = validate_settings(
    {
        "events.smile": {"threshold": 0.7, "cooldown": 2},
        "zones.door": [0, 0, 0.5, 1],
        "expressions.grin": "AU12 > 3",
        "events.grin": {"cooldown": 1},
    }
).event_settings


@pytest.fixture
def open_settings(tmp_path, bundle):
    return lambda: LiveSettings(CONFIGURED, tmp_path, bundle)


def apply_patch(settings, **tables):
    settings.apply_request(msgspec.convert(tables, SettingsRequest))
    return settings.build_message()


def test_patches_merge_and_are_stored(open_settings):
    settings = open_settings()
    assert apply_patch(settings, events={"smile": {"threshold": 0.9}}).events["smile"] == {
        "threshold": 0.9,
        "cooldown": 2,
    }
    assert apply_patch(settings, events={"smile": {"cooldown": None}}).events["smile"] == {"threshold": 0.9}
    message = apply_patch(settings, zones={"door": None, "Sofa-1": [0.5, 0, 1, 1]})
    assert (list(message.zones), message.thresholds["smile"]) == (["Sofa-1"], 0.9)
    assert open_settings().build_message() == message
    assert "smile" not in apply_patch(settings, events={"smile": None}).events
    assert apply_patch(settings, events={"smile": {"enabled": False}}).events["smile"] == {"enabled": False}
    apply_patch(settings, events=None, zones=None)
    assert settings.rules.settings == open_settings().rules.settings == CONFIGURED


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"expressions": {"bad": "AU12 > 1 and AU99 > 2"}}, "AU99"),
        ({"expressions": {"a/#": "AU12 > 1"}}, "letters, digits"),
        ({"expressions": {"a\nb": "AU12 > 1"}}, "letters, digits"),
        ({"expressions": {"grin": None}}, "events.grin"),
        ({"events": {"smiel": {"enabled": False}}}, "smiel"),
        ({"events": {"smile": {"threshold": 2}}}, "threshold"),
        ({"events": {"smile": {"treshold": 0.5}}}, "treshold"),
        ({"events": {"smile": 0.5}}, "a table"),
        ({"zones": {"ok": [0, 0, 1, 1], "door": [0.6, 0, 0.4, 1]}}, "left < right"),
        ({"zones": {"door": [0, 0, 640, 480]}}, "fractions"),
        ({"zones": {f"z{index}": [0, 0, 1, 1] for index in range(40)}}, "too many"),
    ],
)
def test_invalid_patch_names_its_cause_and_changes_nothing(open_settings, tmp_path, tables, cause):
    settings = open_settings()
    with pytest.raises(MienError, match=cause):
        apply_patch(settings, **tables)
    assert settings.rules.settings == CONFIGURED
    assert not list(tmp_path.iterdir())


def test_entries_for_a_label_that_a_new_bundle_lacks_are_ignored_with_a_warning(open_settings, bundle):
    settings = open_settings()
    settings.select_bundle(
        bundle.replace({}, gestures=["beam" if name == "smile" else name for name in bundle.manifest.gestures])
    )
    assert "events.smile" in settings.warning
    assert list(apply_patch(settings, zones={"all": [0, 0, 1, 1]}).events) == ["grin"]
    settings.select_bundle(bundle)
    assert (settings.warning, settings.build_message().thresholds["smile"]) == (None, 0.7)


def test_damaged_file_falls_back_to_the_config_with_a_warning(open_settings, tmp_path):
    (tmp_path / "settings.json").write_bytes(b"\0")
    settings = open_settings()
    assert (settings.rules.settings, "settings.json" in settings.warning) == (CONFIGURED, True)


def test_requested_settings_apply_at_once_and_survive_a_kill(broker, start_daemon, pi_camera):
    subscriber = broker.subscribe()
    daemon = start_daemon(broker.url, "picamera2", env=pi_camera.env)
    subscriber.wait_for_event("smile")
    patch = {
        "events": {"smile": {"enabled": False}},
        "expressions": {"grin": "AU12 > 2"},
        "zones": {"all": [0, 0, 1, 1]},
    }
    response = subscriber.send_request("settings", patch | {"transaction": "1"})
    assert (response["status"], response["transaction"]) == ("ok", "1")
    assert patch.items() <= response["settings"].items()
    subscriber.wait_for_event("smile", "end")
    assert subscriber.wait_for_event("grin")["kind"] == "expression"
    subscriber.wait_for_state("room", face_count=1, zones={"all": 1}, expressions={"grin": 1})
    assert (
        subscriber.wait_for_state("faces", faces=lambda faces: faces and faces[0]["zone"])["faces"][0]["zone"] == "all"
    )
    daemon.kill()
    daemon = start_daemon(broker.url, "picamera2", env=pi_camera.env)
    wait_until(lambda: len({event["boot"] for event in subscriber.get_events() if event["name"] == "grin"}) == 2)
    daemon.stop()
    subscriber.wait_for_availability("offline")
    assert_complete_events(subscriber.get_events())
    assert sum(event["name"] == "smile" for event in subscriber.get_events()) == 2


def test_unknown_label_in_the_config_file_stops_the_start(broker, start_daemon, smile_clip, tmp_path):
    (tmp_path / "mien.toml").write_text("[events.smiel]\nthreshold = 0.5\n")
    daemon = start_daemon(broker.url, smile_clip, "--config", tmp_path / "mien.toml")
    assert daemon.wait_for_exit() == 1
    assert "events.smiel: unknown label" in daemon.read_log()
