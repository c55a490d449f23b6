"""CREMA-D: acted emotion during speech, with the votes of raters who saw the face without sound."""

import csv
from dataclasses import dataclass
from pathlib import Path

EMOTIONS = ("anger", "disgust", "fear", "joy", "neutral", "sadness")
_HOLD_OUT_INTERVAL = 6
_OPENFACE_ACTOR = "1001"
"""The actor of the clips that are compared with OpenFace."""


@dataclass(frozen=True)
class CremaClip:
    path: Path
    person: str
    emotion: str
    """The emotion that the actor was asked to play."""
    level: str
    """LO, MD, HI, or XX for unspecified."""
    votes: tuple[int, ...]
    """Rater counts, in the order of EMOTIONS."""
    sex: str
    race: str

    @property
    def held_out(self) -> bool:
        """Whether the actor is excluded from all training of the default bundle."""
        return int(self.person) % _HOLD_OUT_INTERVAL == 0 or self.person == _OPENFACE_ACTOR


def list_clips(data_directory: Path) -> list[CremaClip]:
    directory = data_directory / "crema-d"
    with (directory / "study.csv").open(newline="") as file:
        return [
            CremaClip(
                directory / row["video"],
                row["person"],
                row["emotion"],
                row["level"],
                tuple(int(row[f"votes_{emotion}"]) for emotion in EMOTIONS),
                row["sex"],
                row["race"],
            )
            for row in csv.DictReader(file)
        ]
