"""Building a renderable head from a subject's neutral and smiling photos."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from mien.core.arrays import Array, BgrArray
from mien.tracking import landmark_indices
from mienctl.synthesis.morphable_model import PIXELS_PER_CM, TEXTURE_SIZE, MorphableModel, Part, project_to_texture
from mienctl.synthesis.raster import rasterize

_SMILE_SHAPES = ("mouthSmile", "jawOpen", "mouthUpperUp", "mouthLowerDown", "mouthStretch", "AU06")
_EYES = (slice(36, 42), slice(42, 48))
# Jaw landmarks follow the face contour, not fixed vertices, so they get a low weight.
_LANDMARK_WEIGHTS = np.r_[np.full(17, 0.3), np.ones(51)]


@dataclass(frozen=True)
class SyntheticSubject:
    vertices: Array
    skin: BgrArray
    eyes: BgrArray
    smile_offsets: Array
    """Vertex offsets (vertices, 3) of the photographed smile, in cm, below the brows only."""
    smile_shading: Array
    """Log brightness gain (texture, texture) of the photographed smile."""
    smile: dict[str, float]
    """AU intensities of that smile, estimated from its geometry."""


def build_subject(
    model: MorphableModel, photos: list[BgrArray], landmarks: list[Array], pupils: Array
) -> SyntheticSubject:
    """photos and landmarks (468, 3) are neutral, then smiling. pupils (2, 2) are pixels in the neutral photo."""
    identity_basis = model.identities
    vertices, pixels, project_to_model = _fit_landmarks(model, model.mean, identity_basis, landmarks[0], 0.15)
    smile_basis = np.array([model.shapes[name] for name in _SMILE_SHAPES])
    smiling, smiling_pixels, _ = _fit_landmarks(model, vertices, smile_basis, landmarks[1], 0.05)
    skin, smiling_skin = _unwrap_texture(model, photos[0], pixels), _unwrap_texture(model, photos[1], smiling_pixels)

    below_brows = np.clip((5.2 - model.mean[:, 1:2]) / 0.8, 0, 1) * model.compute_region_weights(0, -1, 9, 12) ** 0.25
    offsets = (smiling - vertices) * below_brows
    is_rigid = np.isin(model.parts, (Part.TEETH, Part.GUMS))
    offsets[is_rigid] = model.shapes["jawOpen"][is_rigid] * 0.4 * _compute_jaw_opening(model, offsets)
    return SyntheticSubject(
        vertices,
        _inpaint_eyes(model, skin),
        _build_eye_texture(model, skin, vertices, project_to_model(pupils)),
        offsets.astype(np.float32),
        _compute_smile_shading(model, skin, smiling_skin),
        _estimate_smile_intensities(model, vertices, offsets),
    )


def _fit_landmarks(
    model: MorphableModel, base: Array, basis: Array, landmarks: Array, ridge: float
) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Vertices that match the landmarks, their pixel coordinates, and a function from pixels to model coordinates."""
    target = landmarks[landmark_indices.IBUG68, :2] * [1, -1]
    vertex_indices = model.landmarks
    shape = base[vertex_indices]
    for _ in range(6):
        scale, rotation, shift = _fit_weak_perspective(shape, target)
        design = (basis[:, vertex_indices] @ rotation[:2].T * _LANDMARK_WEIGHTS[:, None]).reshape(len(basis), -1)
        error = ((target - shift) / scale - base[vertex_indices] @ rotation[:2].T) * _LANDMARK_WEIGHTS[:, None]
        weights = np.linalg.solve(design @ design.T + ridge**2 * np.eye(len(basis)), design @ error.ravel())
        shape = base[vertex_indices] + np.tensordot(weights, basis[:, vertex_indices], 1)
    camera_vertices = (base + np.tensordot(weights, basis, 1)) @ rotation.T
    residual = ((target - shift) / scale - camera_vertices[vertex_indices, :2]) * _LANDMARK_WEIGHTS[:, None]
    # Anchors far from the face stop the warp from growing toward the neck and hair.
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    anchors = np.c_[np.cos(angles), np.sin(angles)] * [11, 13] + camera_vertices[vertex_indices, :2].mean(0)
    warp = RBFInterpolator(
        np.r_[camera_vertices[vertex_indices, :2], anchors], np.r_[residual, anchors * 0], smoothing=0.05
    )
    camera_vertices[:, :2] += warp(camera_vertices[:, :2])
    vertices = (camera_vertices @ rotation).astype(np.float32)
    pixels = (camera_vertices[:, :2] * scale + shift) * [1, -1]

    def project_to_model(xy: Array) -> Array:
        flat = (xy * [1, -1] - shift) / scale
        return np.asarray(np.c_[flat, np.full(len(xy), camera_vertices[vertex_indices[36:48], 2].mean())] @ rotation)

    return vertices, pixels, project_to_model


def _fit_weak_perspective(shape: Array, target: Array) -> tuple[float, Array, Array]:
    affine = np.linalg.lstsq(np.c_[shape, np.ones(len(shape))], target, rcond=None)[0]
    u, scales, vt = np.linalg.svd(affine[:3].T, full_matrices=False)
    rotation = np.vstack([u @ vt, np.cross(*(u @ vt))])
    scale = float(scales.mean())
    return scale, rotation, (target - scale * shape @ rotation[:2].T).mean(0)


