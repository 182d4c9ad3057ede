from dataclasses import replace

import numpy as np
import pytest
import torch

from layoutsynth import metrics
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion import FitSettings, Generator, GeneratorConfig, SampleSettings, fit, sample
from layoutsynth.diffusion.training.data import TrainingData, sample_training_batch, split_training_data
from layoutsynth.diffusion.training.trainer import Trainer
from layoutsynth.errors import InputError

TINY_SETTINGS = FitSettings(
    step_count=30, network_config=GeneratorConfig(width=32, denoiser_depth=1, rounding_depth=1)
)


@pytest.fixture(scope="module")
def cover_layouts():
    """Return landscape pages with a headline that overlaps a photo. Every tenth page is empty."""
    pages = []
    for index, (left, top) in enumerate(np.random.default_rng(0).uniform(20, 200, (600, 2))):
        photo = [left, top, left + 500, top + 250]
        headline = [left + 50, top + 50, left + 450, top + 120]
        pages.append(([], []) if index % 10 == 0 else ([photo, headline], [0, 2]))
    return Layouts.from_pages(pages, (800, 500), ["photo", "unused", "headline"])


def create_layouts_with_box_counts(box_counts):
    pages = [([[0, 0, 9, 9]] * box_count, [0] * box_count) for box_count in box_counts]
    return Layouts.from_pages(pages, (100, 100), ["text"])


def test_new_generator_learns_classes_page_size_and_overlap(cover_layouts, tmp_path):
    generator, history = fit(cover_layouts, replace(TINY_SETTINGS, step_count=200, learning_rate=0.01))
    generator.save(tmp_path)
    layouts = sample(Generator.load(tmp_path), 200, SampleSettings(step_count=8))
    assert history.validation_losses[-1] < history.validation_losses[0]
    assert layouts.classes == ("photo", "headline")
    assert (layouts.sizes == (800, 500)).all()
    assert set(layouts.counts) == {0, 2}
    class_counts = layouts.count_boxes_per_class()
    assert class_counts["photo"] == pytest.approx(class_counts["headline"], rel=0.1)
    assert metrics.overlap(layouts).mean() == pytest.approx(metrics.overlap(cover_layouts).mean(), rel=0.25)


def test_interrupted_fit_resumes_to_identical_weights(cover_layouts, tmp_path, monkeypatch):
    monkeypatch.setattr("layoutsynth.diffusion.training.api.MIN_VALIDATION_INTERVAL_STEPS", 3)
    settings = replace(TINY_SETTINGS, step_count=7, dropout=0.1)
    expected_generator, expected_history = fit(cover_layouts, settings)
    train_step = Trainer.train_step
    step_numbers = []

    def train_step_with_interruption(trainer, step):
        step_numbers.append(step.number)
        if len(step_numbers) == 5:
            raise KeyboardInterrupt
        return train_step(trainer, step)

    monkeypatch.setattr(Trainer, "train_step", train_step_with_interruption)
    with pytest.raises(KeyboardInterrupt):
        fit(cover_layouts, settings, checkpoint_path=tmp_path / "checkpoint")
    generator, history = fit(cover_layouts, settings, checkpoint_path=tmp_path / "checkpoint")
    assert step_numbers[5:] == [3, 4, 5, 6]
    assert history == expected_history
    expected_weights = expected_generator.network.state_dict()
    torch.testing.assert_close(generator.network.state_dict(), expected_weights, rtol=0, atol=0)


def test_dropout_changes_the_training_and_not_the_sampling(cover_layouts):
    settings = replace(TINY_SETTINGS, step_count=3)
    _, plain_history = fit(cover_layouts, settings)
    generator, history = fit(cover_layouts, replace(settings, dropout=0.5))
    assert history.losses != plain_history.losses
    np.testing.assert_array_equal(sample(generator, 4).boxes, sample(generator, 4).boxes)


def test_dropout_of_one_is_rejected():
    with pytest.raises(InputError, match="dropout must be"):
        FitSettings(dropout=1)


