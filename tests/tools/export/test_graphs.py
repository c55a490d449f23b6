import cv2
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from sklearn.svm import SVC

from mien.bundle.session import OnnxSession
from mien.measurement.alignment import Alignment
from mien.sources.image import Image
from mien.tracking import landmark_indices
from mien.tracking.pose import ShapeModel
from mienctl.export import gabor, geometry, sift, tracker, wheels
from mienctl.export.graph import Graph
from mienctl.training.heads.base import add_decision_function
from mienctl.training.sampler import find_mesh
from support.media import read_portrait


def run_litert(member, rgb):
    interpreter = Interpreter(model_content=wheels.MEDIAPIPE.read(member))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], rgb[None].astype(np.float32))
    interpreter.invoke()
    return sorted(
        (interpreter.get_tensor(output["index"]).ravel() for output in interpreter.get_output_details()),
        key=len,
        reverse=True,
    )


@pytest.fixture(scope="module")
def mesh():
    return find_mesh(Image.from_planes(read_portrait()))


@pytest.fixture(scope="module")
def aligned_face(bundle, mesh):
    alignment = Alignment(bundle.get_table("shape.msgpack", ShapeModel).mean)
    features = alignment.extract_features(mesh, Image.from_planes(read_portrait()))
    return {name: features[name] for name in ("face", "face_landmarks")}


@pytest.mark.parametrize("member", ["mesh.onnx", "mesh.plain.onnx"])
def test_mesh_matches_the_tflite_model(mesh, member):
    session = OnnxSession(tracker.export_tracker()[member])
    for actual, expected in zip(
        session(image=mesh.crop), run_litert(tracker.MESH, mesh.crop[..., ::-1] / 255), strict=True
    ):
        np.testing.assert_allclose(actual.ravel(), expected, atol=2e-3)


def test_detector_matches_the_tflite_model(bundle, mesh):
    outputs = bundle.get_session("detector.onnx")(image=mesh.crop)
    for actual, expected in zip(outputs, run_litert(tracker.DETECTOR, mesh.crop[..., ::-1] / 127.5 - 1), strict=True):
        np.testing.assert_allclose(actual.transpose(0, 2, 3, 1).ravel(), expected, atol=2e-3)


def test_sift_matches_opencv(bundle, aligned_face):
    landmarks = aligned_face["face_landmarks"].round()
    (actual,) = bundle.get_session("sift.onnx")(face=aligned_face["face"], face_landmarks=landmarks)
    keypoints = [cv2.KeyPoint(x, y, sift.DIAMETER / 6, 0) for x, y in landmarks[sift.POINTS].tolist()]
    _, expected = cv2.SIFT_create().compute(aligned_face["face"], keypoints)
    assert ((actual * expected).sum(1) / np.linalg.norm(expected, axis=1)).min() > 0.99


def test_gabor_features_match_opencv(bundle, aligned_face):
    (actual,) = bundle.get_session("gabor.onnx")(**aligned_face)
    downsampled = cv2.resize(aligned_face["face"].astype(float), (64, 64), interpolation=cv2.INTER_AREA)
    magnitudes = np.hypot(
        *(
            [cv2.filter2D(downsampled, -1, kernel, borderType=cv2.BORDER_REPLICATE) for kernel in part]
            for part in gabor.build_kernels()
        )
    )
    for features, landmark in zip(actual, gabor.REGIONS.values(), strict=True):
        x, y = (aligned_face["face_landmarks"][landmark] // 2 - 5).astype(int)
        patch = magnitudes[:, y : y + 10, x : x + 10].ravel()
        np.testing.assert_allclose(features, patch / np.linalg.norm(patch), atol=1e-4)


def test_geometry_is_relative_to_the_neutral_face(bundle):
    neutral = bundle.get_table("shape.msgpack", ShapeModel).mean
    shape = neutral.copy()
    shape[[landmark_indices.RIGHT_MOUTH_CORNER, landmark_indices.LEFT_MOUTH_CORNER], 0] *= 1.2
    measures = dict(
        zip(geometry.MEASURES, *bundle.get_session("geometry.onnx")(shape=shape, neutral=neutral), strict=True)
    )
    assert measures["mouth width"] == pytest.approx(0.2, abs=1e-3)
    assert measures["mouth corners at anchor"] > 0.1
    assert measures["brow over eye"] == 0


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_exported_svm_matches_scikit_learn(kernel):
    x = np.random.default_rng(0).normal(size=(60, 5)).astype(np.float32)
    svm, graph = SVC(kernel=kernel).fit(x, (x[:, 0] > 0.3).astype(int)), Graph("svm")
    graph.output("score", add_decision_function(graph, svm, graph.input("x", [1, 5])), [1, 1])
    session = OnnxSession(graph.serialize())
    np.testing.assert_allclose([session(x=row[None])[0].item() for row in x], svm.decision_function(x), atol=1e-4)
