"""The state of a training between two steps, in one safetensors file."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from layoutsynth.storage.atomic_write import atomic_output_file
from layoutsynth.training.history import TrainingHistory

CHECKPOINT_INTERVAL_SECONDS = 60


@dataclass
class Checkpointer:
    path: Path | None  # None disables checkpoints
    cache_key: str  # a hash of the data and settings; a checkpoint with another key is ignored
    network: torch.nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    interval_seconds: float | None = None  # by default `CHECKPOINT_INTERVAL_SECONDS`
    _last_save_time: float = field(default_factory=time.monotonic)
    _history: TrainingHistory | None = None

    def save_if_due(self, history: TrainingHistory) -> None:
        interval = CHECKPOINT_INTERVAL_SECONDS if self.interval_seconds is None else self.interval_seconds
        if not self.path or time.monotonic() - self._last_save_time < interval:
            return
        metadata = {"key": self.cache_key, "history": msgspec.json.encode(history).decode()}
        with atomic_output_file(self.path) as temporary_path:
            temporary_path.write_bytes(save(self._collect_tensors(), metadata))
        self._last_save_time = time.monotonic()

    def restore(self) -> TrainingHistory:
        """Load the network and optimizer states, and return the saved history or an empty one.

        Only the first call reads the file.
        """
        if self._history is None:
            self._history = self._read_checkpoint()
        return self._history

    def _read_checkpoint(self) -> TrainingHistory:
        if not self.path or not self.path.exists():
            return TrainingHistory()
        with safe_open(self.path, "pt") as file:
            metadata = file.metadata()
        if metadata.get("key") != self.cache_key:
            return TrainingHistory()
        tensors = load_file(self.path)
        self.network.load_state_dict({name: value for name, value in tensors.items() if "/" not in name})
        for optimizer_index, optimizer in enumerate(self.optimizers):
            prefix = f"{optimizer_index}/"
            _restore_optimizer(
                optimizer, {name: value for name, value in tensors.items() if name.startswith(prefix)}
            )
        return msgspec.json.decode(metadata["history"], type=TrainingHistory)

    def _collect_tensors(self) -> dict[str, torch.Tensor]:
        tensors = dict(self.network.state_dict())
        for optimizer_index, optimizer in enumerate(self.optimizers):
            for parameter_index, state in optimizer.state_dict()["state"].items():
                tensors |= {
                    f"{optimizer_index}/{parameter_index}/{name}": value for name, value in state.items()
                }
        # safetensors rejects tensors that share memory, so tied weights are copied.
        reference_counts = Counter(value.data_ptr() for value in tensors.values())
        return {
            name: (value.clone() if reference_counts[value.data_ptr()] > 1 else value).contiguous()
            for name, value in tensors.items()
        }


def _restore_optimizer(optimizer: torch.optim.Optimizer, tensors: dict[str, torch.Tensor]) -> None:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        _, index, name = key.split("/")
        # Fused optimizers require each state tensor to have the memory layout of its parameter.
        template = parameters[int(index)] if value.ndim else value
        state[int(index)][name] = torch.empty_like(template).copy_(value)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
