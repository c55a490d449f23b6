import cv2
import numpy as np
import pytest

from mien.core.analysis_settings import AnalysisSettings
from mien.measurement.measurer import FaceMeasurer
from mienctl.synthesis import shrugs
from support.media import compose_scene, create_frames, read_portrait


@pytest.mark.parametrize(
    ("motion", "shelf", "rise"),
    [
        ("shoulder_up", False, 10),
        ("shoulder_up", True, 10),
        ("shoulder_down", False, -10),
        ("head dips", True, 0),
        ("body rises", True, 0),
    ],
)
def test_shoulders_rise_only_in_a_shrug(bundle, motion, shelf, rise):
    image = compose_scene((read_portrait()[:290], 220, 40, 200))
    cv2.fillPoly(
        image, [np.array([(290, 200), (160, 245), (130, 480), (510, 480), (480, 245), (350, 200)])], (170, 150, 140)
    )
    box = FaceMeasurer(bundle, AnalysisSettings()).measure_faces(*create_frames([image])).faces[0].box
    measurer = FaceMeasurer(bundle, AnalysisSettings())
    estimates = [
        measurer.measure_faces(frame).faces[0].shoulders
        for frame in shrugs.generate_warped_frames(image, box, shrugs.MOTIONS[motion], shelf=shelf)
    ]
    assert estimates[5][2:] == pytest.approx((19, 19), abs=3 + 4 * shelf)
    assert estimates[round((shrugs.START + 0.5) * shrugs.FPS)][:2] == pytest.approx(
        (rise, rise), abs=3 + 1.5 * bool(shelf and rise)
    )
