"""A study's rows, with their faces tracked and their codes aligned to the frames."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.bundle import Bundle
from mien.core.arrays import Array
from mien.core.errors import MienError, log_error
from mien.core.labels import Label
from mien.core.parallel import ordered_map
from mien.core.progress import show_progress
from mien.tracking.face_network import GRAPH_MEMBER
from mienctl.labels.coding import Codes, merge_codings
from mienctl.study.cache import FeatureCache, touch_entry
from mienctl.study.extraction import ExtractionTask, TrackedRecording, extract_recording, has_face_network
from mienctl.study.face_selection import select_face_rows
from mienctl.study.study_file import Study, StudyRow

_MIN_FRAME_COUNT = 5


class TrackingOptions(NamedTuple):
    bundle_path: Path | None
    cache: FeatureCache
    job_count: int | None = None
    """None is one per core."""
    scheduler: str | None = None
    uses_paper_heads: bool = False


@dataclass(frozen=True)
class Session:
    """One person in one recording."""

    row: StudyRow
    recording: TrackedRecording
    row_indices: Array
    """The person's rows of `recording.rows`, shape (tracked frames,)."""
    codes: Codes
    second_codes: Codes
    neutral: TrackedRecording | None = None

    @property
    def person(self) -> str:
        return self.row.person

    @property
    def frames(self) -> Array:
        """The indices of the frames in which the person was tracked."""
        return self.get_column("frame")

    def get_column(self, name: str) -> Array:
        return self.recording.rows[name][self.row_indices]

    def split_by_face_id(self) -> list[Array]:
        """Indices into `row_indices`, for each face id that the person had."""
        ids = self.get_column("id")
        return [np.flatnonzero(ids == face) for face in np.unique(ids)]


@contextmanager
def open_sessions(study: Study, base: Bundle, options: TrackingOptions) -> Iterator[tuple[list[Session], list[str]]]:
    """Yields the sessions, and an error message for each row that was left out.

    The sessions read from the cache, so its limits are applied when the block ends.
    """
    try:
        yield _load_sessions(study, base, options)
    finally:
        options.cache.evict_entries()


def find_graded_aus(sessions: list[Session]) -> set[Label]:
    """The AUs with a coded intensity above 0 in any session."""
    return {label for session in sessions for label, levels in session.codes.levels.items() if (levels > 0).any()}


def find_trainable_labels(sessions: list[Session], kind: str) -> list[Label]:
    """The labels of `kind` with enough positive and negative tracked frames."""
    class_counts: dict[Label, Array] = {}
    for session in sessions:
        for label, values in session.codes.present.items():
            if label.kind == kind:
                class_counts[label] = class_counts.get(label, 0) + (values[session.frames, None] == (0, 1)).sum(0)
    return sorted(label for label, counts in class_counts.items() if counts.min() >= _MIN_FRAME_COUNT)


def has_temporal_labels(sessions: list[Session]) -> bool:
    """Whether any session labels a gesture, an emotion or a state."""
    return any(
        session.row.emotion or any(label.kind != "au" for label in session.codes.present) for session in sessions
    )


def _load_sessions(study: Study, base: Bundle, options: TrackingOptions) -> tuple[list[Session], list[str]]:
    trains_aus = any(label.kind == "au" for label in study.labels)
    if has_face_network(base):
        # Replay runs every head of the base bundle too.
        base_inputs = {
            name for member in base.files if member.startswith("study-") for name in base.get_session(member).inputs
        }
        stores_face_images = (trains_aus and options.uses_paper_heads) or bool(base_inputs - {GRAPH_MEMBER})
    else:
        stores_face_images = trains_aus
    bundle_path = options.bundle_path and options.bundle_path.absolute()
    tasks = [
        ExtractionTask(
            row.video.absolute(),
            row.neutral and row.neutral.absolute(),
            bundle_path,
            base.digest,
            stores_face_images,
            options.cache.directory,
        )
        for row in study.rows
    ]
    neutral_tasks = {task: replace(task, video=task.neutral, neutral=None) for task in tasks if task.neutral}
    results = _run_tasks([*dict.fromkeys([*tasks, *neutral_tasks.values()])], options)

    @functools.cache
    def load_recording(task: ExtractionTask) -> TrackedRecording:
        if isinstance(result := results[task], str):
            raise MienError(result)
        return TrackedRecording.load(result)

    sessions, errors = [], []
    for row, task in zip(study.rows, tasks, strict=True):
        try:
            session = _create_session(row, load_recording(task), study.labels)
            sessions.append(replace(session, neutral=load_recording(neutral_tasks[task])) if task.neutral else session)
        except (MienError, ValueError) as error:
            errors.append(f"left out: {error}" if isinstance(error, MienError) else f"left out: {row.video}: {error}")
            log_error(errors[-1])
    if not sessions:
        raise MienError("no recording of the study could be used")
    return sessions, errors


def _run_tasks(tasks: list[ExtractionTask], options: TrackingOptions) -> dict[ExtractionTask, Path | str]:
    uncached_count = sum(not _is_cached(task) for task in tasks)
    job_count = max(1, min(options.job_count or os.cpu_count() or 1, uncached_count))
    log_error(f"Tracking {uncached_count} of {len(tasks)} recordings; the cache is {options.cache.directory}")
    results: dict[ExtractionTask, Path | str] = {}
    with show_progress("Tracking", len(tasks)) as set_progress:
        for task, result in zip(
            tasks, ordered_map(extract_recording, tasks, job_count, options.scheduler), strict=True
        ):
            results[task] = result
            set_progress(len(results))
    return results


def _is_cached(task: ExtractionTask) -> bool:
    try:
        return touch_entry(task.get_entry_path())
    except OSError:
        return False


def _create_session(row: StudyRow, recording: TrackedRecording, study_labels: set[Label]) -> Session:
    if recording.warning:
        log_error(recording.warning)
    codes, second_codes = (
        merge_codings(codings, recording.times, study_labels) for codings in (row.codings, row.second_codings)
    )
    return Session(row, recording, select_face_rows(recording.rows, row.face), codes, second_codes)
