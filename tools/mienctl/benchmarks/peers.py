"""Installs MediaPipe in separate environments, and runs it without a network."""

import hashlib
import shutil
import subprocess
import sys
import urllib.request
import venv
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from mien.core.atomic_write import write_bytes_atomically
from mien.core.errors import MienError, log_error

LEGACY_REQUIREMENT = "mediapipe==0.10.21"
"""The last release that includes the face mesh models."""
_MODEL_URL = (
    "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/face_landmarker.task"
)
_MODEL_SHA256 = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff"
_CACHE_DIRECTORY = user_cache_path("mien") / "peers"


class PeerResult(msgspec.Struct):
    version: str
    ms: float
    """CPU milliseconds per frame."""
    faces: float
    """The share of frames with a face."""


def install_peer(requirement: str) -> Path:
    """The Python executable of a cached environment that has `requirement`."""
    directory = _CACHE_DIRECTORY / requirement.replace("==", "-")
    python, ready_marker = directory / "bin" / "python", directory / "ready"
    if not ready_marker.exists():
        log_error(f"Installing {requirement} in {directory}")
        venv.create(directory, clear=True)
        command = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet", "--no-compile"]
        if subprocess.run([*command, requirement], check=False).returncode:
            raise MienError(f"pip cannot install {requirement} for Python {sys.version.split()[0]}")
        ready_marker.touch()
    return python


def download_peer_model() -> Path:
    """The path of FaceLandmarker's model in the cache."""
    path = _CACHE_DIRECTORY / "face_landmarker.task"
    if not path.exists():
        try:
            with urllib.request.urlopen(_MODEL_URL, timeout=20) as response:
                data = response.read()
        except OSError as error:
            raise MienError(f"{_MODEL_URL} cannot be downloaded ({error}); pass a copy with --peer-model") from error
        if hashlib.sha256(data).hexdigest() != _MODEL_SHA256:
            raise MienError(f"{_MODEL_URL} does not have the SHA-256 {_MODEL_SHA256}; pass a copy with --peer-model")
        write_bytes_atomically(path, data)
    return path


def get_offline_command(python: Path) -> list[str | Path]:
    """The command that runs `python` without a network: MediaPipe's library contains a usage-log address."""
    if not shutil.which("unshare"):
        raise MienError("MediaPipe is run only on Linux, where unshare can disconnect it from the network")
    return ["unshare", "-rn", python, "-P"]


def run_peer(python: Path, *arguments: Path) -> PeerResult:
    command = [*get_offline_command(python), Path(__file__).with_name("peer_script.py"), *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise MienError(f"MediaPipe failed (it needs libegl1, libgles2 and libgl1): {last_line}")
    return msgspec.json.decode(process.stdout, type=PeerResult)
