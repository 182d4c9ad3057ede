from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from layoutsynth.core.layout_statistics import compute_page_overlaps
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.nesting import compute_containment_rates
from layoutsynth.diffusion import SampleSettings, sampler
from layoutsynth.diffusion.sampling.splicing import splice_layouts

CLASSES = "text", "title", "list", "table"
TEXT = CLASSES.index("text")
TITLE = CLASSES.index("title")
TABLE = CLASSES.index("table")


def create_single_column_page(labels, row_edges):
    boxes = [(80, top, 520, bottom - 10) for top, bottom in pairwise(row_edges)]
    return boxes, labels


@pytest.fixture(scope="module")
def real_layouts():
    """Return one page that starts with a title, one that ends with a table, and 18 with only text."""
    pages = [
        create_single_column_page([TITLE, TEXT, TEXT], [80, 110, 380, 720]),
        create_single_column_page([TEXT, TEXT, TABLE], [80, 400, 560, 720]),
    ]
    pages += [create_single_column_page([TEXT, TEXT], [80, 360 + 5 * index, 720]) for index in range(18)]
    return Layouts.from_pages(pages, (600, 800), CLASSES)


@pytest.mark.parametrize("seed", range(3))
def test_splicing_combines_pages_and_preserves_class_positions(real_layouts, seed):
    sampling_weights = np.array([9.0, 9.0] + [1.0] * 18)
    layouts = splice_layouts(real_layouts, sampling_weights, 200, np.random.default_rng(seed))
    page_labels = [layouts.labels[layouts.get_box_slice(index)].tolist() for index in range(200)]
    assert any(TITLE in labels and TABLE in labels for labels in page_labels)
    assert all(TITLE not in labels[1:] and TABLE not in labels[:-1] for labels in page_labels)
    assert compute_page_overlaps(layouts).max() == 0
    assert 0 <= layouts.normalized_boxes.min() <= layouts.normalized_boxes.max() <= 1
    assert (layouts.boxes[:, 2:] > layouts.boxes[:, :2]).all()


def test_balance_oversamples_rare_classes(pretrained_generator, real_layouts):
    def count_sampled_boxes(balance):
        settings = SampleSettings(max_resample_count=0)
        source = sampler(pretrained_generator, settings, balance=balance, splice=real_layouts)
        return source.take(250).count_boxes_per_class()

    uniform_counts = count_sampled_boxes(balance=False)
    balanced_counts = count_sampled_boxes(balance=True)
    assert balanced_counts["table"] > 3 * uniform_counts["table"] > 0
    assert balanced_counts["list"] == 0


def test_spliced_layouts_are_denoised_and_keep_their_nesting(pretrained_generator):
    boxes = [(80, 80, 520, 380), (90, 90, 300, 120), (80, 400, 520, 720), (90, 420, 510, 600)]
    real_layouts = Layouts.from_pages([(boxes, [TEXT, TITLE, TEXT, TABLE])] * 2, (600, 800), CLASSES)
    source = sampler(pretrained_generator, SampleSettings(max_resample_count=0), splice=real_layouts)
    noise_levels = []
    denoiser = pretrained_generator.network.denoiser
    with denoiser.register_forward_pre_hook(lambda _, inputs: noise_levels.append(inputs[1].max().item())):
        layouts = replace(source, min_shard_size=20, max_shard_size=20).take(20).with_classes(CLASSES)
    assert len(noise_levels) > 2
    assert all(first > second for first, second in pairwise(noise_levels))
    assert compute_containment_rates(layouts)[[TITLE, TABLE], TEXT].tolist() == [1, 1]
