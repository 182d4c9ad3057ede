"""Sampling under a condition, which may fix anything from the box counts to the exact boxes."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.nesting import NO_PARENT, find_layout_parents
from layoutsynth.core.ragged import take_rows
from layoutsynth.diffusion.modeling.denoiser import DenoiserOutput
from layoutsynth.diffusion.modeling.network import LayoutDiffusionModel
from layoutsynth.diffusion.modeling.noise_schedule import (
    EMBEDDED_PAGE_SIZE,
    SIGMA_MAX,
    SIGMA_MIN,
    add_noise,
    edges_to_bins,
    embed_tokens,
)
from layoutsynth.diffusion.reading_order import compute_reading_order
from layoutsynth.diffusion.sampling.conditions import SamplingCondition
from layoutsynth.diffusion.sampling.solver import apply_conditions, round_to_tokens, run_reverse_diffusion
from layoutsynth.diffusion.tokens import MAX_BIN, ConditionLevel, LayoutBatch
from layoutsynth.training.device import create_autocast

ROUNDING_SIGMA = 0.25  # the noise level at which the reverse diffusion ends and the rounding begins
REFINEMENT_SIGMA = 0.7
REFINEMENT_STEP_COUNT = 5
PADDED_BATCH_BOX_COUNT = 1200
MIN_BATCH_PAGE_COUNT = 16  # the rounding takes one step per box, whatever the number of pages


@dataclass(frozen=True, kw_only=True)
class PartialDiffusion:
    """A reverse diffusion that starts from the condition's boxes with added noise, as in SDEdit."""

    initial_sigma: float
    step_count: int  # the noise levels down to `SIGMA_MIN`
    temperature: float  # scales all noise; below 1, the result stays closer to the condition's boxes


@dataclass(frozen=True, kw_only=True)
class ConditionalSampler:
    network: LayoutDiffusionModel
    step_count: int
    device: torch.device
    torch_generator: torch.Generator
    # If set, the condition's boxes are rounded without reverse diffusion, as a noisy sample whose edges have
    # this standard deviation, as a fraction of the page.
    edge_error: float | None = None
    partial_diffusion: PartialDiffusion | None = None

    def sample_layouts(self, condition: SamplingCondition) -> Layouts:
        """Return the layouts of `condition`, in the same box order, with all unfixed attributes sampled."""
        layouts = condition.layouts
        bins = np.zeros(layouts.boxes.shape)
        labels = layouts.labels.copy()
        for page_indices in _batch_pages(layouts.counts):
            box_indices, _ = take_rows(layouts.offsets, page_indices)
            with torch.inference_mode(), create_autocast(self.device):
                batch = LayoutBatch.from_layouts(layouts.take(page_indices), condition.levels[box_indices])
                batch = self._sample_batch(batch.to(self.device))
            bins[box_indices] = batch.bins[batch.attention_mask].cpu()
            labels[box_indices] = batch.labels[batch.attention_mask].cpu()
        boxes = _dequantize_boxes(bins, condition)
        if self.partial_diffusion:
            boxes = _restore_nesting(layouts, boxes)
        return replace(layouts, boxes=boxes, labels=labels)

    def _sample_batch(self, batch: LayoutBatch) -> LayoutBatch:
        if not batch.condition_levels.any():
            return self._sample_ordered_batch(batch)
        if batch.get_condition_mask(ConditionLevel.BOX).any():
            return self._complete_batch(batch)
        # Input boxes are in arbitrary order, and the rounding requires reading order. Unless their positions
        # are known, a first pass with the pages marked as unordered estimates it.
        if self.partial_diffusion:
            estimate = embed_tokens(batch.labels, batch.bins, len(self.network.classes))
        else:
            _, output = self._denoise(replace(batch, is_ordered=torch.zeros_like(batch.is_ordered)))
            estimate = apply_conditions(output, batch)
        order = _compute_reading_orders(estimate, batch.attention_mask)
        ordered_batch = self._sample_ordered_batch(batch.reorder_boxes(order))
        return ordered_batch.reorder_boxes(order.argsort(1))

    def _complete_batch(self, batch: LayoutBatch) -> LayoutBatch:
        """Sample positions for the new boxes without an order, then sort all boxes and refine them.

        Sampling again from noise would often put too few boxes between two fixed ones, and leave a gap.
        """
        generator = self.torch_generator
        unordered_batch = replace(batch, is_ordered=torch.zeros_like(batch.is_ordered))
        zeros = torch.zeros_like(embed_tokens(batch.labels, batch.bins, len(self.network.classes)))
        sigmas = np.geomspace(SIGMA_MAX, SIGMA_MIN, self.step_count).tolist()
        _, output = run_reverse_diffusion(
            self.network, unordered_batch, add_noise(zeros, SIGMA_MAX, generator), sigmas, generator
        )
        estimate = apply_conditions(output, batch)

        order = _compute_reading_orders(estimate, batch.attention_mask)
        batch = batch.reorder_boxes(order)
        sample = add_noise(estimate.take_along_dim(order[..., None], 1), REFINEMENT_SIGMA, generator)
        sigmas = np.geomspace(REFINEMENT_SIGMA, ROUNDING_SIGMA, REFINEMENT_STEP_COUNT).tolist()
        sample, output = run_reverse_diffusion(self.network, batch, sample, sigmas, generator)
        batch = round_to_tokens(self.network, batch, sample, output.hidden_states, ROUNDING_SIGMA, generator)
        return batch.reorder_boxes(order.argsort(1))

    def _sample_ordered_batch(self, batch: LayoutBatch) -> LayoutBatch:
        sample, output = self._denoise(batch)
        final_sigma = self._compute_sigmas()[-1]
        return round_to_tokens(
            self.network, batch, sample, output.hidden_states, final_sigma, self.torch_generator
        )

    def _denoise(self, batch: LayoutBatch) -> tuple[Tensor, DenoiserOutput]:
        sample = embed_tokens(batch.labels, batch.bins, len(self.network.classes))
        temperature = 1.0
        if self.partial_diffusion:
            temperature = self.partial_diffusion.temperature
            sigma = temperature * self.partial_diffusion.initial_sigma
            sample = add_noise(sample, sigma, self.torch_generator)
        elif not self.edge_error:
            sample = add_noise(torch.zeros_like(sample), SIGMA_MAX, self.torch_generator)
        return run_reverse_diffusion(
            self.network, batch, sample, self._compute_sigmas(), self.torch_generator, temperature
        )

    def _compute_sigmas(self) -> list[float]:
        if partial := self.partial_diffusion:
            return np.geomspace(partial.initial_sigma, SIGMA_MIN, partial.step_count).tolist()
        if self.edge_error:
            return [max(EMBEDDED_PAGE_SIZE * self.edge_error, SIGMA_MIN)]
        return np.geomspace(SIGMA_MAX, ROUNDING_SIGMA, self.step_count).tolist()


