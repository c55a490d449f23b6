"""Fits the face network on the labelled table."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from mien.core.arrays import Array
from mien.tracking import landmark_indices
from mienctl.export.face_network import HEAD_SIZES
from mienctl.training.network import losses
from mienctl.training.network.augmentation import Batch, BatchSampler
from mienctl.training.network.model import FaceNetwork
from mienctl.training.network.optimization import Muon, minimize_losses
from mienctl.training.network.samples import SampleTable


def fit_student(
    table: SampleTable,
    occluders: Array,
    mean_shape: Array,
    schedule: Iterable[float],
    batch_size: int,
    seed: int,
    report: Callable[[str], None],
) -> dict[str, Array]:
    """Takes one step for each progress value of `schedule`. Returns the weights for `export_face_network`."""
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    sampler, network = BatchSampler(table, occluders, mean_shape, device), FaceNetwork().to(device).train()
    shape_mean, shape_basis = _fit_shape_basis(sampler, batch_size)
    matrices = [layer.weight for layer in network.layers[1:]]
    others = [parameter for parameter in network.parameters() if all(parameter is not x for x in matrices)]
    optimizers = [
        Muon(matrices, 3e-3, 0.1),
        torch.optim.AdamW(others, 2e-3, weight_decay=0.05, fused=True),
    ]

    def compute_losses() -> dict[str, Tensor]:
        batch = sampler.sample_batch(batch_size)
        outputs = network(batch["image"])
        return _compute_losses(outputs | {"landmarks": torch.addmm(shape_mean, outputs["shape"], shape_basis)}, batch)

    minimize_losses(compute_losses, optimizers, schedule, report)
    shape_model = {"shape_mean": shape_mean.cpu().numpy(), "shape_basis": shape_basis.cpu().numpy()}
    return network.eval().export_weights() | shape_model


def _fit_shape_basis(sampler: BatchSampler, batch_size: int) -> tuple[Tensor, Tensor]:
    """The mean (1404,) and the scaled principal components (count, 1404) of the landmarks in the view."""
    batches = [sampler.sample_batch(batch_size) for _ in range(8192 // batch_size)]
    shapes = torch.cat([batch["landmarks"][batch["centering"] == 1] for batch in batches]).flatten(1)
    shapes = shapes[shapes[:, 0].isfinite()].double()
    variances, components = torch.linalg.eigh(shapes.T.cov())
    basis = (components * variances.clamp(min=0).sqrt()).T[-HEAD_SIZES["shape"] :]
    return shapes.mean(0).float(), basis.float()


def _compute_losses(outputs: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    weight = batch["centering"]
    is_face = (batch["is_face"] != 0).float()
    landmarks = outputs["landmarks"].view(-1, landmark_indices.COUNT, 3)
    side_levels = outputs["side_levels"].view(batch["side_levels"].shape)
    gaze = outputs["pose"].detach() + outputs["gaze_offset"]
    return {
        "landmarks": 18
        * losses.compute_distance_loss(landmarks, batch["landmarks"], weight * batch["landmark_weight"], 0.005),
        "region": 14 * losses.compute_distance_loss(outputs["region"], batch["region"], weight + 0.3 * is_face, 0.005),
        "pose": 0.16 * losses.compute_distance_loss(outputs["pose"], batch["pose"], weight, 1),
        "gaze": 0.15 * losses.compute_distance_loss(gaze, batch["gaze"], weight, 2),
        "confidence": 2
        * losses.compute_binary_loss(outputs["confidence"][:, 0], batch["is_face"], torch.ones_like(weight)),
        "visibility": 1.5 * losses.compute_binary_loss(outputs["visibility"], batch["visibility"], weight),
        "levels": 7 * losses.compute_level_loss(outputs["levels"], batch["levels"], weight),
        "sides": losses.compute_level_loss(side_levels, batch["side_levels"], weight),
        "asymmetry": 7.5 * losses.compute_distance_loss(side_levels.diff(), batch["side_levels"].diff(), weight, 1.5),
        "emotions": 2.5 * losses.compute_emotion_loss(outputs["emotions"], batch["emotions"], weight),
        "identity": 0.25 * losses.compute_identity_loss(outputs["signature"], batch["identity"], weight),
    }
