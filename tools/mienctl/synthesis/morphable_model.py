"""The ICT face model, with a shape for each AU. Centimetres; y is up and z is toward the camera."""

from enum import IntEnum
from pathlib import Path

import numpy as np

from mien.core.arrays import Array

TEXTURE_SIZE = 384
PIXELS_PER_CM = 16


class Part(IntEnum):
    SKIN = 0
    MOUTH = 1
    EYE_SOCKET = 2
    GUMS = 3
    TEETH = 4
    EYEBALL = 5


_FIRST_VERTEX = [0, 11248, 13294, 14062, 17039, 21451]

# Blendshape weights that give each AU at intensity E.
_AU_BLENDSHAPE_WEIGHTS = {
    "AU01": {"browInnerUp": 1.3},
    "AU02": {"browOuterUp": 1.0},
    "AU04": {"browDown": 1.1, "knit": 0.6},
    "AU05": {"eyeWide": 1.1},
    "AU06": {"cheekSquint": 0.9, "cheekRaiser": 0.6},
    "AU07": {"eyeSquint": 1.6, "eyeBlink": 0.18},
    "AU09": {"noseSneer": 1.0, "mouthUpperUp": -0.4},
    "AU10": {"mouthUpperUp": 0.8},
    "AU12": {"mouthSmile": 1.0},
    "AU14": {"mouthDimple": 1.0, "mouthStretch": 0.3, "mouthSmile": 0.1},
    "AU15": {"mouthFrown": 1.2},
    "AU16": {"mouthLowerDown": 0.9},
    "AU17": {"mouthShrugLower": 1.0, "mouthShrugUpper": 0.4},
    "AU18": {"mouthPucker": 1.0},
    "AU20": {"mouthStretch": 1.0},
    "AU24": {"mouthPress": 1.2, "thin": 0.6},
    "AU26": {"jawOpen": 0.65},
    "AU28": {"mouthRollLower": 1.0, "mouthRollUpper": 1.0},
    "AU45": {"eyeBlink": 1.0},
}


def project_to_texture(points: Array) -> Array:
    """Texture pixels (..., 2) of mean-face points (..., 3) in cm. The texture is the frontal orthographic view."""
    return np.asarray((points[..., :2] * [PIXELS_PER_CM, -PIXELS_PER_CM] + TEXTURE_SIZE / 2).astype(np.float32))


class MorphableModel:
    def __init__(self, path: Path) -> None:
        stored = np.load(path)
        self.mean: Array = stored["neutral"]
        self.identities: Array = stored["identities"].astype(np.float32)
        self.landmarks: Array = stored["landmarks68"]
        self.parts = np.searchsorted(_FIRST_VERTEX, np.arange(len(self.mean)), "right") - 1
        self.uv = project_to_texture(self.mean)
        triangles = stored["triangles"]
        self.triangles: Array = triangles[self.mean[triangles, 2].max(1) > -3]
        self.shapes: dict[str, Array] = {}
        """Vertex offsets (vertices, 3) from the mean, by AU name or blendshape name."""
        for name, offsets in zip(stored["expression_names"], stored["expressions"], strict=True):
            self.shapes[str(name)] = offsets.astype(np.float32)
            if name.endswith("_R"):
                self.shapes[name[:-2]] = self.shapes[name] + self.shapes[f"{name[:-2]}_L"]
        self._add_custom_shapes()
        for au, blendshape_weights in _AU_BLENDSHAPE_WEIGHTS.items():
            self.shapes[au] = np.sum(
                [self.shapes[name] * np.float32(weight) for name, weight in blendshape_weights.items()], 0
            )

    def compute_region_weights(self, x: float, y: float, width: float, height: float) -> Array:
        """Gaussian weights (vertices, 1) on the skin around (x, y) and (-x, y); width and height are sigmas in cm."""
        distance = ((np.abs(self.mean[:, 0]) - x) / width) ** 2 + ((self.mean[:, 1] - y) / height) ** 2
        is_soft_tissue = np.isin(self.parts, (Part.SKIN, Part.MOUTH)) & (self.mean[:, 2] > 6)
        return np.asarray(np.exp(-distance / 2) * is_soft_tissue, np.float32)[:, None]

    def compute_au25_intensity(self, offsets: Array) -> float:
        """AU25 (0 to 5) from the lip gap that vertex `offsets` (vertices, 3) produce. AU25 has no blendshape."""
        gap = offsets[self.landmarks[[62, 66]], 1] @ [1, -1]
        return float(np.interp(gap, [0.05, 0.22, 0.7, 1.4, 2.2], [0, 1.5, 3, 4, 5]))

    def _add_custom_shapes(self) -> None:
        x, y, _ = self.mean.T
        zero, side = np.zeros_like(x), np.tanh(x)
        # The furrow deepener pulls the skin beside the upper lip up and outward.
        self.shapes["AU11"] = (
            self.compute_region_weights(2.2, -1.9, 0.8, 0.9) * np.c_[0.5 * side, zero + 0.5, zero - 0.25]
        )
        # The tightener narrows the mouth and rolls the red of both lips toward the line between them.
        self.shapes["thin"] = (
            self.compute_region_weights(0, -3.4, 2.2, 1.1) * np.c_[zero, -0.6 * (y + 3.4), zero - 0.15]
        )
        self.shapes["AU23"] = (
            self.shapes["thin"] + self.compute_region_weights(1.5, -3.4, 1.8, 1.2) * np.c_[-0.14 * x, zero, zero]
        )
        # The browDown blendshape barely moves the inner brow ends; a real AU04 moves them down and inward.
        self.shapes["knit"] = (
            self.compute_region_weights(1.7, 5.7, 1.3, 1.0) * np.c_[-0.4 * side, zero - 0.5, zero + 0.1]
        )
        self.shapes["highBrows"] = (
            self.compute_region_weights(3.2, 6.3, 3.0, 1.1) * np.c_[zero, np.clip(y - 4.2, 0, 1), zero]
        )
        for name in ("AU11", "AU23", "knit", "thin", "highBrows"):
            self.shapes[name] = self.shapes[name].astype(np.float32)
