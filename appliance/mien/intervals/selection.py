"""Selecting one recording's intervals from a file, on that recording's own time axis."""

import functools
import math
from dataclasses import replace
from pathlib import PurePath, PureWindowsPath

from mien.core.errors import MienError
from mien.core.tabular import normalize_column_name
from mien.intervals.types import IntervalFile, MediaFile, Observation


def select_observation(
    file: IntervalFile, video: PurePath, observation_name: str = "", *, require_match: bool = False
) -> Observation:
    """The observation of `video`, found by `observation_name`, by the video's name, or by the media files.

    A file's only observation is used whatever it is called, unless `require_match` is set and it names other media.
    Raises MienError if there is no unique match.
    """
    named = [observation for observation in file.observations if observation.name]
    if observation_name and named:
        candidates = [other for other in named if _get_key(other.name) == _get_key(observation_name)]
    elif len(named) <= 1 and not (require_match and any(other.media_files for other in file.observations)):
        candidates = named or file.observations
    else:
        scores = [_score_observation(other, video) for other in named or file.observations]
        best_score = max(1, *scores)
        candidates = [
            other for other, score in zip(named or file.observations, scores, strict=True) if score == best_score
        ]
    if len(candidates) != 1:
        names = [other.name or PureWindowsPath(other.media_files[0].path).name for other in named or file.observations]
        raise MienError(
            f"{file.name}: holds the observations {', '.join(sorted(names)[:5])}, of which {len(candidates) or 'none'} "
            f"match {observation_name or video.name}; name one as the video, or in a study's column observation"
        )
    (observation,) = candidates
    if observation.time_error:
        raise MienError(f"{file.name}: {observation.time_error}")
    # Rows without an observation belong to every recording.
    common = [interval for other in file.observations if named and not other.name for interval in other.intervals]
    media_file = _select_media_file(file.name, observation, video)
    intervals = [
        interval._replace(
            start=round(max(interval.start - media_file.start, 0), 6),
            end=round(min(interval.end, media_file.end) - media_file.start, 6),
        )
        for interval in observation.intervals + common
        if interval.start < media_file.end and (interval.end > media_file.start or interval.start >= media_file.start)
    ]
    return replace(observation, intervals=intervals)


def _select_media_file(file_name: str, observation: Observation, video: PurePath) -> MediaFile:
    media_file = max(observation.media_files, key=lambda media: _score_path(media.path, video), default=MediaFile(""))
    if media_file.end < math.inf and not _score_path(media_file.path, video):
        names = ", ".join(PureWindowsPath(media.path).name for media in observation.media_files[:5])
        raise MienError(f"{file_name}: the observation runs through {names}, and none of them is {video.name}")
    return media_file


def _score_observation(observation: Observation, video: PurePath) -> int:
    """Matching directories outrank a matching observation name, which outranks a matching media file name."""
    path_score = max((_score_path(media.path, video) for media in observation.media_files), default=0)
    return 3 * max(path_score - 1, 0) + 2 * (_get_key(observation.name) == _get_key(video.stem)) + bool(path_score)


def _score_path(media_path: str, video: PurePath) -> int:
    """The number of trailing path components that are equal, ignoring the suffix."""
    pairs = zip(_get_path_keys(media_path), _get_path_keys(str(video)), strict=False)
    score = 0
    for media_key, video_key in pairs:
        if media_key != video_key:
            break
        score += 1
    return score


_get_key = functools.lru_cache(1 << 16)(normalize_column_name)


@functools.lru_cache(1 << 16)
def _get_path_keys(path: str) -> list[str]:
    parsed = PureWindowsPath(path)
    return [*map(_get_key, (parsed.stem, *reversed(parsed.parent.parts)))]
