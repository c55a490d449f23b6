"""Codes by frame or by interval, and their alignment to a recording's frames."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mien.core.arrays import Array
from mien.core.errors import MienError, log_error
from mien.core.labels import Label
from mienctl.labels.names import B_LEVEL, CODED, HIDDEN

_TOLERANCE_FRAMES = 2
_TOLERANCE_SECONDS = 0.5
_MIN_COVERAGE = 0.9
_POINT_MARGIN_SECONDS = 0.5


class Codes(NamedTuple):
    """Arrays of shape (frames,): presence as 0 or 1, and AU intensity from 0 to 5. NaN is not coded."""

    present: dict[Label, Array]
    levels: dict[Label, Array]


def compute_presence(levels: Array) -> Array:
    return np.where(np.isnan(levels), np.nan, levels >= B_LEVEL)


@dataclass
class FrameCoding:
    name: str
    positions: Array
    """Frame numbers or seconds."""
    origin: int | str | None
    """The first frame's number; "seconds"; "last" for the last frame only; None for 0 unless only 1 fits."""
    present: dict[Label, Array] = field(default_factory=dict)
    levels: dict[Label, Array] = field(default_factory=dict)
    ambiguous: dict[Label, Array] = field(default_factory=dict)
    """AU columns that do not say whether they hold presence or intensity."""
    exhaustive_kinds: frozenset[str] = frozenset()
    """Kinds whose labels are absent unless the file names them."""
    hidden_mask: Array | None = None

    @property
    def labels(self) -> set[Label]:
        return {*self.present, *self.levels, *self.ambiguous}

    def align_to_frames(self, times: Array, study_labels: set[Label]) -> Codes:
        frames, rows = self._match_rows(times)
        is_usable = np.ones(len(rows), bool) if self.hidden_mask is None else ~self.hidden_mask[rows]

        def align_column(values: Array) -> Array:
            result = np.full(len(times), np.nan, np.float32)
            result[frames[is_usable]] = values[rows[is_usable]]
            return result

        named_columns = [values for label, values in self.present.items() if label.kind in self.exhaustive_kinds]
        absent = named_columns[0] * 0 if named_columns else np.zeros(len(self.positions))
        unnamed = {label: absent for label in study_labels - self.labels if label.kind in self.exhaustive_kinds}
        present = {label: compute_presence(values) for label, values in self.levels.items()} | self.present | unnamed
        levels = self.levels | {label: values for label, values in unnamed.items() if label.kind == "au"}
        return Codes(*({label: align_column(values) for label, values in part.items()} for part in (present, levels)))

    def _match_rows(self, times: Array) -> tuple[Array, Array]:
        """The indices of the coded frames, and the row index for each."""
        if self.origin == "last":
            return np.array([len(times) - 1]), np.array([0])
        if self.origin == "seconds":
            _check_length(self.name, self.positions.max(), times)
            order = np.argsort(self.positions)
            positions = self.positions[order]
            step = np.median(np.diff(positions)) if len(positions) > 1 else _TOLERANCE_SECONDS
            nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, times)
            frames = np.flatnonzero(np.abs(positions[nearest] - times) <= 0.51 * step)
            return frames, order[nearest[frames]]
        origin = (
            int(self.positions.min() >= 1 and self.positions.max() >= len(times))
            if self.origin is None
            else int(self.origin)
        )
        frames = self.positions.astype(int) - origin
        if frames.max() >= len(times) + _TOLERANCE_FRAMES or frames.min() < -1:
            raise MienError(
                f"{self.name}: codes up to frame {self.positions.max():.0f}, but the recording has {len(times)}"
            )
        if frames.min() <= 1 and frames.max() + 1 + _TOLERANCE_FRAMES < _MIN_COVERAGE * len(times):
            log_error(f"{self.name}: ends at frame {self.positions.max():.0f} of {len(times)}; the rest is uncoded")
        rows = np.flatnonzero((frames >= 0) & (frames < len(times)))
        return frames[rows], rows


class Span(NamedTuple):
    label: Label
    start: float
    end: float
    level: float = math.nan
    is_unknown: bool = False


