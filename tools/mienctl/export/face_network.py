"""The face network's architecture, and its ONNX graph from trained weights."""

from typing import NamedTuple

import numpy as np

from mien.bundle.manifest import HeadOutput
from mien.bundle.tables import encode_table
from mien.core.arrays import Array
from mien.core.measurements import PRESENCE_INTENSITY
from mien.core.signals import LATERAL_SIGNALS
from mien.measurement.output_converter import EMOTION_COORDINATES
from mien.tracking import landmark_indices
from mien.tracking.face_network import GRAPH_MEMBER, TABLE_MEMBER, FaceNetworkTable
from mienctl.export.graph import Graph

AUS = [f"AU{n:02}" for n in (1, 2, 4, 5, 6, 7, 9, 10, 11, 12, 14, 15, 16, 17, 18, 20, 23, 24, 25, 26, 28, 45)]
"""The AUs that a single frame determines. AU43 is a sustained AU45."""
SIDED_AUS = ("AU02", "AU12", "AU14", "AU45")
"""The AUs that also have an output for each side of the face."""
INPUT_SIZE = 112, 96
PIXELS_PER_UNIT = 49.0
MIN_VARIANCE, MAX_DEVIATION = 2.0, 4.0
"""The input is standardised by its central half: a floor in squared gray levels, and a limit on the result."""
PRESENCE_SLOPE = 3.0
"""Presence logits per intensity level."""
_OUTLINE = [
    *landmark_indices.EARS,
    *(
        10,
        109,
        338,
        67,
        297,
        54,
        284,
        21,
        251,
        162,
        389,
        127,
        356,
        93,
        323,
        132,
        361,
        172,
        397,
        150,
        379,
        148,
        377,
        152,
    ),
    *(landmark_indices.NOSE_TIP, 116, 345, 70, 300),
]
"""The landmarks that can touch the bounding box."""
HEAD_SIZES = {
    "region": 4,
    "pose": 2,
    "gaze_offset": 2,
    "confidence": 1,
    "visibility": 2,
    "levels": len(AUS),
    "side_levels": 2 * len(SIDED_AUS),
    "emotions": len(EMOTION_COORDINATES),
    "shape": 56,
    "signature": 24,
}


class LayerPlan(NamedTuple):
    channel_count: int
    kernel_size: int
    stride: int = 1
    is_residual: bool = False


LAYER_PLAN = [
    LayerPlan(16, 4, 2),
    LayerPlan(32, 3, 2),
    LayerPlan(48, 3, 2),
    LayerPlan(48, 3, is_residual=True),
    LayerPlan(80, 3, 2),
    LayerPlan(80, 3, is_residual=True),
    LayerPlan(80, 3, is_residual=True),
    LayerPlan(96, 3, 2),
]


class ExportedNetwork(NamedTuple):
    files: dict[str, bytes]
    """Bundle members by name."""
    outputs: dict[str, HeadOutput]
    """Where the graph has each signal, each AU's intensity, and its presence logit as `<AU>_presence`."""


def export_face_network(weights: dict[str, Array]) -> ExportedNetwork:
    """`weights` are the result of training: `<layer>_weight`, `<layer>_bias`, `shape_mean` and `shape_basis`."""
    head = np.column_stack([weights["head_weight"], weights["head_bias"]])
    rows = dict(zip(HEAD_SIZES, np.split(head, np.cumsum([*HEAD_SIZES.values()])[:-1]), strict=True))
    constant = np.eye(head.shape[1])[-1]
    outline_columns = (3 * np.array(_OUTLINE)[:, None] + [0, 1]).ravel()
    outline_mean, outline_basis = weights["shape_mean"][outline_columns], weights["shape_basis"][:, outline_columns]
    named_rows = {
        ("x", "y", "log_size", "roll"): rows["region"],
        ("yaw", "pitch", "confidence"): np.vstack([rows["pose"], rows["confidence"]]),
        ("eyes_visible", "mouth_visible"): rows["visibility"],
        ("gaze_yaw", "gaze_pitch"): rows["pose"] + rows["gaze_offset"],
        tuple(AUS): rows["levels"],
        tuple(f"{au}_presence" for au in AUS): PRESENCE_SLOPE * (rows["levels"] - PRESENCE_INTENSITY * constant),
        LATERAL_SIGNALS: rows["side_levels"],
        tuple(f"evidence_{name}" for name in EMOTION_COORDINATES): rows["emotions"] - rows["emotions"].mean(0),
    }
    names = [name for group in named_rows for name in group]
    blocks = {
        "outline": outline_basis.T @ rows["shape"] + np.outer(outline_mean, constant),
        "shape": rows["shape"],
    }
    sizes = {name: len(block) for name, block in blocks.items()}
    sizes |= {"signature": HEAD_SIZES["signature"], "embedding": head.shape[1] - 1}
    stops = (len(names) + np.cumsum([*sizes.values()])).tolist()
    spans = {name: (stop - size, stop) for (name, size), stop in zip(sizes.items(), stops, strict=True)}

    graph = Graph("face")
    embedding = _add_backbone(graph, weights)

    def apply_rows(matrix: Array) -> str:
        return graph.op("Gemm", embedding, matrix[:, :-1], matrix[:, -1], transB=1)

    signature = graph.op("LpNormalization", apply_rows(rows["signature"]))
    linear_outputs = apply_rows(np.vstack([*named_rows.values(), *blocks.values()]))
    graph.output("outputs", graph.op("Concat", linear_outputs, signature, embedding, axis=1), ["count", stops[-1]])
    table = FaceNetworkTable(*INPUT_SIZE, PIXELS_PER_UNIT, spans, weights["shape_mean"], weights["shape_basis"])
    files = {GRAPH_MEMBER: graph.serialize(), TABLE_MEMBER: encode_table(table)}
    return ExportedNetwork(files, {name: (GRAPH_MEMBER, index) for index, name in enumerate(names)})


def _add_backbone(graph: Graph, weights: dict[str, Array]) -> str:
    """From uint8 faces (count, height, width) to their embeddings."""
    faces = graph.op("Unsqueeze", graph.op("Cast", graph.input("faces", ["count", *INPUT_SIZE], np.uint8), to=1), [1])
    margins = np.array(INPUT_SIZE) // 4
    center = graph.op("Slice", faces, margins, -margins, [2, 3])
    mean = graph.op("GlobalAveragePool", center)
    deviations = graph.op("Sub", center, mean)
    variance = graph.op("GlobalAveragePool", graph.op("Mul", deviations, deviations))
    gain = graph.op("Reciprocal", graph.op("Sqrt", graph.op("Add", variance, MIN_VARIANCE)))
    features = graph.op("Clip", graph.op("Mul", graph.op("Sub", faces, mean), gain), -MAX_DEVIATION, MAX_DEVIATION)
    for index, plan in enumerate(LAYER_PLAN):
        kernel, bias = weights[f"layer{index}_weight"], weights[f"layer{index}_bias"]
        strides, pads = [plan.stride] * 2, [(plan.kernel_size - 1) // 2] * 4
        activations = graph.op("Relu", graph.op("Conv", features, kernel, bias, strides=strides, pads=pads))
        features = graph.op("Add", features, activations) if plan.is_residual else activations

    def apply_dense(value: str, name: str) -> str:
        return graph.op("Relu", graph.op("Gemm", value, weights[f"{name}_weight"], weights[f"{name}_bias"], transB=1))

    hidden = apply_dense(graph.op("Flatten", features), "dense0")
    return graph.op("Add", hidden, apply_dense(hidden, "dense1"))
