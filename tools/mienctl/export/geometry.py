"""The angles and distances of Baltrušaitis et al.'s rules, against the neutral face, as an ONNX graph."""

import numpy as np

from mien.tracking import landmark_indices
from mienctl.export.graph import Graph

_CORNERS = landmark_indices.RIGHT_MOUTH_CORNER, landmark_indices.LEFT_MOUTH_CORNER
_ANCHOR = landmark_indices.NOSE_BASE

# Each measure is the mean of the face's two sides.
DISTANCES = {
    "nose to upper lip": [(landmark_indices.NOSE_TIP, landmark_indices.UPPER_LIP_TOP)] * 2,
    "between the lips": [(landmark_indices.UPPER_LIP_TOP, landmark_indices.LOWER_LIP_BOTTOM)] * 2,
    "nose to lower lip": [(landmark_indices.NOSE_TIP, landmark_indices.LOWER_LIP_BOTTOM)] * 2,
    "anchor to mouth corner": [(_ANCHOR, corner) for corner in _CORNERS],
    "eye to mouth corner": [
        (landmark_indices.RIGHT_EYE_OUTER, _CORNERS[0]),
        (landmark_indices.LEFT_EYE_OUTER, _CORNERS[1]),
    ],
    "mouth width": [_CORNERS] * 2,
    "lower lip to chin": [(landmark_indices.LOWER_LIP_BOTTOM, landmark_indices.CHIN)] * 2,
    "lip thickness": [
        (landmark_indices.UPPER_LIP_TOP, landmark_indices.UPPER_LIP_INNER),
        (landmark_indices.LOWER_LIP_INNER, landmark_indices.LOWER_LIP_BOTTOM),
    ],
    "between the lids": [(159, 145), (386, 374)],
    "between the brows": [(landmark_indices.RIGHT_BROW_INNER, landmark_indices.LEFT_BROW_INNER)] * 2,
    "eye to brow": [
        (landmark_indices.RIGHT_EYE_INNER, landmark_indices.RIGHT_BROW_INNER),
        (landmark_indices.LEFT_EYE_INNER, landmark_indices.LEFT_BROW_INNER),
    ],
    "eye to nostril": [(landmark_indices.RIGHT_EYE_INNER, 129), (landmark_indices.LEFT_EYE_INNER, 358)],
}
ANGLES = {
    "brow over eye": [
        (landmark_indices.RIGHT_EYE_OUTER, landmark_indices.RIGHT_EYE_INNER, 105),
        (landmark_indices.LEFT_EYE_OUTER, landmark_indices.LEFT_EYE_INNER, 334),
    ],
    "mouth corners at anchor": [(_ANCHOR, *_CORNERS)] * 2,
}
"""Landmark triples: the vertex, then a point on each ray."""
MEASURES = [*DISTANCES, *ANGLES]


def export_geometry() -> bytes:
    """From `shape` and `neutral` (468, 3) to `geometry` (measures,): distance ratios minus 1, and angle changes in
    radians.
    """
    graph = Graph("geometry")
    op = graph.op
    pairs, triples = np.array(list(DISTANCES.values())), np.array(list(ANGLES.values()))

    def add_measures(name: str) -> tuple[str, str]:
        planar = op("Gather", graph.input(name, [landmark_indices.COUNT, 3]), [0, 1], axis=1)

        def subtract_vertex(indices: np.ndarray, end: int) -> str:
            return op("Sub", op("Gather", planar, indices[..., end]), op("Gather", planar, indices[..., 0]))

        lengths = op("ReduceL2", subtract_vertex(pairs, 1), axes=[2], keepdims=0)
        first, second = (op("LpNormalization", subtract_vertex(triples, end), axis=2) for end in (1, 2))
        angles = op("Acos", op("Clip", op("MatMul", op("Mul", first, second), [1.0, 1.0]), -1.0, 1.0))
        return op("MatMul", lengths, [0.5, 0.5]), op("MatMul", angles, [0.5, 0.5])

    (lengths, angles), (neutral_lengths, neutral_angles) = add_measures("shape"), add_measures("neutral")
    changes = op("Sub", op("Div", lengths, neutral_lengths), 1.0), op("Sub", angles, neutral_angles)
    graph.output("geometry", op("Concat", *changes, axis=0), [len(MEASURES)])
    return graph.serialize()
