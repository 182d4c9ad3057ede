import pytest
import torch

from layoutsynth.errors import InputError
from layoutsynth.training.checkpoint import Checkpointer
from layoutsynth.training.loop import TrainingBudget, run_training_loop
from layoutsynth.training.lr_schedules import TrapezoidSchedule

SCHEDULE = TrapezoidSchedule(peak_learning_rate=1, warmup_fraction=0.2, decay_fraction=0.4)


def run_loop(train_step, budget, **options):
    checkpointer = Checkpointer(None, "", torch.nn.Identity(), [])
    return run_training_loop("", train_step, budget, SCHEDULE, checkpointer, **options)


def test_history_averages_the_scheduled_learning_rates():
    history = run_loop(lambda step: step.learning_rate, TrainingBudget(10), get_logging_interval=lambda _: 4)
    assert history.steps == [4, 8, 10]
    assert history.losses == pytest.approx([0.75, 0.875, 0.25])


def test_time_budget_ends_training_after_a_complete_step():
    assert run_loop(lambda _: 1.0, TrainingBudget(seconds=1e-9)).steps == [1]


def test_out_of_memory_is_an_input_error():
    def train_step(_):
        raise torch.OutOfMemoryError

    with pytest.raises(InputError, match="out of memory"):
        run_loop(train_step, TrainingBudget(1))
