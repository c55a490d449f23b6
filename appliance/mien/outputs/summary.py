"""The summary: one row per face per recording."""

import math
from typing import NamedTuple

import numpy as np

from mien.bundle import Bundle, Manifest
from mien.core.arrays import Array
from mien.core.atomic_write import match_file_start
from mien.core.results import FaceResult, FrameResult
from mien.core.tabular import escape_path
from mien.emotions.classifier import classify_clip
from mien.emotions.dbn import EmotionTables
from mien.outputs.frames import format_csv_line

is_summary_file = match_file_start(rb"source,face,seconds,tracked,emotion(,AU\w+)*\n")
_MIN_FRAME_DURATION = 1e-3
_BATCH_FRAME_COUNT = 256


class SummaryRow(NamedTuple):
    source: str
    face: int | None
    seconds: float
    tracked: float
    """The fraction of the recording's frames that contain the face."""
    emotion: str | None
    au_fractions: list[float]
    """For each AU, the frames in which it is present as a fraction of those in which it is known."""

    def format_line(self) -> str:
        fractions = ("" if math.isnan(fraction) else f"{fraction:.3f}" for fraction in self.au_fractions)
        return format_csv_line(
            [
                escape_path(self.source),
                self.face,
                f"{self.seconds:.2f}",
                f"{self.tracked:.3f}",
                self.emotion,
                *fractions,
            ]
        )


def format_summary_header(manifest: Manifest) -> str:
    return format_csv_line([*SummaryRow._fields[:-1], *manifest.aus])


class _FaceTotals:
    """Accumulates in batches, because NumPy's overhead per call exceeds the work for one frame."""

    def __init__(self, manifest: Manifest) -> None:
        self.frame_count, self.seconds = 0, 0.0
        self._au_slice = manifest.labels.get_slice("au")
        self._dbn_slice = manifest.labels.get_slice("emotion", "state")
        self._au_totals = np.zeros((2, len(manifest.aus)))
        self._dbn_totals = np.zeros((2, len(manifest.dbn_names)))
        self._pending_probabilities: list[Array] = []
        self._pending_durations: list[float] = []

    def add_face(self, face: FaceResult, duration: float) -> None:
        self.frame_count += 1
        self.seconds += duration
        self._pending_probabilities.append(face.probabilities)
        self._pending_durations.append(max(duration, _MIN_FRAME_DURATION))
        if len(self._pending_durations) == _BATCH_FRAME_COUNT:
            self._flush_pending()

    def compute_means(self) -> tuple[Array, Array]:
        """Each AU's presence by frames and each DBN's probability by time. NaN where never known."""
        self._flush_pending()
        (au_sums, au_weights), (dbn_sums, dbn_weights) = self._au_totals, self._dbn_totals
        with np.errstate(invalid="ignore"):
            return au_sums / au_weights, dbn_sums / dbn_weights

    def _flush_pending(self) -> None:
        if self._pending_durations:
            probabilities, durations = np.array(self._pending_probabilities), np.array(self._pending_durations)
            presence, dbn_probabilities = probabilities[:, self._au_slice].round(), probabilities[:, self._dbn_slice]
            self._au_totals += np.nansum(presence, 0), np.isfinite(presence).sum(0)
            self._dbn_totals += durations @ np.fmax(dbn_probabilities, 0), durations @ np.isfinite(dbn_probabilities)
            self._pending_probabilities, self._pending_durations = [], []


class Summary:
    """Accumulates the results of one recording."""

    def __init__(self, bundle: Bundle, source: str) -> None:
        self._source, self._manifest = source, bundle.manifest
        self._tables = bundle.get_table("emotions.msgpack", EmotionTables)
        self._totals_by_face: dict[int, _FaceTotals] = {}
        self._frame_count, self._previous_time = 0, math.nan

    def add_result(self, result: FrameResult) -> None:
        elapsed = result.time - self._previous_time if self._frame_count else 0.0
        if self._frame_count == 1:  # the first frame's duration is known only now
            for totals in self._totals_by_face.values():
                totals.seconds += elapsed
        self._frame_count, self._previous_time = self._frame_count + 1, result.time
        for face in result.faces:
            if (face_id := face.measurement.face) not in self._totals_by_face:
                self._totals_by_face[face_id] = _FaceTotals(self._manifest)
            self._totals_by_face[face_id].add_face(face, elapsed)

    def compute_rows(self) -> list[SummaryRow]:
        """A recording with frames but no face has one row with `face` None."""
        rows = []
        for face_id, totals in self._totals_by_face.items():
            au_fractions, dbn_means = totals.compute_means()
            emotion = classify_clip(self._manifest.dbn_names, dbn_means, self._tables)
            tracked = totals.frame_count / self._frame_count
            rows.append(SummaryRow(self._source, face_id, totals.seconds, tracked, emotion, au_fractions.tolist()))
        if self._frame_count and not rows:
            return [SummaryRow(self._source, None, 0.0, 0.0, None, [math.nan] * len(self._manifest.aus))]
        return rows
