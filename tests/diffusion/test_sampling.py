from dataclasses import replace

import numpy as np
import pytest
import torch

from layoutsynth import metrics
from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion import SampleSettings, sample, sample_given, sampler, tidy_layouts
from layoutsynth.diffusion.modeling.rounding import TokenField
from layoutsynth.diffusion.tokens import ConditionLevel, LayoutBatch
from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset

PAGE_SIZE = 612, 792


@pytest.fixture(scope="module")
def sampled_layouts(pretrained_generator):
    return sample(pretrained_generator, 250, seed=1)


@pytest.fixture(scope="module")
def input_layouts(sampled_layouts):
    """Return pages of another size, with unquantized and shuffled boxes. Page 3 is empty."""
    layouts = sampled_layouts.take(range(40))
    sort_keys = np.random.default_rng(0).random(len(layouts.labels))
    order = np.lexsort([sort_keys, layouts.box_page_indices])
    layouts = replace(
        layouts, boxes=layouts.boxes[order] * 1.97, labels=layouts.labels[order], sizes=layouts.sizes * 2
    )
    return layouts.filter_boxes(layouts.box_page_indices != 3)


def assert_boxes_are_valid(layouts):
    assert (layouts.normalized_boxes >= 0).all()
    assert (layouts.normalized_boxes <= 1 + 1e-9).all()
    assert (compute_sizes(layouts.boxes) > 0).all()


def test_layout_depends_only_on_seed_and_index(pretrained_generator):
    source = replace(sampler(pretrained_generator, SampleSettings(step_count=2), seed=1), max_shard_size=6)
    layouts = source.take(12)
    np.testing.assert_array_equal(source.take(3).boxes, layouts.take(range(3)).boxes)
    assert not np.array_equal(layouts.counts[:6], layouts.counts[6:])
    assert not np.array_equal(replace(source, seed=2).take(6).counts, layouts.counts[:6])


def test_shards_grow_so_that_few_layouts_need_little_work(pretrained_generator):
    shards = sampler(pretrained_generator).split_into_shards(600)
    assert [shard.start for shard in shards] == [0, 16, 32, 64, 128, 256, 506]
    assert [index for shard in shards for index in shard] == list(range(600))


def test_pretrained_generator_samples_low_overlap_and_expected_coverage(sampled_layouts):
    assert_boxes_are_valid(sampled_layouts)
    assert metrics.overlap(sampled_layouts).mean() < 0.05
    assert metrics.coverage(sampled_layouts).mean() == pytest.approx(56.1, abs=2)


def test_pretrained_generator_passes_gate(pretrained_generator, real_data):
    real_layouts = read_dataset(real_data("publaynet/layouts/val.json.gz")).layouts
    training_layouts = read_dataset(real_data("publaynet/layouts/train.json.gz")).layouts
    layouts = sample(pretrained_generator, 500, seed=1)
    assert metrics.score(layouts, real_layouts, training_layouts, metrics=()).failures() == []


def test_class_condition_preserves_labels(pretrained_generator, input_layouts):
    layouts = sample_given(pretrained_generator, input_layouts, "classes")
    assert_boxes_are_valid(layouts)
    assert layouts.labels.tolist() == input_layouts.labels.tolist()
    assert layouts.counts.tolist() == input_layouts.counts.tolist()
    assert metrics.overlap(layouts).mean() < 0.5


def test_size_condition_preserves_exact_sizes(pretrained_generator, input_layouts):
    layouts = sample_given(pretrained_generator, input_layouts, "sizes")
    assert_boxes_are_valid(layouts)
    assert layouts.labels.tolist() == input_layouts.labels.tolist()
    np.testing.assert_allclose(compute_sizes(layouts.boxes), compute_sizes(input_layouts.boxes), atol=1e-9)
    assert not np.allclose(layouts.boxes, input_layouts.boxes, atol=20)


def test_completion_returns_exact_input_boxes_first(pretrained_generator, input_layouts):
    partial_layouts = input_layouts.filter_boxes(np.arange(len(input_layouts.labels)) % 3 == 0)
    layouts = sample_given(pretrained_generator, partial_layouts, "boxes")
    assert_boxes_are_valid(layouts)
    for page_index, box_count in enumerate(partial_layouts.counts):
        expected_boxes, expected_labels = partial_layouts.page(page_index)
        boxes, labels = layouts.page(page_index)
        np.testing.assert_array_equal(boxes[:box_count], expected_boxes)
        np.testing.assert_array_equal(labels[:box_count], expected_labels)
    assert layouts.counts.sum() > 2 * partial_layouts.counts.sum()


