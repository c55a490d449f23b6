"""Tables with a row for each interval, or for each start and stop: plain, BORIS or Observer XT."""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mien.core.errors import MienError
from mien.core.tabular import Table, normalize_column_name
from mien.intervals.times import parse_count, parse_seconds
from mien.intervals.types import Interval, MediaFile, Observation

_LABEL_KEYS = "behavior behaviour label code annotation au action_unit name event gesture emotion value".split()
_CONDITION_KEYS = "interval condition stimulus trial_type phase task block trial".split()
_UNIT_SUFFIXES = [
    "",
    *"_s _time _time_s _sec _seconds _time_ss_msec _time_hh_mm_ss_ms _ms _time_ms _time_msec _frame".split(),
]
_START_KEYS, _END_KEYS, _DURATION_KEYS = (
    [word + suffix for suffix in suffixes for word in words]
    for words, suffixes in (
        (("start", "onset", "begin"), _UNIT_SUFFIXES),
        (("end", "stop", "offset"), _UNIT_SUFFIXES),
        (("duration",), ["", "_s", "_sf", "_sec", "_seconds", "_ss_msec", "_ms", "_msec"]),
    )
)
_PHASE_KEYS = ["event_type", "behavior_type", "status"]
_CLOCK_KEYS = ["time_relative_sf", "time_relative_hmsf", "time", "time_relative_hms"]
_NO_SUBJECT = "no_focal_subject"
_BORIS_OFFSET_LINE = re.compile(r'"?Time offset \(s\)"?[\t,;]"?(-?[\d:]+(?:[.,]\d+)?)')


class _Cells(NamedTuple):
    """The cells of one row that matter; empty where the table lacks the column."""

    label: str
    start: str
    end: str
    duration: str
    phase: str
    category: str
    participant: str
    observation: str
    media_file: str
    time_offset: str
    source: str
    media_durations: str


def is_interval_header(keys: set[str]) -> bool:
    has_label, has_start = not keys.isdisjoint(_LABEL_KEYS), not keys.isdisjoint(_START_KEYS)
    return (has_label and not keys.isdisjoint(_PHASE_KEYS)) or (
        has_start and (has_label or not keys.isdisjoint(_CONDITION_KEYS))
    )


def parse_interval_table(table: Table, preamble: list[str]) -> list[Observation]:
    """`preamble` is the lines above the header, where BORIS before version 8 writes the time offset."""
    return _TableParser(table, preamble).parse_observations()


