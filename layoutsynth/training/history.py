"""The loss curve of a training."""

from dataclasses import dataclass, field


@dataclass
class TrainingHistory:
    """One entry for each logging interval."""

    steps: list[int] = field(default_factory=list)  # completed steps at the end of the interval
    losses: list[float] = field(default_factory=list)  # mean training loss within the interval
    validation_losses: list[float] = field(default_factory=list)  # empty without validation data
    seconds: float = field(default=0, compare=False)

    @property
    def step_count(self) -> int:
        return max(self.steps, default=0)

    def __str__(self) -> str:
        summary = f"{self.step_count:,} steps, loss {self.losses[-1]:.3f}"
        if self.validation_losses:
            summary += f", best validation loss {min(self.validation_losses):.3f}"
        return summary
