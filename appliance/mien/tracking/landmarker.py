"""Finding faces with the detector, and centering a landmark model on them."""

from collections.abc import Sequence

from mien.bundle import Bundle
from mien.bundle.session import OnnxSession
from mien.core.timing import TimingHook, ignore_stage
from mien.sources.image import Image
from mien.tracking.detector import Detector
from mien.tracking.face import FaceFit, FaceFitter
from mien.tracking.face_network import GRAPH_MEMBER, NetworkFitter
from mien.tracking.mesh import MeshFitter
from mien.tracking.region import Region, Window

_MIN_CANDIDATE_LOGIT, _MIN_THOROUGH_CANDIDATE_LOGIT = 0.0, -0.8
"""Thresholds on the detector's logit. The landmark model then accepts or rejects each candidate."""
_DETECTOR_LOGIT_WEIGHT = 2.0
"""The weight of the detector's logit in the confirmation score; the landmark model's has weight 1."""
_CLOSE_UP_SIDES = 1.2, 0.85
"""Region sides for a face that fills the image, as multiples of its shorter side. The detector misses such faces."""
_CLOSE_UP_LOGIT = 0.7
"""The detector logit with which such a candidate is scored."""
_MIN_ITERATION_LOGIT = -3.0
"""An off-center face has a low confidence, which rises when it is centered."""
_CONVERGENCE_DISTANCE = 0.06
"""In face sizes, as is the distance below. A region that moved less needs no further iteration."""
_MIN_NEW_FACE_DISTANCE = 0.65
"""A detection nearer to a tracked face is a false positive on its chin or ear."""


class Landmarker:
    def __init__(self, detector_session: OnnxSession, fitter: FaceFitter) -> None:
        self._detector, self.fitter = Detector(detector_session), fitter

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Landmarker":
        fitter = NetworkFitter(bundle) if GRAPH_MEMBER in bundle.files else MeshFitter.from_bundle(bundle)
        return cls(bundle.get_session("detector.onnx"), fitter)

    def fit_faces(self, image: Image, regions: Sequence[Region], max_iterations: int = 2) -> list[FaceFit | None]:
        """The face in each region, or None. Faces that are off center are fitted up to `max_iterations` times."""
        fits: list[FaceFit | None] = []
        pending = {}
        for region, fit in zip(regions, self.fitter.fit_faces(image, regions) if regions else (), strict=True):
            displacement = max(region.compute_distance(fit.region), abs(fit.region.side / region.side - 1) / 2)
            if fit.confidence >= _MIN_ITERATION_LOGIT and max_iterations > 1 and displacement > _CONVERGENCE_DISTANCE:
                pending[len(fits)] = fit.region
            fits.append(fit if fit.confidence >= 0 else None)
        if pending:
            for index, refit in zip(
                pending, self.fit_faces(image, [*pending.values()], max_iterations - 1), strict=True
            ):
                fits[index] = refit
        return fits

    def find_faces(
        self,
        image: Image,
        known_regions: Sequence[Region],
        max_count: int,
        *,
        thorough: bool,
        window: Window | None = None,
        timing_hook: TimingHook = ignore_stage,
    ) -> list[FaceFit]:
        """Up to `max_count` faces that are not at `known_regions`. A thorough search finds smaller faces."""
        full_window = Window(0, 0, image.width, image.height)
        min_logit = _MIN_THOROUGH_CANDIDATE_LOGIT if thorough else _MIN_CANDIDATE_LOGIT
        fits: list[FaceFit] = []
        for size in _select_pyramid_sizes(max(image.width, image.height), thorough, has_faces=bool(known_regions)):
            while len(fits) < max_count:  # a strong detection suppresses weaker ones, so mask it and repeat
                regions = [*known_regions, *(fit.region for fit in fits)]
                candidates = self._detector.detect_faces(image, window or full_window, size, min_logit, regions)
                timing_hook("detection")
                new_fits = self._confirm_candidates(image, candidates, regions)[: max_count - len(fits)]
                timing_hook("face network")
                if not new_fits:
                    break
                fits += new_fits
        # The detector can take one eye of a close-up for a partly covered face.
        if known_regions or not all(fit.is_occluded for fit in fits):
            return fits
        sides = (factor * min(image.width, image.height) for factor in _CLOSE_UP_SIDES)
        close_ups = [(Region(image.width / 2, image.height / 2, side, 0), _CLOSE_UP_LOGIT) for side in sides]
        close_up_fits = self._confirm_candidates(image, close_ups, [])[:1]
        return close_up_fits if len(close_up_fits) >= len(fits) else fits

    def _confirm_candidates(
        self, image: Image, candidates: list[tuple[Region, float]], known_regions: list[Region]
    ) -> list[FaceFit]:
        def is_new(region: Region, min_distance: float) -> bool:
            return all(other.compute_distance(region) > min_distance for other in known_regions)

        candidates, confirmed = [candidate for candidate in candidates if is_new(candidate[0], 0.4)], []
        fits = self.fit_faces(image, [region for region, _ in candidates], max_iterations=3)
        for fit, (_, logit) in zip(fits, candidates, strict=True):
            min_confidence = self.fitter.confirmation_logit - _DETECTOR_LOGIT_WEIGHT * (logit + 0.3)
            if fit and fit.confidence >= min_confidence and is_new(fit.region, _MIN_NEW_FACE_DISTANCE):
                known_regions = [*known_regions, fit.region]
                confirmed.append(fit)
        return confirmed


def _select_pyramid_sizes(longer_side: int, thorough: bool, *, has_faces: bool) -> list[int]:
    """Detector input sizes in pixels. The detector finds faces from about 10 to 150 input pixels wide."""
    largest_size = min(max(round(0.3 * longer_side), 192), 768 if thorough else 320)
    if largest_size <= 224:
        return [largest_size]
    # A face that is too large for `largest_size` leaves little space for a second face.
    return [160, largest_size] if thorough else [largest_size] if has_faces else [96, largest_size]
