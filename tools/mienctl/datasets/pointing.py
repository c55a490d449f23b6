"""Pointing'04: people with a neutral face, turned toward markers at known angles."""

import csv
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mien.sources.files import decode_photo
from mien.sources.frame import Frame

HELD_OUT = ("3", "6", "9")


class PosedPhoto(NamedTuple):
    person: str
    yaw: float
    pitch: float
    frame: Frame


def read_posed_photos(data_directory: Path, *, held_out: bool) -> Iterator[PosedPhoto]:
    for name, data, person, yaw, pitch in _read_archive(data_directory):
        if (person in HELD_OUT) == held_out:
            yield PosedPhoto(person, yaw, pitch, decode_photo(data, name))


def extract_photos(data_directory: Path, output_directory: Path) -> Iterator[tuple[Path, str, float, float]]:
    """Write every photo to `output_directory`. Yields its path, person, yaw and pitch."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, data, person, yaw, pitch in _read_archive(data_directory):
        path = output_directory / Path(name).name
        path.write_bytes(data)
        yield path, person, yaw, pitch


def _read_archive(data_directory: Path) -> Iterator[tuple[str, bytes, str, float, float]]:
    directory = data_directory / "pointing04"
    with (directory / "labels.csv").open(newline="") as file, tarfile.open(directory / "images.tar") as tar:
        for row in csv.DictReader(file):
            if photo := tar.extractfile(row["file"]):
                yield row["file"], photo.read(), row["person"], -float(row["pan"]), float(row["tilt"])
