"""Blinks and gaze in real clips, against MediaPipe's eye blendshapes. They are a second opinion, not the truth."""

import hashlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from scipy.ndimage import binary_dilation, find_objects, label

from mien.core.arrays import Array
from mien.core.atomic_write import write_bytes_atomically
from mien.core.errors import MienError
from mienctl.benchmarks.peers import get_offline_command
from mienctl.model_card import overlays
from mienctl.model_card.clip_sets import list_expressive_clips, list_held_out_crema, list_java_sed
from mienctl.model_card.runner import BundleRunner, ClipResult
from mienctl.model_card.tables import Row, Table, compute_correlation, compute_mean, format_fraction

Blendshapes = dict[str, Array]
"""By name, shape (frames,), from 0 to 1."""

_CLOSED_LEVEL, _MIN_RISE = 0.5, 0.3
"""A reference blink passes the first, and is the second above the clip's median."""
_MAX_BLINK_SECONDS, _TOLERANCE_SECONDS = 0.5, 0.1
_MIN_GAZE_DEVIATION = 0.05
"""Of the reference, for a clip to count as having eye movement along an axis."""
_CREMA_CLIP_COUNT, _JAVA_SED_CLIP_COUNT = 30, 20
_PEER_SCRIPT = Path(__file__).with_name("blendshape_script.py")


def measure_eyes(runner: BundleRunner, get_peer_python: Callable[[], Path]) -> Iterator[Table]:
    crema_clips = [clip.path for clip in list_held_out_crema(runner.data_directory)]
    clip_sets = {
        "CREMA-D": runner.limit_items(crema_clips, _CREMA_CLIP_COUNT),
        "Java-SED": runner.limit_items([*list_java_sed(runner.data_directory)], _JAVA_SED_CLIP_COUNT),
        "long and expressive": runner.limit_items(list_expressive_clips(runner.data_directory)[:2]),
    }
    clips = [path for paths in clip_sets.values() for path in paths]
    peer_model = runner.data_directory / "mediapipe-peer" / "face_landmarker.task"
    references = dict(zip(clips, _load_references(get_peer_python, peer_model, clips), strict=True))
    clip_sets = {f"{name}, {len(paths)} clips": paths for name, paths in clip_sets.items()} | {"all": clips}
    rows = [
        _score_blinks(name, [(runner.analyze_file(path), references[path]) for path in paths])
        for name, paths in clip_sets.items()
    ]
    videos = (
        overlays.generate_overlaid_frames(runner, clip, overlays.draw_glasses, seed) for seed, clip in enumerate(clips)
    )
    rows.append(
        _score_blinks(
            "all, with glasses drawn on", [*zip(map(runner.analyze_frames, videos), references.values(), strict=True)]
        )
    )
    yield Table("blinks", ["MediaPipe's blinks", "found as AU45", "AU45 events that match a closure"], rows)

    correlations = {path: _correlate_gaze(runner, runner.analyze_file(path), references[path]) for path in clips}
    rows = []
    for name, paths in clip_sets.items():
        by_axis = np.array([correlations[path] for path in paths]).T
        rows.append((name, *(cell for own in by_axis for cell in (compute_mean(own), int(np.isfinite(own).sum())))))
    yield Table("gaze", ["gaze less head pose, within clips", "r, horizontal", "clips", "r, vertical", "clips"], rows)


def _load_references(get_python: Callable[[], Path], model: Path, clips: Sequence[Path]) -> list[Blendshapes]:
    """They do not depend on the bundle, so they are cached by the contents of the script, `model` and `clips`."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in (_PEER_SCRIPT, model, *clips))).hexdigest()
    cache_path = user_cache_path("mien") / "peers" / f"blendshapes-{digest[:16]}.npz"
    if not cache_path.exists():
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes_atomically(cache_path, _run_peer(get_python(), model, clips))
    with np.load(cache_path) as stored:
        names = stored["names"].tolist()
        return [dict(zip(names, stored[f"arr_{index}"].T, strict=True)) for index in range(len(clips))]


def _run_peer(python: Path, model: Path, clips: Sequence[Path]) -> bytes:
    """The contents of the script's output file."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "blendshapes.npz")
        command = [*get_offline_command(python), _PEER_SCRIPT, model, output, *clips]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode:
            raise MienError(f"MediaPipe failed: {process.stderr.strip().splitlines()[-1:]}")
        return output.read_bytes()


def _get_closed_mask(reference: Blendshapes) -> Array:
    closure = (reference["eyeBlinkLeft"] + reference["eyeBlinkRight"]) / 2
    median = np.nanmedian(closure) if np.isfinite(closure).any() else 0.0
    return np.asarray(closure > max(_CLOSED_LEVEL, median + _MIN_RISE))


def _score_blinks(title: str, pairs: list[tuple[ClipResult, Blendshapes]]) -> Row:
    is_found, is_matched = [], []
    for result, reference in pairs:
        times = [frame.time for frame in result.frames]
        runs = find_objects(label(_get_closed_mask(reference)[: len(times)])[0])
        closures = np.reshape([(times[run.start], times[run.stop - 1]) for (run,) in runs], (-1, 2))
        events = np.reshape([(event.onset, event.t) for event in result.get_events("end", "AU45")], (-1, 2))
        overlaps = (closures[:, None, 0] <= events[:, 1] + _TOLERANCE_SECONDS) & (
            events[:, 0] <= closures[:, None, 1] + _TOLERANCE_SECONDS
        )
        is_found += overlaps.any(1)[np.diff(closures)[:, 0] <= _MAX_BLINK_SECONDS].tolist()
        is_matched += overlaps.any(0).tolist()
    return title, format_fraction(is_found), format_fraction(is_matched)


def _correlate_gaze(runner: BundleRunner, result: ClipResult, reference: Blendshapes) -> list[float]:
    """Horizontal and vertical, over the frames that are not within two of a blink."""
    faces = result.measurements[: len(reference["eyeBlinkLeft"])]
    poses = np.array([face.pose[:2] if face else (np.nan, np.nan) for face in faces])
    horizontal = (
        reference["eyeLookOutLeft"]
        + reference["eyeLookInRight"]
        - reference["eyeLookInLeft"]
        - reference["eyeLookOutRight"]
    )
    vertical = (
        reference["eyeLookUpLeft"]
        + reference["eyeLookUpRight"]
        - reference["eyeLookDownLeft"]
        - reference["eyeLookDownRight"]
    )
    is_open = ~binary_dilation(_get_closed_mask(reference), iterations=2)[: len(faces)]
    correlations = []
    for name, pose, expected in zip(("gaze_yaw", "gaze_pitch"), poses.T, (horizontal, vertical), strict=True):
        columns = np.array([expected[: len(faces)] / 2, runner.get_signals(faces, name) - pose])
        known = columns[:, np.isfinite(columns).all(0) & is_open]
        has_movement = known.shape[1] > 2 and known[0].std() >= _MIN_GAZE_DEVIATION
        correlations.append(compute_correlation(*known) if has_movement else np.nan)
    return correlations
