"""The training step and the validation step of the generator."""

import copy

import numpy as np
import torch

from layoutsynth.diffusion.modeling.network import LayoutDiffusionModel
from layoutsynth.diffusion.modeling.noise_schedule import create_torch_generator
from layoutsynth.diffusion.training.data import TrainingData, sample_training_batch
from layoutsynth.training.device import create_autocast
from layoutsynth.training.history import TrainingHistory
from layoutsynth.training.loop import TrainingStep
from layoutsynth.training.optimizers import MuonWithAdamW

WEIGHT_DECAY = 0.1
BATCH_BOX_COUNT = 1024
SMALL_DATASET_BATCH_BOX_COUNT = 512
EMA_RATE = 20  # the average spans about the last `1 / EMA_RATE` of the completed steps


class Trainer:
    """A network, the exponential moving average (EMA) of its weights, and the best such average so far."""

    def __init__(
        self, network: LayoutDiffusionModel, data: TrainingData, device: torch.device, seed: int
    ) -> None:
        self.data = data
        self.device = device
        self.seed = seed
        self.network = network.to(device).train()
        self.ema_network = copy.deepcopy(network).eval()
        self.best_network = copy.deepcopy(network).eval()
        self.optimizer = MuonWithAdamW(network, WEIGHT_DECAY, min_matrix_dim=network.config.width)

    def collect_networks(self) -> torch.nn.Module:
        """Return all three networks as one module, for checkpoints."""
        return torch.nn.ModuleList([self.network, self.ema_network, self.best_network])

    def train_step(self, step: TrainingStep) -> float:
        """Update the network and its average, and return the mean loss per box."""
        step_count = step.number + 1
        rng = np.random.default_rng([self.seed, step_count])
        torch_generator = create_torch_generator(rng)
        box_count = SMALL_DATASET_BATCH_BOX_COUNT if self.data.is_small_dataset else BATCH_BOX_COUNT
        batch = sample_training_batch(self.data, box_count, rng)
        with torch.random.fork_rng([]), create_autocast(self.device):
            torch.manual_seed(rng.integers(2**62))  # for dropout
            loss = self.network.compute_loss(batch.to(self.device), torch_generator) / batch.box_count
        loss_value = self.optimizer.backward_and_step(loss, step.learning_rate)
        self._update_ema(step_count)
        return loss_value

    def validate(self, history: TrainingHistory) -> None:
        """Append the validation loss to `history`, and copy the average if its loss is the lowest so far.

        Without validation data, the latest average counts as the best.
        """
        losses = history.validation_losses
        if self.data.validation_batches:
            losses.append(self._compute_validation_loss())
        if not losses or losses[-1] == min(losses):
            self.best_network.load_state_dict(self.ema_network.state_dict())

    @torch.no_grad()
    def _update_ema(self, step_count: int) -> None:
        weight = min(1, EMA_RATE / step_count)
        for average, parameter in zip(self.ema_network.parameters(), self.network.parameters(), strict=True):
            average.lerp_(parameter, weight)

    @torch.no_grad()
    def _compute_validation_loss(self) -> float:
        batches = self.data.validation_batches
        torch_generator = torch.Generator().manual_seed(0)  # fixed noise makes the losses comparable
        with create_autocast(self.device):
            total_loss = sum(
                self.ema_network.compute_loss(batch.to(self.device), torch_generator).item()
                for batch in batches
            )
        return total_loss / sum(batch.box_count for batch in batches)