def test_auxiliary_pages_are_marked_as_augmented_and_are_not_sampled(cover_layouts):
    boxes = [[10, 10 + 50 * index, 200, 40 + 50 * index] for index in range(5)]
    auxiliary = Layouts.from_pages([(boxes, [0] * 5)] * 300, (300, 400), ["headline"])
    generator, _ = fit(cover_layouts, replace(TINY_SETTINGS, step_count=2), auxiliary_layouts=auxiliary)
    assert set(sample(generator, 50).counts) == {0, 2}
    assert generator.match_training_pages(auxiliary).all()

    rng = np.random.default_rng(0)
    data = split_training_data(cover_layouts, rng).with_auxiliary_pages(
        auxiliary.with_classes(cover_layouts.classes)
    )
    flags_by_box_count = {2: set(), 5: set()}
    for batch in (sample_training_batch(data, 64, rng) for _ in range(20)):
        for box_count, flag in zip(
            batch.attention_mask.sum(1).tolist(), batch.is_augmented.tolist(), strict=True
        ):
            flags_by_box_count[box_count].add(flag)
    assert flags_by_box_count == {2: {False, True}, 5: {True}}


def test_auxiliary_pages_with_another_class_are_rejected(cover_layouts):
    with pytest.raises(InputError, match="text"):
        fit(cover_layouts, TINY_SETTINGS, auxiliary_layouts=create_layouts_with_box_counts([2]))


def test_calibration_corrects_the_class_frequencies(monkeypatch):
    monkeypatch.setattr("layoutsynth.diffusion.training.class_calibration.PAGES_PER_ROUND", 100)
    pages = [([[10, 10, 90, 50]], [int(index % 10 == 0)]) for index in range(2000)]
    layouts = Layouts.from_pages(pages, (100, 100), ["text", "table"])

    def sample_table_fraction(calibrate_classes):
        generator, _ = fit(layouts, replace(TINY_SETTINGS, step_count=1, calibrate_classes=calibrate_classes))
        return sample(generator, 1000).labels.mean()

    assert sample_table_fraction(calibrate_classes=False) > 0.25
    assert sample_table_fraction(calibrate_classes=True) == pytest.approx(0.1, abs=0.04)


def test_checkpoint_of_another_dataset_is_ignored(cover_layouts, tmp_path):
    checkpoint_path = tmp_path / "checkpoint"
    fit(cover_layouts, replace(TINY_SETTINGS, step_count=3), checkpoint_path=checkpoint_path)
    assert checkpoint_path.exists()
    other_layouts = cover_layouts.take(range(100))
    _, history = fit(other_layouts, replace(TINY_SETTINGS, step_count=2), checkpoint_path=checkpoint_path)
    assert history.steps == [2]


def test_fine_tuning_matches_class_weights_by_name(pretrained_generator):
    base_network = pretrained_generator.network
    network = base_network.copy_with_classes(("stamp", "table"))
    expected_weights = base_network.rounding_decoder.class_output.weight[base_network.classes.index("table")]
    torch.testing.assert_close(network.rounding_decoder.class_output.weight[1], expected_weights)


def test_time_limit_does_not_increase_step_count(pretrained_generator, cover_layouts, monkeypatch):
    monkeypatch.setattr(Trainer, "train_step", lambda *_: 1.0)
    layouts = cover_layouts.take(range(20))
    _, history = fit(layouts, FitSettings(minutes=60), base_generator=pretrained_generator)
    assert history.step_count == 370


@pytest.mark.parametrize(("step_count", "expected_step_count"), [(None, 150), (200, 200)])
def test_early_stopping_applies_only_without_step_count(
    cover_layouts, monkeypatch, step_count, expected_step_count
):
    monkeypatch.setattr(Trainer, "train_step", lambda *_: 1.0)  # the validation loss stays constant
    _, history = fit(cover_layouts, replace(TINY_SETTINGS, step_count=step_count))
    assert history.step_count == expected_step_count


def test_dense_page_does_not_exceed_padded_batch_size_limit():
    layouts = create_layouts_with_box_counts([400] + [5] * 99)
    data = TrainingData(layouts, validation_batches=[], is_small_dataset=True)
    rng = np.random.default_rng(0)
    padded_sizes = [sample_training_batch(data, 512, rng).attention_mask.numel() for _ in range(30)]
    assert max(padded_sizes) <= 5 * 512


@pytest.mark.parametrize(
    ("box_counts", "expected_message"), [([0, 2], "two pages with boxes, not 1"), ([501, 501], "501 boxes")]
)
def test_fit_rejects_too_few_pages_or_too_many_boxes(box_counts, expected_message):
    with pytest.raises(InputError, match=expected_message):
        fit(create_layouts_with_box_counts(box_counts), TINY_SETTINGS)
