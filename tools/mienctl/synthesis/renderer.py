"""Rendering one face with known AU intensities and pose."""

from dataclasses import dataclass

import cv2
import numpy as np

from mien.core.arrays import Array
from mien.core.geometry import Pose
from mienctl.export.face_network import SIDED_AUS
from mienctl.synthesis.camera import sample_smooth_noise
from mienctl.synthesis.expressions import sample_speech_weights
from mienctl.synthesis.morphable_model import PIXELS_PER_CM, TEXTURE_SIZE, MorphableModel, Part
from mienctl.synthesis.raster import compute_vertex_normals, rasterize
from mienctl.synthesis.render_parameters import RenderParameters
from mienctl.synthesis.subjects import SyntheticSubject

SIZE = 224
_PIXELS_PER_CM = 7.8
_CENTRE = np.array([0, 1, 8], np.float32)
_STUDIO_LIGHT = np.array([0, 0.5, 0.87], np.float32)
_UNILATERAL_AUS = ("AU02", "AU10", "AU12", "AU14", "AU45")
_EYE_SHAPES = ("AU05", "AU06", "AU07", "AU45", "eyeLookUp", "eyeLookDown")
_GAZE_DEGREES = np.array([22, 28])
"""Eye rotation in yaw and pitch at a gaze weight of 1."""
_TEXTURE_LEFT_WEIGHTS = np.clip((np.arange(TEXTURE_SIZE) - TEXTURE_SIZE / 2) / PIXELS_PER_CM / 3 + 0.5, 0, 1)


@dataclass(frozen=True)
class Render:
    image: Array
    landmarks: Array
    """The 68 iBUG points, in pixels."""
    intensities: dict[str, float]
    side_intensities: Array
    """(len(SIDED_AUS), 2): on the subject's left and right."""
    gaze: Array
    """Yaw and pitch in degrees, of head and eyes together."""


