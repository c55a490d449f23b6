"""Draws training batches and augments them on the training device: geometry, occluders, image borders and light."""

import math

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor
from torch.nn import functional

from mien.core.arrays import Array
from mienctl.export import face_network
from mienctl.export.face_network import AUS, MAX_DEVIATION, MIN_VARIANCE, SIDED_AUS
from mienctl.training.network.occluders import EYE_LINE, MOUTH_LINE
from mienctl.training.network.samples import CROP_SIZE, PIXELS_PER_UNIT, SampleTable, Source

Batch = dict[str, Tensor]
"""A table's columns in the view's face units, plus `region`, `is_face` and the weight `centering`."""

_HALF_SIDE = CROP_SIZE / 2 / PIXELS_PER_UNIT
_RIGHT_EYE, _LEFT_EYE, _MOUTH = [33, 159, 133, 145], [362, 386, 263, 374], [61, 0, 291, 17, 13, 81, 311, 178, 402]
_IS_UPPER_AU = [int(au[2:]) < 10 or au == "AU45" for au in AUS]
_JITTER = [[0.035, 0.035, 0.03, 0.04], [0.09, 0.09, 0.08, 0.12], [0.24, 0.24, 0.2, 0.3], [1.1, 1.1, 0.7, 1.2]]
"""Standard deviations of x, y, log scale and rotation: steady tracking, movement, detection, and misses."""
_JITTER_SHARES = [0.7, 0.16, 0.11, 0.03]
_OCCLUDED_SHARE = 0.22
_RARE_AUS, _RARE_SAMPLE_FACTOR = ("AU11", "AU18", "AU23", "AU28"), 2.5
"""Samples with these AUs are drawn that much more often."""
_SOURCE_SHARES = {
    Source.RENDER: 0.22,
    Source.RENDER_TRANSFER: 0.14,
    Source.CREMA: 0.18,
    Source.CREMA_TRANSFER: 0.24,
    Source.FAIRFACE: 0.13,
    Source.LONDON: 0.01,
    Source.POINTING: 0.015,
    Source.NON_FACE: 0.05,
    Source.WINK: 0.015,
}


