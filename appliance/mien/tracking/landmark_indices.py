"""Indices of mesh landmarks. Left and right are the person's, so right is the image's left."""

import numpy as np

COUNT = 468

RIGHT_EYE_OUTER, RIGHT_EYE_INNER, LEFT_EYE_INNER, LEFT_EYE_OUTER = 33, 133, 362, 263
RIGHT_BROW_INNER, LEFT_BROW_INNER = 107, 336
NOSE_ROOT, NOSE_TIP, NOSE_BASE = 168, 4, 2
RIGHT_MOUTH_CORNER, LEFT_MOUTH_CORNER = 61, 291
UPPER_LIP_TOP, UPPER_LIP_INNER, LOWER_LIP_INNER, LOWER_LIP_BOTTOM = 0, 13, 14, 17
CHIN = 152
EARS = 234, 454

IBUG68 = np.concatenate(
    [
        [127, 234, 93, 132, 58, 136, 149, 148, 152, 377, 378, 365, 288, 361, 323, 454, 356],  # jaw
        [70, 63, 105, 66, 107, 336, 296, 334, 293, 300],  # brows
        [168, 197, 5, 4, 98, 97, 2, 326, 327],  # nose
        [33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380],  # eyes
        [61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91],  # outer lips
        [78, 81, 13, 311, 308, 402, 14, 178],  # inner lips
    ]
)
"""The mesh landmark nearest to each of the 68 iBUG (Multi-PIE) landmarks."""

RIGID = np.concatenate(
    [
        [33, 133, 362, 263, 168, 6, 197, 195, 5, 4, 1],  # eye corners and the ridge of the nose
        [10, 109, 338, 67, 297, 103, 332, 54, 284, 21, 251],  # hairline
        [162, 389, 127, 356, 234, 454, 93, 323],  # temples and ears
    ]
)
"""Landmarks that are nearly invariant to expression."""
