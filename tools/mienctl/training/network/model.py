"""The face network in PyTorch, and its conversion to plain layers."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mien.core.arrays import Array
from mienctl.export.face_network import HEAD_SIZES, INPUT_SIZE, LAYER_PLAN
from mienctl.training.network.augmentation import normalize_images

_EMBEDDING_SIZE = 256
_OUTPUT_SCALES = {"region": 0.1, "pose": 15.0, "gaze_offset": 10.0}


class _Layer(nn.Module):
    """Convolution and batch normalisation. The kernel is stored as a matrix, which Muon requires."""

    def __init__(self, input_count: int, output_count: int, kernel_size: int, stride: int) -> None:
        super().__init__()
        self.stride, self.kernel_shape = stride, (output_count, input_count, kernel_size, kernel_size)
        self.weight = nn.Parameter(nn.init.kaiming_normal_(torch.empty(self.kernel_shape)).flatten(1))
        self.normalization = nn.BatchNorm2d(output_count, momentum=0.02)

    def forward(self, features: Tensor) -> Tensor:
        kernel = self.weight.view(self.kernel_shape).contiguous(memory_format=torch.channels_last)
        padding = (self.kernel_shape[2] - 1) // 2
        return self.normalization(functional.conv2d(features, kernel, None, self.stride, padding))

    def fold_normalization(self) -> tuple[Tensor, Tensor]:
        return _fold_normalization(self.weight.view(self.kernel_shape), self.normalization)


class FaceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers, channel_count = nn.ModuleList(), 1
        for plan in LAYER_PLAN:
            layer = _Layer(channel_count, plan.channel_count, plan.kernel_size, plan.stride)
            if plan.is_residual:
                nn.init.constant_(layer.normalization.weight, 0.3)
            self.layers.append(layer)
            channel_count = plan.channel_count
        feature_count = self._extract_features(torch.zeros(2, 1, *INPUT_SIZE)).shape[1]
        self.dense = nn.ModuleList(
            nn.Sequential(nn.Linear(count, _EMBEDDING_SIZE, bias=False), nn.BatchNorm1d(_EMBEDDING_SIZE, momentum=0.02))
            for count in (feature_count, _EMBEDDING_SIZE)
        )
        self.head = nn.Linear(_EMBEDDING_SIZE, sum(HEAD_SIZES.values()))
        scales = [_OUTPUT_SCALES.get(name, 1.0) for name, size in HEAD_SIZES.items() for _ in range(size)]
        self.register_buffer("output_scales", torch.tensor(scales))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """`images` is (batch, 1, *INPUT_SIZE) from 0 to 1. Returns the outputs of HEAD_SIZES."""
        hidden = self.dense[0](self._extract_features(normalize_images(images))).relu()
        outputs = self.head(hidden + self.dense[1](hidden).relu()) * self.output_scales
        return dict(zip(HEAD_SIZES, outputs.split([*HEAD_SIZES.values()], 1), strict=True))

    def _extract_features(self, features: Tensor) -> Tensor:
        features = features.contiguous(memory_format=torch.channels_last)
        for plan, layer in zip(LAYER_PLAN, self.layers, strict=True):
            activations = layer(features).relu()
            features = features + activations if plan.is_residual else activations
        return features.flatten(1)

    @torch.no_grad()
    def export_weights(self) -> dict[str, Array]:
        """Weights and biases with the normalisations folded in, named as `export_face_network` expects."""
        layers = {f"layer{index}": layer.fold_normalization() for index, layer in enumerate(self.layers)}
        layers |= {
            f"dense{index}": _fold_normalization(pair[0].weight, pair[1]) for index, pair in enumerate(self.dense)
        }
        layers["head"] = self.head.weight * self.output_scales[:, None], self.head.bias * self.output_scales
        return {
            f"{name}_{part}": np.asarray(values.cpu())
            for name, pair in layers.items()
            for part, values in zip(("weight", "bias"), pair, strict=True)
        }


def _fold_normalization(weight: Tensor, normalization: nn.Module) -> tuple[Tensor, Tensor]:
    gain = normalization.weight / (normalization.running_var + normalization.eps).sqrt()
    return weight * gain.view(-1, *[1] * (weight.dim() - 1)), normalization.bias - gain * normalization.running_mean
