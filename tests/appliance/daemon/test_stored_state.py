"""data/0.2.0 was written by mien 0.2.0: it installed bundles 1, 2 and 7, rolled back once, and switched the camera off.

The bundles hold only a manifest, to keep them small.
"""

import shutil
from pathlib import Path

import pytest

from mien.core.config import load_config
from mien.core.errors import MienError
from mien.daemon.camera_switch import CameraSwitch
from mien.updates import model_store
from mien.updates.signatures import load_public_keys

DATA_DIRECTORY = Path(__file__).parent / "data" / "0.2.0"


def test_state_directory_keeps_its_bundle_version_floor_and_camera_switch(tmp_path, monkeypatch):
    monkeypatch.setattr(model_store, "preload_bundle", lambda bundle: bundle)
    state_directory = shutil.copytree(DATA_DIRECTORY / "state", tmp_path / "state")
    store = model_store.ModelStore(state_directory, None)
    assert (store.current.version, store.current.slot, store.current.warning) == ("2", "pushed", None)
    with pytest.raises(MienError, match="not newer than 7"):
        store.check_version_is_newer("3")
    assert not CameraSwitch(state_directory).is_on
    store.roll_back()
    assert store.current.slot == "built-in"


def test_config_file_keeps_every_setting():
    config = load_config(DATA_DIRECTORY / "mien.toml")
    assert (config.device, config.camera.source, len(load_public_keys(config.trusted_keys))) == ("hall", "picamera2", 1)
    assert (config.mqtt.broker, config.mqtt.username) == ("mqtt://broker.invalid", "hall")
    assert (config.analysis.emotions, config.analysis.max_faces) == (False, 2)
