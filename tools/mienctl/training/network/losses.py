"""Loss terms that ignore missing labels. Each takes (batch, ...) tensors and a (batch,) weight."""

import torch
from torch import Tensor
from torch.nn import functional

from mien.core.measurements import PRESENCE_INTENSITY
from mienctl.export.face_network import PRESENCE_SLOPE


def average_known(losses: Tensor, labels: Tensor, weight: Tensor) -> Tensor:
    """The weighted mean of `losses` over the entries whose label is not NaN."""
    weights = labels.isfinite() * weight.view(-1, *[1] * (labels.dim() - 1))
    return (losses * weights).sum() / weights.sum().clamp(min=1)


def compute_distance_loss(outputs: Tensor, labels: Tensor, weight: Tensor, beta: float) -> Tensor:
    """Absolute error, quadratic below `beta`."""
    losses = functional.smooth_l1_loss(outputs, labels.nan_to_num(), reduction="none", beta=beta)
    return average_known(losses, labels, weight)


def compute_binary_loss(logits: Tensor, labels: Tensor, weight: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none")
    return average_known(losses, labels, weight)


def compute_level_loss(outputs: Tensor, labels: Tensor, weight: Tensor) -> Tensor:
    """AU intensity and presence from one output. Active AUs are rare, and weigh more so that they do not shrink."""
    levels = labels.nan_to_num()
    presence = torch.sigmoid(2 * PRESENCE_SLOPE * (levels - PRESENCE_INTENSITY))
    logits = PRESENCE_SLOPE * (outputs - PRESENCE_INTENSITY)
    losses = functional.smooth_l1_loss(outputs, levels, reduction="none", beta=0.7)
    losses = losses + 0.5 * functional.binary_cross_entropy_with_logits(logits, presence, reduction="none")
    return average_known(losses * (1 + 1.5 * presence), labels, weight)


def compute_emotion_loss(logits: Tensor, labels: Tensor, weight: Tensor) -> Tensor:
    losses = functional.kl_div(logits.log_softmax(1), labels.nan_to_num(), reduction="none").sum(1)
    return average_known(losses, labels[:, 0], weight)


def compute_identity_loss(signatures: Tensor, identities: Tensor, weight: Tensor) -> Tensor:
    """The supervised contrastive loss, over the samples whose identity occurs twice in the batch."""
    unit = functional.normalize(signatures)
    is_valid = (weight > 0) & (identities >= 0)
    is_pair = is_valid[:, None] & is_valid & ~torch.eye(len(unit), dtype=torch.bool, device=unit.device)
    is_same = is_pair & (identities[:, None] == identities)
    log_probabilities = (8 * unit @ unit.T).masked_fill(~is_pair, -30).log_softmax(1)
    counts = is_same.sum(1)
    return -((log_probabilities * is_same).sum(1) / counts.clamp(min=1)).sum() / (counts > 0).sum().clamp(min=1)
