"""Multi-face tracking with stable ids."""

import math
from collections.abc import Iterator

from mien.bundle import Bundle
from mien.core.face_state import TRACK_TIMEOUT
from mien.core.timing import TimingHook, ignore_stage
from mien.sources.frame import Frame
from mien.tracking.color_profile import compute_color_profile
from mien.tracking.detection_scheduler import DetectionScheduler
from mien.tracking.face import Face, FaceFit
from mien.tracking.landmarker import Landmarker
from mien.tracking.track import COVER_DURATION, Track

MAX_FACES_IN_VIEW = 100
MAX_REMEMBERED_FACES = 256
_SURVEY_INTERVAL = 0.24
"""Seconds between fits of the faces beyond `max_faces`, and at the positions of faces that are long missing."""
_MAX_UNCONFIRMED_DURATION = 1.5
"""Seconds. After it, the detector has to find a face of low confidence again."""
_SELECTION_HYSTERESIS = 1.2
"""A face displaces a selected one only if it is larger by this factor."""
_AMBIGUITY_DISTANCE = 1.0
"""In face sizes. A fit this near to another track may have jumped to that track's face."""


class Tracker:
    """Tracks the `max_faces` largest faces of one stream, and counts the others.

    A missing face is remembered for COVER_DURATION seconds or, with `remembers_faces`, as long as the tracker lives.
    """

    def __init__(
        self,
        bundle: Bundle,
        max_faces: int,
        face_ids: Iterator[int],
        timing_hook: TimingHook = ignore_stage,
        *,
        remembers_faces: bool = False,
    ) -> None:
        self._landmarker = bundle.get_shared(Landmarker.from_bundle)
        self._max_faces, self._face_ids, self._timing_hook = max_faces, face_ids, timing_hook
        self._remembers_faces = remembers_faces
        self._tracks: list[Track] = []
        """Those that are in view, or missing for less than COVER_DURATION."""
        self._remembered_tracks: list[Track] = []
        self._scheduler = DetectionScheduler()
        self._survey_time = -math.inf
        self.face_count = 0
        """The faces in view in the last frame, including those beyond `max_faces`."""

    def get_known_ids(self) -> set[int | None]:
        """The ids that later frames can still have."""
        return {track.id for track in (*self._tracks, *self._remembered_tracks)}

    def track_faces(self, frame: Frame) -> list[Face]:
        """The faces in `frame`, sorted by id. Frames must arrive in order of time."""
        self._expire_tracks(frame.time)
        is_survey = frame.time - self._survey_time >= _SURVEY_INTERVAL
        self._survey_time = frame.time if is_survey else self._survey_time
        skipped_tracks = [] if is_survey else [t for t in self._tracks if t.is_in_view and not t.is_selected]
        fits = self._refit_tracks(frame, skipped_tracks, is_survey)
        self._timing_hook("face network")
        fits += [(fit, None) for fit in self._detect_new_faces(frame, fits, skipped_tracks)]
        self._timing_hook("detection")
        self._associate_fits(frame, fits, skipped_tracks)
        faces = self._select_faces(skipped_tracks)
        self._timing_hook("ids")
        return faces

    def _expire_tracks(self, time: float) -> None:
        if expired := [track for track in self._tracks if time - track.last_seen_time > COVER_DURATION]:
            self._tracks = [track for track in self._tracks if track not in expired]
            for track in expired:
                track.is_in_view = track.is_selected = False
            if self._remembers_faces:
                self._remembered_tracks += [track for track in expired if track.id is not None]
                del self._remembered_tracks[:-MAX_REMEMBERED_FACES]

    def _refit_tracks(self, frame: Frame, skipped: list[Track], is_survey: bool) -> list[tuple[FaceFit, Track | None]]:
        """The faces at the tracks' last positions, each with its track."""
        tracks = [track for track in self._tracks if track.is_in_view and track not in skipped]
        for track in reversed(self._tracks):
            if track.is_in_view or track.id is None:
                continue
            is_due = is_survey or frame.time - track.last_seen_time < TRACK_TIMEOUT
            if is_due and not any(other.fit.overlaps(track.fit.region) for other in (*tracks, *skipped)):
                tracks.append(track)
        fits: list[tuple[FaceFit, Track | None]] = []
        regions = [track.fit.region for track in tracks]
        for fit, track in zip(self._landmarker.fit_faces(frame.image, regions), tracks, strict=True):
            if fit and self._is_face(fit, track, frame) and not any(other.overlaps(fit.region) for other, _ in fits):
                fits.append((fit, track))
        return fits

    def _is_face(self, fit: FaceFit, track: Track, frame: Frame) -> bool:
        """A low confidence is enough only briefly, and only for the same face, so no track stays on the background."""
        if fit.confidence >= self._landmarker.fitter.retention_logit:
            track.confirmation_time = frame.time
            return True
        is_recent = frame.time - track.confirmation_time < _MAX_UNCONFIRMED_DURATION
        return track.is_in_view and is_recent and track.is_continued_by(fit, frame.image)

    def _detect_new_faces(
        self, frame: Frame, fits: list[tuple[FaceFit, Track | None]], skipped: list[Track]
    ) -> list[FaceFit]:
        regions = [fit.region for fit, _ in fits] + [track.fit.region for track in skipped]
        recent_count = sum(frame.time - track.last_seen_time < TRACK_TIMEOUT for track in self._tracks)
        window = self._scheduler.select_window(
            frame,
            regions,
            is_face_missing=len(regions) < recent_count,
            is_face_newly_lost=len(regions) < self.face_count,
        )
        if not window:
            return []
        capacity = MAX_FACES_IN_VIEW - len(regions)
        return self._landmarker.find_faces(
            frame.image, regions, capacity, thorough=frame.is_photo, window=window, timing_hook=self._timing_hook
        )

    def _associate_fits(self, frame: Frame, fits: list[tuple[FaceFit, Track | None]], skipped: list[Track]) -> None:
        """Give each fit to the track that it clearly continues, else to the best match, else to a new track."""
        matches, open_fits = {}, []
        for fit, track in fits:
            if track and track.is_in_view and self._is_alone(fit, track) and track.is_continued_by(fit, frame.image):
                matches[track] = fit
            else:
                open_fits.append(fit)
        if open_fits:
            tracks = [t for t in (*self._tracks, *self._remembered_tracks) if t not in matches and t not in skipped]
            profiles = [(fit, compute_color_profile(frame.image, fit.region)) for fit in open_fits if tracks]
            pairs = [
                (track.compute_match_cost(fit, colors, frame.image, frame.time), fit, track)
                for fit, colors in profiles
                for track in tracks
            ]
            for cost, fit, track in sorted(pairs, key=lambda pair: pair[0]):
                if cost < math.inf and track not in matches and fit in open_fits:
                    matches[track] = fit
                    open_fits.remove(fit)
                    if track in self._remembered_tracks:
                        self._remembered_tracks.remove(track)
                        self._tracks.append(track)
        for track in self._tracks:
            if track in matches:
                if (matches[track], None) in fits:  # the detector found it
                    track.confirmation_time = frame.time
                track.update(matches[track], frame.image, frame.time)
            elif track not in skipped:
                track.is_in_view = track.is_selected = False
        self._tracks += [Track(fit, frame.image, frame.time) for fit in open_fits]

    def _is_alone(self, fit: FaceFit, own_track: Track) -> bool:
        return all(
            track is own_track or fit.region.compute_distance(track.fit.region) > _AMBIGUITY_DISTANCE
            for track in self._tracks
        )

    def _select_faces(self, skipped: list[Track]) -> list[Face]:
        """A face beyond `max_faces` is selected only in a frame in which it was fitted."""
        tracks = [track for track in self._tracks if track.is_in_view]
        self.face_count = len(tracks)
        selected = tracks = [track for track in tracks if track not in skipped]
        if len(tracks) > self._max_faces:
            ranking = sorted(tracks, key=lambda t: -t.fit.size * (_SELECTION_HYSTERESIS if t.is_selected else 1))
            selected = ranking[: self._max_faces]
        faces = []
        for track in tracks:
            track.is_selected = track in selected
            if track.is_selected:
                track.id = next(self._face_ids) if track.id is None else track.id
                faces.append(Face(track.id, track.fit, track.pose))
        return sorted(faces, key=lambda face: face.id)
