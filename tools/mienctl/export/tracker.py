"""The tracker's two graphs, from MediaPipe's TFLite models."""

import numpy as np

from mien.tracking import landmark_indices
from mien.tracking.region import CROP_SIZE
from mienctl.export import wheels
from mienctl.export.graph import Graph, Shape
from mienctl.export.tflite_converter import Converter, ScaledTensor

DETECTOR = "mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite"
MESH = "mediapipe/modules/face_landmark/face_landmark.tflite"


def export_tracker() -> dict[str, bytes]:
    """Bundle members by name."""
    mesh = wheels.MEDIAPIPE.read(MESH)
    return {
        "detector.onnx": export_detector(wheels.MEDIAPIPE.read(DETECTOR)),
        "mesh.onnx": export_mesh(mesh, blocked=True),
        "mesh.plain.onnx": export_mesh(mesh, blocked=False),
    }


def export_detector(flatbuffer: bytes) -> bytes:
    """The full-range detector, for any image whose sides are multiples of 32."""
    graph = Graph("detector")
    image = graph.op("Sub", _add_planar_input(graph, ["height", "width", 3]), 127.5)
    converter = Converter(flatbuffer, graph, ScaledTensor(image, np.full(1, 2 / 255)), blocked=True)
    graph.output("boxes", converter.convert_output("Identity"), [1, 16, "rows", "columns"])
    graph.output("logits", converter.convert_output("Identity_1"), [1, 1, "rows", "columns"])
    return graph.serialize()


def export_mesh(flatbuffer: bytes, *, blocked: bool) -> bytes:
    """The mesh without attention: that costs 60% more, and the AUs come mostly from appearance."""
    graph = Graph("mesh")
    converter = Converter(
        flatbuffer,
        graph,
        ScaledTensor(_add_planar_input(graph, [CROP_SIZE, CROP_SIZE, 3]), np.full(1, 1 / 255)),
        blocked=blocked,
    )
    graph.output(
        "landmarks",
        graph.op("Reshape", converter.convert_output("conv2d_21"), [landmark_indices.COUNT, 3]),
        [landmark_indices.COUNT, 3],
    )
    graph.output("presence", graph.op("Reshape", converter.convert_output("conv2d_31"), [1]), [1])
    return graph.serialize()


def _add_planar_input(graph: Graph, shape: Shape) -> str:
    planes = graph.op("Transpose", graph.input("image", shape, np.uint8), perm=[2, 0, 1])
    return graph.op("Cast", graph.op("Unsqueeze", planes, [0]), to=1)
