"""The GRID corpus sample: neutral speech."""

from pathlib import Path

_TRAINING_CLIPS = ("bbaf2n", "id2_vcd_swwp2s", "pwij3p", "lbax4n", "lbbc2a")
"""Four speakers: the second and third clip show the same one."""


def list_speech_clips(data_directory: Path, *, held_out: bool) -> list[Path]:
    return [
        path
        for path in sorted((data_directory / "grid-sample").glob("*.mpg"))
        if (path.stem not in _TRAINING_CLIPS) == held_out
    ]