class BatchSampler:
    """Holds a table, and `occluders` of shape (count, 4, CROP_SIZE, CROP_SIZE), on `device`."""

    def __init__(self, table: SampleTable, occluders: Array, mean_shape: Array, device: str) -> None:
        self._device = device
        self._table = {name: self._to_tensor(column) for name, column in table.items()}
        self._occluders = self._to_tensor(occluders)
        self._mirror_order = self._to_tensor(linear_sum_assignment(cdist(mean_shape, mean_shape * [-1, 1, 1]))[1])
        anchor_indices = _RIGHT_EYE + _LEFT_EYE + _MOUTH
        self._anchor_indices = self._to_tensor(anchor_indices)
        self._default_anchors = self._to_tensor((mean_shape - mean_shape.mean(0))[anchor_indices, :2]).float()
        self._sprite_anchors = self._to_tensor([[-0.37, EYE_LINE], [0.37, EYE_LINE], [0, MOUTH_LINE]])
        self._jitter, self._is_upper_au = self._to_tensor(_JITTER), self._to_tensor(_IS_UPPER_AU)
        self._sided_indices = self._to_tensor([*map(AUS.index, SIDED_AUS)])
        y, x = (
            (torch.arange(size, device=device) + 0.5 - size / 2) / face_network.PIXELS_PER_UNIT
            for size in face_network.INPUT_SIZE
        )
        self._grid = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)
        self._blur_offsets = torch.arange(-4, 5, device=device)
        order = np.argsort(table["identity"], kind="stable")
        first, last = (np.searchsorted(table["identity"][order], table["identity"], side) for side in ("left", "right"))
        self._identity_order, self._identity_start, self._identity_count = map(
            self._to_tensor, (order, first, last - first)
        )
        counts = np.bincount(table["source"], minlength=len(Source)).clip(1)
        weights = (np.array([_SOURCE_SHARES[source] for source in Source]) / counts)[table["source"]]
        has_rare_au = (table["levels"][:, [*map(AUS.index, _RARE_AUS)]] > 2).any(1)
        weights *= np.where(has_rare_au, _RARE_SAMPLE_FACTOR, 1)
        self._row_distribution = self._to_tensor(weights.cumsum() / weights.sum())
        self._jitter_distribution = self._to_tensor(np.cumsum(_JITTER_SHARES, dtype=np.float32)[:-1])

    def sample_batch(self, batch_size: int) -> Batch:
        """The last eighth of the rows repeats identities of the first eighth, for the contrastive loss."""
        draws = torch.rand(batch_size - batch_size // 8, device=self._device, dtype=torch.float64)
        rows = torch.searchsorted(self._row_distribution, draws)
        first = rows[: batch_size // 8]
        offsets = (self._draw_uniform(len(first)) * 0.9999 * self._identity_count[first]).long()
        rows = torch.cat([rows, self._identity_order[self._identity_start[first] + offsets]])
        batch = {name: column[rows] for name, column in self._table.items()}
        stretch = self._mirror_labels(batch)
        positions = self._jitter_view(batch)
        lower, upper = self._sample_image_bounds(batch_size)
        clamped = torch.minimum(torch.maximum(positions, lower[:, None, None]), upper[:, None, None])
        image = _sample_image(batch["image"][:, None], clamped / stretch[:, None, None])
        covered = torch.zeros(batch["anchors"].shape[:2], device=self._device)
        part = slice(batch_size // 8, batch_size // 8 + round(batch_size * _OCCLUDED_SHARE))
        image[part], covered[part] = self._paste_occluders(image[part], batch["anchors"][part], positions[part])
        image = self._vary_light(image)
        is_filled = (clamped != positions).any(-1)[:, None] & (self._draw_uniform(batch_size, 1, 1, 1) < 0.75)
        fill = torch.where(self._draw_uniform(batch_size, 1, 1, 1) < 0.8, 0.5, self._draw_uniform(batch_size, 1, 1, 1))
        batch["image"] = torch.where(is_filled, fill, image)
        is_outside = ((batch["anchors"] < lower[:, None]) | (batch["anchors"] > upper[:, None])).any(-1)
        self._mask_covered_labels(batch, torch.maximum(covered, is_outside.float()))
        return batch

    def _to_tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, device=self._device)

    def _draw_uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self._device)

    def _draw_normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self._device)

    def _mirror_labels(self, batch: Batch) -> Tensor:
        """Mirror half of the samples and stretch all a little. Returns the (batch, 2) factors applied to x and y."""
        count = len(batch["pose"])
        is_mirrored = self._draw_uniform(count, 1, 1) < 0.5
        sign = 1 - 2 * is_mirrored[:, 0].float()
        stretch = torch.cat([sign, 1 + 0.02 * self._draw_normal(count, 1)], 1)
        landmarks = torch.where(is_mirrored, batch["landmarks"][:, self._mirror_order], batch["landmarks"]).float()
        landmarks[..., :2] *= stretch[:, None]
        batch["landmarks"] = landmarks
        batch["side_levels"] = torch.where(is_mirrored, batch["side_levels"].flip(2), batch["side_levels"])
        for name in ("pose", "gaze"):
            batch[name][:, :1] *= sign
        anchors = landmarks[:, self._anchor_indices, :2]
        batch["anchors"] = torch.where(anchors.isnan(), self._default_anchors, anchors)
        return stretch

    def _jitter_view(self, batch: Batch) -> Tensor:
        """Move the view at random. Returns its pixels' positions in face units, shape (batch, height, width, 2)."""
        count = len(batch["pose"])
        level = torch.bucketize(self._draw_uniform(count), self._jitter_distribution)
        jitter = self._draw_normal(count, 4) * self._jitter[level]
        shift, log_scale, angle = jitter[:, None, :2], jitter[:, 2], jitter[:, 3]
        scale = log_scale.exp()[:, None, None]
        rotation = torch.stack([angle.cos(), angle.sin(), -angle.sin(), angle.cos()], 1).view(-1, 2, 2)
        landmarks = batch["landmarks"]
        batch["landmarks"] = torch.cat([(landmarks[..., :2] - shift) @ rotation.mT, landmarks[..., 2:]], 2) / scale
        center = (-shift @ rotation.mT / scale)[:, 0]
        distance = (jitter / self._jitter[2]).abs().amax(1)
        region = torch.cat([center, -jitter[:, 2:]], 1)
        batch["region"] = torch.where(landmarks[:, 0, :1].isnan() | (distance > 3)[:, None], math.nan, region)
        is_face = torch.where(distance < 2.4, 1.0, torch.where(distance > 4, 0.0, math.nan))
        batch["is_face"] = torch.where(batch["source"] == Source.NON_FACE, 0.0, is_face)
        batch["centering"] = (1.7 - distance).clamp(0, 1) * (batch["source"] != Source.NON_FACE)
        x_axis, y_axis = (rotation * scale)[:, None, None].unbind(3)
        return self._grid[..., :1] * x_axis + self._grid[..., 1:] * y_axis + shift[:, None]

    def _sample_image_bounds(self, count: int) -> tuple[Tensor, Tensor]:
        """The corners of the camera's image in face units: mostly far away, else a tight crop or one near edge."""
        kind = self._draw_uniform(count, 1)
        tight = 0.72 + 0.4 * self._draw_uniform(count, 4)
        is_near = self._draw_uniform(count, 4) < 0.3
        edge = torch.where(is_near, 1.1 * self._draw_uniform(count, 4) ** 0.7, 9.0)
        extents = torch.where(kind < 0.1, tight, torch.where(kind < 0.1 + 0.2 * _OCCLUDED_SHARE, edge, 9.0))
        return -extents[:, :2], extents[:, 2:]

    def _paste_occluders(self, image: Tensor, anchors: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the image, and how far each anchor is covered."""
        count = len(image)
        centers = torch.stack([anchors[:, :4].mean(1), anchors[:, 4:8].mean(1), anchors[:, 8:].mean(1)], 1)
        inverse = torch.linalg.inv_ex(functional.pad(centers, (0, 1), value=1.0)).inverse
        affine = (inverse @ (self._sprite_anchors + 0.02 * self._draw_normal(count, 1, 2))).nan_to_num(0, 0, 0)
        x_axis, y_axis, offset = affine[:, None, None].unbind(3)
        sprites = self._occluders[torch.randint(len(self._occluders), (count,), device=self._device)]
        points = torch.cat([positions.flatten(1, 2), anchors], 1)[:, None]
        planes = _sample_image(sprites, points[..., :1] * x_axis + points[..., 1:] * y_axis + offset)[:, :, 0]
        gray, alpha, _, skin_weight = planes[..., : -anchors.shape[1]].unflatten(2, image.shape[2:]).split(1, 1)
        skin = _get_center(image).mean((2, 3), keepdim=True)
        gray = gray * (1 + skin_weight * (2.2 * skin - 1))
        return image + alpha * (gray - image), planes[:, 2, -anchors.shape[1] :]

    def _mask_covered_labels(self, batch: Batch, covered: Tensor) -> None:
        shares = torch.stack([covered[:, :8].mean(1), covered[:, 8:].mean(1)], 1)
        is_hidden = (shares > 0.2) | (batch["visibility"] == 0)
        batch["visibility"] = torch.where(shares < 0.2, batch["visibility"], torch.where(shares > 0.45, 0.0, math.nan))
        is_au_hidden = torch.where(self._is_upper_au, is_hidden[:, :1], is_hidden[:, 1:])
        batch["levels"] = batch["levels"].masked_fill(is_au_hidden, math.nan)
        batch["side_levels"] = batch["side_levels"].masked_fill(is_au_hidden[:, self._sided_indices, None], math.nan)
        batch["gaze"] = batch["gaze"].masked_fill(is_hidden[:, :1], math.nan)
        batch["emotions"] = batch["emotions"].masked_fill(is_hidden.any(1, keepdim=True), math.nan)
        is_face_hidden = shares.amin(1) > 0.75
        batch["is_face"] = torch.where(is_face_hidden, 0.0, batch["is_face"])
        batch["centering"] = batch["centering"] * ~is_face_hidden

    def _vary_light(self, image: Tensor) -> Tensor:
        """Blur or sharpening, uneven light, tone curve, exposure, sensor noise and 8-bit rounding."""
        count, _, height, width = image.shape
        sigma = 0.2 + 1.5 * self._draw_uniform(count, 1, 1) ** 3 * (0.7 + 0.5 * self._draw_uniform(count, 2, 1))
        kernels = (-0.5 * (self._blur_offsets / sigma) ** 2).softmax(2)
        blurred = functional.pad(image.view(1, count, height, width), (4, 4, 4, 4), "replicate")
        blurred = functional.conv2d(blurred, kernels[:, :1, None], groups=count)
        blurred = functional.conv2d(blurred, kernels[:, 1:, :, None], groups=count).view(image.shape)
        sharpening, unevenness, gamma, dimming, noise, haze = self._draw_uniform(6, count, 1, 1, 1)
        image = torch.where(sharpening < 0.12, 2 * image - blurred, blurred)
        field = functional.interpolate(self._draw_normal(count, 1, 4, 4), (height, width), mode="bilinear")
        image = (image * (0.45 * unevenness**2 * field).exp()).clamp(1e-3, 1) ** (1.1 * gamma - 0.5).exp()
        exposure = (0.3 * self._draw_normal(count, 1, 1, 1) - 1.8 * dimming**6).exp()
        exposure = torch.minimum(exposure, 0.72 / _get_center(image).mean((2, 3), keepdim=True))
        image = (image + 0.3 * haze**4 * (1 - image)) * exposure
        image = image + 0.03 * noise**3 * exposure.sqrt() * self._draw_normal(count, 1, height, width)
        return (255 * image.clamp(0, 1)).round() / 255


def normalize_images(images: Tensor) -> Tensor:
    """Standardise (batch, 1, height, width) values from 0 to 1 by the face itself, whatever the background."""
    variance, mean = torch.var_mean(_get_center(images), (2, 3), correction=0, keepdim=True)
    return ((images - mean) * (variance + MIN_VARIANCE / 255**2).rsqrt()).clamp(-MAX_DEVIATION, MAX_DEVIATION)


def _get_center(images: Tensor) -> Tensor:
    height, width = images.shape[2:]
    return images[..., height // 4 : -height // 4, width // 4 : -width // 4]


def _sample_image(images: Tensor, positions: Tensor) -> Tensor:
    """Values from 0 to 1 of uint8 `images` (batch, planes, CROP_SIZE, CROP_SIZE) at `positions` in face units."""
    return functional.grid_sample(images.float(), positions / _HALF_SIDE, "bilinear", "border", False) / 255