@dataclass
class IntervalCoding:
    """Outside its intervals, a label is absent."""

    name: str
    spans: list[Span]
    declared: set[Label] = field(default_factory=set)
    """Labels with a tier of their own. A file with such tiers codes no others of their kind."""
    is_in_frames: bool = False
    is_exhaustive: bool = True
    """Whether it also codes, as absent, the labels of its kinds that only the study's other files name."""

    @property
    def labels(self) -> set[Label]:
        return ({span.label for span in self.spans} | self.declared) - {HIDDEN, CODED}

    def align_to_frames(self, times: Array, study_labels: set[Label]) -> Codes:
        axis = np.arange(len(times), dtype=float) if self.is_in_frames else times
        _check_length(
            self.name, max((span.end for span in self.spans), default=0), axis, "frames" if self.is_in_frames else "s"
        )
        open_kinds = {label.kind for label in self.labels or study_labels} - {label.kind for label in self.declared}
        labels = self.labels | {label for label in study_labels if label.kind in open_kinds and self.is_exhaustive}
        present = {label: np.zeros(len(times), np.float32) for label in labels}
        levels = {label: np.zeros(len(times), np.float32) for label in labels if label.kind == "au"}
        hidden_mask = np.full(len(times), self.has_coded_spans())
        # Times in files are rounded to the millisecond. A frame range includes its end.
        margins = np.array([-0.5, 0.5]) if self.is_in_frames else -0.001
        for span in sorted(
            self.spans, key=lambda span: (span.label != CODED, span.is_unknown, np.nan_to_num(span.level))
        ):
            if span.end < axis[0] - 0.001:  # the video stream may start after the file's time 0
                continue
            first, stop = np.searchsorted(axis, np.add((span.start, span.end), margins))
            frames = slice(first, max(stop, first + 1))
            if span.label in (HIDDEN, CODED):
                hidden_mask[frames] = span.label == HIDDEN
                continue
            if span.start == span.end and not self.is_in_frames:  # a point has no duration
                is_near_point = (np.abs(axis - span.start) < _POINT_MARGIN_SECONDS) & (present[span.label] == 0)
                present[span.label][is_near_point] = np.nan
            present[span.label][frames] = np.nan if span.is_unknown else not span.level < B_LEVEL
            if span.label in levels:
                levels[span.label][frames] = span.level
        levels = {label: np.where(np.isnan(present[label]), np.nan, values) for label, values in levels.items()}
        return Codes(
            *(
                {label: np.where(hidden_mask, np.nan, values) for label, values in part.items()}
                for part in (present, levels)
            )
        )

    def has_coded_spans(self) -> bool:
        return any(span.label == CODED for span in self.spans)


Coding = FrameCoding | IntervalCoding


def _check_length(name: str, end: float, axis: Array, unit: str = "s") -> None:
    step = (axis[-1] - axis[0]) / max(len(axis) - 1, 1)
    if end > axis[-1] + _TOLERANCE_FRAMES * step + _TOLERANCE_SECONDS:
        raise MienError(
            f"{name}: has codes up to {end:g} {unit}, but the recording ends at {axis[-1] + step:.1f} {unit}"
        )


def resolve_au_columns(codings: list[Coding]) -> set[Label]:
    """Decides, over a whole study, whether ambiguous AU columns hold intensity or presence. Returns all labels."""
    tables = [coding for coding in codings if isinstance(coding, FrameCoding)]
    graded_labels = {label for table in tables for label, values in table.ambiguous.items() if (values > 1).any()}
    for table in tables:
        for label, values in table.ambiguous.items():
            if graded_labels and label not in graded_labels and (values == 1).any():
                raise MienError(
                    f"{table.name}: {label.name} holds only 0 and 1 while {min(graded_labels).name} holds intensities;"
                    f" name its column {label.name}_on if 1 means present, or {label.name}_r if it means level A"
                )
            (table.levels if graded_labels else table.present)[label] = values
        table.ambiguous = {}
    return {label for coding in codings for label in coding.labels}


def merge_codings(codings: list[Coding], times: Array, study_labels: set[Label]) -> Codes:
    """One coder's files on the frames at `times` (seconds). The first file that codes a frame decides.

    An interval file's absences are only implied. They yield to another interval file's intervals, and they do not
    apply to a label that only other files name.
    """
    merged = Codes({}, {})
    is_implied: dict[Label, Array] = {}
    named_labels = {label for coding in codings for label in coding.labels}
    for coding in codings:
        is_intervals = isinstance(coding, IntervalCoding)
        implies_absence = isinstance(coding, IntervalCoding) and not coding.has_coded_spans()
        codes = coding.align_to_frames(times, study_labels - named_labels if is_intervals else study_labels)
        for label, present in codes.present.items():
            levels = codes.levels.get(label, np.full(len(times), np.nan, np.float32))
            is_absent = (present == 0) & ~(levels > 0)
            previous = merged.present.get(label, np.full(len(times), np.nan, np.float32))
            overrides = is_implied.get(label, False) & is_intervals & ~is_absent & np.isfinite(present)
            is_replaced = np.isnan(previous) | overrides
            merged.present[label] = np.where(is_replaced, present, previous)
            is_implied[label] = np.where(is_replaced, is_absent & implies_absence, is_implied.get(label, False))
            if label in codes.levels:
                previous = merged.levels.get(label, levels)
                merged.levels[label] = np.where(np.isnan(previous) | overrides, levels, previous)
    return merged
