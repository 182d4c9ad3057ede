"""Muon for large weight matrices, combined with AdamW for all other parameters."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
MAX_GRADIENT_NORM = 5.0
ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to this, so that both optimizers share a learning rate


class MuonWithAdamW:
    def __init__(
        self,
        network: torch.nn.Module,
        weight_decay: float,
        min_matrix_dim: float = 64,
        newton_schulz_steps: int = 5,
    ) -> None:
        """Assign Muon to the weights whose two dimensions are both at least `min_matrix_dim`.

        Each Newton-Schulz step equalizes singular values three times smaller than the previous step did.
        """
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        matrices: list[Tensor] = []
        other_parameters: list[Tensor] = []
        for parameter in self.parameters:
            if parameter.ndim and min(len(parameter), parameter[0].numel()) >= min_matrix_dim:
                matrices.append(parameter)
            else:
                other_parameters.append(parameter)
        self.optimizers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(other_parameters, lr=0, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
        ]
        if matrices:
            self.optimizers.append(
                Muon(matrices, lr=0, weight_decay=weight_decay, newton_schulz_steps=newton_schulz_steps)
            )

    def backward_and_step(self, loss: Tensor, learning_rate: float) -> float:
        """Update the parameters to reduce `loss`, and return its value."""
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM, foreach=True)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()


class Muon(torch.optim.Optimizer):
    """Momentum that is orthogonalized before each step (Jordan et al., 2024).

    `torch.optim.Muon` always computes in bfloat16, which most CPUs can only emulate.
    """

    def __init__(
        self, matrices: Sequence[Tensor], lr: float, weight_decay: float, newton_schulz_steps: int
    ) -> None:
        matrices_by_shape = defaultdict(list)
        for matrix in matrices:
            matrices_by_shape[matrix.shape].append(matrix)
        groups = [{"params": group} for group in matrices_by_shape.values()]
        super().__init__(
            groups, {"lr": lr, "weight_decay": weight_decay, "newton_schulz_steps": newton_schulz_steps}
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            directions = []
            for matrix in group["params"]:
                if not self.state[matrix]:
                    self.state[matrix]["velocity"] = torch.zeros_like(matrix)
                velocity = self.state[matrix]["velocity"].lerp_(matrix.grad, 1 - MOMENTUM)
                directions.append(_view_channels_last(matrix.grad.lerp_(velocity, MOMENTUM)))
            updates = _orthogonalize(torch.stack(directions).flatten(2), group["newton_schulz_steps"])
            step_size = group["lr"] * ADAM_UPDATE_RMS * max(updates.shape[1:]) ** 0.5
            for matrix, update in zip(group["params"], updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                view = _view_channels_last(matrix)
                view.sub_(update.reshape(view.shape), alpha=step_size)


def _view_channels_last(weight: Tensor) -> Tensor:
    """Return a view in memory order, in which a convolution's input channels are the last axis."""
    return weight.movedim(1, -1)


def _orthogonalize(matrices: Tensor, step_count: int) -> Tensor:
    """Move all singular values close to 1 with Newton-Schulz iterations.

    Each iteration multiplies by a polynomial of the Gram matrix. Accumulating these small matrices halves
    the work, but requires float32.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT.contiguous(), step_count).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    gram = x @ x.mT
    product = polynomial = _evaluate_polynomial(gram)
    for _ in range(step_count - 1):
        gram = polynomial @ gram @ polynomial
        polynomial = _evaluate_polynomial(gram)
        product = polynomial @ product
    return product @ x


def _evaluate_polynomial(gram: Tensor) -> Tensor:
    polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    polynomial.diagonal(dim1=1, dim2=2).add_(3.4445)
    return polynomial