class _TableParser:
    def __init__(self, table: Table, preamble: list[str]) -> None:
        self._table = table
        find = table.find_column
        # BORIS adds a column for each independent variable, which may have any of the plain names.
        is_boris = "behavior" in table.keys and ("behavior_type" in table.keys or "media_file_path" in table.keys)
        start = find("start_s", "time", *_START_KEYS) if is_boris else find(*_START_KEYS, *_CLOCK_KEYS)
        if start is None:
            raise MienError(f"{table.name}: has no column of times")
        self._columns = {
            "label": find(*_LABEL_KEYS, *_CONDITION_KEYS),
            "start": start,
            "end": find("stop_s") if is_boris and table.keys[start] in ("start_s", "time") else find(*_END_KEYS),
            "duration": find(*_DURATION_KEYS),
            "phase": find(*_PHASE_KEYS),
            "category": find("behavioral_category", "kind", "category", "tier"),
            "participant": find("subject", "participant", "person", "subject_id", "participant_id"),
            "observation": find("observation_id", "observation", "video", *([] if is_boris else ["source"])),
            "media_file": find("media_file_name", "media_file_path", "media_file", "video", "source"),
            "time_offset": find("time_offset_s"),
            "source": find("source") if is_boris else None,
            "media_durations": find("media_duration_s"),
        }
        self._value_columns = [index for index, key in enumerate(table.keys) if re.fullmatch(r"modifiers?(_\d+)?", key)]
        if not self._value_columns and not is_boris and (intensity := find("intensity", "level")) is not None:
            self._value_columns = [intensity]
        self._is_tiered = self._get_key("category") == "tier" and not self._value_columns
        self._is_in_frames = self._get_key("start").endswith("_frame")
        self._default_offset = next((match[1] for line in preamble if (match := _BORIS_OFFSET_LINE.match(line))), "")
        self._parse_start, self._parse_end, self._parse_duration = map(
            self._create_parser, ("start", "end", "duration")
        )

    def parse_observations(self) -> list[Observation]:
        rows: dict[str, list[tuple[int, _Cells, tuple[str, ...]]]] = {}
        columns = [self._columns[name] for name in _Cells._fields]
        for row in self._table:
            cells = _Cells(*("" if column is None else row[column].strip() for column in columns))
            values = tuple(part.strip() for column in self._value_columns for part in row[column].split("|"))
            rows.setdefault(cells.observation, []).append((self._table.line, cells, values))
        observations = []
        for name, own_rows in rows.items():
            observation = Observation(name, is_tiered=self._is_tiered, is_in_frames=self._is_in_frames)
            try:
                observation.intervals += self._parse_intervals(own_rows)
                _add_media_files(observation, [cells for _, cells, _ in own_rows])
            except ValueError as error:
                raise self._table.make_error(str(error)) from error
            observations.append(observation)
        return observations or [Observation()]

    def _get_key(self, field: str) -> str:
        column = self._columns[field]
        return "" if column is None else self._table.keys[column]

    def _create_parser(self, field: str) -> Callable[[str], float]:
        """A column without a unit has the unit of the start column."""
        key = self._get_key(field)
        key = key if "_" in key else self._get_key("start")
        if re.search(r"(?<!ss)_(ms|msec)$", key):
            return lambda cell: parse_count(cell) / 1000
        return parse_count if key.endswith("_frame") else parse_seconds

    def _parse_intervals(self, rows: list[tuple[int, _Cells, tuple[str, ...]]]) -> Iterator[Interval]:
        open_states: dict[tuple[str, str, tuple[str, ...]], Interval] = {}
        for self._table.line, cells, values in rows:
            if not cells.label and not self._is_tiered:
                raise ValueError(f"has no {self._get_key('label')}")
            offset_cell = cells.time_offset or self._default_offset
            offset = parse_seconds(offset_cell) if any(map(str.isdecimal, offset_cell)) else 0.0
            start = round(self._parse_start(cells.start) - offset, 6)
            participant = "" if normalize_column_name(cells.participant) == _NO_SUBJECT else cells.participant
            category = cells.category or self._get_key("label")
            fields = (cells.category, (cells.label,), "") if self._is_tiered else (cells.label, values, category)
            interval = Interval(start, start, *fields, participant, self._table.line)
            phase, key = cells.phase.lower(), (participant, cells.label, values)
            if phase.endswith("point"):
                yield interval
            elif self._columns["end"] is not None:
                yield _close_interval(interval, self._parse_end(cells.end) - offset)
            elif phase.endswith("start"):
                if key in open_states:
                    yield _close_by_duration(open_states[key])
                open_states[key] = interval._replace(end=start + self._table.parse_number(cells.duration))
            elif phase.endswith("stop"):
                # Observer XT leaves the modifiers out of a stop row.
                open_key = key if key in open_states else next((k for k in open_states if k[:2] == key[:2]), None)
                if open_key is None:
                    raise ValueError(f"{cells.label} stops without a start")
                yield _close_interval(open_states.pop(open_key), start)
            elif self._columns["duration"] is None:
                raise ValueError("needs a column for the end or the duration")
            else:
                yield _close_interval(interval, start + self._parse_duration(cells.duration))
        for interval in open_states.values():
            self._table.line = interval.line_number
            yield _close_by_duration(interval)


def _close_interval(interval: Interval, end: float) -> Interval:
    if (end := round(end, 6)) < interval.start:
        raise ValueError(f"{interval.name} ends at {end:g}, before its start at {interval.start:g}")
    return interval._replace(end=end)


def _close_by_duration(interval: Interval) -> Interval:
    """A state without a stop row needs a duration in its start row, as Observer XT writes it."""
    if not interval.end > interval.start:
        raise ValueError(f"{interval.name} starts at {interval.start:g} s and never stops")
    return interval


def _add_media_files(observation: Observation, rows: list[_Cells]) -> None:
    """BORIS plays a player's files in sequence on one time axis: `player #1:a.mp4;b.mp4|player #2:c.mp4`."""
    if not rows[0].source.startswith("player #"):
        paths = [path for path in dict.fromkeys(row.media_file for row in rows) if path not in ("", "NA")]
        observation.media_files = [*map(MediaFile, paths)]
        if len(paths) > 1:
            observation.time_error = (
                f"one observation runs through {', '.join(paths[:5])}, and the file does not say where each begins; "
                "export it from a current BORIS, or code each as an observation"
            )
        return
    for player, durations in itertools.zip_longest(
        rows[0].source.split("|"), rows[0].media_durations.split("|"), fillvalue=""
    ):
        paths = player.partition(":")[2].split(";")
        edges = [0.0, math.inf]
        if len(paths) > 1:
            if durations.count(";") != len(paths) - 1:
                raise ValueError(f"lists {len(paths)} media files for one player, but not the duration of each")
            edges = [0.0, *itertools.accumulate(map(parse_seconds, durations.split(";")))]
        observation.media_files += map(MediaFile, paths, edges, edges[1:])
