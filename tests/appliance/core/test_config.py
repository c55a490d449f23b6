import pytest

from mien.core.config import load_config
from mien.core.errors import MienError
from mien.core.event_settings import EventRule


def test_flags_override_the_environment_which_overrides_the_file(tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("hunter2\r\n")
    text = 'device = "a"\n[Camera]\nwidth = 320\nheight = 240\nsource = 0\n[mqtt]\nusername = "me"\npassword-file = "secret"\n'
    (tmp_path / "mien.toml").write_text(text, "utf-8-sig", newline="\r\n")
    monkeypatch.setenv("MIEN_DEVICE", "b")
    monkeypatch.setenv("MIEN_CAMERA_WIDTH", "800")
    monkeypatch.setenv("MIEN_ANALYSIS_EMOTIONS", "false")
    config = load_config(tmp_path / "mien.toml", {"device": "c", "model": None})
    assert (config.device, config.camera.width, config.camera.height, config.camera.source) == ("c", 800, 240, "0")
    assert config.mqtt.get_credentials() == ("me", "hunter2")
    assert not config.analysis.emotions


def test_event_tables_keep_the_users_names(tmp_path):
    text = '[Events.AU12]\nMin-Duration = 1\n[expressions]\nBig-Smile = "AU12 > 3"\n[zones]\n"Küche" = [0, 0, 0.4, 1]\n'
    (tmp_path / "mien.toml").write_text(text, "utf-8")
    config = load_config(tmp_path / "mien.toml")
    assert config.events == {"AU12": EventRule(min_duration=1)}
    assert (config.expressions, config.zones) == ({"Big-Smile": "AU12 > 3"}, {"Küche": (0, 0, 0.4, 1)})


def test_error_lists_every_invalid_setting_and_no_password(tmp_path):
    text = (
        'device = "a/#"\nrotation = 90\nzones = 3\n[camera]\nfps = 0\nwidht = 1\n[mqtt]\nbroker = "mqtt://me:hunter2@host:port"\nca_file = "missing"\n'
        '[events.nod]\nthreshold = 80\n[expressions]\n"a b" = "AU12"\n[event.smile]\ncooldown = 1\n'
    )
    (tmp_path / "mien.toml").write_text(text)
    with pytest.raises(MienError) as raised:
        load_config(tmp_path / "mien.toml")
    errors = dict(line.split(": ", 1) for line in str(raised.value).splitlines())
    assert set(errors) == {
        "device",
        "rotation",
        "zones",
        "camera.fps",
        "camera.widht",
        "mqtt.broker",
        "mqtt.ca_file",
        "events.nod",
        "expressions.a b",
        "event.smile",
    }
    assert "did you mean camera.rotation?" in errors["rotation"]
    assert "did you mean events.smile?" in errors["event.smile"]
    assert "<= 1.0 - at `threshold`" in errors["events.nod"]
    assert "hunter2" not in str(raised.value)
