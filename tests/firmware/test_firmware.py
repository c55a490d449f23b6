import json
import lzma
import subprocess
import sys
from pathlib import Path

from support import find_program

REPOSITORY = Path(__file__).parents[2]


def test_unit_is_hardened():
    command = [
        find_program("systemd-analyze"),
        "security",
        "--offline=true",
        "--threshold=20",
        REPOSITORY / "systemd/mien.service",
    ]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_service_user_is_in_the_video_group(tmp_path):
    (tmp_path / "etc").mkdir()
    command = [find_program("systemd-sysusers"), "--root", tmp_path, REPOSITORY / "systemd/sysusers.conf"]
    subprocess.run(command, check=True, capture_output=True)
    groups = {line.split(":")[0]: line.split(":")[3] for line in (tmp_path / "etc/group").read_text().splitlines()}
    assert groups["video"] == "mien"


def test_imager_manifest_describes_the_unpacked_image(tmp_path):
    (image := tmp_path / "mien.img.xz").write_bytes(lzma.compress(b"abc"))
    output = subprocess.check_output([sys.executable, REPOSITORY / "firmware/manifest.py", image, image.as_uri()])
    (entry,) = json.loads(output)["os_list"]
    assert (entry["extract_size"], entry["extract_sha256"][:8], entry["init_format"]) == (
        3,
        "ba7816bf",
        "cloudinit-rpi",
    )
