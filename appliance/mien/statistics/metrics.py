"""The definitions of a face's statistics."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mien.core.arrays import Array
from mien.statistics.bins import TIME_TOLERANCE, Bin
from mien.statistics.totals import Totals, divide_known

Metrics = dict[tuple[str, str], Array]
"""By name and metric, an array of shape (bins,). NaN is unknown."""

TRACKED, HEAD_SPEED, ATTENDING = DERIVED_COLUMNS = "face", "head_speed", "is_attending"
ATTENTION_THRESHOLD = 0.5
POSE_COLUMNS = ["yaw", "pitch", "roll"]
_CONTINUOUS_COLUMNS = [*POSE_COLUMNS, "gaze_yaw", "gaze_pitch", "valence", "arousal"]
_AU_COLUMN = re.compile(r"AU\d+")
_PROBABILITY_COLUMN = re.compile(r"(gesture|emotion|state|zone|expression)_.+")
_BLINK_AU, _LOOKING = "AU45", "attention_looking"


def get_label_column(kind: str, name: str) -> str:
    """The name of an event's label in the statistics, which is also its column in a frames CSV."""
    return name if kind == "au" else f"{kind}_{name}"


def select_label_columns(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if _AU_COLUMN.fullmatch(name) or _PROBABILITY_COLUMN.fullmatch(name)]


def select_input_columns(columns: Iterable[str]) -> list[str]:
    """The columns that statistics read: the labels among `columns`, then fixed ones, which may be absent."""
    return [*select_label_columns(columns), "speaking", "attention", *_CONTINUOUS_COLUMNS]


def compute_metrics(
    columns: Sequence[str], totals: Totals, episodes: Mapping[str, Array], bins: Sequence[Bin]
) -> Metrics:
    """`columns` names the last axis of `totals`. `episodes` has each label's onsets and ends, shape (count, 2)."""
    by_column = {name: Totals(*(field[:, index] for field in totals)) for index, name in enumerate(columns)}
    bounds = np.array([time_bin[:2] for time_bin in bins])
    groups = {TRACKED: {"duration": by_column[TRACKED].known_time}}
    for name in dict.fromkeys([*select_label_columns(columns), _LOOKING, *episodes]):
        own = by_column.get(name, by_column["attention" if name == _LOOKING else TRACKED])
        groups[name] = _compute_episode_metrics(episodes.get(name, np.empty((0, 2))), bounds, own)
        if name == _BLINK_AU:
            groups["blink"] = groups[name] | {"known_time": own.known_time}
        if name in by_column:
            quantity = "intensity" if _AU_COLUMN.fullmatch(name) else "probability"
            groups[name] |= {f"mean_{quantity}": _compute_mean(own), f"peak_{quantity}": own.maximum}
        groups[name]["known_time"] = own.known_time
    for name, column in (("speaking", "speaking"), ("attention", ATTENDING)):
        own = by_column[column]
        duration = np.where(own.frame_count > 0, own.time_integral, np.nan)
        groups[name] = {
            "duration": duration,
            "fraction": divide_known(duration, own.known_time),
            "known_time": own.known_time,
        }
    groups["attention"]["mean"] = _compute_mean(by_column["attention"])
    for name in (HEAD_SPEED, *_CONTINUOUS_COLUMNS):
        own, mean = by_column[name], _compute_mean(by_column[name])
        variance = divide_known((own.square_total - own.total * mean).clip(0), own.frame_count - 1)
        groups[name] = {"mean": mean, "standard_deviation": np.sqrt(variance), "known_time": own.known_time}
    groups[HEAD_SPEED]["peak"] = by_column[HEAD_SPEED].maximum
    return {(name, metric): values for name, group in groups.items() for metric, values in group.items()}


def sum_in_bins(times: Array, weights: Array, bounds: Array) -> Array:
    """Sums `weights` (..., count) at the sorted `times` (count,) within `bounds` (bins, 2). Shape (..., bins)."""
    cumulative = np.concatenate([np.zeros((*weights.shape[:-1], 1)), weights.cumsum(-1)], -1)
    first, stop = np.searchsorted(times + TIME_TOLERANCE, bounds).T
    return np.asarray(cumulative[..., stop] - cumulative[..., first])


def _compute_mean(totals: Totals) -> Array:
    return divide_known(totals.total, totals.frame_count)


def _compute_episode_metrics(episodes: Array, bounds: Array, totals: Totals) -> dict[str, Array]:
    """An episode is counted in the bin of its onset. Its time is divided among the bins that it overlaps."""
    onsets, ends = episodes[np.argsort(episodes[:, 0])].T
    # The bin of a photo has no length.
    count_bounds = np.column_stack([bounds[:, 0], np.maximum(bounds[:, 1], bounds[:, 0] + 2 * TIME_TOLERANCE)])
    count, full_duration = sum_in_bins(onsets, np.array([np.ones(len(onsets)), ends - onsets]), count_bounds)
    duration = np.diff(_sum_time_since(onsets, bounds) - _sum_time_since(np.sort(ends), bounds))[:, 0].clip(0)
    unknown = np.where((totals.frame_count > 0) | (count > 0), 0, np.nan)
    return {
        "count": count + unknown,
        "rate": divide_known(60 * count, totals.known_time),
        "duration": np.where(duration > TIME_TOLERANCE, duration, unknown),
        "mean_duration": divide_known(full_duration, count),
    }


def _sum_time_since(sorted_times: Array, query_times: Array) -> Array:
    """For each query time, the sum of its distances from all earlier `sorted_times`."""
    counts = np.searchsorted(sorted_times, query_times)
    return np.asarray(counts * query_times - np.append(0, sorted_times.cumsum())[counts])
