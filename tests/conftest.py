import os
import sys
from pathlib import Path

import pytest

from mien.bundle import Bundle  # imported first, so that onnxruntime's telemetry is also disabled in the tests
from support import require

# Container images often set this variable. Each of the tests' subprocesses would then compile every library it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


@pytest.fixture(autouse=True)
def isolate_user_directories(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's camera switch or broker credentials."""
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("xdg")))


@pytest.fixture(scope="session")
def bundle():
    return Bundle.load()


@pytest.fixture(scope="session")
def data():
    directory = Path(os.environ.get("MIEN_DATA") or Path(__file__).parents[2] / "shared" / "data")
    require(directory.is_dir(), "the data sets of the model card; set MIEN_DATA to their directory")
    return directory


@pytest.fixture
def broker(tmp_path):
    from support.mqtt import Mosquitto

    with Mosquitto(tmp_path / "broker") as mosquitto:
        yield mosquitto


@pytest.fixture
def start_daemon(tmp_path):
    """Starts `mien run`, and kills it after the test."""
    from support.commands import Daemon

    daemons = []

    def start(*arguments, **options):
        daemons.append(Daemon(tmp_path, *arguments, **options))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.kill()


@pytest.fixture
def pi_camera(tmp_path):
    """A fake Pi camera that shows a smiling face."""
    from support.cameras import FakePicamera2
    from support.media import SMILE_FRAME_INDEX, read_demo_image

    return FakePicamera2(tmp_path / "pi", read_demo_image(SMILE_FRAME_INDEX))


@pytest.fixture
def signer(tmp_path):
    from support.updates import Signer

    return Signer(tmp_path)


@pytest.fixture(scope="session")
def smile_clip(tmp_path_factory):
    """Three seconds of the demo clip: a hand comes down, and a smile begins."""
    from support.media import read_demo_images, write_video

    return write_video(tmp_path_factory.mktemp("clips") / "smile.mp4", read_demo_images(198, 270))
