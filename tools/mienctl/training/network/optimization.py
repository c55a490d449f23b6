"""The training loop, and the optimizer of the convolutions."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

_WARMUP = 0.04
_DECAY_START = 0.35
_REPORT_INTERVAL = 0.1


def minimize_losses(
    compute_losses: Callable[[], dict[str, Tensor]],
    optimizers: list[torch.optim.Optimizer],
    schedule: Iterable[float],
    report: Callable[[str], None],
) -> None:
    """Take one step for each value of `schedule`, which is the progress from 0 to 1.

    The learning rates rise to their initial values, stay, and decay linearly to 0.
    """
    groups = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    parameters = [parameter for group, _ in groups for parameter in group["params"]]
    next_report = 0.0
    for step_index, progress in enumerate(schedule):
        for group, peak in groups:
            group["lr"] = peak * min(progress / _WARMUP, 1, (1 - progress) / (1 - _DECAY_START))
        losses = compute_losses()
        torch.stack([*losses.values()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(parameters, 5.0)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if progress >= next_report:
            next_report += _REPORT_INTERVAL
            report(f"step {step_index}: " + ", ".join(f"{name} {loss:.3f}" for name, loss in losses.items()))


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates (Jordan et al. 2024), for matrices with more columns than rows.

    PyTorch's own version computes in bfloat16, which most CPUs only emulate. Updates have the size of AdamW's.
    """

    def __init__(self, matrices: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix)).lerp_(matrix.grad, 0.07)
            update = matrix.grad.lerp(momentum, 0.93)
            update /= update.norm() + 1e-9
            for _ in range(5):  # a Newton-Schulz iteration that drives the singular values toward 1
                gram = update @ update.T
                update = torch.addmm(
                    update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
                )
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(update, alpha=-0.2 * group["lr"] * max(matrix.shape) ** 0.5)
