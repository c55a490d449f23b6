"""The real clips that the default bundle was not trained on."""

from pathlib import Path

from mien.core.resources import DEMO_CLIP
from mienctl.datasets import crema

_JAVA_SED_LABELS = ("neutral", "sadness", "joy", "surprise", "fear", "anger")


def list_java_sed(data_directory: Path) -> dict[Path, str]:
    """The acted label of each clip. The first two characters of its name identify the person."""
    paths = sorted((data_directory / "evaluate-only" / "java-sed").glob("*.mp4"))
    return {path: _JAVA_SED_LABELS[int(path.stem[6:8]) - 1] for path in paths}


def list_held_out_crema(data_directory: Path) -> list[crema.CremaClip]:
    return [clip for clip in crema.list_clips(data_directory) if clip.held_out]


def list_expressive_clips(data_directory: Path) -> list[Path]:
    """The demo clip, a clip of strong expressions, and six of CREMA-D. OpenFace's output exists for each."""
    crema_clips = sorted((data_directory / "crema-d-sample").glob("*.flv"))
    return [DEMO_CLIP, data_directory / "evaluate-only" / "expressions.mp4", *crema_clips]
