"""Prints Raspberry Pi Imager's manifest for an image. Without one, Imager sets up no Wi-Fi or user."""

import hashlib
import json
import lzma
import sys
from datetime import date
from pathlib import Path

_BOARDS = {"Raspberry Pi 5": "pi5-64bit", "Raspberry Pi 4": "pi4-64bit", "Raspberry Pi Zero 2 W": "pi3-64bit"}


def build_manifest(image: Path, url: str) -> dict[str, object]:
    with lzma.open(image) as file:
        digest, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    entry = {
        "name": "mien",
        "description": "Facial action units, gestures and emotions over MQTT, on Raspberry Pi OS Lite (64-bit)",
        "icon": "",
        "url": url,
        "extract_size": size,
        "extract_sha256": digest,
        "image_download_size": image.stat().st_size,
        "release_date": date.today().isoformat(),
        "init_format": "cloudinit-rpi",
        "devices": list(_BOARDS.values()),
    }
    boards = [
        {"name": name, "description": name, "tags": [tag], "matching_type": "exclusive"}
        for name, tag in _BOARDS.items()
    ]
    return {"imager": {"devices": boards}, "os_list": [entry]}


if __name__ == "__main__":
    print(json.dumps(build_manifest(Path(sys.argv[1]), sys.argv[2]), indent=2))
