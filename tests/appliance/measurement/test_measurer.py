import cv2
import numpy as np
import pytest

from mien.core.analysis_settings import AnalysisSettings
from mien.measurement.measurer import FaceMeasurer, measure_baseline
from mien.tracking import landmark_indices
from support.media import compose_scene, create_frames, read_demo_image, read_portrait

RESTING_FRAME_INDEX = 0
MOUTH_AUS, EYE_AUS = {"AU12", "AU15", "AU25", "AU26"}, {"AU05", "AU07", "AU45"}


def measure_values(bundle, images, baseline=None):
    """The last frame's measurement, and its intensities and signals by name."""
    measurer = FaceMeasurer(bundle, AnalysisSettings(), baseline)
    (face,) = [measurer.measure_faces(frame) for frame in create_frames(images)][-1].faces
    names = bundle.manifest.aus + bundle.manifest.signals
    return face, dict(zip(names, [*face.intensity, *face.signals], strict=True))


def get_unknown_names(values):
    return {name for name, value in values.items() if np.isnan(value)}


@pytest.fixture(scope="module")
def smiling_image():
    return compose_scene((read_portrait(), 170, 80, 300))


def test_uncovered_smile_has_every_output(bundle, smiling_image):
    _, values = measure_values(bundle, [smiling_image] * 2)
    assert not get_unknown_names(values)
    assert min(values["AU12"], values["AU12_left"], values["AU12_right"]) > 2
    assert min(values["eyes_visible"], values["mouth_visible"], values["valence"]) > 0.5
    assert values["evidence_joy"] > np.log(0.6)


@pytest.mark.parametrize("color", [(0, 0, 0), (220, 200, 180)])
@pytest.mark.parametrize(
    ("signal", "indices", "hidden_aus", "known_aus"),
    [
        ("mouth_visible", [61, 291, 0, 17], MOUTH_AUS, EYE_AUS),
        ("eyes_visible", [33, 263, 159, 374], EYE_AUS, MOUTH_AUS),
    ],
)
def test_covered_region_is_unknown(bundle, smiling_image, color, signal, indices, hidden_aus, known_aus):
    points = measure_values(bundle, [smiling_image])[0].landmarks[indices, :2].astype(int)
    covered = cv2.rectangle(smiling_image.copy(), points.min(0) - 14, points.max(0) + 14, color, -1)
    face, values = measure_values(bundle, [smiling_image, covered, covered])
    assert (face.face, values[signal] < 0.5) == (0, True)
    assert get_unknown_names(values) >= hidden_aus | {"evidence_joy", "valence"}
    assert not get_unknown_names(values) & known_aus


def test_mouth_below_the_image_is_unknown(bundle, smiling_image):
    lip_height = int(measure_values(bundle, [smiling_image])[0].landmarks[landmark_indices.UPPER_LIP_TOP, 1])
    _, values = measure_values(bundle, [smiling_image] + [smiling_image[: lip_height - 4]] * 3)
    assert get_unknown_names(values) >= MOUTH_AUS
    assert values["mouth_visible"] == 0


def test_gaze_is_mirrored_with_the_image(bundle):
    image = read_demo_image(398)
    original, mirrored = (measure_values(bundle, [x] * 2)[1] for x in (image, cv2.flip(image, 1)))
    assert original["gaze_yaw"] == pytest.approx(-mirrored["gaze_yaw"], abs=6)
    assert original["gaze_pitch"] == pytest.approx(mirrored["gaze_pitch"], abs=6)


@pytest.mark.parametrize(("size", "gain"), [(48, 1), (400, 1), (160, 0.15)])
def test_tight_gray_crop_is_measured(bundle, smiling_image, size, gain):
    left, top, width, height = map(int, measure_values(bundle, [smiling_image])[0].box)
    margin = (height - width) // 2
    crop = cv2.cvtColor(smiling_image[top : top + height, left - margin : left + width + margin], cv2.COLOR_BGR2GRAY)
    image = cv2.convertScaleAbs(cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA), alpha=gain)
    assert measure_values(bundle, [image])[1]["AU12"] > 2


def test_box_encloses_the_landmarks(bundle, smiling_image):
    face, _ = measure_values(bundle, [smiling_image])
    lower, upper = face.landmarks[:, :2].min(0), face.landmarks[:, :2].max(0)
    assert face.landmarks.shape == (468, 3)
    assert tuple(face.box) == pytest.approx((*lower, *(upper - lower)), abs=1.5)


def test_given_baseline_moves_the_evidence_toward_a_typical_neutral_face_and_keeps_a_smile(bundle, smiling_image):
    resting_image = read_demo_image(RESTING_FRAME_INDEX)
    baseline = measure_baseline(bundle, create_frames([resting_image]))
    typical = {
        name: source.neutral_value for name, source in bundle.manifest.signal_sources.items() if source.neutral_value
    }
    without, corrected = (
        np.std([values[name] - typical[name] for name in typical])
        for _, values in (measure_values(bundle, [resting_image], x) for x in (None, baseline))
    )
    assert corrected < 0.5 * without
    assert measure_values(bundle, [smiling_image], baseline)[1]["AU12"] > 2


def test_calibration_has_the_effect_of_a_given_baseline(bundle):
    frames = create_frames([read_demo_image(RESTING_FRAME_INDEX)] * 9, fps=4)
    measurer, results = FaceMeasurer(bundle, AnalysisSettings()), []
    measurer.start_calibration(1.0)
    for frame in frames:
        (face,) = measurer.measure_faces(frame).faces
        results.append(measurer.poll_calibration())
    assert results == [None] * 4 + [[0]] + [None] * 4
    _, expected = measure_values(bundle, [frames[0].image.planes[0]] * 3, measure_baseline(bundle, frames))
    column = bundle.manifest.signals.index("evidence_neutral")
    assert face.signals[column] == pytest.approx(expected["evidence_neutral"], abs=0.15)
