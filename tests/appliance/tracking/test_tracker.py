import itertools
import operator

import cv2
import numpy as np
import pytest

from mien.core.geometry import Pose
from mien.tracking.detection_scheduler import DetectionScheduler
from mien.tracking.tracker import Tracker
from mienctl.training.network.textures import draw_texture
from support.media import FPS, compose_scene, create_frames, read_demo_images, read_portrait, read_sample_image


def track_images(bundle, images, max_faces=4, fps=FPS, **options):
    face_tracker = Tracker(bundle, max_faces, itertools.count(), **options)
    return [face_tracker.track_faces(frame) for frame in create_frames(images, fps)]


def get_face_ids(tracked_faces):
    return [[face.id for face in faces] for faces in tracked_faces]


@pytest.fixture(scope="module")
def second_person_image():
    return read_sample_image("single_face.jpg")


def test_48_pixel_faces_are_tracked_up_to_max_faces(bundle):
    image = compose_scene(
        *((read_portrait(), left, top, 76) for left, top in ((10, 10), (540, 20), (280, 200), (20, 380), (530, 370)))
    )
    tracked_faces = track_images(bundle, [image] * 3)
    assert get_face_ids(tracked_faces) == [[0, 1, 2, 3]] * 3
    assert [face.fit.compute_box().width for face in tracked_faces[-1]] == pytest.approx([46] * 4, abs=4)
    assert len(track_images(bundle, [image], max_faces=8)[0]) == 5


