"""The Face Research Lab London Set: a neutral and a smiling photo of each person."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.core.arrays import Array
from mien.sources.files import read_frames
from mien.sources.image import Image

_HOLD_OUT_INTERVAL = 5


@dataclass(frozen=True)
class LondonSubject:
    directory: Path
    name: str
    gender: str
    ethnicity: str
    held_out: bool

    def get_photo_path(self, expression: str) -> Path:
        return self.directory / expression / f"{self.name}.jpg"

    def read_photos(self) -> list[Image]:
        """The neutral photo, then the smiling photo."""
        return [next(read_frames(self.get_photo_path(kind))).image for kind in ("neutral", "smiling")]


def list_subjects(data_directory: Path) -> list[LondonSubject]:
    """Every fifth person is held out, counted within ethnicity and gender."""
    directory = data_directory / "london"
    with (directory / "people.csv").open(newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: (row["ethnicity"], row["gender"]))
    return [
        LondonSubject(directory, row["person"], row["gender"], row["ethnicity"], i % _HOLD_OUT_INTERVAL == 1)
        for i, row in enumerate(rows)
    ]


def read_template_points(data_directory: Path) -> dict[str, Array]:
    """The authors' points (189, 2), in pixels, on each subject's neutral photo."""
    table = np.loadtxt(data_directory / "london" / "neutral_points.csv", str, delimiter=",", skiprows=1)
    return {str(name): table[table[:, 0] == name, 2:].astype(float) for name in np.unique(table[:, 0])}