class Renderer:
    def __init__(self, model: MorphableModel, unilateral_share: float = 0.14) -> None:
        """`unilateral_share` is the probability that an AU which can be one-sided is."""
        self._model, self._unilateral_share = model, unilateral_share
        self._parts = np.r_[model.parts[model.triangles[:, 0]], -1]  # index -1 is the background
        self._left_weights = np.clip(model.mean[:, :1] / 3 + 0.5, 0, 1)
        # The eyelid skin is hidden in an open-eye photo, so a blink samples the texture above it.
        lid_displacement = np.clip(-model.shapes["eyeBlink"][:, 1], 0, None)
        self._lid_weights = (np.clip(lid_displacement * 6, 0, 1) * np.clip((model.mean[:, 1] - 3.9) * 8, 0, 1)).astype(
            np.float32
        )

    def render(
        self,
        parameters: RenderParameters,
        intensities: dict[str, float],
        pose: Pose,
        rng: np.random.Generator,
        *,
        smile_subject: SyntheticSubject | None = None,
        speaking: bool = False,
        scene_seed: int | None = None,
    ) -> Render:
        """One BGR float image (SIZE, SIZE, 3). intensities are 0 to 5 and pose is in degrees.

        With smile_subject, that subject's photographed smile replaces the AU12 blendshape, scaled to
        intensities["AU12"]. Renders with the same scene_seed have the same light, distance and background.
        """
        scene_rng = rng if scene_seed is None else np.random.default_rng(scene_seed)
        model = self._model
        weights = {au: intensity / 5 for au, intensity in intensities.items() if au in model.shapes}
        vertices = parameters.vertices.copy()
        shading = np.zeros(parameters.skin.shape[:2], np.float32)
        intensities = dict(intensities)
        if smile_subject:
            smile_weight = min(weights.pop("AU12") * 5 / smile_subject.smile["AU12"], 1.25)
            weights.pop("AU06", None)
            smile_intensities = {au: smile_weight * intensity for au, intensity in smile_subject.smile.items()}
            intensities |= {
                au: min(5, intensity + 5 * weights.get(au, 0)) for au, intensity in smile_intensities.items()
            }
            vertices += smile_subject.smile_offsets * np.float32(smile_weight)
            shading += smile_subject.smile_shading * np.float32(smile_weight * rng.uniform(0.7, 1.2))
        unshaded = vertices.copy()

        gaze = rng.normal([0, -0.05], [0.35, 0.2]) - np.array(pose[:2]) * rng.uniform(0, 1) / 40
        gaze = np.clip(gaze, [-1, -0.7], [1, 0.7])
        weights["eyeLookUp" if gaze[1] > 0 else "eyeLookDown"] = abs(gaze[1]) * 0.55 * (1 - weights.get("AU45", 0))
        if "AU04" in weights:  # many people frown by drawing the brows together more than down
            weights["browDown"] = -weights["AU04"] * rng.uniform(0, 0.8)
        if speaking:
            weights |= sample_speech_weights(rng)
        side_gains = {name: _sample_side_gains(name, self._unilateral_share, rng) for name in weights}
        for name, weight in weights.items():
            left, right = side_gains[name] * weight
            vertex_weights = (right + (left - right) * self._left_weights) * self._sample_gains(name, parameters, rng)
            vertices += model.shapes[name] * vertex_weights.astype(np.float32)
            if name in parameters.wrinkles:
                column_weights = right + (left - right) * _TEXTURE_LEFT_WEIGHTS
                shading += parameters.wrinkles[name] * column_weights.astype(np.float32)
        side_intensities = np.array([intensities.get(au, 0) * side_gains.get(au, np.ones(2)) for au in SIDED_AUS])
        closures = side_intensities[SIDED_AUS.index("AU45")] / 5
        intensities["AU45"] = 5 * closures.min()  # a wink is not a blink
        intensities["AU25"] = model.compute_au25_intensity(vertices - parameters.vertices)

        rotation = pose.to_matrix().astype(np.float32) * np.array([[1, -1, -1], [-1, 1, 1], [-1, 1, 1]], np.float32)
        normals = compute_vertex_normals(vertices, model.triangles)
        light = self._compute_lighting(normals, compute_vertex_normals(unshaded, model.triangles), rotation, scene_rng)
        uv = model.uv.copy()
        uv[:, 1] -= self._lid_weights * 4 * np.where(model.mean[:, 0] > 0, *closures)
        uv[model.parts == Part.EYEBALL] -= gaze * [0.45, -0.35] * PIXELS_PER_CM
        depth_behind_lips = vertices[model.landmarks[62], 2] - vertices[:, 2]
        distance = np.exp(scene_rng.uniform(np.log(35), np.log(200)))
        projected = _project_points(vertices, rotation, distance)
        attributes = np.column_stack([uv, light, depth_behind_lips])
        (u, v, light, depth_behind_lips), nearest = rasterize(projected, model.triangles, attributes, SIZE)

        image = cv2.remap(parameters.skin, u, v, cv2.INTER_LINEAR)
        image *= np.exp(cv2.remap(shading, u, v, cv2.INTER_LINEAR))[..., None]
        parts = self._parts[nearest]
        _paint_eyes(image, parts, cv2.remap(parameters.eyes, u, v, cv2.INTER_LINEAR))
        _paint_lashes(
            image,
            projected[model.landmarks, :2],
            scene_rng.uniform(0, 0.3) + scene_rng.uniform(0.2, 0.6) * closures,
        )
        _paint_mouth(image, parts, depth_behind_lips, scene_rng)
        image *= light[..., None]
        noise = sample_smooth_noise(scene_rng, int(scene_rng.integers(2, 12)), SIZE, 3)
        background = noise * scene_rng.uniform(0, 30) + scene_rng.uniform(10, 230)
        np.copyto(image, background, where=(parts < 0)[..., None])
        frame, thickness = np.full(3, scene_rng.exponential(40)).tolist(), int(scene_rng.integers(1, 4))
        for line in parameters.glasses:
            cv2.polylines(
                image,
                [_project_points(line, rotation, distance)[:, :2].round().astype(np.int32)],
                False,
                frame,
                thickness,
            )
        image, landmarks = cv2.GaussianBlur(image, (3, 3), 0.6), projected[model.landmarks, :2]
        return Render(image, landmarks, intensities, side_intensities, gaze * _GAZE_DEGREES + pose[:2])

    def _sample_gains(self, name: str, parameters: RenderParameters, rng: np.random.Generator) -> Array:
        """Gains of blendshape `name` along x, y and z. Eyelids move in proportion to the eye's opening."""
        if name in _EYE_SHAPES:
            lids = self._model.landmarks[[37, 41]]
            return np.asarray((parameters.vertices[lids, 1] @ [1, -1]) / (self._model.mean[lids, 1] @ [1, -1]))
        return np.ones(3) if name == "AU26" else rng.uniform(0.8, 1.25, 3)

    @staticmethod
    def _compute_lighting(normals: Array, neutral_normals: Array, rotation: Array, rng: np.random.Generator) -> Array:
        """Per-vertex gain. Corrects the texture's neutral studio shading for deformation, then adds a random light."""
        folds = 1 + (normals - neutral_normals) @ _STUDIO_LIGHT * np.float32(rng.uniform(0.3, 0.9))
        light_direction = rng.normal([0, 0.5, 0.7], [0.7, 0.4, 0.25])
        diffuse = np.clip(
            normals @ (light_direction / np.linalg.norm(light_direction) @ rotation).astype(np.float32), 0, 1
        )
        directional_fraction = np.float32(rng.uniform(0, 0.7))
        return np.asarray(np.clip(folds, 0.4, 1.5) * (1 - directional_fraction + 1.4 * directional_fraction * diffuse))


