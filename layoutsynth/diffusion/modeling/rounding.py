"""Learned rounding: an autoregressive decoder from a slightly noisy sample to discrete tokens.

Rounding each edge independently leaves edges that should be equal one bin apart. The decoder therefore
rounds boxes in reading order and conditions each edge on the previous ones. It can copy an earlier box's
edge, size or gap, and it learns a penalty for overlapping earlier boxes.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from layoutsynth.core.boxes import compute_sizes
from layoutsynth.diffusion.modeling.edge_head import DISTANCE_BUCKET_COUNT, ContextBoxes, EdgeHead, EdgeInputs
from layoutsynth.diffusion.modeling.layers import (
    FOURIER_DIM,
    Transformer,
    create_mlp,
    encode_fourier_features,
)
from layoutsynth.diffusion.modeling.noise_schedule import (
    BINS_PER_UNIT,
    compute_class_log_likelihood,
    edges_to_bins,
)
from layoutsynth.diffusion.tokens import BIN_COUNT, MAX_BIN, ConditionLevel, LayoutBatch

MASKED_LOGIT = -1e9
GEOMETRY_FEATURE_DIM = 7 * FOURIER_DIM  # four edges, the width, the height, and the gap above
CLASS_EMBEDDING_INIT_STD = 0.3


class TokenField(IntEnum):
    """The fields of a token. The value of an edge is its index in a box."""

    X0 = 0
    Y0 = 1
    X1 = 2
    Y1 = 3
    LABEL = 4


EDGE_FIELDS = TokenField.X0, TokenField.Y0, TokenField.X1, TokenField.Y1

# Maps a field and its logits (P, R, value_count) to the field's values (P, R).
type TokenSelector = Callable[[TokenField, Tensor], Tensor]


class _EncodedBoxes(NamedTuple):
    embeddings: Tensor  # (P, R, width)
    gaps: Tensor  # (P, R): the vertical distance from the previous box in the same column
    keys: Tensor  # (P, R, 4, key_dim): for the copy mechanism of each edge


class RoundingDecoder(nn.Module):
    def __init__(self, class_count: int, width: int, depth: int) -> None:
        super().__init__()
        self.box_embedding = create_mlp(GEOMETRY_FEATURE_DIM, width, width)
        self.context_class_embedding = nn.Embedding(class_count, width)
        self.class_embedding = nn.Embedding(class_count, width)
        self.transformer = Transformer(width, depth)
        self.class_output = nn.Linear(width, class_count)
        self.edge_heads = nn.ModuleList(
            EdgeHead(width, is_last_edge=edge is TokenField.Y1) for edge in EDGE_FIELDS
        )
        nn.init.normal_(self.context_class_embedding.weight, std=CLASS_EMBEDDING_INIT_STD)
        nn.init.normal_(self.class_embedding.weight, std=CLASS_EMBEDDING_INIT_STD)

    def forward(
        self,
        hidden_states: Tensor,
        noisy_sample: Tensor,
        sigma: Tensor,
        batch: LayoutBatch,
        select_token: TokenSelector,
    ) -> None:
        """Call `select_token` for the label, x0, x1, y0 and y1 of all boxes at once, under teacher forcing.

        Args:
            hidden_states: The denoiser's output `(P, N, width)` for `noisy_sample`.
            noisy_sample: The embedded tokens with noise, `(P, N, 4 + C)`.
            sigma: The noise level, `(P, 1, 1)`.
            batch: The conditions and the ground-truth tokens.
        """
        all_boxes = slice(0, batch.bins.shape[1])
        encoded = self._encode_boxes(batch, all_boxes, hidden_states.dtype)
        causal_mask = _compute_distances(batch, all_boxes) >= 0
        state = self.transformer(hidden_states + pad(encoded.embeddings, (0, 0, 1, -1)), causal_mask)
        self._decode_boxes(state, noisy_sample, sigma, batch, encoded, all_boxes, select_token)

    def sample_tokens(
        self,
        hidden_states: Tensor,
        noisy_sample: Tensor,
        sigma: Tensor,
        batch: LayoutBatch,
        select_token: TokenSelector,
    ) -> LayoutBatch:
        """Return `batch` with the tokens that `select_token` chooses, one box after another.

        The arguments are those of `forward`. The pages must be sorted by descending box count.
        """
        batch = replace(batch, labels=batch.labels.clone(), bins=batch.bins.clone())
        dtype = hidden_states.dtype
        encoded = self._encode_boxes(batch, slice(None), dtype)
        cache = self.transformer.create_cache(hidden_states)
        has_fixed_boxes = batch.get_condition_mask(ConditionLevel.BOX).any()
        for index, page_count in enumerate(batch.attention_mask.sum(0).tolist()):
            pages = slice(page_count)
            box = slice(index, index + 1)
            state = hidden_states[pages, box]
            if index:
                state = state + encoded.embeddings[pages, index - 1 : index]
            context_length = None if has_fixed_boxes else index + 1  # later boxes are visible only if fixed
            active_batch = batch[pages].truncate_boxes(context_length)
            active_encoded = _EncodedBoxes(*(tensor[pages, :context_length] for tensor in encoded))
            batch.labels[pages, box], batch.bins[pages, box] = self._decode_boxes(
                self.transformer.forward_causal(state, cache, index),
                noisy_sample[pages],
                sigma[pages],
                active_batch,
                active_encoded,
                box,
                select_token,
            )
            for tensor, update in zip(
                active_encoded, self._encode_boxes(active_batch, box, dtype), strict=True
            ):
                tensor[:, box] = update
        return batch

    def _decode_boxes(
        self,
        state: Tensor,
        noisy_sample: Tensor,
        sigma: Tensor,
        batch: LayoutBatch,
        encoded: _EncodedBoxes,
        box_slice: slice,
        select_token: TokenSelector,
    ) -> tuple[Tensor, Tensor]:
        """Return the selected labels `(P, R)` and bins `(P, R, 4)` of the `R` boxes in `box_slice`."""
        distances = _compute_distances(batch, box_slice)
        is_earlier = distances > 0
        lefts, tops, rights, bottoms = batch.bins[:, None].unbind(-1)  # each (P, 1, N)
        gaps = encoded.gaps[:, None]
        visibility_mask = is_earlier | batch.get_condition_mask(ConditionLevel.BOX)[:, None]
        distance_buckets = distances.clamp(0, DISTANCE_BUCKET_COUNT - 1)
        constraints = _EdgeConstraints(batch, box_slice)

        def decode_edge(
            edge: TokenField, anchor: Tensor, candidates: list[Tensor], collision_depths: Tensor | None = None
        ) -> Tensor:
            nonlocal state
            inputs = EdgeInputs(
                anchor=anchor,
                copy_candidates=torch.stack([bins.expand_as(visibility_mask) for bins in candidates], dim=2),
                noisy_value=edges_to_bins(noisy_sample[:, box_slice, edge]),
                noise_std=sigma * BINS_PER_UNIT,
                collision_depths=collision_depths,
            )
            head = cast(EdgeHead, self.edge_heads[edge])
            context = ContextBoxes(encoded.keys[:, :, edge], visibility_mask, distance_buckets)
            logits = head(state, context, inputs)
            value = select_token(edge, constraints.mask_logits(logits, edge, anchor))
            if head.value_embedding is not None:
                value_features = encode_fourier_features(torch.stack([value, value - anchor], dim=-1))
                state = state + head.value_embedding(value_features)
            return value

        class_logits = self.class_output(state) + compute_class_log_likelihood(
            noisy_sample[:, box_slice], sigma
        )
        label = select_token(TokenField.LABEL, _mask_class_logits(class_logits, batch, box_slice))
        state = state + self.class_embedding(label).to(state.dtype)

        # x0 may copy a left edge, a right edge, or a right edge mirrored on the page.
        previous_left = pad(lefts[:, 0], (1, -1))[:, box_slice]
        x0 = decode_edge(TokenField.X0, previous_left, [lefts, rights, MAX_BIN - rights])
        # x1 may copy a right edge, a width, or a center.
        x1_candidates = [rights, x0[..., None] + rights - lefts, lefts + rights - x0[..., None]]
        x1 = decode_edge(TokenField.X1, x0, x1_candidates)

        column_mask = _compute_column_mask(x0, x1, batch)
        previous_bottom = _find_previous_bottom(column_mask & is_earlier, bottoms)
        occupancy = _compute_cumulative_occupancy(column_mask & visibility_mask, tops, bottoms)
        # y0 may copy a top edge, a bottom edge, or a gap.
        y0_candidates = [tops, bottoms, previous_bottom[..., None] + gaps]
        min_bottoms = (constraints.all_bins + constraints.min_sizes[..., 1:]).clamp(max=MAX_BIN)
        y0_collisions = occupancy.gather(-1, min_bottoms) - occupancy
        y0 = decode_edge(TokenField.Y0, previous_bottom, y0_candidates, y0_collisions)
        # y1 may copy a bottom edge, a top edge, or a height.
        y1_collisions = (occupancy - occupancy.gather(-1, y0[..., None])).clamp(min=0)
        y1 = decode_edge(TokenField.Y1, y0, [bottoms, tops, y0[..., None] + bottoms - tops], y1_collisions)
        return label, torch.stack([x0, y0, x1, y1], dim=-1)

    def _encode_boxes(self, batch: LayoutBatch, box_slice: slice, dtype: torch.dtype) -> _EncodedBoxes:
        bins = batch.bins[:, box_slice]
        lefts, tops, rights, _ = bins.unbind(-1)
        is_above = _compute_column_mask(lefts, rights, batch) & (_compute_distances(batch, box_slice) > 0)
        # Earlier boxes see a fixed box, so its gap must not depend on boxes that are yet to be sampled.
        is_fixed = batch.get_condition_mask(ConditionLevel.BOX)
        is_above &= is_fixed[:, None] | ~is_fixed[:, box_slice, None]
        gaps = tops - _find_previous_bottom(is_above, batch.bins[:, None, :, TokenField.Y1])
        geometry = torch.cat([bins, compute_sizes(bins), gaps[..., None]], dim=-1)
        class_embeddings = self.context_class_embedding(batch.labels[:, box_slice]).to(dtype)
        embeddings = self.box_embedding(encode_fourier_features(geometry)) + class_embeddings
        keys = [cast(EdgeHead, head).key_projection(embeddings) for head in self.edge_heads]
        return _EncodedBoxes(embeddings, gaps, torch.stack(keys, dim=2))


class _EdgeConstraints:
    """The bins that keep each of `R` boxes nonempty, inside the page, and consistent with its condition."""

    def __init__(self, batch: LayoutBatch, box_slice: slice) -> None:
        self.fixed_bins = batch.bins[:, box_slice]
        self.has_fixed_size = batch.get_condition_mask(ConditionLevel.SIZE)[:, box_slice]
        self.has_fixed_box = batch.get_condition_mask(ConditionLevel.BOX)[:, box_slice]
        self.min_sizes = torch.where(self.has_fixed_size[..., None], compute_sizes(self.fixed_bins), 1)
        self.all_bins = torch.arange(BIN_COUNT, device=batch.bins.device)

    def mask_logits(self, logits: Tensor, edge: TokenField, anchor: Tensor) -> Tensor:
        """Mask the invalid bins in `logits (P, R, BIN_COUNT)`. For x1 and y1, `anchor` is x0 and y0."""
        axis = edge % 2
        min_size = self.min_sizes[..., axis]
        if edge in (TokenField.X0, TokenField.Y0):
            min_bin = torch.where(self.has_fixed_box, self.fixed_bins[..., edge], 0)
            max_bin = torch.where(self.has_fixed_box, min_bin, MAX_BIN - min_size)
        else:
            min_bin = anchor + min_size
            max_bin = torch.where(self.has_fixed_size, min_bin, MAX_BIN)
        is_invalid = (self.all_bins < min_bin[..., None]) | (self.all_bins > max_bin[..., None])
        return logits.masked_fill(is_invalid, MASKED_LOGIT)


def _mask_class_logits(logits: Tensor, batch: LayoutBatch, box_slice: slice) -> Tensor:
    """Mask all other classes in `logits (P, R, C)` for the boxes whose class is fixed."""
    is_other_class = torch.arange(logits.shape[-1], device=logits.device) != batch.labels[:, box_slice, None]
    has_fixed_class = batch.get_condition_mask(ConditionLevel.CLASS)[:, box_slice, None]
    return logits.masked_fill(is_other_class & has_fixed_class, MASKED_LOGIT)


def _compute_distances(batch: LayoutBatch, box_slice: slice) -> Tensor:
    """Return `(R, N)`: by how many positions each box precedes each box in `box_slice`."""
    positions = torch.arange(batch.bins.shape[1], device=batch.bins.device)
    return positions[box_slice, None] - positions


def _compute_column_mask(x0: Tensor, x1: Tensor, batch: LayoutBatch) -> Tensor:
    """Return `(P, R, N)`: whether each box overlaps each interval from `x0` to `x1` by more than one bin."""
    starts = torch.maximum(x0[..., None], batch.bins[:, None, :, TokenField.X0])
    ends = torch.minimum(x1[..., None], batch.bins[:, None, :, TokenField.X1])
    return ends - starts > 1


def _find_previous_bottom(box_mask: Tensor, bottoms: Tensor) -> Tensor:
    """Return `(P, R)`: the bottom edge of the last box in `box_mask (P, R, N)`, or 0 if there is none."""
    one_based_indices = torch.arange(1, box_mask.shape[-1] + 1, device=box_mask.device)
    last_indices = (box_mask * one_based_indices).amax(-1)
    return pad(bottoms[:, 0], (1, 0)).gather(1, last_indices)


def _compute_cumulative_occupancy(box_mask: Tensor, tops: Tensor, bottoms: Tensor) -> Tensor:
    """Return `(P, R, BIN_COUNT)`: the summed height above each bin of the boxes in `box_mask (P, R, N)`."""
    weights = box_mask.float()
    changes = weights.new_zeros(*weights.shape[:2], BIN_COUNT + 1)
    changes.scatter_add_(-1, 1 + tops.expand_as(weights), weights)
    changes.scatter_add_(-1, 1 + bottoms.expand_as(weights), -weights)
    return changes.cumsum(-1).cumsum(-1)[..., :-1]