def _unwrap_texture(model: MorphableModel, photo: BgrArray, pixels: Array) -> BgrArray:
    """The photo in texture space, with the studio backdrop inpainted."""
    outside = model.triangles[np.isin(model.parts[model.triangles[:, 0]], (Part.SKIN, Part.EYEBALL))]
    flat = np.c_[model.uv, model.mean[:, 2]]
    (x, y), nearest = rasterize(flat, outside, (pixels - 0.5).astype(np.float32), TEXTURE_SIZE)
    texture = cv2.remap(photo, x, y, cv2.INTER_CUBIC)
    face = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.uint8)
    cv2.ellipse(face, (TEXTURE_SIZE // 2, TEXTURE_SIZE // 2 - 20), (88, 125), 0, 0, 360, 1, -1)
    backdrop = (texture.min(2) > 165) & (np.ptp(texture, axis=2) < 22) & (face == 0)
    holes = (cv2.dilate(backdrop.astype(np.uint8), np.ones((5, 5))) > 0) | (nearest < 0)
    return cv2.inpaint(texture, holes.astype(np.uint8), 3, cv2.INPAINT_TELEA)


def _get_outline(model: MorphableModel, ring: slice) -> list[Array]:
    return [model.uv[model.landmarks[ring]].round().astype(np.int32)]


def _inpaint_eyes(model: MorphableModel, skin: BgrArray) -> BgrArray:
    """Removes the sclera from the skin texture, where it would stretch over closing lids."""
    openings = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.uint8)
    for ring in _EYES:
        cv2.fillPoly(openings, _get_outline(model, ring), 1)
    return cv2.inpaint(skin, openings, 2, cv2.INPAINT_TELEA)


def _build_eye_texture(model: MorphableModel, skin: BgrArray, vertices: Array, pupils: Array) -> BgrArray:
    """Eyeball texture: the photo where the eye is visible, and synthesised where the lids occlude it."""
    eyes = np.empty_like(skin)
    rows, columns = np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE]
    for side, (ring, pupil) in enumerate(zip(_EYES, pupils, strict=True)):
        vertex_indices = model.landmarks[ring]
        x, y = project_to_texture(pupil - (vertices[vertex_indices] - model.mean[vertex_indices]).mean(0))
        radius = np.hypot(columns - x, rows - y)[..., None] / PIXELS_PER_CM
        opening = cv2.fillPoly(np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.uint8), _get_outline(model, ring), 1)
        opening = cv2.erode(opening, np.ones((3, 3)))
        iris = np.median(skin[(opening > 0) & (np.abs(radius[..., 0] - 0.38) < 0.12)], axis=0)
        white = np.percentile(skin[(opening > 0) & (radius[..., 0] > 0.6)], 80, axis=0)
        painted = iris * np.clip(radius / 0.25, 0, 1) ** 2 + (white - iris) * np.clip((radius - 0.55) / 0.1, 0, 1)
        visibility = cv2.GaussianBlur(opening.astype(np.float32), (0, 0), 1)[..., None]
        half = slice(side * TEXTURE_SIZE // 2, (side + 1) * TEXTURE_SIZE // 2)
        eyes[:, half] = (skin * visibility + painted * (1 - visibility))[:, half]
    return eyes


def _compute_smile_shading(model: MorphableModel, neutral: BgrArray, smiling: BgrArray) -> Array:
    before, after = (np.log(cv2.GaussianBlur(x.mean(2, dtype=np.float32), (0, 0), 1) + 10) for x in (neutral, smiling))
    mask = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    cv2.ellipse(mask, (TEXTURE_SIZE // 2, TEXTURE_SIZE // 2), (98, 112), 0, 0, 360, 1, -1)
    mask[: TEXTURE_SIZE // 2 - 72] = 0
    for ring in (*_EYES, slice(48, 60)):  # eyes and teeth are drawn, not shaded
        outline = _get_outline(model, ring)
        cv2.polylines(cv2.fillPoly(mask, outline, 0), outline, True, 0, 4)
    ratio = after - before
    return np.asarray((ratio - np.median(ratio[mask > 0])) * cv2.GaussianBlur(mask, (0, 0), 2), np.float32)


def _compute_jaw_opening(model: MorphableModel, offsets: Array) -> float:
    chin = model.landmarks[8]
    return max(0.0, float(offsets[chin, 1] / model.shapes["jawOpen"][chin, 1]))


def _estimate_smile_intensities(model: MorphableModel, vertices: Array, offsets: Array) -> dict[str, float]:
    neutral, displacement = vertices[model.landmarks], offsets[model.landmarks]
    pull = np.mean([displacement[48, :2] @ [-0.8, 0.6], displacement[54, :2] @ [0.8, 0.6]])
    upper, lower = [37, 38, 43, 44], [41, 40, 47, 46]
    narrowing = (displacement[lower, 1] - displacement[upper, 1]).mean() / (
        neutral[upper, 1] - neutral[lower, 1]
    ).mean()
    corner_pull = float(np.clip(1.7 + 2.5 * pull, 2.2, 5))
    return {
        "AU12": corner_pull,
        "AU06": float(np.clip(0.4 * corner_pull + 5 * narrowing, 0.5, 5)),
        "AU07": float(np.clip(5 * narrowing, 0, 3)),
        "AU10": float(np.clip(6 * (displacement[62, 1] - 0.25), 0, 3)),
    }