def _sample_side_gains(name: str, unilateral_share: float, rng: np.random.Generator) -> Array:
    """Gains of blendshape `name` on the subject's left and right. One of them is 1."""
    if name in _UNILATERAL_AUS and rng.random() < unilateral_share:
        weak_side_gain = rng.uniform(0, 0.3)
    else:
        weak_side_gain = 1.0 if name in (*_EYE_SHAPES, "AU26") else rng.uniform(0.7, 1)
    return rng.permutation([1.0, weak_side_gain])


def _project_points(points: Array, rotation: Array, distance: float) -> Array:
    rotated = (points - _CENTRE) @ rotation.T
    scale = _PIXELS_PER_CM * distance / (distance - rotated[:, 2])
    return np.column_stack([SIZE / 2 + rotated[:, 0] * scale, SIZE / 2 - rotated[:, 1] * scale, rotated[:, 2]]).astype(
        np.float32
    )


def _paint_eyes(image: Array, parts: Array, eyes: Array) -> None:
    eyeball_mask = parts == Part.EYEBALL
    under_lid = eyeball_mask & ~np.roll(eyeball_mask, 1, axis=0)
    image[eyeball_mask] = eyes[eyeball_mask]
    image[under_lid] *= 0.6


def _paint_lashes(image: Array, landmarks: Array, darkness: Array) -> None:
    """`darkness` is 0 to 1, for the left and the right eye."""
    lashes = np.zeros((SIZE, SIZE), np.uint8)
    for first, value in zip((42, 36), darkness.tolist(), strict=True):
        lid = (landmarks[first : first + 4] * 16).astype(np.int32)
        cv2.polylines(lashes, [lid], False, round(255 * value), 1, cv2.LINE_AA, 4)
    lash_mask = lashes > 0
    image[lash_mask] *= 1 - lashes[lash_mask, None] / 255


def _paint_mouth(image: Array, parts: Array, depth_behind_lips: Array, rng: np.random.Generator) -> None:
    mouth_mask = np.isin(parts, (Part.MOUTH, Part.GUMS, Part.TEETH))
    openness = cv2.GaussianBlur(mouth_mask.astype(np.float32), (0, 0), 1.5)[mouth_mask]
    colours = np.zeros((len(Part), 3), np.float32)
    colours[[Part.MOUTH, Part.GUMS]] = np.array([75, 75, 140]) * rng.uniform(0.4, 1.1)
    colours[Part.TEETH] = np.array([rng.uniform(175, 215), 215, 228]) * rng.uniform(0.6, 1.1)
    fade = np.exp(-np.clip(depth_behind_lips[mouth_mask] - 0.9, 0, None) / rng.uniform(1.2, 5))
    image[mouth_mask] = colours[parts[mouth_mask]] * (fade * np.clip(0.2 + 1.1 * openness, 0, 1))[:, None]