def _batch_pages(box_counts: np.ndarray) -> list[np.ndarray]:
    """Return the indices of the pages with boxes, in batches sorted by descending box count."""
    remaining_indices = np.argsort(-box_counts, kind="stable")[: np.count_nonzero(box_counts)]
    batches = []
    while len(remaining_indices):
        batch_size = max(MIN_BATCH_PAGE_COUNT, PADDED_BATCH_BOX_COUNT // box_counts[remaining_indices[0]])
        batches.append(remaining_indices[:batch_size])
        remaining_indices = remaining_indices[batch_size:]
    return batches


def _compute_reading_orders(denoised_sample: Tensor, attention_mask: Tensor) -> Tensor:
    """Return the permutations `(P, N)` that sort each page's boxes, and keep its padding last."""
    bins = edges_to_bins(denoised_sample[..., :4]).cpu().numpy()
    page_count, padded_length = attention_mask.shape
    orders = np.tile(np.arange(padded_length), (page_count, 1))
    for page_index, box_count in enumerate(attention_mask.sum(1).tolist()):
        orders[page_index, :box_count] = compute_reading_order(bins[page_index, :box_count])
    return torch.from_numpy(orders).to(denoised_sample.device)


def _restore_nesting(initial_layouts: Layouts, boxes: np.ndarray) -> np.ndarray:
    """Return `boxes`, with each nested one at its initial position relative to its outermost container."""
    parents = find_layout_parents(initial_layouts)
    roots = np.arange(len(parents))
    while (has_parent := parents[roots] != NO_PARENT).any():
        roots[has_parent] = parents[roots[has_parent]]
    initial_boxes = initial_layouts.boxes
    scales = compute_sizes(boxes[roots]) / compute_sizes(initial_boxes[roots]).clip(min=1e-6)
    offsets = (initial_boxes - np.tile(initial_boxes[roots, :2], 2)) * np.tile(scales, 2)
    page_sizes = initial_layouts.sizes[initial_layouts.box_page_indices]
    nested_boxes = (np.tile(boxes[roots, :2], 2) + offsets).clip(0, np.tile(page_sizes, 2))
    return np.where((parents == NO_PARENT)[:, None], boxes, nested_boxes)


def _dequantize_boxes(bins: np.ndarray, condition: SamplingCondition) -> np.ndarray:
    """Convert `bins (B, 4)` to pixels. Fixed sizes and boxes keep their exact, unquantized values."""
    layouts = condition.layouts
    levels = condition.levels[:, None]
    page_sizes = layouts.sizes[layouts.box_page_indices]
    boxes = bins / MAX_BIN * np.tile(page_sizes, 2)
    fixed_sizes = compute_sizes(layouts.boxes)
    top_lefts = np.minimum(boxes[:, :2], page_sizes - fixed_sizes)
    boxes = np.where(levels == ConditionLevel.SIZE, np.hstack([top_lefts, top_lefts + fixed_sizes]), boxes)
    return np.where(levels == ConditionLevel.BOX, layouts.boxes, boxes)
