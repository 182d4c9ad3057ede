"""Learning rate schedules."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TrapezoidSchedule:
    """A linear warm-up, a constant phase at `peak_learning_rate`, and a linear decay to zero."""

    peak_learning_rate: float
    decay_fraction: float  # of the budget
    warmup_fraction: float = 0  # of the budget
    warmup_step_count: int = 1

    def get_learning_rate(self, step_index: int, budget_fraction: float) -> float:
        factor = min(
            1, (step_index + 1) / self.warmup_step_count, (1 - budget_fraction) / self.decay_fraction
        )
        if self.warmup_fraction:
            factor = min(factor, budget_fraction / self.warmup_fraction)
        return self.peak_learning_rate * max(0, factor)