def test_completed_pages_match_the_coverage_of_unconditional_samples(pretrained_generator, sampled_layouts):
    whole_layouts = sampled_layouts.take(range(64))
    partial_layouts = whole_layouts.filter_boxes(np.arange(len(whole_layouts.labels)) % 3 == 0)
    layouts = sample_given(pretrained_generator, partial_layouts, "boxes")
    assert metrics.overlap(layouts).mean() < 0.15
    assert metrics.coverage(layouts).mean() == pytest.approx(metrics.coverage(whole_layouts).mean(), abs=2.5)


def test_logits_of_a_box_do_not_depend_on_later_unfixed_boxes(pretrained_generator):
    network = pretrained_generator.network
    boxes = np.array([[50, 50, 550, 200], [50, 210, 550, 400], [50, 410, 550, 700]], float)
    levels = np.array([ConditionLevel.NONE, ConditionLevel.NONE, ConditionLevel.BOX])

    def compute_first_box_logits(second_bottom):
        boxes[1, 3] = second_bottom
        layouts = Layouts.from_pages([(boxes, [0, 0, 0])], PAGE_SIZE, network.classes)
        batch = LayoutBatch.from_layouts(layouts, levels)
        all_logits = []

        def record_logits(field, logits):
            all_logits.append(logits[0, 0])
            return batch.labels if field is TokenField.LABEL else batch.bins[..., field]

        inputs = torch.zeros(1, 3, network.config.width), torch.zeros(1, 3, 9), torch.ones(1, 1, 1)
        network.rounding_decoder(*inputs, batch, record_logits)
        return torch.cat(all_logits)

    torch.testing.assert_close(compute_first_box_logits(400), compute_first_box_logits(300))


def test_page_with_sixty_boxes_is_not_truncated(pretrained_generator):
    dense_page = Layouts.from_pages([([[0, 0, 9, 9]] * 60, [0] * 60)], PAGE_SIZE, ["text"])
    layouts = sample_given(pretrained_generator, dense_page, "classes")
    assert_boxes_are_valid(layouts)
    assert layouts.count_boxes_per_class()["text"] == 60


def test_tidy_layouts_aligns_boxes_with_small_displacements(pretrained_generator, sampled_layouts):
    clean_layouts = sampled_layouts.take(range(60))
    noise = np.random.default_rng(0).normal(0, 0.005, clean_layouts.boxes.shape) * np.tile(PAGE_SIZE, 2)
    noisy_layouts = replace(clean_layouts, boxes=clean_layouts.boxes + noise)
    layouts = tidy_layouts(pretrained_generator, noisy_layouts, edge_error=0.005)
    assert layouts.labels.tolist() == clean_layouts.labels.tolist()
    assert metrics.alignment(layouts).mean() < metrics.alignment(noisy_layouts).mean() / 2
    assert np.median(np.abs(layouts.normalized_boxes - clean_layouts.normalized_boxes)) < 0.01


def test_boost_multiplies_boxes_per_page(pretrained_generator):
    class_index = pretrained_generator.classes.index("table")
    training_mean = pretrained_generator.statistics.class_counts[:, class_index].mean()
    settings = SampleSettings(step_count=2, max_resample_count=0)
    layouts = sample(pretrained_generator, 250, settings, boost={"table": 3})
    assert layouts.count_boxes_per_class()["table"] / 250 == pytest.approx(3 * training_mean, rel=0.15)


@pytest.mark.parametrize(
    ("boost", "expected_message"),
    [
        ({"tabel": 2}, "no class 'tabel'"),
        ({"table": 500}, "boost factor 500 for class 'table' cannot be reached"),
        ({"table": 12, "figure": 12}, "the maximum for each class alone"),
    ],
)
def test_invalid_boost_is_rejected(pretrained_generator, boost, expected_message):
    with pytest.raises(InputError, match=expected_message):
        sample(pretrained_generator, 1, boost=boost)


@pytest.mark.parametrize(
    ("class_name", "keep", "expected_message"),
    [("stamp", "classes", "stamp"), ("text", "colors", "keep must be .* not 'colors'")],
)
def test_invalid_condition_is_rejected(pretrained_generator, class_name, keep, expected_message):
    layouts = Layouts.from_pages([([[0, 0, 9, 9]], [0])], PAGE_SIZE, [class_name])
    with pytest.raises(InputError, match=expected_message):
        sample_given(pretrained_generator, layouts, keep)