@pytest.mark.parametrize("seed", range(12))
def test_new_face_is_detected_within_half_a_second(bundle, seed):
    """Varies the position, size, frame rate, brightness, and presence of another face."""
    rng = np.random.default_rng(seed)
    existing_faces, width = [(read_portrait(), 10, 100, 200)] * (seed % 2), rng.choice([80, 120, 300])
    new_face = read_portrait(), rng.integers(220, 640 - width), rng.integers(480 - width), width
    before, after = (
        (compose_scene(*faces) * (1, 0.3)[seed % 3 == 0]).astype(np.uint8)
        for faces in (existing_faces, [*existing_faces, new_face])
    )
    fps = rng.choice([5, 12, 30])
    tracked_faces = track_images(bundle, [before] * rng.integers(9, 9 + 2 * fps) + [after] * (fps // 2), fps=fps)
    assert len(tracked_faces[-1]) == len(existing_faces) + 1


@pytest.mark.parametrize("empty_frame_count", [9, 11, 14, 17])
def test_first_face_is_detected_within_four_frames(bundle, empty_frame_count):
    image = compose_scene((read_portrait(), 200, 100, 200))
    assert get_face_ids(track_images(bundle, [0 * image] * empty_frame_count + [image] * 4))[-1] == [0]


def test_detector_interval_increases_on_static_frames():
    scheduler, noise = DetectionScheduler(), np.random.default_rng(0).integers(0, 9, (7, 480, 640, 3), np.uint8)
    background = compose_scene((cv2.flip(read_portrait(), 0), 100, 50, 300)) // 2
    search_times = [
        frame.time
        for frame in create_frames(background + noise[i % 7] for i in range(6 * FPS))
        if scheduler.select_window(frame, [], is_face_missing=False, is_face_newly_lost=False)
    ]
    assert np.diff(search_times[-3:]) == pytest.approx([2, 2], abs=0.25)


@pytest.mark.parametrize("gap", [0, 1, 6])
def test_different_person_at_the_same_position_gets_a_new_id(bundle, second_person_image, gap):
    before = 8
    first = compose_scene((read_portrait(), 170, 80, 300))
    target_landmarks, other = (
        track_images(bundle, [image])[0][0].fit.get_landmark_function()()[:, :2].copy()
        for image in (first, second_person_image)
    )
    second = cv2.warpAffine(second_person_image, cv2.estimateAffinePartial2D(other, target_landmarks)[0], (640, 480))
    tracked_faces = get_face_ids(track_images(bundle, [first] * before + [compose_scene()] * gap + [second] * 4))
    assert tracked_faces[before - 1] == [0]
    assert tracked_faces[-1] == [1]
    assert [0] not in tracked_faces[before:]


def test_id_is_stable_across_expressions_and_occlusion(bundle):
    assert set(map(tuple, get_face_ids(track_images(bundle, read_demo_images(0, 472))))) == {(0,)}


def test_partial_occlusion_keeps_the_id(bundle):
    image = compose_scene((read_portrait(), 170, 80, 300))
    covered = cv2.ellipse(image.copy(), (300, 310), (50, 35), 0, 0, 360, (60, 170, 60), -1)
    assert get_face_ids(track_images(bundle, [image] * 6 + [covered] * 6)) == [[0]] * 12


def test_pose_has_documented_signs_and_is_translation_invariant(bundle):
    def estimate_pose(image):
        return track_images(bundle, [image] * 4)[-1][0].pose

    upright = compose_scene((read_portrait(), 220, 140, 200))
    turned = cv2.warpAffine(upright, cv2.getRotationMatrix2D((320, 240), -20, 1), (640, 480))
    assert estimate_pose(turned).roll - estimate_pose(upright).roll == pytest.approx(20, abs=2)
    assert tuple(estimate_pose(compose_scene((read_portrait(), 430, 10, 200)))) == pytest.approx(
        tuple(estimate_pose(upright)), abs=3
    )
    looking_right = read_demo_images(398, 399)[0]
    assert estimate_pose(looking_right).yaw > 10
    assert estimate_pose(cv2.flip(looking_right, 1)).yaw < -10
    assert Pose.from_matrix(Pose(20, -10, 5).to_matrix()) == pytest.approx((20, -10, 5))


@pytest.mark.parametrize(
    ("gap_seconds", "remembers_faces", "expected_id"), [(0.5, False, 0), (5, False, 0), (8, False, 1), (60, True, 0)]
)
def test_id_survives_cover_and_in_recordings_any_absence(bundle, gap_seconds, remembers_faces, expected_id):
    before, after = read_demo_images(220, 225), read_demo_images(330, 335)
    images = before + [compose_scene()[:360]] * round(gap_seconds * 4) + after
    face_ids = get_face_ids(track_images(bundle, images, fps=4, remembers_faces=remembers_faces))
    assert (face_ids[4], face_ids[5], face_ids[-1]) == ([0], [], [expected_id])


@pytest.mark.parametrize("is_first_in_front", [True, False])
def test_two_people_who_cross_keep_their_ids(bundle, second_person_image, is_first_in_front):
    fit = track_images(bundle, [second_person_image])[0][0].fit
    second = fit.region._replace(side=1.25 * fit.region.side).crop_image(create_frames([second_person_image])[0].image)
    order = -1 if is_first_in_front else 1
    images = [
        compose_scene(*[(read_portrait(), left, 150, 180), (second, 460 - left, 150, 180)][::order])
        for left in [20] * 6 + [*range(20, 440, 8)] + [440] * 14
    ]
    first_ids, last_ids = (
        [face.id for face in sorted(faces, key=lambda face: face.fit.region.x)]
        for faces in operator.itemgetter(3, -1)(track_images(bundle, images))
    )
    assert len(first_ids) == 2
    assert last_ids == first_ids[::-1]


def test_largest_faces_are_kept_and_all_are_counted(bundle):
    image = compose_scene(*((read_portrait(), left, 150, width) for left, width in ((0, 100), (130, 220), (400, 160))))
    tracker = Tracker(bundle, 2, itertools.count())
    for frame in create_frames([image] * 12):
        faces = tracker.track_faces(frame)
        assert sorted(round(face.fit.region.x // 200) for face in faces) == [1, 2]
        assert ([face.id for face in faces], tracker.face_count) == ([0, 1], 3)


@pytest.mark.parametrize("seed", range(4))
def test_no_face_is_found_in_textures(bundle, seed):
    rng = np.random.default_rng([seed, 99])
    images = [cv2.resize(draw_texture(rng), (320, 240)) for _ in range(8)]
    assert not any(track_images(bundle, images))
