import numpy as np
import pytest

from mien.core.geometry import Pose
from mien.core.speech import SpeechDetector
from mien.measurement.action_units import ActionUnitEstimator, ActionUnitModel
from mien.measurement.baseline import Baseline


def build_outputs(bundle, levels):
    """One face's raw outputs for AU intensities by name, with every signal unknown."""
    layout, units = bundle.get_shared(ActionUnitModel).layout, bundle.manifest.action_units
    outputs = np.full(len(layout.sources), np.nan)
    outputs[layout.intensity] = [levels.get(au.name, 0.0) for au in units]
    outputs[layout.logits] = [au.slope * (levels.get(au.name, 0.0) - 1.5) for au in units]
    return outputs


def filter_script(bundle, script, seconds, fps=10, baseline=None):
    """The last frame's intensities and probabilities, for raw intensities of script(time)."""
    estimator = ActionUnitEstimator(bundle.get_shared(ActionUnitModel), baseline)
    for time in np.arange(0, seconds, 1 / fps).tolist():
        (estimate,) = estimator.filter_outputs(time, [0], build_outputs(bundle, script(time))[None])
    return [dict(zip(bundle.manifest.aus, values, strict=True)) for values in estimate[:2]]


def test_resting_intensity_enters_the_baseline(bundle):
    intensity, probability = filter_script(bundle, lambda _: {"AU04": 1.8}, 3)
    assert intensity["AU04"] < 0.8
    assert probability["AU04"] < 0.25


@pytest.mark.parametrize("held_intensities", [{"AU12": 1.7}, {"AU12": 3, "AU07": 1.7}, {"AU04": 3}])
def test_expression_held_from_the_first_frame_is_excluded_from_the_baseline(bundle, held_intensities):
    intensity, _ = filter_script(bundle, lambda _: held_intensities, 120, fps=2)
    assert {au: intensity[au] for au in held_intensities} == pytest.approx(held_intensities)


def test_faint_expression_after_rest_is_excluded_from_the_baseline(bundle):
    assert filter_script(bundle, lambda t: {"AU04": 1.7 * (t > 5)}, 120, fps=2)[0]["AU04"] == pytest.approx(1.7)


def test_overestimated_initial_baseline_is_corrected(bundle):
    assert filter_script(bundle, lambda t: {"AU04": 1.7 * (t < 4 or t > 9)}, 12)[0]["AU04"] > 1.6


def test_given_baseline_is_subtracted_from_the_first_frame(bundle):
    baseline = Baseline(build_outputs(bundle, {"AU04": 1.6}), None)
    assert filter_script(bundle, lambda _: {"AU04": 1.6}, 0.1, baseline=baseline)[0]["AU04"] == 0


def test_given_baseline_from_other_light_does_not_erase_a_real_action(bundle):
    baseline = Baseline(build_outputs(bundle, {"AU01": 3.0}), None)
    intensity, probability = filter_script(bundle, lambda t: {"AU01": 2.5 * (t > 2)}, 3, baseline=baseline)
    assert intensity["AU01"] > 2.2
    assert probability["AU01"] > 0.8


def test_given_baseline_leaves_an_au_without_intensity_known(bundle):
    model, index = bundle.get_shared(ActionUnitModel), bundle.manifest.aus.index("AU12")
    neutral, smiling = (build_outputs(bundle, {"AU12": level}) for level in (0.3, 3))
    neutral[index] = smiling[index] = np.nan
    (estimate,) = ActionUnitEstimator(model, Baseline(neutral, None)).filter_outputs(0, [0], smiling[None])
    assert np.isnan(estimate.intensity[index])
    assert estimate.probability[index] > 0.9


@pytest.mark.parametrize(("seconds", "closed"), [(0.3, False), (1.0, True)])
def test_au43_requires_a_minimum_duration(bundle, seconds, closed):
    _, probability = filter_script(bundle, lambda _: {"AU43": 4, "AU45": 4}, seconds)
    assert probability["AU45"] > 0.5
    assert (probability["AU43"] > 0.5) == closed


@pytest.mark.parametrize("seed", range(5))
def test_faces_filtered_together_equal_faces_filtered_alone(bundle, seed):
    model, rng = bundle.get_shared(ActionUnitModel), np.random.default_rng(seed)
    together, alone = ActionUnitEstimator(model), [ActionUnitEstimator(model) for _ in range(3)]
    for time in np.cumsum(rng.uniform(0.02, 0.1, 40)).tolist():
        face_ids = [face_id for face_id in range(3) if face_id == 0 or rng.random() < 0.8]
        outputs = rng.normal(1, 1, (len(face_ids), len(model.layout.sources)))
        for face_id, row, estimate in zip(
            face_ids, outputs, together.filter_outputs(time, face_ids, outputs), strict=True
        ):
            np.testing.assert_equal(estimate, alone[face_id].filter_outputs(time, [face_id], row[None])[0])
        for face_id in {0, 1, 2} - {*face_ids}:
            alone[face_id].skip_frame()


@pytest.mark.parametrize(
    ("pose", "width", "expected_share"), [(Pose(30, -20, 40), 48, 0), (Pose(60, 0, 0), 200, 1), (Pose(0, 0, 0), 25, 1)]
)
def test_aus_are_unknown_outside_pose_and_size_limits(bundle, pose, width, expected_share):
    model, outputs = bundle.get_shared(ActionUnitModel), build_outputs(bundle, {})[None]
    model.visibility_model.mask_outputs(outputs, [pose], [width])
    assert np.isnan(outputs[0, : model.layout.signals.start]).mean() == expected_share


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize(("hertz", "speaks"), [(3.0, True), (0.3, False)])
def test_speech_is_detected_at_syllable_rate_only(hertz, speaks, fps):
    detector = SpeechDetector(["AU25", "AU26"])
    decisions = [
        detector.detect_speech(t, np.full(2, 1 - np.cos(2 * np.pi * hertz * t))) for t in np.arange(0, 3, 1 / fps)
    ]
    assert any(decisions) == decisions[-1] == speaks
