"""FairFace: tightly cropped everyday photos, balanced by gender and race, without expression labels."""

import csv
from dataclasses import dataclass
from pathlib import Path

_HOLD_OUT_INTERVAL = 5


@dataclass(frozen=True)
class FairFacePhoto:
    path: Path
    gender: str
    race: str

    @property
    def held_out(self) -> bool:
        """Whether the photo is excluded from all training of the default bundle."""
        return int(self.path.stem) % _HOLD_OUT_INTERVAL == 0


def list_photos(data_directory: Path) -> list[FairFacePhoto]:
    directory = data_directory / "fairface"
    with (directory / "labels.csv").open(newline="") as file:
        return [FairFacePhoto(directory / row["file"], row["gender"], row["race"]) for row in csv.DictReader(file)]
